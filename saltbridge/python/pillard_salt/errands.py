"""Compiles that the engine makes for the daemon. None reaches a minion, or the master's cache."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import salt.pillar

from . import client, handback, wire


@contextlib.contextmanager
def _job(opts: Any, minion: str, grains: bytes | None = None, env: str = "") -> Iterator[Any]:
    known = {**(wire.unpack(grains) if grains else {}), "id": minion}
    job = salt.pillar.Pillar(copy.deepcopy(opts), known, minion, None, pillarenv=env or None)
    try:
        yield job
    finally:
        job.destroy()


def options(opts: Any) -> bytes:
    """The master's options, as the shim would send them."""
    with _job(opts, "minion") as job:
        return handback.Request({}, job).options()


def try_out(opts: Any, errand: dict[str, Any]) -> list[str]:
    """Compile a minion's whole pillar, and return only its errors."""
    with _job(opts, errand["minion"], errand["grains"], errand["env"]) as job:
        job.pillard_purpose = "trial"
        errors = job.compile_pillar().get("_errors") or []
    return [str(error) for error in (errors if isinstance(errors, list) else [errors])]


def lend(opts: Any, errand: dict[str, Any]) -> list[str]:
    """Answer the hand-backs of a compile that the daemon makes for an admin."""
    with _job(opts, errand["minion"], errand["grains"], errand["env"]) as job:
        request = handback.Request({}, job)
        with contextlib.closing(request), _unmasked():
            args = {"ticket": errand["ticket"], "options": request.options()}
            client.call(
                opts, "engine.lend", args, answer=request.answer, opaque=request.opaque, retry=0
            )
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
