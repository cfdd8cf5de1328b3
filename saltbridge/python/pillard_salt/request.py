"""One compile of a minion's pillar, and the calls to the daemon that it makes."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import client, copies, internals, minion_data, options, shape, wire

TASK_KEY = "pillard_task"
# The steps that the daemon can take.
ROOTS, VALUES = {"kind": "roots"}, {"kind": "values"}
GIT_ASKS = ("checkout", "git_grains")


@dataclass
class Request:
    """The arguments of Salt's factories, and what has been done for them so far."""

    opts: Mapping[str, Any]
    grains: Any
    minion_id: str
    saltenv: Any = None
    pillarenv: Any = None
    override: dict[Any, Any] = field(default_factory=dict)
    ext: Any = None
    extra_minion_data: Any = None
    # "refresh" or "job" for a minion's own request, else "trial" or "inspect".
    purpose: str = "inspect"
    # Whether Salt would write the pillar to its cache as part of the compile.
    caches: bool = False
    # Why the hooks are not in use, if that is known.
    plain: str = ""
    # Whether the daemon has answered a call and rendered the roots, and why it failed.
    asked: bool = False
    rendered: bool = False
    failure: client.Failure | None = None
    note: minion_data.Note | None = None
    # The references that wait for their values, by ID, and whether the values step has run.
    references: dict[str, Any] = field(default_factory=dict)
    merged: bool = False

    @functools.cached_property
    def env(self) -> Any:
        """The pillarenv in effect."""
        if self.pillarenv is not None:
            return self.pillarenv
        opts = self.opts
        return self.saltenv if opts.get("pillarenv_from_saltenv") else opts.get("pillarenv")

    @functools.cached_property
    def site(self) -> internals.Site:
        """How the master compiles."""
        return internals.site(self)

    @functools.cached_property
    def first(self) -> bool:
        """Whether the external pillars run before the roots are rendered."""
        return bool(self.opts.get("ext_pillar_first"))

    @functools.cached_property
    def taken_over(self) -> bool:
        """Whether the daemon is asked to render the master's own roots."""
        return bool(self.opts.get("pillard.renders") == "master")

    @functools.cached_property
    def daemons_roots(self) -> bool:
        """Whether all of the tree is in the daemon's config, since the master's has no top file."""
        return self.opts.get("pillard.renders") is True and not self.has_top_file

    @functools.cached_property
    def has_top_file(self) -> bool:
        """Whether the master's own roots may give a pillar."""
        top = self.opts["state_top"].removeprefix("salt://").lstrip("/")
        return any(
            "__env__" in path or os.path.lexists(os.path.join(path, top))
            for path in _paths(self.opts["pillar_roots"])
        )

    def check(self) -> None:
        """Refuse a master whose config would give wrong answers."""
        copies.check(self.opts)
        if self.opts.get("pillar_cache"):
            raise client.Failure(
                "Salt's pillar cache would serve old values, and hold secrets in clear. "
                "Add 'pillar_cache: False' to the master's config, and restart the master."
            )

    def roots(self) -> dict[str, list[str]] | None:
        """Ask which roots the daemon would render for this master, if any."""
        envs = client.call(self.opts, "pillar.roots", {**self._sources(), "purpose": self.purpose})
        return {env["env"]: env["paths"] for env in envs} if envs else None

    def _sources(self, job: Any = None) -> dict[str, Any]:
        roots = (job.opts if job else self.opts)["pillar_roots"]
        if self.taken_over:
            own = self.opts["pillar_roots"].items()
            envs = [{"env": str(name), "paths": list(map(str, paths))} for name, paths in own]
            return {"taken_over": True, "roots": envs}
        salts = [] if self.daemons_roots else _paths(roots)
        return {"salt_roots": salts, "renders": bool(self.opts.get("pillard.renders"))}

    def ask(
        self,
        steps: list[Any],
        so_far: dict[Any, Any],
        errors: list[str],
        *,
        neighbours: tuple[int, int] = (0, 0),
        files_only: bool = False,
        job: Any = None,
        grains: Any = None,
    ) -> dict[Any, Any]:
        """Have the daemon take steps over the pillar so far. It adds to errors.

        neighbours counts the other external pillars that run before and after these steps.
        grains are those of the external pillars, which templates may have changed.
        """
        opts = self.opts
        task = self.override.get(TASK_KEY, so_far.get(TASK_KEY))
        one_off = bool(task or self.override or self.ext)
        opaque: list[Any] = []
        sent = options.of(self, so_far, neighbours, files_only)
        if self.references:
            sent["references"] = list(self.references.values())
            sent["so_far_secrets"] = self.note.paths if self.note else []
        # With references, the daemon checks that the grains hold no placeholder.
        if grains is None and (self.references or not self.asked or steps != [VALUES]):
            grains = self.grains
        args = {
            "minion": self.minion_id,
            "steps": steps,
            "grains": wire.pack(grains, opaque) if grains else b"",
            "pillar": wire.pack(so_far, opaque) if so_far else b"",
            "options": wire.pack(sent, opaque),
            "env": "" if self.env is None else str(self.env),
            "task": "" if task is None else str(task),
            "one_off": one_off,
            "purpose": self.purpose,
            "continues": self.asked,
            "errors": bool(errors),
            "plain": self.plain,
            **self._sources(job),
        }
        with self.hand_backs(so_far, grains) as answer:
            result = client.call(opts, "pillar", args, answer=answer, opaque=opaque)
        self.asked, self.rendered = True, self.rendered or ROOTS in steps
        self.merged = VALUES in steps
        self.references.clear()
        if "references" in result:
            from . import crossref  # Most workers never need it.

            crossref.add(self.references, result["references"])
        # Whatever runs later may copy a secret to another key. With ext_pillar_first, the files do.
        files_follow = self.first and (opts.get("pillard.git") or not opts.get("pillard.renders"))
        copied = bool(neighbours[1] or files_follow)
        self.note = minion_data.expect(self, result, one_off=one_off, copied=copied)
        errors.extend(result["errors"] or ())
        pillar: dict[Any, Any] = result["pillar"]
        for paths in result.get("twins", ()):
            shape.join(pillar, paths)
        return pillar

    @contextlib.contextmanager
    def hand_backs(self, so_far: dict[Any, Any], grains: Any = None) -> Any:
        """Yield the function that does the work which the daemon hands back during one call."""
        answers: list[Any] = []

        def answer(op: str, args: dict[str, Any]) -> Any:
            if not answers:
                from .answers import Answers  # Most workers never need these.
                from .git_answers import GitAnswers

                answers.extend([Answers(self, so_far), GitAnswers(self, grains or self.grains)])
            return answers["git" in args or op in GIT_ASKS].answer(op, args)

        try:
            yield answer
        finally:
            for used in answers:
                used.close()

    def decrypter(self, name: str) -> Any:
        """Return a renderer for decrypt_pillar, which skips what the daemon has decrypted."""

        def decrypt(data: Any, **kwargs: Any) -> Any:
            if name == "gpg" and name not in self.site.modules[1] and not shape.needs_gpg(data):
                return data
            job = internals.helper(self, {}, self.grains)
            try:
                return job.rend[name](data, **kwargs)
            finally:
                job.destroy()

        return decrypt


def _paths(roots: Mapping[str, Any]) -> list[str]:
    return [str(path) for paths in roots.values() for path in paths]
