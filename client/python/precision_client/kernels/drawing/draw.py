"""What a function of inputs draws from."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from ...errors import InputError
from .recipe import (
    BOUNDED,
    BROADCAST,
    CHOICE,
    EQUAL,
    EXAMPLE,
    LAYOUT,
    LAYOUTS,
    MOST_OPEN,
    SIZE,
    SWEEP,
    VALUES,
    Axis,
    Picks,
    family_of,
    layouts_for,
    variant_of,
)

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
    SWEEP,
)
MASKED, NONFINITE = "masked", "nonfinite"
INTEGER_FAMILIES = ("any", "ends", "repeats")
LENGTH_FAMILIES = ("any", "some_empty", "all_but_one_empty", "alike", "near_powers")
MASK_FAMILIES = ("any", "sparse", "dense")
# Whoever skips a family cannot take its values in another guise either.
_INCLUDES = {SWEEP: ("large", "small", "offset"), EQUAL: ("ties",), BROADCAST: ("ties",)}
# A product of large twins is far larger than that of strangers, as in attention's scores.
_MAY_HAVE_TWINS = ("normal", "small", "zero_rows", "ties", "sparse", EQUAL)
_EARLIER_SEED = 1 << 40


class Sample(NamedTuple):
    """A tensor of an example, if it has values, and the range that it can be held to."""

    tensor: Any
    bounds: Any


class Terms(NamedTuple):
    """What a search sets for its draws."""

    skip_values: Sequence[str]
    layouts: Sequence[str] | None  # Of a tensor that states none.
    device: object
    integer_dtype: object
    usual_size: int  # The ordinary one, where no bound is stated.
    # Gets the number of a tensor's elements before it is made, and raises if they are too many.
    before_making: Callable[[int], None] = lambda _: None
    is_earlier: bool = False  # For the call before the one that is judged: other values.
    pattern: Mapping[str, Any] | None = None  # Each tensor is one of these, repeated.
    samples: Mapping[str, Sample] = {}
    example_sizes: Mapping[str, int] = {}  # Open sizes go on to these, past the usual end.

    def kept(self, options: Sequence[str]) -> list[str]:
        skipped = set(self.skip_values)
        return [one for one in options if not skipped & {one, *_INCLUDES.get(one, ())}]

    def usual_layouts(self) -> Sequence[str]:
        if self.layouts:
            return self.layouts
        return [one for one in LAYOUTS if one != BROADCAST or self.kept([one])]


class Draw:
    """Each draw has a name of its own, by which a finding speaks of it."""

    def __init__(self, picks: Picks, terms: Terms) -> None:
        self._picks, self._terms = picks, terms
        self._seed = picks.recipe.seed + _EARLIER_SEED * terms.is_earlier
        self._floats: list[Any] = []
        self.tensors: dict[str, Any] = {}
        self.buffers: list[str] = []
        # For each keyword that would reach further, the tensors that were drawn without it.
        self.narrowed: dict[str, list[str]] = {"layouts": [], NONFINITE: [], "low": [], "form": []}

    def size(
        self, name: str, low: int | None = None, high: int | None = None, step: int = 1
    ) -> int:
        """One of `low`, `low + step` and so on, up to and including `high`.

        `low` is `step` by default. With no `high`, most trials are small, and a few grow as far as
        `max_elements` allows.
        """
        low = step if low is None else low
        top = (
            max(MOST_OPEN, 2 * low, self._terms.example_sizes.get(name, 0))
            if high is None
            else high
        )
        if not 0 <= low <= top or step < 1:
            raise InputError(f'the size "{name}" needs 0 <= low <= high, and a step of 1 or more')
        axis = Axis(name, SIZE, range(low, top + 1, step))
        if high is None:
            axis = axis._replace(usual=axis.fitted(self._terms.usual_size))
        return int(self._picks.pick(axis))

    def choice(self, name: str, options: Iterable[T]) -> T:
        """One of `options`, of which the first is the ordinary one."""
        labels = list(options)
        if not labels:
            raise InputError(f'the choice "{name}" has no options')
        position: int = self._picks.pick(Axis(name, CHOICE, range(len(labels)), labels))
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
        nonfinite: bool = False,
        form: str = "",
        axis: int = -1,
    ) -> Any:
        """A tensor of some family of values, from `low` to `high`, in one of `layouts`.

        With `masked`, some trials have -infinity in single places, blocks and whole rows. With
        `nonfinite`, some have a few NaNs and infinities. `form` makes them "probabilities" or
        "log_probabilities" along `axis`, or matrices that are "lower", "upper", "symmetric" or
        "positive_definite".
        """
        from . import forms, values

        if low is not None and high is not None and not low <= high:
            raise InputError(f'the tensor "{name}" needs low <= high')
        extents = _extents(shape)
        twins = [one for one in self._floats if tuple(one.shape) == extents]
        further = (MASKED,) * masked + (NONFINITE,) * nonfinite + (EQUAL,) * bool(twins)
        family = self._family(name, FAMILIES + further)
        twin = twins[-1 - variant_of(family) % len(twins)] if family_of(family) == EQUAL else None
        bounds = values.Bounds(
            -math.inf if low is None else low, math.inf if high is None else high
        )
        lacks = {
            "layouts": bool(layouts) and set(layouts or ()) != set(LAYOUTS),
            NONFINITE: not nonfinite,
            "low": bounds.are_stated,
            "form": bool(form),
        }
        for keyword in filter(lacks.get, lacks):
            self.narrowed[keyword].append(name)
        if name in self._terms.samples and self._picks.source(name) == BOUNDED:
            bounds = self._terms.samples[name].bounds
        layouts = layouts or self._terms.usual_layouts()
        if form:
            bounds = forms.bounds_for(name, form, extents, bounds)
            layouts = [one for one in layouts_for(len(extents), layouts) if one != BROADCAST]

        def numbers() -> Any:
            x = values.floats(self._seed, name, family, extents, dtype, bounds, twin)
            return forms.formed(x, form, axis) if form else x

        tensor = self._tensor(name, extents, numbers, dtype, layouts)
        if family_of(family) in _MAY_HAVE_TWINS:
            self._floats.append(tensor)
        return tensor

    def integers(
        self,
        name: str,
        shape: int | Sequence[int],
        low: int,
        high: int,
        dtype: Any = None,
        *,
        distinct: bool = False,
        ignored: int | None = None,
    ) -> Any:
        """A tensor of integers from `low` up to, but not including, `high`; int64 by default.

        With `distinct`, none repeats along the last axis. Some are `ignored`, if that is given.
        """
        from . import counts

        if low >= high:
            raise InputError(f'the tensor "{name}" needs low < high, as high is left out')
        family = self._family(name, INTEGER_FAMILIES[: 1 if distinct else None])
        extents, dtype = _extents(shape), self._terms.integer_dtype if dtype is None else dtype
        self.narrowed["form"] += [name] * distinct

        def numbers() -> Any:
            x = counts.integers(self._seed, name, family, extents, dtype, low, high)
            x = counts.distinct(self._seed, name, extents, low, high) if distinct else x
            return x if ignored is None else counts.with_ignored(x, self._seed, name, ignored)

        return self._tensor(name, extents, numbers, dtype)

    def mask(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: Any,
        form: str = "any",
        values: tuple[Any, Any] = (0, 1),
    ) -> Any:
        """A tensor of two `values`, for off and on. Along the last axis, some are always on.

        `form` may be "prefix", as for padding, "causal" or "one_hot".
        """
        import numpy as np

        from . import forms

        family, extents = self._family(name, MASK_FAMILIES), _extents(shape)
        self.narrowed["form"].append(name)
        return self._tensor(
            name,
            extents,
            lambda: np.where(forms.mask(self._seed, name, family, extents, form), *values[::-1]),
            dtype,
        )

    def parts(
        self, name: str, count: int, total: int, dtype: Any = None, form: str = "ends"
    ) -> Any:
        """A vector of `count` integers that cuts `total` into parts, such as a batch's requests.

        It has their running "ends", those after a 0 as "offsets", or their "lengths".
        """
        from . import counts

        family = self._family(name, LENGTH_FAMILIES)
        return self._tensor(
            name,
            _extents(count),
            lambda: counts.parts(self._seed, name, family, count, total, form),
            self._terms.integer_dtype if dtype is None else dtype,
        )

    def lengths(self, name: str, count: int, high: int, low: int = 0) -> Any:
        """A vector of int64 from `low` up to and including `high`, such as requests' lengths.

        Some trials have a few at `low`, or all but one; all alike; or all next to powers of two.
        """
        from . import counts

        if not 0 <= low <= high:
            raise InputError(f'the lengths "{name}" need 0 <= low <= high')
        family, seed = self._family(name, LENGTH_FAMILIES), self._picks.recipe.seed
        # Other tensors' shapes follow from their sum, which an earlier call must share.
        turn = int(self._terms.is_earlier)
        return self._tensor(
            name,
            _extents(count),
            lambda: counts.lengths(seed, name, family, count, range(low, high + 1), turn),
            self._terms.integer_dtype,
        )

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
        extents = _extents(shape)
        return self._tensor(name, extents, lambda: values.zeros(extents), dtype, layouts)

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        """What `inputs` returns for a kernel that takes both positional arguments and keywords."""
        from .arguments import Call

        return Call(args, kwargs)

    def _fits(self, own: Any, shape: tuple[int, ...]) -> bool:
        """The example's integers may be indices, which are out of range at any other size."""
        from .. import libraries

        if libraries.form_of(own):
            return bool(own.shape == shape)
        sizes = self._terms.example_sizes.items()
        return all(self._picks.drawn[name][1] == size for name, size in sizes)

    def _family(self, name: str, families: Sequence[str]) -> str:
        kept = self._terms.kept(families) or families[:1]
        return str(self._picks.pick(Axis(f"{name}.values", VALUES, kept)))

    def _tensor(
        self,
        name: str,
        shape: tuple[int, ...],
        numbers: Callable[[], Any],
        dtype: Any,
        layouts: Sequence[str] | None = None,
    ) -> Any:
        from .. import libraries, memory
        from .layouts import applies, laid_out

        fitting, layout = layouts_for(len(shape), layouts or LAYOUTS[:1]), LAYOUTS[0]
        axis = Axis(f"{name}.layout", LAYOUT, fitting)
        if fitting and fitting != [layout]:
            layout = self._picks.pick(axis)
        if not applies(layout, shape):
            layout = self._picks.withdraw(axis)
        own = self._terms.samples.get(name, Sample(None, None)).tensor
        if self._terms.pattern is not None:
            tensor = memory.repeated(self._terms.pattern[name], shape)
        else:
            self._terms.before_making(math.prod(shape))
            if own is not None and self._picks.source(name) == EXAMPLE and self._fits(own, shape):
                tensor = libraries.on_device(own, self._terms.device)
            else:
                made = libraries.of_dtype(dtype).make(numbers(), dtype, self._terms.device)
                tensor = laid_out(made, layout)
        self.tensors[name] = libraries.alike(tensor, own)
        return tensor


def _extents(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents: Any = (
        shape if isinstance(shape, Iterable) and getattr(shape, "ndim", None) != 0 else (shape,)
    )
    return tuple(map(operator.index, extents))
