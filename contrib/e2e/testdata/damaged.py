"""Starts a master's process anew for each case, in a fork of one that has imported Salt."""

import json
import logging
import os
import sys
import types

import salt.cache
import salt.config
import salt.loader
import salt.master
import salt.pillar

logging.disable(logging.CRITICAL)
sys.dont_write_bytecode = True
CONFIG = os.path.join(sys.argv[1], "master")
# This imports Salt's own modules once for all cases, and none of pillard's.
alone = {**salt.config.master_config(CONFIG), "ext_pillar": [], "module_dirs": []}
os.makedirs(alone["cachedir"], exist_ok=True)
salt.pillar.Pillar(alone, {}, "web1", "base").compile_pillar()


def worker(opts):
    """Answer a minion."""
    "pillard.start" in salt.loader.engines(opts, {}, {}, {})  # noqa: B015 - this loads it
    state = types.SimpleNamespace(
        opts=opts,
        fs_=types.SimpleNamespace(update_opts=lambda: None),
        masterapi=types.SimpleNamespace(cache=salt.cache.factory(opts)),
    )
    handle = getattr(salt.master.AESFuncs, "_sync_pillar", salt.master.AESFuncs._pillar)
    return handle(state, {"id": "web1", "grains": {}, "saltenv": "base"})


def command(opts):
    """Compile as salt-ssh and pillar.show_pillar do."""
    return salt.pillar.Pillar(opts, {}, "web1", "base").compile_pillar()


def outcome(process):
    opts = salt.config.master_config(CONFIG)
    opts["minion_data_cache_events"] = False
    try:
        "pillard" in salt.loader.log_handlers(opts)  # noqa: B015 - this loads it
        return globals()[process](opts)
    except Exception as error:
        return {"_errors": [repr(error)]}


def answer(process):
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writer, json.dumps(outcome(process), sort_keys=True, default=repr).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        text = pipe.read()
    os.waitpid(child, 0)
    return text
