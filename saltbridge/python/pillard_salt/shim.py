"""The ext_pillar: one call to the daemon for each pillar that Salt compiles.

The pillar is whole, or it has _errors.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import callers, client, handback, minion_data, wire

TASK_KEY = "pillard_task"


def ext_pillar(
    minion_id: str,
    pillar: dict[Any, Any],
    opts: Mapping[str, Any],
    functions: Any,
    grains: Mapping[str, Any],
) -> dict[Any, Any]:
    """Put the minion's pillar in place, or add to the errors of Salt's compile."""
    caller = callers.locals_of("ext_pillar", "salt.pillar")
    job = caller.get("self")
    returned: dict[Any, Any] = {}
    try:
        request = handback.Request(minion_id, pillar, opts, functions, grains, job)
        result = _fetch(minion_id, pillar, opts, grains, job, request)
        minion_data.expect(minion_id, opts, job, result, task=TASK_KEY in pillar)
        errors = result["errors"]
        returned = request.place(result["pillar"])
    except client.Failure as failure:
        errors = [f"pillard: {failure}"]
    if errors:
        # A returned _errors key would be lost to the "list" merge strategy.
        if "errors" not in caller:
            raise client.Failure("; ".join(errors))
        caller["errors"].extend(errors)
    return returned


def _fetch(
    minion_id: str,
    pillar: dict[Any, Any],
    opts: Mapping[str, Any],
    grains: Mapping[str, Any],
    job: Any,
    request: handback.Request,
) -> dict[str, Any]:
    if opts.get("pillar_cache"):
        raise client.Failure(
            "Salt's pillar cache would serve old values, and hold secrets in clear. "
            "Add 'pillar_cache: False' to the master's config, and restart the master."
        )
    # With ext_pillar_first, or the "list" strategy, the pillar so far may lack the override.
    task = getattr(job, "pillar_override", {}).get(TASK_KEY, pillar.get(TASK_KEY))
    env = opts.get("pillarenv")
    opaque: list[Any] = []
    args = {
        "minion": minion_id,
        "grains": wire.pack(grains, opaque) if grains else b"",
        "pillar": wire.pack(pillar, opaque) if pillar else b"",
        "options": request.options(),
        "env": "" if env is None else str(env),
        "task": "" if task is None else str(task),
    }
    result: dict[str, Any] = client.call(opts, "pillar", args, answer=request.answer, opaque=opaque)
    return result
