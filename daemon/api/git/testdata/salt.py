"""Compiles a case's requests with Salt's own git_pillar, and then through pillard."""

import copy
import logging
import os
import sys
import time

import salt.config
import salt.pillar
import salt.pillar.git_pillar as module
import salt.utils.gitfs

modules, scratch, socket = sys.argv[1:]
sys.path.insert(0, modules)
logging.disable(logging.CRITICAL)
os.environ["HOME"] = scratch

from pillard_salt import git_config, shim  # noqa: E402

with open(os.path.join(scratch, "master"), "w") as config:
    config.write(f"root_dir: {scratch}\n")
master = salt.config.master_config(config.name)
master["module_dirs"] = [modules]
os.makedirs(master["cachedir"])
shim.install(master)

# Counts Salt's own checkouts, to show which side compiled the remotes.
checkouts, checkout = [], salt.utils.gitfs.GitPillar.checkout


def counted(self, *args, **kwargs):
    checkouts.append(self)
    return checkout(self, *args, **kwargs)


salt.utils.gitfs.GitPillar.checkout = counted


def options(case, *, ours):
    opts = copy.deepcopy(master)
    opts.update(copy.deepcopy(case["opts"]))
    if ours:
        opts["ext_pillar"].append({"pillard": {}})
        opts.update({"pillard.socket": socket, "pillard.git": True, **case["ours"]})
    return opts


def compile_pillar(opts, request):
    request = copy.deepcopy(request)
    grains = {"id": "web1", "os": "Debian", "roles": ["web"]}
    saltenv = request.pop("saltenv")
    try:
        return salt.pillar.get_pillar(opts, grains, "web1", saltenv, **request).compile_pillar()
    except Exception as error:
        return {"_errors": [repr(error)]}


def answer(case):
    if case["do"] == "configure":
        return git_config.send(options(case, ours=True), time.time_ns())
    if case["do"] == "fetch":
        opts = options(case, ours=False)
        for run in opts["ext_pillar"]:
            salt.utils.gitfs.GitPillar(
                opts,
                run.get("git", []),
                per_remote_overrides=module.PER_REMOTE_OVERRIDES,
                per_remote_only=module.PER_REMOTE_ONLY,
                global_only=module.GLOBAL_ONLY,
            ).fetch_remotes()
        return None
    want = compile_pillar(options(case, ours=False), case["request"])
    checkouts.clear()
    return [want, compile_pillar(options(case, ours=True), case["request"]), len(checkouts)]
