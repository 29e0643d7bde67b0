"""Runs a search's tasks as launches of a program, several at once, and none twice."""

from __future__ import annotations

import hashlib
import math
import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...errors import InputError
from .. import libraries
from ..libraries import Tensor
from ..options import ReadsFiles
from ..runners.runner import ByName, EndedError, Outcome, Outputs, Runner, Task
from . import tensor_files
from .commands import BUILD
from .launching import Awaited, Launch, Launcher
from .processes import Nursery
from .program import Files, OutputFile, Program

_MOST_KEPT_BYTES = 1 << 29
_SECONDS_BETWEEN_REPORTS = 10


def values_of(task: Task) -> dict[str, Any]:
    """What a command may name: a draw, an argument that is no tensor, or an extent."""
    extents = {
        f"{name}.shape[{axis}]": int(extent)
        for name, one in task.tensors.items()
        for axis, extent in enumerate(one.shape)
    }
    return {**task.arguments.settings, **task.draws, **extents}


def awaited(files: Files, task: Task) -> dict[str, Awaited]:
    """The kernel's outputs, under the names of the reference's."""
    if len(files.outputs) != len(task.expected):
        raise InputError(
            f"outputs has {len(files.outputs)} files, and the reference gives {len(task.expected)}"
        )
    return {
        name: _awaited(file, like, golden.shape, task)
        for file, (name, (like, golden)) in zip(files.outputs, task.expected.items())
    }


def _awaited(file: OutputFile, like: Tensor, shape: Iterable[int], task: Task) -> Awaited:
    library = libraries.of_tensor(like)
    if file.dtype:
        like = library.make(np.zeros(0), library.dtype_named(file.dtype), None)
    return Awaited(
        file.path, like, file.extents(values_of(task)) if file.shape is not None else (*shape,)
    )


def input_files(files: Files, tensors: Mapping[str, Tensor]) -> dict[str, bytes]:
    present = {path: tensors[name] for name, path in files.inputs.items() if name in tensors}
    return {path: tensor_files.contents(one, path) for path, one in present.items()}


def require_inputs(files: Files, task: Task) -> None:
    if not files.inputs and task.tensors.keys() - {*task.buffers}:
        raise InputError(f"no input has a file; the tensors are {', '.join(task.tensors)}")
    if stray := [name for name in files.inputs if name not in task.tensors]:
        raise InputError(
            f'no input is named "{stray[0]}"; the tensors are {", ".join(task.tensors)}'
        )


class ProgramRunner(Runner):
    is_dear = reads_files = is_isolated = True
    flaky_repeats = 3

    def __init__(self, program: Program, jobs: int, stderr: int) -> None:
        self._program, self.jobs, self._stderr = program, jobs, stderr
        self.built_for = frozenset(program.build.draws if program.build else ())
        self._nursery, self._pool = Nursery(), ThreadPoolExecutor(jobs)
        self._launcher = Launcher(program, self._nursery)
        self._known: dict[bytes, Outcome] = {}  # The oldest first.
        self._begun = self._reported = time.monotonic()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._nursery.close()
        self._pool.shutdown()

    def _awaited(self, task: Task) -> dict[str, Awaited]:
        return awaited(self._program.files, task)

    def _launch_of(self, task: Task) -> tuple[bytes, Launch]:
        program, values = self._program, values_of(task)
        if not self.launches:
            require_inputs(program.files, task)
        launch = Launch(values, input_files(program.files, task.tensors), self._awaited(task))
        commands = filter(None, (program.command, program.build))
        words = [one.words({**values, BUILD: BUILD}) for one in commands]
        forms = [(one.like.dtype, one.shape) for one in launch.outputs.values()]
        digest = hashlib.sha256(ascii((words, forms, task.turn, [*launch.inputs])).encode())
        for data in launch.inputs.values():
            digest.update(hashlib.sha256(data).digest())
        return digest.digest(), launch

    def is_ready(self, task: Task) -> bool:
        return self._launch_of(task)[0] in self._known

    def prepare(self, tasks: Iterable[Task]) -> None:
        due = {key: one for key, one in map(self._launch_of, tasks) if key not in self._known}
        if not due:
            return
        self._forget_the_oldest()
        self.launches += len(due)
        self.rounds += math.ceil(len(due) / self.jobs)
        self._known.update(zip(due, self._pool.map(self._outcome, due.values())))
        self._report()

    def run(self, task: Task) -> Outcome:
        if (key := self._launch_of(task)[0]) not in self._known:
            self.prepare([task])
        return self._known[key]

    def _outcome(self, launch: Launch) -> Outcome:
        try:
            outputs = self._launcher.launch(launch)
        except EndedError as error:
            return Outcome({}, error)
        stated = [
            name for name, one in outputs.items() if one.dtype == launch.outputs[name].like.dtype
        ]
        return Outcome(outputs, stated=stated)

    def _forget_the_oldest(self) -> None:
        held = 0
        for key, outcome in reversed([*self._known.items()]):
            held += sum(
                math.prod(x.shape) * libraries.item_bytes(x) for x in outcome.outputs.values()
            )
            if held > _MOST_KEPT_BYTES:
                del self._known[key]

    def _report(self) -> None:
        if (now := time.monotonic()) - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported, builds = now, len(self._launcher.builds)
            words = f"precision: {self._program.__name__}, {self.doing}: {self.launches} launches"
            words += f" and {builds} builds" * bool(builds) + f" in {now - self._begun:.0f} s\n"
            os.write(self._stderr, words.encode(errors="replace"))


class ProgramReference(ProgramRunner, ByName, ReadsFiles):
    """It gets float64 files, and gives them. Its outputs have the shapes of the kernel's."""

    def __init__(self, program: Program, kernel: Files | None, stderr: int) -> None:
        super().__init__(program, 1, stderr)
        self.doing, self.files = "giving goldens", program.files
        self._files = list(program.files.outputs)
        for at, theirs in enumerate(kernel.outputs[: len(self._files)] if kernel else ()):
            own = self._files[at]
            is_wide = "float" in theirs.dtype
            self._files[at] = own._replace(
                dtype=own.dtype or ("" if is_wide else theirs.dtype),
                shape=theirs.shape if own.shape is None else own.shape,
            )
        if lacking := [one.path for one in self._files if one.shape is None]:
            raise InputError(
                f"the reference is a program, so outputs must state the dtype and the shape of "
                f'"{lacking[0]}", as in {{"y.bin": ("float16", "{{rows}},{{width}}")}}'
            )

    def _awaited(self, task: Task) -> dict[str, Awaited]:
        library = libraries.of_tensor(next(iter(task.tensors.values()), None))
        wide = library.make(np.zeros(0), library.dtype_named("float64"), None)
        return {one.path: _awaited(one, wide, (), task) for one in self._files}

    def __call__(self, task: Task) -> list[Tensor]:
        if not task.is_wide:
            raise TypeError("a program that is the reference takes only float64")
        outcome = self.run(task)
        if outcome.error:
            raise outcome.error
        outputs: Outputs = outcome.outputs
        return list(outputs.values())
