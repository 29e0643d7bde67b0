"""A trial as data: what can be drawn, and what was."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from .option_names import names_of

SIZE, CHOICE, VALUES, LAYOUT = "size", "choice", "values", "layout"
# Whether an input needs its gradient, and whether the kernel has had the same tensors before.
GRADIENT_NEED, CALL = "gradient", "call"
WANTED, FROZEN = "wanted", "frozen"
# Where a tensor's values come from: its draw, that within the example's range, or the example.
SOURCE, DRAWN, BOUNDED, EXAMPLE = "source", "drawn", "bounded", "example"
SWEEP, EQUAL = "sweep", "equal"
BROADCAST, FAR = "broadcast", "far"
# Each with the fewest axes that it needs.
_LAYOUT_RANKS = {
    "contiguous": 0,
    "transposed": 2,
    "padded": 2,
    "offset": 0,
    "stepped": 1,
    BROADCAST: 1,
    "permuted": 3,
    FAR: 2,
}
LAYOUTS = tuple(_LAYOUT_RANKS)
MOST_OPEN = 1 << 17
_MOST_ORDINARY = 512


class Axis(NamedTuple):
    """One draw. A pick is a size, the position of a choice, or OPTION[:VARIANT]."""

    name: str
    kind: str
    options: Sequence[Any]  # For a size, a range.
    labels: Sequence[Any] = ()  # What the caller gets for each position of a choice.
    usual: int | None = None  # The ordinary pick of a size that has no stated bound.
    is_upstream: bool = False

    @property
    def is_open(self) -> bool:
        return self.usual is not None

    def up_to(self, most: int) -> Axis:
        """An open size that goes no further. A size with a stated bound stays as it is."""
        if self.usual is None:
            return self
        sizes: Any = self.options
        end = min(max(most, self.usual) + 1, sizes.stop)
        return self._replace(options=range(sizes.start, end, sizes.step))

    @property
    def ordinary(self) -> Any:
        """For a size, a round one that is neither tiny nor large; else the first option."""
        if self.kind != SIZE:
            return self.options[0]
        return _ordinary_size(self.options) if self.usual is None else self.usual

    @property
    def near_options(self) -> list[Any]:
        """All but `far`, which has trials of its own, as a stray stride would end the process."""
        return [one for one in self.options if one != FAR or one == self.ordinary]

    def powers(self) -> list[int]:
        return _powers(self.options)

    def fitted(self, pick: Any) -> Any:
        """The option for a pick that was made under other bounds, or read from a replay."""
        if self.kind == SIZE and str(pick).isdigit():
            sizes: Any = self.options
            return sizes[min(max((int(pick) - sizes.start) // sizes.step, 0), len(sizes) - 1)]
        if self.kind == CHOICE and isinstance(pick, str):
            names = names_of(self.labels)
            return names.index(pick) if pick in names else self.ordinary
        if self.kind == CHOICE:
            return min(pick, len(self.options) - 1)
        if self.kind in (VALUES, LAYOUT) and family_of(pick) in self.options:
            return pick
        return pick if pick in self.options else self.ordinary

    def shown(self, pick: Any) -> Any:
        if self.kind == CHOICE:
            return self.labels[pick]
        return family_of(pick) if self.kind in (VALUES, LAYOUT) else pick

    def named(self, pick: Any) -> str:
        """As a replay has it."""
        return names_of(self.labels)[pick] if self.kind == CHOICE else str(pick)


SECOND_CALL = Axis("@call", CALL, ("first", "second"))


def source_of(tensor: str) -> str:
    return f"{tensor}.{SOURCE}"


def layouts_for(rank: int, layouts: Sequence[str]) -> list[str]:
    """Those of them that a tensor with so many axes can have."""
    layouts = (layouts,) if isinstance(layouts, str) else layouts
    if unknown := [one for one in layouts if one not in LAYOUTS]:
        raise InputError(f'"{unknown[0]}" is no layout; they are {", ".join(LAYOUTS)}')
    return [one for one in layouts if rank >= _LAYOUT_RANKS[one]]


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
    variant = str(pick).partition(":")[2].partition(":")[0]
    return int(variant) if variant.isdigit() else 0


class Window(NamedTuple):
    """A range of magnitudes. As the end of a pick of values, it puts normal ones in their place."""

    least: float
    most: float
    sign: int = 0  # For both.
    is_kept: bool = False  # The normal ones then take the place of all the others.

    @property
    def is_narrow(self) -> bool:
        return self.most <= 1.01 * self.least

    def after(self, pick: str) -> str:
        return ":".join(map(str, (family_of(pick), variant_of(pick), *self)))

    @staticmethod
    def of(pick: str) -> Window | None:
        parts = pick.split(":")[2:]
        if len(parts) != len(Window._fields):
            return None
        return Window(float(parts[0]), float(parts[1]), int(parts[2]), parts[3] == "True")


class Recipe(NamedTuple):
    picks: Mapping[str, Any]  # A draw that is not named is ordinary.
    seed: int  # Of the values.

    def having(self, name: str, pick: Any) -> Recipe:
        return Recipe({**self.picks, name: pick}, self.seed)

    def without(self, *names: str) -> Recipe:
        return Recipe({key: one for key, one in self.picks.items() if key not in names}, self.seed)

    def reseeded(self, turn: int) -> Recipe:
        return Recipe(self.picks, self.seed + turn)

    def key(self) -> Hashable:
        return frozenset(self.picks.items()), self.seed


Chooser = Callable[[Axis], Any]
Drawn = Mapping[str, tuple[Axis, Any]]


class Picks:
    """Makes one trial's picks, from a chooser or else from its recipe, and keeps them."""

    def __init__(self, recipe: Recipe, choose: Chooser | None = None) -> None:
        self.recipe, self._choose = recipe, choose
        self.drawn: dict[str, tuple[Axis, Any]] = {}

    def pick(self, axis: Axis) -> Any:
        if axis.name in self.drawn:
            raise InputError(f'two draws are named "{axis.name.removesuffix(".values")}"')
        pick = self._choose(axis) if self._choose else self.recipe.picks.get(axis.name)
        pick = axis.ordinary if pick is None else axis.fitted(pick)
        self.drawn[axis.name] = axis, pick
        return pick

    def source(self, tensor: str) -> str:
        """Only a recipe sets it, and a trial that has the usual one draws nothing for it."""
        name = source_of(tensor)
        if name not in self.drawn and (pick := self.recipe.picks.get(name)):
            axis = Axis(name, SOURCE, (DRAWN, BOUNDED, EXAMPLE))
            self.drawn[name] = axis, axis.fitted(pick)
        return str(self.drawn[name][1]) if name in self.drawn else DRAWN

    def withdraw(self, axis: Axis) -> Any:
        """For a pick that this trial cannot have. Gives the ordinary one."""
        self.drawn[axis.name] = axis, axis.ordinary
        return axis.ordinary

    def open_sizes(self) -> dict[str, int]:
        return {name: pick for name, (axis, pick) in self.drawn.items() if axis.is_open}

    def unusual(self, *kinds: str) -> list[str]:
        return [
            name
            for name, (axis, pick) in self.drawn.items()
            if axis.kind in kinds and pick != axis.ordinary
        ]

    def made(self) -> Recipe:
        """It names every size, and each other draw that is not ordinary."""
        picks = {
            name: pick
            for name, (axis, pick) in self.drawn.items()
            if axis.kind == SIZE or pick != axis.ordinary
        }
        return Recipe(picks, self.recipe.seed)
