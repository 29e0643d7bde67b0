"""A folder as one container: the list of its files, and their bytes one after another."""

from __future__ import annotations

import os
import re


def _in_order(name: str) -> tuple[bool, list[tuple[str, int]]]:
    """What lists the other files goes before them, and layer 2 before layer 10."""
    parts = re.findall(r"([^0-9]*)([0-9]*)", name)
    return not name.endswith(".json"), [(text, int(digits or -1)) for text, digits in parts]


def list_files(folder: str) -> list[str]:
    """Relative paths, hidden files aside. A folder that cannot be listed in full is an OSError."""

    def refuse(error: OSError) -> None:
        raise error

    names = []
    for below, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        shown = (name for name in files if not name.startswith("."))
        names += [os.path.relpath(os.path.join(below, name), folder) for name in shown]
    return sorted(names, key=_in_order)
