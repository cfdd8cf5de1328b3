"""Compiles each known minion's pillar under two configs of the master, and compares them.

`pillarctl verify` runs this with a private copy of the modules, and serves the socket
beside them. A report holds no value, and the master's caches are left alone.
"""

from __future__ import annotations

import copy
import fnmatch
import logging
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import salt.cache
import salt.config
import salt.payload
import salt.pillar
import salt.utils.minions
import salt.utils.user

from . import client, shim
from .minions import cached_grains

NAME = "pillard"
_RAISED = "Salt raised"


class Compiled(NamedTuple):
    """A pillar as its minion would get it, and the seconds of Salt's set-up and of the compile."""

    pillar: dict[Any, Any]
    set_up: float
    step: float


def _options(text: bytes, config_dir: str, private: str) -> Any:
    """Have Salt read a config, and point it at the modules and the socket in private."""
    # A config may hold passwords, so this file is in memory. Portable Pythons lack memfd_create.
    with tempfile.TemporaryFile(buffering=0, dir="/dev/shm") as file:
        file.write(text)
        opts = salt.config.master_config(f"/proc/self/fd/{file.fileno()}")
    opts["conf_file"] = os.path.join(config_dir, "master")
    opts["pillar_cache"] = opts["minion_data_cache"] = False
    # Of two modules with one name, Salt takes the one in the later directory.
    opts["module_dirs"] = [*opts["module_dirs"], private]
    opts["pillard.socket"], opts["pillard.purpose"] = os.path.join(private, "socket"), "inspect"
    # Without this setting, the shim does not compare the config with the files on disk.
    opts["pillard.modules"] = ""
    return opts


def compile_pillar(opts: Any, minion: str, grains: Any, **request: Any) -> Compiled:
    """Do what a worker does for one request."""
    opts, grains, request = copy.deepcopy(opts), copy.deepcopy(grains), copy.deepcopy(request)
    start = ready = time.perf_counter()
    try:
        job = salt.pillar.get_pillar(opts, grains, minion, **{"saltenv": "base", **request})
        ready = time.perf_counter()
        pillar = job.compile_pillar()
        end = time.perf_counter()
        sent = salt.payload.loads(salt.payload.dumps(pillar, use_bin_type=True), encoding="utf-8")
    except Exception as error:
        sent, end = {"_errors": [f"{_RAISED} {type(error).__name__}"]}, time.perf_counter()
    return Compiled(sent, ready - start, end - ready)


