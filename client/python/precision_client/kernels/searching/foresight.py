"""Fills a round of launches with those that the search will most likely ask for next.

Explaining a failure asks one question after another, and each may depend on the last answer. So
the explanation is rehearsed several times on guessed answers. What most rehearsals ask is launched
beside the question at hand. The real explanation only ever uses real answers.
"""

from __future__ import annotations

import contextlib
import copy
import random
from collections import Counter
from collections.abc import Callable, Hashable

from ..drawing.recipe import Recipe
from .bench import Bench
from .probe import Found, Probe
from .trial import Trial

_REHEARSALS = 16
# A rehearsal guesses the launches of so many rounds.
_ROUNDS_AHEAD = 3


class _Enough(BaseException):
    """It passes through the explanation, which lets no error of a trial's cost its finding."""


def _case_of(trial: Trial) -> Hashable:
    """Other values of the same families nearly always have the same outcome."""
    return frozenset(trial.recipe.picks.items())


class ForeseeingProbe(Probe):
    """`explain` must ask the same of any probe that gives it the same answers."""

    def __init__(
        self,
        bench: Bench,
        found: Found,
        repeats: int,
        deadline: float,
        explain: Callable[[Probe], object],
    ) -> None:
        super().__init__(bench, found, repeats, deadline)
        self._explain, self._runner = explain, bench.setting.runner
        self._made: dict[Hashable, Trial] = {}
        self._known: dict[Hashable, Found | bool | None] = {}
        self._fails: dict[Hashable, bool] = {_case_of(found.trial): True}
        # These are set only in a rehearsal, which is a copy that shares the above.
        self._random: Callable[[], float] | None = None
        self._guesses: dict[Hashable, bool] = {}
        self._asked: dict[Hashable, Trial] = {}
        self._start = copy.copy(self)

    def _trial(self, recipe: Recipe) -> Trial:
        if (key := recipe.key()) not in self._made:
            self._made[key] = super()._trial(recipe)
        return self._made[key]

    def _tried(self, trial: Trial) -> Found | bool | None:
        if (key := trial.recipe.key()) in self._known:
            return self._known[key]
        if key in self._asked or not self._runner.is_ready(trial.task):
            if self._random:
                return self._guessed(trial, self._random)
            self._launch(trial)
        self._known[key] = outcome = super()._tried(trial)
        self._fails[_case_of(trial)] = isinstance(outcome, Found)
        return outcome

    def holds(self, trial: Trial) -> bool:
        return bool(self._random) or super().holds(trial)

    def _guessed(self, trial: Trial, chance: Callable[[], float]) -> Found | bool:
        self._asked[trial.recipe.key()] = trial
        if len(self._asked) >= self._runner.jobs * _ROUNDS_AHEAD:
            raise _Enough
        case = _case_of(trial)
        fails = self._guesses.setdefault(case, self._fails.get(case, chance() < 0.5))
        return Found(trial, self._failure) if fails else True

    def _launch(self, trial: Trial) -> None:
        votes: Counter[Hashable] = Counter()
        asked: dict[Hashable, Trial] = {}
        for seed in range(_REHEARSALS):
            rehearsal = copy.copy(self._start)
            rehearsal._random = random.Random(seed).random
            rehearsal._guesses = {}
            rehearsal._asked = {}
            with contextlib.suppress(_Enough):
                self._explain(rehearsal)
            asked |= rehearsal._asked
            # Of two that are as likely, the earlier is surer to be needed.
            votes.update({key: 100 - at for at, key in enumerate(rehearsal._asked)})
        del votes[trial.recipe.key()]
        likely = [asked[key] for key, _ in votes.most_common(self._runner.jobs - 1)]
        self._runner.prepare([one.task for one in (trial, *likely)])
        kept = {*self._known, *(one.recipe.key() for one in (trial, *likely))}
        for key in [key for key, one in self._made.items() if one.recipe.key() not in kept]:
            del self._made[key]
