"""Encrypts what Salt writes to its cache in order to read it back whole.

The key is kept with the master's own keys, so such jobs go on while the daemon is away.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any

_KEY_FILE = "pillard_jobs.key"


def encrypt(opts: Mapping[str, Any], data: bytes) -> bytes:
    """Encrypt and sign data. May raise OSError."""
    encrypted: bytes = _cipher(opts).encrypt(data)
    return encrypted


def decrypt(opts: Mapping[str, Any], data: bytes) -> bytes:
    """Undo encrypt. May raise OSError, or Salt's AuthenticationError if the key was replaced."""
    plain: bytes = _cipher(opts).decrypt(data)
    return plain


def _cipher(opts: Mapping[str, Any]) -> Any:
    from salt.crypt import Crypticle  # Most commands never need it.

    # The masters of a cluster may share their cache.
    path = os.path.join(opts.get("cluster_pki_dir") or opts["pki_dir"], _KEY_FILE)
    if not os.path.exists(path):
        _create(path, Crypticle.generate_key_string())
    with open(path, encoding="ascii") as file:
        return Crypticle(opts, file.read())


def _create(path: str, key: str) -> None:
    """Write the key whole, unless another process is first. Root leaves it to the master's user."""
    directory = os.path.dirname(path)
    with tempfile.NamedTemporaryFile("w", dir=directory) as file:
        file.write(key)
        file.flush()
        if os.geteuid() == 0:
            owner = os.stat(directory)
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        os.fsync(file.fileno())
        with contextlib.suppress(FileExistsError):
            os.link(file.name, path)
