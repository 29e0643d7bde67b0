"""Pairs up the inputs of the drop-in, and compares all but their values, as PyTorch does."""

from __future__ import annotations

import dataclasses
import functools
import math
import numbers
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..arrays import as_array, dlpack
from ..arrays.python_values import from_list

# rtol and atol. Every other dtype must be equal.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex32": (1e-3, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
    **dict.fromkeys(("quint8", "quint4x2", "quint2x4", "qint8", "qint32"), (1.3e-6, 1e-5)),
}
EXACT = (0.0, 0.0)
# In a longer list, numbers are one output and not many.
_FEW_NUMBERS = 64
# Up to this, a float holds any two integers and their difference.
_MOST_EXACT = 2**52


class Rules(NamedTuple):
    allow_subclasses: bool
    check_device: bool
    check_dtype: bool
    check_layout: bool
    check_stride: bool
    # Whether the standard is PyTorch's. Any other goes by the actual's own dtype.
    as_pytorch: bool
    rtol: float  # These two are 0 if they were not given.
    atol: float

    @property
    def tolerates(self) -> bool:
        return bool(self.rtol or self.atol)


@dataclasses.dataclass
class Pair:
    __slots__ = ("actual", "expected", "name", "tolerances")
    name: str
    actual: object
    expected: object
    tolerances: tuple[float, float] | None  # The defaults; None where it must be equal in any case.


class Differ(Exception):
    """In something other than their values."""


def _require_equal(what: str, actual: object, expected: object, name: str) -> None:
    if actual != expected:
        where = f' of "{name}"' if name else ""
        raise Differ(f"the {what}{where} differ: the actual has {actual}, not {expected}")


@functools.lru_cache(256)
def _loosest(*dtypes: object) -> tuple[float, float]:
    one, other = (_TOLERANCES.get(str(dtype).removeprefix("torch."), EXACT) for dtype in dtypes)
    return max(one[0], other[0]), max(one[1], other[1])


@functools.lru_cache(64)
def _ordinary(dtype: object) -> tuple[float, float] | None:
    """The tolerances of a dtype that needs no other care."""
    return None if str(dtype).startswith(("torch.q", "torch.float8")) else _loosest(dtype, dtype)


def plain_tolerances(actual: Any, expected: Any) -> tuple[float, float] | None:
    """The defaults, if they are two ordinary tensors on the CPU that can differ only in values."""
    torch = sys.modules.get("torch")
    if (
        torch
        and type(actual) is type(expected) is torch.Tensor
        and actual.layout is expected.layout is torch.strided
        and actual.dtype is expected.dtype
        and actual.is_cpu
        and expected.is_cpu
        and actual.shape == expected.shape
    ):
        return _ordinary(actual.dtype)
    return None


def _sparse_pairs(
    actual: Any, expected: Any, name: str, tolerances: tuple[float, float]
) -> Iterator[Pair]:
    layout = str(actual.layout)
    if layout.endswith("coo"):
        # As they are stored: a tensor that is not coalesced differs from one that is.
        *places, values = "_indices", "_values"
    elif layout.endswith("r"):
        *places, values = "crow_indices", "col_indices", "values"
    else:
        *places, values = "ccol_indices", "row_indices", "values"
    for part in (values, *places):
        one, other = getattr(actual, part)(), getattr(expected, part)()
        _require_equal(f"shapes of the {part.strip('_')}", one.shape, other.shape, name)
        own = f"{name}.{part.strip('_')}".lstrip(".")
        if part == values:
            yield Pair(own, one, other, tolerances)
        else:
            yield Pair(own, one.long(), other.long(), None)


def _promoted(torch: Any, actual: Any, expected: Any) -> tuple[Any, Any]:
    # PyTorch promotes none of its wide unsigned types.
    dtypes = (
        torch.int64 if str(one.dtype)[6:] in ("uint16", "uint32", "uint64") else one.dtype
        for one in (actual, expected)
    )
    common = torch.promote_types(*dtypes)
    for one in (actual, expected):
        if one.layout == torch.strided and type(one) is torch.Tensor:
            as_array(one)  # Refuses a storage that was freed, on which PyTorch would crash.
    return actual.to(common), expected.to(common)


