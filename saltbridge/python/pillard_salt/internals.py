"""All that pillard knows of Salt beyond the interfaces for modules.

hook() checks these things before it changes any of them. If a check fails, Salt stays as it
is and the plain ext_pillar answers. A hook acts only for options that name pillard.
"""

from __future__ import annotations

import collections
import contextvars
import copy
import functools
import importlib
import inspect
import os
import sys
import types
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import salt.cache
import salt.fileclient
import salt.fileserver
import salt.loader
import salt.loader.lazy
import salt.pillar
import salt.utils.dictupdate
import salt.utils.entrypoints
import salt.utils.path
import salt.version

from . import listings

if TYPE_CHECKING:
    from .request import Request

SALT_DIR = os.path.dirname(salt.__file__) + os.sep
# What a factory takes after opts, grains and minion_id.
_FACTORY = ("saltenv", "ext", "funcs", "pillar_override", "pillarenv", "extra_minion_data")
_SIGNATURES = {
    "pillar.get_pillar": " ".join(("opts grains minion_id", *_FACTORY, "clean_cache")),
    "pillar.get_async_pillar": " ".join(("opts grains minion_id", *_FACTORY, "clean_cache")),
    "pillar.Pillar.__init__": "self opts grains minion_id saltenv ext functions pillar_override "
    "pillarenv extra_minion_data",
    "pillar.Pillar.compile_pillar": "self ext",
    "pillar.Pillar.get_top": "self",
    "pillar.Pillar.top_matches": "self top reload",
    "pillar.Pillar.render_pillar": "self matches errors",
    "pillar.Pillar.ext_pillar": "self pillar errors",
    "pillar.Pillar.decrypt_pillar": "self pillar",
    "loader.lazy.LazyLoader._refresh_file_mapping": "self",
    "fileserver.Fileserver.update_opts": "self",
    "fileclient.get_file_client": "opts pillar",
    "utils.entrypoints.iter_entry_points": "group name",
}

Stage = Callable[[Any, dict, list], Any]


def hook(is_ours: Callable[[Any], bool], compiler: Callable[..., Any]) -> str:
    """Have the factories return compiler(...) for our options, or say why that is not safe."""
    try:
        _check()
    except Exception as error:  # a Salt that we have never seen may raise anything
        return f"Salt {salt.version.__version__} is not as pillard expects: {error}"
    pillar = salt.pillar
    pillar.get_pillar = _factory(pillar.get_pillar, is_ours, compiler, False)
    pillar.get_async_pillar = _factory(pillar.get_async_pillar, is_ours, compiler, True)
    _hook_loaders(is_ours)
    return ""


def _check() -> None:
    for name, expected in _SIGNATURES.items():
        function: Any = functools.reduce(getattr, name.split("."), salt)
        if list(inspect.signature(function).parameters) != expected.split():
            raise TypeError(f"salt.{name} takes other arguments")
    opts = {"minion_data_cache": True, "pillar_cache": False}
    request: Any = types.SimpleNamespace(opts=opts, minion_id="m", env=None, override={"o": 1})
    request.decrypter = None
    stored: list[Any] = []
    cache = types.SimpleNamespace(store=lambda *args: stored.append(args[:2]))
    job = _class(_Direct, _base(opts, True))(request, lambda *_: {"a": 1}, cache)
    if list(job.compile_pillar().items()) != [("a", 1), ("o", 1)] or stored[:1] not in (
        [],
        [("pillar", "m")],
    ):
        raise TypeError("Pillar.compile_pillar works in another way")


def _factory(original: Any, is_ours: Any, compiler: Any, asynchronous: bool) -> Any:
    @functools.wraps(original)
    def factory(opts: Any, grains: Any, minion_id: Any, *args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip((*_FACTORY, "clean_cache"), args)), **kwargs}
        local = opts.get("file_client") == "local" and not opts.get("use_master_when_local")
        if local and is_ours(opts) and given.pop("funcs", None) is None:
            job = compiler(opts, grains, minion_id, not asynchronous, **given)
            return _Async(job) if asynchronous else job
        return original(opts, grains, minion_id, *args, **kwargs)

    return factory


