"""The master's job cache, with every secret that the daemon knows masked.

Only a copy is masked, so the job's live result stays whole. What the daemon
can't be asked about is withheld.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import Any

import salt.loader
import salt.utils.jid
from salt.returners.local_cache import LOAD_P

from . import client, masking

log = logging.getLogger(__name__)

RETURNER = "pillard"
# What Salt files and finds a job by. None of it comes from pillar.
_ENVELOPE = frozenset(
    ("jid", "id", "fun", "cmd", "user", "retcode", "success", "out", "nocache", "ret")
    + ("tgt_type", "delimiter", "minions", "missing", "master_id", "_stamp")
)


class JobCache:
    """The returner that pillard.job_cache names."""

    def __init__(self, opts: Mapping[str, Any], functions: Any) -> None:
        self._masker = masking.Masker(opts)
        self._masker.guard_logs()
        self._name = opts.get("pillard.job_cache", "local_cache")
        self._modules = salt.loader.returners(opts, functions)
        self._bound: dict[str, Any] = {}
        self._jobs = (os.path.join(opts["cachedir"], "jobs"), opts["hash_type"])

    def functions(self) -> list[str]:
        """The wrapped returner's functions. Salt asks which ones exist."""
        prefix = f"{self._name}."
        if self._name == RETURNER or f"{prefix}returner" not in self._modules:
            return []
        return [key[len(prefix) :] for key in self._modules._dict if key.startswith(prefix)]

    def call(self, function: str, *args: Any, **kwargs: Any) -> Any:
        """Call the wrapped returner, masking whatever it would write."""
        if function == "returner":
            args = (self._masked(args[0]), *args[1:])
        elif function == "save_load":
            jid, load, *rest = args
            if "return" in load and self._keeps_load(jid):
                return None
            args = (jid, self._masked(load), *rest)
        elif function == "event_return":
            args = ([{**event, "data": self._masked(event["data"])} for event in args[0]],)
        if function not in self._bound:
            self._bound[function] = self._modules[f"{self._name}.{function}"]
        return self._bound[function](*args, **kwargs)

    def _keeps_load(self, jid: str) -> bool:
        """Salt saves each return over the job's load, unless it finds local_cache by its name."""
        if self._name != "local_cache":
            return False
        # Much quicker than reading the load as Salt does, which pays for the call to the daemon.
        return os.path.exists(os.path.join(salt.utils.jid.jid_dir(jid, *self._jobs), LOAD_P))

    def _masked(self, load: dict[str, Any]) -> dict[str, Any]:
        body = {key: value for key, value in load.items() if key not in _ENVELOPE}
        try:
            # Without the keys, which a secret might happen to match.
            masked = self._masker.masked(list(body.values()), str(load.get("jid", "")))
            return {**load, **dict(zip(body, masked))}
        except client.Failure as failure:
            log.error("Job %s is cached without its body: %s", load.get("jid"), failure)
            # Salt needs the target to find the job's minions.
            return {**load, **{key: _withheld(body[key]) for key in body if key != "tgt"}}


def _withheld(value: Any) -> Any:
    """A stand-in that Salt's job runners can still show: they expect arguments in a list."""
    if not value or isinstance(value, bool):
        return value
    return [masking.WITHHELD] if isinstance(value, (list, tuple)) else masking.WITHHELD


_caches: dict[tuple[int, str], JobCache] = {}


def of(opts: Mapping[str, Any], functions: Any) -> JobCache:
    """This process's job cache. Returners keep connections, so a forked process makes its own."""
    key = (os.getpid(), opts["cachedir"])
    if key not in _caches:
        _caches[key] = JobCache(opts, functions.value())
    return _caches[key]
