"""Python values in the msgpack form of pillard's protocol."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from typing import Any

import msgpack

_BIG_INT = 1
_TUPLE = 2
_STAND_IN = "\0opaque"


def pack(value: Any, opaque: list[Any] | None = None) -> bytes:
    """Encode value, or raise TypeError for a type that the protocol lacks.

    Given a list, such a value is put on it instead, and travels as a placeholder
    that unpack() exchanges for the value again.
    """

    def plain(item: Any) -> Any:
        if isinstance(item, Mapping):
            return dict(item.items())
        if isinstance(item, list):
            return list(item)
        if isinstance(item, tuple):
            return msgpack.ExtType(_TUPLE, pack(list(item), opaque))
        if type(item) is int:
            return msgpack.ExtType(_BIG_INT, b"%d" % item)
        if isinstance(item, str):
            return "".join(item)
        if opaque is None:
            raise TypeError(f"pillard can't carry a value of type {type(item).__name__}")
        opaque.append(item)
        return plain((_STAND_IN, len(opaque) - 1))

    packed: bytes = msgpack.packb(value, use_bin_type=True, strict_types=True, default=plain)
    return packed


def unpack(data: bytes | memoryview, opaque: list[Any] | None = None) -> Any:
    """Decode one value. Keys may be of any hashable type."""

    def extension(kind: int, body: bytes) -> Any:
        if kind == _BIG_INT:
            return int(body)
        if kind != _TUPLE:
            raise ValueError(f"extension type {kind} is unknown")
        items = tuple(unpack(body, opaque))
        if opaque and len(items) == 2 and items[0] == _STAND_IN:
            return opaque[items[1]]
        return items

    # Nothing made here is garbage, yet a large pillar would set off dozens of collections.
    collecting = gc.isenabled()
    if collecting:  # else another thread may turn it on, and this one off for good
        gc.disable()
    try:
        return msgpack.unpackb(data, raw=False, strict_map_key=False, ext_hook=extension)
    finally:
        if collecting:
            gc.enable()
