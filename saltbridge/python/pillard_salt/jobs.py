"""Compiles of Salt's that have the daemon's pillar roots in place of the master's empty ones."""

from __future__ import annotations

import copy
from contextlib import ExitStack
from typing import Any

import salt.loader
import salt.pillar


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
    job.rend = salt.loader.render(job.opts, job.functions)
    job.rend._dict.pack["__file_client__"] = job.client

    packs = [job.functions.pack]
    if "_dunder_salt" in vars(job.functions):
        packs.append(job.functions._dunder_salt.pack)
    seen = packs[0]["__opts__"]
    # Modules get the minion's options in some releases, and the master's in others.
    opts = _with_roots(seen, resolved if seen.get("id") == job.minion_id else roots)
    for pack in packs:
        _lend(pack, "__opts__", opts, cleanup)
    if hasattr(job, "pillar_data"):
        # asker's already holds the pillar so far.
        job.pillar_data = copy.deepcopy(job.opts.get("pillar") or {})
        job.rend._dict.pack["__pillar__"] = job.pillar_data
        _lend(packs[0], "__pillar__", job.pillar_data, cleanup)
    return job


def show_pillar(job: Any, so_far: Any) -> None:
    """Do what Salt does after the top file with ext_pillar_first."""
    if hasattr(job, "pillar_data"):
        job.pillar_data.update(so_far)
    else:
        job.opts["pillar"] = so_far
        job.rend = salt.loader.render(job.opts, job.functions)
        job.rend._dict.pack["__file_client__"] = job.client


def _with_roots(opts: Any, roots: Any) -> Any:
    opts = copy.deepcopy(opts)
    opts["pillar_roots"] = copy.deepcopy(roots)
    opts["ext_pillar"] = [run for run in copy.deepcopy(opts["ext_pillar"]) if "pillard" not in run]
    return opts


def _lend(pack: dict[str, Any], name: str, value: Any, cleanup: ExitStack) -> None:
    cleanup.callback(pack.__setitem__, name, pack[name])
    pack[name] = value
