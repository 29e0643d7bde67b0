"""Accepting a drift, and taking that back."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from precision_client import Client
from precision_client.v1 import history_pb2 as history
from support.calls import channel_to
from support.cut_reply import cutting_first_reply
from support.programs import cli, wait_for

pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.parametrize("later", [1, 2, 6])
def test_accepting_takes_only_the_level_that_was_shown(farm, later):
    server, submit = farm
    for build, error in enumerate([0.1] * 6 + [0.2] * 6 + [0.4] * later):
        submit(error, f"b{build}")
    drift = server.json("drift")["drifts"][0]
    assert drift["ratio"] == pytest.approx(2)
    server.cli("drift", "accept", "--series", drift["series_id"])
    submit(0.4, "last")
    (left,) = server.json("drift")["drifts"]
    assert (left["first_bad_build"], left["before"]) == ("b12", pytest.approx(0.2))
    wait_for(lambda: re.search(r"drift accepted.*b6", server.log))
    assert "accepted as the norm" in server.get(f"/series?id={drift['series_id']}")[1]


def test_accepting_says_what_else_it_closes_and_can_be_undone(team):
    for build, level in enumerate([1e-5] * 5 + [3e-5] * 5 + [9e-5] * 5):
        for device in ("a", "b c"):
            team.check(build, team.off(level), device=device)
    server = team.server
    before = server.json("drift")
    later = next(one for one in before["regressions"] if one["first_bad_build"] == "b10")
    page = server.get(f"/regression?id={later['regression_id']}&device=b+c")[1]
    assert re.search(r"accept --regression \w+ --device=&#\w+;b c", page)
    said = server.cli("drift", "accept", "--regression", later["regression_id"], "--device=b c")
    assert "In 1 that also closes an earlier rise" in said.stdout
    assert {one["device"] for one in server.json("drift")["drifts"]} == {"a"}
    server.cli("drift", "accept", "--undo")
    assert server.json("drift") == before
    assert "take back" in server.cli("drift", "accept", "--undo", expect=2).stderr


def staircase(submit, steps, **subject):
    for build, error in enumerate(0.01 * 3**step for step in range(steps + 1) for _ in range(5)):
        submit(error, f"b{build}", **subject)


def first_bad(server, *flags):
    return sorted(int(one["first_bad_build"][1:]) for one in server.json("drift", *flags)["drifts"])


def test_a_reply_that_is_cut_neither_accepts_nor_undoes_more(farm):
    server, submit = farm
    staircase(submit, 3)

    def cut(*flags):
        # The client asks for the server's version first.
        with cutting_first_reply(server.address, "internal error", spared=1) as address:
            return cli("drift", "accept", *flags, "--server", address).stdout

    assert "in 1 series. In 1 a later rise stays open" in cut()
    assert first_bad(server) == [10, 15]
    cut("--regression", server.json("drift")["regressions"][0]["regression_id"])
    assert first_bad(server) in ([15], [])
    assert "in 1 series" in cut("--undo")
    assert first_bad(server) == [10, 15]


def test_a_repeat_that_overtakes_the_first_attempt_changes_nothing(serve, postgres, tmp_path):
    flags = ("--database", postgres.new_database(), "--state-dir", tmp_path / "state")
    servers = [serve(*flags) for _ in range(2)]
    with Client(servers[0].address) as client:
        staircase(lambda error, build: client.check(error, 0.0, atol=1, build=build), 3)

    def at_once(method, request):
        def send(server):
            with channel_to(server.address) as channel:
                call = channel.unary_unary(f"/precision.v1.HistoryService/{method}")
                return call(request.SerializeToString())

        with ThreadPoolExecutor(6) as pool:
            assert len(set(pool.map(send, servers * 3))) == 1

    for name in "ab":
        at_once("AcceptDrifts", history.AcceptDriftsRequest(request_id=name))
    assert first_bad(servers[0]) == [15]
    at_once("UndoAccept", history.UndoAcceptRequest(request_id="a"))
    assert first_bad(servers[1]) == [10, 15]


def test_the_printed_undo_takes_back_that_acceptance_and_no_other(farm):
    server, submit = farm

    def accept(project):
        said = server.cli("drift", "accept", "--project", project).stdout
        return shlex.split(said.partition("To take it back: precision ")[2])

    for project in ("our team", "theirs"):
        staircase(submit, 2, project=project)
    first, second, _ = accept("our team"), accept("our team"), accept("theirs")
    assert "several projects" in server.cli("drift", "accept", "--undo", expect=2).stderr
    assert "later acceptance" in cli(*first, expect=2).stderr
    cli(*second)
    cli(*second, expect=2)
    cli(*first)
    assert first_bad(server, "--project", "our team") == [5, 10]
    assert first_bad(server, "--project", "theirs") == [10]
