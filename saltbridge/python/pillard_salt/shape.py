"""What msgpack drops from a value: which dicts are OrderedDicts, and which containers are one.

A shape has a number for each list and dict, in the order of a walk from the top: PLAIN,
ORDERED, or the place of the same object earlier in the walk, which is not entered again.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any

PLAIN = -1
ORDERED = -2

_ARMOUR = "-----BEGIN PGP MESSAGE-----"
_SCALARS = frozenset((str, int, float, bool, bytes, type(None)))
_CONTAINERS = frozenset((dict, OrderedDict, list, tuple))


def walk(value: Any) -> Iterator[tuple[Any, int | None]]:
    """Yield value and all that it holds, each with the place where it was met before."""
    places: dict[int, tuple[int, Any]] = {}
    count = 0
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, (Mapping, list)):
            place = places.setdefault(id(item), (count, item))[0]
            count += 1
            if place != count - 1:
                yield item, place
                continue
        yield item, None
        if isinstance(item, (Mapping, list, tuple)):
            stack.extend(reversed(list(item.values() if isinstance(item, Mapping) else item)))


def of(value: Any) -> list[int]:
    """Return value's shape."""
    return [
        place if place is not None else ORDERED if isinstance(item, OrderedDict) else PLAIN
        for item, place in walk(value)
        if isinstance(item, (Mapping, list))
    ]


def leaves(value: Any) -> list[Any]:
    """List the values within value that hold no others."""
    return [item for item, _ in walk(value) if not isinstance(item, (Mapping, list, tuple))]


def is_armoured(value: Any) -> bool:
    """Say whether value holds a GPG message."""
    return any(
        _ARMOUR in (leaf.decode("latin-1") if isinstance(leaf, bytes) else leaf)
        for leaf in leaves(value)
        if isinstance(leaf, (str, bytes))
    )


def needs_gpg(value: Any) -> bool:
    """Say whether Salt's gpg renderer could change value. It also turns bytes into text."""
    return is_armoured(value) or any(isinstance(leaf, bytes) for leaf in leaves(value))


def is_plain(value: Any) -> bool:
    """Say whether the daemon has each type in value, so that a template can't tell."""
    return all(
        type(item) in _SCALARS
        or (
            (type(item) in _CONTAINERS or type(item).__name__ == "OrderedDict")
            and (not isinstance(item, dict) or all(type(key) in _SCALARS for key in item))
        )
        for item, _ in walk(value)
    )


def restore(value: Any, shape: list[int]) -> Any:
    """Return a copy of value that has the given shape."""
    built: list[Any] = []

    def build(item: Any) -> Any:
        if isinstance(item, tuple):
            return tuple(map(build, item))
        if not isinstance(item, (dict, list)):
            return item
        code = shape[len(built)]
        if code >= 0:
            built.append(built[code])
            return built[code]
        copy: Any = [] if isinstance(item, list) else OrderedDict() if code == ORDERED else {}
        built.append(copy)
        if isinstance(item, list):
            copy.extend(map(build, item))
        else:
            copy.update((key, build(inner)) for key, inner in item.items())
        return copy

    return build(value)


def join(value: Any, paths: list[list[Any]]) -> None:
    """Make one object of the containers at paths, but for those that a stored value changed."""
    first = None
    for *parents, last in paths:
        try:
            parent = value
            for key in parents:
                parent = parent[key]
            item = parent[last]
        except (LookupError, TypeError):
            continue
        if first is None:
            first = item
        elif repr(item) == repr(first):
            parent[last] = first
