"""Show a real Salt minion getting a secret from pillard, on loopback and without root.

Run it with a Python that has Salt, and the directory of the programs: demo.py bin
"""

from __future__ import annotations

import contextlib
import getpass
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

MINION = "web1"
SECRET = "correct-horse-battery-staple"
PATIENCE = 180


def configure(directory: Path) -> None:
    """Write the config files of the daemon, the master and the minion."""
    shutil.copytree(Path(__file__).parent / "pillar", directory / "pillar")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        publish, reply = a.getsockname()[1], b.getsockname()[1]
    salt = {"user": getpass.getuser(), "publish_port": publish, "enable_fqdns_grains": False}
    configs = {
        "pillard.yaml": {
            "socket": directory / "pillard.sock",
            "state_dir": directory / "pillard/state",
            "key_file": directory / "pillard/kek",
            "pillar_roots": {"base": [directory / "pillar"]},
        },
        "salt/master": {
            **salt,
            "root_dir": directory / "master",
            "interface": "127.0.0.1",
            "ret_port": reply,
            "auto_accept": True,
            "worker_threads": 3,
            "file_roots": {"base": []},
            "pillar_roots": {"base": []},
        },
        "salt/minion": {
            **salt,
            "root_dir": directory / "minion",
            "id": MINION,
            "master": "127.0.0.1",
            "master_port": reply,
            "acceptance_wait_time": 1,
        },
    }
    (directory / "salt").mkdir()
    for name, config in configs.items():
        (directory / name).write_text(json.dumps(config, default=str))


@contextlib.contextmanager
def running(command: str) -> Iterator[None]:
    """Keep a program running. It and its children end with the block."""
    print(f"\n$ {command} &", flush=True)
    args = shlex.split(command)
    with open(f"{args[0]}.log", "w") as log:
        process = subprocess.Popen(args, stdout=log, stderr=log, start_new_session=True)
    try:
        yield
    finally:
        if process.poll() is not None:
            print(Path(log.name).read_text(), file=sys.stderr)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(command: str, text: bytes) -> None:
    """Run a command until it prints text. salt exits with 0 even if it finds no master."""
    deadline = time.monotonic() + PATIENCE
    while text not in subprocess.run(shlex.split(command), capture_output=True, check=False).stdout:
        if time.monotonic() > deadline:
            sys.exit(f"demo: '{command}' did not succeed in {PATIENCE} s")
        time.sleep(0.2)


def show(command: str, stdin: str = "") -> str:
    """Run a command, and print it with its output."""
    print(f"\n$ {f'echo {stdin} | ' if stdin else ''}{command}", flush=True)
    done = subprocess.run(
        shlex.split(command), input=stdin, stdout=subprocess.PIPE, text=True, check=True
    )
    print(done.stdout, end="", flush=True)
    return done.stdout


def demonstrate() -> None:
    """Store a secret, and show what the minion gets beside what an admin sees."""
    with running("pillard --config pillard.yaml"):
        wait_for("pillarctl status --output json", b"requests")
        show("pillarctl set db:port 5432 --root --yaml")
        show(f"pillarctl set db:password --minion {MINION} --secret", stdin=SECRET)
        show("pillarctl setup --salt-config salt --yes")
        with running("salt-master -c salt"), running("salt-minion -c salt"):
            print("\nWaiting for the minion ...", flush=True)
            wait_for(f"salt -c salt --timeout 2 {MINION} test.ping", b"True")
            got = show(f"salt -c salt --timeout 60 --out yaml {MINION} pillar.raw")
            seen = show(f"pillarctl render {MINION}")
    files = [f for top in ("master", "pillard") for f in Path(top).rglob("*") if f.is_file()]
    holders = [str(f) for f in files if SECRET.encode() in f.read_bytes()]
    if SECRET not in got or SECRET in seen or holders:
        sys.exit(f"demo: the minion, and only the minion, should have the secret {holders}")
    print("\nThe minion has the secret, and the admin sees a mask.")
    print(f"None of the {len(files)} files of the master and the daemon holds it in clear.")


def main() -> None:
    """Run the demo in a directory that is removed afterwards."""
    programs = [Path(sys.argv[1]).resolve(), Path(sys.executable).absolute().parent]
    os.environ["PATH"] = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: sys.exit("demo: interrupted"))
    with tempfile.TemporaryDirectory(prefix="pillard-demo-") as directory:
        configure(Path(directory))
        os.environ["PILLARD_SOCKET"] = os.path.join(directory, "pillard.sock")
        os.chdir(directory)
        demonstrate()


if __name__ == "__main__":
    main()
