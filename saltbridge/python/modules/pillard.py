"""pillard's function for SLS files. The code is in pillard_salt, which a process imports once."""

import os
import sys


def ref(*args: object, **kwargs: object) -> str:
    """Stand for a key's final value in the minion's pillar, or for a value of a set.

    It works only in pillar files on the master:

        {{ salt['pillard.ref'](KEY, set=NAME, default=VALUE, urlencode=True) }}
    """
    if "pillard_salt" not in sys.modules:
        sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    from pillard_salt import shim

    if not hasattr(shim, "install"):
        # The modules of the first release would send the placeholder to the minion.
        raise ImportError("pillard was upgraded: restart the master to use pillard.ref")
    from pillard_salt import crossref

    return crossref.ref(args, kwargs)
