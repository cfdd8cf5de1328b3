"""Turns what a minion returned from state.apply into the daemon's form.

A minion may return anything. The daemon masks the secrets, so no text is escaped or cut here.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from . import masking, wire

# For one text, and for the results in one frame: both far below the daemon's limit.
_MOST_BYTES = 1 << 20
_FRAME_BYTES = 16 << 20
_TOO_LARGE = "(left out for its size; Salt's job cache has it)"


def of(data: Mapping[str, Any]) -> dict[str, Any]:
    """The status, messages and steps of a job's return."""
    returned: Any = data.get("return")
    steps, messages = [], []
    if _is_state_run(returned):
        ordered = sorted(returned.items(), key=lambda item: _number(item[1].get("__run_num__")))
        steps = [_step(str(key), step) for key, step in ordered]
    else:
        messages = [
            _text(line) for line in (returned if isinstance(returned, list) else [returned])
        ]
    # Salt's retcode knows of failures that an onfail made good, which the steps alone don't show.
    failed = data.get("retcode", any(step["result"] is False for step in steps))
    if not _is_state_run(returned) and not (_was_withheld(returned) and "retcode" in data):
        failed = True
    return {"status": "failed" if failed else "succeeded", "messages": messages, "steps": steps}


def batch(returns: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first of returns, as many as fit one frame. One that can't fit loses its details."""
    room = _FRAME_BYTES
    for count, result in enumerate(returns):
        size = len(wire.pack(result))
        if size > _FRAME_BYTES:
            result.update(steps=[], messages=[_TOO_LARGE])
        elif (room := room - size) < 0:
            return returns[:count]
    return returns[:]


def _was_withheld(returned: Any) -> bool:
    return returned in (masking.WITHHELD, [masking.WITHHELD])


def _is_state_run(returned: Any) -> bool:
    return isinstance(returned, dict) and all(isinstance(v, dict) for v in returned.values())


def _step(key: str, step: dict[str, Any]) -> dict[str, Any]:
    # The key is module, ID, name and function.
    parts = key.split("_|-")
    result, comment = step.get("result", False), step.get("comment", "")
    changes = wire.pack(_plain(step["changes"])) if step.get("changes") else b""
    return {
        "id": _text(step.get("__id__", parts[min(1, len(parts) - 1)])),
        "function": _text(f"{parts[0]}.{parts[-1]}"),
        "name": _text(step.get("name", "")),
        "result": None if result is None else bool(result),
        "comment": b"\n".join(map(_text, comment if isinstance(comment, list) else [comment])),
        "changes": changes if len(changes) <= _MOST_BYTES else wire.pack(_TOO_LARGE),
        "milliseconds": _number(step.get("duration")),
    }


def _plain(value: Any, depth: int = 100) -> Any:
    if not depth:
        return _TOO_LARGE
    if isinstance(value, dict):
        return {_scalar(key): _plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, depth - 1) for item in value]
    return _scalar(value)


def _scalar(value: Any) -> Any:
    if value is None or isinstance(value, (bool, int, float, bytes)):
        return value
    return str(value).encode(errors="replace").decode()


def _text(value: Any) -> bytes:
    text = value if isinstance(value, bytes) else str(value).encode(errors="replace")
    return text if len(text) <= _MOST_BYTES else _TOO_LARGE.encode()


def _number(value: Any) -> float:
    return float(value) if isinstance(value, (int, float)) and math.isfinite(value) else 0.0
