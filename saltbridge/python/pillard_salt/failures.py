"""Tells the engine which minions got an error in place of their pillar.

The daemon can't know that when it was away, or when its answer came too late. So a worker leaves
an empty file, named after the minion, and the engine reports it once the daemon is back.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from .request import Request


def _directory(opts: Mapping[str, Any]) -> str:
    return os.path.join(opts["cachedir"], "pillard_failed")


def note(request: Request) -> None:
    """Leave the file, if the request was for a pillar that its minion might keep."""
    if request.purpose not in ("job", "refresh") or request.override:
        return
    directory = _directory(request.opts)
    # A full disk must not hide the error that the minion is about to get.
    with contextlib.suppress(OSError):
        os.makedirs(directory, 0o700, exist_ok=True)
        open(os.path.join(directory, quote(request.minion_id, safe="")), "wb").close()


@contextlib.contextmanager
def taken(opts: Mapping[str, Any]) -> Iterator[list[str]]:
    """Give the minions that were noted, and forget them unless the block raises."""
    try:
        names = os.listdir(_directory(opts))
    except FileNotFoundError:
        names = []
    yield [unquote(name) for name in names]
    for name in names:
        os.unlink(os.path.join(_directory(opts), name))
