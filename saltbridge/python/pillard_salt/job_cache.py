"""The master's job cache and its other returners, with every secret that the daemon knows masked.

Only a copy is masked, so the job's live result stays whole. What the daemon
can't be asked about is withheld.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any

import salt.utils.jid

from . import internals, masking

log = logging.getLogger(__name__)

RETURNER = "pillard"
# The functions of a returner that store a job, a result or an event.
WRITERS = ("returner", "save_load", "event_return")
_LOCAL = "local_cache"


def functions(opts: Mapping[str, Any], returners: Any) -> list[str]:
    """The wrapped returner's functions. Salt asks which ones exist."""
    name = _wrapped(opts)
    return [] if name == RETURNER else internals.functions_of(returners, name, "returner")


def call(opts: Mapping[str, Any], returners: Any, function: str, args: Any, kwargs: Any) -> Any:
    """Call the returner that pillard.job_cache names, as Salt would if it knew it by that name."""
    name = _wrapped(opts)
    if function == "save_load" and name == _LOCAL:
        jid, load = args[:2]
        if "return" in load and _has_load(opts, jid):
            return None
        if (targets := internals.ssh_targets(load)) is not None:
            kwargs = {"minions": targets, **kwargs}
    if function in WRITERS:
        args = masked_args(opts, function, args)
    return internals.unhooked(returners[f"{name}.{function}"])(*args, **kwargs)


def masked_args(opts: Mapping[str, Any], function: str, given: Any) -> list[Any]:
    """Mask what one of WRITERS is about to store."""
    args = list(given)
    if function == "event_return":
        args[0] = [{**event, "data": _masked(opts, event["data"])} for event in args[0]]
    else:
        at = 1 if function == "save_load" else 0
        args[at] = _masked(opts, args[at])
    return args


def _masked(opts: Mapping[str, Any], load: Any) -> Any:
    if not isinstance(load, Mapping):
        return _masked(opts, {"data": load})["data"]
    masked, failure = masking.of(opts).masked_load(load)
    if failure:
        log.error("Job %s is cached without its body: %s", load.get("jid"), str(failure))
    return masked


def _wrapped(opts: Mapping[str, Any]) -> str:
    name: str = opts.get("pillard.job_cache", _LOCAL)
    return name


def _has_load(opts: Mapping[str, Any], jid: str) -> bool:
    """Salt saves each return over the job's load, unless it finds local_cache by its name."""
    # Much quicker than reading the load as Salt does, which pays for the call to the daemon.
    job = salt.utils.jid.jid_dir(jid, os.path.join(opts["cachedir"], "jobs"), opts["hash_type"])
    return os.path.exists(os.path.join(job, ".load.p"))
