"""The secrets that Salt fetches or decrypts by itself: from sdb, Vault, GPG and NaCl.

The daemon is told of each at once, so that it masks them in jobs and logs. The minion data
cache takes those that the pillar at hand may hold.
"""

from __future__ import annotations

import collections
import contextlib
import re
import threading
import time
from collections.abc import Mapping
from typing import Any, Callable

import salt.utils.yaml

from . import masking, shape

# The functions whose results are secret, by the kind of module that Salt loads them from.
_SOURCES = {
    "sdb": re.compile(r"\w+\.(get|set)"),
    "module": re.compile(r"vault(_\w+)?\.(?!list)\w+|nacl\.(dec|dec_file|\w+_decrypt)"),
    "pillar": re.compile(r"vault\.ext_pillar"),
}
# Longer than any compile takes, in seconds.
_KEEP = 600.0


class _Thread(threading.local):
    def __init__(self) -> None:
        # Each batch of values with the time when it was fetched, oldest first.
        self.recent: collections.deque[tuple[float, list[Any]]] = collections.deque()
        self.fetching = 0


_thread = _Thread()


def is_source(kind: str, name: str) -> bool:
    """Say whether one of Salt's functions gives secrets."""
    return kind in _SOURCES and _SOURCES[kind].fullmatch(name) is not None


def watch(opts: Mapping[str, Any], kind: str, name: str, call: Callable[[], Any]) -> Any:
    """Make the call to a source, and note its result."""
    _thread.fetching += 1
    try:
        result = call()
    finally:
        _thread.fetching -= 1
    source = {"sdb": "sdb.get", "pillar": "the vault external pillar"}.get(kind, name)
    note(opts, source, _payload(result) if name.startswith("vault") else result)
    return result


def note_plaintext(opts: Mapping[str, Any], plain: bytes, *, in_text: bool) -> None:
    """Note what GPG decrypted. Within a file's text it may be YAML, whose values are secret too."""
    values: list[Any] = [plain]
    if in_text:
        with contextlib.suppress(Exception):
            values.append(salt.utils.yaml.safe_load(plain.decode()))
    note(opts, "GPG", values)


def note(opts: Mapping[str, Any], source: str, value: Any) -> None:
    """Treat each string and number in value as a secret."""
    leaves = [leaf for leaf in shape.leaves(value) if _can_be_secret(leaf)]
    if leaves:
        now = time.monotonic()
        while _thread.recent and _thread.recent[0][0] < now - _KEEP:
            _thread.recent.popleft()
        _thread.recent.append((now, leaves))
        masking.of(opts).learn(source, leaves)


def take() -> list[Any]:
    """List what this thread has fetched since the last pillar was cached."""
    values = [leaf for _, leaves in _thread.recent for leaf in leaves]
    # Vault's policy templates compile a pillar inside the one that is fetching.
    if not _thread.fetching:
        _thread.recent.clear()
    return values


def _can_be_secret(leaf: Any) -> bool:
    return isinstance(leaf, (str, bytes, int, float)) and not isinstance(leaf, bool) and leaf != ""


def _payload(response: Any) -> Any:
    """Leave out the IDs, times and versions with which Vault's API surrounds a secret."""
    while isinstance(response, Mapping) and _is_envelope(response):
        if not response["data"]:
            return (response.get("auth") or {}).get("client_token")
        response = response["data"]
    return response


def _is_envelope(response: Mapping[str, Any]) -> bool:
    is_versioned = set(response) == {"data", "metadata"}
    return is_versioned or ("data" in response and "lease_id" in response)
