"""The tensors and numbers of an example, and the plan that draws others in their place."""

from __future__ import annotations

import keyword
import math
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from .. import libraries
from ..drawing import counts
from ..drawing.arguments import Call, mapped, mapped_call, parameters_for, require_dense
from ..drawing.draw import Sample
from ..drawing.layouts import layout_of
from ..drawing.recipe import LAYOUTS
from ..drawing.values import Bounds
from ..libraries import Tensor
from ..options import Options
from . import kinds, plan
from .example import Example
from .kinds import FLOATS, INTEGERS, PARTS, Kind
from .plan import Expression, Step
from .sizes import Point, Size, Slot, joined

_RESERVED = ("draw", "torch", "np", "math", "min", "max", "int", "float")
# A smaller number may well equal a tensor's count of elements by chance.
_LEAST_COUNT = 16


class Range(NamedTuple):
    """Of a tensor's values. For integers, `high` is left out, and may be an Expression."""

    low: Any
    high: Any


class Survey:
    def __init__(self, example: Example, options: Options) -> None:
        self._options, self._variables = options, set(_RESERVED)
        self.parameters = parameters_for(options)
        # A torch.Size may hold extents that must vary with a tensor's.
        self._call = mapped(
            Call(example._args, dict(example._kwargs)),
            "",
            lambda one, _: tuple(one) if str(type(one)) == "<class 'torch.Size'>" else one,
        )
        self._leaves: dict[str, Any] = {}
        mapped_call(
            self._call, self.parameters, lambda one, name: self._leaves.setdefault(name, one)
        )
        self.tensors = {name: one for name, one in self._leaves.items() if libraries.of(one)}
        for name, one in self.tensors.items():
            require_dense(one, name)
        self._names = {name: self.new_variable(name) for name in self._leaves}
        for name in (*example._tensors, *dict(example._axes), *example._bounds):
            if name not in self.tensors:
                known = ", ".join(self.tensors) or "none"
                raise InputError(f'the example has no tensor named "{name}"; it has {known}')
        self.kinds = {
            name: self._kind(name, one, example._bounds.get(name))
            for name, one in self.tensors.items()
            if not self._is_given(name, one, name in example._tensors)
        }
        self.stated = {name: self._stated(name, *one) for name, one in example._bounds.items()}
        self._derived = {
            name: found
            for name, one in self._leaves.items()
            if type(one) is int and (found := self._derivation(name, one))
        }
        self.numbers = {one for one in self._leaves.values() if type(one) is int}
        self.extents = self._extents()
        self.parts = self._parts({self._slot(name, axis) for name, axis in example._axes})

    def new_variable(self, wish: str) -> str:
        name = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")
        name = name if name.isidentifier() else f"x{name}"
        while name in self._variables or keyword.iskeyword(name):
            name += "_"
        self._variables.add(name)
        return name

    def axes(self, name: str) -> list[Slot]:
        rank = self.tensors[name].ndim
        return [Slot(name, axis, rank) for axis in range(rank)]

    def _slot(self, name: str, axis: int) -> Slot:
        axes = self.axes(name)
        if type(axis) is not int or not -len(axes) <= axis < len(axes):
            raise InputError(
                f'"{name}" is {libraries.described(self.tensors[name])}, and has no axis {axis!r}'
            )
        return axes[axis]

    def _is_given(self, name: str, x: Tensor, is_fixed: bool) -> bool:
        """Whether it is passed as it is. A single float is a setting, as a Python float is."""
        if not kinds.has_values(x):
            if is_fixed:
                raise InputError(f'"{name}" has no values to keep, so name the axes to fix')
            return False
        count, is_float = math.prod(x.shape), libraries.form_of(x) is not None
        is_packed = "float" in str(x.dtype) and not is_float
        return is_fixed or is_packed or not x.ndim or count < 1 + is_float

    def _kind(self, name: str, x: Tensor, bounds: tuple[float, float] | None) -> Kind:
        others = {one for key, of in self.tensors.items() if key != name for one in of.shape}
        kind = kinds.kind_of(x, others)
        if bounds is None or kind.is_plain_floats or kind.method == INTEGERS:
            return kind
        return Kind(FLOATS if libraries.form_of(x) else INTEGERS)

    def _stated(self, name: str, low: float, high: float) -> Range:
        x = self.tensors[name]
        if name not in self.kinds:
            raise InputError(f'"{name}" stays as it is, and so takes no bounds')
        if libraries.form_of(x) is not None:
            return Range(low, high)
        if math.isinf(low) or math.isinf(high):
            raise InputError(f'"{name}" holds integers, and so needs both bounds')
        return Range(math.ceil(low), math.floor(high) + 1)

    def _derivation(self, name: str, number: int) -> Expression | None:
        """For a number that plainly follows from a tensor, and that a reference may well ignore."""
        for key, kind in self.kinds.items():
            x, tensor = self.tensors[key], plan.variable(self._names[key])
            is_extent = any(number in one.shape for one in self.tensors.values())
            if kind.method == PARTS and number == kind.longest and ("max" in name or not is_extent):
                return _longest(tensor, kind.keywords["form"])
            if number == math.prod(x.shape) >= _LEAST_COUNT and number not in x.shape:
                return plan.applied("math.prod({}.shape)", lambda x: math.prod(x.shape), tensor)
        return None

    def _extents(self) -> Point:
        """Of every slot. A part's total is an axis past its last."""
        extents = {
            slot: int(extent)
            for name, x in self.tensors.items()
            for slot, extent in zip(self.axes(name), x.shape)
        }
        known = set(extents.values())
        extents |= {_total(name): one.total for name, one in self.kinds.items() if one.total}
        return extents | {
            Slot(name): one
            for name, one in self._leaves.items()
            if type(one) is int and one > 1 and one in known and name not in self._derived
        }

    def _parts(self, fixed: set[Slot]) -> list[Size]:
        """The slots that may vary. Those that their tensors' kinds tie are one part."""
        extents, drawn = self.extents, {name: self.axes(name) for name in self.kinds}
        ties = [axes[-2:] for name, axes in drawn.items() if self.kinds[name].is_square]
        for name in (name for name, one in self.kinds.items() if one.method == PARTS):
            alike = [
                slot
                for key in self.tensors
                for slot in self.axes(key)
                if key != name and extents[slot] == self.kinds[name].total
            ]
            first = min(slot.axis or 0 for slot in alike)
            ties.append([_total(name), *(slot for slot in alike if slot.axis == first)])
        # An extent of 1 is broadcast or meant, unless it is a batch that all the tensors share.
        batch = [axes[0] for axes in drawn.values() if axes and extents[axes[0]] == 1]
        rank = max(map(len, drawn.values()), default=0)
        if rank < 2 or any(len(axes) == rank and axes[0] not in batch for axes in drawn.values()):
            batch = []
        parts = [
            Size({slot: extent}) for slot, extent in extents.items() if extent > 1 or slot in batch
        ]
        for tie in filter(None, (*ties, batch)):
            tied = [one for one in parts if one.extents.keys() & tie]
            parts = [one for one in parts if one not in tied] + [joined(tied)] * bool(tied)
        held = fixed | {slot for name in self.tensors.keys() - drawn for slot in self.axes(name)}
        parts.sort(key=lambda one: list(extents).index(one.first))
        return [one for one in parts if not one.extents.keys() & held]

    def elements(self, point: Point) -> int:
        at = self.extents | point
        return sum(math.prod(at[slot] for slot in self.axes(name)) for name in self.kinds)

    def samples(self) -> dict[str, Sample]:
        return {
            name: Sample(
                self.tensors[name] if kinds.has_values(self.tensors[name]) else None,
                one.bounds if one.is_plain_floats and name not in self.stated else Bounds(),
            )
            for name, one in self.kinds.items()
        }

    def given(self, device: object) -> dict[str, Any]:
        """By variable, what is passed as it is and cannot be written out."""
        return {
            self._names[name]: one.to(device) if device and self._is_moved(name) else one
            for name, one in self._leaves.items()
            if name not in self.kinds and not plan.is_literal(one)
        }

    def held(self) -> list[str]:
        """The tensors that are not drawn, and the objects that may hold some."""
        return [
            name
            for name, one in self._leaves.items()
            if name not in self.kinds and not plan.is_literal(one) and not callable(one)
        ]

    def _is_moved(self, name: str) -> bool:
        x = self.tensors.get(name)
        return hasattr(x, "is_cpu") and not self._stays_on_host(name)

    def _stays_on_host(self, name: str) -> bool:
        """Beside tensors on a device, one on the host is there on purpose."""
        return getattr(self.tensors[name], "is_cpu", False) and self.device is not None

    @property
    def device(self) -> object:
        return next(
            iter(libraries.devices_of(filter(kinds.has_values, self.tensors.values()))), None
        )

    def steps(self, extents: Mapping[Slot, Any], ranges: Mapping[str, Range]) -> list[Step]:
        """`extents` has a number or an Expression for each slot that is not as in the example."""
        at = {**self.extents, **extents}

        def argument(leaf: Any, name: str) -> Any:
            if plan.is_literal(leaf):
                return self._derived.get(name) or at.get(Slot(name), leaf)
            found = plan.variable(self._names[name])
            if name in self.kinds and self._stays_on_host(name):
                return plan.applied("{}.cpu()", operator.methodcaller("cpu"), found)
            return found

        call = mapped_call(self._call, self.parameters, argument)
        draws = (self._step(name, at, ranges.get(name)) for name in self.kinds)
        return [*draws, Step("", "call", call)]

    def _step(self, name: str, at: Mapping[Slot, Any], within: Range | None) -> Step:
        x, kind = self.tensors[name], self.kinds[name]
        shape, keywords = tuple(at[slot] for slot in self.axes(name)), dict(kind.keywords)
        args: Sequence[Any] = (shape, x.dtype)
        if kind.method == PARTS:
            args = (shape[0], at[_total(name)], x.dtype)
        elif kind.method == INTEGERS and within:
            args = (shape, *within, x.dtype)
        elif kind.method == FLOATS:
            ends = zip(Range._fields, within or ())
            keywords = {key: end for key, end in ends if not math.isinf(end)} | keywords
            if (own := layout_of(x)) != LAYOUTS[0]:
                usual = LAYOUTS if self._options.layouts is None else ()
                keywords["layouts"] = [own, *(one for one in usual if one != own)]
        return Step(self._names[name], kind.method, Call((name, *args), keywords))


def _total(name: str) -> Slot:
    return Slot(name, 1, 1)


def _longest(parts: Expression, form: str) -> Expression:
    if form == counts.LENGTHS:
        return plan.applied("int({}.max())", lambda x: int(x.max()), parts)
    return plan.applied(
        "int(max([{0}[0], *({0}[1:] - {0}[:-1])]))",
        lambda x: int(max([x[0], *(x[1:] - x[:-1])])),
        parts,
    )
