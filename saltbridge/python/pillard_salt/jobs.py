"""Compiles of Salt's that have the daemon's pillar roots in place of the master's empty ones."""

from __future__ import annotations

import copy
from contextlib import ExitStack
from typing import Any

import salt.loader
import salt.pillar

# Later releases of Salt 3007 show modules the pillar so far with ext_pillar_first, as 3008 does.
MODULES_SEE_SO_FAR = "pack" in salt.pillar.Pillar.compile_pillar.__code__.co_consts


def fresh(asker: Any, roots: Any, grains: Any, cleanup: ExitStack) -> Any:
    """Set up a salt.pillar.Pillar for the same request as asker, from the start."""
    # These are the master's options as Salt's own modules see them.
    opts = _with_roots(asker.functions.opts, roots)
    job = salt.pillar.Pillar(
        opts,
        grains,
        asker.minion_id,
        asker.saltenv,
        pillar_override=copy.deepcopy(asker.pillar_override),
        pillarenv=asker.opts.get("pillarenv"),
    )
    cleanup.callback(job.destroy)
    return job


def can_lend(asker: Any) -> bool:
    """Say whether asker has loaded no module yet. One keeps the options that it was loaded with."""
    return not asker.functions.loaded_modules


def borrowed(asker: Any, roots: Any, resolved: Any, cleanup: ExitStack) -> Any:
    """Return a twin of asker that can render files and match targets, until cleanup.

    It borrows asker's modules, because setting them up costs more than most hand-backs.
    resolved is roots with __env__ filled in.
    """
    job = copy.copy(asker)
    # The file clients stay asker's to close.
    job._closing = True
    job.opts = _with_roots(asker.opts, resolved)
    job.opts["grains"] = asker.opts["grains"]
    job.client = object.__new__(type(asker.client))
    vars(job.client).update(vars(asker.client), opts=job.opts)
    # A call needs no renderers, so they are left to load_renderers().
    job.rend = None

    seen = job.functions.opts
    # Modules get the minion's options in some releases, and the master's in others.
    opts = _with_roots(seen, resolved if seen.get("id") == job.minion_id else roots)
    inner = vars(job.functions).get("_dunder_salt")
    for loader in [job.functions] if inner is None else [job.functions, inner]:
        _lend(vars(loader), "opts", opts, cleanup)
        _lend(loader.pack, "__opts__", opts, cleanup)
    _lend(job.functions.pack, "__pillar__", job.functions.pack["__pillar__"], cleanup)
    if hasattr(job, "pillar_data"):
        # asker's already holds the pillar so far.
        job.pillar_data = copy.deepcopy(job.opts.get("pillar") or {})
        job.functions.pack["__pillar__"] = job.pillar_data
    return job


def load_renderers(job: Any) -> None:
    """Give job its renderers, unless it has them."""
    if job.rend is None:
        job.rend = salt.loader.render(job.opts, job.functions)
        job.rend._dict.pack["__file_client__"] = job.client
        if hasattr(job, "pillar_data"):
            job.rend._dict.pack["__pillar__"] = job.pillar_data


def template_dicts(job: Any) -> list[Any]:
    """Return the grains and the pillar that job's templates get."""
    if job.rend is None:
        return [job.opts["grains"], {}]
    return [job.rend._dict.pack[name] for name in ("__grains__", "__pillar__")]


def show_pillar(job: Any, so_far: Any) -> None:
    """Do what Salt does after the top file with ext_pillar_first."""
    if hasattr(job, "pillar_data"):
        job.pillar_data.update(so_far)
        return
    job.opts["pillar"] = so_far
    if not MODULES_SEE_SO_FAR:
        job.rend = None
        return
    job.functions.pack["__pillar__"] = so_far
    if job.rend is not None:
        job.rend._dict.pack["__pillar__"] = so_far


def _with_roots(opts: Any, roots: Any) -> Any:
    # Salt 3008's options copy on write, and older loaders copy what they are given.
    child = getattr(opts, "from_parent", dict)
    opts = child(opts)
    opts["pillar_roots"] = copy.deepcopy(roots)
    opts["ext_pillar"] = [run for run in copy.deepcopy(opts["ext_pillar"]) if "pillard" not in run]
    return opts


def _lend(pack: dict[str, Any], name: str, value: Any, cleanup: ExitStack) -> None:
    cleanup.callback(pack.__setitem__, name, pack[name])
    pack[name] = value
