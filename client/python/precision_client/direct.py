"""The commonest checks in process, with no message built: plain arrays, lent where they lie.

The engine gets the request that `request_of` would make, pieced together from parts that are kept
between calls, and so applies every guard and warning. Anything unusual takes the long way.
"""

from __future__ import annotations

import functools
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from . import local
from .arrays import BYTE_ORDER, mapping_of, npy_header, numpy_name
from .environment import variable
from .errors import InputError
from .loans import LOAN, Layout, layout_of
from .report import Report
from .request import SETTINGS, SUBJECT_KEYWORDS, settings_of, subject_of
from .tensors import valid_text
from .torch_arrays import others_may_resize, reach
from .v1 import precision_pb2 as api
from .wire import field

_Check = TypeVar("_Check", bound=Callable[..., Report])
_SIMPLE = frozenset((str, int, float, bool, type(None)))
_IDENTITY = frozenset((*SUBJECT_KEYWORDS, "request_id"))
_REQUEST_ID = field(api.CheckRequest.REQUEST_ID_FIELD_NUMBER, bytes(32))[:-32]


class _Form(NamedTuple):
    """All that is known of an array but its address."""

    tensor: bytes  # Its message.
    layout: Layout
    size: int
    width: int
    reach: int  # In bytes.


def _form(dtype: str, width: int, shape: tuple[int, ...], strides: tuple[int, ...]) -> _Form:
    head, size = npy_header(dtype, width, BYTE_ORDER, shape), math.prod(shape) * width
    tensor = api.Tensor(dtype=dtype, format="npy", streamed_bytes=len(head) + size)
    layout = layout_of(head, width, shape, strides)
    return _Form(tensor.SerializeToString(), layout, size, width, reach(shape, strides) * width)


@functools.lru_cache(1024)
def _torch_form(dtype: Any, shape: Sequence[int], strides: tuple[int, ...]) -> _Form | None:
    name = str(dtype).removeprefix("torch.")
    if name.startswith("q") or name.endswith("_x2") or not hasattr(dtype, "itemsize"):
        return None
    return _form(name, dtype.itemsize, tuple(shape), strides)


@functools.lru_cache(1024)
def _numpy_form(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...]) -> _Form | None:
    width = dtype.itemsize
    if dtype.kind not in "fiubc" or not dtype.isnative or width not in (1, 2, 4, 8, 16):
        return None
    if any(step < 0 or step % width for step in strides):
        return None
    return _form(numpy_name(dtype), width, shape, tuple(step // width for step in strides))


def _of_torch(torch: Any, tensor: Any) -> tuple[_Form, int, Any] | None:
    if not tensor.is_cpu or tensor.layout is not torch.strided or tensor.is_nested:
        return None
    form = _torch_form(tensor.dtype, tensor.shape, tensor.stride())
    if form is None or tensor.is_conj() or tensor.is_neg():
        return None
    try:
        storage = tensor.untyped_storage()
        start, offset = storage.data_ptr(), tensor.storage_offset() * form.width
    except RuntimeError:  # It is one of torch.func's wrappers.
        return None
    whole = start and offset + form.reach <= storage.nbytes()
    return (form, start + offset, (storage, start)) if whole else None


def _of_numpy(array: Any) -> tuple[_Form, int, Any] | None:
    form = _numpy_form(array.dtype, array.shape, array.strides)
    if form is None or (array.base is not None and mapping_of(array) is not None):
        return None
    return form, array.ctypes.data, None


def _named_pairs(actual: Any, golden: Any) -> tuple[Sequence[object], Sequence[Any]]:
    """The names, and each one's actual and golden in turn."""
    kind = type(actual)
    if kind is dict and type(golden) is dict and actual.keys() == golden.keys():
        return list(golden), [one for key in golden for one in (actual[key], golden[key])]
    if kind in (list, tuple) and type(golden) in (list, tuple) and len(actual) == len(golden):
        return range(len(golden)), [one for both in zip(actual, golden) for one in both]
    return ("",), (actual, golden)


@functools.lru_cache(4096, typed=True)
def _output(name: object, actual: bytes, golden: bytes) -> bytes:
    output = api.Output(name=valid_text(str(name))).SerializeToString()
    output += field(api.Output.ACTUAL_FIELD_NUMBER, actual)
    output += field(api.Output.GOLDEN_FIELD_NUMBER, golden)
    return field(api.CheckRequest.OUTPUTS_FIELD_NUMBER, output)


class _Headers:
    """The start of a request, from the keywords that were given to Client.check."""

    def __init__(self, defaults: Mapping[str, object]) -> None:
        self._defaults = defaults
        self._settings = functools.lru_cache(256)(self._settings_of)

    def _settings_of(self, options: tuple[tuple[str, Any], ...], _variable: object) -> bytes | None:
        given, params = dict(self._defaults), {}
        for name, value in options:
            if name not in given:
                params[name] = value
            elif name in SETTINGS:
                given[name] = value
            elif value is not given[name]:
                return None
        return settings_of({**given, "params": params}).SerializeToString()

    def of(self, options: dict[str, Any]) -> list[bytes] | None:
        if _IDENTITY.isdisjoint(options):
            identity = _REQUEST_ID + os.urandom(16).hex().encode()
        else:
            identity = subject_of({**self._defaults, **options}).SerializeToString()
            options = {name: value for name, value in options.items() if name not in _IDENTITY}
        if not _SIMPLE.issuperset(map(type, options.values())):
            return None
        settings = self._settings(tuple(options.items()), variable("PRECISION_STANDARD"))
        return None if settings is None else [settings, identity]


def with_shortcut(check: _Check) -> _Check:
    """For Client.check. Binding its many keywords would take longer than a small check does."""
    headers = _Headers(check.__kwdefaults__ or {})

    @functools.wraps(check)
    def either(
        client: Any, actual: Any, golden: Any, baseline: Any = None, **options: Any
    ) -> Report:
        report = None
        if baseline is None and client.in_process:
            try:
                request = headers.of(options)
                report = _check(request, actual, golden) if request else None
            except InputError:
                report = None  # The long way words it.
        return check(client, actual, golden, baseline, **options) if report is None else report

    return cast(_Check, either)


def _check(request: list[bytes], actuals: object, goldens: object) -> Report | None:
    names, tensors = _named_pairs(actuals, goldens)
    torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
    plain = (torch.Tensor, torch.nn.Parameter) if torch else ()
    views = [
        _of_torch(torch, one)
        if type(one) in plain
        else _of_numpy(one)
        if numpy and type(one) is numpy.ndarray
        else None
        for one in tensors
    ]
    loans, size, pack = [], 0, LOAN.pack
    for at, (name, one, other) in enumerate(zip(names, views[::2], views[1::2])):
        # The long way tells the engine of one array on both sides, which warns of it.
        if one is None or other is None or one[1] == other[1]:
            return None
        (actual, here, _), (golden, there, _) = one, other
        request.append(_output(name, actual.tensor, golden.tensor))
        loans.append(pack(at, 0, actual.layout.head, here, actual.layout.tensor, 0))
        loans.append(pack(at, 1, golden.layout.head, there, golden.layout.tensor, 0))
        size += actual.size + golden.size
    if not loans:
        return None
    storages = [view[2] for view in views if view and view[2]] if others_may_resize() else ()
    report = local.run(b"".join(request), b"".join(loans), bool(storages), size > local.BRIEF_BYTES)
    # The long way finds out what is left of a storage that was resized meanwhile.
    return None if storages and any(one.data_ptr() != at for one, at in storages) else report
