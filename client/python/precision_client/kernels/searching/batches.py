"""Whether a row's bits depend on the other rows of its batch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ...errors import InputError
from .. import libraries
from ..drawing.layouts import laid_out
from ..libraries import Tensor
from ..oracle.judge import Judge, Judged
from ..runners.runner import Outputs, Runner, Task


def batch_dependence(
    runner: Runner,
    judge: Judge,
    task: Task,
    batched: Sequence[str],
    outputs: Outputs,
    caveats: dict[str, None],
) -> tuple[Judged, str] | None:
    """The report on the first other batch that gives other bits, and which that was."""
    counts = {task.tensors[name].shape[0] if task.tensors[name].shape else 0 for name in batched}
    if len(counts) > 1:
        raise InputError(f"the inputs in batch differ along axis 0: {sorted(counts)}")
    count = counts.pop()
    for rows, note in _other_batches(count):
        tensors = {**task.tensors, **{name: _rows(task.tensors[name], rows) for name in batched}}
        alone = runner.run(task.on(tensors)._replace(differentiated=()))
        if alone.error:  # A kernel may take only some numbers of rows, as its `inputs` says.
            caveats["it raised on some smaller batches, which were left out"] = None
        names = [
            name
            for name, one in alone.outputs.items()
            if tuple(outputs[name].shape[:1]) == (count,)
            if tuple(one.shape) == (len(rows), *outputs[name].shape[1:])
        ]
        if names:
            judged = judge.same_bits(
                {name: alone.outputs[name] for name in names},
                {name: outputs[name][rows] for name in names},
            )
            if not judged.report:
                return judged, note
    return None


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
    layout = "transposed" if transposed else "contiguous"
    return libraries.alike(laid_out(library.copied(x[rows]), layout), x)
