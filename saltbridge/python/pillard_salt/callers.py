"""What Salt knows about a request but passes to no module, read from the call stack."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any


def locals_of(function: str, module: str) -> dict[str, Any]:
    """The variables of the nearest caller of that name in that module, or none."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_code.co_name == function and frame.f_globals.get("__name__") == module:
            return frame.f_locals
        frame = frame.f_back
    return {}


def is_refresh() -> bool:
    """Only a minion that will hold on to its pillar sends clean_cache. pillar.items does not."""
    # Salt 3008 has a second handler, for workers that are not asynchronous.
    caller = locals_of("_sync_pillar", "salt.master") or locals_of("_pillar", "salt.master")
    return bool(caller.get("load", {}).get("clean_cache"))
