"""Lists and counts in a sentence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


def joined(items: Sequence[Any], last: str = "and") -> str:
    words = list(map(str, items))
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def some(items: Sequence[Any], last: str = "and", most: int = 3) -> str:
    """The first few, and the number of the others."""
    if len(items) > most + 1:
        return joined([*items[:most], f"{len(items) - most} more"], last)
    return joined(items, last)


def counted(count: int, phrase: str) -> str:
    """The phrase starts with its noun, as in "kind of values"."""
    noun, gap, rest = phrase.partition(" ")
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count} {noun}{ending}{gap}{rest}"
