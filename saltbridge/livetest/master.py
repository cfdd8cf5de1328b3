"""One long-lived client of a master, since each start of salt's own commands takes seconds."""

import copy
import functools
import json
import os
import sys
import types

import salt.cache
import salt.channel.client
import salt.client
import salt.config
import salt.exceptions
import salt.master
import salt.runner
import salt.utils.args
import salt.utils.minions

opts = salt.config.master_config(os.path.join(sys.argv[1], "master"))
os.makedirs(opts["cachedir"], exist_ok=True)


def answer(case):
    function, *args = json.loads(case)
    return json.dumps(globals()[function](*args), default=repr)


def run(target_type, target, function, args, timeout):
    with salt.client.LocalClient(mopts=opts) as client:
        args = salt.utils.args.parse_input(args or [])
        returns = client.cmd_iter(target, function, args, timeout, target_type)
        return {id_: data["ret"] for each in returns for id_, data in each.items()}


def publish(target_type, target, function, args):
    return run(target_type, target, function, args, 90)


def answers(minion):
    try:
        return run("glob", minion, "test.ping", [], 2).get(minion) is True
    except salt.exceptions.SaltException:
        return False


def matches(target_type, target):
    checker = salt.utils.minions.CkMinions(opts)
    return sorted(checker.check_minions(target, target_type, greedy=False)["minions"])


@functools.cache
def runners():
    return salt.runner.RunnerClient(opts)


def runner(function, args):
    return runners().cmd(function, args or [], print_event=False)


def compile_pillar(minion, load, options):
    changed = copy.deepcopy(opts)
    for key, value in {"minion_data_cache_events": False, **(options or {})}.items():
        changed[key] = value
    worker = types.SimpleNamespace(
        opts=changed,
        fs_=types.SimpleNamespace(update_opts=lambda: None),
        masterapi=types.SimpleNamespace(cache=salt.cache.factory(changed)),
    )
    handle = getattr(salt.master.AESFuncs, "_sync_pillar", salt.master.AESFuncs._pillar)
    return handle(worker, {"id": minion, "grains": {}, "saltenv": "base", **(load or {})})


def refresh(minion, options):
    try:
        return compile_pillar(minion, {"clean_cache": True}, options)
    except Exception as error:
        return str(error)


def sign_in(config):
    minion = salt.config.minion_config(config)
    os.makedirs(minion["pki_dir"], exist_ok=True)
    with salt.channel.client.ReqChannel.factory(minion) as channel:
        return bool(channel.send({"cmd": "_file_envs"}))


def evaluate(expression):
    return eval(expression)
