"""`roundoff` and the diagnosis on realistic kernels. With -s it prints each case's causes."""

import json

import pytest
import torch

from support.emulated import FAULTS
from support.programs import BIN, run

SEEDS = range(3)
BUGS = [(kernel, fault) for kernel, faults in FAULTS.items() for fault in faults]


def judge(folder, seed, kernel, fault):
    torch.manual_seed(seed)
    for name, tensor in zip("ag", kernel(fault), strict=True):
        torch.save(tensor.contiguous(), folder / name)
    command = BIN / "precision", "check", folder / "a", folder / "g", "--standard", "roundoff"
    return json.loads(run(*command, "--json", expect=int(bool(fault))).stdout)["results"][0]


@pytest.mark.parametrize("kernel", FAULTS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_right_kernel_passes(tmp_path, seed, kernel):
    assert judge(tmp_path, seed, kernel, None)["verdict"] == "VERDICT_PASS"


@pytest.mark.parametrize(("kernel", "fault"), BUGS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_bug_fails_with_its_cause_and_no_wrong_one(tmp_path, seed, kernel, fault):
    causes = judge(tmp_path, seed, kernel, fault)["diagnosis"].get("causes", [])
    print(kernel.__name__, fault, causes)
    named = {cause["kind"] for cause in causes}
    wanted, also_true = (set(words.split()) for words in FAULTS[kernel][fault])
    assert named <= wanted | also_true
    assert named & wanted or not wanted
