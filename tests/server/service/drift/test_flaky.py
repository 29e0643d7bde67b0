"""What both passed and failed at one build."""

import numpy as np
import pytest

from precision_client import Client, InputError

pytestmark = pytest.mark.usefixtures("files")


def test_flaky_and_unmeasured_builds_lead_to_their_failures(farm):
    server, submit = farm
    submit(0.1, "fine")
    failure = submit(2, "retried").proto.report_id
    submit(0.1, "retried")
    submit(np.nan, "nan")
    with pytest.raises(InputError), Client(server.address) as client:
        client.check(None, 0.0, op="matmul", branch="main", build="crash", case_name="c")
    (flaky,) = server.json("flaky")["flaky"]
    assert (flaky["build"], flaky["runs"], flaky["failures"]) == ("retried", "2", "1")
    points = server.json("history", "series", flaky["series"]["series_id"])["points"]
    assert [point["build"] for point in points] == ["fine", "retried", "nan", "crash"]
    assert points[1]["failed_report_id"] == failure
    assert points[3]["errors"] == "1"
