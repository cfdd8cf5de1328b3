"""Salt's own git_pillar runner, which also has pillard fetch the remotes that it serves."""

import os
import sys
from typing import Any

import salt.runners.git_pillar
import salt.utils.functools

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

__opts__: dict

_update = salt.utils.functools.namespaced_function(salt.runners.git_pillar.update, globals())


def update(branch: Any = None, repo: Any = None) -> Any:
    """Fetch one or all remotes, and return once requests see the result."""
    results = _update(branch=branch, repo=repo)
    if __opts__.get("pillard.git"):
        from pillard_salt import git_config

        git_config.fetch(__opts__, results, branch, repo)
    return results


update.__doc__ = _update.__doc__
