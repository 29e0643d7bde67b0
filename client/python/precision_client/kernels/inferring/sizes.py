"""Finds which axes of an example can vary, and which only together, by trying small tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..bisection import first_that
from ..drawing.recipe import MOST_OPEN


class Slot(NamedTuple):
    """An axis of a tensor, or a number that may have to follow one."""

    name: str
    axis: int | None = None
    rank: int = 0


Point = dict[Slot, int]

# With less, a half or a quarter of an axis would be 1, and be broadcast to fit anything.
_SMALL = (8, 16, 32, 64, 256)
_BATCH = 2
_FEW = 4
_MOST_KEPT_SETS = 256
_MOST_FIRST_POINTS = 600
_MOST_COMBINATIONS = 40
_MOST_DENOMINATOR = 4


class Size(NamedTuple):
    """Slots that vary together. The first is the size, and the others keep their ratio to it.

    With `is_shifted`, they keep their distance instead.
    """

    extents: Mapping[Slot, int]  # In the example.
    is_shifted: bool = False
    low: int = 1
    high: int | None = None
    step: int = 1

    @property
    def first(self) -> Slot:
        return next(iter(self.extents))

    @property
    def example(self) -> int:
        return self.extents[self.first]

    @property
    def denominator(self) -> int:
        """Only at its multiples are all the extents whole."""
        return 1 if self.is_shifted else self.example // math.gcd(*self.extents.values())

    def at(self, size: int) -> Point:
        return {
            slot: size + extent - self.example if self.is_shifted else size * extent // self.example
            for slot, extent in self.extents.items()
        }


def _by_extent(parts: Iterable[Size]) -> list[list[Size]]:
    classes: dict[int, list[Size]] = {}
    for one in parts:
        classes.setdefault(one.example, []).append(one)
    return list(classes.values())


def _is_number(part: Size) -> bool:
    return all(slot.axis is None for slot in part.extents)


def _is_batch(part: Size) -> bool:
    return all(slot.axis == 0 and slot.rank > 2 for slot in part.extents)


def first_points(parts: Sequence[Size], cost: Callable[[Point], int]) -> list[Point]:
    """The cheapest first. Most extents are small and equal, and the rest are the example's."""
    classes = _by_extent(one for one in parts if not _is_number(one))

    def ways(alike: list[Size]) -> list[Sequence[Size]]:
        """Equal extents may be so by chance, as a batch's and the channels' are."""
        last = [one for one in alike if one.first.axis == one.first.rank - 1]
        inner = [one for one in alike if one.first.axis]
        few = (some for count in (1, 2) for some in itertools.combinations(alike[:4], count))
        return [alike, last, inner, *few] if len(alike) > 1 else [alike]

    subsets = (itertools.combinations(classes, count) for count in range(len(classes)))
    whole = list(itertools.islice(itertools.chain.from_iterable(subsets), _MOST_KEPT_SETS))
    partly = (one for some in whole if len(some) < 3 for one in itertools.product(*map(ways, some)))
    kept = [classes, *whole, *itertools.islice(partly, _MOST_KEPT_SETS)]
    example = {slot: extent for one in parts for slot, extent in one.extents.items()}
    points = {}
    for some in kept:
        held = {one.first for alike in some for one in alike}
        for small, batch in ((one, other) for one in _SMALL for other in (_BATCH, one)):
            point = dict(example)
            for one in (one for alike in classes for one in alike if one.first not in held):
                size = min(one.example, batch if _is_batch(one) else small)
                point |= dict.fromkeys(one.extents, size)
            points[tuple(point.values())] = point
    return sorted(points.values(), key=cost)[:_MOST_FIRST_POINTS]


def joined(parts: Iterable[Size], is_shifted: bool = False) -> Size:
    extents = [one for part in parts for one in part.extents.items()]
    return Size(dict(sorted(extents, key=lambda one: (one[0].axis is None, one[1]))), is_shifted)


