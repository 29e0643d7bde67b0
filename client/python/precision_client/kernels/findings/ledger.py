"""The findings of one search: the new ones, those that are known, and the trials like each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..drawing.recipe import CALL, CHOICE, SIZE
from ..searching.clauses import Clause, Sizes
from ..searching.probe import Found
from ..searching.scopes import Fault, Scope
from ..searching.trial import Setting, Trial
from .message import Explanation, condition_of
from .outcomes import Coverage, KernelError, KnownFinding


class Finding(NamedTuple):
    found: Found
    scope: Scope
    condition: str
    error: KernelError
    is_whole: bool = True  # As in Explanation.


@dataclass
class Known:
    replay: str
    scope: Scope | None  # None while a replay that states none has not failed.
    condition: str = ""
    kind: str = ""
    trials: int = 0
    is_tried: bool = False


def _exactly(trial: Trial, name: str) -> Clause:
    axis, pick = trial.drawn[name]
    if axis.kind == SIZE:
        return Clause.of_sizes(name, Sizes(only=[pick]))
    return Clause.of_picks(axis, [pick])


def scope_of(trial: Trial, fault: Fault, why: Explanation) -> Scope:
    """A failure that was not explained is like no other input."""
    plain = why.plain or trial
    clauses = [one.clause() for one in (*why.conditions, *why.spared)]
    clauses += [_exactly(plain, name) for name in plain.unusual(CALL)]
    unproven = list(why.unsettled)
    if why.plain is None and not trial.huge_size:
        unproven = [
            name
            for name, (axis, pick) in trial.drawn.items()
            if axis.kind in (SIZE, CHOICE) or (pick != axis.ordinary and axis.kind != CALL)
        ]
    return Scope(fault, (*clauses, *(_exactly(plain, name).unproven() for name in unproven)))


class Ledger:
    def __init__(self, setting: Setting) -> None:
        self._name, self._scopes = setting.options.name, setting.scopes
        self.new: list[Finding] = []
        self.known: list[Known] = []
        self._accepting: dict[Scope, list[Known]] = {}

    def accept(self, known: Known, scope: Scope) -> None:
        known.scope = known.scope or scope
        self._accepting.setdefault(scope, []).append(known)
        self._scopes.append(scope)

    def is_accepted(self, scope: Scope) -> bool:
        return scope in self._accepting

    def still_fails(self, scope: Scope) -> bool:
        return not self.is_accepted(scope) or any(one.trials for one in self._accepting[scope])

    def count(self, trial: Trial, own: Known | None = None) -> None:
        """A failure that two findings explain counts only for the one whose `own` trial this is."""
        for scope, failure in trial.excused.items():
            is_sole = sum(one is failure for one in trial.excused.values()) == 1
            for known in (one for one in self._accepting.get(scope, ()) if is_sole or one is own):
                known.trials += 1
                if not known.condition:
                    known.kind = failure.kind
                    found = Found(trial, failure)
                    known.condition = condition_of(self._name, found, known.scope or scope)

    def add(self, finding: Finding) -> bool:
        """False if it is an earlier one, whose condition was not quite wide enough."""
        scope = finding.scope
        for known in self.known if finding.is_whole else ():
            if known.scope and scope.is_like(known.scope):
                self.accept(known, scope)
                finding.found.trial.excused = {scope: finding.found.failure}
                self.count(finding.found.trial)
                return False
        self._scopes.append(scope)
        if any(scope.is_like(one.scope) or scope.key == one.scope.key for one in self.new):
            return False
        self.new.append(finding)
        return True

    def in_hand(self) -> str:
        return "".join(_brief(one) + "\n" for one in self.new)

    def add_to(self, coverage: Coverage) -> None:
        tried = [one for one in self.known if one.is_tried or one.trials]
        coverage.known = [KnownFinding(one.replay, one.condition, one.trials) for one in tried]
        coverage.warnings += [
            f'{self._name} no longer fails with the known "{one.replay}". Move that to always'
            for one in tried
            if not one.trials
        ]

    def error(self, coverage: Coverage, remarks: list[str]) -> KernelError:
        """The first finding, whose text ends with the others."""
        first, *others = self.new
        first.error.others = tuple(one.error for one in others)
        lines = [*self._further(others, coverage), *remarks]
        first.error.args = ("\n\n".join(filter(None, (str(first.error), "\n".join(lines)))),)
        return first.error

    def _further(self, others: list[Finding], coverage: Coverage) -> Iterator[str]:
        if others:
            yield "Away from that condition, the search also found:"
        yield from map(_brief, others)
        yield from (f"As is known, {one.condition}." for one in coverage.known if one.trials)
        yield from (f"{one}." for one in coverage.warnings)


def _brief(finding: Finding) -> str:
    return f'{finding.condition}. Repeat with replay="{finding.error.replay}"'
