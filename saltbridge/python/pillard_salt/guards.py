"""Keeps Salt's templates from examining a reference, whose value is known only after the merge.

Printing a placeholder, storing it and joining it to other text give the same as the value would.
Every other use is an error. saltbridge/jinja/placeholders.go has the same rules for Go's Jinja.

Nothing here runs in a process until it has met a reference.
"""

from __future__ import annotations

import copy
import functools
import io
import re
import sys
from collections.abc import Callable, Mapping, MappingView
from typing import Any

import jinja2.compiler
import jinja2.environment
import jinja2.runtime
import jinja2.sandbox
import jinja2.utils
from jinja2 import nodes
from salt.exceptions import SaltInvocationError

PREFIX = "pillardref"
_PLACEHOLDER = re.compile(r"(pillardref[0-9a-f]{32})(?:(\x01?)([vt]))?")

# These match the formats that only insert text.
_PLAIN_PERCENT = re.compile(r"(?:[^%]|%%|%(?:\(\w+\))?[sd])*")
_PLAIN_FORMAT = re.compile(r"(?:[^{}]|\{\{|\}\}|\{\w*\})*")

# These don't look at the items of a list or dict.
_SHALLOW = frozenset(
    ("default", "d", "length", "count", "first", "last", "list")
    + tuple(f"is {name}" for name in ("defined", "undefined", "none", "boolean", "true", "false"))
    + tuple(f"is {name}" for name in ("number", "integer", "float", "string", "mapping"))
    + ("is iterable", "is sequence", "is list")
)
# Nor do these, with so many arguments.
_WITHOUT_OPTIONS = (("dictsort", 0), ("join", 0), ("join", 1))
# These look only at their first argument, and not at its items.
_METHODS = frozenset(
    ("get", "setdefault", "pop", "update", "items", "keys", "values", "copy")
    + ("extend", "insert", "reverse", "clear")
)
# These choose among dicts, or merge them.
_MERGES = re.compile(
    r"(grains|pillar|match)\.filter_by|(defaults|slsutil)\.(merge(_all)?|update|deepcopy)"
)


def _allow(ok: Any) -> None:
    if not ok:
        raise SaltInvocationError(
            "a reference gets its value only after the files are merged, so a template can print "
            "it and join it to text, but can't filter, test or compare it; pillard.ref itself "
            "takes default=VALUE and urlencode=True"
        )


def _text(value: Any) -> str:
    if isinstance(value, jinja2.environment.TemplateModule):
        return str(value)
    return value if isinstance(value, str) else ""


def _is_placeholder(value: Any) -> bool:
    return _PLACEHOLDER.search(_text(value)) is not None


def _is_bare(value: Any) -> bool:
    return _PLACEHOLDER.fullmatch(_text(value).strip()) is not None


def holds(*values: Any) -> bool:
    """Say whether there is a placeholder in values, at any depth."""
    # Holding on to each container keeps its ID from being used again.
    seen: dict[int, Any] = {}
    stack = list(values)
    while stack:
        value = stack.pop()
        if isinstance(value, jinja2.utils.Namespace):
            value = value._Namespace__attrs
        if not isinstance(value, (dict, list, tuple, MappingView)):
            if _is_placeholder(value):
                return True
        elif id(value) not in seen:
            seen[id(value)] = value
            stack.extend(value.items() if isinstance(value, dict) else value)  # type: ignore[arg-type]
    return False


def _known(value: Any) -> Any:
    _allow(not (isinstance(value, str) and _is_placeholder(value)))
    return value


def _compared(value: Any) -> Any:
    _allow(not holds(value))
    return value


def _searched(value: Any) -> Any:
    return value if isinstance(value, dict) else _compared(value)


def _only_inserts(text: Any, plain: re.Pattern[str]) -> bool:
    return type(text) is str and not _is_placeholder(text) and plain.fullmatch(text) is not None


