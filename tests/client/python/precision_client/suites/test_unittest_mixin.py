"""The mixin for unittest."""

import json
import unittest

import numpy as np
import pytest

from precision_client import OperatorTestMixin


@pytest.fixture
def check(client):
    class Operators(OperatorTestMixin, unittest.TestCase):
        precision_client = client

    def doubled(run, **options):
        inputs = [np.arange(1, 5, dtype=np.float16)]
        return Operators().check_operator("double", run, lambda x: 2 * x, inputs, **options)

    return doubled


def test_the_mixin_checks_returned_preallocated_and_in_place_outputs(server, check):
    check(lambda x: x + x, op_params={"axis": 1})
    check(lambda x, out: np.add(x, x, out), outputs=[np.zeros(4, np.float16)])
    check(lambda x: np.add(x, x, x), in_place=[0])
    subject = server.reports()[-1]["subject"]
    assert (subject["op"], json.loads(subject["op_params"])) == ("double", {"axis": 1})


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (lambda x: x + x, {"in_place": [0]}, "mismatches"),
        (lambda x, out: x + x, {"outputs": [np.zeros(4, np.float16)]}, "unwritten|mismatches"),
        (lambda x: (x + x, x), {}, "2 outputs"),
        (lambda x: (x + x).astype(np.float32), {}, "dtype"),
    ],
)
def test_the_mixin_fails_wrong_values_number_and_dtype(check, run, options, message):
    with pytest.raises(AssertionError, match=message):
        check(run, **options)


def test_the_mixin_warns_of_a_blind_check(check):
    with pytest.warns(UserWarning, match="zeros_would_pass"):
        check(lambda x: x + x, atol=99)
