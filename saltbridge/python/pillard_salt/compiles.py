"""Compiles that the engine makes for the daemon. None reaches a minion, or the master's cache."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import salt.pillar

from . import client, options, wire
from .request import Request


def _request(opts: Any, minion: str, grains: bytes | None = None, env: str = "") -> Request:
    known = {**(wire.unpack(grains) if grains else {}), "id": minion}
    return Request(copy.deepcopy(opts), known, minion, pillarenv=env or None)


def master_options(opts: Any) -> bytes:
    """The master's options, as the shim would send them."""
    request = _request(opts, "minion")
    if request.taken_over:
        # So the daemon knows the master's roots before any minion asks.
        request.purpose = "trial"
        request.roots()
    return wire.pack(options.of(request), [])


def trial(opts: Any, order: dict[str, Any]) -> list[str]:
    """Compile a minion's whole pillar, and return only its errors."""
    request = _request(opts, order["minion"], order["grains"], order["env"])
    own: Any = request.opts
    own.update({"pillard.purpose": "trial", "minion_data_cache": False})
    job = salt.pillar.get_pillar(own, request.grains, request.minion_id, pillarenv=request.env)
    try:
        errors = job.compile_pillar().get("_errors") or []
    finally:
        job.destroy()
    return [str(error) for error in (errors if isinstance(errors, list) else [errors])]


def answer_hand_backs(opts: Any, order: dict[str, Any]) -> list[str]:
    """Answer the hand-backs of a compile that the daemon makes for an admin."""
    request = _request(opts, order["minion"], order["grains"], order["env"])
    opaque: list[Any] = []
    args = {"ticket": order["ticket"], "options": wire.pack(options.of(request), opaque)}
    with request.hand_backs({}) as answer, _unmasked():
        client.call(opts, "engine.lend", args, answer=answer, opaque=opaque, retry=0)
    return []


@contextlib.contextmanager
def _unmasked() -> Iterator[None]:
    """Salt 3008 masks what pillar.get returns, except during a compile."""
    masking = getattr(getattr(salt.utils, "secret", None), "mask_pillar", None)
    token = masking and masking.set(False)
    try:
        yield
    finally:
        if masking:
            masking.reset(token)
