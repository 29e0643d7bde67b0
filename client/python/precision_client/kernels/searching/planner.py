"""Chooses each trial's draws, so that few trials cover every option and most pairs of them."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from ..drawing.recipe import CHOICE, LAYOUT, SIZE, VALUES, Axis

T = TypeVar("T")

# What each trial varies, in turn. Only a trial for sizes has a new shape, as some kernels are
# compiled for each. Subtle errors show only on normal values, which four in seven have.
_TURNS = (SIZE, VALUES, SIZE, VALUES, LAYOUT, SIZE, VALUES)
_VARIANTS = 12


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


class Planner:
    def __init__(self, seed: int) -> None:
        # Of this generator's methods, only random() is the same in every Python.
        self._random = random.Random(f"precision {seed}").random
        self._uses: Counter[Hashable] = Counter()
        self._shapes: list[dict[str, tuple[Any, Any]]] = []

    def chooser(self, trial: int) -> Callable[[Axis], Any]:
        """For the trials after the ordinary one, which count from 0."""
        turn = _TURNS[trial % len(_TURNS)]
        if turn == SIZE:
            shape: dict[str, tuple[Any, Any]] = {}
            self._shapes.append(shape)
        else:
            shape = self._shapes[self._least_used(turn, range(len(self._shapes)), [])]
        varies_layout = turn == LAYOUT or (turn == VALUES and self._random() < 0.25)
        chosen: list[Hashable] = []

        def choose(axis: Axis) -> Any:
            if axis.kind in (SIZE, CHOICE):
                if axis.name not in shape:
                    shape[axis.name] = self._shape_pick(axis, chosen)
                label, pick = shape[axis.name]
            elif turn == axis.kind or (axis.kind == LAYOUT and varies_layout):
                label, pick = self._tensor_pick(axis, chosen)
            else:
                return None
            chosen.append((axis.name, label))
            return pick

        return choose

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

    def _tensor_pick(self, axis: Axis, chosen: Sequence[Hashable]) -> tuple[Any, Any]:
        label = self._least_used(axis.name, axis.options, chosen)
        if axis.kind == LAYOUT or label in ("normal", "any"):
            return label, label
        return label, f"{label}:{(self._uses[axis.name, label] - 1) % _VARIANTS}"

    def _least_used(self, name: str, options: Sequence[T], chosen: Sequence[Hashable]) -> T:
        """The option that has been used least, on its own and with each of `chosen`."""
        uses = self._uses

        def cost(option: T) -> float:
            pairs = sum(min(uses[name, option, other], 2) for other in chosen)
            return uses[name, option] + pairs + self._random()

        best = min(options, key=cost)
        uses.update([(name, best), *((name, best, other) for other in chosen)])
        return best
