"""Asks for web1's pillar through the shim's own client, as the master's workers do.

usage: load.py once | load.py until FILE
"""

import multiprocessing
import os
import sys
import time

sys.path.append("/etc/salt/pillard_modules")

from pillard_salt import client

WORKERS = 4
LONGEST_RUN = 600


def ask() -> None:
    """Raise unless the answer has the secret."""
    args = {"minion": "web1", "grains": b"", "pillar": b"", "options": b"", "one_off": True}
    if client.call({}, "pillar", args)["pillar"]["db"]["password"] != "hunter2-hunter2":
        raise ValueError("the wrong answer")


def work(enough: str) -> tuple[int, int, float]:
    """Count the requests and the failures, and time the slowest."""
    requests, failures, slowest = 0, 0, 0.0
    end = time.monotonic() + LONGEST_RUN
    while not os.path.exists(enough) and (began := time.monotonic()) < end:
        try:
            ask()
        except Exception as error:
            failures += 1
            sys.stderr.write(f"{error!r}\n")
        requests, slowest = requests + 1, max(slowest, time.monotonic() - began)
    return requests, failures, slowest


if __name__ == "__main__":
    ask()
    if sys.argv[1] == "until":
        with multiprocessing.Pool(WORKERS) as pool, open(sys.argv[2] + ".begun", "w"):
            counts, failed, times = zip(*pool.map(work, [sys.argv[2]] * WORKERS))
        sys.stdout.write(
            f"{sum(counts)} requests, {sum(failed)} failed, slowest {max(times):.2f} s\n"
        )
        sys.exit(any(failed))
