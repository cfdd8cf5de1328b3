"""The master's accepted minions, and the grains that it has cached for them."""

from __future__ import annotations

import contextlib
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


class Roster:
    """Reads the master's keys and cache anew on each call."""

    def __init__(self, opts: Any) -> None:
        self._keys = salt.utils.minions.CkMinions(opts)
        self._cache = salt.cache.factory(opts)

    def accepted(self) -> set[str]:
        """The minions whose keys are accepted."""
        return set(self._keys.check_minions("*")["minions"])

    def grains(self, minions: list[str]) -> dict[str, bytes]:
        """Packed grains, for those of minions that have any."""
        packed = {}
        for minion in minions:
            # One damaged entry must not hide the rest. Its minion's next request replaces it.
            with contextlib.suppress(Exception):
                if grains := cached_grains(self._cache, minion):
                    packed[minion] = wire.pack(grains, [])
        return packed
