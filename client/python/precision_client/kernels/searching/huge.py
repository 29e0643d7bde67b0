"""One trial of over 2^31 elements. It repeats a small one, and a few repeats are judged."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...errors import InputError
from .. import libraries, memory
from ..drawing.recipe import CALL, FROZEN, Axis, Picks, Recipe
from ..drawing.replay import Replay
from ..libraries import Tensor
from ..oracle.meter import TooLarge
from ..oracle.reference import Reference
from ..runners.runner import GRADIENT, Outcome, Repeats, Task
from .bench import Bench
from .trial import Failure, Trial

KEY = "@huge"
# No power of two is a multiple of it, so an offset that wraps around does not find equal values.
_PERIOD = 61
_SMALL_ELEMENTS = 1 << 18
_SPARE_ROOM = 1.25


class _Beyond(Picks):
    """One size goes past all that its axis has."""

    def __init__(self, recipe: Recipe, name: str, size: int) -> None:
        super().__init__(recipe)
        self._name, self._size = name, size

    def pick(self, axis: Axis) -> Any:
        pick = super().pick(axis)
        return self._size if axis.name == self._name else pick


class HugeTrial(Trial):
    """Raises ValueError unless the reference treats alone the rows that the size `name` counts."""

    def __init__(self, bench: Bench, small: Trial, name: str) -> None:
        vars(self).update(vars(small))
        self._bench, self._small, self.huge_size = bench, small, name
        self.recipe = small.recipe.having(KEY, name)
        self.drawn = {**small.drawn, KEY: (Axis(KEY, CALL, ("", name)), name)}
        reference = small.golden.reference
        self._one = {key: tuple(one.shape) for key, one in reference.outputs.items()}
        twice = self._repeated(2, dict(self._one), ())
        doubled = Reference(self.options.reference, twice._replace(repeats=None), None).outputs
        self._axes = {key: _axis(one, doubled[key]) for key, one in reference.outputs.items()}
        self.shared = [key for key, axis in self._axes.items() if axis is None]
        for key in self._axes.keys() - self.shared:
            if not key.startswith(GRADIENT):
                golden = np.concatenate([reference.golden[key]] * 2, self._axes[key])
                if not np.allclose(libraries.to_numpy(doubled[key]), golden, 1e-9, 1e-12, True):
                    raise ValueError("its rows depend on each other")
        tensors, outputs = small.task.tensors, reference.narrow or reference.outputs
        growing = [key for key in outputs if key not in self.shared]
        self._growing = [
            *(one for key, one in tensors.items() if _axis(one, twice.tensors[key]) is not None),
            *(outputs[key] for key in growing),
            # Their upstream gradients.
            *(outputs[key] for key in growing if small.task.differentiated and GRADIENT not in key),
        ]

    def _repeated(self, count: int, whole: Mapping[str, Any], kept: tuple[int, ...]) -> Task:
        small = self._small
        picks = _Beyond(small.recipe, self.huge_size, count * small.drawn[self.huge_size][1])
        arguments = self._bench.draw(picks, pattern=small.draw.tensors)[1]
        repeats = Repeats(whole, self._one, kept)
        return small.task._replace(arguments=arguments, tensors=arguments.tensors, repeats=repeats)

    def _run(self) -> Outcome:
        counts = [math.prod(one.shape) for one in self._growing]
        count = (memory.INT32_END + memory.INT32_END // 64) // max(counts) + 3
        needed = count * sum(map(math.prod, zip(counts, map(libraries.item_bytes, self._growing))))
        if _SPARE_ROOM * needed > memory.free_bytes(self._growing[0]):
            raise memory.NoRoomError(f"it needs {_SPARE_ROOM * needed / 2**30:.0f} GiB to be free")
        whole = {
            key: [
                extent * (count if at == self._axes[key] else 1) for at, extent in enumerate(shape)
            ]
            for key, shape in self._one.items()
        }
        edges = (memory.INT32_END // one + by for one in counts for by in (-1, 0, 1))
        kept = sorted({0, count - 1, *(at for at in edges if at < count)})
        self._bench.watcher.before(self.replay)
        outcome = self._setting.runner.run(self._repeated(count, whole, tuple(kept)))
        if memory.is_exhaustion(outcome.error):
            raise memory.NoRoomError("the kernel ran out of memory")
        return outcome

    def error(self, turn: int = 0) -> Exception | None:
        return self._run().error

    def _failures(self, thorough: bool, turn: int) -> Iterator[Failure]:
        outputs, error, *_ = self._run()
        if error:
            yield Failure("raised", error=error)
            return
        for at in range(len(next(iter(outputs.values())))):
            self.verdict = self.golden.judge({key: one[at] for key, one in outputs.items()}, True)
            if self.verdict.failed:
                yield Failure("mismatch", self.verdict.judged)
                return


def _axis(one: Tensor, twice: Tensor) -> int | None:
    """That along which the second is twice the first, or None if they have one shape."""
    axes = [at for at, (own, other) in enumerate(zip(one.shape, twice.shape)) if own != other]
    if (
        one.ndim != twice.ndim
        or len(axes) > 1
        or any(twice.shape[at] != 2 * one.shape[at] for at in axes)
    ):
        raise ValueError("a tensor does not double with the size")
    return axes[0] if axes else None


def replayed(bench: Bench, replay: Replay, most: float = math.inf) -> Trial:
    """Bench.replayed, which knows nothing of huge trials, for any replay."""
    small = bench.replayed(replay._replace(recipe=replay.recipe.without(KEY)), most)
    if (name := replay.recipe.picks.get(KEY)) is None:
        return small
    try:
        return HugeTrial(bench, small, name)
    except (ValueError, KeyError):
        raise InputError(
            f'replay="{replay.text}" cannot be followed: no huge trial repeats {name}'
        ) from None


def huge_trial(bench: Bench, first: Trial) -> HugeTrial:
    axes = [axis for axis, _ in first.drawn.values() if axis.is_open]
    for axis in axes:
        for small in _small_trials(bench, axis, axes):
            with contextlib.suppress(ValueError, InputError, KeyError):
                trial = HugeTrial(bench, small, axis.name)
                if frozen := [one for one in trial.shared if one.startswith(GRADIENT)]:
                    # A weight's gradient sums over all the rows.
                    picks = {f"{one.removeprefix(GRADIENT)}.gradient": FROZEN for one in frozen}
                    recipe = Recipe({**small.recipe.picks, **picks}, small.recipe.seed)
                    trial = HugeTrial(bench, bench.trial(recipe), axis.name)
                if not trial.shared:
                    return trial
    raise InputError(
        "huge=True needs a size with no high, along which every output has rows that the "
        "reference treats alone"
    )


def _small_trials(bench: Bench, axis: Axis, axes: list[Axis]) -> Iterator[Trial]:
    """One, whose other sizes are large, so that the rows are few."""
    periods = (one for one in axis.options if one >= axis.fitted(_PERIOD) and one & one - 1)
    period = next(periods, axis.ordinary)
    for bits in range(12, -1, -1):
        sizes = {one.name: one.fitted(1 << bits) for one in axes} | {axis.name: period}
        with contextlib.suppress(TooLarge):
            yield bench.trial(Recipe(sizes, 0), most=_SMALL_ELEMENTS if bits else math.inf)
            return
