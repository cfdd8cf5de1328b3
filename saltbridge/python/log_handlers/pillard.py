"""Installs pillard's hooks. Each of Salt's commands loads its log handlers before it works."""

import os
import sys

if "pillard_salt" not in sys.modules:
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))

from pillard_salt import protection

__opts__: dict


def __virtual__() -> tuple[bool, str]:
    protection.install(__opts__)
    return False, "pillard has no log handler"
