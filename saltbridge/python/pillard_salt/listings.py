"""Results that depend on the names in some directories, cached until one of them changes."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

_SECOND = 1_000_000_000
_cache: dict[Any, tuple[list[str], Any, Any]] = {}


def cached(key: Any, dirs: Sequence[str], make: Callable[[], Any], below: bool = True) -> Any:
    """Return make(). With below, it also depends on the directories directly within dirs."""
    key = (key, *dirs)
    paths, stamp, result = _cache.get(key, ([], None, None))
    if stamp is None or stamp != _stamp(paths):
        within = [sub for d in dirs if below for sub in glob.glob(glob.escape(d) + "/*/")]
        paths = [*dirs, *within]
        stamp = _stamp(paths)
        result = make()
        _cache[key] = paths, stamp, result
    return result


def _stamp(paths: list[str]) -> Any:
    """Return what differs after any change to paths, or None if one could yet go unseen."""
    now = time.time_ns()
    stamp: list[Any] = []
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            stamp.append(None)
            continue
        # A second change within one tick of the file system's clock leaves the same time.
        tick = _SECOND // 50 if status.st_ctime_ns % _SECOND else 2 * _SECOND
        if abs(now - status.st_ctime_ns) < tick:
            return None
        stamp.append((status.st_ino, status.st_ctime_ns))
    return stamp
