"""Compiles pillars as a master's worker does, and times each."""

import hashlib
import json
import logging
import os
import time

import salt.config
import salt.payload
import salt.pillar

logging.disable(logging.CRITICAL)
masters = {}


def answer(case):
    etc, request = case
    request = json.loads(request)
    if etc not in masters:
        masters[etc] = salt.config.master_config(os.path.join(etc, "master"))
        os.makedirs(masters[etc]["cachedir"], exist_ok=True)
    minion = request["minion_id"]
    grains = {**(request["grains"] or {}), "id": minion}
    start = time.perf_counter()
    job = salt.pillar.get_pillar(
        masters[etc], grains, minion, "base", pillarenv=request["pillarenv"]
    )
    pillar = job.compile_pillar()
    took = time.perf_counter() - start
    assert "_errors" not in pillar, pillar["_errors"]
    return [took * 1e3, hashlib.sha256(salt.payload.dumps(pillar, use_bin_type=True)).hexdigest()]
