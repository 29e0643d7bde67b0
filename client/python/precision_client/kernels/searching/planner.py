"""Decides how many trials of each kind a search has, and in what order."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator

from ...errors import InputError
from ..drawing.recipe import CALL, CHOICE, FAR, GRADIENT_NEED, LAYOUT, SIZE, VALUES, Chooser, Recipe
from ..inferring.plan import Plan
from ..memory import NoRoomError
from ..oracle.meter import TooLarge
from . import nearby
from .bench import Bench, OutsideError
from .growth import Growth
from .steering import Steering
from .sweeps import Sweeps
from .trial import Trial
from .variety import ONE_LAYOUT, UPSTREAM, Variety

_GROWTH, _STEERING, _NEARBY = "growth", "steering", "nearby"
# Most trials stay below this, whatever sizes are open.
_SMALL_ELEMENTS = 1 << 17
_LEAST_FOR_SIZES = 42
_FOR_EACH_FAMILY = 4
_FOR_EACH_LAYOUT = 2
_MOST_SINGLED_OUT = 5
_LEAST_WORK = 1 << 22
_LEAST_TRIALS = 24


class Planner:
    def __init__(self, bench: Bench, first: Trial) -> None:
        self._bench, self._first, options = bench, first, bench.setting.options
        self._seeds = ((options.seed * 1000 + at) % 2**63 for at in itertools.count(1))
        self._variety = Variety(options.seed, bench.setting.runner.built_for)
        self._plan = bench.setting.plan
        self._growth = Growth(bench, self._seeds)
        self._sweeps = Sweeps(bench, self._seeds)
        self._steering = Steering(bench, self._seeds)
        # How many were left out, as `inputs` or the reference took only ordinary tensors.
        self.outside = 0

    def note(self, trial: Trial) -> None:
        """Of any trial that the kernel did not refuse."""
        for kind in (self._growth, self._sweeps, self._steering):
            kind.note(trial)

    def _quotas(self) -> dict[str, int]:
        """A new kind of trial adds to the others, and does not thin them out."""
        axes = [axis for axis, _ in self._first.drawn.values()]

        def counts(kind: str) -> list[int]:
            return [len(one.options) for one in axes if one.kind == kind and not one.is_upstream]

        results = self._first.task.results
        layouts, needs = counts(LAYOUT), sum(one > 1 for one in counts(GRADIENT_NEED))
        return {
            SIZE: max([_LEAST_FOR_SIZES, *(2 * one for one in counts(CHOICE))]),
            VALUES: _FOR_EACH_FAMILY * max([12, *counts(VALUES)]),
            LAYOUT: _FOR_EACH_LAYOUT * max([4, *layouts]),
            ONE_LAYOUT: sum(max(one - 2, 1) for one in layouts[:_MOST_SINGLED_OUT]),
            UPSTREAM: 16 * min(len(results.differentiable), 3) if results else 0,
            GRADIENT_NEED: min(2 * needs + 1, 12) if needs > 1 else 2 * needs,
            CALL: 3 * len(counts(CALL)),
            FAR: 3 * any(one.kind == LAYOUT and FAR in one.options for one in axes),
            _GROWTH: Growth.count(axes),
            _NEARBY: nearby.count(self._plan) if self._plan else 0,
            _STEERING: 6,
        }

    def trials(self) -> Iterator[Trial]:
        """Those after the first. With a stated number, each kind gets its share of that."""
        if not self._first.drawn:
            return
        quotas, stated = self._quotas(), self._bench.setting.options.trials
        share = self._share(quotas) if stated is None else (stated - 1) / sum(quotas.values())
        quotas = {kind: round(share * count) for kind, count in quotas.items()}
        turns = sorted(
            (_position(kind, at, count), kind)
            for kind, count in quotas.items()
            for at in range(count)
        )
        own: dict[str, Iterator[Trial | None]] = {
            _GROWTH: self._growth.trials(share),
            _STEERING: self._steering.trials(),
        }
        made = (next(own[kind], None) if kind in own else self._varied(kind) for _, kind in turns)
        if self._plan:
            own[_NEARBY] = nearby.trials(self._bench, self._plan, self._first, self._seeds)
            made = (one for some in (self._example(self._plan), made) for one in some)
        # Some sizes are drawn only under a choice, and so had no share.
        late = self._growth.trials(share)
        planned = filter(None, itertools.chain(made, own[_GROWTH], late, self._sweeps.trials()))
        if stated is None:
            yield from planned
        else:
            # A reference may take hardly any of them, so they have an end.
            further = filter(None, map(self._varied, (SIZE, VALUES) * 4 * stated))
            yield from itertools.islice(itertools.chain(planned, further), stated - 1)

    def _share(self, quotas: dict[str, int]) -> float:
        """Large weights make every trial dear, however small its inputs are."""
        modules, most = self._bench.setting.modules, self._bench.setting.options.max_elements
        most = max(most, _LEAST_WORK) // 2
        if modules is None or modules.work <= most:
            return 1
        self._bench.setting.caveats["it had fewer trials, as its weights are large"] = None
        return max(most / modules.work, _LEAST_TRIALS / sum(quotas.values()))

    def _example(self, plan: Plan) -> Iterator[Trial | None]:
        if (trial := nearby.example_trial(self._bench, plan)) is None:
            words = "the example itself was not tried, as it is over max_elements"
            self._bench.setting.caveats[words] = None
        yield trial

    def _varied(self, turn: str) -> Trial | None:
        choose, recipe = self._variety.chooser(turn), Recipe({}, next(self._seeds))
        while True:
            try:
                return self._within_the_domain(recipe, choose)
            except TooLarge:
                choose = self._variety.smaller()
            except NoRoomError as error:
                self._bench.note_no_room("the layout far", error)
                return None

    def _within_the_domain(self, recipe: Recipe, choose: Chooser) -> Trial | None:
        try:
            return self._bench.trial(recipe, choose, _SMALL_ELEMENTS)
        except OutsideError:
            self.outside += 1
            return None
        except InputError:
            # Singular matrices, say, are no mistake of the test's, as a size that fails is.
            plain = Recipe(self._variety.shape(), recipe.seed)
            with contextlib.suppress(TooLarge):
                self._bench.trial(plain)
            if not self._variety.was_unusual():
                raise
            self.outside += 1
            return None


def _position(kind: str, at: int, count: int) -> float:
    """The kinds are spread evenly, so that a search that is cut short has some of each."""
    if kind == _STEERING:
        return 1
    if kind == FAR:  # A kernel that strays by a stride has been found by then, at a safe distance.
        return 0.9 + at / count / 10
    return (at + (kind != SIZE) / 2) / count
