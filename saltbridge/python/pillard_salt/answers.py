"""The work that the daemon hands back: a call, a match, a file or the whole tree.

An answer's "retry" asks for the work to be handed back on a larger scale: "file" or "all".
"""

from __future__ import annotations

import copy
import io
import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jinja2.sandbox
import salt.template
from salt.utils.aggregation import Aggregate
from salt.utils.decorators.jinja import JinjaFilter
from salt.utils.jinja import SerializerExtension

from . import crossref, internals, options, shape
from .replay import Recorder, refill

if TYPE_CHECKING:
    from .request import Request

log = logging.getLogger(__name__)

_PURE_RENDERERS = ("yaml", "json", "yamlex")
# These give nothing that the minion did not send or the file does not hold.
_LOCAL_FUNCTIONS = ("grains.", "defaults.", "log.", "match.", "network.", "pillar.get", "pillard.")
_NOT_DEFAULTS = ("renderers", "tmplpath", "_pillar_rend")


class Answers:
    """Answers the asks of one compile."""

    def __init__(self, request: Request, so_far: Any) -> None:
        self._request = request
        self._so_far = so_far
        self._grains = copy.deepcopy(request.grains)
        self._job: Any = None
        self._recorder = Recorder()
        self._first = request.first
        # The rendering at hand, or None for the whole tree.
        self._render: int | None = None
        self._secrets: list[Any] = []
        self._problems: list[dict[str, Any]] = []
        # Whether the file at hand has met decrypted text, and whether any fetched value.
        self._tainted = self._fetched = False
        self._retry = ""
        self._last: Any = None
        self._references: crossref.Made = {}

    def _start(self, args: dict[str, Any], *, whole: bool) -> None:
        # Earlier asks may have left their marks on the job, so the whole tree gets a new one.
        self.close()
        grains = copy.deepcopy(self._grains)
        self._job = internals.helper(self._request, args["roots"], grains, whole=whole)
        self._past_top = False

    def close(self) -> None:
        """Close what the job opened."""
        if self._job is not None:
            self._job.destroy()

    def answer(self, op: str, args: dict[str, Any]) -> dict[str, Any]:
        """Do the work that op names."""
        self._render, self._retry = args.get("render"), ""
        self._secrets, self._problems = [], []
        self._tainted, self._fetched = args.get("tainted", False), False
        # With ext_pillar_first, the daemon may have added git's values since the call began.
        self._so_far = args.get("so_far", self._so_far)
        if self._job is None or op == "all":
            self._start(args, whole=op == "all")
        if args.get("past_top"):
            self._leave_top()
        if "grains" in args:
            refill(internals.template_dicts(self._job)[0], args["grains"])
        work = {
            "has": self._has,
            "call": self._call,
            "filter": self._filter,
            "match": self._match,
            "file": self._file,
            "grains": self._pass_on_grains,
            "all": self._all,
        }[op]
        names = options.site_jinja_names()
        with crossref.collecting(self._references, guard=args.get("placeholders", False)):
            value = work(args)
        if op != "all" and names != options.site_jinja_names():
            self._retry = "all"
        if self._retry and op != "all":
            return {"retry": self._retry}
        return {
            "value": value,
            "shape": shape.of(value),
            "secrets": self._secrets,
            "tainted": self._tainted,
            "problems": self._problems,
            "references": list(self._references.values()),
        }

    def template_grains(self) -> Any:
        """Return the grains with what the templates have done to them."""
        return dict(internals.template_dicts(self._job)[0])

    def _leave_top(self) -> None:
        """With ext_pillar_first, show the pillar so far to all but the top file."""
        if self._past_top or not self._first:
            return
        self._past_top = True
        internals.show_pillar(self._job, copy.deepcopy(self._so_far), self._request.site)

    def _state(self, *more: Any) -> list[Any]:
        """List the containers that outlast a file, then those among more."""
        lasting = internals.template_dicts(self._job)
        return lasting + [item for item in more if isinstance(item, (dict, list))]

    def _pass_on_grains(self, _args: Any = None) -> None:
        """From 3008, the external pillars that follow see what templates did to the grains."""
        if self._request.site.has_pillar_data and self._request.grains:
            refill(self._request.grains, internals.template_dicts(self._job)[0])

    def _has(self, args: dict[str, Any]) -> bool:
        name, functions = args["name"], self._job.functions
        if "." in name:
            return name in functions
        found = getattr(functions, name, None)
        if not internals.is_module(found) and hasattr(functions, name):
            self._retry = "file"
        return found is not None

    def _call(self, ask: dict[str, Any]) -> Any:
        name = ask["name"]
        args, kwargs = shape.restore(ask["value"], ask["shape"])
        kwargs = dict(kwargs)
        state = self._state(*args, *kwargs.values())
        armoured = shape.is_armoured([args, kwargs])
        outcome = self._recorder.record(
            ask["render"],
            (name, args, kwargs),
            state,
            lambda: self._job.functions[name](*args, **kwargs),
        )
        self._tainted = armoured
        if outcome.changes and min(outcome.changes) < len(self._state()):
            self._retry = "all"
        elif outcome.changes or outcome.error or not _stands_alone(outcome.value, [args, kwargs]):
            self._retry = "file"
        return outcome.value

    def _filter(self, ask: dict[str, Any]) -> Any:
        args, kwargs = shape.restore(ask["value"], ask["shape"])
        before = repr([args, kwargs])
        try:
            jinja = jinja2.sandbox.SandboxedEnvironment(extensions=[SerializerExtension])
            jinja.filters.update(JinjaFilter.salt_jinja_filters)
            context = jinja.from_string("").new_context()
            value = jinja.call_filter(ask["name"], args[0], args[1:], kwargs, context)
            unchanged = repr([args, kwargs]) == before
            # Some filters read the environment's settings.
            configured = any(map(self._job.opts.get, ("jinja_env", "jinja_sls_env")))
            reads_them = hasattr(jinja.filters[ask["name"]], "jinja_pass_arg")
            reads_them = reads_them and ask["name"] != "random"
            if (
                unchanged
                and _stands_alone(value, [args, kwargs])
                and not (configured and reads_them)
            ):
                return value
        except Exception:  # noqa: BLE001 - rendering the file will report it
            log.debug("The filter %s is left to its file", ask["name"])
        self._retry = "file"
        return None

    def _match(self, args: dict[str, Any]) -> bool:
        top = {args["env"]: {args["target"]: [{"match": args["matcher"]}]}}
        try:
            return bool(self._job.top_matches(top, reload=True))
        except Exception:  # noqa: BLE001 - compiling the tree will report it
            self._retry = "all"
            return False

    def _file(self, args: dict[str, Any]) -> Any:
        job, path = self._job, args["path"]
        self._watch_renderers()
        try:
            data = salt.template.compile_template(
                path,
                job.rend,
                job.opts["renderer"],
                job.opts["renderer_blacklist"],
                job.opts["renderer_whitelist"],
                args["env"],
                args["sls"],
                _pillar_rend=True,
                **shape.restore(args["value"], args["shape"]),
            )
        except Exception as error:  # noqa: BLE001 - a template may raise anything
            self._problems = [self._problem(path, error)]
            text = self._problems[0]["cause"] if self._tainted else str(error)
            log.critical("Rendering %s failed, render error:\n%s", path, text)
            return self._failure(args["sls"], text)
        if not isinstance(data, dict):
            return data if data is None else {"other": bool(data)}
        # Marks that steer a merge, and placeholders given to an included file, can't travel.
        marked = args["aggregates"] and any(isinstance(v, Aggregate) for v, _ in shape.walk(data))
        if marked or not shape.is_plain(data.get("include")):
            self._retry = "all"
        return {"data": data}

    def _failure(self, sls: str, text: str) -> dict[str, str]:
        if not sls:
            return {"error": text}
        if self._job.opts.get("pillar_safe_render_error", True):
            return {"error": f"Rendering SLS '{sls}' failed. Please see master log for details."}
        return {"error": f"Rendering SLS '{sls}' failed, render error:\n{text}"}

    def _all(self, _args: dict[str, Any]) -> dict[str, Any]:
        job = self._job
        try:
            self._watch_renderers()
            top, top_errors = job.get_top()
            self._leave_top()
            self._watch_renderers()
            data, errors = job.render_pillar(job.top_matches(top, reload=self._first))
        except Exception as error:  # noqa: BLE001 - Salt alone would fail the request
            self._problems.append(self._problem("", error))
            cause = self._problems[-1]["cause"]
            log.critical("Compiling the pillar of %s failed: %s", job.minion_id, cause)
            return {"data": {}, "errors": [f"Salt failed to compile the pillar: {cause}"]}
        self._pass_on_grains()
        errors = [*errors, *top_errors]
        if self._secrets or self._tainted or any(p["tainted"] for p in self._problems):
            errors = [error.partition("\n")[0] for error in errors]
        # What the files are merged over, with whatever templates did to it.
        under = getattr(job, "pillar_data", job.opts.get("pillar") if self._first else None)
        return {"data": data, "errors": errors, "under": under}

    def _problem(self, path: str, error: Exception) -> dict[str, Any]:
        """Describe an error. Its text is kept only if it can quote nothing but the file."""
        cause = getattr(error, "error", error)
        mark = getattr(cause, "problem_mark", None)
        line = getattr(error, "line_num", None) or (mark.line + 1 if mark else 0)
        shown_pillar = self._past_top and bool(self._so_far)
        withheld = self._tainted or self._fetched or shown_pillar or bool(self._secrets)
        text = getattr(cause, "problem", None) or str(cause).strip().partition("\n")[0]
        if withheld:
            text = f"{type(error).__name__}; the text may quote a secret, so see the master's log"
        return {
            "file": path,
            "line": line if isinstance(line, int) else 0,
            "cause": text,
            "withheld": withheld,
            "tainted": self._tainted,
        }

    def _watch_renderers(self) -> None:
        internals.watch(self._job, self._replaying, self._watching)

    def _replaying(self, name: str, function: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            self._fetched = self._fetched or not name.startswith(_LOCAL_FUNCTIONS)
            self._tainted = self._tainted or shape.is_armoured([args, kwargs])
            state = self._state(*args, *kwargs.values())
            outcome = self._recorder.replay(self._render, (name, list(args), kwargs), state)
            return outcome.unwrap() if outcome else function(*args, **kwargs)

        vars(call)["name"] = name  # The guards know a function by it, as Salt's loader sets it.
        return call

    def _watching(self, name: str, renderer: Any) -> Any:
        def render(data: Any, saltenv: str = "base", sls: str = "", **kwargs: Any) -> Any:
            path = kwargs.get("tmplpath", "")
            defaults = {key: item for key, item in kwargs.items() if key not in _NOT_DEFAULTS}
            if self._render is None and data is not self._last:
                # A new file of the tree begins.
                self._fetched = False
                self._tainted = any(leaf in self._secrets for leaf in shape.leaves(defaults))
            text = data.getvalue() if isinstance(data, io.StringIO) else data

            def work() -> Any:
                return renderer(data, saltenv, sls, **kwargs)

            try:
                if name == "gpg":
                    result = self._decrypt(text, work)
                elif name in _PURE_RENDERERS:
                    result = work()
                else:
                    result = self._once((name, path, saltenv, sls, text, defaults), work)
            except Exception as error:
                self._problems.append(self._problem(path, error))
                raise
            self._last = result
            if self._tainted and isinstance(result, Mapping):
                self._secrets += shape.leaves(result)
            return result

        return render

    def _decrypt(self, data: Any, work: Callable[[], Any]) -> Any:
        before = shape.leaves(data)
        result = work()
        pairs = zip(before, shape.leaves(result))
        plain = [
            new for old, new in pairs if shape.is_armoured(old) and not _is_same_cipher(old, new)
        ]
        if isinstance(data, (str, bytes)):
            self._tainted = self._tainted or bool(plain)
        else:
            self._secrets += plain
        return result

    def _once(self, key: tuple[Any, ...], work: Callable[[], Any]) -> Any:
        state = self._state(*key[-1].values())
        if self._render is None:
            outcome = self._recorder.replay(None, key, state)
            if outcome is None:
                return work()
            self._fetched = True
            value, tainted = outcome.unwrap()
        else:
            outcome = self._recorder.record(0, key, state, lambda: (work(), self._tainted))
            if outcome.changes:
                self._retry = "all"
            value, tainted = outcome.unwrap()
        self._tainted = self._tainted or tainted
        return value


def _is_same_cipher(old: Any, new: Any) -> bool:
    """Say whether the gpg renderer failed, and so only tidied the line breaks."""
    return isinstance(old, str) and old.replace("\\n", "\n").rstrip("\n") == new


def _stands_alone(value: Any, args: Any) -> bool:
    """Say whether a copy of value would serve a template as well as value itself."""
    given = {id(item) for item, _ in shape.walk(args) if isinstance(item, (dict, list))}
    return shape.is_plain(value) and not any(id(item) in given for item, _ in shape.walk(value))
