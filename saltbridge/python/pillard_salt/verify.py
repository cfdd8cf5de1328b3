"""Compiles each known minion's pillar with Salt alone and through pillard, and compares them.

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
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import salt.cache
import salt.config
import salt.payload
import salt.pillar
import salt.utils.minions
import salt.utils.user

from . import client, roster

NAME = "pillard"


class Compiled(NamedTuple):
    """A pillar as its minion would get it, and the seconds of Salt's set-up and of the compile."""

    pillar: dict[Any, Any]
    set_up: float
    step: float


def alone(master: Any, roots: Any) -> Any:
    """Return the master's options as they would be without pillard."""
    opts = copy.deepcopy(master)
    opts["pillar_roots"] = copy.deepcopy(roots)
    opts["ext_pillar"] = [run for run in copy.deepcopy(master["ext_pillar"]) if NAME not in run]
    opts["pillar_cache"] = opts["minion_data_cache"] = False
    return opts


def switched(master: Any, folder: str) -> Any:
    """Return the master's options as they would be with the pillard that serves folder."""
    opts = alone(master, {"base": [os.path.join(folder, "empty")]})
    others = list(opts["ext_pillar"])
    shim: dict[str, Any] = {NAME: {}}
    opts["ext_pillar"] = [*others, shim] if opts.get("ext_pillar_first") else [shim, *others]
    # Of two modules with one name, Salt takes the one in the later folder.
    opts["module_dirs"] = [*opts["module_dirs"], folder]
    opts["pillard.socket"] = os.path.join(folder, "socket")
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
        sent, end = {"_errors": [f"Salt raised {type(error).__name__}"]}, time.perf_counter()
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
    if want.get("_errors") or got.get("_errors"):
        if want.get("_errors") and got.get("_errors"):
            return {}
        return {"_errors": f"only {'Salt' if want.get('_errors') else NAME} fails"}
    # With pillar_opts this key holds the master's options, which a switch changes.
    dumped = isinstance(want.get("master"), dict) and "saltversion" in want["master"]
    return {k: how for k, how in differences(want, got) if not (dumped and k.startswith("master"))}


def _verify(minion: str, grains: Any, env: str | None, own: Any, through: Any) -> dict[str, Any]:
    def run(opts: Any) -> Compiled:
        return compile_pillar(opts, minion, grains or {"id": minion}, pillarenv=env)

    want, got = run(own), run(through)
    found, varying = _judge(want.pillar, got.pillar), {}
    if found:
        # A template may read the clock or chance.
        varying = _judge(want.pillar, run(own).pillar)
    elif not client.call(through, "handed_back", {"minion": minion}):
        # A running daemon has seen the minion before. A repeat with hand-backs would gain nothing.
        got = run(through)
        found = _judge(want.pillar, got.pillar)
    return {
        "id": minion,
        "has_grains": bool(grains),
        "fails": bool(want.pillar.get("_errors") and got.pillar.get("_errors")),
        "differences": [{"key": k, "how": how} for k, how in found.items() if k not in varying],
        "varying": [key for key in found if key in varying],
        "salt": {"set_up": want.set_up, "compile": want.step},
        "pillard": {"set_up": got.set_up, "compile": got.step},
    }


def _gpg_keys(master: Any) -> bytes:
    """Export the keys that Salt's gpg renderer would use, but for those with a passphrase."""
    folder = master.get("gpg_keydir") or os.path.join(
        os.path.dirname(master["conf_file"]), "gpgkeys"
    )
    if not os.path.isdir(folder) or not shutil.which("gpg"):
        return b""
    export = ["--batch", "--pinentry-mode", "error", "--export-secret-keys"]
    done = subprocess.run(["gpg", "--homedir", folder, *export], capture_output=True, check=False)
    return done.stdout


def _become(user: str, folder: str) -> None:
    """Render with the master's rights, so that no file in its cache comes to belong to root."""
    if os.geteuid() == 0 and pwd.getpwnam(user).pw_uid != 0:
        for path in (os.path.join(folder, "socket"), folder):
            os.chown(path, pwd.getpwnam(user).pw_uid, -1)
        salt.utils.user.chugid(user)


def main(config_dir: str, folder: str) -> None:
    """Report on each minion over the socket in folder."""
    logging.disable(logging.CRITICAL)
    master = salt.config.master_config(os.path.join(config_dir, "master"))
    _become(master["user"], folder)
    through = switched(master, folder)
    roots = {env: list(paths) for env, paths in master["pillar_roots"].items()}
    connected = any(NAME in run for run in master["ext_pillar"])
    begin = {"roots": roots, "connected": connected, "keys": _gpg_keys(master)}
    plan = client.call(through, "begin", begin)
    own = alone(master, plan["roots"])
    known = salt.utils.minions.CkMinions(master).check_minions("*")["minions"]
    minions = {minion for glob in plan["minions"] for minion in fnmatch.filter(known, glob)}
    # A minion may be named before it has a key.
    minions.update(name for name in plan["minions"] if not set(name) & set("*?["))
    client.call(through, "minions", {"count": len(minions)})
    cache = salt.cache.factory(master)
    for i, minion in enumerate(sorted(minions)):
        if i == 0:
            # Salt's first compile in a process spends most of its time on imports.
            compile_pillar(alone({**own, "ext_pillar": []}, {}), minion, {"id": minion})
        report = _verify(
            minion, roster.cached_grains(cache, minion), plan["env"] or None, own, through
        )
        client.call(through, "verified", report)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except client.Failure as failure:
        sys.exit(str(failure))
