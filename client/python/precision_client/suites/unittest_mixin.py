"""Operator tests for unittest."""

from __future__ import annotations

import copy
import os
import sys
import unittest
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from ..arrays.devices import device_of
from ..judges.client import Client
from ..report import Report
from ..request.default_subject import default_subject, numbered


class OperatorTestMixin:
    """Mix into a unittest.TestCase. It uses a Client with no arguments, unless one is set."""

    precision_client: Client | None = None
    _precision_checks = 0

    def check_operator(
        self,
        op: str,
        run: Callable[..., object],
        golden: Callable[..., object],
        inputs: Sequence[object],
        *,
        outputs: Sequence[object] | None = None,
        in_place: Sequence[int] | None = None,
        op_params: object = "",
        **options: Any,
    ) -> Report:
        """Runs an operator, and fails the test unless each of its outputs matches the golden's.

        The outputs are what `run(*inputs)` returns; or the preallocated `outputs`, which
        `run(*inputs, *outputs)` fills; or the inputs at the positions `in_place`. `golden(*inputs)`
        gets copies from before the run. The outputs must agree in number and, unless
        `same_dtype=False`, in dtype. `options` are those of Client.check, and with neither a
        standard, an op type nor a baseline the standard is $PRECISION_STANDARD or allclose.
        """
        __tracebackhide__ = True
        test = cast(unittest.TestCase, self)
        expected = _listed(golden(*map(_copied, inputs)))
        actual = run(*inputs, *(outputs or ()))
        if outputs is not None or in_place is not None:
            actual = [*(outputs or ()), *(inputs[place] for place in in_place or ())]
        actual = _listed(actual)
        if not isinstance(actual, Mapping) and len(actual) != len(expected):
            test.fail(f"{op} gave {len(actual)} outputs, and the golden has {len(expected)}")

        self._precision_checks += 1
        filled: dict[str, Any] = default_subject(os.getcwd())
        filled["device"] = filled["device"] or device_of(actual)
        filled["case_name"] = numbered(test.id(), self._precision_checks)
        filled["same_dtype"] = True
        if "build" in options:
            filled["build_order"] = None
        if options.get("baseline") is not None:
            options["baseline"] = _listed(options["baseline"])
        elif options.get("op_type") is None:
            team = os.environ.get("PRECISION_STANDARD") and not {"rtol", "atol"} & options.keys()
            filled["standard"] = "" if team else "allclose"
        if self.precision_client is None:
            self.precision_client = Client()
            test.addCleanup(self.precision_client.close)
        return self.precision_client.assert_close(
            actual, expected, op=op, op_params=op_params, **(filled | options)
        )


def _listed(outputs: object) -> Sequence[object] | Mapping[object, object]:
    return outputs if isinstance(outputs, (list, tuple, Mapping)) else [outputs]


def _copied(value: object) -> object:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return value.detach().clone().requires_grad_(value.requires_grad)
    if type(value) in (list, tuple):
        return type(value)(map(_copied, cast(Sequence[object], value)))  # type: ignore[call-arg]
    return copy.deepcopy(value)
