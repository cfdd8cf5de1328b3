"""The master's job cache, with every secret that the daemon knows masked.

Only a copy is masked, so the job's live result stays whole. What the daemon
can't be asked about is withheld.
"""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Mapping
from typing import Any

import salt.loader
import salt.payload

from . import client

log = logging.getLogger(__name__)

RETURNER = "pillard"
WITHHELD = "withheld: pillard could not be asked to mask the secrets in this"
# What Salt files and finds a job by. None of it comes from pillar.
_ENVELOPE = frozenset(
    ("jid", "id", "fun", "cmd", "user", "retcode", "success", "out", "nocache", "ret")
    + ("tgt", "tgt_type", "delimiter", "minions", "missing", "master_id", "_stamp")
)
# Jobs must go on while the daemon is down: after one wait, none waits for a while.
_RETRY = 2.0
_NO_RETRY_FOR = 30.0
_JOBS_REMEMBERED = 1024


class JobCache:
    """The returner that pillard.job_cache names."""

    def __init__(self, opts: Mapping[str, Any], functions: Any) -> None:
        self._opts = {k: opts[k] for k in opts if k.startswith("pillard.")}
        self._name = opts.get("pillard.job_cache", "local_cache")
        self._modules = salt.loader.returners(opts, functions)
        self._saved: set[str] = set()
        self._no_retry_until = 0.0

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
        return self._modules[f"{self._name}.{function}"](*args, **kwargs)

    def _keeps_load(self, jid: str) -> bool:
        """Salt saves each return over the job's load, unless it finds local_cache by its name."""
        if self._name != "local_cache":
            return False
        if jid not in self._saved:
            if not self._modules["local_cache.get_load"](jid):
                return False
            if len(self._saved) >= _JOBS_REMEMBERED:
                self._saved.clear()
            self._saved.add(jid)
        return True

    def _masked(self, load: dict[str, Any]) -> dict[str, Any]:
        body = {key: value for key, value in load.items() if key not in _ENVELOPE}
        retry = _RETRY if time.monotonic() >= self._no_retry_until else 0
        try:
            args = {"data": salt.payload.dumps(body, use_bin_type=True)}
            masked = client.call(self._opts, "mask", args, retry=retry)["data"]
        except client.Failure as failure:
            if retry:
                self._no_retry_until = time.monotonic() + _NO_RETRY_FOR
            log.error("Job %s is cached without its body: %s", load.get("jid"), failure)
            return {**load, **{key: _withheld(value) for key, value in body.items()}}
        self._no_retry_until = 0.0
        return {**load, **salt.payload.loads(masked, encoding="utf-8")} if masked else dict(load)


def _withheld(value: Any) -> Any:
    """A stand-in that Salt's job runners can still show: they expect arguments in a list."""
    if not value or isinstance(value, bool):
        return value
    return [WITHHELD] if isinstance(value, (list, tuple)) else WITHHELD


_caches: dict[tuple[int, str], JobCache] = {}


def of(opts: Mapping[str, Any], functions: Any) -> JobCache:
    """This process's job cache. Returners keep connections, so a forked process makes its own."""
    key = (os.getpid(), opts["cachedir"])
    if key not in _caches:
        _caches[key] = JobCache(opts, functions.value())
    return _caches[key]
