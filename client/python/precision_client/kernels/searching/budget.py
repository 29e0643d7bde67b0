"""Keeps sizes that have no stated bound from making tensors that are too large."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from ..drawing.recipe import Axis, Recipe
from ..oracle.meter import TooLarge

Sizes = Mapping[str, int]

# A size is taken to count at most so many times in a tensor, as an image's side does in attention.
_MOST_POWER = 4
# Growth by more than this at a doubling is of a higher power, and is foretold less exactly.
_LINEAR, _MARGIN = 2.5, 1.1
_NEAR = 0.15  # Sizes whose logarithms differ by less stand for each other.


def halved(axis: Axis, size: int) -> int:
    """One that is next to a power of two stays so."""
    return int(axis.fitted(size // 2 | size & 1 if size > 3 else size - 1))


def _distance(smaller: Sizes, larger: Sizes) -> float:
    pairs = ((size, smaller.get(name, size)) for name, size in larger.items())
    return sum(math.log(max(size, 1) / max(other, 1)) for size, other in pairs)


class Budget:
    """Foretells a trial's largest tensor from smaller trials, so that none too large is begun."""

    def __init__(self, measure: Callable[[Recipe], int], harmless: int) -> None:
        """A trial that cannot pass `harmless` elements is just begun, and stopped if need be."""
        self._measure, self._harmless = measure, harmless
        self.open: dict[str, Axis] = {}
        self.unseen = 0  # So many elements may escape a measurement.
        self._measured: list[tuple[Sizes, int]] = []

    def note(self, sizes: Sizes, elements: int) -> None:
        self._measured.append((sizes, max(elements, 1)))

    def is_least(self, sizes: Sizes) -> bool:
        return all(sizes.get(name, 0) <= axis.options[0] for name, axis in self.open.items())

    def admit(self, recipe: Recipe, sizes: Sizes, most: float) -> None:
        """Raises TooLarge if a tensor would have more than `most` elements."""
        if self.is_least(sizes) or self._at_worst(sizes) <= max(most, self._harmless):
            return
        large = [name for name, axis in self.open.items() if sizes.get(name, 0) > axis.ordinary]
        half = self._halved(sizes, large or list(self.open))
        quarter = self._halved(half, large or list(self.open))
        (first, before), (second, last) = (self._near(recipe, one, most) for one in (quarter, half))
        step, next_step = _distance(first, second), _distance(second, sizes)
        growth = (last / before) ** min(next_step / step, 2) if step > 0 else 1
        if last * growth * (_MARGIN if growth > _LINEAR else 1) > most:
            raise TooLarge

    def _at_worst(self, sizes: Sizes) -> float:
        met = {name for known, _ in self._measured for name in known}
        if not met >= sizes.keys():
            return math.inf

        def bound(known: Sizes, elements: int) -> float:
            ratios = (size / max(known.get(name, size), 1) for name, size in sizes.items())
            growth = math.prod(max(one, 1) ** _MOST_POWER for one in ratios)
            return (elements + self.unseen) * growth

        return min((bound(*one) for one in self._measured), default=math.inf)

    def _halved(self, sizes: Sizes, names: list[str]) -> dict[str, int]:
        return {
            name: halved(self.open[name], size) if name in names and size else size
            for name, size in sizes.items()
        }

    def _near(self, recipe: Recipe, sizes: Sizes, most: float) -> tuple[Sizes, int]:
        """Sizes that are much like these, and their largest tensor."""
        for known, elements in reversed(self._measured):
            pairs = ((size + 1, known.get(name, -1) + 1) for name, size in sizes.items())
            if all(other and abs(math.log2(own / other)) < _NEAR for own, other in pairs):
                return known, elements
        self.admit(recipe, sizes, most)
        return sizes, max(self._measure(Recipe({**recipe.picks, **sizes}, recipe.seed)), 1)
