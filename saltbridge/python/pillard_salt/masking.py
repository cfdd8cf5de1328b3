"""Has the daemon mask the secrets that it knows in data that the master is about to write."""

from __future__ import annotations

import logging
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
# At debug level, these write out whole jobs and results.
_LOGGERS = ("salt.utils.event", "salt.master", "salt.client", "salt.runner")


class Masker:
    """Masks values. As a logging filter, it masks the data in debug messages."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = client.address(opts)
        self._impatient_until = 0.0

    def masked(self, value: Any, jid: str = "") -> Any:
        """A masked copy of value, or value itself if it holds no secret. May raise Failure."""
        args = {"data": salt.payload.dumps(value, use_bin_type=True), "jid": jid}
        waits: dict[str, Any] = (
            _PATIENT if time.monotonic() >= self._impatient_until else _IMPATIENT
        )
        try:
            masked = client.call(self._opts, "mask", args, **waits)["data"]
        except client.Failure:
            if waits is _PATIENT:
                self._impatient_until = time.monotonic() + _IMPATIENT_FOR
            raise
        self._impatient_until = 0.0
        return salt.payload.loads(masked, encoding="utf-8") if masked else value

    def guard_logs(self) -> None:
        """Filter this process's log from now on."""
        for logger in map(logging.getLogger, _LOGGERS):
            logger.filters = [*(f for f in logger.filters if not isinstance(f, Masker)), self]

    def filter(self, record: logging.LogRecord) -> bool:
        """Mask the dicts and lists among a debug message's arguments."""
        if record.levelno <= logging.DEBUG and record.args:
            # logging takes a lone dict out of the tuple.
            args = record.args if isinstance(record.args, tuple) else (record.args,)
            if any(isinstance(arg, (dict, list)) for arg in args):
                try:
                    jids = (arg["jid"] for arg in args if isinstance(arg, dict) and "jid" in arg)
                    masked = tuple(self.masked(args, str(next(jids, ""))))
                    record.args = masked if isinstance(record.args, tuple) else masked[0]
                except (client.Failure, TypeError, ValueError):
                    record.msg, record.args = f"{record.msg} ({WITHHELD})", ()
        return True
