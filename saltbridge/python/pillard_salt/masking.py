"""Has the daemon mask the secrets that it knows in data that the master is about to write.

The rule for finding a secret is the daemon's alone.
"""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Mapping
from typing import Any

import salt.payload

from . import client

WITHHELD = "withheld, because pillard could not be asked to mask secrets"
# Jobs must go on while the daemon is down or stuck: after one long wait, the next are short.
_PATIENT = {"retry": 2.0, "timeout": 10.0}
_IMPATIENT = {"retry": 0.0, "timeout": 1.0}
_IMPATIENT_FOR = 30.0
# What Salt files and finds a job by. None of it comes from pillar.
_ENVELOPE = frozenset(
    ("jid", "id", "fun", "cmd", "user", "retcode", "success", "out", "nocache", "ret")
    + ("tgt_type", "delimiter", "minions", "missing", "master_id", "_stamp", "pid")
)


class Masker:
    """Asks one daemon."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._address = client.address(opts)
        self._impatient_until = 0.0
        # The secrets that Salt fetched while the daemon was away.
        self._untold: collections.deque[dict[str, Any]] = collections.deque(maxlen=10_000)

    def masked(self, value: Any, *, only: list[Any] | None = None, wait: bool = True) -> Any:
        """A masked copy of value, or value itself if it holds no secret. May raise Failure.

        With only, those secrets are masked and no others. Without wait, a daemon that is
        restarting counts as away.
        """
        self._tell(wait=wait)
        args = {"data": packed(value)}
        if only:
            args["only"] = packed(only)
        masked = self._call("mask", args, wait=wait)["data"]
        return salt.payload.loads(masked, encoding="utf-8") if masked else value

    def is_clean(self, value: Any) -> bool:
        """Say whether value is known to hold no secret."""
        try:
            return self.masked(value) is value
        except client.Failure:
            return False

    def masked_load(self, load: Mapping[str, Any]) -> tuple[dict[str, Any], client.Failure | None]:
        """Mask a job or its result. If that fails, withhold its body, and say why."""
        body = {key: value for key, value in load.items() if key not in _ENVELOPE}
        try:
            # Without the keys, which a secret might happen to match.
            return {**load, **dict(zip(body, self.masked(list(body.values()))))}, None
        except client.Failure as failure:
            # Salt needs the target to find the job's minions.
            return {**load, **{key: _withheld(body[key]) for key in body if key != "tgt"}}, failure

    def learn(self, source: str, values: list[Any]) -> None:
        """Tell the daemon that values are secret, now or else before anything more is masked."""
        self._untold.append({"source": source, "values": packed(values)})
        with contextlib.suppress(client.Failure):
            self._tell(wait=False)

    def _tell(self, *, wait: bool) -> None:
        if untold := list(self._untold):
            self._call("learn", {"secrets": untold}, wait=wait)
            for told in untold:
                with contextlib.suppress(ValueError):  # another thread has told it too
                    self._untold.remove(told)

    def _call(self, op: str, args: dict[str, Any], *, wait: bool) -> Any:
        patient = time.monotonic() >= self._impatient_until
        waits: dict[str, Any] = dict(_PATIENT if patient else _IMPATIENT)
        if not wait:
            waits["retry"] = 0.0
        try:
            result = client.call(self._address, op, args, **waits)
        except client.Failure:
            if patient and wait:
                self._impatient_until = time.monotonic() + _IMPATIENT_FOR
            raise
        self._impatient_until = 0.0
        return result


def packed(value: Any) -> bytes:
    """Encode value as Salt does, keeping bytes and text apart."""
    data: bytes = salt.payload.dumps(value, use_bin_type=True)
    return data


def _withheld(value: Any) -> Any:
    """A placeholder that Salt's job runners can still show: they expect arguments in a list."""
    if not value or isinstance(value, bool):
        return value
    return [WITHHELD] if isinstance(value, (list, tuple)) else WITHHELD


_maskers: dict[str, Masker] = {}


def of(opts: Mapping[str, Any]) -> Masker:
    """This process's masker for the daemon that opts name."""
    path = client.socket_path(opts)
    if path not in _maskers:
        _maskers[path] = Masker(opts)
    return _maskers[path]
