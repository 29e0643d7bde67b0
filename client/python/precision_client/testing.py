"""`assert_close` with the signature, defaults and verdicts of PyTorch's, and our report."""

from __future__ import annotations

import functools
import glob
import numbers
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .client import Client
from .errors import Message, require_pass, warn_if_blind, worded
from .report import Report

__all__ = ["assert_close"]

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
_EXACT = (0.0, 0.0)

# While a test runs, the pytest plugin keeps here what checks under that test's name.
under_test: list[Callable[..., Report]] = []


class _Rules(NamedTuple):
    allow_subclasses: bool
    check_device: bool
    check_dtype: bool
    check_layout: bool
    check_stride: bool


class _Pair(NamedTuple):
    name: str
    actual: object
    expected: object
    tolerances: tuple[float, float] | None  # None where a given tolerance does not apply.


class _Differ(Exception):
    """In something other than their values."""


def _require_equal(what: str, actual: object, expected: object, name: str) -> None:
    if actual != expected:
        where = f' of "{name}"' if name else ""
        raise _Differ(f"the {what}{where} differ: the actual has {actual}, not {expected}")


def _loosest(*dtypes: object) -> tuple[float, float]:
    one, other = (_TOLERANCES.get(str(dtype).removeprefix("torch."), _EXACT) for dtype in dtypes)
    return max(one[0], other[0]), max(one[1], other[1])


def _sparse_pairs(
    actual: Any, expected: Any, name: str, tolerances: tuple[float, float]
) -> Iterator[_Pair]:
    layout = str(actual.layout)
    if layout.endswith("coo"):
        actual, expected = actual.coalesce(), expected.coalesce()
        parts = ["indices"]
    else:
        parts = (
            ["crow_indices", "col_indices"]
            if layout.endswith("r")
            else ["ccol_indices", "row_indices"]
        )
    _require_equal("stored values", actual.values().shape, expected.values().shape, name)
    for part in parts:
        sides = (getattr(one, part)().long() for one in (actual, expected))
        yield _Pair(f"{name}.{part}".lstrip("."), next(sides), next(sides), None)
    yield _Pair(f"{name}.values".lstrip("."), actual.values(), expected.values(), tolerances)


def _torch_pairs(actual: Any, expected: Any, name: str, rules: _Rules) -> Iterator[_Pair]:
    torch = sys.modules["torch"]
    _require_equal("shapes", actual.shape, expected.shape, name)
    _require_equal("quantizations", actual.is_quantized, expected.is_quantized, name)
    if actual.is_quantized:
        _require_equal("quantization schemes", actual.qscheme(), expected.qscheme(), name)
    if rules.check_layout:
        _require_equal("layouts", actual.layout, expected.layout, name)
    if rules.check_stride and actual.layout == expected.layout == torch.strided:
        _require_equal("strides", actual.stride(), expected.stride(), name)
    if rules.check_device:
        _require_equal("devices", actual.device, expected.device, name)
    if rules.check_dtype:
        _require_equal("dtypes", actual.dtype, expected.dtype, name)
    if actual.is_meta or expected.is_meta:
        return
    tolerances = _loosest(actual.dtype, expected.dtype)
    if actual.is_quantized:
        actual, expected = actual.dequantize(), expected.dequantize()
    if actual.dtype != expected.dtype:
        # PyTorch promotes none of its wide unsigned types.
        dtypes = (
            torch.int64 if str(one.dtype)[6:] in ("uint16", "uint32", "uint64") else one.dtype
            for one in (actual, expected)
        )
        common = torch.promote_types(*dtypes)
        actual, expected = actual.to(common), expected.to(common)
    if actual.layout == expected.layout and "sparse" in str(actual.layout):
        yield from _sparse_pairs(actual, expected, name, tolerances)
    else:
        yield _Pair(name, actual, expected, tolerances)


