"""The three ways in which a compile reaches the daemon. All give the same pillar.

With the hooks, a compile is one call if the daemon can do all of it. Otherwise Salt's own flow
runs, and the daemon takes the place of its rendering. Without the hooks, Salt calls the plain
ext_pillar.
"""

from __future__ import annotations

import functools
import logging
from collections.abc import Mapping
from typing import Any

from . import client, copies, failures, git, internals
from .request import ROOTS, VALUES, Request

log = logging.getLogger(__name__)

NAME = "pillard"
_FORCED = "the master's config has 'pillard.fast: False'"


def install(opts: Mapping[str, Any]) -> str:
    """Install the hooks, once in a process. Return why this config does without them, or ""."""
    copies.stale(opts)
    return _hook() if opts.get("pillard.fast", True) else _FORCED


@functools.cache
def _hook() -> str:
    why_not = internals.hook(_is_ours, _Compile)
    if why_not:
        log.warning("pillard answers as a plain external pillar, which is slower. %s", why_not)
    return why_not


def _is_ours(opts: Mapping[str, Any]) -> bool:
    # A master whose entry was lost gets an error, and not a pillar without its stored values.
    named = NAME in _entries(opts) or "ext_pillar" in copies.stale(opts)
    return named and bool(opts.get("pillard.fast", True))


def _entries(opts: Mapping[str, Any]) -> list[Any]:
    """Name the external pillars that run, in order. A malformed one is None."""
    runs, excluded = opts.get("ext_pillar"), opts.get("exclude_ext_pillar") or ()
    return [
        name
        for run in (runs if isinstance(runs, list) else ())
        for name in (run if isinstance(run, dict) and run else [None])
        if name is None or next(iter(run)) not in excluded
    ]


def _others(opts: Mapping[str, Any]) -> int:
    return sum(name != NAME for name in _entries(opts))


def _purpose(opts: Mapping[str, Any], minion_id: str, load: Mapping[str, Any]) -> str:
    """Tell a minion's own request, for which the master passes on its load, from any other."""
    if forced := opts.get("pillard.purpose"):
        return str(forced)
    # Orchestrations and Salt's modules ask for the ID that they run as.
    if "clean_cache" not in load and (minion_id == opts.get("id") or "_ssh_version" in opts):
        return "inspect"
    # Only a minion that will hold on to the pillar sends clean_cache.
    return "refresh" if load.get("clean_cache") else "job"


class _Compile:
    """What Salt's factories return for a master that uses pillard."""

    def __init__(self, opts: Any, grains: Any, minion_id: str, caches: bool, **given: Any) -> None:
        override = given.get("pillar_override")
        if runs := copies.in_order(opts):
            opts = internals.changed(opts, ext_pillar=runs)
        self._request = Request(
            opts,
            grains,
            minion_id,
            given.get("saltenv"),
            given.get("pillarenv"),
            override if isinstance(override, dict) else {},
            given.get("ext"),
            given.get("extra_minion_data"),
            _purpose(opts, minion_id, given),
            caches,
        )

    def compile_pillar(self, ext: bool = True) -> Any:
        request = self._request
        request.asked = request.rendered = request.merged = False
        request.failure = request.note = None
        try:
            request.check()
            pillar = _direct(request) if ext else None
            if pillar is None:
                pillar = _flow(request, ext)
            if request.failure:
                raise request.failure
        except client.Failure as failure:
            log.critical("Pillar render error: pillard: %s", failure)
            failures.note(request)
            # A minion logs an answer that is not a dict, and keeps the pillar that it has.
            text = f"pillard: {failure}"
            return text if request.purpose == "refresh" else {"_errors": [text]}
        return pillar

    def destroy(self) -> None:
        """Nothing stays open after a compile."""


def _direct(request: Request) -> Any:
    """Compile in one call, or return None if Salt has a share of the work."""
    opts = request.opts
    gits = [step for step, _ in git.steps(opts)]
    if request.ext or _others(opts) > len(gits) or opts.get("pillar_opts"):
        return None
    if opts.get("pillar") and (request.first or gits):
        return None  # Salt's releases differ in what then becomes of that option.
    has_roots = request.taken_over or request.daemons_roots
    if not has_roots and (not gits or request.has_top_file):
        return None
    if gits and request.override and (request.first or not has_roots):
        return None  # Only Salt's flow merges the override at each of its places.

    def everything(_job: Any, _so_far: Any, errors: list[str]) -> Any:
        so_far = request.override if request.first else {}
        return request.ask([ROOTS, *gits, VALUES], so_far, errors)

    try:
        return internals.direct(request, everything).compile_pillar()
    except client.Failure as failure:
        if failure.code == git.NOT_SERVED or (request.taken_over and failure.code == "conflict"):
            return None  # The daemon lacks a git entry, or its config does not allow these roots.
        raise


