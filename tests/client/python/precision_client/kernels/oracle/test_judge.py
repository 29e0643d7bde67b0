"""The engine gives every verdict, so a search agrees with files and with a policy."""

import json
import re

import numpy as np
import pytest

from precision_client import Client
from precision_client.kernels import KernelError, check_kernel
from support.searches import double, finding, rows

pytestmark = pytest.mark.usefixtures("engine")


def matrices(draw):
    return [draw.floats(name, (64, 64), "f4") for name in "ab"]


def truncating(a, b):
    return np.matmul(*((one.view("u4") >> 13 << 13).view("f4") for one in (a, b)))


def rounding(a, b):
    return np.matmul(*((one.view("u4") + 4096 >> 13 << 13).view("f4") for one in (a, b)))


def test_a_stated_limit_is_never_raised():
    options = {"compute_bits": 11, "gain_units": 0.25, "trials": 1}
    check_kernel(rounding, np.matmul, matrices, **options)
    assert "gain_units" in str(finding(truncating, np.matmul, matrices, **options))


def test_the_same_tensors_have_the_same_good_bits_outside_a_search():
    with pytest.raises(KernelError) as found:
        check_kernel(rounding, np.matmul, matrices, replay="@seed=0")
    a, b = found.value.inputs
    report = Client.local().check(rounding(a, b), a.astype("f8") @ b, standard="roundoff")
    assert re.search(r"\d+ good bits", str(report))[0] in str(found.value)


@pytest.mark.parametrize("criteria", [{"standard": "allclose"}, {"op_type": "move"}])
def test_an_enforced_policy_keeps_the_finding(serve, tmp_path, criteria):
    entry = {"name": "all", "enforce": True, "criteria": criteria}
    (tmp_path / "policy.json").write_text(json.dumps({"entries": [entry]}))
    server = serve("--policy", tmp_path / "policy.json", "--state-dir", tmp_path / "state")
    with Client(server.address) as client, pytest.raises(KernelError, match="width") as found:
        check_kernel(lambda x: x * (2 + (x.shape[1] > 200)), double, rows, client=client)
    assert "did not record" not in str(found.value)
    assert server.reports()[0]["verdict"] == "VERDICT_FAIL"
