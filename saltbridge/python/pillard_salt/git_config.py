"""Tells the daemon what the master's git_pillar fetches, and with which credentials.

This runs as the master's user, whose git and ssh are asked what they would do.
"""

from __future__ import annotations

import contextlib
import copy
import logging
import os
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from typing import Any

import salt.config
import salt.daemons.masterapi
import salt.loader
import salt.pillar.git_pillar
import salt.utils.gitfs
import salt.utils.verify
from salt.exceptions import FileserverConfigError

from . import client, git, git_access, wire
from .git_access import Unsupported

log = logging.getLogger(__name__)

# The daemon gives up on a fetch after ten minutes, and may first wait for one that is running.
_FETCH_TIMEOUT = 1260.0
_UNUSUAL_REF = re.compile(r"[~^:]|@\{")


def describe(opts: Mapping[str, Any]) -> dict[str, Any]:
    """Return the daemon's remotes.Config for this master."""
    taken, left, access = [], [], {}
    for entry, items in git.entries(opts):
        try:
            _check_options(opts)
            remotes = _parse(opts, items)
            described = [_remote(remote) for remote in remotes]
            ways = {way["url"]: way for way in map(git_access.of, remotes)}
        except (Unsupported, OSError) as reason:
            left.append({"remotes": list(map(_label, items)), "reason": str(reason)})
            continue
        access.update(ways)
        taken.append(
            {
                "id": entry,
                "remotes": described,
                "includes": bool(opts["git_pillar_includes"]),
                "base": str(opts["git_pillar_base"]),
                "cache_dir": os.path.join(opts["cachedir"], "git_pillar"),
            }
        )
    return {
        "entries": taken,
        "left": left,
        "access": [*access.values()],
        "interval": _interval(opts),
    }


def _interval(opts: Mapping[str, Any]) -> int:
    """Salt looks whether a fetch is due once in each loop_interval."""
    return max(int(opts["git_pillar_update_interval"]), int(opts["loop_interval"]), 1)


def _label(item: Any) -> str:
    return git_access.without_login(str(next(iter(item), "") if isinstance(item, dict) else item))


def _check_options(opts: Mapping[str, Any]) -> None:
    runs = git.others(opts)
    foreign = [run for run in runs if run[0] != git.NAME]
    paths = ("pillar_roots", "file_roots", "module_dirs", "extension_modules", "pillar_dirs")
    if "/git_pillar/" in repr([foreign, [git.plain(opts.get(name)) for name in paths]]):
        raise Unsupported("another setting reads Salt's own checkout in the git_pillar cache")
    if opts.get("pillar_opts") or (opts.get("ssh_merge_pillar") and opts.get("pillar")):
        raise Unsupported("pillar_opts or ssh_merge_pillar adds options to each remote's pillar")
    if opts.get("pillar_source_merging_strategy") == "aggregate" or "yamlex" in opts["renderer"]:
        raise Unsupported("only Salt can aggregate yamlex values across remotes")
    if opts.get("decrypt_pillar") and (foreign or opts.get("ext_pillar_first")):
        raise Unsupported("with decrypt_pillar, what runs later must see its values decrypted")
    own = os.path.dirname(salt.pillar.git_pillar.__file__)
    for directory in salt.loader._module_dirs(opts, "pillar"):
        for name in ("git.py", "git_pillar.py"):
            if directory != own and os.path.exists(os.path.join(directory, name)):
                raise Unsupported(f"the site has its own module, {os.path.join(directory, name)}")


class _NoRepository:
    """Makes one of Salt's providers stop once it has read a remote's settings."""

    repo = None

    def init_remote(self) -> bool:
        return False