class Sizes:
    """`works` says whether the reference takes a point, and does for `point`, which stays so.

    If that `is_dear` to try, sizes are only doubled.
    """

    def __init__(
        self,
        parts: Sequence[Size],
        point: Point,
        works: Callable[[Point], bool],
        is_dear: bool = False,
    ) -> None:
        self.point, self._works, self._is_dear = point, works, is_dear
        self.free: list[Size] = []
        self._rest = list(parts)
        self._order = {slot: at for at, slot in enumerate(point)}
        for part in parts:
            self.tie([part])
        for part in parts:
            if part in self._rest and not _is_number(part):
                self._free(part)
        self.free.sort(key=lambda one: self._order[one.first])

    def is_sound(self) -> bool:
        """It is not if the first point worked only by chance, as when something was broadcast."""
        is_as_example = all(one.extents.items() <= self.point.items() for one in self._rest)
        doubled = (self.point | one.at(2 * self._now(one)) for one in self.free)
        return is_as_example and all(map(self._works, doubled))

    def _free(self, own: Size) -> None:
        """Finds the fewest others with which it can grow."""
        others = next((some for some in self._partners(own) if self._as_one([own, *some])), None)
        if others is None:
            return
        for one in list(others):
            fewer = [other for other in others if other != one]
            others = fewer if self._as_one([own, *fewer]) else others
        self.tie([own, *others])

    def tie(self, parts: Sequence[Size]) -> None:
        if (size := self._as_one(parts)) is None:
            return
        self._rest = [one for one in self._rest if one not in parts]
        self.free = [*(one for one in self.free if one not in parts), size]
        # The smaller it is, the quicker the other tries are.
        now = self._now(size)
        points = (
            size.at(one) for one in (min(_FEW * size.denominator, now), now, self.larger(size))
        )
        self.point = next(filter(self._works, (self.point | one for one in points)))

    def numbers(self) -> list[Size]:
        """Those that no axis needs to follow it."""
        return list(filter(_is_number, self._rest))

    def _partners(self, own: Size) -> Iterator[list[Size]]:
        parts = [one for one in (*self.free, *self._rest) if one != own]
        alike = [one for one in parts if one.example == own.example]
        rest = [one for one in parts if one in self._rest and not _is_number(one)]
        others, slot = [one for one in rest if one not in alike], own.first
        for back in (0, 1):  # Those on the same axis, counted from either end.
            place = (slot.axis or 0) - back * slot.rank
            yield [
                one
                for one in alike
                if any(s.axis is not None and s.axis - back * s.rank == place for s in one.extents)
            ]
        for count in (1, 2):
            yield from map(
                list, itertools.islice(itertools.combinations(alike, count), _MOST_COMBINATIONS)
            )
        yield alike
        yield from ([one] for one in others)
        yield from ([*alike, *some] for some in _by_extent(others))
        yield rest

    def _now(self, size: Size) -> int:
        """The least size at which none of its slots is smaller than it is at present."""
        sizes = range(0, max(size.example, *self.point.values()) + 1, size.denominator)
        return sizes[
            first_that(sizes, lambda one: all(self.point[s] <= e for s, e in size.at(one).items()))
        ]

    def larger(self, size: Size) -> int:
        """A multiple, which is past the small extents. So a filter cannot outgrow its image."""
        now = self._now(size)
        if self._is_dear:
            return 2 * now
        return 5 if now == 1 else now * (8 if now < _FEW else 4)

    def _as_one(self, parts: Sequence[Size]) -> Size | None:
        """Them as one size, if the reference takes that when it is larger."""
        ordered = sorted(parts, key=lambda one: self._order[one.first])
        for is_shifted in (False, True):
            size = joined(ordered, is_shifted)
            is_plausible = size.denominator <= _MOST_DENOMINATOR and not _is_number(size)
            if is_shifted:
                is_plausible = 0 < max(size.extents.values()) - size.example <= size.example
            if is_plausible and self._works(self.point | size.at(self.larger(size))):
                return size
        return None

    def settle(self, may_pass: Callable[[Point, int], bool]) -> None:
        """Gives each size its step and bounds. The reference takes all the lows at once.

        `may_pass` says whether a size that the reference took is worth trying to go beyond.
        """
        for at, size in enumerate(self.free):
            now = self.point[size.first]

            def takes(other: int, size: Size = size) -> bool:
                return self._works(self.point | size.at(other))

            common = math.gcd(now, size.example)
            steps = (one for one in range(size.denominator, common + 1, size.denominator))
            step = next((one for one in steps if not common % one and takes(now + one)), common)
            sizes = range(step, now + 1, step)
            low = step if takes(step) else sizes[first_that(sizes[:-1], takes)]
            self.free[at] = size._replace(low=low, step=step)
            self.point = self.point | size.at(low)
        self.free = [one._replace(high=self._high(one, may_pass)) for one in self.free]

    def _high(self, size: Size, may_pass: Callable[[Point, int], bool]) -> int | None:
        """None unless the reference refuses one that is cheap to try, as past a table's end."""
        last = size.low
        while last < MOST_OPEN and may_pass(self.point | size.at(last), last):
            if not self._works(self.point | size.at(4 * last)):
                sizes = range(last, 4 * last, size.step)
                high = sizes[
                    first_that(sizes, lambda one: not self._works(self.point | size.at(one))) - 1
                ]
                return max(high, size.example)
            last *= 4
        return None
