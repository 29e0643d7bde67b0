"""Finds the values that a tensor may have: what its integers index, and a float's domain."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..drawing.values import Bounds
from . import kinds, plan
from .sizes import Point, Sizes, Slot
from .survey import Range, Survey
from .trying import Trying

# Most domains end at -1, 0 or 1. Each piece between those has some values that stand for it.
_PIECES = {
    Bounds(-math.inf, -1): Range(-3, -2),
    Bounds(-1, 0): Range(-0.9, -0.1),
    Bounds(0, 1): Range(0.1, 0.9),
    Bounds(1, math.inf): Range(2, 3),
}
_SAFE = _PIECES[Bounds(0, 1)]
# Integers that reach this share of an axis are taken to range over all of it.
_LEAST_REACH = 0.25


class Limit(NamedTuple):
    """Integers stay below `most`, and below each slot's extent plus `beyond`."""

    low: int
    most: int | None
    slots: Sequence[Slot] = ()
    beyond: int = 0
    is_confirmed: bool = False  # Whether the reference refuses `most`.

    def at(self, extents: Mapping[Slot, Any]) -> Range:
        ends = [extents[slot] for slot in self.slots]
        numbers = [one + self.beyond for one in ends if type(one) is int]
        numbers += [] if self.most is None else [self.most]
        highs = list({one.text: one for one in ends if type(one) is not int}.values())
        if self.beyond:
            highs = [plan.applied("{} + {}", int.__add__, one, self.beyond) for one in highs]
        highs += sorted(numbers)[:1]
        least = plan.applied("min({})", min, highs) if len(highs) > 1 else highs[0]
        return Range(self.low, least)


class Ranges:
    """At first each tensor has values that are likely to be taken at any size."""

    def __init__(self, survey: Survey, trying: Trying) -> None:
        self._survey, self._trying = survey, trying
        self.floats: dict[str, Range] = {}
        self._limits: dict[str, Limit] = {}
        self._indices = []
        for name, kind in survey.kinds.items():
            low, high = kind.bounds
            if name in survey.stated:
                continue
            if kind.is_plain_floats:
                self.floats[name] = Range(low, high) if -math.inf < low < high else _SAFE
            elif kind.method == kinds.INTEGERS:
                self._limits[name] = Limit(int(low), int(high) + 1)
                if kinds.may_index(survey.tensors[name]) and low >= 0:
                    self._indices.append(name)
                    self._limits[name] = self._few(name)

    def _few(self, name: str) -> Limit:
        """1 is both an index and a length. Distinct integers need as many as a row is long."""
        if self._survey.kinds[name].keywords.get("distinct"):
            return Limit(0, None, self._survey.axes(name)[-1:])
        return Limit(1, 2)

    def at(self, extents: Mapping[Slot, Any]) -> dict[str, Range]:
        extents = {**self._survey.extents, **extents}
        limits = {name: one.at(extents) for name, one in self._limits.items()}
        return self.floats | limits | self._survey.stated

    def capped(self) -> list[str]:
        """The integers that stay within the example's range, for want of a known limit."""
        most = {name: one.most for name, one in self._limits.items() if not one.is_confirmed}
        is_drawn = {name: one.method == kinds.INTEGERS for name, one in self._survey.kinds.items()}
        return [f"{name} over {one - 1}" for name, one in most.items() if one and is_drawn[name]]

    def settle_integers(self, sizes: Sizes, constants: set[int]) -> None:
        """`constants` are further numbers that an index may have to stay below."""
        for name in self._indices:
            kind, x = self._survey.kinds[name], self._survey.tensors[name]
            limit = None if self._trying.device else self._as_index(name, sizes, constants)
            if (
                limit is None
                and kind.bounds.high <= 1
                and not kind.keywords
                and kinds.has_values(x)
            ):
                self._survey.kinds[name] = kinds.as_mask(x)
            else:
                self._limits[name] = limit or self._by_the_example(name, sizes)

    def _takes(self, name: str, value: int, point: Point) -> bool:
        """Whether the reference does, if each element has that value."""
        kind = self._survey.kinds[name]
        self._survey.kinds[name] = kind._replace(keywords={})
        taken = self._trying.taken(point, self.at(point) | {name: Range(value, value + 1)})
        self._survey.kinds[name] = kind
        return taken is not None

    def _as_index(self, name: str, sizes: Sizes, constants: set[int]) -> Limit | None:
        """The reference takes an index below some extent, and raises at that."""
        point = self._survey.extents | sizes.point
        ends = sorted(one for one in {*point.values(), *constants} if one > 1)
        if not ends or self._takes(name, ends[-1], sizes.point):
            return None
        end = next(one for one in ends if not self._takes(name, one, sizes.point))
        if not (self._takes(name, end - 1, sizes.point) and self._takes(name, 0, sizes.point)):
            return None
        seen = self._survey.kinds[name].bounds.high
        slots = [
            (size, slot)
            for size in sizes.free
            for slot, extent in size.extents.items()
            if point[slot] == end and extent > seen
        ]
        for size, slot in slots:
            if self._takes(name, end, sizes.point | size.at(sizes.larger(size))):
                return Limit(0, None, [slot])
        if end > seen:
            return Limit(0, end, is_confirmed=True)
        return Limit(0, None, [slot for _, slot in slots]) if slots else None

    def _by_the_example(self, name: str, sizes: Sizes) -> Limit:
        """They may still index or measure an axis that the reference only masks or slices."""
        survey = self._survey
        low, high = map(int, survey.kinds[name].bounds)
        own = {*survey.axes(name)}
        own |= {slot for one in sizes.free if one.extents.keys() & own for slot in one.extents}
        others = {
            slot: survey.extents[slot]
            for key in survey.tensors
            for slot in survey.axes(key)
            if survey.extents[slot] >= max(high, 2) and slot not in own
        }
        if (
            survey.kinds[name].keywords.get("distinct")
            and high - low < survey.tensors[name].shape[-1]
        ):
            return Limit(low, None, survey.axes(name)[-1:], low)
        if not others:
            return Limit(min(low, 1), high + 1)
        extent = min(others.values())
        most = None if high >= _LEAST_REACH * extent else high + 1
        slots = [slot for slot, one in others.items() if one == extent]
        return Limit(min(low, 1), most, slots, int(low > 0 or high == extent))

    def settle_floats(self, point: Point) -> None:
        """Only the reference's NaNs and exceptions narrow a range, and never the example alone."""
        before = self._trying.taken(point, self.at(point))

        def takes(names: Sequence[str], within: Range) -> bool:
            taken = self._trying.taken(point, self.at(point) | dict.fromkeys(names, within))
            return bool(taken and before and taken.nans <= before.nans)

        names, found = list(self.floats), {}
        outer = (_PIECES[one] for one in _PIECES if math.isinf(one.low + one.high))
        for name in () if all(takes(names, one) for one in outer) else names:
            taken = [piece for piece, within in _PIECES.items() if takes([name], within)]
            low, high = self.floats[name]
            around = (one for one in _runs(taken) if one.low <= low and high <= one.high)
            found[name] = Range(*next(around, (low, high)))
        self.floats = found


def _runs(pieces: Sequence[Bounds]) -> Iterator[Bounds]:
    """Those that touch are joined."""
    starts = (one.low for one in pieces if all(other.high != one.low for other in pieces))
    ends = (one.high for one in pieces if all(other.low != one.high for other in pieces))
    return map(Bounds, starts, ends)
