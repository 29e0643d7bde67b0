"""Text and folders as other tools leave them."""

import contextlib
import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from support.checks import error_of, report_of, result_of, saved
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

VALUES = np.round(np.random.default_rng(1).standard_normal((6, 4)), 3).astype("f4")
FLOATS = ("--dtype", "float32")


def table(values, cell="{:.3f}", between=",", end="\n"):
    return "".join(between.join(map(cell.format, row)) + end for row in values)


WRITERS = {
    "semicolons": lambda x: table(x, between=";", end="\r\n"),
    "decimal commas": lambda x: table(x, between=";").replace(".", ","),
    "quotes": lambda x: "\ufeff" + table(x, '"{:.3f}"'),
    "a stated separator": lambda x: "sep=;\n" + table(x, between=";"),
    "trtexec": lambda x: json.dumps(
        [{"name": "y", "dimensions": "6x4", "values": x.astype("f8").round(3).ravel().tolist()}]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_numbers_as_text_are_read(writer, way):
    for values, expect in ((VALUES, 0), (VALUES[::-1], 1)):
        Path("saved").write_text(WRITERS[writer](values))
        result_of("saved", VALUES, *FLOATS, *way, expect=expect)


@pytest.mark.parametrize(
    "text", ["a,b,c\n1,2,3\n", '{"scores": [1.5, 2.5]}\n\n', "0: 1.5\n1: 2.5\n\n\n"]
)
def test_other_text_is_never_taken_for_raw_floats(text):
    Path("saved").write_text(text)
    assert "--format" in error_of("saved", "saved", *FLOATS)


def test_raw_floats_may_start_like_text():
    Path("raw").write_bytes(b"3#\x80?" * 8)
    assert result_of("raw", np.frombuffer(b"3#\x80?" * 8, "f4"), *FLOATS, expect=0)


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
    for flags in ((), ("--skip", "nothing")):
        results = report_of("out", "ref", *flags, *way, expect=0)["results"]
        assert [one["output"] for one in results if "criteria" in one] == ["lse"]


@pytest.mark.parametrize("spelling", ["lse", "lse.npy"])
@pytest.mark.parametrize("flags", [(), ("--skip", "nothing")])
def test_a_policy_matches_either_spelling(spelling, flags):
    folders(lse=VALUES)
    entry = {"name": "n", "output": spelling, "criteria": {"standard": "ulp"}}
    Path("policy.json").write_text(json.dumps({"entries": [entry]}))
    result = result_of("out", "ref", "--policy", "policy.json", *flags, expect=0)
    assert result["criteria"]["standard"] == "ulp"


def test_a_series_that_was_stored_with_its_ending_goes_on(server):
    folders(lse=VALUES)
    with Client(server.address) as client:
        assert client.check({"lse.npy": "out/lse.npy"}, {"lse.npy": "ref/lse.npy"}, build="old")
    server.cli("check", "out", "ref", "--build", "new")
    with contextlib.closing(sqlite3.connect("state/history.sqlite")) as database:
        assert database.execute("SELECT output FROM series").fetchall() == [("lse.npy",)]
    for base, head in (("old", "new"), ("new", "old")):
        comparison = server.json("compare", f"build={base}", f"build={head}")
        assert comparison["shared_count"] == "1"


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
