"""Which reports the gate holds against each other, and how it lists what changed."""

import pytest

from precision_client import Client, InputError
from support.team import GOLDEN, LISTS

pytestmark = pytest.mark.usefixtures("files")


def test_each_output_has_its_own_latest_build_in_its_own_project(team):
    for build, cases in ((0, "abcd"), (1, "ab"), (2, "a")):
        for case in cases:
            team.check(build, team.off(1e-5), case_name=case, project="p")
    team.check(3, team.off(1e-5), project="another")
    for case in "abc":
        team.check("head", team.off(1e-5 if case == "a" else 1e-4), case_name=case, project="p")
    comparison = team.compare(expect=1)
    assert sorted(one["case_name"] for one in comparison["worse"]) == ["b", "c"]
    # A case that main itself has dropped is not missing.
    assert comparison["missing"] == comparison["added"] == []
    assert (comparison["base"]["build"], comparison["base"]["other_builds"]) == ("b2", ["b1", "b0"])


def test_a_model_leads_with_its_first_divergence_and_namesakes_show_their_shapes(team):
    golden = {f"layer{at}": GOLDEN for at in range(12)}
    for build, first_bad in ((0, 99), ("head", 8)):
        actual = {
            name: team.off(0.1 if at >= first_bad else 1e-3).astype("f2")
            for at, name in enumerate(golden)
        }
        team.check(build, actual, golden, standard="layers", case_name="z")
        for rows in (3, 5):
            team.check(build, GOLDEN[:rows] + (build == "head"), GOLDEN[:rows])
    failing = team.compare(expect=1)["newly_failing"]
    assert failing[0]["note"].startswith("first divergence")
    assert [one.get("tensor") or one["output"] for one in failing] == [
        *("layer8", "float32 [3, 65]", "float32 [5, 65]"),
        *("layer9", "layer10", "layer11"),
    ]


def test_outputs_that_a_report_dropped_to_fit_are_compared(team):
    names = [f"{at:04}{'n' * 900}" for at in range(6000)]
    golden = dict.fromkeys(names, GOLDEN[0])
    for build in (0, "head"):
        errors = {
            name: 1e-2 if build and at % 1000 == 999 else 1e-5 for at, name in enumerate(names)
        }
        report = team.check(build, {name: GOLDEN[0] + errors[name] for name in names}, golden)
        assert len(report.results) < len(names)
    comparison = team.compare(expect=1)
    assert (comparison["shared_count"], len(comparison["worse"])) == ("6000", 6)


def changes(server, *words, expect):
    comparison = server.json("compare", *words, expect=expect)
    return {
        name: [one["case_name"] for one in comparison[name]]
        for name in LISTS[:5]
        if comparison[name]
    }


def test_a_branch_is_held_against_the_latest_build_of_main(farm):
    server, submit = farm
    for build in range(4):
        for case in ("same", "worse", "better", "breaks", "crashes", "gone", "broken"):
            submit(2 if case == "broken" else 0.1, f"m{build}", case)
    for case, error in {
        "same": 0.11,
        "worse": 0.39,
        "better": 0.01,
        "breaks": 2,
        "broken": 2,
        "new": 0.1,
    }.items():
        submit(error, "f1", case, branch="fix")
    with pytest.raises(InputError), Client(server.address) as client:
        client.check(None, 0.0, op="matmul", branch="fix", build="f1", case_name="crashes")
    assert changes(server, "branch=main", "branch=fix", expect=1) == {
        "newly_failing": ["breaks", "crashes"],
        "worse": ["worse"],
        "better": ["better"],
        "missing": ["gone"],
        "added": ["new"],
    }
    text = server.cli("compare", "build=m3", "build=f1", "--markdown", expect=1).stdout
    assert "rmse went from 0.1 to 0.39 (3.9x)" in text
    assert changes(server, "build=m3", "build=f1", "--case", "same", expect=0) == {}
    assert "no report matches" in server.cli("compare", "run=x", "build=f1", expect=2).stderr
    assert "not run=ID" in server.cli("compare", "main", "build=f1", expect=2).stderr
    submit(0.1, "other", op="softmax", branch="other")
    assert "share no case" in server.cli("compare", "branch=main", "branch=other", expect=2).stderr


def test_missing_outputs_devices_runs_and_short_hashes(farm):
    server, submit = farm
    for case in "ab":
        submit(0.1, "a" * 40, case, device="gpu", run_id="first")
    submit(0.1, "b" * 40, "a", device="npu", run_id="second")
    assert changes(server, "device=gpu", "device=npu", expect=1) == {"missing": ["b"]}
    server.cli("compare", "device=gpu", "device=npu", "--allow-missing")
    server.cli("compare", "run=first", "build=AAAAAAA")
