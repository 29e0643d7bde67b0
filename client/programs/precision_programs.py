"""The one part of the programs' wheel that is Python."""

import os
import sys
from typing import NoReturn


def python() -> NoReturn:
    """The command precision-python, by which `precision search` finds the wheels' interpreter."""
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
