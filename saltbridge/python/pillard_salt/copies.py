"""Finds settings that were changed in the master's own files, and that pillard's file overrides.

Salt lets a file in master.d replace a whole setting of the main file. So pillard.conf has to hold
a copy of the master's ext_pillar, for one, and that copy hides any later change.
"""

from __future__ import annotations

import glob
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import salt.config

from . import client

log = logging.getLogger(__name__)

NAME = "pillard"
_OUR_FILES = ("pillard.conf", "0-pillard.conf", "zzzz-pillard.conf")
_LISTS = ("ext_pillar", "module_dirs", "log_handlers_dirs", "engines")
# Each setting that pillard's driver replaces: where the wrapped driver is named, and its default.
_DRIVERS = {
    "cache": ("pillard.cache", "localfs"),
    "pillar.cache_driver": ("pillard.pillar_cache_driver", None),
    "master_job_cache": ("pillard.job_cache", "local_cache"),
}
# With an old value of one of these, a pillar is not the one that Salt would give.
_CHANGE_PILLARS = ("ext_pillar", "module_dirs")
_FIX = "Run 'pillarctl setup' on the master, and restart the master."


class _Found(NamedTuple):
    stale: list[str]
    # A file of master.d that came after setup has put an external pillar behind pillard.
    displaced: bool = False


# By config file. As Salt does, a process reads its config once, and its children inherit that.
_found: dict[Any, _Found] = {}


def _look(opts: Mapping[str, Any]) -> _Found:
    if not opts.get("pillard.modules") or not (path := opts.get("conf_file")):
        return _Found([])
    if path not in _found:
        _found[path] = _compare(path)
        if _found[path].stale:
            log.error("pillard: %s", _message(_found[path].stale))
    return _found[path]


def stale(opts: Mapping[str, Any]) -> list[str]:
    """Name the settings whose copy is out of date. A process's first call logs them."""
    return _look(opts).stale


def in_order(opts: Mapping[str, Any]) -> list[Any] | None:
    """Return ext_pillar with the stored values last, if they should be and are not."""
    if not _look(opts).displaced or _names_pillard(opts["ext_pillar"][-1]):
        return None
    runs = list(opts["ext_pillar"])
    ours = [i for i, run in enumerate(runs) if _names_pillard(run)]
    runs.append(runs.pop(ours[-1]))
    # An entry that also renders the daemon's roots goes on doing that in its place.
    if len(ours) == 1 and opts.get("pillard.renders") is True:
        runs.insert(ours[0], {NAME: "roots"})
    return runs


def check(opts: Mapping[str, Any]) -> None:
    """Raise client.Failure if a copy that is out of date, or the order, may change a pillar."""
    if (keys := stale(opts)) and any(key in _CHANGE_PILLARS for key in keys):
        raise client.Failure(_message(keys))
    if in_order(opts):
        raise client.Failure(f"another external pillar would override stored values. {_FIX}")


def _message(keys: list[str]) -> str:
    return f"master.d/pillard.conf no longer fits the master's own {' and '.join(keys)}. {_FIX}"


def _compare(path: str) -> _Found:
    used, own = _read(path, lambda _: True), _read(path, lambda name: name not in _OUR_FILES)
    modules = used.get("pillard.modules")
    if not modules:  # Setup was undone since the start.
        return _Found([])
    keys = [key for key in _LISTS if _others(used, key, modules) != _others(own, key, modules)]
    ours = [_names_pillard(item) for item in used.get("ext_pillar") or ()]
    keys += [key for key in _DRIVERS if _wrapped(used, key) != _wrapped(own, key)]
    if not any(ours):  # One of pillard's files was lost.
        return _Found(sorted({"ext_pillar", *keys}))
    placed_by_hand = any(map(_names_pillard, own.get("ext_pillar") or ()))
    if ours[-1] or placed_by_hand:
        return _Found(keys)
    written = _read(path, lambda name: name in _OUR_FILES).get("ext_pillar") or [None]
    return _Found(keys, displaced=_names_pillard(written[-1]))


def _read(path: str, wanted: Callable[[str], bool]) -> dict[str, Any]:
    """Read the config as salt.config.master_config does, including only the wanted file names."""
    settings = dict(salt.config.load_config(path, "", path, exit_on_config_errors=False))
    default = salt.config.DEFAULT_MASTER_OPTS["default_include"]
    for patterns in (settings.get("default_include", default), settings.get("include")):
        files = [
            glob.escape(file)
            for pattern in ([patterns] if isinstance(patterns, str) else patterns or ())
            for file in sorted(
                glob.glob(os.path.join(os.path.dirname(path), os.path.expanduser(pattern)))
            )
            if wanted(os.path.basename(file))
        ]
        settings.update(salt.config.include_config(files, path, verbose=False))
    return settings


def _names_pillard(item: Any) -> bool:
    return item == NAME or (isinstance(item, dict) and NAME in item)


def _others(settings: dict[str, Any], key: str, modules: str) -> Any:
    """Return a list or a map without pillard's entries."""
    items = settings.get(key) or []
    if isinstance(items, dict):
        return {name: value for name, value in items.items() if name != NAME} or []
    ours = (modules, os.path.join(modules, "log_handlers"))
    return [item for item in items if not _names_pillard(item) and item not in ours]


def _wrapped(settings: dict[str, Any], key: str) -> Any:
    """Name the driver that does the storing."""
    kept_as, default = _DRIVERS[key]
    name = settings.get(key) or default
    return settings.get(kept_as) or default if name == NAME else name
