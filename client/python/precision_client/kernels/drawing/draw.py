"""What a function of inputs draws from."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ...errors import InputError
from .recipe import CHOICE, LAYOUT, SIZE, VALUES, Axis, Recipe

T = TypeVar("T")

FAMILIES = (
    "normal",
    "large",
    "offset",
    "small",
    "outliers",
    "ramp",
    "zero_rows",
    "ties",
    "sparse",
    "negative",
    "positive",
)
MASKED = "masked"
INTEGER_FAMILIES = ("any", "ends", "repeats")
LAYOUTS = ("contiguous", "transposed", "padded", "offset")


class Draw:
    """Each draw has a name of its own, by which a finding speaks of it."""

    def __init__(
        self,
        recipe: Recipe,
        choose: Callable[[Axis], Any] | None,
        skip_values: Sequence[str],
        device: object,
        integer_dtype: object,
    ) -> None:
        self._recipe = recipe
        self._choose = choose
        self._skip_values = skip_values
        self._device = device
        self._integer_dtype = integer_dtype
        self.drawn: dict[str, tuple[Axis, Any]] = {}
        self.tensors: dict[str, Any] = {}
        self.buffers: list[str] = []

    def size(self, name: str, low: int, high: int, step: int = 1) -> int:
        """One of `low`, `low + step` and so on, up to and including `high`."""
        if not 0 <= low <= high or step < 1:
            raise InputError(f'the size "{name}" needs 0 <= low <= high, and a step of 1 or more')
        return int(self._pick(Axis(name, SIZE, range(low, high + 1, step))))

    def choice(self, name: str, options: Iterable[T]) -> T:
        """One of `options`, of which the first is the ordinary one."""
        labels = list(options)
        if not labels:
            raise InputError(f'the choice "{name}" has no options')
        position: int = self._pick(Axis(name, CHOICE, range(len(labels)), labels))
        return labels[position]

    def floats(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: Any,
        low: float | None = None,
        high: float | None = None,
        layouts: Sequence[str] | None = None,
        *,
        masked: bool = False,
    ) -> Any:
        """A tensor of some family of values, from `low` to `high`, in one of `layouts`.

        With `masked`, some trials have -infinity in single places, blocks and whole rows.
        """
        from . import values

        if low is not None and high is not None and not low <= high:
            raise InputError(f'the tensor "{name}" needs low <= high')
        family = self._family(name, FAMILIES + (MASKED,) * masked)
        shape = _extents(shape)
        numbers = values.floats(self._recipe.seed, name, family, shape, dtype, low, high)
        return self._tensor(name, numbers, dtype, layouts)

    def integers(
        self, name: str, shape: int | Sequence[int], low: int, high: int, dtype: Any = None
    ) -> Any:
        """A tensor of integers from `low` up to, but not including, `high`; int64 by default."""
        from . import values

        if low >= high:
            raise InputError(f'the tensor "{name}" needs low < high, as high is left out')
        family = self._family(name, INTEGER_FAMILIES)
        dtype = self._integer_dtype if dtype is None else dtype
        numbers = values.integers(
            self._recipe.seed, name, family, _extents(shape), dtype, low, high
        )
        return self._tensor(name, numbers, dtype, LAYOUTS[:1])

    def empty(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: Any,
        layouts: Sequence[str] | None = None,
    ) -> Any:
        """A buffer for the kernel to write its result into. It is contiguous by default."""
        from . import values

        self.buffers.append(name)
        return self._tensor(name, values.zeros(_extents(shape)), dtype, layouts or LAYOUTS[:1])

    def _pick(self, axis: Axis) -> Any:
        if axis.name in self.drawn:
            raise InputError(f'two draws are named "{axis.name.removesuffix(".values")}"')
        pick = self._choose(axis) if self._choose else self._recipe.picks.get(axis.name)
        pick = axis.ordinary if pick is None else axis.fitted(pick)
        self.drawn[axis.name] = axis, pick
        return pick

    def _family(self, name: str, families: Sequence[str]) -> str:
        kept = [one for one in families if one not in self._skip_values]
        return str(self._pick(Axis(f"{name}.values", VALUES, kept or families[:1])))

    def _tensor(self, name: str, numbers: Any, dtype: Any, layouts: Sequence[str] | None) -> Any:
        from .. import libraries

        layouts = (layouts,) if isinstance(layouts, str) else layouts or LAYOUTS
        if unknown := [one for one in layouts if one not in LAYOUTS]:
            raise InputError(f'"{unknown[0]}" is no layout; they are {", ".join(LAYOUTS)}')
        fitting = [one for one in layouts if numbers.ndim > 1 or one in ("contiguous", "offset")]
        layout = LAYOUTS[0]
        if fitting and fitting != [layout]:
            layout = self._pick(Axis(f"{name}.layout", LAYOUT, fitting))
        library = libraries.of_dtype(dtype)
        tensor = libraries.laid_out(library.make(numbers, dtype, self._device), layout)
        self.tensors[name] = tensor
        return tensor


def _extents(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
