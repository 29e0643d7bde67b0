"""A search is one report, which each later call replaces."""

import itertools
import os
import random
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from precision_client.v1 import precision_pb2 as api
from support.programs import wait_for
from support.recorded_searches import Searches, finding
from support.sql import execute

VERDICTS = {
    "unfinished": api.VERDICT_FAIL,
    "passed": api.VERDICT_PASS,
    "failed": api.VERDICT_FAIL,
    "inconclusive": api.VERDICT_ERROR,
    "bad_input": api.VERDICT_ERROR,
    "aborted": api.VERDICT_FAIL,
}


def counts(store, postgres):
    """What the summed tables hold, with a line for each row."""
    parts = "passes || ' ' || failures || ' ' || errors"
    join = "string_agg" if store[0] == "--database" else "group_concat"
    lines = (
        f"SELECT device || ' ' || {parts} AS line FROM tallies WHERE span > 4000000000 "
        f"UNION ALL SELECT run_id || ' ' || {parts} FROM runs"
    )
    text = execute(store, postgres, f"SELECT {join}(line, ',') FROM ({lines}) AS lines")
    return sorted(map(str.strip, text.split(",")))


def test_each_outcome_has_its_verdict(searches):
    for outcome, verdict in VERDICTS.items():
        reply = searches.record(1, *["odd"] * (outcome == "failed"), outcome=outcome)
        report = searches.report(reply.report_id)
        assert (reply.storage, report.verdict) == (api.CheckReport.STORAGE_STORED, verdict)
        assert (report.request_id, len(report.results)) == (report.search.search_id, 0)


def test_a_later_revision_replaces_the_report_and_its_counts(team, searches, store, postgres):
    how = {"search_id": "s", "run_id": "r"}
    first = searches.record(1, outcome="unfinished", device="", **how).report_id
    begun = searches.report(first)
    assert counts(store, postgres) == ["0 1 0", "r 0 1 0"]
    assert searches.call("GetRun", run_id="r").verdict == api.VERDICT_FAIL
    assert searches.record(1, revision=3, **how).report_id == first
    for stale in (2, 3):
        searches.record(1, "odd", revision=stale, device="gpu", **how)
    (report,) = searches.call("ListReports").reports
    assert (report.verdict, report.subject.device) == (api.VERDICT_PASS, "npu")
    assert (report.create_time, report.search.revision) == (begun.create_time, 3)
    assert counts(store, postgres) == ["npu 1 0 0", "r 1 0 0"]
    assert "search passed 100 trials" in team.server.get("/reports")[1]
    searches.record(1, "odd", search_id="s", revision=4, run_id="other", case_name="moved")
    assert counts(store, postgres) == ["npu 0 1 0", "other 0 1 0"]
    assert [one.report.subject.case_name for one in searches.kernels()] == ["moved"]
    assert searches.record(1, project="another", **how).report_id != first


