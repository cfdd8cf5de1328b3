"""Masks each message that one of the master's processes logs, at every level."""

from __future__ import annotations

import logging
import re
import threading
import time
from typing import Any

from . import masking

# These log what a state or a command gave, or what a template rendered.
_QUOTES_DATA = re.compile(
    r"salt\.(state$|template|utils\.(templates|vt)|client\.ssh|loaded\.\w+\.(states|module|render))"
)
# A daemon that is stuck must not slow every message. One that is down fails at once.
_SLOW = 0.5
_REST = 10.0
_FORMATTER = logging.Formatter()


class LogMasker:
    """Changes log records in place, before any handler sees them."""

    def __init__(self, masker: masking.Masker) -> None:
        self._masker = masker
        self._thread = threading.local()
        self._resting_until = 0.0

    def mask(self, record: logging.LogRecord) -> None:
        """Mask the message and its tracebacks. Without the daemon, withhold one with data."""
        try:
            texts = _texts(record)
        except Exception:  # noqa: BLE001 - logging reports a faulty call itself
            return
        masked = self._masked(texts)
        if record.name.startswith("salt.client.ssh") and "b64decode(" in texts[0]:
            # The line breaks in its base64 may fall within a secret.
            masked = ["salt-ssh's script (left out by pillard: it holds the arguments)", "", ""]
        if masked is None and _quotes_data(record):
            template = record.msg if record.args else "a message"
            masked = [f"{template} ({masking.WITHHELD})", "", ""]
        if masked is not None and masked != texts:
            _rewrite(record, *masked)

    def _masked(self, texts: list[str]) -> list[str] | None:
        began = time.monotonic()
        # A signal handler or a finalizer may log in the middle of the call.
        if began < self._resting_until or getattr(self._thread, "busy", False):
            return None
        self._thread.busy = True
        try:
            encoded = [text.encode(errors="backslashreplace") for text in texts]
            masked = self._masker.masked(encoded, wait=False)
            return texts if masked is encoded else [text.decode() for text in masked]
        except Exception:  # noqa: BLE001 - logging must never raise, even as Python exits
            if time.monotonic() - began > _SLOW:
                self._resting_until = time.monotonic() + _REST
            return None
        finally:
            self._thread.busy = False


def _texts(record: logging.LogRecord) -> list[str]:
    """The message, its traceback, and the traceback that Salt shows only at some levels."""
    errors: list[Any] = [record.exc_info, getattr(record, "exc_info_on_loglevel_instance", None)]
    return [record.getMessage(), *(_FORMATTER.formatException(e) if e else "" for e in errors)]


def _rewrite(record: logging.LogRecord, message: str, traceback: str, by_level: str) -> None:
    record.msg, record.args = message, ()
    record.exc_info, record.exc_text = None, traceback or None
    vars(record).update(
        exc_info_on_loglevel_instance=None, exc_info_on_loglevel_formatted=by_level or None
    )


def _quotes_data(record: logging.LogRecord) -> bool:
    # logging takes a lone dict out of the tuple.
    args = record.args if isinstance(record.args, tuple) else (record.args,)
    has_data = any(isinstance(arg, (dict, list, tuple, bytes)) for arg in args)
    return has_data or _QUOTES_DATA.match(record.name) is not None
