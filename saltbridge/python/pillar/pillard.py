"""Pillar from pillard. Salt runs this file on every request, so the code is in pillard_salt.

Salt would carry on without a module that fails to load, so nothing here can.
"""

import os
import sys

try:  # noqa: SIM105 - quicker than contextlib
    # Salt copies the master's options for a module that lacks this, which is most of the step.
    from salt.loader.dunder import __opts__  # noqa: F401
except ImportError:  # early 3006
    pass


def ext_pillar(minion_id: str, pillar: dict, *args: object, **_kwargs: object) -> dict:
    """Ask the daemon for the minion's pillar."""
    if "pillard_salt" not in sys.modules:
        sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    try:
        from pillard_salt import shim
    except ImportError as error:
        raise ImportError(f"{error}. Run 'pillarctl setup' again on the master.") from None
    salt = {name: globals()[name] for name in ("__opts__", "__grains__", "__context__")}
    salt = {name: item.value() if hasattr(item, "value") else item for name, item in salt.items()}
    shim.ext_pillar(minion_id, pillar, args, salt)
    return {}
