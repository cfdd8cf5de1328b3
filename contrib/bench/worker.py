"""Compiles pillars as a master's worker does, and times Salt's set-up and its compile step."""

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
    etc, request, save_to = case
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
    ready = time.perf_counter()
    pillar = job.compile_pillar()
    done = time.perf_counter()
    packed = salt.payload.dumps(pillar, use_bin_type=True)
    if save_to:
        with open(save_to, "wb") as file:
            file.write(packed)
    digest = "" if "_errors" in pillar else hashlib.sha256(packed).hexdigest()
    return [ready - start, done - ready, digest]
