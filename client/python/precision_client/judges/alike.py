"""The verdict on arrays in this process, with one call of the engine for all that are alike."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..arrays import plain_reader
from ..arrays.array import Array
from ..errors import InputError
from . import engine


class Verdict(NamedTuple):
    is_clean: bool  # Whether every output passes with no warning. If not, only a check can say why.
    tolerance_used: float | None = None


def judge(outputs: Iterable[tuple[bytes | None, Any, Any]]) -> Verdict | None:
    """Each output is its serialised Criteria, its actual and its golden.

    None if any has no criteria, or is not two arrays that lie in order in this process's memory.
    """
    batches: dict[Any, list[int]] = {}
    arrays: list[Array] = []
    size = 0
    try:
        for criteria, one, other in outputs:
            read_one, read_other = plain_reader(type(one)), plain_reader(type(other))
            if not (criteria and read_one and read_other):
                return None
            actual, golden = read_one(one), read_other(other)
            alike = engine.alike(criteria, actual.form, golden.form)
            # A check warns of one array on both sides.
            if not alike or actual.address == golden.address or actual.mapped or golden.mapped:
                return None
            batches.setdefault(alike, []).extend((actual.address, golden.address))
            arrays += actual, golden
            size += actual.form.size + golden.form.size
        if size > engine.BRIEF_BYTES:
            return None
        fragile = threading.active_count() > 1 and any(array.resizable for array in arrays)
        most = -1.0
        for alike, addresses in batches.items():
            if math.isnan(used := alike.judge(addresses, fragile)):
                return Verdict(False)
            most = max(most, used)
        for array in arrays if fragile else ():
            array.verify()
    except InputError:
        return None
    return Verdict(True, None if most < 0 else most)
