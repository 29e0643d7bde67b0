"""The reference on one trial's inputs: in float64, and in the kernel's own dtypes."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from .. import libraries
from ..drawing.recipe import family_of
from ..libraries import Tensor
from ..memory import NoRoomError
from ..runners import calls, dispatch
from ..runners.in_process import InProcess
from ..runners.runner import ByName, Outputs, Task
from .meter import Meter
from .precisions import Step, StepRecorder
from .widening import in_float64, unchanged, without_shortcuts

Arrays = dict[str, Any]


class Reference:
    """`outputs` are the golden, and `task` asks the kernel for the same.

    `meter` measures the run that gives the golden.
    """

    def __init__(self, function: Callable[..., Any], task: Task, meter: Meter | None) -> None:
        is_metered = meter and not isinstance(function, ByName)
        self._function = meter.around(function) if meter and is_metered else function
        self.task = task
        watcher = meter.watch if meter else unchanged
        self.is_widened = True
        try:
            self.outputs, results = self._call(self.inputs(), watcher)
        except Exception:
            # It may insist on float32, or hand it to code that cannot be watched.
            self.is_widened = False
            self.outputs, results = self._call(self.inputs(), watcher)
        self._function, self.task = function, task._replace(results=results)

    def inputs(self) -> dict[str, Tensor]:
        """Fresh float64 copies."""
        tensors = self.task.tensors
        wide = {name: libraries.of_tensor(one).widened(one) for name, one in tensors.items()}
        for name in self.task.buffers:
            if libraries.form_of(wide[name]) is not None:
                wide[name][...] = np.nan
        return wide

    def _call(
        self,
        tensors: dict[str, Tensor],
        watcher: dispatch.Watcher,
        upstream: int = 0,
        turn: int = 0,
    ) -> Any:
        watching = in_float64 if self.is_widened else dispatch.watching
        with without_shortcuts():
            task = self.task.on(tensors)._replace(
                seed=self.task.seed + upstream, is_wide=True, turn=turn
            )
            if upstream and family_of(task.upstream.values) == "ones":  # No seed changes those.
                task = task._replace(upstream=task.upstream._replace(values="normal"))
            return calls.call(self._function, task, functools.partial(watching, watcher))

    def run(
        self, tensors: dict[str, Tensor], watcher: dispatch.Watcher = unchanged, upstream: int = 0
    ) -> Arrays:
        """Each number in `upstream` gives other upstream gradients, and 0 the trial's own."""
        return _arrays(self._call(tensors, watcher, upstream)[0])

    @functools.cached_property
    def golden(self) -> Arrays:
        return _arrays(self.outputs)

    @property
    def has_no_answer(self) -> bool:
        """Whether it is NaN everywhere, or gives only tensors with no elements."""
        return bool(self.golden) and all(np.isnan(one).all() for one in self.golden.values())

    @functools.cached_property
    def is_repeatable(self) -> bool:
        """A device may sum in any order, so two runs need not have the same bits."""
        again = _arrays(self._call(self.inputs(), unchanged, turn=1)[0])
        for name, first in self.golden.items():
            size = abs(first[np.isfinite(first)] * 1.0).max(initial=0)
            if first.shape != again[name].shape or not np.allclose(
                first, again[name], 0, 1e-3 * size, True
            ):
                return False
        return True

    def holds_parameters(self) -> bool:
        """Whether it reaches parameters of a module that are to be trained, and are no inputs."""
        torch = sys.modules.get("torch")
        met: list[Tensor] = []

        def watch(run: Callable[..., Any], _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
            met.extend(one for one in args if torch and isinstance(one, torch.nn.Parameter))
            return run(*args, **kwargs)

        if torch and not self.task.arguments.weights:
            self.run(self.inputs(), watch)
        return any(one.requires_grad for one in met)

    @functools.cached_property
    def supplied_nans(self) -> Arrays:
        """The golden's NaNs that would not be there, but for those among the inputs."""
        task = self.task
        given = [
            name
            for name, one in task.tensors.items()
            if name not in task.buffers and libraries.form_of(one) and (one != one).any()
        ]
        if not given:
            return {}
        tensors = self.inputs()
        for name in given:
            tensors[name][tensors[name] != tensors[name]] = 1
        without: Arrays = {}
        with contextlib.suppress(Exception):
            without = self.run(tensors)
        return {
            name: np.isnan(golden) & ~np.isnan(without.get(name, 0))
            for name, golden in self.golden.items()
            if name not in without or without[name].shape == golden.shape
        }

    @functools.cached_property
    def narrow(self) -> Outputs:
        """In the kernel's dtypes; nothing if it cannot run in those."""
        return self.as_the_kernel(self.task.on(self._copies()))

    @functools.cached_property
    def steps(self) -> dict[Hashable, Step]:
        """Those that it takes in the kernel's dtypes, as far as it gets."""
        recorder, task = StepRecorder(), self.task.on(self._copies())
        with contextlib.suppress(Exception):
            calls.call(self._function, task, functools.partial(dispatch.watching, recorder.watch))
        return recorder.steps

    def _copies(self) -> dict[str, Tensor]:
        return {name: libraries.copied(one) for name, one in self.task.tensors.items()}

    def as_the_kernel(self, task: Task) -> Outputs:
        """It is watched as the kernel is, since some operators then take other steps."""
        outputs: Outputs = {}
        with without_shortcuts(), contextlib.suppress(calls.UnpairedError, NoRoomError):
            outputs = InProcess(self._function).run(task._replace(earlier=None)).outputs
        fits = all(one.shape == self.outputs[name].shape for name, one in outputs.items())
        return outputs if fits else {}


def _arrays(outputs: Outputs) -> Arrays:
    return {name: libraries.to_numpy(one) for name, one in outputs.items()}
