"""Has many simulated minions ask a running master for their pillar at once.

Each has its own ID, signs in, and uses Salt's own channel. They share one key pair, which saves
making a thousand.
"""

import json
import logging
import multiprocessing
import os
import resource
import time

import psutil
import salt.channel.client
import salt.config

PROCESSES = 6


def minions(config, ids, grains, gate, results):
    logging.disable(logging.CRITICAL)
    base = salt.config.minion_config(config)
    channels = {id_: salt.channel.client.ReqChannel.factory({**base, "id": id_}) for id_ in ids}

    def refresh():
        sizes = []
        for id_, channel in channels.items():
            load = {"cmd": "_pillar", "ver": "2", "id": id_, "grains": {**grains, "id": id_}}
            load.update(saltenv="base", pillarenv=None, pillar_override={}, extra_minion_data={})
            pillar = channel.crypted_transfer_decode_dictentry(load, dictkey="pillar")
            sizes.append(0 if "_errors" in pillar else len(pillar))
        return sizes

    for channel in channels.values():
        channel.send({"cmd": "_master_opts"})
    gate.wait()
    results.put(refresh())
    results.close()
    results.join_thread()
    os._exit(0)


def cpu_seconds(pid):
    master = psutil.Process(pid)
    return sum(sum(p.cpu_times()[:2]) for p in [master, *master.children(recursive=True)])


def answer(case):
    config, count, grains, master_pid = case
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    ids = [f"web{n}" for n in range(count)]
    fork = multiprocessing.get_context("fork")
    gate, results = fork.Barrier(PROCESSES + 1), fork.Queue()
    for n in range(PROCESSES):
        args = (config, ids[n::PROCESSES], json.loads(grains), gate, results)
        fork.Process(target=minions, args=args, daemon=True).start()
    gate.wait(600)
    start, cpu = time.perf_counter(), cpu_seconds(master_pid)
    sizes = [size for _ in range(PROCESSES) for size in results.get(timeout=1200)]
    return [time.perf_counter() - start, cpu_seconds(master_pid) - cpu, min(sizes), len(sizes)]
