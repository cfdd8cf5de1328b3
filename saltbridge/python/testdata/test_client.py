"""The client against a daemon that misbehaves on cue."""

import contextlib
import datetime
import os
import socket
import struct
import tempfile
import threading
import time
import unittest
from collections import OrderedDict
from unittest import mock

from pillard_salt import client, wire


class Peer:
    def __init__(self, connection):
        self.connection = connection

    def read(self):
        head = self.connection.recv(4, socket.MSG_WAITALL)
        if not head:
            return None
        return wire.unpack(self.connection.recv(struct.unpack(">I", head)[0], socket.MSG_WAITALL))

    def write(self, *frame):
        body = wire.pack(list(frame))
        self.connection.sendall(struct.pack(">I", len(body)) + body)

    def echo(self):
        while request := self.read():
            self.write("note", {})
            self.write("ok", request[2])

    def ask(self, what):
        self.write("ask", ["run", what])
        return self.read()


class ClientTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.opts = {"pillard.socket": f"{folder.name}/s", "pillard.retry": 20}
        self.accepted = 0

    def serve(self, *scripts):
        """Give each connection the next script."""
        listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(listener.close)
        listener.bind(self.opts["pillard.socket"])
        listener.listen()

        def run(script, connection):
            with connection, contextlib.suppress(OSError):
                script(Peer(connection))

        def accept():
            for script in scripts:
                connection, _ = listener.accept()
                self.accepted += 1
                threading.Thread(target=run, args=(script, connection), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def call(self, **kwargs):
        return client.call(self.opts, "echo", {"a": 1}, **kwargs)

    def test_a_connection_is_kept(self):
        self.serve(Peer.echo)
        self.assertEqual([self.call(), self.call()], [{"a": 1}] * 2)
        self.assertEqual(self.accepted, 1)

    def test_a_forked_worker_has_its_own_connection(self):
        self.serve(Peer.echo, Peer.echo)
        self.call()
        if (pid := os.fork()) == 0:
            try:
                os._exit(self.call() != {"a": 1})
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(pid, 0)[1], 0)
        self.assertEqual(self.call(), {"a": 1})
        self.assertEqual(self.accepted, 2)

    def test_a_late_daemon_is_waited_for(self):
        threading.Timer(0.2, self.serve, [Peer.echo]).start()
        self.assertEqual(self.call(), {"a": 1})

    def test_a_stale_connection_is_replaced_even_without_retry(self):
        self.serve(lambda peer: peer.write("ok", peer.read()[2]), Peer.echo)
        self.call()
        self.assertEqual(self.call(retry=0), {"a": 1})

    def test_no_daemon_says_how_to_start_one(self):
        with self.assertRaisesRegex(client.Failure, "can't reach pillard at .*systemctl start"):
            self.call(retry=0.1)

    def test_a_silent_daemon_times_out_and_its_late_answer_is_never_read(self):
        def late(peer):
            peer.read()
            time.sleep(0.3)
            peer.write("ok", "for the first caller")

        self.serve(late, Peer.echo)
        self.opts["pillard.timeout"] = 0.1
        with self.assertRaisesRegex(client.Failure, "did not answer in 0.1 s"):
            self.call()
        self.opts["pillard.timeout"] = 20
        self.assertEqual(self.call(), {"a": 1})

    def test_a_kept_connection_takes_each_calls_timeout(self):
        def slow_second(peer):
            peer.write("ok", peer.read()[2])
            time.sleep(1.2)
            peer.echo()

        self.serve(slow_second)
        self.call(timeout=1)
        self.assertEqual(self.call(), {"a": 1})

    def test_an_error_carries_its_hint(self):
        self.serve(
            lambda peer: peer.read() and peer.write("error", {"message": "no", "hint": "so"})
        )
        with self.assertRaisesRegex(client.Failure, "^no; hint: so$"):
            self.call()

    def test_a_restart_does_not_repeat_a_hand_back(self):
        ran = []

        def whole(peer):
            peer.read()
            peer.write("ok", [peer.ask("a"), peer.ask("a")])

        self.serve(lambda peer: peer.read() and peer.ask("a"), whole)
        result = self.call(answer=lambda _, what: ran.append(what) or len(ran))
        self.assertEqual(result, [["ok", 1], ["ok", 2]])

    def test_other_hand_backs_after_a_restart_fail_the_call(self):
        ran = []
        self.serve(lambda p: p.read() and p.ask("a"), lambda p: p.read() and p.ask("b"))
        with self.assertRaisesRegex(client.Failure, "restarted"):
            self.call(answer=lambda _, what: ran.append(what))
        self.assertEqual(ran, ["a"])

    def test_a_hand_back_may_call_the_daemon(self):
        self.serve(lambda peer: peer.read() and peer.write(*peer.ask("a")), Peer.echo)
        self.assertEqual(self.call(answer=lambda *_: self.call()), {"a": 1})

    def test_nothing_is_sent_to_a_stranger(self):
        heard, done = [], threading.Event()
        self.serve(lambda peer: (heard.append(peer.read()), done.set()), Peer.echo)
        stranger = struct.pack("iII", 1, 54321, 54321)
        with mock.patch.object(socket.socket, "getsockopt", return_value=stranger):
            with self.assertRaisesRegex(client.Failure, "add 'pillard.user: 54321'"):
                self.call()
            done.wait(20)
            self.assertEqual(heard, [None])
            self.opts["pillard.user"] = 54321
            self.assertEqual(self.call(), {"a": 1})


class WireTest(unittest.TestCase):
    def test_values_come_back_as_they_went(self):
        value = {2: b"\xff", None: (1, (2,)), (1,): [2**64, -(2**70), 1.5], "b": 1, "a": True}
        self.assertEqual(repr(wire.unpack(wire.pack(OrderedDict(value)))), repr(value))

    def test_other_types_are_refused_or_stood_in_for(self):
        value, opaque = {"at": (datetime.date(2020, 1, 2),)}, []
        with self.assertRaisesRegex(TypeError, "date"):
            wire.pack(value)
        self.assertEqual(wire.unpack(wire.pack(value, opaque), opaque), value)