class _Async:
    """Salt's AsyncPillar also does all its work at once, in the event loop."""

    def __init__(self, compiler: Any) -> None:
        self._compiler = compiler
        self.destroy = compiler.destroy

    async def compile_pillar(self, ext: bool = True) -> Any:
        return self._compiler.compile_pillar(ext)

    async def aclose(self) -> None:
        self.destroy()


def _hook_loaders(is_ours: Callable[[Any], bool]) -> None:
    """Spare Salt the work that it would repeat for each request, with the same result."""
    loader, fileserver = salt.loader.lazy.LazyLoader, salt.fileserver.Fileserver
    list_modules, update_opts = loader._refresh_file_mapping, fileserver.update_opts
    entry_points, packages = salt.utils.entrypoints.iter_entry_points, tuple(sys.path)
    results = ("file_mapping", "suffix_map", "suffix_order")
    settings = ("cython_enable", "enable_zip_modules", "optimization_order")
    file_client, fileservers = salt.fileclient.get_file_client, [0]

    def list_modules_once(self: Any) -> None:
        fileservers[0] += self.tag == "fileserver"
        if not is_ours(self.opts):
            list_modules(self)
            return

        def listed() -> list[Any]:
            list_modules(self)
            return [getattr(self, name) for name in results]

        key = repr([self.disabled, self.static_modules, *map(self.opts.get, settings)])
        for name, result in zip(results, listings.cached(key, self.module_dirs, listed)):
            setattr(self, name, result.copy())

    def update_opts_if_needed(self: Any) -> None:
        # This repairs the modules' options, which only another fileserver's loader disturbs.
        if getattr(self, "pillard_seen", None) != fileservers[0] or not is_ours(self.opts):
            update_opts(self)
            self.pillard_seen = fileservers[0]

    def entry_points_once(group: str, name: str | None = None) -> Any:
        return listings.cached((group, name), packages, lambda: entry_points(group, name), False)

    def file_client_on_demand(opts: Any, pillar: bool = False) -> Any:
        make = functools.partial(file_client, opts, pillar)
        return _OnDemand(make) if _building.get() else make()

    salt.fileclient.get_file_client = file_client_on_demand
    if optsdict := sys.modules.get("salt.utils.optsdict"):
        # Salt 3008 counts all its options each time that it asks whether there are any.
        optsdict.OptsDict.__bool__ = lambda self: "ext_pillar" in self or len(self) > 0
    loader._refresh_file_mapping = list_modules_once
    fileserver.update_opts = update_opts_if_needed
    salt.utils.entrypoints.iter_entry_points = entry_points_once


class _OnDemand:
    """A file client that is set up when it is first used. Few compiles use theirs."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.__client = functools.cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__client(), name)

    def destroy(self) -> None:
        if self.__client.cache_info().currsize:
            self.__client().destroy()


_building = contextvars.ContextVar("building", default=False)


def _build(kind: Any, *args: Any, **kwargs: Any) -> Any:
    token = _building.set(True)
    try:
        return kind(*args, **kwargs)
    finally:
        _building.reset(token)


class _NoFiles:
    """Leaves out Salt's own work on the pillar roots."""

    def _Pillar__gather_avail(self) -> Any:
        return {}

    def get_top(self) -> Any:
        return {}, []

    def top_matches(self, top: Any, reload: bool = False) -> Any:
        return {}


