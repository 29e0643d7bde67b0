"""Numbers, lists of numbers and typed buffers as Arrays."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from .array import BYTE_ORDER, Array, cut, form_of

_NUMBERS = (bool, int, float, complex)
_STRUCT_KINDS = {"float": "efd", "int": "bhilqn", "uint": "BHILQN", "bool": "?"}


def from_value(value: Any) -> Array | None:
    """None for what is no number or typed buffer."""
    if isinstance(value, _NUMBERS):
        return _from_numbers([value], ())
    try:
        view = memoryview(value)
    except TypeError:
        return None
    code = view.format.lstrip("@=<>!")
    kind = next((kind for kind, codes in _STRUCT_KINDS.items() if code in tuple(codes)), None)
    if kind is None:
        raise InputError(f'a buffer of format "{view.format}" holds no plain numbers')
    dtype = kind if kind == "bool" else f"{kind}{8 * view.itemsize}"
    order = {"<": "<", ">": ">", "!": ">"}.get(view.format[0], BYTE_ORDER)
    return Array(form_of(dtype, view.itemsize, view.shape or (), None, order), lambda: cut(view))


def from_list(nested: Sequence[object]) -> Array | None:
    """None unless it is numbers, in lists of equal lengths."""
    shape, level = [len(nested)], list(nested)
    while level and all(isinstance(one, (list, tuple)) for one in level):
        rows: list[Any] = level
        if len({len(row) for row in rows}) > 1:
            return None
        shape.append(len(rows[0]))
        level = [member for row in rows for member in row]
    level = [one.item() if getattr(one, "shape", None) == () else one for one in level]  # type: ignore[attr-defined]
    return _from_numbers(level, shape) if all(isinstance(one, _NUMBERS) for one in level) else None


def _from_numbers(numbers: Sequence[Any], shape: Sequence[int]) -> Array:
    if any(isinstance(one, complex) for one in numbers):
        dtype, code = "complex128", "d"
        numbers = [part for one in numbers for part in (one.real, one.imag)]
    elif not numbers or any(isinstance(one, float) for one in numbers):
        dtype, code = "float64", "d"
    else:
        whole = any(not isinstance(one, bool) for one in numbers)
        dtype, code = ("int64", "q") if whole else ("bool", "?")
    try:
        view = memoryview(struct.pack(f"{len(numbers)}{code}", *numbers))
    except struct.error as error:
        raise InputError(f"{max(numbers, key=abs)} does not fit {dtype}") from error
    width = {"complex128": 16, "bool": 1}.get(dtype, 8)
    return Array(form_of(dtype, width, tuple(shape)), lambda: cut(view))
