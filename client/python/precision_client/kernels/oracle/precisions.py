"""How many bits each step of a widened reference has when it runs in the kernel's own dtypes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import libraries
from ..libraries import Tensor
from ..runners import dispatch

FLOAT64_BITS = 53
CAST = "aten::_to_copy"


class Precision(NamedTuple):
    stated: int  # Of the dtype that the reference gives the step.
    source: int  # Of the narrowest float that the step depends on.

    def bits(self, output_bits: int) -> int:
        """A kernel may round a step as its sources are rounded, but to no less than its output."""
        return min(self.stated, max(self.source, output_bits))


_EXACT = Precision(FLOAT64_BITS, FLOAT64_BITS)


def precision_of(x: object) -> Precision:
    if not libraries.of(x) or (form := libraries.form_of(x)) is None:
        return _EXACT
    return Precision(FLOAT64_BITS if form.is_tiny else form.bits, form.bits)


class Step(NamedTuple):
    """The bits of an operator's positional arguments, and of each of its results."""

    arguments: Sequence[int]
    results: Sequence[int]


def results_of(result: Any) -> Sequence[Any]:
    return result if isinstance(result, (tuple, list)) else (result,)


class _Keys:
    """Two runs in different dtypes differ in their casts, and else take the same steps."""

    def __init__(self) -> None:
        self._counts: Counter[Hashable] = Counter()

    def next(self, op: Any, args: Sequence[Any]) -> Hashable:
        key = (dispatch.name_of(op), *(tuple(getattr(one, "shape", ())) for one in args))
        self._counts[key] += 1
        return key, self._counts[key]


class StepRecorder:
    def __init__(self) -> None:
        self._keys = _Keys()
        self.steps: dict[Hashable, Step] = {}

    def watch(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if getattr(op, "is_view", True) or dispatch.name_of(op) == CAST:
            return run(*args, **kwargs)
        key, result = self._keys.next(op, args), run(*args, **kwargs)
        bits = ([precision_of(one).stated for one in side] for side in (args, results_of(result)))
        self.steps[key] = Step(*bits)
        return result


class Precisions:
    """Of PyTorch's tensors in one widened run, by their storage, which views share.

    A float64 tensor from elsewhere, such as an upstream gradient, has `unknown_bits`.
    """

    def __init__(self, steps: Mapping[Hashable, Step], unknown_bits: int) -> None:
        self._steps, self._keys = steps, _Keys()
        self._unknown = Precision(unknown_bits, unknown_bits)
        self._known: dict[int, Precision] = {}

    def recorded(self, op: Any, args: Sequence[Any]) -> Step | None:
        """Call it once for each step."""
        return self._steps.get(self._keys.next(op, args))

    def set(self, x: Tensor, precision: Precision) -> None:
        self._known[_storage(x)] = precision

    def of(self, x: Tensor) -> Precision:
        own = precision_of(x)
        return self._known.get(_storage(x), self._unknown) if own == _EXACT else own

    def after(self, operands: Sequence[Any], result: Tensor, stated: int | None) -> Precision:
        """A step that was not recorded is taken to be as narrow as its narrowest operand."""
        given = [precision_of(result), *map(self.of, _floats(operands))]
        stated = stated or min(one.stated for one in given)
        self.set(result, found := Precision(stated, min(stated, *(one.source for one in given))))
        return found


def _storage(x: Tensor) -> int:
    return int(x.untyped_storage().data_ptr()) if str(x.layout) == "torch.strided" else 0


def _floats(values: Sequence[Any]) -> Iterator[Tensor]:
    for one in values:
        if isinstance(one, (list, tuple)):
            yield from _floats(one)
        elif libraries.of(one) and libraries.form_of(one):
            yield one
