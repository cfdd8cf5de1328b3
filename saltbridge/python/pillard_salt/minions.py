"""The master's accepted minions, and the grains that it has cached for them."""

from __future__ import annotations

import contextlib
import hashlib
import pathlib
from typing import Any

import salt.cache
import salt.utils.minions
import salt.version

from . import wire


def cached_grains(cache: Any, minion: str) -> Any:
    """A minion's grains as the master last saw them, or nothing."""
    if salt.version.__version_info__[0] >= 3008:
        return cache.fetch("grains", minion)
    return (cache.fetch(f"minions/{minion}", "data") or {}).get("grains")


class Minions:
    """Reads the master's keys and cache anew on each call."""

    def __init__(self, opts: Any) -> None:
        self._opts = opts
        self._keys = salt.utils.minions.CkMinions(opts)
        self._cache = salt.cache.factory(opts)

    def accepted(self) -> set[str]:
        """The minions whose keys are accepted."""
        return set(self._keys.check_minions("*")["minions"])

    def fingerprints(self, minions: set[str]) -> dict[str, str]:
        """A digest of each minion's public key, unless it has just been deleted."""
        opts, keys = self._opts, None
        if driver := opts.get("keys.cache_driver"):
            keys = salt.cache.Cache(opts, driver=driver)
        directory = opts.get("cluster_id") and opts.get("cluster_pki_dir") or opts["pki_dir"]
        found = {}
        for minion in minions:
            with contextlib.suppress(Exception):
                path = pathlib.Path(directory, "minions", minion)
                if text := keys.fetch("keys", minion)["pub"] if keys else path.read_text():
                    # Releases differ in the space that they keep around a key.
                    found[minion] = hashlib.sha256("".join(text.split()).encode()).hexdigest()
        return found

    def grains(self, minions: list[str]) -> dict[str, bytes]:
        """Packed grains, for those of minions that have any."""
        packed = {}
        for minion in minions:
            # One damaged entry must not hide the rest. Its minion's next request replaces it.
            with contextlib.suppress(Exception):
                if grains := cached_grains(self._cache, minion):
                    packed[minion] = wire.pack(grains, [])
        return packed
