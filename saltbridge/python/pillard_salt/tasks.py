"""Publishes each task once, and finds out what became of it on each minion.

A job holds the task's ID and none of its parameters.
"""

from __future__ import annotations

import dataclasses
import logging
import time
from collections.abc import Callable
from typing import Any

import salt.minion

from . import request, results

log = logging.getLogger(__name__)

# A minion misses what is published before it has found a restarted master. So
# in the master's first minutes, a task waits a while for its minions to answer a ping.
_YOUNG = 120.0
_GATHER = 30.0
_PING_EVERY = 1.5
# Minions without a result are asked whether they still run the job, less often as it ages.
_FIRST_CHECK = 5.0
_LAST_CHECK = 30.0
# This many checks in a row decide. One that has begun may be restarting, or finding the master.
_SILENT = 4
_SILENT_ONCE_BEGUN = 10
_IDLE = 3


@dataclasses.dataclass
class _Progress:
    """What is known of a minion that has no result yet."""

    begun: bool
    # How many checks in a row it has not answered, or answered that the job is not running.
    silent: int = 0
    idle: int = 0


@dataclasses.dataclass
class _Task:
    job: dict[str, Any]
    waiting: dict[str, _Progress]
    published: bool
    since: float
    due: float = 0.0


class Tasks:
    """The tasks that this engine follows. What it has learnt is in `returns`."""

    def __init__(
        self, opts: Any, publish: Callable[..., Any], accepted: Callable[[], set[str]]
    ) -> None:
        self.returns: list[dict[str, Any]] = []
        # The minions that have reached this master since it started.
        self.heard: set[str] = set()
        self._opts = opts
        self._publish = publish
        self._accepted = accepted
        self._young_until = time.monotonic() + _YOUNG
        self._tasks: dict[str, _Task] = {}
        self._returners: Any = None

    def start(self, job: dict[str, Any]) -> None:
        """Take on a task that no one has published."""
        task = self._add(job, published=False)
        for minion in sorted(task.waiting.keys() - self._accepted()):
            self._give_up(task, minion, "the master has accepted no key of this minion")

    def follow(self, job: dict[str, Any]) -> None:
        """Take on a task that may have been published, and so must not be."""
        if job["jid"] not in self._tasks:
            task = self._add(job, published=True)
            task.due = task.since + _FIRST_CHECK
            self._read_job_cache(task)

    def _add(self, job: dict[str, Any], *, published: bool) -> _Task:
        waiting = {minion: _Progress(begun=published) for minion in job["minions"] or ()}
        task = self._tasks[job["jid"]] = _Task(job, waiting, published, time.monotonic())
        return task

    def on_return(self, minion: str, data: dict[str, Any]) -> None:
        """Learn from any job's return."""
        self.heard.add(minion)
        checked = data.get("fun") == "saltutil.find_job" and data.get("fun_args")
        task = self._tasks.get(str(checked[0] if checked else data["jid"]))
        if task is None or minion not in task.waiting:
            return
        if checked:
            progress, running = task.waiting[minion], bool(data.get("return"))
            progress.begun, progress.silent = progress.begun or running, 0
            progress.idle = 0 if running else progress.idle + 1
        else:
            self._finish(task, minion, results.of(data))

    def advance(self) -> None:
        """Publish and check what is due."""
        for jid, task in list(self._tasks.items()):
            if task.waiting and not task.published:
                self._gather(task)
            elif task.waiting and time.monotonic() >= task.due:
                self._check(task)
            if not task.waiting:
                del self._tasks[jid]

    def _gather(self, task: _Task) -> None:
        now, unheard = time.monotonic(), sorted(task.waiting.keys() - self.heard)
        if not unheard or now > min(self._young_until, task.since + _GATHER):
            self._apply(task)
        elif now >= task.due:
            task.due = now + _PING_EVERY
            self._ask(unheard, "test.ping")

    def _apply(self, task: _Task) -> None:
        job = task.job
        options = {"pillar": {request.TASK_KEY: job["task"]}}
        options.update({name: job[name] for name in ("test", "saltenv") if job[name]})
        task.published, task.since = True, time.monotonic()
        minions = sorted(task.waiting)
        try:
            refused = not self._publish(
                minions, "state.apply", job["state"], kwarg=options, jid=job["jid"]
            )
        except Exception as error:
            # It may have gone out all the same. The checks will tell.
            log.error("pillard's engine may not have published job %s: %s", job["jid"], error)
            refused = False
        for minion in minions if refused else ():
            self._give_up(task, minion, "the master did not publish the job; see its log")
        task.due = time.monotonic() + _FIRST_CHECK

    def _check(self, task: _Task) -> None:
        now = time.monotonic()
        task.due = now + min(max(_FIRST_CHECK, (now - task.since) / 10), _LAST_CHECK)
        lost = {}
        for minion, progress in task.waiting.items():
            if progress.idle >= _IDLE:
                lost[minion] = "the minion is not running the job, and its result has not come"
            elif progress.silent >= (_SILENT_ONCE_BEGUN if progress.begun else _SILENT):
                lost[minion] = "the minion does not answer"
            progress.silent += 1
        if lost:
            self._read_job_cache(task)
        for minion in lost.keys() & task.waiting.keys():
            self._give_up(task, minion, lost[minion])
        if task.waiting:
            self._ask(sorted(task.waiting), "saltutil.find_job", task.job["jid"])

    def _ask(self, minions: list[str], function: str, *args: Any) -> None:
        try:
            self._publish(minions, function, *args)
        except Exception as error:  # a master that is starting raises several kinds
            log.warning("pillard's engine can't publish %s: %s", function, error)

    def _read_job_cache(self, task: _Task) -> None:
        """Find the results that came while no engine listened."""
        try:
            if self._returners is None:
                self._returners = salt.minion.MasterMinion(
                    self._opts, states=False, rend=False, matcher=False
                ).returners
            cached = self._returners[f"{self._opts['master_job_cache']}.get_jid"](task.job["jid"])
        except Exception as error:  # a returner may raise anything
            log.warning("pillard's engine can't read the job cache: %s", error)
            return
        for minion in sorted(task.waiting.keys() & (cached or {}).keys()):
            self._finish(task, minion, results.of(cached[minion]))

    def _give_up(self, task: _Task, minion: str, why: str) -> None:
        self._finish(task, minion, {"status": "no answer", "messages": [why]})

    def _finish(self, task: _Task, minion: str, result: dict[str, Any]) -> None:
        del task.waiting[minion]
        self.returns.append({"task": task.job["task"], "minion": minion, **result})