class _Direct(_NoFiles):
    """Salt's compile_pillar around one stage, without the loaders that Pillar would build."""

    functions = matchers = client = fileclient = None
    clean_cache, _closing = False, True

    def __init__(self, request: Request, stage: Stage, cache: Any) -> None:
        own = {"pillarenv": request.env, "ext_pillar_first": False}
        if request.opts.get("pillar"):
            own["pillar"] = copy.deepcopy(request.opts["pillar"])  # A merge may change it.
        self.opts = collections.ChainMap(own, request.opts)  # type: ignore[arg-type]
        self.minion_id, self.pillar_override = request.minion_id, request.override
        self.merge_strategy = request.opts.get("pillar_source_merging_strategy") or "smart"
        self.pillar_data: dict[Any, Any] = {}
        self.rend = types.SimpleNamespace(get=request.decrypter)
        self._stage, self.cache = stage, cache

    def render_pillar(self, matches: Any, errors: Any = None) -> Any:
        return {}, []

    def ext_pillar(self, pillar: Any, errors: Any = None) -> Any:
        return self._stage(self, {}, errors), errors


class _Entries:
    """Salt's own flow, in which some external pillars are functions of ours."""

    entries: Mapping[str, Any]
    ext_pillars: Any

    def ext_pillar(self, pillar: Any, errors: Any = None) -> Any:
        errors = [] if errors is None else errors
        ours = {
            name: lambda minion_id, so_far, *args, stage=stage, **_: stage(
                self, so_far, errors, *args
            )
            for name, stage in self.entries.items()
        }
        self.ext_pillars = collections.ChainMap(ours, self.ext_pillars)
        return super().ext_pillar(pillar, errors)  # type: ignore[misc]


class _Roots(_NoFiles, _Entries):
    """Likewise, and a stage of ours renders the pillar roots."""

    roots_stage: Stage

    def render_pillar(self, matches: Any, errors: Any = None) -> Any:
        errors = [] if errors is None else errors
        return self.roots_stage(self, so_far(self), errors), errors


@functools.cache
def _class(mixin: type, base: type) -> Any:
    return type(base.__name__, (mixin, base), {})


def _base(opts: Any, caches: bool) -> Any:
    """From 3008, get_pillar's class also writes the minion data cache. Before, the master does."""
    pillar, cache = salt.pillar.Pillar, salt.pillar.PillarCache
    return cache if caches and opts["minion_data_cache"] and issubclass(cache, pillar) else pillar


_caches: dict[Any, Any] = {}


def _cache(opts: Any) -> Any:
    """Keep the cache's driver loaded, as the rest of the master does."""
    key = (os.getpid(), opts["cachedir"], opts.get("pillar.cache_driver") or opts["cache"])
    if key not in _caches:
        _caches[key] = salt.cache.factory(opts, driver=key[2], expires=opts["pillar_cache_ttl"])
    return _caches[key]


def direct(request: Request, stage: Stage) -> Any:
    """Return a compile whose whole pillar is what stage returns."""
    opts = request.opts
    return _class(_Direct, _base(opts, request.caches))(request, stage, _cache(opts))


def flow(request: Request, entries: Any, roots: Any = None, stage: Stage | None = None) -> Any:
    """Return Salt's own compile, with entries for those external pillars and stage for roots."""
    opts = request.opts if roots is None else changed(request.opts, pillar_roots=roots)
    job = _build(
        _class(_Roots if stage else _Entries, _base(opts, request.caches)),
        opts,
        request.grains,
        request.minion_id,
        request.saltenv,
        ext=request.ext,
        pillar_override=request.override,
        pillarenv=request.pillarenv,
        extra_minion_data=request.extra_minion_data,
    )
    job.entries, job.roots_stage, job.cache = entries, stage, _cache(request.opts)
    return job


