"""Folders as other tools leave them."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.checks import report_of, result_of

pytestmark = pytest.mark.usefixtures("files")

VALUES = np.round(np.random.default_rng(1).standard_normal((6, 4)), 3).astype("f4")


def folders(**tensors):
    for folder in ("out", "ref"):
        Path(folder).mkdir()
        for name, values in tensors.items():
            np.save(f"{folder}/{name}.npy", values)


def test_notes_beside_tensors_are_not_compared(way):
    folders(lse=VALUES)
    for folder in ("out", "ref"):
        Path(folder, "README.md").write_text(
            f"# The outputs in {folder}\nMade by the nightly run.\n"
        )
        Path(folder, "events.jsonl").write_text('{"step": 1, "loss": 2.302585}\n' * 3)
        Path(folder, "job.err").write_text("warning: the cache is cold\n")
        Path(folder, "stderr").touch()
    for flags in ((), ("--skip", "nothing")):
        results = report_of("out", "ref", *flags, *way, expect=0)["results"]
        assert [one["output"] for one in results if "criteria" in one] == ["lse"]


def test_numbers_with_the_name_of_a_log_are_still_compared():
    folders(lse=VALUES)
    np.savetxt("out/y.out", -VALUES)
    np.savetxt("ref/y.out", VALUES)
    report_of("out", "ref", "--dtype", "float32", expect=1)


@pytest.mark.parametrize("spelling", ["lse", "lse.npy"])
@pytest.mark.parametrize("flags", [(), ("--skip", "nothing")])
def test_a_policy_matches_either_spelling(spelling, flags):
    folders(lse=VALUES)
    entry = {"name": "n", "output": spelling, "criteria": {"standard": "ulp"}}
    Path("policy.json").write_text(json.dumps({"entries": [entry]}))
    result = result_of("out", "ref", "--policy", "policy.json", *flags, expect=0)
    assert result["criteria"]["standard"] == "ulp"


def msprobe(folder, calls):
    Path(folder, "dump_tensor_data").mkdir(parents=True)
    data = {}
    for call, values in calls.items():
        name = f"{call}.output.0.npy"
        data[call] = {"output": [{"dtype": "BFloat16", "data_name": name}]}
        if values is not None:
            np.save(f"{folder}/dump_tensor_data/{name}", values)
    Path(folder, "dump.json").write_text(json.dumps({"task": "tensor", "data": data}))


def test_msprobe_states_the_dtype_and_what_is_not_worth_judging():
    rounded = (VALUES.view("u4") + 0x8000 & 0xFFFF0000).view("f4")
    msprobe(
        "out", {"Torch.empty.0.forward": -VALUES, "Add.0.forward": rounded, "Mul.0.forward": None}
    )
    msprobe(
        "ref", {"Torch.empty.0.forward": VALUES, "Add.0.forward": VALUES, "Mul.0.forward": VALUES}
    )
    report = report_of("out", "ref", "--standard", "roundoff", expect=1)
    failed = [one["output"] for one in report["results"] if one["verdict"] != "VERDICT_PASS"]
    assert failed == ["Mul.0.forward.output.0"]
