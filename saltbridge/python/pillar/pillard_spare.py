"""Fails each pillar if pillard.py, beside this file, is missing or damaged.

Salt carries on without an external pillar that it can't load, and minions would run states
without their stored values. It looks at this file only if it has not found one named pillard.
"""

__virtualname__ = "pillard"


def __virtual__() -> str:
    return __virtualname__


def ext_pillar(*_args: object, **_kwargs: object) -> dict:
    """Raise, which puts the message in the pillar's _errors."""
    raise ImportError("pillar/pillard.py does not load. Run 'pillarctl setup' again on the master.")