def differences(want: Any, got: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield each key at which got is not want, and how."""
    key = ":".join(map(str, path))
    if type(want) is not type(got):
        yield key, f"{type(want).__name__} in Salt, {type(got).__name__} in pillard"
    elif isinstance(want, dict):
        for name in {**want, **got}:
            if name in want and name in got:
                yield from differences(want[name], got[name], (*path, name))
            else:
                where = "Salt" if name in want else NAME
                yield ":".join(map(str, (*path, name))), f"only in {where}"
        if want.keys() == got.keys() and repr(list(want)) != repr(list(got)):
            yield key, "the keys are in another order"
    elif isinstance(want, list) and len(want) == len(got):
        for i, pair in enumerate(zip(want, got)):
            yield from differences(*pair, (*path, i))
    elif isinstance(want, list):
        yield key, f"{len(want)} items in Salt, {len(got)} in pillard"
    elif repr(want) != repr(got):
        yield key, "the values differ"


def _judge(want: dict[Any, Any], got: dict[Any, Any]) -> dict[str, str]:
    if bool(want.get("_errors")) != bool(got.get("_errors")):
        return {"_errors": f"only {'Salt' if want.get('_errors') else NAME} fails"}
    if _RAISED in str(want.get("_errors")):
        return {}
    # The errors' wording may differ. With pillar_opts, "master" holds the options that setup sets.
    dumped = isinstance(want.get("master"), dict) and "saltversion" in want["master"]
    skipped = ("_errors", "master") if dumped else ("_errors",)
    want, got = ({key: p[key] for key in p if key not in skipped} for p in (want, got))
    return dict(differences(want, got))


def _verify(minion: str, grains: Any, env: str | None, before: Any, after: Any) -> dict[str, Any]:
    def run(opts: Any, values: bool = True) -> Compiled:
        client.call(after, "serve", {"files": opts is after, "values": values})
        return compile_pillar(opts, minion, grains or {"id": minion}, pillarenv=env)

    want, got = run(before), run(after)
    if not client.call(after, "handed_back", {"minion": minion}):
        # A running daemon has seen the minion before. A repeat with hand-backs would gain nothing.
        found, got = _judge(want.pillar, got.pillar), run(after)
    else:
        found = {}
    found.update(_judge(want.pillar, got.pillar))
    stored, varying = [], {}
    if found and "_errors" not in found and not any(NAME in run for run in before["ext_pillar"]):
        # A master that is not connected yet is meant to gain the stored values.
        everything, found = found, _judge(want.pillar, run(after, values=False).pillar)
        stored = [key for key in everything if key not in found]
    if found:
        # A template may depend on the time or on random numbers.
        varying = _judge(want.pillar, run(before).pillar)
    errors = [] if want.pillar.get("_errors") else got.pillar.get("_errors", [])
    return {
        "id": minion,
        "has_grains": bool(grains),
        "keys": len(want.pillar.keys() - {"_errors"}),
        "fails": bool(want.pillar.get("_errors") and got.pillar.get("_errors")),
        "differences": [{"key": k, "how": how} for k, how in found.items() if k not in varying],
        "varying": [key for key in found if key in varying],
        "stored": stored,
        # Other errors may quote a value.
        "problems": [error for error in map(str, errors) if error.startswith(NAME)],
        "salt": {"set_up": want.set_up, "compile": want.step},
        "pillard": {"set_up": got.set_up, "compile": got.step},
    }


def _gpg_keys(master: Any) -> bytes:
    """Export the keys that Salt's gpg renderer would use, but for those with a passphrase."""
    home = master.get("gpg_keydir") or os.path.join(os.path.dirname(master["conf_file"]), "gpgkeys")
    if not os.path.isdir(home) or not shutil.which("gpg"):
        return b""
    export = ["--batch", "--pinentry-mode", "error", "--export-secret-keys"]
    done = subprocess.run(["gpg", "--homedir", home, *export], capture_output=True, check=False)
    return done.stdout


def _become(user: str, private: str) -> None:
    """Render with the master's rights, so that no file in its cache comes to belong to root."""
    if os.geteuid() == 0 and pwd.getpwnam(user).pw_uid != 0:
        for path in (os.path.join(private, "socket"), private):
            os.chown(path, pwd.getpwnam(user).pw_uid, -1)
        salt.utils.user.chugid(user)


def main(config_dir: str, private: str) -> None:
    """Report on each minion over the socket in the directory private."""
    logging.disable(logging.CRITICAL)
    plan = client.call({"pillard.socket": os.path.join(private, "socket")}, "plan", {})
    before, after = (_options(plan[side], config_dir, private) for side in ("before", "after"))
    _become(before["user"], private)
    names = plan["minions"] or ["*"]
    known = salt.utils.minions.CkMinions(before).check_minions("*")["minions"]
    minions = {minion for glob in names for minion in fnmatch.filter(known, glob)}
    # A minion may be named before it has a key.
    minions.update(name for name in names if not set(name) & set("*?["))
    begin = {
        "roots": {env: list(paths) for env, paths in after["pillar_roots"].items()},
        "count": len(minions),
        "keys": _gpg_keys(before),
        # A master installs the hooks when it starts.
        "plain": shim.install(after),
    }
    client.call(after, "begin", begin)
    cache = salt.cache.factory(before)
    for i, minion in enumerate(sorted(minions)):
        if i == 0:
            # Salt's first compile in a process spends most of its time on imports.
            empty = {**copy.deepcopy(before), "ext_pillar": [], "pillar_roots": {}}
            compile_pillar(empty, minion, {"id": minion})
        grains = cached_grains(cache, minion)
        client.call(after, "verified", _verify(minion, grains, plan["env"] or None, before, after))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except client.Failure as failure:
        sys.exit(str(failure))
