"""What a check can raise. Only a verdict is an AssertionError."""

from __future__ import annotations

import errno
import sys
import traceback
import warnings
from collections.abc import Callable
from itertools import takewhile
from types import FrameType
from typing import Union

from .report import Report
from .v1 import precision_pb2 as api

# What replaces the text of a failure, or makes that from it.
Message = Union[str, Callable[[str], str], None]


def worded(text: str, msg: Message) -> str:
    return text if msg is None else msg(text) if callable(msg) else msg


class PrecisionError(Exception):
    """There is no verdict. `code` names the gRPC status, such as "UNAVAILABLE"."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code
        self.reason = api.ErrorDetail.REASON_UNSPECIFIED


class InputError(PrecisionError, ValueError):
    """The input kept the check from being judged, and would do so again."""


class ServiceError(PrecisionError):
    """The service could not answer. It says nothing about the kernel."""


def file_error(error: OSError, context: str = "") -> PrecisionError:
    """A fault of this machine is not the kernel's error."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO, errno.ESTALE):
        return ServiceError(f"on this machine: {context}{error.strerror}", "INTERNAL")
    return InputError(f"{context}{error.strerror}")


class MismatchError(AssertionError):
    """An AssertionError: the output was judged, and failed. It has the `report`."""

    def __init__(self, report: Report, text: str | None = None) -> None:
        super().__init__(report if text is None else text)
        self.report = report


class PrecisionWarning(UserWarning):
    """The output passed a check that a wrong one could pass too."""


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__package__")).partition(".")[0] == __package__


def warn_if_blind(report: Report) -> None:
    """The warnings point at the nearest caller outside this package."""
    for warning in report.warnings:
        stack = traceback.walk_stack(sys._getframe())
        inside = takewhile(lambda at: is_ours(at[0]), stack)
        warnings.warn(warning, PrecisionWarning, stacklevel=len(list(inside)) + 1)


def require_pass(report: Report, msg: Message = None) -> Report:
    """The report if it passed; else MismatchError, or InputError if an output was not judged."""
    __tracebackhide__ = True
    if report.passed:
        return report
    if report.proto.error:
        raise InputError(str(report))
    raise MismatchError(report, None if msg is None else worded(str(report), msg))
