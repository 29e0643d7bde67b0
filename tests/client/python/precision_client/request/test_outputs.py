"""How what a caller passes is paired into outputs."""

import dataclasses

import numpy as np
import pytest

import precision_client
from precision_client import Client, MismatchError

pytestmark = pytest.mark.usefixtures("engine", "files")


@dataclasses.dataclass
class Outputs:
    y: object
    cache: object = None


def test_dataclasses_complex_numbers_none_and_lists():
    check = Client().check
    assert check(Outputs(np.float32([[1, 2]])), {"y": [[1, 2.0]], "cache": None})
    assert not check(np.float32([[1, 2]]), [[1, 3]])
    assert check(1 + 2j, 1 + 2j)
    assert not check(1 + 2j, 1 - 2j)
    assert "missing" in str(check(Outputs(1.0), Outputs(1.0, cache=2.0)))
    assert not check(np.float32(1), np.float64(1), check_dtype=True)
    with pytest.raises(MismatchError, match=r"^layer 3: FAIL"):
        precision_client.assert_close(1.0, 2.0, msg=lambda text: f"layer 3: {text}")


def test_a_list_too_long_to_be_outputs_is_one(judge):
    numbers = [[n, n / 3] for n in range(6000)]
    assert judge.check(numbers, [list(row) for row in numbers])
    assert judge.check(numbers, [*numbers[:-1], [0, 0]]).results[0].mismatch_count == 2
