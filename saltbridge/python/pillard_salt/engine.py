"""The engine: takes the daemon's orders, watches the master's events, and reports.

It decides nothing and keeps nothing: after a restart the daemon says which tasks to follow.
One thread reads orders, one reads events and one compiles. All else happens in the main thread.
"""

from __future__ import annotations

import contextlib
import copy
import glob
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import salt.client
import salt.utils.event

from . import client, compiles, failures, git_config, results, tasks, wire
from .minions import Minions

log = logging.getLogger(__name__)

_RECONNECT = 0.1
_REFUSED_PAUSE = 10.0
_TICK = 0.5
_PUBLISH_TIMEOUT = 30
_GRAINS_AT_ONCE = 200
# Keys may be added or deleted as files, without an event.
_KEYS_EVERY = 30.0


def announce(opts: Mapping[str, Any]) -> None:
    """Tell the daemon, if it is up, that an engine is about to connect."""
    with contextlib.suppress(client.Failure):
        client.call({**client.address(opts), "pillard.timeout": 2}, "engine.expect", {}, retry=0)


class Engine:
    """One run of the engine, which lasts as long as its master."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = copy.deepcopy(opts)
        self._daemon = client.address(opts)
        self._work: queue.SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]]
        self._work = queue.SimpleQueue()
        self._compiles: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._minions = Minions(self._opts)
        self._tasks = tasks.Tasks(self._opts, self._publish, self._minions.accepted)
        self._salt: Any = None
        self._connected = False
        # What the daemon has yet to be told, and the minions that it has been told of.
        self._started: set[str] = set()
        self._finished: dict[str, list[str]] = {}
        self._lacking: list[str] = []
        self._accepted: set[str] | None = None
        self._roots: dict[str, bool] | None = None
        self._keys_due = 0.0
        # The keys that the daemon has been told of, and the minions whose keys may have changed.
        self._fingerprints: dict[str, str] = {}
        self._keys_to_check: set[str] = set()

    def run(self) -> None:
        """Work until the master's process has gone."""
        parent = os.getppid()
        for loop in (self._read_events, self._read_orders, self._compile):
            threading.Thread(target=_forever, args=(loop,), daemon=True).start()
        threading.Thread(target=git_config.keep_sending, args=(self._opts,), daemon=True).start()
        while os.getppid() == parent:
            with contextlib.suppress(queue.Empty):
                # Work that has piled up is reported together, but a busy bus must not starve that.
                for done in range(1000):
                    handle, args = self._work.get(block=not done, timeout=_TICK)
                    with _logged():
                        handle(*args)
            with _logged():
                self._tasks.advance()
            if self._connected:
                with _logged():
                    self._report()
        # Salt's exit handlers would wait for processes that are gone.
        os._exit(0)

    def _later(self, handle: Callable[..., None], *args: Any) -> None:
        self._work.put((handle, args))

    def _read_orders(self) -> None:
        try:
            connection = client.Connection(self._daemon)
        except (FileNotFoundError, ConnectionError):
            time.sleep(_RECONNECT)
            return
        with contextlib.closing(connection), contextlib.suppress(OSError):
            connection.send(wire.pack([client.VERSION, "engine.serve", {}]))
            kind, order = wire.unpack(connection.receive())
            if kind == "error":
                raise client.Failure(f"{order['message']}. {order.get('hint', '')}")
            self._later(self._on_link, True)
            try:
                while kind == "note":
                    if "try" in order or "lend" in order:
                        self._compiles.put(order)
                    elif order:
                        self._later(self._on_order, order)
                    kind, order = wire.unpack(connection.receive())
            finally:
                self._later(self._on_link, False)
        time.sleep(_RECONNECT)

    def _read_events(self) -> None:
        opts = copy.deepcopy(self._opts)
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=True) as bus:
            while True:
                event = bus.get_event(wait=5, full=True, auto_reconnect=True)
                if event and isinstance(event["data"], dict):
                    self._sort_event(event["tag"], event["data"])

    def _sort_event(self, tag: str, data: dict[str, Any]) -> None:
        minion = data.get("id")
        if not isinstance(minion, str):
            return
        if tag == f"salt/minion/{minion}/start":
            self._later(self._on_start, minion)
        elif tag in ("salt/key", "salt/auth"):
            self._later(self._on_key, minion, tag == "salt/auth")
        # A minion may send an event with any tag, but the master marks it as such.
        elif (
            tag == f"salt/job/{data.get('jid')}/ret/{minion}" and data.get("cmd") != "_minion_event"
        ):
            self._later(self._tasks.on_return, minion, data)

    def _compile(self) -> None:
        order = self._compiles.get()
        run = compiles.trial if "try" in order else compiles.answer_hand_backs
        job = order.get("try") or order["lend"]
        try:
            errors = run(self._opts, job)
        except Exception as error:  # another ext_pillar may raise anything
            errors = [f"{type(error).__name__}: {error}"]
        self._later(self._finished.update, {job["ticket"]: errors})

    def _on_link(self, connected: bool) -> None:
        self._connected, self._accepted, self._keys_due = connected, None, 0.0
        self._roots = None

    def _on_order(self, order: dict[str, Any]) -> None:
        if "start" in order:
            self._tasks.start(order["start"])
        elif "follow" in order:
            self._tasks.follow(order["follow"])
        elif "refresh" in order:
            self._publish(order["refresh"], "saltutil.refresh_pillar")

    def _on_start(self, minion: str) -> None:
        self._started.add(minion)
        self._tasks.heard.add(minion)
        self._on_key(minion, True)

    def _on_key(self, minion: str, only_if_new: bool) -> None:
        if minion in (self._accepted or ()):
            self._keys_to_check.add(minion)
        if not only_if_new or minion not in (self._accepted or ()):
            self._keys_due = min(self._keys_due, time.monotonic() + _TICK)

    def _publish(self, minions: list[str], function: str, *args: Any, **job: Any) -> Any:
        if self._salt is None:
            self._salt = salt.client.LocalClient(mopts=copy.deepcopy(self._opts), listen=False)
        return self._salt.run_job(minions, function, args, "list", timeout=_PUBLISH_TIMEOUT, **job)

    def _report(self) -> None:
        """Nothing is dropped until the daemon has it."""
        while self._tasks.returns:
            batch = results.batch(self._tasks.returns)
            self._tell(returns=batch)
            del self._tasks.returns[: len(batch)]
        # Before the trials' outcomes, since the daemon may then refresh at once.
        if (roots := _roots(self._opts)) != self._roots:
            self._tell(roots=roots)
            self._roots = roots
        if self._finished:
            self._tell(errands=self._finished)
            self._finished.clear()
        if time.monotonic() >= self._keys_due:
            self._report_keys()
        if self._keys_to_check:
            self._report_fingerprints(self._keys_to_check & (self._accepted or set()))
            self._keys_to_check.clear()
        with failures.taken(self._opts) as failed:
            if failed or self._started:
                self._tell(failed=failed, started=list(self._started))
                self._started.clear()

    def _report_keys(self) -> None:
        accepted = self._minions.accepted()
        if self._accepted is None:
            try:
                self._tell(options=compiles.master_options(self._opts))
            except client.Failure:
                raise
            except Exception:
                log.exception("pillard's engine can't read the master's options")
        if accepted != self._accepted:
            watched = self._accepted is not None
            new = accepted - (self._accepted or set())
            keys = self._minions.fingerprints(new)
            receipt = self._tell(accepted=sorted(accepted), watched=watched, keys=keys)
            self._lacking += receipt["lacking"]
            self._fingerprints.update(keys)
        while self._lacking:
            self._tell(grains=self._minions.grains(self._lacking[:_GRAINS_AT_ONCE]))
            del self._lacking[:_GRAINS_AT_ONCE]
        if self._accepted is None:
            others = len(self._opts["ext_pillar"]) > 1 or bool(self._opts.get("decrypt_pillar"))
            self._tell(ready=True, others=others)
        self._accepted, self._keys_due = accepted, time.monotonic() + _KEYS_EVERY

    def _report_fingerprints(self, minions: set[str]) -> None:
        """Tell the daemon of a key that was replaced between two looks at the list."""
        now = self._minions.fingerprints(minions).items()
        if changed := {minion: key for minion, key in now if self._fingerprints.get(minion) != key}:
            self._tell(keys=changed)
            self._fingerprints.update(changed)

    def _tell(self, **report: Any) -> Any:
        return client.call(self._daemon, "engine.report", report, retry=0)


def _roots(opts: Mapping[str, Any]) -> dict[str, bool]:
    """Say of each of the master's own pillar_roots whether it holds anything that is not hidden."""
    return {
        path: any(glob.iglob(os.path.join(glob.escape(path).replace("__env__", "*"), "*")))
        for paths in (opts.get("pillar_roots") or {}).values()
        for path in paths
    }


@contextlib.contextmanager
def _logged(pause: float = 0.0) -> Iterator[None]:
    try:
        yield
    except client.Failure as failure:
        log.warning("pillard's engine: %s", failure)
        time.sleep(pause)
    except Exception:
        log.exception("pillard's engine failed, and goes on")
        time.sleep(pause)


def _forever(step: Callable[[], None]) -> None:
    while True:
        with _logged(_REFUSED_PAUSE):
            step()
