"""The findings of earlier runs, which a search tries before its own trials."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ...errors import InputError
from ..drawing.replay import Replay
from ..oracle.meter import TooLarge
from ..searching import huge
from ..searching.bench import Bench
from ..searching.detours import Detours
from ..searching.probe import Found
from ..searching.scopes import covering
from ..searching.trial import Failure, Trial
from .identity import Identity


class Earlier:
    """A replay that is out of date is left out, with a caveat."""

    def __init__(self, bench: Bench, replays: Iterable[str]) -> None:
        self._bench, self._options = bench, bench.setting.options
        self._trials: dict[str, tuple[Identity, Trial]] = {}  # By their keys.
        self.others: list[Trial] = []  # Those that `still_failing` has seen not to.
        for text in dict.fromkeys(replays):
            if text not in self._options.known and (made := self._made(text)):
                self._trials.setdefault(made[0].key, made)

    def _made(self, text: str) -> tuple[Identity, Trial] | None:
        with contextlib.suppress(InputError, TooLarge, MemoryError):
            replay = Replay.parse(text)
            if self._options.huge or huge.KEY not in replay.recipe.picks:
                trial = huge.replayed(self._bench, replay, self._options.max_elements)
                return Identity.given(replay), trial
        self._bench.setting.caveats[f'the earlier finding "{text}" can no longer be drawn'] = None
        return None

    @property
    def identities(self) -> list[Identity]:
        return [old for old, _ in self._trials.values()]

    def still_failing(
        self, failure_of: Callable[[Trial], Failure | None], detours: Detours
    ) -> Iterator[tuple[Found, Identity]]:
        """While each is explained, the scopes of those after it keep them out of its way."""

        def found(old: Identity, trial: Trial) -> Found | None:
            failure = failure_of(trial)
            if failure and covering([old.scope], trial.drawn, failure.fault):
                return Found(trial, failure)
            return None

        scopes, failing = self._bench.setting.scopes, []
        for old, trial in self._trials.values():
            if own := found(old, trial):
                failing.append((own, old))
            else:
                self.others.append(trial)
        scopes += [old.scope for _, old in failing]
        for own, old in failing:
            scopes.remove(old.scope)
            # The smallest input of one fault often has another too, and then says nothing of it.
            is_shared = covering(scopes, own.trial.drawn, own.failure.fault)
            moved = detours.outside(own.trial) if is_shared else None
            if moved is None or not old.scope.holds(moved.drawn):
                yield own, old
            elif alone := found(old, moved):
                yield alone, old
