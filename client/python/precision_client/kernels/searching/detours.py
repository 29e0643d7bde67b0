"""Leads the trials of a search away from the conditions of its findings."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ...errors import InputError
from ..drawing.recipe import FAR, LAYOUT, Recipe, family_of
from ..oracle.meter import TooLarge
from . import nearby
from .bench import Bench
from .scopes import Scope, picks_outside
from .trial import Trial

_DEAR_KINDS = ("crashed", "hung")
_NOT_FAR = "the layout far was not tried, as a finding may stray so far that the process ends"


def hides_all(scope: Scope, trial: Trial) -> bool:
    """Whether no other fault of the trial could be seen beside that one."""
    kind, outputs = scope.fault
    if kind == "mismatch":
        return outputs.issuperset(trial.golden.reference.outputs)
    return kind.partition(".")[0] in ("raised", "unwritten", "wrote_outside", *_DEAR_KINDS)


class Detours:
    def __init__(
        self,
        bench: Bench,
        is_accepted: Callable[[Scope], bool],
        still_fails: Callable[[Scope], bool],
    ) -> None:
        self._bench, self._scopes = bench, bench.setting.scopes
        self._is_accepted, self._still_fails = is_accepted, still_fails

    def around(self, trials: Iterable[Trial], skipped: Callable[[Trial], None]) -> Iterator[Trial]:
        """A trial within a finding's condition is followed or replaced by the nearest outside."""
        for trial in trials:
            held = [one for one in self._scopes if one.holds(trial.drawn)]
            if self._may_stray(trial):
                self._bench.setting.caveats[_NOT_FAR] = None
                continue
            if any(self._is_futile(one, trial) for one in held):
                skipped(trial)
            else:
                yield trial
            if held and (other := self.outside(trial)):
                yield other

    def _is_futile(self, scope: Scope, trial: Trial) -> bool:
        """A test that is to pass runs all that it can afford, as part of a fault may be mended."""
        if self._is_accepted(scope):
            return scope.fault.kind in _DEAR_KINDS and self._still_fails(scope)
        return hides_all(scope, trial)

    def _may_stray(self, trial: Trial) -> bool:
        layouts = (family_of(trial.drawn[name][1]) for name in trial.unusual(LAYOUT))
        if self._bench.setting.runner.is_isolated or FAR not in layouts:
            return False
        return any(
            not self._is_accepted(scope)
            or scope.fault.kind == "wrote_outside"
            or any(one.name.endswith(f".{LAYOUT}") and one.terms != (FAR,) for one in scope.clauses)
            for scope in self._scopes
        )

    def outside(self, trial: Trial) -> Trial | None:
        """None if it needs no detour, or has none."""
        if trial.huge_size or nearby.is_example(trial):
            return None
        picks = picks_outside(self._scopes, trial.drawn, trial.recipe.seed)
        with contextlib.suppress(TooLarge, InputError, MemoryError):
            recipe = Recipe({**trial.recipe.picks, **picks}, trial.recipe.seed)
            other = self._bench.trial(recipe) if picks else None
            held = (one for one in self._scopes if other and one.holds(other.drawn))
            if other and not any(self._is_futile(one, other) for one in held):
                return other
        return None
