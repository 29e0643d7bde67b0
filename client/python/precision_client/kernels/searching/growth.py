"""Grows each size that has no stated bound past the powers of two, while the others stay small."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...errors import InputError
from ..drawing.recipe import CHOICE, LAYOUT, SIZE, VALUES, Axis, Drawn, Recipe
from ..oracle.meter import TooLarge
from .bench import Bench, OutsideError
from .budget import halved
from .trial import Trial

_OTHERS = 16
# The other sizes shrink, though not below 2, to keep a trial within a few times the one that grows.
_ELEMENTS_FOR_EACH = 20
_LEAST_ELEMENTS = 1 << 17
_SHARE_OF_MOST = 0.3
# A reference that loops in Python takes a step for each index, and stops growing at this many.
_MOST_STEPS = 1 << 12
# These rungs, counted from the last, are tried again with the values and layouts below, in turn.
_VARIED = (2, 2, 4, 4, 6, 6, 6)
_FAMILIES = ("large", "offset", "negative", "masked", "nonfinite", "ramp", "zero_rows", "small")
_LAYOUTS = ("padded", "transposed", "stepped", "offset")
_FEW = 2
_STRIDE_OF_BUILDS = 3
MOST_VARIED = 1 << 19  # Elements, as unusual values need the witnesses.


def _in_turn(axis: Axis, wanted: Sequence[str], turn: int) -> Any:
    options = [one for one in wanted if one in axis.options]
    options = options or axis.near_options
    return options[turn % len(options)]


def unusually(drawn: Drawn, turn: int) -> dict[str, Any]:
    """Picks of values and layouts that differ from turn to turn."""
    return {
        name: _in_turn(axis, _LAYOUTS if axis.kind == LAYOUT else _FAMILIES, turn)
        for name, (axis, _) in drawn.items()
        if axis.kind == LAYOUT or (axis.kind == VALUES and not axis.is_upstream)
    }


def _rungs(axis: Axis, parity: int) -> list[int]:
    """Far enough past each power to show what is dropped there; round and odd in turn."""
    powers = range(max(axis.ordinary, 1).bit_length(), axis.options[-1].bit_length() + 1)
    step = axis.options[1] - axis.options[0] if len(axis.options) > 1 else 1
    past = ((1 << bits) + max(1 << bits >> 5, step) + (bits + parity) % 2 * step for bits in powers)
    return sorted({axis.fitted(one) for one in past})


class Growth:
    def __init__(self, bench: Bench, seeds: Iterator[int]) -> None:
        self._bench, self._seeds = bench, seeds
        # For each open size, the draws of some trials that had it, as choices may decide that.
        self._bases: dict[str, list[Drawn]] = {}
        self._grown: set[str] = set()
        self._steps = 0

    @staticmethod
    def count(axes: Iterable[Axis]) -> int:
        rungs = [len(_rungs(axis, 0)) + len(_VARIED) for axis in axes if axis.is_open]
        return sum(rungs) + (len(rungs) > 1)

    def note(self, trial: Trial) -> None:
        self._steps = self._steps or trial.steps
        for name, (axis, _) in trial.drawn.items():
            if axis.is_open and trial.is_plain:
                self._bases.setdefault(name, []).append(trial.drawn)

    def trials(self, share: float) -> Iterator[Trial]:
        """For the sizes that were met and not yet grown. A `share` below 1 leaves rungs out."""
        names = [name for name in self._bases if name not in self._grown]
        self._grown.update(names)
        stride = math.ceil(1 / share) if share else 1
        for turn in range(max(round(share), 1) if names else 0):
            parity = self._bench.setting.options.seed + turn
            built = self._bench.setting.runner.built_for
            strides = {name: max(stride, _STRIDE_OF_BUILDS * (name in built)) for name in names}
            ladders = (self._ladder(name, strides[name], parity) for name in names)
            # The small rungs of all the sizes come first.
            yield from filter(None, itertools.chain.from_iterable(itertools.zip_longest(*ladders)))
            yield from self._together()

    def _ladder(self, name: str, stride: int, parity: int) -> Iterator[Trial]:
        axis = self._bases[name][0][name][0]
        others: dict[str, int] = {}
        reached = []
        for at, size in enumerate(_rungs(axis, parity)[::-stride][::-1]):
            base = self._bases[name][-1 - at % len(self._bases[name])]
            axes = {key: one for key, (one, _) in base.items() if one.kind == SIZE and key != name}
            others = {key: one.fitted(_OTHERS + parity % 2) for key, one in axes.items()} | others
            choices = {key: pick for key, (one, pick) in base.items() if one.kind == CHOICE}
            trial = self._fitted({**choices, name: size}, others, axes, size)
            if trial is None:
                break
            reached.append((trial.recipe, trial.drawn))
            yield trial
            # With a stride, the next rung is several doublings away.
            if trial.steps > max(_MOST_STEPS >> stride - 1, 2 * self._steps):
                break
        for turn, back in enumerate(_VARIED[::stride] if reached else ()):
            for recipe, drawn in reached[max(len(reached) - back, 0) :: -1]:
                with contextlib.suppress(InputError, TooLarge):
                    yield self._varied(recipe, drawn, name, turn)
                    break

    def _varied(self, recipe: Recipe, drawn: Drawn, name: str, turn: int) -> Trial:
        """A path for long rows has its own faults of values and of layouts."""
        picks = {**recipe.picks, **unusually(drawn, turn)}
        for key, (axis, pick) in drawn.items():
            if axis.kind == SIZE and key != name:
                picks[key] = min(pick, axis.fitted(_FEW))
        return self._bench.trial(Recipe(picks, next(self._seeds)), most=MOST_VARIED)

    def _fitted(
        self, picks: Mapping[str, Any], others: dict[str, int], axes: Mapping[str, Axis], size: int
    ) -> Trial | None:
        """It shrinks `others` until the trial fits."""
        seed, limit = next(self._seeds), self._bench.setting.options.max_elements
        modest = min(max(_ELEMENTS_FOR_EACH * size, _LEAST_ELEMENTS), _SHARE_OF_MOST * limit)
        for most, least in ((modest, 2), (limit, 0)):
            while True:
                try:
                    return self._bench.trial(Recipe({**others, **picks}, seed), most=most)
                except (TooLarge, OutsideError):
                    names = [key for key in axes if others[key] > max(least, axes[key].options[0])]
                    if not names:
                        break
                    largest = max(names, key=others.__getitem__)
                    others[largest] = max(halved(axes[largest], others[largest]), least)
        return None

    def _together(self) -> Iterator[Trial]:
        """All grow at once, for faults that need a large product."""
        axes = [bases[0][name][0] for name, bases in self._bases.items()]
        seed = next(self._seeds)
        for bits in range(11, 0, -1) if len(axes) > 1 else ():
            sizes = {axis.name: axis.fitted((1 << bits) - 7) for axis in axes}
            if all(sizes[axis.name] <= axis.ordinary for axis in axes):
                return
            try:
                yield self._bench.trial(Recipe(sizes, seed))
            except (TooLarge, OutsideError):
                continue
            return
