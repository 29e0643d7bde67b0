"""Tasks and outcomes between a search and its worker. A tensor keeps its layout and its device."""

from __future__ import annotations

import functools
import io
import pickle
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...report import printable
from .. import libraries, memory
from ..drawing.layouts import far_axes
from ..libraries import Place, Tensor
from ..runners.guards import why_unguarded

_MOST_WORDS = 4000
_KNOWN_PACKAGES = ("precision_client", "builtins", "inspect", "numpy", "ml_dtypes", "torch")


class _Pickler(pickle.Pickler):
    def reducer_override(self, x: Any) -> Any:
        library = libraries.of(x)
        if library is None or why_unguarded(x):
            return NotImplemented
        strides, size = library.strides(x), libraries.item_bytes(x)
        place = Place(tuple(x.shape), strides, library.address(x) % 16 // size)
        device = None if library is libraries.NUMPY else x.device
        parts = library.to_bytes(x), x.dtype, place, device, bool(far_axes(x))
        return _rebuilt, parts, getattr(x, "__dict__", None) or None, None, None, _set_attributes


def _set_attributes(x: Tensor, attributes: dict[str, Any]) -> None:
    getattr(x, "__dict__", {}).update(attributes)


def _rebuilt(data: bytes, dtype: Any, place: Place, device: object, is_far: bool) -> Tensor:
    library, (shape, strides, skew, _) = libraries.of_dtype(dtype), place
    dense = libraries.on_device(library.from_bytes(data, dtype, shape), device)
    if 0 in shape:
        return dense
    if is_far:
        placed = memory.placed(dense, shape, strides)
    else:
        count = (libraries.span(shape, strides) + skew) * libraries.item_bytes(dense)
        before = sum((1 - extent) * step for extent, step in zip(shape, strides) if step < 0)
        room = library.filled_bytes(count, b"\0", dense)
        placed = library.view(room, dtype, place._replace(first=skew + before))
    libraries.assign(placed, strides, dense)
    return placed


def packed(message: Any) -> bytes:
    _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
    return file.getvalue()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] not in _KNOWN_PACKAGES:
            raise pickle.UnpicklingError(f"{module}.{name} is the kernel's own")
        return super().find_class(module, name)


def from_worker(data: bytes) -> Any:
    """To load a class of the kernel's would import its file, which could then patch the search."""
    return _Unpickler(io.BytesIO(data)).load()


def plain(x: Tensor) -> Tensor:
    """Its values, with no class or attribute of the kernel's."""
    if libraries.of(x) is libraries.NUMPY:
        return np.asarray(x)
    return sys.modules["torch"].Tensor.as_subclass(x, sys.modules["torch"].Tensor)


class PortableError(Exception):
    """An exception's name and words. Its class may be the kernel's, which is never loaded here."""

    def __init__(self, name: str, words: str, trace: Sequence[str]) -> None:
        super().__init__(name, words, trace)

    @staticmethod
    def of(error: BaseException) -> PortableError:
        trace = traceback.format_tb(error.__traceback__)
        words = "\n".join(map(printable, str(error)[:_MOST_WORDS].splitlines()))
        return PortableError(type(error).__name__, words, trace[-4:])

    def rebuilt(self) -> Exception:
        name, words, trace = self.args
        error = _class_named(name)(words)
        error.__cause__ = Exception(f"in the worker:\n{''.join(trace)}")
        return error


@functools.cache
def _class_named(name: str) -> type[Exception]:
    return type(name, (Exception,), {"__module__": "builtins"})
