"""Environment variables that every check reads."""

from __future__ import annotations

import os
from collections.abc import Mapping

# os.environ raises and catches two exceptions for a variable that is not set.
_SET: Mapping[bytes, bytes] | None = getattr(getattr(os, "environb", None), "_data", None)


def variable(name: str) -> str | None:
    return None if _SET is not None and name.encode() not in _SET else os.environ.get(name)


def any_is_set(names: frozenset[bytes]) -> bool:
    """Or may be: it is only a quick way to rule them all out."""
    return _SET is None or not _SET.keys().isdisjoint(names)
