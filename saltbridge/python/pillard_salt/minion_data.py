"""The master's minion data cache, without secrets.

The shim leaves a note on each pillar that it delivers, and the cache driver
takes the note when Salt stores that pillar. It stores none without a note.
Salt 3006 and 3007 store grains and pillar together, as key "data" of bank
"minions/ID". Salt 3008 has a bank "pillar", keyed by "ID" or "ID:pillarenv".
All else passes through untouched.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import salt.loader
import salt.payload

from . import client, fetched, internals, masking, shape

log = logging.getLogger(__name__)

DRIVER = "pillard"
MASK = "*******"
# Salt stores a pillar straight after compiling it, so few notes are ever needed at once.
_NOTES = 256
_ENV_KEY = "pillard_env"
_RAFT_BANKS = "cluster/consensus/"

Path = list[Any]


class Note(NamedTuple):
    """What the shim knows of a pillar that Salt is about to cache."""

    paths: list[Path]
    # The secrets themselves, where code that runs after the shim may copy them.
    values: list[Any]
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
            values = [leaf for path in paths for leaf in shape.leaves(_at(result["pillar"], path))]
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
        if "init_kwargs" in internals.functions_of(modules, name, function):
            bound = functools.partial(bound, **modules[f"{name}.init_kwargs"](self._kwargs))
        return bound

    def store(self, bank: str, key: str, data: Any, **kwargs: Any) -> Any:
        """Store data. A pillar is masked, and stored only if it is fit for targeting."""
        if kwargs.get("expires") is None:
            kwargs.pop("expires", None)
        if bank == "pillar" and isinstance(data, dict):
            data = self._masked(key, data, _take_note_for_key(key))
            if data is None or (not kwargs and self._holds(bank, key, data)):
                return None
        elif key == "data" and bank.startswith("minions/") and isinstance(data, dict):
            data = self._with_fit_pillar(bank, data)
        result = self.call("store", bank, key, data, **kwargs)
        if bank.startswith(_RAFT_BANKS) and _wrapped(self._opts) == "localfs":
            _sync(self._file(bank, key))
        return result

    def _file(self, bank: str, key: str) -> str:
        """Where the driver localfs keeps a key."""
        cachedir = self._kwargs.get("cachedir") or self._opts["cachedir"]
        return os.path.join(cachedir, bank, f"{key}.p")

    def _holds(self, bank: str, key: str, data: Any) -> bool:
        """Say whether localfs has this very data. Reading costs far less than replacing a file."""
        if _wrapped(self._opts, bank) != "localfs":
            return False
        with contextlib.suppress(OSError, ValueError), open(self._file(bank, key), "rb") as file:
            return bool(file.read() == salt.payload.dumps(data, use_bin_type=True))
        return False

    def flush(self, bank: str, key: str | None = None) -> Any:
        """Remove data."""
        return self.call("flush", bank, key=key)

    def _with_fit_pillar(self, bank: str, data: dict[str, Any]) -> dict[str, Any]:
        pillar, minion_id = data.get("pillar"), bank.partition("/")[2]
        if pillar is None:
            return data
        if "grains" not in data and pillar == self._before(bank).get("pillar"):
            return data  # cache.clear_grains puts back what it has read.
        note = _notes.pop(minion_id, None)
        masked = self._masked(minion_id, pillar, note)
        if note is None or masked is None or (note.env and _foreign(note, self._before(bank))):
            before = self._before(bank)
            return {**before, **data, "pillar": before.get("pillar", {})}
        return {**data, "pillar": masked, _ENV_KEY: note.env}

    def _before(self, bank: str) -> dict[str, Any]:
        return self.call("fetch", bank, "data") or {}

    def _masked(self, name: str, pillar: Any, note: Note | None) -> Any:
        """A copy of pillar without secrets, or None if the cache must keep the one that it has."""
        secrets = fetched.take()
        if not isinstance(pillar, dict) or pillar.get("_errors") or (note and note.one_off):
            return None
        if note is None:
            log.error("The pillar of %s is not cached: it did not come through pillard.", name)
            return None
        masked = _without_paths(pillar, note.paths) if note.paths else pillar
        secrets += note.values
        try:
            return masking.of(self._opts).masked(masked, only=secrets) if secrets else masked
        except client.Failure as failure:
            log.error("The pillar of %s is not cached: %s", name, str(failure))
            return None


def _sync(file: str) -> None:
    """Salt 3008 syncs its Raft log to disk only if the driver has the name localfs."""
    for path in (file, os.path.dirname(file)):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _take_note_for_key(key: str) -> Note | None:
    """Both an ID and a pillarenv may hold colons, so look for the latest note that gives key."""
    for minion_id, note in reversed(_notes.copy().items()):
        if key == (f"{minion_id}:{note.env}" if note.env else minion_id):
            return _notes.pop(minion_id, note)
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
    name = _wrapped(opts)
    known = ("fetch", "updated", "list", "contains", "list_all", "clean_expired")
    has = [] if name == DRIVER else internals.functions_of(_modules(opts), name, "fetch")
    return [function for function in known if function in has]
