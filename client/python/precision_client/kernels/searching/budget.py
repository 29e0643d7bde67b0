"""Keeps sizes that have no stated bound from making tensors that are too large."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

from ..drawing.recipe import Axis, Recipe
from ..oracle.meter import TooLarge

# A size is taken to count at most so many times in a tensor, as an image's side does in attention.
_MOST_POWER = 4
_NEAR = 0.15  # Sizes whose logarithms differ by less stand for each other.


def halved(axis: Axis, size: int) -> int:
    """One that is next to a power of two stays so."""
    return int(axis.fitted(size // 2 | size & 1 if size > 3 else size - 1))


class Budget:
    """Foretells a trial's largest tensor from smaller trials, so that none too large is begun."""

    def __init__(self, measure: Callable[[Recipe], int]) -> None:
        self._measure = measure
        self.open: dict[str, Axis] = {}
        self._measured: list[tuple[Mapping[str, int], int]] = []

    def note(self, sizes: Mapping[str, int], elements: int) -> None:
        self._measured.append((sizes, max(elements, 1)))

    def is_least(self, sizes: Mapping[str, int]) -> bool:
        return all(sizes.get(name, 0) <= axis.options[0] for name, axis in self.open.items())

    def admit(self, recipe: Recipe, sizes: Mapping[str, int], most: float) -> None:
        """Raises TooLarge if a tensor would have more than `most` elements."""
        if self.is_least(sizes) or self._at_worst(sizes) <= most:
            return
        large = [name for name, axis in self.open.items() if sizes.get(name, 0) > axis.ordinary]
        half = self._halved(sizes, large or list(self.open))
        quarter = self._halved(half, large or list(self.open))
        before, last = (self._elements(recipe, one, most) for one in (quarter, half))
        if last * last / before > most:
            raise TooLarge

    def _at_worst(self, sizes: Mapping[str, int]) -> float:
        def bound(known: Mapping[str, int], elements: int) -> float:
            ratios = (size / max(known.get(name, size), 1) for name, size in sizes.items())
            return elements * math.prod(max(one, 1) ** _MOST_POWER for one in ratios)

        return min((bound(*one) for one in self._measured), default=math.inf)

    def _halved(self, sizes: Mapping[str, int], names: list[str]) -> dict[str, int]:
        return {
            name: halved(self.open[name], size) if name in names and size else size
            for name, size in sizes.items()
        }

    def _elements(self, recipe: Recipe, sizes: Mapping[str, int], most: float) -> int:
        for known, elements in reversed(self._measured):
            pairs = ((size + 1, known.get(name, -1) + 1) for name, size in sizes.items())
            if all(other and abs(math.log2(own / other)) < _NEAR for own, other in pairs):
                return elements
        self.admit(recipe, sizes, most)
        return max(self._measure(Recipe({**recipe.picks, **sizes}, recipe.seed)), 1)
