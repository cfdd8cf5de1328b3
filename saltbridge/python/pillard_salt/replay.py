"""Runs each side effect of a compile once, though a file or the whole may be rendered again."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import wire


@dataclass
class Outcome:
    """What a piece of work returned or raised, and the containers that it changed."""

    value: Any = None
    error: Exception | None = None
    changes: dict[int, Any] | None = None

    def unwrap(self) -> Any:
        """Return the value, or raise the error."""
        if self.error is not None:
            raise self.error
        return self.value


class Recorder:
    """Work that was done for a rendering which may yet be dropped."""

    def __init__(self) -> None:
        self._entries: list[tuple[int, Any, Outcome]] = []

    def record(self, render: int, key: Any, state: list[Any], work: Callable[[], Any]) -> Outcome:
        """Do work for a numbered rendering, and note what it does to the containers in state."""
        key = _copy(key)
        before = [_print(container) for container in state]
        outcome = Outcome()
        try:
            outcome.value = work()
        except Exception as error:  # noqa: BLE001 - a template may raise anything
            outcome.error = error
        outcome.changes = {
            i: _copy(dict(item.items()) if isinstance(item, dict) else item)
            for i, item in enumerate(state)
            if _print(item) != before[i]
        }
        kept = Outcome(_copy(outcome.value), outcome.error, outcome.changes)
        self._entries.append((render, key, kept))
        return outcome

    def replay(self, render: int | None, key: Any, state: list[Any]) -> Outcome | None:
        """Take the first outcome for key, of one rendering or of any, and repeat its changes."""
        for i, (recorded_for, recorded_key, outcome) in enumerate(self._entries):
            if render in (None, recorded_for) and recorded_key == key:
                del self._entries[i]
                for place, contents in (outcome.changes or {}).items():
                    refill(state[place], contents)
                return outcome
        return None


def refill(container: Any, contents: Any) -> None:
    """Give a list or dict new contents, in place."""
    if _print(container) == _print(contents):
        return
    if isinstance(container, list):
        container[:] = contents
        return
    # Salt's wrappers of a dict lack a working clear().
    for key in list(container):
        del container[key]
    container.update(contents)


def _print(container: Any) -> bytes:
    return wire.pack(container, [])


def _copy(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except Exception:  # noqa: BLE001 - a module may return anything
        return value
