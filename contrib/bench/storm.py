"""Has simulated minions ask a running master for their pillar, without a pause.

Each signs in, and uses Salt's own channel. They share one key pair. One grain differs in each
request, so that the daemon has seen none of them before.
"""

import hashlib
import itertools
import json
import logging
import multiprocessing
import os
import time

import psutil
import salt.channel.client
import salt.config

PROCESSES = 4


def minions(config, requests, seconds, gate, results):
    logging.disable(logging.CRITICAL)
    base = salt.config.minion_config(config)
    connect = salt.channel.client.ReqChannel.factory
    channels = [connect({**base, "id": r["minion_id"]}) for r in requests]
    answers = set()

    def ask(i):
        request = requests[i % len(requests)]
        id_, serial = request["minion_id"], f"{os.getpid()}-{i}"
        load = {"cmd": "_pillar", "ver": "2", "id": id_, "saltenv": "base", "clean_cache": True}
        load.update(grains={**request["grains"], "id": id_, "serial": serial})
        load.update(pillarenv=request["pillarenv"], pillar_override={}, extra_minion_data={})
        pillar = channels[i % len(requests)].crypted_transfer_decode_dictentry(
            load, dictkey="pillar"
        )
        good = isinstance(pillar, dict) and "_errors" not in pillar
        answers.add(hashlib.sha256(repr(pillar).encode()).hexdigest() if good else "errors")

    for i in range(max(4, len(requests))):
        ask(i)
    gate.wait()
    end = time.monotonic() + seconds
    for count in itertools.count(1):
        ask(-count)
        if time.monotonic() > end:
            break
    results.put((count, answers))
    results.close()
    results.join_thread()
    os._exit(0)


def cpu_seconds(pids):
    parents = map(psutil.Process, pids)
    # This counts the children that have ended too, such as gpg.
    return sum(sum(p.cpu_times()[:4]) for top in parents for p in [top, *top.children(True)])


def answer(case):
    config, requests, seconds, pids = case
    fork = multiprocessing.get_context("fork")
    gate, results = fork.Barrier(PROCESSES + 1), fork.Queue()
    for _ in range(PROCESSES):
        args = (config, json.loads(requests), seconds, gate, results)
        fork.Process(target=minions, args=args, daemon=True).start()
    gate.wait(600)
    start, cpu = time.perf_counter(), cpu_seconds(pids)
    counts, answers = zip(*(results.get(timeout=1200) for _ in range(PROCESSES)))
    took, cpu = time.perf_counter() - start, cpu_seconds(pids) - cpu
    return [cpu * 1e3 / sum(counts), sum(counts) / took, " ".join(sorted(set.union(*answers)))]
