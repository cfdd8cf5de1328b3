"""The state of a batch, which Salt 3008 writes to .batch.p with its arguments and results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import salt.payload

from . import client, encryption, masking

_ENCRYPTED = "pillard_encrypted"


def for_disk(opts: Mapping[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    """A copy of state that holds no secret in clear."""
    masker = masking.of(opts)
    call = {"arg": state.get("arg", []), "kwargs": state.get("kwargs", {})}
    done = state.get("done", {})
    try:
        arg, kwargs, results = masker.masked([*call.values(), list(done.values())])
    except client.Failure:
        arg, kwargs, results = [masking.WITHHELD], {}, [{"ret": masking.WITHHELD}] * len(done)
    stored = {**state, "arg": arg, "kwargs": kwargs, "done": dict(zip(done, results))}
    # The master reads an asynchronous batch's arguments back for the minions that have yet to run.
    needed = state.get("driver") == "master" and state.get("pending") and not state.get("halted")
    if needed and [arg, kwargs] != list(call.values()):
        stored[_ENCRYPTED] = encryption.encrypt(opts, masking.packed(call)).hex()
    return stored


def from_disk(opts: Mapping[str, Any], state: dict[str, Any] | None) -> dict[str, Any] | None:
    """Give state its arguments back. A batch whose arguments are lost halts."""
    if state and _ENCRYPTED in state:
        try:
            packed = encryption.decrypt(opts, bytes.fromhex(state.pop(_ENCRYPTED)))
            state.update(salt.payload.loads(packed, encoding="utf-8"))
        except Exception as error:  # noqa: BLE001 - it must not go on with masked arguments
            state.update(halted=True, halted_reason=f"can't decrypt the arguments: {error}")
    return state
