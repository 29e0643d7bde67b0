"""Python's bisect takes a key only from 3.10 on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def first_that(items: Sequence[T], holds: Callable[[T], bool]) -> int:
    """The position from which on it holds."""
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(items[middle]) else (middle + 1, high)
    return low
