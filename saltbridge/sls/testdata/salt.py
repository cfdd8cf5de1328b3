"""Compiles a case with Salt alone, or through the shim and a stand-in for the daemon."""

import copy
import logging
import os
import sys

import salt.config
import salt.loader.lazy
import salt.utils.decorators.jinja as registry

folder, scratch = sys.argv[1:]
sys.path.insert(0, folder)
logging.disable(logging.CRITICAL)

from pillard_salt import verify  # noqa: E402

with open(os.path.join(scratch, "master"), "w") as config:
    config.write(f"root_dir: {scratch}\n")
master = salt.config.master_config(config.name)
os.makedirs(master["cachedir"])

# Most of Salt's set-up goes on listing its own modules again, so each listing is kept.
list_modules, listings = salt.loader.lazy.LazyLoader._refresh_file_mapping, {}


def list_modules_once(loader):
    key = (loader.tag, *loader.module_dirs)
    if key not in listings:
        list_modules(loader)
        listings[key] = (loader.file_mapping, loader.suffix_map, loader.suffix_order)
    loader.file_mapping, loader.suffix_map, loader.suffix_order = map(copy.copy, listings[key])


salt.loader.lazy.LazyLoader._refresh_file_mapping = list_modules_once


def answer(case):
    opts = copy.deepcopy(master)
    for name, value in case["opts"].items():
        opts[name] = value
    # Each run starts with only Salt's own filters, as in a new worker.
    known = registry.JinjaFilter.salt_jinja_filters
    for name, function in list(known.items()):
        if function.__module__.startswith("salt.loaded.ext"):
            del known[name]
    if case["mode"] == "alone":
        opts = verify.alone(opts, case["roots"])
    else:
        opts = verify.switched(opts, folder)
    if case["mode"] == "store only":
        opts["pillar_roots"] = case["roots"]
    if case["mode"] == "last":
        opts["ext_pillar"] = [*list(opts["ext_pillar"])[1:], {"pillard": {}}]
    return verify.compile_pillar(opts, case["minion"], case["grains"], **case["request"]).pillar
