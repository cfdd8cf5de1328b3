"""Time the master's storing of job results, with pillard's masking and without.

The cases take turns in one process, so that both see the same machine.
"""

import json
import os
import statistics
import sys
import time

import salt.config
import salt.minion
import salt.utils.job


def state_run(states, text):
    return {
        f"file_|-/etc/app/{n}.conf_|-/etc/app/{n}.conf_|-managed": {
            "name": f"/etc/app/{n}.conf",
            "result": True,
            "comment": f"File /etc/app/{n}.conf is in the correct state",
            "changes": {"diff": f"--- \n+++ \n@@ -1 +1 @@\n-old\n+{text}\n"} if n == 0 else {},
            "__sls__": "app.config",
            "__run_num__": n,
            "__id__": f"/etc/app/{n}.conf",
            "start_time": "09:15:02.113402",
            "duration": 12.5,
        }
        for n in range(states)
    }


def master(job_cache):
    opts = salt.config.master_config(os.path.join(sys.argv[1], "master"))
    opts["master_job_cache"] = job_cache
    os.makedirs(opts["cachedir"], exist_ok=True)
    return opts, salt.minion.MasterMinion(opts, states=False, rend=False)


MASTERS = {name: master(name) for name in ("local_cache", "pillard")}


def store_one_job(name, result, minions):
    """Seconds per result, for a job to which that many minions return."""
    opts, minion = MASTERS[name]
    jid = minion.returners[f"{name}.prep_jid"]()
    ids = [f"web{n}" for n in range(minions)]
    load = {"jid": jid, "fun": "state.apply", "arg": [], "tgt": "web*", "user": "root"}
    minion.returners[f"{name}.save_load"](jid, load, ids)
    start = time.perf_counter()
    for id_ in ids:
        load = {"jid": jid, "id": id_, "fun": "state.apply", "fun_args": [], "return": result}
        salt.utils.job.store_job(opts, {**load, "retcode": 0, "success": True}, mminion=minion)
    took = time.perf_counter() - start
    return took / len(ids), minion.returners[f"{name}.get_jid"](jid)


def answer(case):
    states, text, minions, rounds = case
    result = state_run(states, text) if states else True
    times, stored = {name: [] for name in MASTERS}, {}
    for _ in range(rounds):
        for name in MASTERS:
            took, stored[name] = store_one_job(name, result, minions)
            times[name].append(took)
    return [*map(statistics.median, times.values()), json.dumps(stored["pillard"]["web0"])]
