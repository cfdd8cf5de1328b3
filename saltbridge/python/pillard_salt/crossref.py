"""salt['pillard.ref'] in the files that Salt renders.

A template gets a placeholder, and the daemon gets the list of those that the compile made. It
fills in only these, after the merge. The Go package crossref describes the scheme.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import hashlib
import hmac
import os
import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from salt.exceptions import SaltInvocationError

from . import client, guards, internals, wire

# References by their IDs, each in the form that the daemon reads.
Made = dict[str, dict[str, Any]]

_KEY = os.urandom(32)
_USAGE = "pillard.ref takes a key, and then only set=NAME, default=VALUE and urlencode=True"
_handed_back: contextvars.ContextVar[Made | None] = contextvars.ContextVar("made", default=None)


def add(made: Made, references: Iterable[dict[str, Any]]) -> None:
    """Take over the daemon's references, whose placeholders Salt's templates may now meet."""
    for reference in references:
        guards.install()
        made[reference["id"]] = reference


@contextlib.contextmanager
def collecting(made: Made, *, guard: bool) -> Iterator[None]:
    """Add to made the references of the work that the daemon hands back.

    guard says that the work may meet the daemon's own placeholders.
    """
    if guard:
        guards.install()
    token = _handed_back.set(made)
    try:
        yield
    finally:
        _handed_back.reset(token)


def ref(args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Make a reference, and return its placeholder."""
    reference = _parse(args, kwargs)
    frames = list(_callers())
    owners = _owners(frames)
    caller = next(frame for frame in frames if not _is_plumbing(frame))
    template = caller.f_globals.get("__jinja_template__")
    if template is None:
        reference["file"], reference["line"] = caller.f_code.co_filename, caller.f_lineno
    else:
        reference["file"] = template.filename
        reference["line"] = template.get_corresponding_lineno(caller.f_lineno)
    compiling = _locals(frames, "compile_template")
    if not os.path.isabs(reference["file"]):
        reference["file"] = compiling.get("template", "")

    guards.install()
    if template is not None:
        guards.catch_up(template.environment, _locals(frames, "render_jinja_tmpl"), compiling)
    reference["id"] = hmac.new(_KEY, wire.pack(reference), hashlib.sha256).hexdigest()[:32]
    for made in owners:
        made[reference["id"]] = reference
    text = f"{guards.PREFIX}{reference['id']}v"
    return text if template else guards.strict(text, caller.f_code.co_filename)


def _parse(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = [*args, *([kwargs["set"]] if "set" in kwargs else ())]
    if (
        len(args) != 1
        or not all(isinstance(name, str) and name and not guards.holds(name) for name in names)
        or not isinstance(kwargs.get("urlencode", False), bool)
        or kwargs.keys() - {"set", "default", "urlencode"}
    ):
        raise SaltInvocationError(_USAGE)
    # The copy has plain types, and stays as it is if the template changes the default.
    reference: dict[str, Any] = wire.unpack(wire.pack({"key": args[0], **kwargs}))
    return reference


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _is_plumbing(frame: FrameType) -> bool:
    """Say whether frame only passes on a call from a file."""
    package = frame.f_globals.get("__name__") or ""
    return frame.f_code.co_filename.endswith("/modules/pillard.py") or package.startswith(
        ("pillard_salt.", "jinja2.", "salt.loader", "salt.utils.decorators")
    )


def _locals(frames: list[FrameType], function: str) -> dict[str, Any]:
    return next((frame.f_locals for frame in frames if frame.f_code.co_name == function), {})


def _owners(frames: list[FrameType]) -> list[Made]:
    """Find the compiles that the call is for. Salt's git_pillar runs one within another."""
    ours = [frame for frame in frames if frame.f_globals.get("__name__") == "salt.pillar"]
    jobs = {id(job): job for frame in ours if (job := frame.f_locals.get("self"))}
    candidates = [_handed_back.get(), *map(_made_by, jobs.values())]
    owners = [made for made in candidates if made is not None]
    if not owners:
        raise SaltInvocationError(
            "pillard.ref works only in a pillar file, on a master with pillard in ext_pillar"
        )
    if _locals(frames, "compile_template").get("sls") == "" and not _locals(frames, "renderer"):
        raise SaltInvocationError(
            "a top file can't use a reference, whose value is known only after the files are merged"
        )
    return owners


def _made_by(job: Any) -> Made | None:
    """Return where to note the references of a compile, if pillard has a part in it."""
    request = vars(job).get("pillard_request")
    if request is None:
        ours = any("pillard" in run for run in job.opts.get("ext_pillar") or ())
        return vars(job).setdefault("pillard_references", {}) if ours else None
    if request.merged:
        request.merged = False
        internals.before_end(job, functools.partial(_fill_late, request))
    made: Made = request.references
    return made


def _fill_late(request: Any, pillar: dict[Any, Any]) -> list[str]:
    """Fill in what Salt rendered after pillard's entry, as it does with ext_pillar_first."""
    errors: list[str] = []
    try:
        filled = request.ask([{"kind": "references"}], pillar, errors)
    except client.Failure as failure:
        if request.purpose == "refresh":
            raise  # The minion then keeps its pillar.
        filled, errors = {}, [f"pillard: {failure}"]
    pillar.clear()
    pillar.update(filled)
    return errors
