"""A trial as data: what can be drawn, and what was."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from ...errors import InputError

SIZE, CHOICE, VALUES, LAYOUT = "size", "choice", "values", "layout"
_SEED = "@seed"
_MOST_ORDINARY = 512


class Axis(NamedTuple):
    """One draw. A pick is a size, the position of a choice, a layout, or FAMILY:VARIANT."""

    name: str
    kind: str
    options: Sequence[Any]  # For a size, a range.
    labels: Sequence[Any] = ()  # What the caller gets for each position of a choice.

    @property
    def ordinary(self) -> Any:
        """For a size, a round one that is neither tiny nor large; else the first option."""
        if self.kind != SIZE:
            return self.options[0]
        return _ordinary_size(self.options)

    def powers(self) -> list[int]:
        return _powers(self.options)

    def fitted(self, pick: Any) -> Any:
        """The option for a pick that was made under other bounds, or read from a replay."""
        if self.kind == SIZE and str(pick).isdigit():
            sizes: Any = self.options
            return sizes[min(max((int(pick) - sizes.start) // sizes.step, 0), len(sizes) - 1)]
        if self.kind == CHOICE and str(pick).isdigit():
            return min(int(pick), len(self.options) - 1)
        if self.kind == VALUES and family_of(pick) in self.options:
            return pick
        return pick if pick in self.options else self.ordinary

    def shown(self, pick: Any) -> Any:
        if self.kind == CHOICE:
            return self.labels[pick]
        return family_of(pick) if self.kind == VALUES else pick


def _powers(sizes: Sequence[int]) -> list[int]:
    """The powers of two among them, from 2 on."""
    return [1 << bits for bits in range(1, sizes[-1].bit_length()) if 1 << bits in sizes]


@functools.lru_cache(256)
def _ordinary_size(sizes: Sequence[int]) -> int:
    most = min(sizes[-1] // 2, _MOST_ORDINARY)
    if powers := _powers(sizes):
        return max((one for one in powers if one <= most), default=powers[0])
    return max(sizes[:4096], key=lambda size: size & -size)


def family_of(pick: Any) -> str:
    return str(pick).partition(":")[0]


def variant_of(pick: Any) -> int:
    variant = str(pick).partition(":")[2]
    return int(variant) if variant.isdigit() else 0


class Recipe(NamedTuple):
    picks: Mapping[str, Any]  # A draw that is not named is ordinary.
    seed: int  # Of the values.

    def having(self, name: str, pick: Any) -> Recipe:
        return Recipe({**self.picks, name: pick}, self.seed)

    def without(self, *names: str) -> Recipe:
        return Recipe({key: one for key, one in self.picks.items() if key not in names}, self.seed)

    def reseeded(self, turn: int) -> Recipe:
        return Recipe(self.picks, self.seed + turn)

    def text(self) -> str:
        return urlencode({**self.picks, _SEED: self.seed}, safe="@:")

    @staticmethod
    def parse(text: str) -> Recipe:
        picks = dict(parse_qsl(text))
        seed = picks.pop(_SEED, "")
        if not seed.isdigit():
            raise InputError(f"replay={text!r} is not from a finding; copy the whole of its text")
        return Recipe(picks, int(seed))
