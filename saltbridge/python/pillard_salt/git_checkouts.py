"""Puts commits on the master's disk, for the work that the daemon hands back.

A commit's directory appears whole and never changes. Its files are hard links to one copy of
each content, so a new commit costs only the files that changed.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from typing import Any

# What has not been used for this many seconds is removed when a new commit arrives.
_KEEP = 600


class Checkouts:
    """The directory of commits in a master's cache."""

    def __init__(self, cachedir: str) -> None:
        self._top = os.path.join(cachedir, "pillard_git")
        self._files = os.path.join(self._top, "files")

    def answer(self, args: dict[str, Any]) -> dict[str, Any]:
        """Give the path of a remote's root, or else the indexes of the items that are missing."""
        for content, executable, data in args.get("files", ()):
            self._keep(content, executable, data)
        commit = os.path.join(self._top, args["commit"])
        if not _touch(commit):
            if args.get("items") is None:
                return {}
            if missing := self._missing(args["items"]):
                return {"missing": missing}
            self._check_out(commit, args["items"])
            self._tidy()
        root = os.path.normpath(os.path.join(commit, args["root"]))
        return {"path": self._mount(root, args["mountpoint"]) if args["mountpoint"] else root}

    def _keep(self, content: str, executable: bool, data: bytes | None) -> None:
        with self._made(os.path.join(self._files, content)) as path:
            if data is None:
                # The daemon refuses to read it. A broken link says so.
                os.symlink("refused", path)
                return
            with open(
                os.open(path, os.O_WRONLY | os.O_CREAT, 0o500 if executable else 0o400), "wb"
            ) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())

    def _missing(self, items: list[Any]) -> list[int]:
        os.makedirs(self._top, 0o700, exist_ok=True)
        os.makedirs(self._files, exist_ok=True)
        have = set(os.listdir(self._files))
        return [
            *{
                item[1]: n for n, item in enumerate(items) if item[1] and item[1] not in have
            }.values()
        ]

    def _check_out(self, commit: str, items: list[Any]) -> None:
        with self._made(commit) as top:
            os.mkdir(top)
            for name, content, target in items:
                path, kept = (
                    os.path.join(top, os.fsdecode(name)),
                    os.path.join(self._files, content),
                )
                if target:
                    os.symlink(os.fsdecode(target), path)
                elif not content:
                    os.mkdir(path)
                elif not os.path.islink(kept):
                    _link(kept, path)

    def _mount(self, root: str, mountpoint: str) -> str:
        name = hashlib.sha256(repr([root, mountpoint]).encode()).hexdigest()
        links = os.path.join(self._top, f"mount-{name}")
        if not _touch(links):
            with self._made(links) as top:
                os.makedirs(os.path.dirname(os.path.join(top, mountpoint)))
                os.symlink(root, os.path.join(top, mountpoint))
        return links

    @contextlib.contextmanager
    def _made(self, final: str) -> Iterator[str]:
        """Yield a path at which to make something, then move that into place in one step."""
        with tempfile.TemporaryDirectory(dir=self._top) as scratch:
            path = os.path.join(scratch, "new")
            yield path
            try:
                os.rename(path, final)
            except OSError:
                if not os.path.isdir(final):  # Otherwise another worker was quicker.
                    raise

    def _tidy(self) -> None:
        before = time.time() - _KEEP
        # Other workers may be doing the same.
        with contextlib.suppress(FileNotFoundError):
            for entry in list(os.scandir(self._top)):
                if entry.path != self._files and entry.stat().st_mtime < before:
                    with tempfile.TemporaryDirectory(dir=self._top) as scratch:
                        os.rename(entry.path, os.path.join(scratch, "old"))
            for entry in list(os.scandir(self._files)):
                stat = entry.stat(follow_symlinks=False)
                if stat.st_nlink == 1 and stat.st_ctime < before:
                    os.unlink(entry.path)


def _touch(path: str) -> bool:
    """Mark a directory as in use, and say whether it is there."""
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


def _link(source: str, path: str) -> None:
    """Copy a file that can have no more links, as the empty file of a large tree may."""
    try:
        os.link(source, path)
    except OSError:
        shutil.copy(source, path)