def _serialized(value: Any) -> Any:
    """Mark placeholders as crossref.Serialized does in Go."""
    if not holds(value):
        return value
    if isinstance(value, str):
        return type(value)(_PLACEHOLDER.sub(lambda m: f"{m[1]}\x01{m[3]}" if m[3] else m[0], value))
    if isinstance(value, dict):
        return type(value)((key, _serialized(item)) for key, item in value.items())
    _allow(type(value) in (list, tuple))
    return type(value)(map(_serialized, value))


def _filter_input(name: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Return what a filter or test is to be given in place of value."""
    if name in _SHALLOW or (not kwargs and (name, len(args)) in _WITHOUT_OPTIONS):
        _allow(not _is_placeholder(value))
    elif name in ("indent", "load_text"):
        _allow(not holds(args, kwargs))
    elif name in ("load_yaml", "load_json"):
        _allow(not _is_bare(value))
    elif name in ("string", "yaml_dquote") and type(value) is str:
        value = _PLACEHOLDER.sub(lambda m: f"{m[1]}{m[2]}t" if m[3] else m[0], value)
        return value if name == "string" else _serialized(value)
    elif name in ("yaml", "json", "tojson", "yaml_encode"):
        _allow(not holds(args, kwargs))
        return _serialized(value)
    elif name != "format" or not _only_inserts(value, _PLAIN_PERCENT):
        _allow(not holds(value, args, kwargs))
    return value


def _guarded_filter(name: str, function: Any) -> Any:
    # Jinja gives some filters its context first.
    at = int(hasattr(function, "jinja_pass_arg"))

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        value = _filter_input(name, args[at], args[at + 1 :], kwargs)
        return function(*args[:at], value, *args[at + 1 :], **kwargs)

    return guarded


def _check_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    # The sandbox wraps str.format, and Salt's loader gives a function its full name.
    method = getattr(function, "__wrapped__", function)
    receiver, name = getattr(method, "__self__", None), getattr(method, "__name__", "")
    full_name = str(getattr(function, "name", ""))
    if isinstance(function, jinja2.runtime.Macro) or full_name == "pillard.ref":
        return
    if isinstance(receiver, list) and name == "append":
        return
    if name == "format" and _only_inserts(receiver, _PLAIN_FORMAT):
        return
    if (
        (isinstance(receiver, (Mapping, list)) and name in _METHODS)
        or (type(receiver) is str and name == "join")
        or (isinstance(function, type) and issubclass(function, (dict, jinja2.utils.Namespace)))
        or isinstance(function, jinja2.runtime.LoopContext)
        or full_name in ("grains.get", "pillar.get")
    ):
        _allow(not args or not _is_placeholder(args[0]))
    elif _MERGES.fullmatch(full_name):
        _allow(not any(map(_is_placeholder, (*args, *kwargs.values()))))
    else:
        _allow(not holds(receiver, args, kwargs))


class _Environment(jinja2.sandbox.SandboxedEnvironment):  # type: ignore[misc]
    """What one of Salt's environments becomes before it compiles its first template."""

    intercepted_binops = frozenset("+*%")

    def getattr(self, obj: Any, attribute: str) -> Any:
        return super().getattr(_known(obj), attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(_known(obj), _known(argument))

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(function, jinja2.runtime.Undefined):
            # Jinja passes a loop's and a block's variables along with each call.
            given = {k: v for k, v in kwargs.items() if k not in ("_loop_vars", "_block_vars")}
            _check_call(function, args, given)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            _allow(_only_inserts(left, _PLAIN_PERCENT) or not holds(left, right))
        elif operator == "+" and type(left) is type(right) is str:
            # Two references might be numbers.
            _allow(not _is_bare(left) or not _is_bare(right))
        else:
            _known(left)
            _known(right)
        return super().call_binop(context, operator, left, right)


_CHECKS = {check.__name__: check for check in (_known, _compared, _searched)}
# The expressions that compiled code examines by itself.
_EXAMINED: tuple[tuple[Any, str], ...] = (
    ((nodes.If, nodes.CondExpr, nodes.For), "test"),
    (nodes.For, "iter"),
    ((nodes.And, nodes.Or), "left"),
    ((nodes.Not, nodes.Getitem), "node"),
    (nodes.Pair, "key"),
    ((nodes.Call, nodes.Filter, nodes.Test), "dyn_args"),
)


class _CodeGenerator(jinja2.compiler.CodeGenerator):  # type: ignore[misc]
    def visit_Template(self, node: nodes.Template, frame: Any = None) -> None:
        env: Any = self.environment
        if type(env) is jinja2.sandbox.SandboxedEnvironment and "salt" in env.globals:
            env.__class__ = _Environment
            env.filters = {name: _guarded_filter(name, f) for name, f in env.filters.items()}
            env.filters.update(_CHECKS)
            env.tests = {name: _guarded_filter(f"is {name}", f) for name, f in env.tests.items()}
        if isinstance(env, _Environment):
            for inner in list(node.find_all(nodes.Node)):
                self._add_checks(inner)
        super().visit_Template(node, frame)

    def _add_checks(self, node: Any) -> None:
        def checked(check: Callable[[Any], Any], expression: Any) -> Any:
            where = {"lineno": expression.lineno, "environment": self.environment}
            return nodes.Filter(expression, check.__name__, [], [], None, None, **where)

        for kinds, field in _EXAMINED:
            if isinstance(node, kinds) and getattr(node, field) is not None:
                setattr(node, field, checked(_known, getattr(node, field)))
        if isinstance(node, nodes.Compare):
            node.expr = checked(_compared, node.expr)
            for operand in node.ops:
                searched = operand.op in ("in", "notin") and operand is node.ops[-1]
                operand.expr = checked(_searched if searched else _compared, operand.expr)


def install() -> None:
    """Guard each template of Salt's that this process compiles from now on."""
    jinja2.sandbox.SandboxedEnvironment.code_generator_class = _CodeGenerator


def catch_up(env: Any, rendering: Mapping[str, Any], compiling: Mapping[str, Any]) -> None:
    """Deal with a template that is already running, if it was compiled before install().

    It is rendered once more with the guards, and that output replaces the other. This happens to
    one file in a process's life. rendering and compiling are the local variables of Salt's
    render_jinja_tmpl and compile_template.
    """
    if isinstance(env, _Environment) or vars(env).get("pillard_checked"):
        return
    salts: Any = rendering.get("jinja_env")
    if salts is not env or "render_pipe" not in compiling:
        raise SaltInvocationError("pillard.ref works only in SLS files")
    context = dict(rendering["decoded_context"])
    for name, value in context.items():
        if name != "opts" and isinstance(value, (dict, list)):
            context[name] = copy.deepcopy(value)
    again = env.overlay()
    again.globals = {**env.globals, **context}
    text = again.from_string(rendering["tmplstr"]).render(**context) + (rendering["newline"] or "")

    def replace(output: io.StringIO, *_args: Any, **_kwargs: Any) -> io.StringIO:
        output.seek(0)
        output.truncate()
        output.write(text)
        output.seek(0)
        return output

    pipe = compiling["render_pipe"]
    running = next(i for i, (render, _) in enumerate(pipe) if render is compiling["render"])
    pipe.insert(running + 1, (replace, ""))
    env.pillard_checked = True


class _Strict(str):
    """A placeholder that the file which made it can't examine."""

    owner = ""

    def __add__(self, other: str) -> str:
        _allow(not _is_bare(other))
        return super().__add__(other)


def _refusing(name: str) -> Any:
    def method(self: _Strict, *args: Any, **kwargs: Any) -> Any:
        _allow(sys._getframe(1).f_code.co_filename != self.owner)
        return getattr(str, name)(self, *args, **kwargs)

    return method


for _name in [name for name in vars(str) if not name.startswith("_")] + [
    f"__{name}__"
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "hash", "len", "contains", "getitem", "iter")
]:
    setattr(_Strict, _name, _refusing(_name))


def strict(text: str, file: str) -> str:
    """Return a placeholder for a file in Python or Mako, which has no guards of its own."""
    placeholder = _Strict(text)
    placeholder.owner = file
    return placeholder
