"""The cache driver that pillard.cache names, with the secrets left out of each pillar."""

import os
import sys
from typing import Any, Callable

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import minion_data, protection, shim

__opts__: dict


def __virtual__() -> Any:
    protection.install(__opts__)
    shim.install(__opts__)
    functions = minion_data.functions(__opts__)
    globals().update({name: _forward(name) for name in functions})
    return bool(functions), "pillard.cache names no cache driver that loads"


def _forward(name: str) -> Callable:
    return lambda *args, driver, **kwargs: driver.call(name, *args, **kwargs)


def init_kwargs(kwargs: dict) -> dict:
    """Give each of Salt's Cache objects a driver, which Salt passes to every function."""
    return {"driver": minion_data.Driver(__opts__, kwargs)}


def store(*args: Any, driver: minion_data.Driver, **kwargs: Any) -> Any:
    """Store data under a key of a bank."""
    return driver.store(*args, **kwargs)


def flush(*args: Any, driver: minion_data.Driver, **kwargs: Any) -> Any:
    """Remove a key, or a whole bank."""
    return driver.flush(*args, **kwargs)