def helper(request: Request, roots: Any, grains: Any, *, whole: bool = False) -> Any:
    """Return a new Pillar that does Salt's share of request: single files, or the whole tree."""
    others = [run for run in copy.deepcopy(request.opts["ext_pillar"]) if "pillard" not in run]
    job = _build(
        salt.pillar.Pillar if whole else _class(_Unlisted, salt.pillar.Pillar),
        changed(request.opts, pillar_roots=copy.deepcopy(roots), ext_pillar=others),
        grains,
        request.minion_id,
        request.saltenv,
        pillar_override=copy.deepcopy(request.override),
        pillarenv=request.env,
    )
    if request.opts.get("__git_pillar"):
        # git_pillar passes its __grains__, which each loader resolves to the same dict.
        for loader in (job.rend._dict, job.functions, job.matchers):
            loader.pack["__grains__"] = loader.opts["grains"] = grains
    return job


def externals(job: Any) -> tuple[Any, Any]:
    """Return Salt's own external pillars, behind our entries, and the grains that they share."""
    loader = job.ext_pillars.maps[-1]
    return loader, loader._dict.pack["__grains__"]


def git_options(request: Request, pillarenv: Any) -> Any:
    """Return the options from which git_pillar starts each of its compiles."""
    changes = {"ext_pillar_first": False, "minion_id": request.minion_id, "__git_pillar": True}
    return changed(request.opts, pillarenv=pillarenv, saltenv=request.saltenv, **changes)


class _Unlisted:
    _Pillar__gather_avail = _NoFiles._Pillar__gather_avail


def changed(opts: Any, **changes: Any) -> Any:
    """Return a copy of opts with changes. Salt 3008's options copy on write."""
    opts = getattr(opts, "from_parent", dict)(opts)
    opts.update(changes)
    return opts


def merge(job: Any, under: Any, over: Any) -> Any:
    """Merge two dicts as job does."""
    renderer, lists = job.opts.get("renderer", "yaml"), job.opts.get("pillar_merge_lists", False)
    return salt.utils.dictupdate.merge(under, over, job.merge_strategy, renderer, lists)


def so_far(job: Any) -> Any:
    """Return the dict that job will merge its rendered files over."""
    if hasattr(job, "pillar_data"):
        return job.pillar_data
    return job.opts["pillar"] if job.opts.get("ext_pillar_first") else {}


def place(job: Any, pillar: dict[Any, Any], result: dict[Any, Any]) -> None:
    """Make result the pillar so far. Returning it would have Salt merge it a second time."""
    if job is not None and pillar is job.pillar_override:
        # With ext_pillar_first, Salt starts from its empty override, which must stay empty.
        job.pillar_override = {}
    pillar.clear()
    pillar.update(result)
    # With an override, Salt 3008 keeps a second dict, which later modules read as __pillar__.
    held = getattr(job, "pillar_data", pillar)
    if held is not pillar and not job.opts.get("ext_pillar_first"):
        held.clear()
        held.update(result)


def after_files(job: Any, stage: Stage) -> None:
    """With ext_pillar_first, run stage once Salt has merged its files over the rest."""
    render = job.render_pillar

    def render_then_stage(matches: Any, errors: Any = None) -> Any:
        files, errors = render(matches, errors)
        place(job, so_far(job), dict(merge(job, so_far(job), files)))
        return stage(job, so_far(job), errors), errors

    job.render_pillar = render_then_stage


def at_end(job: Any, finish: Callable[[Any], list[str]]) -> None:
    """Have job pass its final pillar to finish, which returns more errors."""
    job.decrypt_pillar = finish


def before_end(job: Any, step: Callable[[Any], list[str]]) -> None:
    """Like at_end, but what job would do there follows step."""
    rest = job.decrypt_pillar
    at_end(job, lambda final: step(final) + rest(final))


class Running(NamedTuple):
    """What Salt knows of the compile that called an ext_pillar, but does not pass to it."""

    job: Any = None
    errors: list[str] | None = None
    # The module that began the compile, and the minion's message if that is the master.
    caller: str = ""
    load: Mapping[str, Any] = {}


