"""Has Salt render a tree, and returns its references, its pillar and its errors."""

import copy
import logging
import os
import sys

import jinja2.compiler
import jinja2.sandbox
import salt.config
import salt.pillar

modules, scratch = sys.argv[1:]
sys.dont_write_bytecode = True
sys.path.insert(0, modules)
logging.disable(logging.CRITICAL)

root = os.path.join(scratch, "root")
with open(os.path.join(scratch, "master"), "w") as config:
    config.write(f"root_dir: {scratch}\n")
opts = salt.config.master_config(config.name)
opts.update(
    module_dirs=[modules],
    ext_pillar=[{"pillard": {}}],
    pillar_roots={"base": [root]},
    pillar_safe_render_error=False,
)
os.makedirs(root)
job = salt.pillar.Pillar(copy.deepcopy(opts), {"id": "web1"}, "web1", "base")


def answer(case):
    directory, first = case
    if first:
        jinja2.sandbox.SandboxedEnvironment.code_generator_class = jinja2.compiler.CodeGenerator
    for name in os.listdir(directory):
        os.replace(os.path.join(directory, name), os.path.join(root, name))
    made = job.pillard_references = {}
    top, top_errors = job.get_top()
    pillar, errors = job.render_pillar(job.top_matches(top))
    return [list(made.values()), pillar, "\n".join(top_errors + errors)]
