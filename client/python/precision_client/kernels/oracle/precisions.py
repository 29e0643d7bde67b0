"""How many bits each step of a widened reference would have had on the kernel's own inputs."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import libraries
from ..libraries import Tensor

_FLOAT64_BITS = 53


class Precision(NamedTuple):
    stated: int  # Of the dtype that the reference gives the step.
    source: int  # Of the narrowest float that the step depends on.

    def bits(self, output_bits: int) -> int:
        """A kernel may round a step as its sources are rounded, but to no less than its output."""
        return min(self.stated, max(self.source, output_bits))


_EXACT = Precision(_FLOAT64_BITS, _FLOAT64_BITS)


def precision_of(x: Tensor) -> Precision:
    if (form := libraries.form_of(x)) is None:
        return _EXACT
    return Precision(_FLOAT64_BITS if form.is_tiny else form.bits, form.bits)


class Precisions:
    """Of PyTorch's tensors in one run, by their storage, which views share.

    A float64 tensor from elsewhere, such as an upstream gradient, has `unknown_bits`.
    """

    def __init__(self, unknown_bits: int) -> None:
        self._unknown = Precision(unknown_bits, unknown_bits)
        self._known: dict[int, Precision] = {}

    def set(self, x: Tensor, precision: Precision) -> None:
        self._known[_storage(x)] = precision

    def _of(self, x: Tensor) -> Precision:
        own = precision_of(x)
        return self._known.get(_storage(x), self._unknown) if own == _EXACT else own

    def after(self, args: Sequence[Any], kwargs: Mapping[str, Any], result: Tensor) -> Precision:
        """Follows PyTorch's promotion, for a step that has just given `result`."""
        operands = list(_floats([*args, *kwargs.values()]))
        written = [one for one in operands if one is result]
        deciding = written or [one for one in operands if one.ndim] or operands
        stated = max((self._of(one).stated for one in deciding), default=_FLOAT64_BITS)
        if any(one is sys.modules["torch"].float32 for one in (*args, *kwargs.values())):
            stated = 24
        source = min((self._of(one).source for one in operands), default=_FLOAT64_BITS)
        own = precision_of(result)
        self.set(result, found := Precision(min(stated, own.stated), min(source, own.source)))
        return found


def _storage(x: Tensor) -> int:
    return 0 if x.is_sparse else int(x.untyped_storage().data_ptr())


def _floats(values: Sequence[Any]) -> Iterator[Tensor]:
    for one in values:
        if isinstance(one, (list, tuple)):
            yield from _floats(one)
        elif libraries.of(one) and libraries.form_of(one):
            yield one
