"""The cases that keep turning between pass and fail from build to build."""

import pytest

from precision_client import Client
from precision_client.v1 import history_pb2 as history
from support.calls import channel_to
from support.recorded_searches import Searches, finding


def nightly(client, cases, order=None, **subject):
    """Each case is a letter a build: it passes (.), fails (x), is meant to (e) or is not run."""
    reports = {}
    for build in order or range(max(map(len, cases.values()))):
        for name, letters in cases.items():
            letter = letters[build : build + 1].strip()
            if not letter:
                continue
            how = {"case_name": name, "build": f"b{build}", "build_order": build} | subject
            report = reports[name, build] = client.check(float(letter != "."), 0.0, **how).proto
            if letter == "e":
                client.expect_failures([report.request_id])
    return reports


def turning(server, *flags, **options):
    return {
        one["series"]["case_name"]: "".join(".x"[not passed] for passed in one["passed_builds"])
        for one in server.json("flaky", *flags, **options)["turning"]
    }


def test_a_case_turns_if_it_flips_again_and_again_in_its_latest_builds(team):
    listed = {"twice": "..x..xx.", "mostly failing": "x.xx.xxx", "weekly": ".  x  .  x  ."}
    others = {
        "steady": "........",
        "never passed": "xxxxxxxx",
        "mended": "..xxx...",
        "fix taken back": ".xx..xxx",
        "meant": ".e.e.e.e",
        "settled": ".x.x" + "." * 18,
        "late": "." * 40 + "x.x.",
    }
    reports = nightly(team.client, listed | others)
    assert turning(team.server) == {
        **{name: letters.replace(" ", "") for name, letters in listed.items()},
        "late": "." * 16 + "x.x.",
    }
    found = team.server.json("flaky", "--case", "twice")
    assert found["flaky"] == []
    (one,) = found["turning"]
    assert (one["turn_count"], one["runs"], one["failures"], one["build"]) == ("4", "8", "3", "b6")
    assert one["failed_report_id"] == reports["twice", 6].report_id
    assert one["passed_report_id"] == reports["twice", 7].report_id
    text = team.server.cli("flaky", "--case", "twice").stdout
    assert text.splitlines()[-1].split() == [
        "twice",
        "4",
        "..x..xx.",
        "b6",
        one["failed_report_id"],
    ]
    assert "Turning" not in team.server.cli("flaky", "--case", "mended").stdout


def test_a_build_that_was_broken_as_a_whole_turns_no_case(team):
    shared = {f"shared {number}": ".x..x...." for number in range(5)}
    nightly(team.client, shared | {"own": ".x..xx.x.", "once more": ".x..x..x."}, device="broken")
    assert turning(team.server) == turning(team.server, "--case", "own") == {"own": "...x.x."}
    # If over a quarter pass, the same failures are the cases' own.
    steady = {f"steady {number}": "........." for number in range(2)}
    nightly(team.client, shared | steady, device="sound")
    assert turning(team.server, "--device", "sound") == shared


def test_builds_go_by_their_order_and_branches_apart(team):
    nightly(team.client, {"bisected": "...xxx"}, order=(0, 5, 1, 4, 2, 3))
    nightly(team.client, {"sorted": ".x.x.x"}, order=(0, 2, 4, 1, 3, 5))
    nightly(team.client, {"two branches": ". . ."}, branch="main")
    nightly(team.client, {"two branches": " x x "}, branch="fork")
    assert turning(team.server) == {"sorted": ".x.x.x"}


def test_a_retry_that_passes_hides_no_failure(team):
    nightly(team.client, {"retried": ".x.x."})
    nightly(team.client, {"retried": " . . "})
    assert turning(team.server) == {"retried": ".x.x."}


def test_searches_turn_by_their_own_reports_and_not_by_their_trials(team):
    searches = Searches(team.server)
    for build in range(5):
        odd = build % 2
        searches.search(build, *["width is odd"] * odd, case_name="found by chance")
        searches.search(build, *[finding("width is odd", known=True)] * odd, case_name="known")
        searches.search(build, "width is odd", error=9.0 * odd, case_name="always fails")
    assert turning(team.server) == {"found by chance": ".x.x."}


def test_times_and_pages(team):
    def listed(**fields):
        with channel_to(team.server.address) as channel:
            call = channel.unary_unary("/precision.v1.HistoryService/ListFlaky")
            request = history.ListFlakyRequest(turning=True, **fields).SerializeToString()
            page = history.ListFlakyResponse.FromString(call(request))
        return [one.series.case_name for one in page.flaky], page.next_page_token, page.total_count

    reports = nightly(team.client, {"a": ".x.x...", "b": ".x.x...", "c": "...x.x."})
    first, token, total = listed(page_size=2)
    assert (first, total, listed(page_token=token)) == (["c", "b"], 3, (["a"], "", 3))
    time = reports["a", 5].create_time
    assert (listed(since=time)[0], listed(until=time)[0]) == (["c"], ["b", "a"])


@pytest.mark.usefixtures("files")
def test_a_token_sees_only_its_projects(serve, store, tmp_path):
    (tmp_path / "tokens").write_text("read,submit all\nread ours vision\n")
    server = serve(*store, "--token-file", "tokens")
    with Client(server.address, token="all") as client:
        for project in ("vision", "speech"):
            nightly(client, {project: ".x.x."}, project=project)
    assert set(turning(server, env={"PRECISION_TOKEN": "all"})) == {"vision", "speech"}
    assert set(turning(server, env={"PRECISION_TOKEN": "ours"})) == {"vision"}
