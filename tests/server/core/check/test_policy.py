"""Which dtype an entry of a policy is matched by."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.checks import result_of, saved
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

VALUES = np.round(np.random.default_rng(1).standard_normal((6, 4)), 3).astype("f4")


def test_no_dtype_steers_a_check_past_an_enforced_entry():
    lax = {"name": "lax", "dtype": "bfloat16", "criteria": {"standard": "allclose"}}
    strict = {
        "name": "strict",
        "dtype": "float32",
        "enforce": True,
        "criteria": {"standard": "ulp"},
    }
    Path("policy.json").write_text(json.dumps({"entries": [lax, strict]}))
    words = (saved(VALUES * 1.01), saved(VALUES), "--policy", "policy.json")
    assert cli("check", *words, "--judge-as", "bfloat16", expect=None).returncode != 0


def test_a_policy_s_dtype_is_that_of_the_codes():
    entry = {"name": "codes", "dtype": "int8", "criteria": {"standard": "quantized"}}
    Path("policy.json").write_text(json.dumps({"entries": [entry]}))
    scale = abs(VALUES).max() / 127
    flags = ("--global-scale", scale, "--policy", "policy.json")
    result = result_of(np.rint(VALUES / scale).astype("i1"), VALUES, *flags, expect=0)
    assert result["criteria"]["standard"] == "quantized"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_policy_is_read_as_it_was_saved_or_refused(encoding):
    entry = {"name": "größe", "op": "größe", "criteria": {"standard": "exact"}}
    text = json.dumps({"entries": [entry]}, ensure_ascii=False)
    Path("policy.json").write_text(text, encoding)
    flags = ("--op", "größe", "--policy", "policy.json")
    if encoding == "cp1252":
        assert "save it as UTF-8" in cli("check", "good.npy", "good.npy", *flags, expect=2).stderr
    else:
        assert result_of(VALUES, VALUES, *flags, expect=0)["policy_entry"] == "größe"


def test_a_sum_of_parts_has_the_dtype_of_its_parts():
    entries = [
        {"name": dtype, "dtype": dtype, "enforce": True, "criteria": {"standard": "exact"}}
        for dtype in ("float32", "float16")
    ]
    Path("policy.json").write_text(json.dumps({"entries": entries}))
    for rank in range(2):
        np.save(f"part{rank}.npy", (VALUES / 2).astype("f2"))
    flags = ("--ranks", 2, "--join", "sum", "--policy", "policy.json")
    assert result_of("part{rank}.npy", VALUES, *flags, expect=1)["policy_entry"] == "float16"