def running() -> Running:
    """Look for the compile on the call stack. The plain ext_pillar does without it if it must."""
    frame: Any = sys._getframe(1)
    found = None
    while frame:
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if found is None and (module, name) == ("salt.pillar", "ext_pillar"):
            found = frame.f_locals.get("self"), frame.f_locals.get("errors")
        elif found and module != "salt.pillar" and "tornado" not in module:
            load = frame.f_locals.get("load") if module == "salt.master" else None
            return Running(*found, module, load or {})
        frame = frame.f_back
    return Running()


class Site(NamedTuple):
    """How this Salt compiles, and which modules the site has added to it."""

    modules: list[list[str]]
    # Compiles, modules and templates share one pillar dict, as from 3008.
    has_pillar_data: bool
    modules_get_master_id: bool
    modules_see_so_far: bool
    orders_envs: bool
    ignores_files: bool


def site(request: Request) -> Site:
    """Find out by trying a Pillar, and again when a directory of modules changes."""
    dirs_of, opts = salt.loader._module_dirs, request.opts
    dirs = [
        *dirs_of(opts, "modules", "module"),
        *dirs_of(opts, "renderers", "render", ext_type_dirs="render_dirs"),
        *dirs_of(opts, "matchers"),
    ]
    found: Site = listings.cached("site", dirs, lambda: _try(request))
    return found


def _try(request: Request) -> Site:
    job = helper(request, {}, {})
    modules = [
        [name for name, entry in loader.file_mapping.items() if not entry[0].startswith(SALT_DIR)]
        for loader in (job.functions, job.rend._dict, job.matchers)
    ]
    master_id = job.functions.opts.get("id") != job.minion_id
    envs: list[str] = []
    seen: list[Any] = []

    def render_pstate(_sls: str, env: str, mods: Any) -> Any:
        envs.append(env)
        seen.append("so_far" in job.functions.pack["__pillar__"])
        return None, mods, []

    job.opts.update({"ext_pillar_first": True, "env_order": ["b", "a"], "decrypt_pillar": []})
    job.avail, job.render_pstate = {"a": [], "b": []}, render_pstate
    job.get_top, job.ext_pillar = lambda: ({}, []), lambda *_, **__: ({"so_far": 1}, [])
    job.top_matches = lambda *_, **__: {"a": ["x"], "b": ["x"]}
    job.compile_pillar()
    job.destroy()
    # file_ignore_glob and file_ignore_regex have an effect only if a walk can be pruned.
    walk = salt.utils.path.os_walk(SALT_DIR)
    next(walk)[1].clear()
    prunes = next(walk, None) is None
    return Site(modules, hasattr(job, "pillar_data"), master_id, seen[0], envs[0] == "b", prunes)


def template_dicts(job: Any) -> list[Any]:
    """Return the grains and the pillar of job's templates, then those of its modules."""
    packs = (job.rend._dict.pack, job.functions.pack)
    return [pack[name] for pack in packs for name in ("__grains__", "__pillar__")]


def show_pillar(job: Any, pillar: Any, site: Site) -> None:
    """Do what Salt does after the top file with ext_pillar_first."""
    if site.has_pillar_data:
        job.pillar_data.update(pillar)
        return
    job.opts["pillar"] = pillar
    if site.modules_see_so_far:
        job.functions.pack["__pillar__"] = job.rend._dict.pack["__pillar__"] = pillar
    else:
        job.rend = salt.loader.render(job.opts, job.functions)


def watch(job: Any, functions: Callable[..., Any], renderers: Callable[..., Any]) -> None:
    """Pass each function that job's templates call, and each renderer, through a wrapper."""
    if not isinstance(job.rend, _Wrapped):
        job.rend._dict.pack["__salt__"] = _Wrapped(job.functions, functions)
        job.rend = _Wrapped(job.rend, renderers)


def is_module(found: Any) -> bool:
    """Say whether an attribute of a loader is one of its modules."""
    return isinstance(found, salt.loader.lazy.LoadedMod)


