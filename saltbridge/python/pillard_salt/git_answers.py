"""The hand-backs of git_pillar's compiles, each of which Salt sets up apart from the others."""

from __future__ import annotations

import copy
import dataclasses
from typing import TYPE_CHECKING, Any

from . import internals
from .answers import Answers
from .git_checkouts import Checkouts
from .replay import refill

if TYPE_CHECKING:
    from .request import Request


class GitAnswers:
    """Answers the asks of one call that are about git."""

    def __init__(self, request: Request, grains: Any) -> None:
        self._request = request
        # The external pillars' own grains, and those as they were before any hand-back.
        self._grains, self._at_start = grains, copy.deepcopy(grains)
        self._number = 0
        self._answers: Answers | None = None

    def answer(self, op: str, args: dict[str, Any]) -> Any:
        """Do the work that op names."""
        if op == "checkout":
            return Checkouts(self._request.opts["cachedir"]).answer(args)
        if op == "git_grains":
            refill(self._grains, args["grains"])
            return {}
        about = args["git"]
        grains = about.get("grains", self._at_start)
        if self._answers is None or about["number"] != self._number:
            self.close()
            self._answers, self._number = Answers(self._inner(about, grains), {}), about["number"]
        answer = self._answers.answer(op, args)
        if op == "all" and self._answers.template_grains() != grains:
            answer["git_grains"] = self._answers.template_grains()
        return answer

    def _inner(self, about: dict[str, Any], grains: Any) -> Request:
        outer, pillarenv = self._request, about["pillarenv"] or None
        inner = dataclasses.replace(
            outer,
            opts=internals.git_options(outer, pillarenv),
            grains=grains,
            saltenv=about["env"],
            pillarenv=pillarenv,
            override={},
        )
        inner.site = outer.site
        return inner

    def close(self) -> None:
        """Close what the last compile opened."""
        if self._answers is not None:
            self._answers.close()
