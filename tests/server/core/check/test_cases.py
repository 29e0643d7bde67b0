"""tests/data/cases, in process, streamed and by path."""

import json
import re
import shutil

import pytest

from support.checks import assert_same_with_verdict_only
from support.programs import ROOT, Server, cli

CASES = json.loads((ROOT / "tests/data/cases/cases.json").read_text())


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    shutil.copytree(ROOT / "tests/data/cases", folder, dirs_exist_ok=True)
    for case in CASES:
        for name, times in case.get("repeat", {}).items():
            (folder / f"{name}.long").write_bytes(times * (folder / name).read_bytes())
    with Server(folder, "--data-root", folder) as server:
        yield folder, server.address


def field(value, path):
    if not path:
        return value
    step, rest = re.fullmatch(r"(\[.*?\]|[^.\[]+)\.?(.*)", path).groups()
    if step.isidentifier():
        return field((value or {}).get(step), rest)
    items = value or []
    if step in "#*":
        return len(items) if step == "#" else [field(item, rest) for item in items]
    if step.isdigit():
        chosen = items[int(step) :]
    else:
        key, wanted = step.strip("[]").split("=")
        chosen = [item for item in items if item.get(key) == wanted]
    return field(chosen[0], rest) if chosen else None


def assert_agrees(found, expected, path):
    match expected:
        case list():
            for one, other in zip(found or [], expected, strict=True):
                assert_agrees(one, other, path)
        case int():
            assert float(found or 0) == expected or str(found) == str(expected), path
        case float():
            assert float(found) == pytest.approx(expected, rel=1e-4, abs=0), path
        case {"near": near, "abs": slack}:
            assert float(found) == pytest.approx(near, rel=1e-4, abs=slack), path
        case {"at_most": limit}:
            assert float(found) <= limit, path
        case {"has": part}:
            assert part in found, path
        case {"lacks": part}:
            assert part not in (found or ""), path
        case _:
            assert found == expected, path


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['group']}-{case['name']}")
def test_case(case, farm):
    folder, address = farm
    local, *remote = (
        cli("check", *case["args"], "--json", *way, expect=case["exit"], cwd=folder)
        for way in ([], ["--server", address], ["--server", address, "--server-paths"])
    )
    assert_same_with_verdict_only(local, cwd=folder)
    if "message" in case:
        for done in (local, *remote):
            assert all(word.lower() in done.stderr.lower() for word in case["message"]), done.stderr
        return
    report = json.loads(local.stdout)
    for done in remote:
        assert json.loads(done.stdout)["results"] == report["results"]
    for path, expected in case["expect"].items():
        start = report if path.startswith("/") else report["results"][0]
        assert_agrees(field(start, path.lstrip("/")), expected, path)
