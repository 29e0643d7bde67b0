"""What a finding needs of one draw, in terms that a replay can carry."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from ..drawing.recipe import CHOICE, SIZE, SWEEP, VALUES, Axis, Drawn
from .size_rules import Rule

# A term that starts with it rests on luck. Alone, it marks a draw that was not seen to matter.
_LOOSE = "~"
# A bound that moves with the values holds a little further, and may be found much further out.
_MARGIN, _SLACK = 1.0625, 2
_MOST_STEPS = 64
_TERM = re.compile(
    r"(?P<loose>~?)(?P<word>is|in|over|under|nopower|mod)(?P<number>-?\d{1,20})?"
    r"((?P<join>is|not|to)(?P<other>\d{1,20})?)?|(?P<of>times|less)\.(?P<name>.+)"
)

_SHIFTED = ("offset", "positive", "negative", "ramp", SWEEP)
_REPEATED = ("sparse", "ties", "equal", "ones")
_EMPTY = ("some_empty", "all_but_one_empty")
# A fault of the families on the left shows, at some size, in those on the right.
_KIN = {
    ("large", "outliers"): ("large", "outliers", *_SHIFTED),
    _SHIFTED[:-1]: _SHIFTED,
    ("small", "zero_rows"): ("small", "zero_rows", "ramp", SWEEP, *_REPEATED),
    _REPEATED: _REPEATED,
    _EMPTY: _EMPTY,
}


def escaped(name: str) -> str:
    return quote(name, "@[]=").replace(_LOOSE, "%7E")


class Sizes(NamedTuple):
    """What the terms of a size's clause say."""

    rule: Rule = Rule()
    is_sharp: bool = True
    only: int | None = None
    # Where no rule was found: the sizes that passed on each side of those that failed.
    gaps: Sequence[tuple[int | None, int | None]] = ()
    # The rule is then one for the product with those sizes, or for the excess over that one.
    factors: Sequence[str] = ()
    less: str = ""

    @staticmethod
    @functools.lru_cache(256)
    def of(terms: tuple[str, ...]) -> Sizes:
        sizes = Sizes()
        for term in filter(None, map(_TERM.fullmatch, terms)):
            sizes = sizes._with(term["word"] or term["of"], term)
            sizes = sizes._replace(is_sharp=sizes.is_sharp and not term["loose"])
        return sizes

    def _with(self, word: str, term: re.Match[str]) -> Sizes:
        number, other = (int(one) if one else None for one in term.group("number", "other"))
        if word == "is":
            return self._replace(only=number)
        if word == "in":
            return self._replace(gaps=(*self.gaps, (number, other)))
        if word == "times":
            return self._replace(factors=(*self.factors, unquote(term["name"])))
        if word == "less":
            return self._replace(less=unquote(term["name"]))
        fields: dict[str, Any] = {word: number}
        if word == "nopower":
            fields = {"spares_powers": True, "least_block": number or 0}
        elif word == "mod":
            fields = {"modulus": number or 1, "remainder": None if term["join"] == "not" else other}
        return self._replace(rule=self.rule._replace(**fields))

    def terms(self) -> Iterator[str]:
        rule, mark = self.rule, _LOOSE * (not self.is_sharp)
        yield from (f"times.{escaped(one)}" for one in self.factors)
        yield from [f"less.{escaped(self.less)}"] * bool(self.less)
        for ends in self.gaps:
            yield f"{mark}in" + "to".join("" if one is None else str(one) for one in ends)
        for word, number in (("is", self.only), ("over", rule.over), ("under", rule.under)):
            if number is not None:
                yield f"{mark}{word}{number}"
        if rule.spares_powers:
            yield f"nopower{rule.least_block or ''}"
        if rule.modulus > 1:
            left = "not0" if rule.remainder is None else f"is{rule.remainder}"
            yield f"mod{rule.modulus}{left}"

    def unbounded(self) -> Sizes:
        return self._replace(rule=self.rule._replace(over=None, under=None), is_sharp=True)

    def has(self, size: int, slack: float) -> bool:
        """A bound that is not sharp is taken to lie `slack` times further out."""
        if self.only is not None:
            return size == self.only
        if self.gaps:
            return any(Rule(over=low, under=high).foretells(size) for low, high in self.gaps)
        slack, rule = 1 if self.is_sharp else slack, self.rule
        over, under = rule.over and int(rule.over / slack), rule.under and int(rule.under * slack)
        return rule._replace(over=over, under=under).foretells(size)