class _Wrapped:
    """A loader whose functions pass through wrap(name, function)."""

    def __init__(self, loader: Any, wrap: Callable[[str, Any], Any], module: str = "") -> None:
        self.__loader, self.__wrap, self.__module = loader, wrap, module

    def __getitem__(self, name: str) -> Any:
        return self.__wrap(name, self.__loader[name])

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.__loader, name)
        if is_module(found):
            return _Wrapped(found, self.__wrap, name)
        return self.__wrap(f"{self.__module}.{name}", found) if self.__module else found

    def __contains__(self, name: str) -> bool:
        return name in self.__loader

    def __iter__(self) -> Any:
        return iter(self.__loader)

    def __len__(self) -> int:
        return len(self.__loader)

    def __bool__(self) -> bool:
        return True


def functions_of(loader: Any, module: str, one: str) -> list[str]:
    """Name the functions of a module that has the function one, or none if it does not load."""
    # Asking the loader itself for a function that is missing makes it load every module.
    prefix = f"{module}."
    if prefix + one not in loader:
        return []
    return [key[len(prefix) :] for key in list(loader._dict) if key.startswith(prefix)]


def unhooked(function: Any) -> Any:
    """Return a loader's function as its module has it, to call from a module of the same loader."""
    return function.func


def opts_of(function: Any) -> Any:
    """Return the options that a loader's function runs with."""
    return function.loader.opts


def ssh_targets(load: Any) -> list[str] | None:
    """Name the hosts of the job that salt-ssh is saving. It tells them only to local_cache."""
    frame: Any = sys._getframe(1) if "salt.client.ssh" in sys.modules else None
    while frame:
        in_ssh = frame.f_globals.get("__name__") == "salt.client.ssh"
        if in_ssh and frame.f_locals.get("job_load") is load:
            return list(frame.f_locals["self"].targets)
        frame = frame.f_back
    return None


def wrap(module: str, name: str, arguments: str, around: Callable[..., Any]) -> None:
    """Have a function of Salt's call around(original, ...), if its arguments begin as expected."""
    *parents, last = name.split(".")
    owner = functools.reduce(getattr, parents, importlib.import_module(module))
    original, expected = getattr(owner, last), arguments.split()
    if list(inspect.signature(original).parameters)[: len(expected)] != expected:
        raise TypeError(f"{module}.{name} takes other arguments")

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    is_static = isinstance(vars(owner).get(last), (classmethod, staticmethod))
    setattr(owner, last, staticmethod(wrapped) if is_static else wrapped)


def watch_calls(around: Callable[[str, str], Callable[..., Any] | None]) -> None:
    """Pass each call of a loaded function through around(kind of module, name), unless None."""

    def call(original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        watcher = around(function.loader.tag, function.name)
        if watcher is None:
            return original(function, *args, **kwargs)
        return watcher(function, functools.partial(original, function), args, kwargs)

    wrap("salt.loader.lazy", "LoadedFunc.__call__", "self args kwargs", call)


def plaintexts_of(gpg_render: Any) -> list[bytes]:
    """Return a list that gets what Salt's gpg renderer decrypts in this thread from now on."""
    module = gpg_render.func.__globals__
    decrypt = module.get("_decrypt_ciphertext")
    if decrypt and not hasattr(decrypt, "pillard"):

        def tapped(cipher: Any) -> Any:
            plain = decrypt(cipher)
            # It returns the message itself if it fails.
            if isinstance(plain, bytes) and not plain.startswith(b"-----BEGIN PGP MESSAGE-----"):
                _plaintexts.get([]).append(plain)
            return plain

        vars(tapped)["pillard"] = True
        module["_decrypt_ciphertext"] = tapped
    found: list[bytes] = []
    _plaintexts.set(found)
    return found


_plaintexts: contextvars.ContextVar[list[bytes]] = contextvars.ContextVar("plaintexts")
