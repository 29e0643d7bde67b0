"""Searches in their case's series, and among the flaky cases."""

from support.recorded_searches import finding


def points_of(searches, device="npu"):
    (series,) = searches.call("ListSeries", filter={"device": device}).series
    points = searches.call("GetSeries", series_id=series.series_id).points
    return {one.build: (one.runs, one.failures, one.errors, one.failed_report_id) for one in points}


def test_a_search_and_its_ordinary_trial_are_one_run(searches):
    searches.search(1)
    searches.search(2, finding("odd", known=True))
    failed = {3: searches.search(3, "odd"), 4: searches.search(4, "always", error=5)}
    failed[5] = searches.search(5, outcome="bad_input", error=None)
    searches.trial(6, "raises", crashed="ValueError")
    failed[6] = searches.record(6, "raised", search_id="raises").report_id
    expected = {f"b{build}": (1, 1, 0, report) for build, report in failed.items()}
    for build, error in ((7, 0), (8, None)):
        expected[f"b{build}"] = (2, 1, 0, searches.search(build, "odd", error=error))
        searches.search(build)
    assert points_of(searches) == {"b1": (1, 0, 0, ""), "b2": (1, 0, 0, ""), **expected}


def test_a_search_with_no_device_fails_the_series_that_it_may_have_been_of(searches):
    for device in ("npu", "gpu"):
        searches.search(1, device=device)
    early = searches.record(2, outcome="aborted", device="").report_id
    late = searches.record(3, outcome="unfinished", device="", search_id="lost").report_id
    searches.trial(3, "lost")
    for build in (2, 3):
        searches.search(build, device="gpu")
    assert points_of(searches) == {
        "b1": (1, 0, 0, ""),
        "b2": (1, 1, 0, early),
        "b3": (1, 1, 0, late),
    }
    assert set(points_of(searches, "gpu").values()) == {(1, 0, 0, "")}


def test_searches_are_flaky_only_with_one_seed(searches):
    for case, how in {
        "flaky": {"seed": 1},
        "other seed": {"seed": 2},
        "running": {"seed": 1, "outcome": "unfinished"},
    }.items():
        searches.record(1, seed=1, case_name=case)
        searches.record(1, "odd", case_name=case, **how)
    searches.search(1, "odd", case_name="trials")
    searches.search(1, "odd", error=5, case_name="trials")
    (flaky,) = searches.call("ListFlaky").flaky
    assert (flaky.series.case_name, flaky.runs, flaky.failures) == ("flaky", 2, 1)
    assert searches.report(flaky.failed_report_id).search.findings[0].key == "odd"
