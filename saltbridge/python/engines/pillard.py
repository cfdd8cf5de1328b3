"""Acts for pillard inside the master: runs its tasks, and refreshes minions' pillar."""

import os
import sys
from typing import Any

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import engine, shim

__opts__: dict


def __virtual__() -> Any:
    if __opts__.get("__role") != "master":
        return False, "pillard's engine runs on a master"
    # The master loads this before it listens, so the daemon knows to wait for the engine.
    shim.install(__opts__)
    engine.announce(__opts__)
    return True


def start() -> None:
    """Serve the daemon until the master stops."""
    engine.Engine(__opts__).run()
