"""Which failures are one finding: its kind and its condition, in a form that a replay can carry.

A scope is fixed when its finding is explained. So a kernel that later fails more widely has
failures outside it, and those are a new finding. There are three sorts of condition:

- One of sizes, options and layouts is exact.
- One of values is numerical. Sizes then only decide the odds, and do not bind.
- One that rests on luck differs each time that it is explained, so all of those are alike. A
  single bound that luck only moves, as in "over about 2048", is like one that is near it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...errors import InputError
from ..drawing.recipe import BROADCAST, Drawn
from .clauses import Clause, escaped

_OUTPUTS = "@in"
_ONLY_OUTPUT = frozenset({"output"})
_BY_LUCK = Clause("@by", ("luck",))


class Fault(NamedTuple):
    """What went wrong in one trial, whatever its input."""

    kind: str  # With the name of an exception, as in "raised.ValueError".
    outputs: frozenset[str] = _ONLY_OUTPUT  # The tensors that were wrong, where that is known.

    def is_within(self, other: Fault) -> bool:
        return self.kind == other.kind and self.outputs <= other.outputs


class Scope(NamedTuple):
    fault: Fault
    clauses: tuple[Clause, ...] = ()

    def text(self) -> str:
        kind, outputs = self.fault
        named = [Clause(_OUTPUTS, tuple(map(escaped, sorted(outputs))))]
        clauses = [*self.clauses, *(named if outputs != _ONLY_OUTPUT else ())]
        parts = (":".join((escaped(one.name), *one.terms)) for one in clauses)
        return ",".join((escaped(kind), *parts))

    @staticmethod
    def parse(text: str) -> Scope:
        kind, *parts = text.split(",")
        clauses = {unquote(name): terms for name, *terms in (one.split(":") for one in parts)}
        if not kind or not all(clauses.values()):
            raise InputError(f'"{text}" is no condition of a finding; copy the whole of its replay')
        outputs = frozenset(map(unquote, clauses.pop(_OUTPUTS, _ONLY_OUTPUT)))
        named = (Clause(name, tuple(terms)) for name, terms in clauses.items())
        return Scope(Fault(unquote(kind), outputs), tuple(named))

    @property
    def key(self) -> str:
        """Its text, without what does not bind."""
        sort = _sorted(self)
        clauses = self.clauses
        if sort.values or sort.is_by_luck:
            clauses = (*sort.firm, *(sort.values or [_BY_LUCK]))
        return Scope(self.fault, tuple(sorted(clauses))).text()

    @property
    def is_exact(self) -> bool:
        sort = _sorted(self)
        return not sort.values and not sort.is_loose

    def holds(self, drawn: Drawn) -> bool:
        sort = _sorted(self)
        return all(one.holds(drawn) for one in sort.binding) and (
            not sort.values or any(one.holds(drawn) for one in sort.values)
        )

    def is_like(self, earlier: Scope) -> bool:
        """Whether it is that fault, or a part of it, explained once more."""
        ours, theirs = _sorted(self), _sorted(earlier)
        if not self.fault.is_within(earlier.fault) or not {*theirs.firm} <= {*ours.firm}:
            return False
        if ours.values or theirs.values:
            wider = {one.name: {*one.terms} for one in theirs.values}
            return any({*one.terms} <= wider.get(one.name, set()) for one in ours.values)
        if (ours.is_by_luck or theirs.is_by_luck) and ours.is_loose and theirs.is_loose:
            return True
        return len(ours.sizes) == len(theirs.sizes) and all(
            one.is_near(other) for one, other in zip(ours.sizes, theirs.sizes)
        )

    def ways_out(self, drawn: Drawn, turn: int) -> Iterable[dict[str, Any]]:
        """Each is a change of picks. They take turns to be the first."""
        sort = _sorted(self)
        groups = [[one] for one in sort.binding] + [sort.values] * bool(sort.values)
        for at in range(len(groups)):
            held = (one for one in groups[(turn + at) % len(groups)] if one.holds(drawn))
            picks = {one.name: one.way_out(drawn, turn // len(groups)) for one in held}
            if None not in picks.values():
                yield picks


class _Sorted(NamedTuple):
    values: list[Clause]  # With their kin. Any one of them is enough.
    sizes: list[Clause]
    firm: list[Clause]  # The others, as far as no luck has a part in them.
    binding: Sequence[Clause]  # All of them are needed.
    is_loose: bool
    is_by_luck: bool  # It is loose, and more than one bound on one size.


@functools.lru_cache(256)
def _sorted(scope: Scope) -> _Sorted:
    clauses = sorted(scope.clauses)
    values = [one.with_kin() for one in clauses if one.is_of_values and one.is_proven]
    sizes = [one for one in clauses if one.is_of_sizes]
    loose = [one for one in clauses if one.is_loose]
    is_by_luck = len(loose) > 1 or not all(one.is_one_bound for one in loose)
    firm = [one for one in clauses if one.is_proven and not (one.is_of_values or one.is_of_sizes)]
    if values or loose:  # A stride of 0 then only repeats values.
        firm = [one for one in firm if one.terms != (BROADCAST,)]
    return _Sorted(values, sizes, firm, firm if values else clauses, bool(loose), is_by_luck)


def covering(scopes: Iterable[Scope], drawn: Drawn, fault: Fault) -> list[Scope]:
    """Those that together account for the fault of this trial. Empty if it is a new one."""
    # A kernel that is wrong only at times may be right on the call that was to clear it.
    kinds = (fault.kind, "mismatch") if fault.kind == "stale" else (fault.kind,)
    held = [one for one in scopes if one.fault.kind in kinds and one.holds(drawn)]
    if not fault.outputs <= frozenset().union(*(one.fault.outputs for one in held)):
        return []
    return [one for one in held if one.fault.outputs & fault.outputs]


def picks_outside(scopes: Sequence[Scope], drawn: Drawn, turn: int) -> dict[str, Any]:
    """Changes that take a trial out of each scope that has a way out."""
    moved, picks = dict(drawn), {}
    # Leaving one may mean entering another.
    for at, scope in enumerate((*scopes, *scopes)):
        ways = scope.ways_out(moved, turn + at) if scope.holds(moved) else ()
        for name, pick in next(iter(ways), {}).items():
            picks[name], moved[name] = pick, (moved[name][0], pick)
    return picks
