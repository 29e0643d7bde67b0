"""Where a search's kernel and reference run, and what its inputs are."""

from __future__ import annotations

import contextlib
import dataclasses

from ..errors import InputError
from .elsewhere.program import Program
from .elsewhere.program_runner import ProgramReference, ProgramRunner
from .elsewhere.worker import Worker
from .elsewhere.worker_runner import WorkerRunner
from .findings.cases import Perfect
from .inferring.example import Example
from .inferring.infer import inferred
from .modules.weights import Modules
from .options import Options, ReadsFiles
from .oracle.judge import Judge
from .runners.in_process import InProcess
from .runners.runner import Runner
from .searching.trial import Setting

_MOST_JOBS = 256


def require_sense(options: Options) -> None:
    for name in ("trials", "max_elements", "jobs", "findings"):
        if (count := getattr(options, name)) is not None and count < 1:
            raise InputError(f"{name} must be at least 1")
    if options.jobs > (_MOST_JOBS if isinstance(options.kernel, Program) else 1):
        raise InputError(f"jobs is for a kernel that is a Program, and is at most {_MOST_JOBS}")
    if isinstance(options.reference, Worker):
        raise InputError("the reference cannot be a Worker, as its steps must be watched")
    if isinstance(options.reference, Program) and isinstance(options.inputs, Example):
        raise InputError("like needs a reference in Python; give inputs a function that draws")
    sides = (options.kernel, options.reference)
    for name in (
        ("gradients", "huge", "batch") if any(isinstance(one, ReadsFiles) for one in sides) else ()
    ):
        if getattr(options, name):
            raise InputError(f"{name} is not for a program, which gives only its output files")
    if isinstance(options.kernel, Worker) and options.huge:
        raise InputError("huge is not for a worker, which would be sent every element")


def _runner(options: Options, stack: contextlib.ExitStack, stderr: int) -> tuple[Runner, Options]:
    kernel, runner = options.kernel, None
    if isinstance(kernel, Worker):
        runner = stack.enter_context(contextlib.closing(WorkerRunner(kernel, options.device)))
        return runner, dataclasses.replace(options, kernel=runner.kernel())
    if not isinstance(kernel, ReadsFiles):
        return InProcess(kernel), options
    # A file is contiguous, and each launch has new ones.
    options = dataclasses.replace(options, layouts=("contiguous",), second_call=False)
    if isinstance(kernel, Program):
        return stack.enter_context(
            contextlib.closing(ProgramRunner(kernel, options.jobs, stderr))
        ), options
    return Perfect(kernel.files), options


def setting_of(options: Options, judge: Judge, stack: contextlib.ExitStack, stderr: int) -> Setting:
    """Its processes end when `stack` does."""
    runner, options = _runner(options, stack, stderr)
    if isinstance(options.reference, Program):
        files = options.kernel.files if isinstance(options.kernel, ReadsFiles) else None
        reference = ProgramReference(options.reference, files, stderr)
        options = dataclasses.replace(
            options, reference=stack.enter_context(contextlib.closing(reference))
        )
    modules, plan = Modules.of(options), None
    if isinstance(options.inputs, Example):
        plan, device = inferred(options.inputs, options, modules)
        options = dataclasses.replace(options, inputs=plan, device=device)
    elif modules and options.device is None:
        options = dataclasses.replace(options, device=modules.device)
    return Setting(
        options, runner, judge, {}, modules.caveats if modules else {}, {}, [], modules, plan
    )
