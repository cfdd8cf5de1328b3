"""Installs pillard's hooks in a program that calls runners without setting up Salt's log."""

import os
import sys

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import protection

__opts__: dict


def __virtual__() -> tuple[bool, str]:
    protection.install(__opts__)
    return False, "pillard has no runner"
