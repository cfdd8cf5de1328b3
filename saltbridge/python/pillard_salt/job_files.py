"""The files in which the master's own jobs, such as orchestrations, leave arguments and results."""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Mapping
from typing import Any, Callable

import salt.payload

from . import client, encryption, masking

# Each is one msgpack value, under cachedir.
_FILES = re.compile(
    r"(?P<running>proc/[^/]+)"
    r"|(?P<result>sls\.p)"
    r"|(?P<rendered>(?!grains\.)[^/]+\.cache\.p)"
    r"|(?P<parallel>\d{20}(?:_\d+)?/[0-9a-f]{40})"
)


class JobFiles:
    """Stands between Salt and those files."""

    def __init__(self, opts: Mapping[str, Any]) -> None:
        self._opts = opts
        self._masker = masking.of(opts)
        self._cachedir = os.path.join(opts["cachedir"], "")

    def opened(self, path: Any, mode: str, file: Any) -> Any:
        """Return file, which Salt has just opened, or what Salt must use in its place."""
        if not isinstance(path, str) or not path.startswith(self._cachedir) or "b" not in mode:
            return file
        found = _FILES.fullmatch(path, len(self._cachedir))
        kind = found and found.lastgroup
        if kind and "w" in mode:
            return _Filtered(file, lambda data: getattr(self, f"_{kind}")(path, data))
        if kind == "parallel":
            with file:
                return io.BytesIO(encryption.decrypt(self._opts, file.read()))
        return file

    def _running(self, _path: str, data: bytes) -> bytes:
        return masking.packed(self._masker.masked_load(salt.payload.loads(data))[0])

    def _result(self, _path: str, data: bytes) -> bytes:
        try:
            return masking.packed(self._masker.masked(salt.payload.loads(data)))
        except client.Failure:
            return masking.packed([masking.WITHHELD])

    def _rendered(self, path: str, data: bytes) -> bytes:
        """A run with cache=True would apply masked states. Without the file it renders anew."""
        if self._masker.is_clean(salt.payload.loads(data)):
            return data
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        return b""

    def _parallel(self, _path: str, data: bytes) -> bytes:
        """This is how a parallel step's result reaches whoever runs it. Salt never deletes it."""
        return encryption.encrypt(self._opts, data)


class _Filtered(io.BytesIO):
    """Collects what is written, and passes it through change to a file when it is closed."""

    def __init__(self, file: Any, change: Callable[[bytes], bytes]) -> None:
        super().__init__()
        self._file, self._change = file, change

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            with self._file:
                self._file.write(data and self._change(data))
