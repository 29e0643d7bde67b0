"""Finds a plain rule for the sizes at which a kernel fails, and tests what the rule predicts."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..drawing.recipe import Axis

_MODULI = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 3, 5, 6, 7, 10, 12)
_ROUNDS = 5
# Blocks that a power of two may be rounded up to.
_LEAST_BLOCKS = (0, 8, 16, 32, 64, 128)
_MOST = 0.6


class Rule(NamedTuple):
    modulus: int = 1
    remainder: int | None = 0  # None for any but 0.
    over: int | None = None
    under: int | None = None
    spares_powers: bool = False
    least_block: int = 0  # Powers below it are not spared.
    # One element of padding among a thousand may be too slight to show.
    has_exceptions: bool = False

    def is_only_over(self) -> bool:
        return self.over is not None and self == Rule(over=self.over)

    def foretells(self, size: int) -> bool:
        is_over = self.over is None or size > self.over
        return is_over and (self.under is None or size < self.under) and self.fits_modulus(size)

    def fits_modulus(self, size: int) -> bool:
        if self.spares_powers:
            return size & (size - 1) != 0 or size < self.least_block
        left = size % self.modulus
        return left != 0 if self.remainder is None else left == self.remainder

    @property
    def intricacy(self) -> float:
        """Blocks are mostly powers of two, and faults mostly in their remainders."""
        bounds = (self.over is not None) + (self.under is not None)
        if self.modulus == 1:
            return bounds + 1.4 * self.spares_powers + 0.9 * bool(self.least_block)
        is_power = self.modulus & (self.modulus - 1) == 0
        return bounds + (1.1 if is_power else 1.6) + (0 if self.remainder is None else 0.2)

    def words(self, sharp: bool) -> str:
        about = "" if sharp else "about "
        parts = [f"over {about}{self.over}"] * (self.over is not None)
        parts += [f"under {about}{self.under}"] * (self.under is not None)
        small = f", or is under {self.least_block}" * bool(self.least_block)
        parts += [f"not a power of two{small}"] * self.spares_powers
        if self.modulus == 2:
            parts.append("even" if self.remainder == 0 else "odd")
        elif self.modulus > 1:
            offset = {None: "not ", 0: ""}.get(self.remainder, f"{self.remainder} more than ")
            parts.append(f"{offset}a multiple of {self.modulus}")
        return " and ".join(parts) + ", with some exceptions" * self.has_exceptions


def roundest(sizes: range) -> int:
    return max(
        (sizes[-1] >> bits << bits for bits in range(64)), key=lambda one: (one in sizes, -one)
    )


def _patterns(failing: int) -> Iterator[Rule]:
    yield Rule()
    yield from (Rule(spares_powers=True, least_block=block) for block in _LEAST_BLOCKS)
    for modulus in _MODULI:
        yield from (Rule(modulus, None), Rule(modulus, failing % modulus))


def _loose_rule(tried: Mapping[int, bool]) -> Rule | None:
    """The one that all failures fit, and fewest passes. Several sizes must bear it out."""
    fails = [size for size, failed in tried.items() if failed]

    def exceptions(rule: Rule) -> int:
        return sum(map(rule.fits_modulus, tried)) - len(fails)

    fitting = [one for one in _patterns(fails[0]) if all(map(one.fits_modulus, fails))]
    rule = min(fitting, key=lambda one: (exceptions(one), one.intricacy))
    spared = len(tried) - len(fails) - exceptions(rule)
    if min(spared, len(fails)) < 4 or len(fails) < _MOST * (len(fails) + exceptions(rule)):
        return None
    return rule._replace(has_exceptions=True)


def _rules(tried: Mapping[int, bool]) -> Iterator[Rule]:
    """Each that agrees with all that was tried."""
    fails = sorted(size for size, failed in tried.items() if failed)
    passes = sorted(size for size, failed in tried.items() if not failed)
    for pattern in _patterns(fails[0]):
        others = [size for size in passes if pattern.fits_modulus(size)]
        if not all(map(pattern.fits_modulus, fails)) or any(
            fails[0] < one < fails[-1] for one in others
        ):
            continue
        over = (
            max(one for one in passes if one < fails[0])
            if others and others[0] < fails[0]
            else None
        )
        under = (
            min(one for one in passes if one > fails[-1])
            if others and others[-1] > fails[-1]
            else None
        )
        yield pattern._replace(over=over, under=under)


class SizeProbe:
    """`fails` gives None for a size that could not be tried."""

    def __init__(self, axis: Axis, failing: int, fails: Callable[[int], bool | None]) -> None:
        sizes: Any = axis.options
        self._sizes: range = sizes
        self._fails = fails
        self._asked = {failing}
        self.tried = {failing: True}
        step, powers = self._sizes.step, axis.powers()
        near = (failing - step, failing + step, 2 * failing, 2 * failing - step, failing // 2)
        self._try(axis.ordinary, self._sizes[0], self._sizes[-1], *near)
        self._try(
            *powers, *(power + step for power in powers[1::2]), *(one - step for one in powers[::2])
        )
        self.rule = self._best()
        for turn in range(_ROUNDS):
            if self.rule is None or not self._test(self.rule, turn):
                break
            self.rule = self._best()
        if self.rule is None and not all(self.tried.values()):
            self._try(*(3 << bits for bits in range(self._sizes[-1].bit_length())))
            self.rule = _loose_rule(self.tried)

    def edges(self) -> list[int]:
        """The failing sizes next to the rule's bounds, or with no rule a few of any."""
        fails = sorted(size for size, failed in self.tried.items() if failed)
        if self.rule is None:
            return sorted({fails[0], fails[len(fails) // 2], fails[-1]})
        bounds = zip(self.rule[2:4], (fails[0], fails[-1]))
        return [size for bound, size in bounds if bound is not None]

    def beyond_edges(self) -> list[int]:
        """Likewise of those that pass."""
        if self.rule is None:
            return sorted(size for size, failed in self.tried.items() if not failed)[-2:]
        return [one for one in self.rule[2:4] if one is not None]

    def _try(self, *sizes: int) -> None:
        for size in sizes:
            if size in self._sizes and size not in self._asked:
                self._asked.add(size)
                if (failed := self._fails(size)) is not None:
                    self.tried[size] = failed

    def _best(self) -> Rule | None:
        if all(self.tried.values()):
            return None
        return min(_rules(self.tried), key=lambda rule: rule.intricacy, default=None)

    def _test(self, rule: Rule, turn: int) -> bool:
        """Whether there was anything new to try."""
        asked, step = len(self._asked), self._sizes.step
        fails = sorted(size for size, failed in self.tried.items() if failed)
        if rule.over is not None:
            self._bisect(rule, rule.over, fails[0])
        if rule.under is not None:
            self._bisect(rule, rule.under, fails[-1])
        if rule.modulus > 1:
            # Sizes that tell this modulus from its half and its double, low down and high up.
            for near in (fails[0], (fails[0] + fails[-1]) // 2, self._sizes[-1] - 2 * rule.modulus):
                base = near // rule.modulus * rule.modulus + (rule.remainder or 0)
                self._try(*(base + rule.modulus * halves // 2 for halves in (1, 2, 4)))
                self._try(base + rule.modulus + step)
        if rule.spares_powers:
            self._try(*(3 << bits for bits in range(self._sizes[-1].bit_length())))
        if turn == 0:
            self._try(*(self._sizes[len(self._sizes) * part // 100] for part in (13, 38, 71, 87)))
        return len(self._asked) > asked

    def _bisect(self, rule: Rule, passing: int, failing: int) -> None:
        while True:
            low, high = sorted((passing, failing))
            between = self._sizes[
                bisect.bisect(self._sizes, low) : bisect.bisect_left(self._sizes, high)
            ]
            middle = len(between) // 2
            nearby = [
                *between[middle : middle + rule.modulus + 1],
                *between[:middle][::-1][: rule.modulus],
            ]
            size = next(filter(rule.fits_modulus, nearby), None)
            if size is None:
                break
            self._try(size)
            if size not in self.tried:
                return
            passing, failing = (passing, size) if self.tried[size] else (size, failing)
        self._try(failing + (self._sizes.step if passing > failing else -self._sizes.step))
