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
    grains: Mapping[str, Any],
) -> dict[Any, Any]:
    """Put the minion's pillar in place, or add to the errors of Salt's compile."""
    caller = callers.locals_of("ext_pillar", "salt.pillar")
    if "self" not in caller or "errors" not in caller:
        raise client.Failure("it works only as an ext_pillar of Salt 3006 or later.")
    job = caller["self"]
    # With the "list" merge strategy, the pillar so far lacks the override's new keys.
    task = job.pillar_override.get(TASK_KEY, pillar.get(TASK_KEY))
    # Errors join Salt's own, because that strategy would also lose a returned _errors.
    errors = caller["errors"]
    minion_data.reuse_cache(job)
    request = handback.Request(pillar, job)
    try:
        _refuse_pillar_cache(opts)
        opaque, env = request.opaque, opts.get("pillarenv")
        one_off = bool(task or job.pillar_override or job.ext)
        args = {
            "minion": minion_id,
            "grains": wire.pack(grains, opaque) if grains else b"",
            "pillar": wire.pack(pillar, opaque) if pillar else b"",
            "options": request.options(),
            "env": "" if env is None else str(env),
            "task": "" if task is None else str(task),
            "one_off": one_off,
            "purpose": _purpose(job),
            "salt_roots": _own_roots(job.opts),
            "renders": bool(opts.get("pillard.renders")),
        }
        result = client.call(opts, "pillar", args, answer=request.answer, opaque=opaque)
        minion_data.expect(minion_id, opts, result, one_off=one_off)
        errors.extend(result["errors"] or ())
        returned: dict[Any, Any] = request.place(result["pillar"], result.get("twins", ()))
    except client.Failure as failure:
        errors.append(f"pillard: {failure}")
        return {}
    finally:
        request.close()
    return returned


def _purpose(job: Any) -> str:
    """Say whether the minion will hold on to the pillar, or the engine only tries it out."""
    return "refresh" if callers.is_refresh() else getattr(job, "pillard_purpose", "")


def _own_roots(opts: Any) -> list[str]:
    """List the folders that Salt renders itself, so that the daemon does not do so again."""
    # Salt 3008's options are slow to read, but hold the master's as a plain dict too.
    roots = dict.get(opts, "pillar_roots") or opts["pillar_roots"]
    return [str(path) for paths in roots.values() for path in paths]


def _refuse_pillar_cache(opts: Mapping[str, Any]) -> None:
    if opts.get("pillar_cache"):
        raise client.Failure(
            "Salt's pillar cache would serve old values, and hold secrets in clear. "
            "Add 'pillar_cache: False' to the master's config, and restart the master."
        )
