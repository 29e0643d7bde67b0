"""`precision search`: from its flags to a search, and from that to its output and exit status."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import os
import signal
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

from ..errors import InputError, PrecisionError, PrecisionWarning, ServiceError
from ..judges.client import Client
from ..request.default_subject import VARIABLES, default_subject, numbered
from . import (
    Coverage,
    InconclusiveError,
    KernelError,
    KnownFinding,
    Program,
    Worker,
    check_kernel,
    like,
)
from .command_flags import KEYWORDS, parser
from .elsewhere.commands import name_of
from .elsewhere.program import Export
from .elsewhere.worker import Target, constructed
from .options import RunningTest, running

_STATUS = {"pass": 0, "exported": 0, "fail": 1, "inconclusive": 2, "error": 2, "unreachable": 3}
_INTERRUPTED = 128 + signal.SIGINT


def _loaded(text: str) -> Any:
    target = Target(text)
    try:
        module = target.module()
    except (Exception, SystemExit) as error:
        raise InputError(f"{target.place} raised {error!r} when it was imported") from error
    return target.within(module)


def _require(flags: Namespace, why: str, needed: Sequence[str], barred: Sequence[str]) -> None:
    for name in (*needed, *barred):
        if (getattr(flags, name) is None) == (name in needed):
            flag = "KERNEL" if name == "kernel" else f"--{name}"
            raise InputError(f"{why} {'needs' if name in needed else 'takes no'} {flag}")


def _problem(flags: Namespace) -> tuple[Any, Any, Sequence[Any]]:
    """Its model, its inputs, and the arguments that make a model."""
    _require(flags, "--problem", (), ("reference", "inputs"))
    model, inputs, start = (
        _loaded(f"{flags.problem}:{name}") for name in ("Model", "get_inputs", "get_init_inputs")
    )
    torch = sys.modules.get("torch")
    if flags.on is None and flags.kernel and torch and torch.cuda.is_available():
        flags.on = "cuda"
    arguments = constructed(start, (), None)
    return constructed(model, arguments, None), like(*constructed(inputs, (), None)), arguments


def _subjects(flags: Namespace) -> tuple[Any, Any, Any]:
    """The kernel, the reference and the inputs."""
    timeout = {} if flags.timeout is None else {"timeout": flags.timeout}
    files = dict(flags.input or ()), dict(flags.output or ())
    if flags.export is not None:
        _require(flags, "--export", (), ("kernel", "run", "compile", "replay", "known"))
        kernel: Any = Export(flags.export, *files)
    elif flags.run is not None:
        _require(flags, "--run", ("output",), ("kernel",))
        kernel = Program(flags.run, *files, build=flags.compile, **timeout)
    else:
        _require(
            flags, "a search with no --run or --export", ("kernel",), ("input", "output", "compile")
        )
        name = ":ModelNew" * bool(flags.problem and flags.kernel.endswith(".py"))
        kernel = Worker(flags.kernel + name, **timeout)
    if flags.problem is None:
        _require(flags, "a search with no --problem", ("reference", "inputs"), ())
        return kernel, _loaded(flags.reference), _loaded(flags.inputs)
    reference, inputs, arguments = _problem(flags)
    if isinstance(kernel, Worker):
        kernel.arguments = arguments
    return kernel, reference, inputs


class _Command(RunningTest):
    """As the plugin's for a test of pytest's."""

    def __init__(self, flags: Namespace, client: Client) -> None:
        self._flags, self._client = flags, client
        self.command = ("precision", "search", *flags.words, "--replay")

    def client(self) -> Client:
        return self._client

    def subject(self) -> Mapping[str, Any]:
        flags = self._flags
        subject = default_subject(".", {field: getattr(flags, field) for field in VARIABLES})
        subject["case_name"] = numbered(flags.case_name or flags.kernel or flags.run or "", 1)
        subject |= {name: getattr(flags, name) for name in ("op", "host") if getattr(flags, name)}
        return subject | {"labels": dict(flags.label or ())}


@contextlib.contextmanager
def _recording(flags: Namespace) -> Iterator[None]:
    with Client(flags.server, keep_failures=bool(flags.keep_failures)) as client:
        running.append(_Command(flags, client))
        try:
            yield
        finally:
            running.pop()


def _searched(flags: Namespace) -> Coverage:
    kernel, reference, inputs = _subjects(flags)
    keywords = {name: getattr(flags, name) for name in KEYWORDS if getattr(flags, name) is not None}
    with _recording(flags), warnings.catch_warnings():
        warnings.simplefilter("ignore", PrecisionWarning)  # They are printed with the pass.
        return check_kernel(
            kernel, reference, inputs, device=flags.on, **keywords, **dict(flags.set or ())
        )


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, KnownFinding):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, (bool, int, float, str)) else name_of(value)


def _finding(error: KernelError) -> dict[str, Any]:
    return {
        "kind": error.kind,
        "condition": str(error).partition("\n")[0],
        "replay": error.replay,
        "report": error.report.to_dict() if error.report is not None else None,
        "message": str(error),
    }


def _as_json(verdict: str, outcome: Coverage | BaseException) -> str:
    coverage = outcome if isinstance(outcome, Coverage) else getattr(outcome, "coverage", None)
    errors = (outcome, *outcome.others) if isinstance(outcome, KernelError) else ()
    findings, fields = list(map(_finding, errors)), {}
    for one in dataclasses.fields(coverage) if coverage else ():
        if one.repr and one.name != "worst":
            fields[one.name] = _plain(getattr(coverage, one.name))
    return json.dumps({"verdict": verdict, "findings": findings, "coverage": fields})


def _outcome(flags: Namespace) -> tuple[str, Coverage | BaseException]:
    try:
        return "pass" if flags.export is None else "exported", _searched(flags)
    except KernelError as error:
        return "fail", error
    except InconclusiveError as error:
        return "inconclusive", error
    except PrecisionError as error:
        return "unreachable" if isinstance(error, ServiceError) else "error", error
    except (Exception, SystemExit) as error:  # Python would exit with 1 or 0, which are verdicts.
        traceback.print_exc()
        return "error", InputError(f"the search ended on {error!r}")


def _own_output() -> TextIO:
    """What the reference prints then goes to the errors."""
    own = open(os.dup(1), "w", errors="backslashreplace")  # noqa: SIM115
    os.dup2(2, 1)
    return own


def main(words: Sequence[str]) -> int:
    flags = parser().parse_args(words, Namespace(words=words))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with _own_output() as output:
        try:
            verdict, outcome = _outcome(flags)
        except KeyboardInterrupt:
            return _INTERRUPTED
        if _STATUS[verdict] > 1:
            print(f"precision search: {outcome}", file=sys.stderr)
        for warning in outcome.warnings if isinstance(outcome, Coverage) else ():
            print(f"warning: {warning}", file=sys.stderr)
        if flags.json:
            print(_as_json(verdict, outcome), file=output)
        elif flags.export is not None and isinstance(outcome, Coverage):
            said = f"{outcome.exported} cases are in {flags.export}, with a manifest"
            print("; ".join([said, *outcome.caveats]), file=output)
        elif _STATUS[verdict] <= 1:
            print(outcome, file=output)
    return _STATUS[verdict]
