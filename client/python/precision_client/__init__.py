"""Checks accelerator kernels' outputs against goldens on a precision server."""

from .arrays.devices import ascend_family
from .errors import InputError, MismatchError, PrecisionError, PrecisionWarning, ServiceError
from .judges.client import Client, assert_close
from .recorder import Recording, record
from .report import Report
from .suites.unittest_mixin import OperatorTestMixin
from .version import __version__ as __version__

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
