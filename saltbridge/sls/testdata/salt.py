"""Compiles a case with Salt alone, or through the shim and a stand-in for the daemon."""

import copy
import logging
import os
import sys

import salt.config
import salt.loader.lazy
import salt.payload
import salt.pillar
import salt.utils.decorators.jinja as registry

folder, scratch = sys.argv[1:]
sys.path.insert(0, folder)
logging.disable(logging.CRITICAL)

from pillard_salt import shim  # noqa: E402

with open(os.path.join(scratch, "master"), "w") as config:
    config.write(f"root_dir: {scratch}\nminion_data_cache: False\n")
master = salt.config.master_config(config.name)
os.makedirs(master["cachedir"])

# Most of Salt's set-up goes on listing its own modules again, so each listing is kept.
list_modules, listings = salt.loader.lazy.LazyLoader._refresh_file_mapping, {}


def list_modules_once(self):
    key = (self.tag, *self.module_dirs)
    if key not in listings:
        list_modules(self)
        listings[key] = (self.file_mapping, self.suffix_map, self.suffix_order)
    self.file_mapping, self.suffix_map, self.suffix_order = map(copy.copy, listings[key])


salt.loader.lazy.LazyLoader._refresh_file_mapping = list_modules_once
assert shim.install(master) == ""


def connect(opts, mode):
    """Change opts as setup would."""
    others = list(opts["ext_pillar"])
    opts["module_dirs"] = [*opts["module_dirs"], folder]
    opts["pillard.socket"] = os.path.join(folder, "socket")
    opts["pillard.fast"] = not mode.endswith("plain") and mode != "last"
    ours = [{"pillard": {}}]
    opts["ext_pillar"] = ours + others if mode == "store only" else others + ours
    if mode.startswith("daemon's roots") or mode == "last":
        opts["pillard.renders"], opts["pillar_roots"] = True, {"base": []}
        if others and mode != "last":
            opts["ext_pillar"] = [{"pillard": "roots"}, *opts["ext_pillar"]]
    elif mode != "store only":
        opts["pillard.renders"] = "master"


def answer(case):
    opts = copy.deepcopy(master)
    opts.update({**case["opts"], "pillar_roots": case["roots"]})
    # Each run starts with only Salt's own filters, as in a new worker.
    known = registry.JinjaFilter.salt_jinja_filters
    for name, function in list(known.items()):
        if function.__module__.startswith("salt.loaded.ext"):
            del known[name]
    if case["mode"] != "alone":
        connect(opts, case["mode"])
    try:
        request = {"saltenv": "base", **case["request"]}
        job = salt.pillar.get_pillar(opts, case["grains"], case["minion"], **request)
        sent = salt.payload.dumps(job.compile_pillar(), use_bin_type=True)
        return salt.payload.loads(sent, encoding="utf-8")
    except Exception as error:
        return {"_errors": [f"Salt raised {type(error).__name__}: {error}"]}
