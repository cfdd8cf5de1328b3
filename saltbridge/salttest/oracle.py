"""Runs a test's script, then answers cases with its answer(), a frame each."""

import os
import struct
import sys
from collections.abc import Mapping
from typing import Any

import msgpack
import salt.version

BIG_INT, TUPLE = 1, 2


def lower(item: Any) -> Any:
    """Turn what msgpack does not know by its exact type into what it does."""
    if isinstance(item, tuple):
        return msgpack.ExtType(TUPLE, pack(list(item)))
    if isinstance(item, int):
        return msgpack.ExtType(BIG_INT, str(int(item)).encode())
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, Mapping):
        return dict(item.items())
    if isinstance(item, list):
        return list(item)
    raise TypeError(type(item).__name__)


def pack(item: Any) -> Any:
    return msgpack.packb(item, default=lower, strict_types=True, use_bin_type=True)


def lift(kind: int, body: bytes) -> Any:
    return int(body) if kind == BIG_INT else tuple(unpack(body))


def unpack(body: bytes) -> Any:
    return msgpack.unpackb(body, ext_hook=lift, raw=False, strict_map_key=False)


def main() -> None:
    # Whatever the script prints must stay out of the frames.
    out = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    script: dict[str, Any] = {"__name__": "oracle"}

    def load(source: str) -> Any:
        exec(source, script)
        return salt.version.__version_info__[0]

    while header := sys.stdin.buffer.read(4):
        case = unpack(sys.stdin.buffer.read(struct.unpack(">I", header)[0]))
        try:
            reply = [None, script.get("answer", load)(case)]
        except Exception as error:
            reply = [type(error).__name__, ascii(str(error))]
        try:
            body = pack(reply)
        except Exception as error:
            body = pack(["Unsendable", ascii(str(error))])
        out.write(struct.pack(">I", len(body)) + body)
        out.flush()


main()
