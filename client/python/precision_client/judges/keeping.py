"""Leaves a failed check's tensors and input files in the server's store, for `precision fetch`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Union

from ..errors import PrecisionError
from ..report import printable
from ..request.builder import Request, Streams
from ..request.folders import list_files
from ..request.inputs import ROLES
from ..request.tensors import describe_file, describe_regular, valid_text
from ..v1 import history_pb2 as history
from ..v1 import precision_pb2 as api
from .connection import Connection
from .server import cannot_store, store_file

_Path = Union[str, "os.PathLike[str]"]


def keep(
    connection: Connection,
    request: Request,
    inputs: Iterable[_Path],
    report: api.CheckReport,
    deadline: float,
) -> None:
    """What cannot be kept costs no verdict: the report gets a note."""
    header = api.CheckRequest.FromString(request.message)
    if header.unrecorded or all(one.verdict != api.VERDICT_FAIL for one in report.results):
        return
    kept = history.KeptTensors(report_id=report.report_id, request=header)
    del kept.request.outputs[:]
    if header.HasField("crash_log"):
        kept.request.crash_log = b""  # The report has it.
    try:
        try:
            outputs = _stored_outputs(connection, header, request.streams, report, deadline)
            kept.request.outputs.extend(outputs)
        except PrecisionError as error:
            if not cannot_store(error):
                raise
            # The input files are of use without them.
            _note(report, f"the tensors were not kept: {error}")
        kept.request.input_files.extend(_stored_inputs(connection, inputs, report, deadline))
        if kept.request.outputs or kept.request.input_files:
            reply = history.KeepTensorsResponse
            connection.call("HistoryService/KeepTensors", kept, reply, deadline)
    except PrecisionError as error:
        _note(report, f"the tensors were not kept: {error}")


def _note(report: api.CheckReport, text: str) -> None:
    report.notes.append(valid_text(text))
    report.text += f"note: {printable(report.notes[-1])}\n" if report.text else ""


def _stored_outputs(
    connection: Connection,
    header: api.CheckRequest,
    streams: Streams,
    report: api.CheckReport,
    deadline: float,
) -> list[api.Output]:
    """Those of `header` that failed, changed to name their tensors by digest."""
    failed = [result.output for result in report.results if result.verdict == api.VERDICT_FAIL]
    crashed = header.HasField("crash_log")
    # A model's outputs are all needed to place its divergence, and a crash fails them all.
    every = len({one.name for one in header.outputs}) == 1 or report.HasField("curve") or crashed
    outputs = []
    for index, output in enumerate(header.outputs):
        wanted = every or any(f"{name}/".startswith(f"{output.name}/") for name in failed)
        tensors = {role: getattr(output, field) for role, field in ROLES.items()}
        if not wanted or any(one.absent or one.unavailable for one in tensors.values()):
            continue
        outputs.append(output)
        if crashed and output.HasField("actual"):
            # It is the golden's stand-in, and says nothing of what the kernel would have written.
            tensors.pop(api.ROLE_ACTUAL).CopyFrom(api.Tensor(unavailable="the kernel crashed"))
        for role, tensor in tensors.items():
            array = streams.get((index, role))
            if path := tensor.path:
                tensor.ClearField("folder")
                array = describe_file(path, tensor, by_path=False)
            if array:
                tensor.sha256 = store_file(connection, array, deadline)
    return outputs


def _stored_inputs(
    connection: Connection, inputs: Iterable[_Path], report: api.CheckReport, deadline: float
) -> list[api.InputFile]:
    """One that cannot be read or stored stops no other, and has no digest."""
    files, faults = [], []
    for name, path in _named(inputs).items():
        files.append(api.InputFile(name=os.fsencode(name)))
        try:
            if array := describe_regular(path, api.Tensor(), by_path=False):
                files[-1].sha256 = store_file(connection, array, deadline)
        except PrecisionError as error:
            if not cannot_store(error):
                raise
            faults.append(f"{name}: {error}")
    if faults:
        _note(report, f"{len(faults)} of {len(files)} input files could not be kept: {faults[0]}")
    return files


def _named(inputs: Iterable[_Path]) -> dict[str, str]:
    """The files by their names from the working folder, or the nearest above that holds all."""
    given = [inputs] if isinstance(inputs, (str, os.PathLike)) else inputs
    paths = [os.fsdecode(path) for path in given]
    if not paths:
        return {}
    root = os.path.commonpath([os.getcwd(), *map(os.path.abspath, paths)])
    files = []
    for path in paths:
        try:
            files += [os.path.join(path, name) for name in list_files(path)]
        except OSError:  # It is a file, or will fail again when it is read.
            files.append(path)
    return {os.path.relpath(path, root): path for path in files}
