"""Checks accelerator kernels' outputs against goldens on a precision server."""

from .client import Client, assert_close
from .devices import ascend_family
from .errors import InputError, MismatchError, PrecisionError, PrecisionWarning, ServiceError
from .recorder import Recording, record
from .report import Report
from .unittest_mixin import OperatorTestMixin

__version__ = "0.3.0"

__all__ = [
    "Client",
    "InputError",
    "MismatchError",
    "OperatorTestMixin",
    "PrecisionError",
    "PrecisionWarning",
    "Recording",
    "Report",
    "ServiceError",
    "ascend_family",
    "assert_close",
    "record",
]