def _flow(request: Request, ext: bool) -> Any:
    """Compile in Salt's own order, with the daemon in place of as much as it can do."""
    roots = request.roots() if request.taken_over or request.daemons_roots else None
    others = _others(request.opts) + bool(request.ext)

    def render(job: Any, so_far: Any, errors: list[str]) -> Any:
        if not (request.first and ext):
            return request.ask([ROOTS], {}, errors, neighbours=(0, others), files_only=True)
        result = request.ask(
            [ROOTS, VALUES], so_far, errors, neighbours=(others, 0), files_only=True
        )
        internals.place(job, so_far, result)
        return {}

    def entry(job: Any, so_far: Any, errors: list[str], *args: Any) -> Any:
        if not roots or not (request.first or "roots" in args):
            _run_entry(request, job, so_far, errors, args)
        return {}

    entries: dict[str, Any] = {NAME: entry}
    if git.steps(request.opts):
        entries[git.NAME] = functools.partial(_run_git, request, git.new_pin())
    job = internals.flow(
        request, entries, None if request.taken_over else roots, render if roots else None
    )
    job.pillard_request = request
    try:
        return job.compile_pillar(ext=ext)
    finally:
        job.destroy()


def _run_git(request: Request, pin: str, job: Any, pillar: Any, errors: Any, *remotes: Any) -> Any:
    """Have the daemon compile one of the git entries in ext_pillar, or else Salt."""
    salts, grains = internals.externals(job)
    step = next((s for s, own in git.steps(request.opts) if own == git.plain(remotes)), None)
    try:
        if step and not request.failure:
            # Whatever follows may read the pillar and the grains, so they must be as in Salt.
            steps = [{**step, "pin": pin}]
            result = request.ask(steps, pillar, errors, neighbours=(0, 1), job=job, grains=grains)
            internals.place(job, pillar, result)
    except client.Failure as failure:
        if step and failure.code == git.NOT_SERVED:
            git.decline(step)
            step = None
        else:
            _fail(request, job, pillar, errors, failure)
    return {} if step or request.failure else salts[git.NAME](request.minion_id, pillar, *remotes)


def _run_entry(request: Request, job: Any, pillar: Any, errors: list[str], args: Any) -> None:
    """Do what one of pillard's entries in ext_pillar stands for."""
    names = _entries(job.opts if job else request.opts)
    last = len(names) - 1 - names[::-1].index(NAME)
    neighbours = (last - names[:last].count(NAME), len(names) - 1 - last)

    def run(job: Any, pillar: Any, errors: list[str]) -> Any:
        try:
            if not request.failure:
                request.check()
                result = request.ask(steps, pillar, errors, neighbours=neighbours, job=job)
                internals.place(job, pillar, result)
        except client.Failure as failure:
            _fail(request, job, pillar, errors, failure)
        return {}

    if "roots" in args:
        steps, neighbours = [ROOTS], (0, sum(neighbours))
        if not request.first and not request.taken_over:
            run(job, pillar, errors)
        return
    steps = [VALUES] if request.rendered or request.taken_over else [ROOTS, VALUES]
    if not (request.taken_over and request.first):
        run(job, pillar, errors)
    elif job:
        internals.after_files(job, run)
    else:
        errors.append("pillard: on this Salt, ext_pillar_first would put files over stored values.")


def _fail(request: Request, job: Any, pillar: Any, errors: list[str], why: client.Failure) -> None:
    """Send only the error, since any key might have had a stored value in its place."""
    request.failure = why
    failures.note(request)
    errors.append(f"pillard: {why}")
    internals.place(job, pillar, {})

    def finish(final: Any) -> list[str]:
        if request.purpose == "refresh":
            raise why  # The master then answers with text, and the minion keeps its pillar.
        kept = {"_errors": final["_errors"]}
        final.clear()
        final.update(kept)
        return []

    if job:
        internals.at_end(job, finish)


def ext_pillar(minion_id: str, pillar: dict[Any, Any], args: Any, salt: Mapping[str, Any]) -> None:
    """The plain ext_pillar. salt holds its module's __opts__, __grains__ and __context__."""
    opts = salt["__opts__"]
    job, errors, caller, load = internals.running()
    request = salt["__context__"].get(NAME)
    if request is None:
        request = salt["__context__"][NAME] = Request(
            opts, salt["__grains__"], minion_id, opts.get("saltenv"), opts.get("pillarenv")
        )
        request.plain = install(opts)
        # Runners, salt-ssh and orchestrations compile for their own use.
        own = caller == "salt.master" or not caller.startswith("salt.")
        if own or "pillard.purpose" in opts:
            request.purpose = _purpose(opts, minion_id, load)
        if job:
            request.saltenv, request.override = job.saltenv, job.pillar_override
            request.ext, job.pillard_request = job.ext, request
            # Salt has rendered its own files by now.
            request.references = vars(job).pop("pillard_references", {})
    found = [] if errors is None else errors
    if "roots" in args and request.daemons_roots:
        _show_roots(request, job, pillar, found)
    _run_entry(request, job, pillar, found, args)
    if found and errors is None:
        raise client.Failure("; ".join(found))


def _show_roots(request: Request, job: Any, pillar: Any, errors: list[str]) -> None:
    """Give the later external pillars the daemon's roots, as their __opts__["pillar_roots"]."""
    try:
        helper = internals.helper(request, request.roots() or {}, request.grains)
    except client.Failure as failure:
        _fail(request, job, pillar, errors, failure)
        return
    opts: Any = request.opts
    opts["pillar_roots"] = dict(helper.opts["pillar_roots"])
    helper.destroy()