class Clause(NamedTuple):
    name: str  # Of a draw.
    terms: tuple[str, ...]  # Those of Sizes, or else the options or families that fail.

    @staticmethod
    def of_sizes(name: str, sizes: Sizes) -> Clause:
        return Clause(name, tuple(sizes.terms()))

    @staticmethod
    def of_picks(axis: Axis, picks: Iterable[Any]) -> Clause:
        return Clause(axis.name, tuple(sorted({_term(axis, one) for one in picks})))

    def unproven(self) -> Clause:
        return self._replace(terms=(_LOOSE, *self.terms))

    @property
    def is_proven(self) -> bool:
        return _LOOSE not in self.terms

    @property
    def is_loose(self) -> bool:
        return any(one.startswith(_LOOSE) for one in self.terms)

    @property
    def is_of_sizes(self) -> bool:
        """A choice whose options read like a size's terms is taken for one, to no harm."""
        return all(_TERM.fullmatch(one) for one in self.terms if one != _LOOSE)

    @property
    def is_of_values(self) -> bool:
        return self.name.endswith(f".{VALUES}")

    def with_kin(self) -> Clause:
        """Of values: it also has the families in which the same fault is likely to show."""
        kin = (more for some, more in _KIN.items() if {*some} & {*self.terms})
        return self._replace(terms=tuple(sorted({*self.terms}.union(*kin))))

    @property
    def is_one_bound(self) -> bool:
        sizes = Sizes.of(self.terms)
        return self.is_proven and sizes.rule[2:4].count(None) == 1

    def is_near(self, other: Clause) -> bool:
        """Of sizes: whether they differ in no more than bounds that luck may have moved."""
        ours, theirs = Sizes.of(self.terms), Sizes.of(other.terms)
        if self.name != other.name or (ours.is_sharp and theirs.is_sharp):
            return self == other
        slack = _MARGIN if ours.is_sharp or theirs.is_sharp else _SLACK
        return ours.unbounded() == theirs.unbounded() and all(
            own == one or (own and one and max(own, one) <= slack * min(own, one))
            for own, one in zip(ours.rule[2:4], theirs.rule[2:4])
        )

    def holds(self, drawn: Drawn) -> bool:
        return self.name in drawn and self.has(drawn[self.name][1], drawn)

    def has(self, pick: Any, drawn: Drawn, slack: float = _MARGIN) -> bool:
        """Whether it would hold with that pick, and the other draws as they are."""
        axis = drawn[self.name][0]
        if axis.kind != SIZE:
            return _term(axis, pick) in self.terms
        sizes = Sizes.of(self.terms)
        others = {name: one for name, (other, one) in drawn.items() if other.kind == SIZE}
        product = pick * math.prod(others.get(one, 1) for one in sizes.factors)
        return sizes.has(product - others.get(sizes.less, 0), slack)

    def way_out(self, drawn: Drawn, turn: int) -> Any:
        """The nearest size outside it, or each other option in turn. None if there is none."""
        axis, pick = drawn[self.name]
        if axis.kind != SIZE:
            others = [one for one in axis.near_options if not self.has(one, drawn)]
            return others[turn % len(others)] if others else None
        at, sizes = axis.options.index(pick), Sizes.of(self.terms)
        near = axis.options[max(at - _MOST_STEPS, 0) : at + _MOST_STEPS]
        bounds = itertools.chain(*sizes.gaps, sizes.rule[2:4], (axis.options[-1], 0))
        marks = (max(one, 0) for one in bounds if one is not None)
        others = [*near, *axis.powers(), *map(axis.fitted, marks)]
        others.sort(key=lambda one: (abs(one - pick), one))
        return next((one for one in others if not self.has(one, drawn, _SLACK)), None)


def _term(axis: Axis, pick: Any) -> str:
    return escaped(axis.named(pick) if axis.kind == CHOICE else str(axis.shown(pick)))
