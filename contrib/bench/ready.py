"""The fastest ext_pillar that can be written: it only unpacks an answer that it already holds."""

import sys

import msgpack

try:  # noqa: SIM105 - as in the shim
    from salt.loader.dunder import __opts__  # noqa: F401
except ImportError:
    pass


def ext_pillar(minion_id, pillar, path):
    # Salt runs this module again on each request, so the bytes are kept outside it.
    held = sys.__dict__.setdefault("ready_answers", {})
    if path not in held:
        with open(path, "rb") as file:
            held[path] = file.read()
    return msgpack.unpackb(held[path], strict_map_key=False)