def _numpy_pairs(actual: Any, expected: Any, name: str, rules: _Rules) -> Iterator[_Pair]:
    numpy = sys.modules["numpy"]
    actual, expected = numpy.asarray(actual), numpy.asarray(expected)
    _require_equal("shapes", actual.shape, expected.shape, name)
    if rules.check_stride:
        steps = ([step // one.itemsize for step in one.strides] for one in (actual, expected))
        _require_equal("strides", next(steps), next(steps), name)
    if rules.check_dtype:
        _require_equal("dtypes", actual.dtype, expected.dtype, name)
    common = numpy.promote_types(actual.dtype, expected.dtype)
    sides = (one.astype(common, copy=False) for one in (actual, expected))
    yield _Pair(name, next(sides), next(sides), _loosest(actual.dtype.name, expected.dtype.name))


def _number_pair(actual: Any, expected: Any, name: str, rules: _Rules) -> _Pair:
    actual, expected = (one.item() if hasattr(one, "item") else one for one in (actual, expected))
    if rules.check_dtype:
        _require_equal("types", type(actual), type(expected), name)
    whole = isinstance(actual, int) and isinstance(expected, int)
    if whole and max(abs(actual), abs(expected)) >= 2**63:
        # Beyond int64 only their difference can be judged, and as if rtol were 0.
        actual, expected = float(actual - expected), 0.0
    return _Pair(name, actual, expected, _EXACT if whole else _TOLERANCES["float64"])


def _pairs(actual: Any, expected: Any, name: str, rules: _Rules) -> Iterator[_Pair]:
    def both(*kinds: Any) -> bool:
        return isinstance(actual, kinds) and isinstance(expected, kinds)

    def members(keys: Any) -> Iterator[_Pair]:
        for key in keys:
            yield from _pairs(
                actual[key], expected[key], f"{name}.{key}" if name else str(key), rules
            )

    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    related = type(actual) is type(expected) or (
        rules.allow_subclasses
        and (isinstance(actual, type(expected)) or isinstance(expected, type(actual)))
    )
    if related and torch and both(torch.Tensor):
        yield from _torch_pairs(actual, expected, name, rules)
    elif related and numpy and both(numpy.ndarray):
        yield from _numpy_pairs(actual, expected, name, rules)
    elif both(Sequence) and not isinstance(actual, str) and not isinstance(expected, str):
        _require_equal("lengths", len(actual), len(expected), name)
        yield from members(range(len(actual)))
    elif both(Mapping):
        _require_equal("keys", set(actual), set(expected), name)
        yield from members(expected)
    elif actual is None or expected is None:
        _require_equal("types", type(actual), type(expected), name)
    elif both(bool, numpy.bool_ if numpy else bool):
        yield _Pair(name, bool(actual), bool(expected), None)
    elif both(numbers.Complex):
        yield _number_pair(actual, expected, name, rules)
    else:
        raise TypeError(f"a {type(actual)} cannot be compared with a {type(expected)}")


@functools.lru_cache(4)
def _client(server: str | None) -> Client:
    return Client(server)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: Message = None,
) -> None:
    """As torch.testing.assert_close. It judges on $PRECISION_SERVER, or else in this process."""
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    rules = _Rules(allow_subclasses, check_device, check_dtype, check_layout, check_stride)
    try:
        pairs = list(_pairs(actual, expected, "", rules))
    except _Differ as error:
        raise AssertionError(worded(str(error), msg)) from None
    if not pairs:
        return

    def criteria(pair: _Pair) -> dict[str, Any]:
        given = pair.tolerances and rtol is not None and atol is not None and (rtol, atol)
        relative, absolute = (
            min(x, sys.float_info.max) for x in given or pair.tolerances or _EXACT
        )
        return {
            "standard": "torch",
            "rtol": relative,
            "atol": absolute,
            "equal_nan": equal_nan,
            "same_dtype": False,
        }

    check = under_test[-1] if under_test else _client(os.environ.get("PRECISION_SERVER")).check
    if len(pairs) == 1 and not pairs[0].name:
        report = check(pairs[0].actual, pairs[0].expected, **criteria(pairs[0]))
    else:
        # Keys such as 1 and "1" have one name.
        named = {pair.name: pair for pair in pairs}
        if len(named) < len(pairs):
            named = {f"{pair.name}#{place}": pair for place, pair in enumerate(pairs)}
        usual = criteria(pairs[0])
        report = check(
            {name: pair.actual for name, pair in named.items()},
            {name: pair.expected for name, pair in named.items()},
            criteria={
                glob.escape(name): own
                for name, pair in named.items()
                if (own := criteria(pair)) != usual
            },
            **usual,
        )
    require_pass(report, msg)
    if not under_test:
        warn_if_blind(report)
