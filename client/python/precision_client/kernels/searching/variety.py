"""Chooses the draws of small trials, so that few cover every option and most pairs of them."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

from ..drawing.draw import MASKED, NONFINITE
from ..drawing.recipe import (
    CALL,
    CHOICE,
    FAR,
    FROZEN,
    GRADIENT_NEED,
    LAYOUT,
    SIZE,
    VALUES,
    Axis,
    Chooser,
    family_of,
)
from .budget import halved

T = TypeVar("T")

# A trial varies one kind of axis, or else one of these. A kernel that looks at its inputs' strides
# may forget one, which shows only while the others are contiguous.
ONE_LAYOUT, UPSTREAM = "one layout", "upstream"
_VARIANTS = 12
_MOST_SMALL = 300
_MOST_BUILDS = 8
_HAVE_VARIANTS = ("stepped", "broadcast", "permuted")


def size_classes(axis: Axis) -> dict[str, Sequence[int]]:
    sizes: Any = axis.options
    step = sizes.step
    powers = [axis.fitted(1 << bits) for bits in range(1, sizes[-1].bit_length())]
    powers = sorted({one for one in powers if one > sizes[0]})
    classes = {
        "low": sizes[:1],
        "high": sizes[-1:],
        "power": powers,
        "above": [one + step for one in powers if one + step in sizes],
        "below": [one - step for one in powers if one - step > sizes[0]],
        "between": sizes[1:-1],
    }
    return {name: members for name, members in classes.items() if members}


class Variety:
    def __init__(self, seed: int, built_for: Collection[str]) -> None:
        """The draws in `built_for` take only the values that they have in the first shapes."""
        self._built_for = built_for
        # Of this generator's methods, only random() is the same in every Python.
        self._random = random.Random(f"precision {seed}").random
        self._uses: Counter[Hashable] = Counter()
        self._shapes: list[dict[str, tuple[Any, Any]]] = []
        self._axes: dict[str, Axis] = {}
        # Of the latest trial.
        self._shape: dict[str, tuple[Any, Any]] = {}
        self._tensors: dict[str, Any] = {}

    def chooser(self, turn: str) -> Chooser:
        """Only a turn for sizes has a new shape, as some kernels are compiled for each."""
        if turn == SIZE or not self._shapes:
            earlier = self._shapes[len(self._shapes) % _MOST_BUILDS :][:1]
            built = {name: one for shape in earlier for name, one in shape.items()}
            self._shapes.append(
                {name: one for name, one in built.items() if name in self._built_for}
            )
            self._shape = self._shapes[-1]
        else:
            self._shape = self._shapes[self._least_used(turn, self._roomy(turn), [])]
        self._tensors = {}
        self._uses[turn] += 1
        pick_for = self._picker(turn)
        chosen: list[Hashable] = []

        def choose(axis: Axis) -> Any:
            self._axes[axis.name] = axis
            if axis.kind in (SIZE, CHOICE):
                if axis.name not in self._shape:
                    self._shape[axis.name] = self._shape_pick(axis.up_to(_MOST_SMALL), chosen)
                label, pick = self._shape[axis.name]
            else:
                if axis.name not in self._tensors:
                    self._tensors[axis.name] = pick_for(axis, chosen)
                label = family_of(pick := self._tensors[axis.name])
            if pick is not None:
                chosen.append((axis.name, label))
            return pick

        self._choose = choose
        return choose

    def smaller(self) -> Chooser:
        """For the latest trial again, with one of its open sizes halved."""
        sizes = {
            name: size
            for name, (_, size) in self._shape.items()
            if self._axes[name].is_open and size > self._axes[name].options[0]
        }
        name = max(sizes, key=lambda name: sizes[name] * self._random())
        self._shape[name] = self._shape[name][0], halved(self._axes[name], sizes[name])
        return self._choose

    def shape(self) -> dict[str, Any]:
        """The latest trial's sizes and choices."""
        return {name: pick for name, (_, pick) in self._shape.items()}

    def was_unusual(self) -> bool:
        return any(pick is not None for pick in self._tensors.values())

    def _roomy(self, turn: str) -> Sequence[int]:
        """The shapes for a turn. Where a size is 1, most layouts are one and the same."""

        def is_roomy(shape: dict[str, tuple[Any, Any]]) -> bool:
            sizes = (size for name, (_, size) in shape.items() if self._axes[name].kind == SIZE)
            return turn in (VALUES, LAYOUT) or all(size > 2 for size in sizes)

        every = range(len(self._shapes))
        return [at for at in every if is_roomy(self._shapes[at])] or every

    def _picker(self, turn: str) -> Callable[[Axis, Sequence[Hashable]], Any]:
        """What gives the picks that are no part of a shape, or None for ordinary ones."""
        count = self._uses[turn] - 1
        kinds = {VALUES: [VALUES] + [LAYOUT] * (self._random() < 0.25), LAYOUT: [LAYOUT]}.get(turn)
        layouts = [one for one in self._axes.values() if one.kind == LAYOUT and not one.is_upstream]
        singled = [(one.name, option) for one in layouts for option in one.near_options[1:]]
        needs = [name for name, one in self._axes.items() if one.kind == GRADIENT_NEED]
        # None needs a gradient, or all but one do, or one alone.
        frozen = [needs, *([one] for one in needs), *([*{*needs} - {one}] for one in needs)]

        def pick_for(axis: Axis, chosen: Sequence[Hashable]) -> Any:
            if turn == FAR:
                return FAR if axis.kind == LAYOUT and FAR in axis.options else None
            if turn == ONE_LAYOUT and singled:
                name, option = singled[count % len(singled)]
                return self._with_variant(axis, option) if name == axis.name else None
            if turn == GRADIENT_NEED:
                return FROZEN if axis.name in frozen[count % len(frozen)] else None
            if turn == CALL:
                return axis.options[1] if axis.kind == CALL else None
            if turn == UPSTREAM:
                is_due = axis.is_upstream and axis.kind == (LAYOUT, VALUES)[count % 2]
                options = axis.near_options[1:] if is_due else ()
            else:
                options = (
                    axis.near_options if axis.kind in (kinds or ()) and not axis.is_upstream else ()
                )
            if not options:
                return None
            return self._with_variant(axis, self._least_used(axis.name, options, chosen))

        return pick_for

    def _shape_pick(self, axis: Axis, chosen: Sequence[Hashable]) -> tuple[Any, Any]:
        if axis.kind == CHOICE:
            position = self._least_used(axis.name, axis.options, chosen)
            return position, position
        classes = size_classes(axis)
        label = self._least_used(axis.name, list(classes), chosen)
        members = classes[label]
        if label == "between":
            return label, members[int(self._random() * len(members))]
        # The largest go first, as blocks are more often 64 or 1024 wide than 4.
        size = min(reversed(members), key=lambda size: self._uses[axis.name, label, size])
        self._uses[axis.name, label, size] += 1
        return label, size

    def _with_variant(self, axis: Axis, option: str) -> str:
        has_one_form = axis.kind == LAYOUT and not axis.is_upstream and option not in _HAVE_VARIANTS
        if has_one_form or option in ("normal", "any", "contiguous"):
            return option
        self._uses[axis.name, option, "variants"] += 1
        return f"{option}:{(self._uses[axis.name, option, 'variants'] - 1) % _VARIANTS}"

    def _least_used(self, name: str, options: Sequence[T], chosen: Sequence[Hashable]) -> T:
        """The option that has been used least, on its own and with each of `chosen`."""
        uses = self._uses

        def cost(option: T) -> float:
            pairs = sum(min(uses[name, option, other], 2) for other in chosen)
            # What the caller asked for comes first, in case the search is cut short.
            return uses[name, option] + pairs + self._random() - (option in (MASKED, NONFINITE))

        best = min(options, key=cost)
        uses.update([(name, best), *((name, best, other) for other in chosen)])
        return best
