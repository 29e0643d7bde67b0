"""What a check can raise. Only a verdict is an AssertionError."""

from __future__ import annotations

from .report import Report


class PrecisionError(Exception):
    """There is no verdict. `code` names the gRPC status, such as "UNAVAILABLE"."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code


class InputError(PrecisionError, ValueError):
    """The input kept the check from being judged, and would do so again."""


class ServiceError(PrecisionError):
    """The service could not answer. It says nothing about the kernel."""


class MismatchError(AssertionError):
    """The output was judged, and failed."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def require_pass(report: Report) -> Report:
    """The report, or MismatchError unless it passed."""
    __tracebackhide__ = True
    if not report.passed:
        raise MismatchError(report)
    return report
