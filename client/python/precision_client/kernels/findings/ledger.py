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
from .identity import Identity
from .message import Explanation, condition_of
from .outcomes import Coverage, KernelError, KnownFinding


class Finding(NamedTuple):
    found: Found
    identity: Identity
    condition: str
    error: KernelError
    is_whole: bool = True  # As in Explanation.


@dataclass
class Known:
    replay: str
    identity: Identity | None  # None while a replay that states none has not failed.
    condition: str = ""
    kind: str = ""
    trials: int = 0
    is_tried: bool = False


def _exactly(trial: Trial, name: str) -> Clause:
    axis, pick = trial.drawn[name]
    if axis.kind == SIZE:
        return Clause.of_sizes(name, Sizes(only=pick))
    return Clause.of_picks(axis, [pick])


def scope_of(trial: Trial, fault: Fault, why: Explanation) -> Scope:
    """A failure that was not explained is like no other input."""
    plain = why.plain or trial
    clauses = [one.clause() for one in (*why.conditions, *why.spared)]
    clauses += [_exactly(plain, name) for name in plain.unusual(CALL)]
    # Where other findings hid a draw's ordinary value, the rest of the condition is enough.
    unproven = [] if why.is_whole and why.conditions else list(why.unsettled)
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
        self._most = setting.options.findings
        self.new: list[Finding] = []
        self.known: list[Known] = []
        self._accepting: dict[Scope, list[Known]] = {}

    def accept(self, known: Known, scope: Scope) -> None:
        known.identity = known.identity or Identity.of(scope)
        self._accepting.setdefault(scope, []).append(known)
        self._scopes.append(scope)

    def is_accepted(self, scope: Scope) -> bool:
        return scope in self._accepting

    def still_fails(self, scope: Scope) -> bool:
        """Of one that is accepted."""
        return any(one.trials for one in self._accepting[scope])

    def count(self, trial: Trial, own: Known | None = None) -> None:
        """A failure that two findings explain counts only for the one whose `own` trial this is."""
        for scope, failure in trial.excused.items():
            is_sole = sum(one is failure for one in trial.excused.values()) == 1
            for known in (one for one in self._accepting.get(scope, ()) if is_sole or one is own):
                self._count_for(known, Found(trial, failure))

    def _count_for(self, known: Known, found: Found) -> None:
        known.trials += 1
        if known.identity and not known.condition:
            known.kind = found.failure.kind
            known.condition = condition_of(self._name, found, known.identity.scope)

    def add(self, finding: Finding) -> bool:
        """False if it is an earlier one, whose condition was not quite wide enough."""
        scope, key, is_old = finding.identity
        for known in self.known if finding.is_whole else ():
            if known.identity and scope.is_like(known.identity.scope):
                self.accept(known, scope)
                for one in self._accepting[scope]:
                    self._count_for(one, finding.found)
                return False
        self._scopes.append(scope)
        others = [one.identity for one in self.new]
        if any(key == one.key or (scope.is_like(one.scope) and not is_old) for one in others):
            return False
        self.new.append(finding)
        return True

    @property
    def is_full(self) -> bool:
        """Findings that earlier runs had must not keep the search from a new one."""
        counted = [one for one in self.new if self._most == 1 or not one.identity.is_old]
        return len(counted) >= self._most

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
        """The first finding, whose text ends with the others. Those of earlier runs come last."""
        first, *others = sorted(self.new, key=lambda one: one.identity.is_old)
        first.error.others = tuple(one.error for one in others[: self._most - 1])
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
