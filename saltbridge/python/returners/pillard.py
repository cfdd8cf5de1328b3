"""The job cache that pillard.job_cache names, with known secrets masked in what it writes."""

import os
import sys
from typing import Any, Callable

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import job_cache, protection, shim

__opts__: dict
__salt__: Any


def __virtual__() -> Any:
    protection.install(__opts__)
    shim.install(__opts__)
    functions = job_cache.functions(__opts__, __salt__.loader())
    globals().update({name: _forward(name) for name in functions})
    return bool(functions), "pillard.job_cache names no returner that loads"


def _forward(name: str) -> Callable:
    def forward(*args: Any, **kwargs: Any) -> Any:
        # The wrapped returner is in the same loader, so it gets all that it would have got.
        return job_cache.call(__opts__, __salt__.loader(), name, args, kwargs)

    return forward
