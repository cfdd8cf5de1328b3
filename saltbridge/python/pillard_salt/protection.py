"""Hooks the places where Salt's processes on the master write without asking a driver of ours.

They hold for every config that names pillard, with 'pillard.fast: False' too.
"""

from __future__ import annotations

import functools
import importlib.util
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

from . import batches, client, fetched, internals, job_cache, masking
from .job_files import JobFiles
from .logs import LogMasker

log = logging.getLogger(__name__)

_SETTINGS = ("cachedir", "pki_dir", "cluster_pki_dir", "__role")
_MODULES = os.path.dirname(os.path.dirname(__file__))


class _Hooks:
    """A process serves one master, so the first config that names pillard is the one."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = {**client.address(opts), **{key: opts.get(key) for key in _SETTINGS}}
        self._files = JobFiles(self._opts)
        self._logs = LogMasker(masking.of(self._opts))
        self.failed: list[str] = []

    def install(self) -> None:
        hooks: dict[str, Callable[[], None]] = {
            "the log": self._hook_log,
            "the files of orchestrations": self._hook_files,
            "the files of batches": self._hook_batches,
            "returners, or what Salt fetches": self._hook_calls,
            "gpg_cache": self._hook_gpg_cache,
        }
        for what, hook in hooks.items():
            try:
                hook()
            except Exception as error:  # noqa: BLE001, PERF203 - an unknown Salt may raise anything
                self.failed.append(f"pillard can't keep secrets out of {what}: {error}")
                log.error("On this Salt, %s", self.failed[-1])
        if self._opts["__role"] == "syndic":
            internals.wrap("salt.config", "mminion_config", "path overrides", _with_our_returner)

    def _hook_log(self) -> None:
        # A filter on the handlers would be lost, since Salt makes new ones in each process.
        def call_handlers(original: Any, logger: Any, record: logging.LogRecord) -> None:
            self._logs.mask(record)
            original(logger, record)

        internals.wrap("logging", "Logger.callHandlers", "self record", call_handlers)

    def _hook_files(self) -> None:
        def fopen(original: Any, *args: Any, **kwargs: Any) -> Any:
            file = original(*args, **kwargs)
            return self._files.opened(args[0], args[1], file) if len(args) > 1 else file

        internals.wrap("salt.utils.files", "fopen", "args kwargs", fopen)

    def _hook_batches(self) -> None:
        def write(original: Any, jid: str, state: Any, opts: Any, **kwargs: Any) -> Any:
            return original(jid, batches.for_disk(opts, state), opts, **kwargs)

        def read(original: Any, jid: str, opts: Any) -> Any:
            return batches.from_disk(opts, original(jid, opts))

        module = "salt.utils.batch_state"
        if importlib.util.find_spec(module):
            internals.wrap(module, "read_batch_state", "jid opts", read)
            internals.wrap(module, "write_batch_state", "jid state opts", write)

    def _hook_gpg_cache(self) -> None:
        def factory(original: Any, backend: str, ttl: Any, *args: Any, **kwargs: Any) -> Any:
            is_gpg = os.path.basename(kwargs.get("minion_cache_path", "")) == "gpg_cache"
            return original("memory", ttl) if is_gpg else original(backend, ttl, *args, **kwargs)

        internals.wrap("salt.utils.cache", "CacheFactory.factory", "backend ttl", factory)

    def _hook_calls(self) -> None:
        internals.watch_calls(functools.cache(self._watcher))

    def _watcher(self, kind: str, name: str) -> Callable[..., Any] | None:
        module, _, function = name.partition(".")
        if kind == "returner" and function in job_cache.WRITERS:
            is_ours = module == job_cache.RETURNER
            return None if is_ours else functools.partial(self._store, module, function)
        if (kind, name) == ("render", "gpg.render"):
            return self._decrypt
        if fetched.is_source(kind, name):
            return functools.partial(self._fetch, kind, name)
        return None

    def _store(self, module: str, name: str, loaded: Any, call: Any, args: Any, kwargs: Any) -> Any:
        if name != "event_return" and module == internals.opts_of(loaded).get("master_job_cache"):
            return call(*args, **kwargs)  # The admin has chosen this job cache over pillard's.
        return call(*job_cache.masked_args(self._opts, name, args), **kwargs)

    def _fetch(self, kind: str, name: str, _: Any, call: Any, args: Any, kwargs: Any) -> Any:
        if name.endswith(".set"):
            # sdb.get_or_set_hash returns what it has just set.
            fetched.note(self._opts, "sdb.get", args[1:2])
            return call(*args, **kwargs)
        return fetched.watch(self._opts, kind, name, lambda: call(*args, **kwargs))

    def _decrypt(self, function: Any, call: Any, args: Any, kwargs: Any) -> Any:
        plaintexts = internals.plaintexts_of(function)
        try:
            return call(*args, **kwargs)
        finally:
            for plain in plaintexts:
                fetched.note_plaintext(self._opts, plain, in_text=hasattr(args[0], "read"))
            plaintexts.clear()


def _with_our_returner(original: Any, *args: Any, **kwargs: Any) -> Any:
    """A syndic has the master's master_job_cache, but the minion's module_dirs."""
    opts = original(*args, **kwargs)
    opts["returner_dirs"] = [*opts.get("returner_dirs", ()), os.path.join(_MODULES, "returners")]
    return opts


_installed: list[_Hooks] = []


def install(opts: Mapping[str, Any]) -> list[str]:
    """Install the hooks, once in a process. Describe those that do not fit this Salt."""
    is_ours = "pillard.socket" in opts or opts.get("master_job_cache") == job_cache.RETURNER
    if is_ours and not _installed:
        _installed.append(_Hooks(opts))
        _installed[0].install()
    return _installed[0].failed if is_ours else []
