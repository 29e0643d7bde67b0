"""Runs the reference on small tensors, to see which it takes."""

from __future__ import annotations

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...errors import PrecisionError
from .. import libraries
from ..drawing.arguments import Arguments
from ..drawing.draw import Draw, Terms
from ..drawing.recipe import LAYOUTS, Picks, Recipe
from ..modules.weights import Modules
from ..options import Options
from ..oracle.meter import Meter, TooLarge
from ..oracle.reference import Arrays, Reference
from ..runners.runner import Task
from . import kinds
from .plan import Plan
from .sizes import Point
from .survey import Range, Survey

_MOST_ELEMENTS = 1 << 26
_MOST_KEPT = 1 << 16


class Taken(NamedTuple):
    elements: int  # Of its largest tensor.
    steps: int
    nans: int
    indexes: bool  # Whether any step took integers that may be indices.
    shapes: list[tuple[int, ...]]
    golden: Arrays  # If it is small.


class _Meter(Meter):
    indexes = False

    def watch(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        operands = (one for arg in args for one in (arg if type(arg) is list else (arg,)))
        self.indexes |= any(libraries.of(one) and kinds.may_index(one) for one in operands)
        return super().watch(run, op, args, kwargs)


@contextlib.contextmanager
def _strict_attention() -> Iterator[None]:
    """PyTorch's fused attention on the CPU reads past values that are shorter than the keys."""
    with contextlib.ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            switches = torch.backends.cuda
            undo.callback(switches.enable_flash_sdp, switches.flash_sdp_enabled())
            switches.enable_flash_sdp(False)
        yield


class Trying:
    """`device` is None for the host, where an index that is out of range only raises."""

    def __init__(
        self, survey: Survey, options: Options, modules: Modules | None, device: object
    ) -> None:
        self._survey, self._options, self.device = survey, options, device
        self._weights = modules.weights(0) if modules else None
        self._given = survey.given(device or "cpu")
        self._is_numpy = not modules and libraries.NUMPY in map(
            libraries.of, survey.tensors.values()
        )
        self._known: dict[object, Taken | None] = {}
        self.error: Exception | None = None  # The latest that the reference raised.

    def taken(self, point: Point, ranges: Mapping[str, Range]) -> Taken | None:
        """None if the reference raises, or has no answer."""
        if (key := (frozenset(point.items()), frozenset(ranges.items()))) not in self._known:
            self._known[key] = None
            try:
                with warnings.catch_warnings(), _strict_attention():
                    warnings.simplefilter("ignore")
                    self._known[key] = self._run(point, ranges)
            except (TooLarge, PrecisionError):
                pass
            except Exception as error:
                self.error = error.with_traceback(None)
        return self._known[key]

    def _run(self, point: Point, ranges: Mapping[str, Range]) -> Taken | None:
        draw = Draw(Picks(Recipe({}, 0)), Terms((), LAYOUTS[:1], self.device, None, 0))
        given = Plan(self._survey.steps(point, ranges), self._given, {}, {})(draw)
        arguments = Arguments(given, draw.tensors, self._survey.parameters, self._weights)
        tensors = dict(arguments.tensors)
        for name in self._weights.inputs if self._weights and not self.device else ():
            tensors[name] = tensors[name].cpu()
        writable = arguments.resolve(self._options.in_place)
        meter = _Meter(_MOST_ELEMENTS, self._is_numpy)
        task = Task(arguments, tensors, (), writable, (), 0, 24)
        reference = Reference(self._options.reference, task, meter)
        if reference.has_no_answer:
            return None
        golden = reference.golden
        count = sum(one.size for one in golden.values())
        nans = sum(int(np.isnan(one).sum()) for one in golden.values())
        elements = max(meter.elements, count, 1, self._survey.elements(point))
        return Taken(
            elements,
            meter.steps,
            nans,
            meter.indexes,
            [one.shape for one in golden.values()],
            golden if count < _MOST_KEPT else {},
        )
