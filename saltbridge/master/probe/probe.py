"""Prints, as one line of JSON, what Salt makes of a master's config.

It brings none of pillard's modules along, since the installed ones are on trial.
"""

from __future__ import annotations

import contextlib
import copy
import fnmatch
import importlib.util
import json
import logging
import os
import pwd
import re
import sys
from collections.abc import Iterator
from typing import Any

import salt.cache
import salt.config
import salt.exceptions
import salt.loader
import salt.pillar
import salt.utils.minions
import salt.utils.user
import salt.version

NAME = "pillard"
# A top file with Jinja may differ for each minion. This many are tried.
SAMPLE = 20

SECRET = re.compile(r"-----BEGIN PGP MESSAGE-----|\bvault\.\w*read|\bsdb\.get\b")
# A minion's addresses, which S@ and ipcidr match, are grains too.
GRAIN_MATCHERS = ("grain", "grain_pcre", "ipcidr")
GRAIN_WORD = re.compile(r"(?<![^\s(])(?:[GP]\W?|S)@")
ID_WORD = re.compile(r"(?:[LE]@)?[^@]*\w[^@]*")
INCLUDES = re.compile(r"^include:(.*(?:\n(?:[-\s#{].*)?)*)", re.MULTILINE)
INCLUDED = re.compile(r"""(?:^\s*-|[\[,])\s*["']?([\w.*/-]+)""", re.MULTILINE)
IMPORTED = re.compile(r"""\{%-?\s*(?:import\w*|include|from)\s+["']([^"']+)["']""")


def settings(opts: Any) -> dict[str, Any]:
    """Give the settings that doctor and a take-over go by."""
    roots = opts["pillar_roots"].items()
    return {
        "user": opts["user"],
        "uid": str(pwd.getpwnam(opts["user"]).pw_uid),
        "roots": [{"name": str(env), "paths": [str(p) for p in paths]} for env, paths in roots],
        "cachedir": opts["cachedir"],
        "gpg_keydir": opts.get("gpg_keydir")
        or os.path.join(os.path.dirname(opts["conf_file"]), "gpgkeys"),
        "connected": _connected(opts),
        "mode": str(opts.get("pillard.renders") or "").lower(),
    }


def _connected(opts: Any) -> bool:
    listed = any(isinstance(run, dict) and NAME in run for run in opts["ext_pillar"] or ())
    return listed and NAME not in (opts.get("exclude_ext_pillar") or ())


def not_loaded(opts: Any) -> Iterator[str]:
    """Name each of pillard's modules that the config asks for, and Salt would go without."""
    # A spare module takes the name if the real one does not load.
    pillars = salt.loader.pillars(opts, {})
    if NAME not in pillars or pillars[NAME].__module__.endswith("_spare"):
        yield "the external pillar"
    else:
        sys.path.extend(reversed(opts["module_dirs"]))
        try:
            importlib.import_module("pillard_salt.shim")
        except Exception as error:
            yield f"the package pillard_salt ({type(error).__name__}: {error})"
    if opts["cache"] == NAME and f"{NAME}.store" not in salt.loader.cache(opts):
        yield "the cache driver"
    returners = salt.loader.returners(opts, {})
    if opts["master_job_cache"] == NAME and f"{NAME}.returner" not in returners:
        yield "the job cache"


def refusal(opts: Any) -> str:
    """Make a call that only the master may."""
    try:
        client = importlib.import_module("pillard_salt.client")
        client.call(opts, "mask", {"data": b"\xc0"}, retry=0)
    except Exception as error:
        return str(error)
    return ""


def why_plain(opts: Any) -> str:
    """Ask the shim why it would do without its hooks. An earlier release's has none."""
    shim = importlib.import_module("pillard_salt.shim")
    return str(shim.install(opts)) if hasattr(shim, "install") else ""


def unprotected(opts: Any) -> list[str]:
    """Ask which of the hooks that keep secrets off the disk do not fit this Salt."""
    name = "pillard_salt.protection"
    return importlib.import_module(name).install(opts) if importlib.util.find_spec(name) else []


def by_grains(target: str, matcher: str, nodegroups: Any) -> bool:
    """Whether any minion could make itself match."""
    if matcher not in ("compound", "nodegroup"):
        return matcher in GRAIN_MATCHERS
    words = [f"N@{target}"] if matcher == "nodegroup" else target.split()
    expand = salt.utils.minions.nodegroup_comp
    words = [w for x in words for w in (expand(x[2:], nodegroups) if x[:2] == "N@" else [x])]
    # "db* and G@os:Debian" is safe, since a minion proves its ID.
    pinned = "or" not in words and any(
        ID_WORD.fullmatch(word) and word not in ("and", "not") and "not" not in words[:i]
        for i, word in enumerate(words)
    )
    return not pinned and any(GRAIN_WORD.match(word) for word in words)


