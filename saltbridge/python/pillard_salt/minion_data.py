"""The master's minion data cache, without secrets.

The shim leaves a note on each pillar that it delivers, and the cache driver
reads the note when Salt stores that pillar. Salt 3006 and 3007 store grains and
pillar together, as key "data" of bank "minions/ID". Salt 3008 has a bank
"pillar", keyed by "ID" or "ID:pillarenv". All else passes through untouched.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import salt.loader

from . import client

DRIVER = "pillard"
MASK = "*******"
# A copy of a shorter secret can't be told from other data.
_SHORTEST_COPY = 6
# Salt stores a pillar straight after compiling it, so few notes are ever needed at once.
_NOTES = 256
_ENV_KEY = "pillard_env"

Path = list[Any]


class Note(NamedTuple):
    """What the shim knows of a pillar that Salt is about to cache."""

    paths: list[Path]
    # The secrets themselves, where code that runs after the shim may copy them.
    values: list[bytes]
    env: Any
    # The request had input of its own, so its pillar is not the one that the minion holds.
    one_off: bool
    refresh: bool = False


_notes: dict[str, Note] = {}
_loaders: dict[tuple[int, str], Any] = {}


def expect(request: Any, result: dict[str, Any], *, one_off: bool, copied: bool) -> Note:
    """Note what the cache must leave out of a pillar, or refuse if nothing would read the note."""
    paths = result["secrets"] or []
    values = []
    if paths:
        _require_driver(request.opts)
        if copied:
            values = [leaf for path in paths for leaf in _leaves(_at(result["pillar"], path))]
    if request.note:
        paths, values = request.note.paths + paths, request.note.values + values
    _notes.pop(request.minion_id, None)
    note = Note(paths, values, request.env, one_off, request.purpose == "refresh")
    _notes[request.minion_id] = note
    if len(_notes) > _NOTES:
        del _notes[next(iter(_notes))]
    return note


def _require_driver(opts: Mapping[str, Any]) -> None:
    option = "pillar.cache_driver" if opts.get("pillar.cache_driver") else "cache"
    if opts.get("minion_data_cache") and opts.get(option) != DRIVER:
        raise client.Failure(
            "the master would write this pillar's secrets to its minion data cache in clear. "
            f"Add '{option}: {DRIVER}' to the master's config ('pillarctl setup' does, and keeps "
            "the present driver behind it), and restart the master."
        )


def _at(value: Any, path: Path) -> Any:
    for step in path:
        value = value[step]
    return value


def _leaves(value: Any) -> Iterator[bytes]:
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, (str, bytes)) and len(value.strip()) >= _SHORTEST_COPY:
        yield _bytes(value.strip())


def _without_paths(value: Any, paths: list[Path]) -> Any:
    """A copy with the mask at each path. The pillar itself is still on its way to the minion."""
    if not all(paths):
        return MASK
    below: dict[Any, list[Path]] = {}
    for step, *rest in paths:
        below.setdefault(step, []).append(rest)
    if isinstance(value, dict):
        return {**value, **{k: _without_paths(value[k], below[k]) for k in below if k in value}}
    if isinstance(value, (list, tuple)):
        return [_without_paths(v, below[i]) if i in below else v for i, v in enumerate(value)]
    return value


def _without_copies(value: Any, secrets: list[bytes]) -> Any:
    if isinstance(value, dict):
        return {_without_copies(k, secrets): _without_copies(v, secrets) for k, v in value.items()}
    if isinstance(value, (list, tuple)):
        return tuple(_without_copies(item, secrets) for item in value)
    if isinstance(value, (str, bytes)):
        raw = _bytes(value)
        return MASK if any(secret in raw for secret in secrets) else value
    return value


def _bytes(text: str | bytes) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


def _masked(pillar: dict[Any, Any], note: Note) -> Any:
    masked = _without_paths(pillar, note.paths) if note.paths else pillar
    return _without_copies(masked, note.values) if note.values else masked


class Driver:
    """The master's own cache driver, as one of Salt's Cache objects would call it."""

    def __init__(self, opts: Mapping[str, Any], kwargs: dict[str, Any]) -> None:
        self._opts = opts
        self._kwargs = kwargs
        self._bound: dict[tuple[str, bool], Any] = {}

    def call(self, function: str, bank: str, *args: Any, **kwargs: Any) -> Any:
        """Call a function of the driver that holds bank."""
        key = (function, bank == "pillar")
        if key not in self._bound:
            self._bound[key] = self._bind(_wrapped(self._opts, bank), function)
        return self._bound[key](bank, *args, **kwargs)

    def _bind(self, name: str, function: str) -> Any:
        modules = _modules(self._opts)
        bound = modules[f"{name}.{function}"]
        # Asking the loader itself for a function that is missing makes it load every module.
        if f"{name}.init_kwargs" in modules._dict:
            bound = functools.partial(bound, **modules[f"{name}.init_kwargs"](self._kwargs))
        return bound

    def store(self, bank: str, key: str, data: Any, **kwargs: Any) -> Any:
        """Store data. A pillar is masked, and stored only if it is fit for targeting."""
        if kwargs.get("expires") is None:
            kwargs.pop("expires", None)
        if bank == "pillar" and isinstance(data, dict):
            note = _note_for_key(key)
            if data.get("_errors") or (note and note.one_off):
                return None
            data = _masked(data, note) if note else data
        elif key == "data" and bank.startswith("minions/") and isinstance(data, dict):
            data = self._with_fit_pillar(bank, data)
        return self.call("store", bank, key, data, **kwargs)

    def flush(self, bank: str, key: str | None = None) -> Any:
        """Remove data."""
        return self.call("flush", bank, key=key)

    def _with_fit_pillar(self, bank: str, data: dict[str, Any]) -> dict[str, Any]:
        pillar = data.get("pillar")
        if pillar is None:
            return data
        note = _notes.get(bank.partition("/")[2], Note([], [], None, one_off=False))
        unfit = not isinstance(pillar, dict) or bool(pillar.get("_errors")) or note.one_off
        if unfit or note.env:
            before = self.call("fetch", bank, "data") or {}
            if unfit or _foreign(note, before):
                return {**before, **data, "pillar": before.get("pillar", {})}
        return {**data, "pillar": _masked(pillar, note), _ENV_KEY: note.env}


def _note_for_key(key: str) -> Note | None:
    """Both an ID and a pillarenv may hold colons, so look for the latest note that gives key."""
    for minion_id, note in reversed(_notes.copy().items()):
        if key == (f"{minion_id}:{note.env}" if note.env else minion_id):
            return note
    return None


def _foreign(note: Note, before: dict[str, Any]) -> bool:
    """Whether the pillarenv is a single job's choice, and not the minion's own.

    The master isn't told which, but only a minion that refreshes its own pillar sends clean_cache.
    """
    return bool(before.get(_ENV_KEY, note.env) != note.env) and not note.refresh


def _wrapped(opts: Mapping[str, Any], bank: str = "") -> str:
    name: str = opts.get("pillard.cache", "localfs")
    return opts.get("pillard.pillar_cache_driver", name) if bank == "pillar" else name


def _modules(opts: Mapping[str, Any]) -> Any:
    # Drivers keep their connections in the loader, so a forked process makes its own.
    key = (os.getpid(), opts["cachedir"])
    if key not in _loaders:
        _loaders[key] = salt.loader.cache(opts)
    return _loaders[key]


def functions(opts: Mapping[str, Any]) -> list[str]:
    """The functions of the wrapped driver that take a bank. Salt asks which ones exist."""
    name, modules = _wrapped(opts), _modules(opts)
    known = ("fetch", "updated", "list", "contains", "list_all", "clean_expired")
    if name == DRIVER or f"{name}.fetch" not in modules:
        return []
    return [function for function in known if f"{name}.{function}" in modules._dict]