def _torch_pairs(torch: Any, actual: Any, expected: Any, name: str, rules: Rules) -> list[Pair]:
    _require_equal("shapes", actual.shape, expected.shape, name)
    quantized, layout, dtype = actual.is_quantized, actual.layout, actual.dtype
    _require_equal("quantizations", quantized, expected.is_quantized, name)
    if quantized:
        _require_equal("quantization schemes", actual.qscheme(), expected.qscheme(), name)
    if rules.check_layout:
        _require_equal("layouts", layout, expected.layout, name)
    if rules.check_stride and layout == expected.layout == torch.strided:
        _require_equal("strides", actual.stride(), expected.stride(), name)
    if rules.check_device:
        _require_equal("devices", actual.device, expected.device, name)
    if rules.check_dtype:
        _require_equal("dtypes", dtype, expected.dtype, name)
    if actual.is_meta or expected.is_meta:
        return []
    tolerances = _loosest(dtype, expected.dtype)
    if quantized:
        actual, expected = actual.dequantize(), expected.dequantize()
    elif rules.as_pytorch and dtype != expected.dtype:
        actual, expected = _promoted(torch, actual, expected)
    if layout == expected.layout != torch.strided:
        if "sparse" in str(layout):
            return list(_sparse_pairs(actual, expected, name, tolerances))
        if actual.is_nested:
            return [Pair(name, actual.values(), expected.values(), tolerances)]
    if rules.tolerates and rules.as_pytorch and str(actual.dtype).startswith("torch.float8"):
        raise Differ(
            f"PyTorch takes no tolerance for {actual.dtype}; pass rtol=0 and atol=0, or a standard"
        )
    return [Pair(name, actual, expected, tolerances)]


