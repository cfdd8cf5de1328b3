"""The job cache that pillard.job_cache names, with known secrets masked in what it writes."""

import os
import sys
from typing import Any, Callable

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import job_cache, shim

__opts__: dict
__salt__: Any


def __virtual__() -> Any:
    shim.install(__opts__)
    functions = job_cache.of(__opts__, __salt__).functions()
    globals().update({name: _forward(name) for name in functions})
    return bool(functions), "pillard.job_cache names no returner that loads"


def _forward(name: str) -> Callable:
    return lambda *args, **kwargs: job_cache.of(__opts__, __salt__).call(name, *args, **kwargs)