def _parse(opts: Mapping[str, Any], items: list[Any]) -> list[Any]:
    """Have Salt read the remotes, so that its defaults and checks apply."""
    module, gitfs = salt.pillar.git_pillar, salt.utils.gitfs
    providers = {
        name: type(name, (_NoRepository, provider), {})
        for name, provider in gitfs.GIT_PROVIDERS.items()
    }
    with tempfile.TemporaryDirectory(prefix="pillard-git") as scratch:
        try:
            parsed = gitfs.GitPillar(
                {**opts, "cachedir": scratch, "__role": "master", "gitfs_remotes": []},
                copy.deepcopy(items),
                per_remote_overrides=module.PER_REMOTE_OVERRIDES,
                per_remote_only=module.PER_REMOTE_ONLY,
                global_only=module.GLOBAL_ONLY,
                git_providers=providers,
            )
        except (FileserverConfigError, StopIteration):
            raise Unsupported("Salt can't load it either: see the master's log") from None
    if parsed.provider not in ("gitpython", "pygit2"):
        raise Unsupported(f"its git_pillar_provider is {parsed.provider}")
    if not parsed.remotes:
        raise Unsupported("Salt takes none of its remotes for a URL")
    return list(parsed.remotes)


def _remote(remote: Any) -> dict[str, Any]:
    described = {
        "url": git_access.without_login(remote.url),
        "refspecs": list(remote.refspecs),
        "root": remote.root().lstrip("/"),
        "mountpoint": remote._mountpoint,
        "cache_name": remote._cache_basehash,
        **{
            name: getattr(remote, name, "")
            for name in ("branch", "name", "base", "env", "fallback", "all_saltenvs")
        },
    }
    for name in ("branch", "base", "fallback", "all_saltenvs"):
        if _UNUSUAL_REF.search(described[name]):
            raise Unsupported(f"its {name} is an expression, not a branch or tag")
    for name in ("root", "mountpoint"):
        if os.path.normpath(described[name]).split("/")[0] == "..":
            raise Unsupported(f"its {name} leads out of the repository")
    return described


def send(opts: Mapping[str, Any], read: int) -> None:
    """Bring the daemon up to date with options that were read at that time, in nanoseconds."""
    config = describe(opts) if opts.get("pillard.git") else {}
    client.call(opts, "git.configure", {"config": config, "read": read})


def keep_sending(opts: Mapping[str, Any]) -> None:
    """Send the remotes now and after each interval, since keys and known hosts change."""
    started = time.time_ns()
    while True:
        try:
            send(opts, started)
            if not opts.get("pillard.git"):
                return
        except Exception as error:  # noqa: BLE001 - the next try may work
            if opts.get("pillard.git"):
                log.warning("pillard was not told of the git_pillar remotes: %s", error)
        time.sleep(_interval(opts))


def fetch(opts: Mapping[str, Any], results: dict[str, Any], branch: Any, repo: Any) -> None:
    """Have the daemon fetch what Salt's git_pillar.update did, and add to that one's results."""
    wanted = {"branch": str(branch or ""), "repo": git_access.without_login(str(repo or ""))}
    try:
        fetched = client.call(opts, "git.fetch", wanted, timeout=_FETCH_TIMEOUT)["remotes"]
    except client.Failure as failure:
        log.error("pillard did not fetch the git_pillar remotes: %s", failure)
        results.update(dict.fromkeys(results, False))
        return
    for remote in fetched:
        for name in results:
            words = git_access.without_login(name).split(None, 1)
            if words not in ([remote["branch"], remote["url"]], [remote["url"]]):
                continue
            # Until a first fetch has worked, requests get Salt's copy.
            if remote.get("error") and remote["refs"]:
                log.error("pillard can't fetch %s: %s", remote["url"], remote["error"])
                results[name] = False
            elif remote.get("changed"):
                results[name] = True


def main(config_dir: str) -> None:
    """Print a master's remotes.Config for pillarctl, packed and in hex."""
    logging.disable(logging.CRITICAL)
    opts = salt.config.master_config(os.path.join(config_dir, "master"))
    if os.geteuid() == 0:
        salt.utils.verify.check_user(opts["user"])
    # The comparison that follows must find Salt's copies as fresh as pillard's.
    with contextlib.suppress(Exception):
        for own in salt.daemons.masterapi.init_git_pillar(opts):
            own.fetch_remotes()
    sys.stdout.write(f"\n{wire.pack(describe(opts)).hex()}\n")