def _numpy_pair(actual: Any, expected: Any, name: str, rules: Rules) -> Pair:
    numpy = sys.modules["numpy"]
    actual, expected = numpy.asarray(actual), numpy.asarray(expected)
    _require_equal("shapes", actual.shape, expected.shape, name)
    if rules.check_stride:
        steps = ([step // one.itemsize for step in one.strides] for one in (actual, expected))
        _require_equal("strides", next(steps), next(steps), name)
    if rules.check_dtype:
        _require_equal("dtypes", actual.dtype, expected.dtype, name)
    tolerances = _loosest(actual.dtype, expected.dtype)
    if rules.as_pytorch and actual.dtype != expected.dtype:
        # To PyTorch, unlike NumPy, an integer never widens a float.
        inexact = [one.dtype for one in (actual, expected) if one.dtype.kind in "fc"]
        common = numpy.result_type(*(inexact or (actual.dtype, expected.dtype)))
        with numpy.errstate(over="ignore"):
            actual, expected = (
                actual.astype(common, copy=False),
                expected.astype(common, copy=False),
            )
    return Pair(name, actual, expected, tolerances)


def _dlpack_pair(actual: Any, expected: Any, name: str, rules: Rules) -> Pair:
    devices = dlpack.device_of(actual), dlpack.device_of(expected)
    if rules.check_device and None not in devices:
        _require_equal("devices", *devices, name)
    one: Any = as_array(actual)
    other: Any = as_array(expected)
    ours, theirs = one.form, other.form
    _require_equal("shapes", ours.shape, theirs.shape, name)
    if rules.check_stride and None not in (ours.strides, theirs.strides):
        _require_equal("strides", ours.strides, theirs.strides, name)
    if rules.check_dtype:
        _require_equal("dtypes", ours.dtype, theirs.dtype, name)
    return Pair(name, one, other, _loosest(ours.dtype, theirs.dtype))


def _number_pair(actual: Any, expected: Any, name: str, rules: Rules) -> Pair:
    actual, expected = (one.item() if hasattr(one, "item") else one for one in (actual, expected))
    if rules.check_dtype:
        _require_equal("types", type(actual), type(expected), name)
    whole = isinstance(actual, int) and isinstance(expected, int)
    if whole and max(abs(actual), abs(expected)) > _MOST_EXACT:
        # Only their difference can be judged, so what rtol allows comes off it here.
        apart = abs(actual - expected)
        close = rules.tolerates and apart <= rules.atol + rules.rtol * abs(expected)
        beyond = max(float(min(apart, 2**1023)), math.nextafter(rules.atol, math.inf))
        actual, expected = float(min(apart, rules.atol)) if close or not apart else beyond, 0.0
    elif rules.tolerates or not whole:
        # PyTorch's arithmetic on these is Python's, and not that of its integer tensors.
        kind = complex if complex in (type(actual), type(expected)) else float
        actual, expected = kind(actual), kind(expected)
    return Pair(name, actual, expected, EXACT if whole else _TOLERANCES["float64"])


def _list_pair(
    actual: Sequence[Any], expected: Sequence[Any], name: str, rules: Rules
) -> Pair | None:
    """For lists whose members are all numbers of one type."""
    kinds = {*map(type, actual), *map(type, expected)}
    if kinds == {int} and max(*map(abs, actual), *map(abs, expected)) <= _MOST_EXACT:
        tolerances: tuple[float, float] | None = EXACT
        if rules.tolerates:
            actual, expected = [*map(float, actual)], [*map(float, expected)]
    elif kinds in ({float}, {complex}, {bool}):
        tolerances = None if bool in kinds else _TOLERANCES["float64"]
    else:
        return None
    return Pair(name, from_list(actual), from_list(expected), tolerances)


def pairs_of(actual: Any, expected: Any, name: str, rules: Rules) -> list[Pair]:
    """Raises Differ, or TypeError for what cannot be compared."""
    if not rules.check_stride and (tolerances := plain_tolerances(actual, expected)):
        return [Pair(name, actual, expected, tolerances)]
    torch = sys.modules.get("torch")
    related = type(actual) is type(expected) or (
        rules.allow_subclasses
        and (isinstance(actual, type(expected)) or isinstance(expected, type(actual)))
    )
    if (
        related
        and torch
        and isinstance(actual, torch.Tensor)
        and isinstance(expected, torch.Tensor)
    ):
        return _torch_pairs(torch, actual, expected, name, rules)
    return _other_pairs(actual, expected, name, rules, related)


def _other_pairs(actual: Any, expected: Any, name: str, rules: Rules, related: bool) -> list[Pair]:
    def both(*kinds: Any) -> bool:
        return isinstance(actual, kinds) and isinstance(expected, kinds)

    def members(keys: Any) -> list[Pair]:
        start = f"{name}." if name else ""
        return [
            pair
            for key in keys
            for pair in pairs_of(actual[key], expected[key], f"{start}{key}", rules)
        ]

    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    known = (torch.Tensor if torch else (), numpy.ndarray if numpy else ())
    if related and both(known[1]):
        return [_numpy_pair(actual, expected, name, rules)]
    # PyTorch refuses its tensor against NumPy's, and knows no other library.
    if not (rules.as_pytorch and both(known)) and all(
        hasattr(one, "__dlpack__") for one in (actual, expected)
    ):
        return [_dlpack_pair(actual, expected, name, rules)]
    if both(Sequence) and not isinstance(actual, str) and not isinstance(expected, str):
        _require_equal("lengths", len(actual), len(expected), name)
        whole = len(actual) > _FEW_NUMBERS and _list_pair(actual, expected, name, rules)
        return [whole] if whole else members(range(len(actual)))
    if both(Mapping):
        _require_equal("keys", set(actual), set(expected), name)
        return members(expected)
    if actual is None or expected is None:
        _require_equal("types", type(actual), type(expected), name)
        return []
    if both(bool, numpy.bool_ if numpy else bool):
        return [Pair(name, bool(actual), bool(expected), None)]
    if both(numbers.Complex):
        return [_number_pair(actual, expected, name, rules)]
    raise TypeError(f"a {type(actual)} cannot be compared with a {type(expected)}")