def test_replicas_agree_whatever_the_order(serve, postgres):
    store = ("--database", postgres.new_database())
    servers = [serve(*store) for _ in range(2)]
    calls = list(itertools.product(range(20), range(1, 5), servers))
    random.Random(1).shuffle(calls)
    calls.sort(key=lambda call: call[0] // 2)

    def send(number, revision, server):
        outcome = "passed" if revision == 4 else "aborted" if revision == 3 else "unfinished"
        how = {"search_id": str(number), "revision": revision, "device": f"d{revision}"}
        return Searches(server).record(1, outcome=outcome, run_id="r", **how).storage

    with ThreadPoolExecutor(8) as pool:
        stored = set(pool.map(lambda call: send(*call), calls))
    assert stored == {api.CheckReport.STORAGE_STORED}
    assert counts(store, postgres) == ["d4 20 0 0", "r 20 0 0"]
    assert sum(server.metric("checks_total") for server in servers) == 20


def test_calls_wait_in_the_journal_in_any_order(serve, postgres, tmp_path):
    store = ("--database", postgres.new_database())
    server = serve(*store, "--state-dir", tmp_path / "state")
    searches = Searches(server, run_id="r")
    searches.record(0, "odd", run_id="")
    searches.record(1, outcome="unfinished", search_id="begun", device="")
    postgres.stop()
    try:
        for at, order in enumerate([(2, 3), *itertools.permutations((1, 2, 3))]):
            for revision in order:
                how = {"search_id": str(at) if at else "begun", "revision": revision}
                reply = searches.record(
                    1, outcome="passed" if revision == 3 else "unfinished", **how
                )
                assert reply.storage == api.CheckReport.STORAGE_JOURNALED
                assert (len(reply.notes), reply.earlier_replays) == (1, [])
    finally:
        postgres.start()
    wait_for(lambda: os.listdir(tmp_path / "state/journal") == [])
    assert counts(store, postgres) == ["npu 7 1 0", "r 7 0 0"]
    assert server.metric("checks_total", verdict="pass") == 7


@pytest.mark.parametrize("history", [False, True])
def test_a_search_is_counted_once_when_it_ends(serve, tmp_path, history):
    flags = ("--state-dir", tmp_path / "state") * history
    server = serve(*flags)
    searches = Searches(server)
    reply = searches.record(1, "odd", outcome="unfinished", search_id="s")
    assert bool(reply.storage) == history
    assert server.metric("checks_total") == 0
    for revision in (2, 2, 3):
        assert (
            searches.record(1, "odd", search_id="s", revision=revision).report_id == reply.report_id
        )
    assert server.metric("checks_total") == server.metric("checks_total", verdict="fail") == 1
    wait_for(lambda: "wrong when odd" in server.log)
    if history:
        server.stop()
        again = serve(*flags)
        Searches(again).record(1, "odd", search_id="s", revision=4)
        assert again.metric("checks_total") == 0


def test_trials_are_read_by_their_ids_and_counted_nowhere(team, searches, store, postgres):
    known = finding("odd", known=True)
    report = searches.report(searches.search(1, known, error=5, run_id="r"))
    trials = [report.search.ordinary_report_id, report.search.findings[0].report_id]
    for one in trials:
        assert searches.report(one).verdict == api.VERDICT_FAIL
        assert searches.expect(one).report_count == 0
        searches.call("KeepTensors", report_id=one, request={"request_id": "kept"})
        assert searches.call("GetKeptTensors", report_id=one).request.request_id == "kept"
    assert [one["report_id"] for one in team.server.reports()] == [report.report_id]
    assert counts(store, postgres) == ["npu 1 0 0", "r 1 0 0"]
    run = searches.call("GetRun", run_id="r")
    assert (run.verdict, run.tally.passes, len(run.failures)) == (api.VERDICT_PASS, 1, 0)
    (series,) = searches.call("ListSeries").series
    (point,) = searches.call("GetSeries", series_id=series.series_id).points
    assert point.report_id == trials[0]


def test_a_mark_follows_its_search_and_goes_if_that_passes(searches, store, postgres):
    how = {"search_id": "s", "run_id": "r"}
    searches.expect(searches.record(1, outcome="unfinished", **how).report_id)
    searches.record(1, "odd", revision=2, **how)
    assert searches.call("GetRun", run_id="r").verdict == api.VERDICT_PASS
    searches.record(1, revision=3, **how)
    # The list of runs would set it against some other failure.
    assert execute(store, postgres, "SELECT count(*) FROM expected") == "0"


def test_bad_searches_are_refused_and_say_why(server):
    searches = Searches(server)
    invalid, too_much = grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED
    for findings, how, code, words in [
        ([], {"search_id": ""}, invalid, "no search_id"),
        ([], {"outcome": "unspecified"}, invalid, "no outcome"),
        (["a", ""], {}, invalid, "finding 2 of the search has no key"),
        (["a"], {"outcome": "passed"}, invalid, "OUTCOME_PASSED cannot have"),
        (["a"], {"outcome": "inconclusive"}, invalid, "OUTCOME_INCONCLUSIVE cannot have"),
        ([finding("a", known=True)], {"outcome": "failed"}, invalid, "needs a finding"),
        ([], {"elapsed_seconds": float("nan")}, invalid, "elapsed_seconds is nan"),
        ([], {"coverage": {"trials": -1}}, invalid, "negative count"),
        (map(str, range(101)), {}, too_much, "101 findings"),
        (["k" * 2049], {}, too_much, "key of finding 1 has 2049 bytes"),
        ([], {"reason": "r" * (1 << 20)}, too_much, "over the limit of 1048576"),
        ([], {"search_id": "s" * 1025}, too_much, "search_id is over max_label_bytes"),
        ([], {"op": "o" * 1025}, too_much, "max_label_bytes"),
    ]:
        with pytest.raises(grpc.RpcError) as refused:
            searches.record(1, *findings, **how)
        assert refused.value.code() == code
        assert words in refused.value.details()
    with pytest.raises(grpc.RpcError, match="knows no outcome 99"):
        searches.call("RecordSearch", search={"search_id": "s", "outcome": 99})
    assert server.reports() == []
    searches.record(1, "k" * 2048, *map(str, range(99)), search_id="s" * 1024, found_by_search=True)
    assert not searches.call("ListReports").reports[0].subject.found_by_search


def test_retention_deletes_searches_and_their_kernels(serve, store, postgres):
    with serve(*store) as server:
        searches = Searches(server, run_id="r")
        searches.search(1, "odd", case_name="gone")
        searches.search(1, "odd")
        assert len(searches.kernels()) == 2
        # It is kept, and its build has no points that would keep that.
        searches.search(2, "odd", error=None)
    cutoff = execute(store, postgres, "SELECT min(created) FROM reports WHERE build = 'b2'")
    day = 86_400_000_000
    aged = f"""
    UPDATE reports SET created = created - {40 * day} WHERE created < {cutoff};
    UPDATE points SET updated = 1;
    UPDATE builds SET first_seen = 1;
    INSERT INTO tallies SELECT span, start - {40 * day}, key, project, branch, op, device, 0, 2, 0
      FROM tallies;
    UPDATE tallies SET failures = 1 WHERE failures = 3;
    """
    execute(store, postgres, aged)
    searches = Searches(serve(*store, "--retention-days", 30))
    wait_for(lambda: execute(store, postgres, "SELECT count(*) FROM builds") == "1")
    (kernel,) = searches.kernels()
    assert kernel.findings[0].first_build == "b2"
    for table in ("searches", "searched_cases", "kernels"):
        assert execute(store, postgres, f"SELECT count(*) FROM {table}") == "1"
    assert counts(store, postgres) == ["npu 0 1 0", "r 0 1 0"]
