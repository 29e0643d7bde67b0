"""The name by which a replay knows an option of a choice, in any process and at any position."""

from __future__ import annotations

import enum
import math
import numbers
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import Any

_LONGEST = 80
_MOST_ELEMENTS = 256
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def names_of(options: Sequence[Any]) -> list[str]:
    """Those that cannot be told apart, such as lambdas, get their place among each other."""
    names = [_shortened(_words(one)) for one in options]
    counts, seen = Counter(names), Counter[str]()
    for at, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            names[at] = f"{name}#{seen[name]}of{counts[name]}"
    return names


def _shortened(words: str) -> str:
    words = words.encode(errors="backslashreplace").decode()
    if len(words) <= _LONGEST:
        return words
    return f"{words[: _LONGEST // 2]}..{zlib.crc32(words.encode()):08x}"


def _words(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return str(value.name)
    if isinstance(value, (str, numbers.Number)):
        return str(value)
    if isinstance(value, Mapping):
        return ",".join(f"{_words(key)}={_words(one)}" for key, one in value.items())
    if isinstance(value, Set):
        return ",".join(sorted(map(_words, value)))
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(_words, value))}]"
    if isinstance(name := getattr(value, "__name__", None), str):
        return name
    if hasattr(value, "tolist") and hasattr(value, "shape"):
        is_small = math.prod(value.shape) <= _MOST_ELEMENTS
        return _words(value.tolist()) if is_small else f"tensor{_words([*value.shape])}"
    if (text := str(value)).startswith("<") and " object at 0x" in text:
        fields = getattr(value, "__dict__", {}).items()
        plain = {key: one for key, one in fields if isinstance(one, (str, numbers.Number, tuple))}
        return f"{type(value).__name__}[{_words(plain)}]"
    return _ADDRESS.sub("", text).removeprefix("torch.")