def entries(job: Any) -> dict[tuple[str, str, str], str] | None:
    """Map each environment, target and SLS name of the top file to its matcher, if it renders."""
    top, errors = job.get_top()
    if errors:
        return None
    found = {}
    for env, targets in top.items():
        for target, items in targets.items():
            matchers = [i["match"] for i in items if isinstance(i, dict) and "match" in i]
            for name in (item for item in items if isinstance(item, str)):
                found[env, str(target), name] = matchers[-1] if matchers else "compound"
    return found


def secret_files(job: Any, env: str, pattern: str, seen: set[str]) -> Iterator[str]:
    """Yield the files with secrets among those that pattern names, and that they bring in."""
    for name in fnmatch.filter(job.avail.get(env, ()), pattern.replace("/", ".")):
        path = job.client.get_state(name, env).get("dest")
        if not path or path in seen:
            continue
        seen.add(path)
        text = _read(path)
        package = name.split(".")[: None if path.endswith("/init.sls") else -1]
        imports = [
            os.path.join(os.path.dirname(path) if file.startswith(".") else root, file)
            for file in IMPORTED.findall(text)
            for root in job.opts["pillar_roots"].get(env, ())
        ]
        yield from (p for p in (path, *imports) if SECRET.search(_read(p)))
        for included in INCLUDED.findall("\n".join(INCLUDES.findall(text))):
            whole = ".".join(package) + included if included.startswith(".") else included
            yield from secret_files(job, env, whole.lstrip("."), seen)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _sample(opts: Any) -> Iterator[tuple[str, Any]]:
    """Yield some minions with their cached grains, or one that is made up."""
    known = sorted(salt.utils.minions.CkMinions(opts).check_minions("*")["minions"])
    driver = opts.get("pillard.cache", "localfs") if opts["cache"] == NAME else opts["cache"]
    cache = salt.cache.factory({**opts, "cache": driver})
    for minion in known[:: len(known) // SAMPLE + 1] or ["minion"]:
        grains = None
        with contextlib.suppress(salt.exceptions.SaltException):
            if salt.version.__version_info__[0] >= 3008:
                grains = cache.fetch("grains", minion)
            else:
                grains = (cache.fetch(f"minions/{minion}", "data") or {}).get("grains")
        yield minion, grains or {}


def exposed(master: Any, roots: Any) -> list[dict[str, str]]:
    """List the files with secrets that the top file gives out by grains."""
    opts = {**master, "pillar_roots": roots, "ext_pillar": [], "cache": "localfs"}
    found: dict[str, str] = {}
    rendered = False
    for minion, grains in _sample(master):
        job = salt.pillar.Pillar(copy.deepcopy(opts), {**grains, "id": minion}, minion, "base")
        bare = salt.pillar.Pillar(copy.deepcopy(opts), {"id": minion}, minion, "base")
        claimed, proven = entries(job), entries(bare)
        rendered = rendered or claimed is not None
        for (env, target, name), matcher in (claimed or {}).items():
            if by_grains(target, matcher, opts["nodegroups"]):
                how = target
            elif (
                proven is not None and (env, target, name) not in proven and target in ("*", minion)
            ):
                how = f"{target}, under Jinja that reads grains"
            else:
                continue
            for path in secret_files(job, env, name, set()):
                found.setdefault(os.path.normpath(path), how)
    if not rendered:
        raise ValueError("the top file renders for no minion that was tried")
    return [{"file": path, "target": target} for path, target in sorted(found.items())]


def examine(opts: Any, roots: Any) -> dict[str, Any]:
    """Try what the master would, with its rights."""
    if os.geteuid() == 0 and pwd.getpwnam(opts["user"]).pw_uid != 0:
        salt.utils.user.chugid(opts["user"])
    found: dict[str, Any] = {}
    if _connected(opts):
        found["not_loaded"] = list(not_loaded(opts))
        if not found["not_loaded"]:
            found["refused"], found["plain"] = refusal(opts), why_plain(opts)
            found["unprotected"] = unprotected(opts)
            found["forced"] = not opts.get("pillard.fast", True)
    try:
        if roots:
            found["exposed"] = exposed(opts, {env["Name"]: env["Paths"] for env in roots})
    except Exception as error:
        found["top_error"] = str(error) or type(error).__name__
    return found


def main(what: str, config_dir: str, roots: str) -> None:
    """Answer one question."""
    logging.disable(logging.CRITICAL)
    opts = salt.config.master_config(os.path.join(config_dir, "master"))
    answer = settings(opts) if what == "settings" else examine(opts, json.loads(roots))
    sys.stdout.write(f"\n{json.dumps(answer)}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
