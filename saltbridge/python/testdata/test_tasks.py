"""How the engine follows a task, against a clock and a master that only take notes."""

import datetime
import unittest
from unittest import mock

from pillard_salt import masking, results, tasks, wire

JOB = {"task": "T", "jid": "1", "state": "app", "saltenv": "", "test": False, "minions": ["a", "b"]}
DONE = {"jid": "1", "retcode": 0, "return": {"test_|-x_|-x_|-nop": {"result": True}}}


class FollowTest(unittest.TestCase):
    def setUp(self):
        self.now, self.published, self.cached, self.failure = 1000.0, [], {}, None
        patch = mock.patch.object(tasks.time, "monotonic", lambda: self.now)
        patch.start()
        self.addCleanup(patch.stop)
        self.tasks = tasks.Tasks({"master_job_cache": "c"}, self.publish, lambda: {"a", "b"})
        self.tasks._returners = {"c.get_jid": lambda jid: self.cached}

    def publish(self, minions, function, *args, **job):
        self.published.append((function, minions))
        if self.failure:
            raise self.failure
        return {"jid": "2"}

    def wait(self, seconds, **running):
        """Let time pass, while some minions say whether they run the job."""
        for _ in range(seconds):
            self.now += 1
            before = len(self.published)
            self.tasks.advance()
            if any(function == "saltutil.find_job" for function, _ in self.published[before:]):
                for minion, runs in running.items():
                    answer = {"fun": "saltutil.find_job", "fun_args": ["1"], "return": runs}
                    self.tasks.on_return(minion, {"jid": "2", **answer})

    def statuses(self):
        return {each["minion"]: each["status"] for each in self.tasks.returns}

    def applied(self):
        return [minions for function, minions in self.published if function == "state.apply"]

    def test_a_young_master_waits_for_its_minions_but_not_for_ever(self):
        self.tasks.start(JOB)
        self.tasks.on_return("a", {"jid": "2"})
        self.wait(20)
        self.assertEqual({("test.ping", "b")}, {(f, *m) for f, m in self.published})
        self.wait(15)
        self.assertEqual([["a", "b"]], self.applied())

    def test_a_silent_minion_is_given_up_and_a_busy_one_is_not(self):
        self.wait(200)
        self.tasks.start(JOB)
        self.wait(15, a=True)
        self.assertEqual({}, self.statuses())
        self.wait(3000, a=True)
        self.assertEqual({"b": "no answer"}, self.statuses())
        self.tasks.on_return("a", DONE)
        self.tasks.on_return("b", DONE)
        self.assertEqual({"a": "succeeded", "b": "no answer"}, self.statuses())
        self.assertEqual([["a", "b"]], self.applied())

    def test_a_followed_task_is_never_published_and_always_ends(self):
        self.tasks.follow(JOB)
        self.tasks.follow(JOB)
        self.wait(10, a=False, b=False)
        self.cached = {"a": DONE}
        self.wait(20, a=False, b=False)
        self.assertEqual({"a": "succeeded", "b": "no answer"}, self.statuses())
        self.assertEqual([], self.applied())

    def test_a_publish_that_fails_is_not_repeated(self):
        self.wait(200)
        self.failure = OSError("timed out")
        self.tasks.start(JOB)
        with self.assertLogs(tasks.log):
            self.wait(60)
        self.assertEqual([["a", "b"]], self.applied())
        self.assertEqual({"a": "no answer", "b": "no answer"}, self.statuses())


class ResultTest(unittest.TestCase):
    def test_status(self):
        failed = {"test_|-x_|-x_|-fail": {"result": False}}
        for data, status in [
            (DONE, "succeeded"),
            ({"return": failed, "retcode": 2}, "failed"),
            ({"return": failed}, "failed"),
            ({"return": failed, "retcode": 0}, "succeeded"),
            ({"return": ["No matching sls found"], "retcode": 1}, "failed"),
            ({"return": "a traceback", "retcode": 0}, "failed"),
            ({"return": masking.WITHHELD, "retcode": 0}, "succeeded"),
            ({"return": masking.WITHHELD}, "failed"),
            ({}, "failed"),
        ]:
            self.assertEqual(status, results.of(data)["status"], data)

    def test_whatever_a_minion_returns_fits_a_frame(self):
        loop = []
        loop.append(loop)
        odd = {"changes": {1: datetime.date.min, "\ud800": loop}, "duration": float("nan")}
        large = {str(i): {"comment": "x" * (1 << 20)} for i in range(20)}
        returns = [results.of({"return": r}) for r in ({"": odd}, large, b"\xff", None)]
        self.assertEqual(4, len(results.batch(returns)))
        self.assertLess(len(wire.pack(returns)), 10_000)
