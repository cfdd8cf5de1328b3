"""Calls to the daemon, over connections that a process keeps.

Nothing is sent until the other end is known to belong to a trusted user.
"""

from __future__ import annotations

import os
import pwd
import socket
import struct
import time
from collections.abc import Iterator, Mapping
from typing import Any, Callable

from . import wire

VERSION = 1
DEFAULT_SOCKET = "/run/pillard/pillard.sock"
# Longer than the daemon lets a request render, and shorter than a minion waits.
DEFAULT_TIMEOUT = 40.0
DEFAULT_RETRY = 5.0

_LENGTH = struct.Struct(">I")
_CREDENTIALS = struct.Struct("iII")
_FIRST_READ = 1 << 16
_PAUSE = 0.05

Answerer = Callable[[str, Any], Any]


class Failure(Exception):
    """A call gave no result. The text says what to do, and holds no value."""

    # The daemon's code for the error, if it gave one.
    code = ""


class Connection:
    """One connection, for one call at a time."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self.set_timeout(opts.get("pillard.timeout", DEFAULT_TIMEOUT))
            self._socket.connect(socket_path(opts))
            self._check_owner(opts)
        except BaseException:
            self._socket.close()
            raise
        self._reader = self._socket.makefile("rb", _FIRST_READ)

    def _check_owner(self, opts: Mapping[str, Any]) -> None:
        packed = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        _, uid, _ = _CREDENTIALS.unpack(packed)
        if uid not in (0, os.geteuid()) and uid != _uid(opts.get("pillard.user", "pillard")):
            raise Failure(
                f"{socket_path(opts)} is served by user {uid}, whom this master does not trust. "
                f"If pillard runs as that user, add 'pillard.user: {uid}' to the master's config."
            )

    def set_timeout(self, seconds: float | None) -> None:
        """Bound each wait for the daemon."""
        self._socket.settimeout(seconds)

    def send(self, body: bytes) -> None:
        """Write one frame."""
        self._socket.sendall(_LENGTH.pack(len(body)) + body, socket.MSG_NOSIGNAL)

    def receive(self) -> bytes:
        """Read one frame."""
        (size,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return self._read(size)

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise ConnectionResetError(0, "it closed the connection")
        return data

    def close(self) -> None:
        """Let go of the socket. A parent or child that shares it is not affected."""
        self._reader.close()
        self._socket.close()


# A call takes its connection off the list, so that another thread, or a compile
# that a hand-back starts, opens one of its own.
_idle: dict[str, list[Connection]] = {}


def _drop_inherited() -> None:
    for connections in _idle.values():
        while connections:
            connections.pop().close()


os.register_at_fork(after_in_child=_drop_inherited)


def socket_path(opts: Mapping[str, Any]) -> str:
    """Where the master's config says that the daemon listens."""
    path: str = opts.get("pillard.socket", DEFAULT_SOCKET)
    return path


def address(opts: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say which daemon to call, without the waits that are for pillars."""
    return {key: opts[key] for key in ("pillard.socket", "pillard.user") if key in opts}


def _uid(user: str | int) -> int | None:
    try:
        return user if isinstance(user, int) else pwd.getpwnam(user).pw_uid
    except KeyError:
        return None


class _HandBacks:
    """Answers a call's asks, each at most once however often the call is tried."""

    def __init__(self, answer: Answerer | None, opaque: list[Any] | None) -> None:
        self._answer = answer
        self._opaque = opaque
        self._answered: list[tuple[bytes, bytes]] = []
        self._replay: Iterator[tuple[bytes, bytes]] = iter(())

    def rewind(self) -> None:
        self._replay = iter(self._answered[:])

    def reply(self, frame: bytes, op: str, args: Any) -> bytes:
        for asked, reply in self._replay:
            if asked != frame:
                raise Failure("pillard restarted while Salt rendered a file for it. Try again.")
            return reply
        try:
            if self._answer is None:
                raise Failure("this call takes no hand-backs")
            reply = wire.pack(["ok", self._answer(op, args)], self._opaque)
        except Exception as error:  # a template may raise anything
            reply = wire.pack(["error", {"message": str(error) or type(error).__name__}])
        self._answered.append((frame, reply))
        return reply


def call(
    opts: Mapping[str, Any],
    op: str,
    args: dict[str, Any],
    *,
    answer: Answerer | None = None,
    opaque: list[Any] | None = None,
    retry: float | None = None,
    timeout: float | None = None,
) -> Any:
    """Return the result of an operation that is safe to send twice, or raise Failure.

    While the daemon is away, it is tried again for `retry` seconds. That and
    `timeout` default to the master's settings.
    """
    path = socket_path(opts)
    idle = _idle.setdefault(path, [])
    request = wire.pack([VERSION, op, args])
    hand_backs = _HandBacks(answer, opaque)
    timeout = timeout or opts.get("pillard.timeout", DEFAULT_TIMEOUT)
    deadline = None
    while True:
        try:
            connection, kept = idle.pop(), True
        except IndexError:
            connection, kept = None, False
        try:
            connection = connection or Connection(opts)
            connection.set_timeout(timeout)
            kind, body = _exchange(connection, request, hand_backs, opaque)
            break
        except socket.timeout:
            raise Failure(
                f"pillard did not answer in {timeout:g} s. "
                "See 'journalctl -u pillard' on the master."
            ) from None
        except PermissionError:
            raise Failure(
                f"the master's user may not open {path}. Check its mode, and its directory's."
            ) from None
        except OSError as error:
            if deadline is None:
                patience = opts.get("pillard.retry", DEFAULT_RETRY) if retry is None else retry
                deadline = time.monotonic() + patience
            # A kept connection may only be left from before a restart.
            if not kept:
                if time.monotonic() >= deadline:
                    raise Failure(
                        f"can't reach pillard at {path}: {error.strerror or error}. Start it on "
                        "the master with 'systemctl start pillard', then refresh the pillar."
                    ) from None
                time.sleep(_PAUSE)
            hand_backs.rewind()
    idle.append(connection)
    if kind != "ok":
        failure = Failure("; hint: ".join(filter(None, (body.get("message"), body.get("hint")))))
        failure.code = body.get("code", "")
        raise failure
    return body


def _exchange(
    connection: Connection, request: bytes, hand_backs: _HandBacks, opaque: list[Any] | None
) -> tuple[str, Any]:
    """Run one call to its last frame. A connection left in mid-call is closed."""
    try:
        connection.send(request)
        while True:
            frame = connection.receive()
            kind, body = wire.unpack(frame, opaque)
            if kind == "ask":
                connection.send(hand_backs.reply(frame, *body))
            elif kind != "note":
                return kind, body
    except BaseException:
        connection.close()
        raise
