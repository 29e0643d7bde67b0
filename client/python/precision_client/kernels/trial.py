"""One input: its golden, and what the kernel does with it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, PrecisionError
from . import calls, libraries
from .arguments import Arguments
from .calls import GRADIENT, Outputs
from .draw import Draw
from .golden import Golden, Verdict
from .judge import Judge, Judged
from .kernel_run import KernelRun
from .libraries import Tensor
from .options import Options
from .recipe import SIZE, VALUES, Recipe


class Failure(NamedTuple):
    kind: str
    judged: Judged | None = None
    note: str = ""
    error: Exception | None = None

    @property
    def symptom(self) -> object:
        """What a simpler input must show too, to count as the same fault."""
        return self.kind, type(self.error), self.judged and self.judged.keywords["standard"]


def recipe_of(draw: Draw, seed: int) -> Recipe:
    """It names every size, and each other draw that is not ordinary."""
    picks = {
        name: pick
        for name, (axis, pick) in draw.drawn.items()
        if axis.kind == SIZE or pick != axis.ordinary
    }
    return Recipe(picks, seed)


class Trial:
    def __init__(
        self, options: Options, judge: Judge, draw: Draw, arguments: Arguments, seed: int
    ) -> None:
        self._options = options
        self._judge = judge
        self.drawn = draw.drawn
        self.recipe = recipe_of(draw, seed)
        self.arguments = arguments
        tensors = arguments.tensors
        self._buffers = arguments.resolve(tuple(draw.buffers))
        self._writable = list(dict.fromkeys(self._buffers + arguments.resolve(options.in_place)))
        self._written: list[str] | None = None
        self._differentiated = self._to_differentiate()
        self._differentiable: list[str] = []
        self._last: Outputs = {}
        self.verdict: Verdict | None = None
        unusual = any(
            axis.kind == VALUES and pick not in ("normal", "any")
            for axis, pick in self.drawn.values()
        )
        try:
            self.golden = Golden(self._reference, tensors, self._buffers, judge, unusual)
        except PrecisionError:
            raise
        except Exception as error:
            raise InputError(
                "the reference raised on float64 copies of the inputs, and must be able to compute "
                f'in that dtype. Repeat with replay="{self.recipe.text()}"\n'
                f"{type(error).__name__}: {error}"
            ) from error
        if not self.golden.outputs:
            raise InputError("the reference returns no tensor, and writes none that in_place names")

    def _to_differentiate(self) -> list[str]:
        asked, tensors = self._options.gradients, self.arguments.tensors
        if not isinstance(asked, bool):
            return self.arguments.resolve(asked)
        names = [
            name
            for name, one in tensors.items()
            if asked and name not in self._writable and libraries.of(one) is not libraries.NUMPY
            if (form := libraries.form_of(one)) and form.bits > 4
        ]
        if asked and not names:
            raise InputError("gradients need float tensors of PyTorch among the inputs")
        return names

    def _call(self, function: Callable[..., Any], tensors: Mapping[str, Tensor]) -> Outputs:
        backwards = self._differentiated, self.recipe.seed, self._differentiable
        return calls.call(function, self.arguments, tensors, *backwards)

    def _reference(self, tensors: Mapping[str, Tensor]) -> Outputs:
        """What it returns, and those of the writable inputs that it writes."""
        if self._written is None:
            before = {name: libraries.copied(tensors[name]) for name in self._writable}
        outputs = self._call(self._options.reference, tensors)
        if self._written is None:
            self._written = [
                name
                for name, one in before.items()
                if not outputs or not libraries.same_bits(one, tensors[name])
            ]
        return outputs | {name: tensors[name] for name in self._written}

    def repeats_its_golden(self) -> bool:
        again = self._reference(self.golden.wide_inputs())
        for name, golden in self.golden.outputs.items():
            first, second = libraries.to_numpy(golden), libraries.to_numpy(again[name])
            size = abs(first[np.isfinite(first)] * 1.0).max(initial=0)
            if first.shape != second.shape or not np.allclose(first, second, 0, 1e-3 * size, True):
                return False
        return True

    def _run(self, **how: bool) -> tuple[KernelRun, Outputs]:
        run = KernelRun(
            lambda tensors: self._call(self._options.kernel, tensors),
            self.arguments.tensors,
            self._buffers,
            self._writable,
            **how,
        )
        return run, {} if run.error else self._paired(run)

    def _paired(self, run: KernelRun) -> Outputs:
        """The kernel's outputs under the names of the reference's."""
        written = self._written or []
        wanted = [name for name in self.golden.outputs if name not in written]
        found = dict(run.returned)
        if not wanted:
            found = {}
        elif not found:
            spare = [
                run.inputs[name] for name in self._buffers or self._writable if name not in written
            ]
            found = dict(zip(wanted, spare)) if len(spare) == len(wanted) else {}
            # It may return nothing where the reference returns what it wrote.
            if not spare and len(written) == len(wanted):
                found = {name: run.inputs[own] for name, own in zip(wanted, written)}
        if set(found) != set(wanted):
            raise InputError(
                f"the kernel gives {_listed(found)}, and the reference {_listed(wanted)}. For a "
                "kernel that writes into an argument, use draw.empty or in_place"
            )
        return {name: found[name] for name in wanted} | {name: run.inputs[name] for name in written}

    def attempt(self, thorough: bool = True) -> Failure | None:
        """Runs the kernel, and judges it unless it has just given the same bits."""
        run, outputs = self._run()
        if run.error:
            return Failure("raised", error=run.error)
        if damage := run.damage:
            judged = self._judge.same_bits(
                {damage.name: damage.after}, {damage.name: damage.before}
            )
            return Failure(damage.kind, judged, f"{damage.name} {damage.note}".strip())
        if self.verdict is None or not _same(outputs, self._last):
            self._last, self.verdict = outputs, self.golden.judge(outputs, thorough)
        if self.verdict.failed:
            return Failure("mismatch", self.verdict.judged)
        return self._differing_run(outputs) or self._batch_dependence(outputs)

    def _differing_run(self, outputs: Outputs) -> Failure | None:
        if not self._options.deterministic:
            return None
        run, again = self._run()
        if run.error:
            return Failure("raised", error=run.error)
        judged = self._judge.same_bits(again, outputs)
        return None if judged.report else Failure("unrepeatable", judged)

    def _batch_dependence(self, outputs: Outputs) -> Failure | None:
        batched = self.arguments.resolve(self._options.batch)
        if not batched:
            return None
        tensors = self.arguments.tensors
        counts = {tensors[name].shape[0] if tensors[name].shape else 0 for name in batched}
        if len(counts) > 1:
            raise InputError(f"the inputs in batch differ along axis 0: {sorted(counts)}")
        count = counts.pop()
        for rows, note in _other_batches(count):
            run = KernelRun(
                lambda tensors: calls.call(self._options.kernel, self.arguments, tensors),
                {
                    name: _rows(one, rows) if name in batched else one
                    for name, one in tensors.items()
                },
                self._buffers,
                self._writable,
            )
            # A kernel may take only some numbers of rows, as its `inputs` says.
            alone = (
                {}
                if run.error
                else run.returned | {name: run.inputs[name] for name in self._writable}
            )
            names = [
                name
                for name, one in outputs.items()
                if name in alone
                and not name.startswith(GRADIENT)
                and tuple(one.shape[:1]) == (count,)
                if tuple(alone[name].shape) == (len(rows), *one.shape[1:])
            ]
            if names:
                judged = self._judge.same_bits(
                    {name: alone[name] for name in names},
                    {name: outputs[name][rows] for name in names},
                )
                if not judged.report:
                    return Failure("batch_dependent", judged, note)
        return None

    def classified(self, failure: Failure) -> Failure:
        """Tells wrong arithmetic from values that come from memory which nobody wrote."""
        if failure.kind != "mismatch" or failure.judged is None:
            return failure
        wrong = self._last
        repeatable = _same(self._run()[1], wrong)
        for kind, how in (("unwritten", "clean_buffers"), ("read_outside", "clean_guards")):
            run, clean = self._run(**{how: True})
            if not run.error and not (
                _same(clean, wrong) if repeatable else _same_nans(clean, wrong)
            ):
                return failure._replace(kind=kind)
        return failure


def _other_batches(count: int) -> Iterator[tuple[list[int], str]]:
    if count > 1:
        yield [count - 1], "a row on its own"
        yield list(range(count))[::-1], "the rows in reverse order"
    if count > 3:
        yield list(range(math.ceil(count / 2))), "half of the rows"


def _rows(x: Tensor, rows: list[int]) -> Tensor:
    """In the layout of `x`, which a kernel may well heed."""
    library = libraries.of_tensor(x)
    strides = library.strides(x)
    transposed = len(strides) > 1 and strides[-1] > strides[-2]
    return libraries.laid_out(library.copied(x[rows]), "transposed" if transposed else "contiguous")


def _same(ours: Outputs, theirs: Outputs) -> bool:
    return ours.keys() == theirs.keys() and all(
        libraries.same_bits(one, theirs[name]) for name, one in ours.items()
    )


def _same_nans(ours: Outputs, theirs: Outputs) -> bool:
    return all(
        np.array_equal(*(np.isnan(libraries.to_numpy(side[name])) for side in (ours, theirs)))
        for name in ours
    )


def _listed(names: Any) -> str:
    return ", ".join(f'"{name}"' for name in names) or "nothing"
