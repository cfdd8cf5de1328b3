"""The master's git_pillar entries, as steps for the daemon.

The entries stay in ext_pillar, and a request names each by a digest. So an entry that the daemon
does not have exactly as it is written now is compiled by Salt.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Mapping
from typing import Any

NAME = "git"
# The code of the daemon's error for an entry that it does not serve.
NOT_SERVED = "not_served"
# After that error, Salt compiles the entry for this many seconds before the daemon is asked again.
_PAUSE = 5.0
# The options that bear on an entry or on whether it can be taken over, apart from git_pillar_*.
_OPTIONS = (
    "cachedir",
    "decrypt_pillar",
    "hash_type",
    "pillar_opts",
    "pillar_source_merging_strategy",
    "renderer",
    "ssh_merge_pillar",
)

_declined: dict[str, float] = {}
_last: list[Any] = [None, None, []]


def others(opts: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """List the name and the arguments of each external pillar that runs, apart from pillard."""
    runs, excluded = opts.get("ext_pillar"), opts.get("exclude_ext_pillar") or ()
    return [
        (name, plain(args))
        for run in (runs if isinstance(runs, list) else ())
        if isinstance(run, dict) and run and next(iter(run)) not in excluded
        for name, args in run.items()
        if name != "pillard"
    ]


def plain(item: Any) -> Any:
    """Copy an option without the wrappers that Salt 3008 puts around lists and dicts."""
    if isinstance(item, Mapping):
        return {key: plain(value) for key, value in item.items()}
    return [plain(value) for value in item] if isinstance(item, (list, tuple)) else item


def entries(opts: Mapping[str, Any]) -> list[tuple[str, list[Any]]]:
    """List the ID and the remotes of each git entry."""
    runs = others(opts)
    names = [*_OPTIONS, *sorted(name for name in opts if str(name).startswith("git_pillar_"))]
    shared = repr([runs, [(name, plain(opts.get(name))) for name in names]])
    return [
        (hashlib.sha256(f"{place} {shared}".encode()).hexdigest(), args)
        for place, (name, args) in enumerate(runs)
        if name == NAME and isinstance(args, list)
    ]


def steps(opts: Mapping[str, Any]) -> list[tuple[dict[str, str], list[Any]]]:
    """List the step and the remotes of each entry that the daemon may be asked for."""
    if not opts.get("pillard.git"):
        return []
    # A worker passes the same options for each request.
    if _last[0] is not opts or _last[1] != others(opts):
        _last[:] = opts, others(opts), entries(opts)
    return [
        ({"kind": NAME, "entry": entry}, remotes)
        for entry, remotes in _last[2]
        if _declined.get(entry, 0) <= time.monotonic()
    ]


def new_pin() -> str:
    """Return a name for one compile, under which the daemon gives its calls the same commits."""
    return os.urandom(8).hex()


def decline(step: Mapping[str, str]) -> None:
    """Leave a step to Salt for a while."""
    _declined[step["entry"]] = time.monotonic() + _PAUSE
