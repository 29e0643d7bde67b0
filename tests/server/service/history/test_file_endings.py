"""Releases 1 and 2 stored a folder's "lse" as "lse.npy". The migration renames it once."""

import contextlib
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client
from precision_client.v1 import precision_pb2 as api
from support.sql import BACK_TO_SCHEMA_4, execute

pytestmark = pytest.mark.usefixtures("files")

GOLDEN = np.random.default_rng(1).standard_normal(1000, np.float32)


def save(error, *names):
    for folder, values in (("out", GOLDEN + error), ("ref", GOLDEN)):
        Path(folder).mkdir(exist_ok=True)
        for name in names:
            with open(f"{folder}/{name}", "wb") as file:
                np.save(file, values)


def check_by_whole_names(server, error, *names, **subject):
    """What an earlier release made of two folders, and what any makes of two dicts."""
    save(error, *names)
    with Client(server.address) as client:
        sides = ({name: f"{folder}/{name}" for name in names} for folder in ("out", "ref"))
        client.check(*sides, atol=1, **subject)


def check_folders(server, error, build):
    save(error, "lse.npy")
    server.cli("check", "out", "ref", "--set", "atol=1", "--build", build)


def age(server, store, postgres, reports="1 = 1"):
    """Makes the history one of schema 4, and some of its reports those of release 2."""
    server.stop()
    revision = api.CheckReport(api_revision=2).SerializeToString()
    where = f"WHERE id IN (SELECT id FROM reports WHERE {reports})"
    if store[0] == "--database":
        postgres.sql(
            store[1], f"UPDATE bodies SET report = report || '\\x{revision.hex()}' {where}"
        )
    else:
        with contextlib.closing(sqlite3.connect(store[1] / "history.sqlite")) as database, database:
            database.execute(
                f"UPDATE bodies SET report = CAST(report || ? AS BLOB) {where}", [revision]
            )
    execute(store, postgres, BACK_TO_SCHEMA_4)


def series_of(server):
    listed = server.json("history", "series")["series"]
    return {one["output"]: server.json("history", "series", one["series_id"]) for one in listed}


def test_a_series_goes_on_with_its_points_drift_and_acceptance(serve, store, postgres):
    server = serve(*store)
    for build, error in enumerate([0.01] * 4 + [0.05] * 4 + [0.25] * 3):
        check_by_whole_names(server, error, "lse.npy", build=f"b{build}")
        if build == 7:
            server.cli("drift", "accept")
    before = [report["results"] for report in server.reports()]
    age(server, store, postgres)
    server = serve(*store)
    assert [report["results"] for report in server.reports()] == before
    (drift,) = server.json("drift")["drifts"]
    assert (drift["output"], drift["first_bad_build"]) == ("lse", "b8")
    check_folders(server, 0.25, "new")
    assert list(series := series_of(server)) == ["lse"]
    assert len(series["lse"]["points"]) == 12
    assert server.json("compare", "build=b10", "build=new")["shared_count"] == "1"
    assert server.json("compare", "build=b3", "build=new", expect=1)["worse"][0]["output"] == "lse"
    assert server.json("drift", "accept", "--undo")["series_count"] == "1"


def test_reports_with_no_build_are_renamed_for_the_gate_and_a_repeat_changes_nothing(
    serve, store, postgres
):
    server = serve(*store)
    check_by_whole_names(server, 0.01, "lse.npy", run_id="old")
    for _ in range(2):
        age(server, store, postgres, "run_id = 'old'")
        server = serve(*store)
        server.cli("check", "out", "ref", "--set", "atol=1", "--run-id", "new")
        assert server.json("compare", "run=old", "run=new")["shared_count"] == "1"


def test_a_series_that_release_3_went_on_with_is_renamed_by_its_reports(serve, store, postgres):
    server = serve(*store)
    check_by_whole_names(server, 0.01, "lse.npy", build="expired")
    check_folders(server, 0.01, "third")
    server.stop()
    old = "(SELECT key FROM series WHERE output = 'lse.npy')"
    script = f"""UPDATE points SET series = {old}; DELETE FROM series WHERE output = 'lse';
        DELETE FROM bodies WHERE id = 1; DELETE FROM reports WHERE id = 1;"""
    execute(store, postgres, script)
    age(server, store, postgres, "1 = 0")
    server = serve(*store)
    check_folders(server, 0.01, "new")
    assert {name: len(one["points"]) for name, one in series_of(server).items()} == {"lse": 3}


@pytest.mark.parametrize(
    ("names", "aged"),
    [(["y.npy"], "build = 'old'"), (["y.npy", "y.bin"], "1 = 1"), (["out.0"], "1 = 1")],
    ids=["still given outright", "two files of one stem", "no ending"],
)
def test_a_name_that_is_still_in_use_stays(serve, store, postgres, names, aged):
    server = serve(*store)
    for build in ("old", "later"):
        check_by_whole_names(server, 0.01, *names, build=build)
    age(server, store, postgres, aged)
    server = serve(*store)
    check_by_whole_names(server, 0.01, *names, build="new")
    assert {name: len(one["points"]) for name, one in series_of(server).items()} == dict.fromkeys(
        names, 3
    )
    assert server.json("compare", "build=old", "build=new")["shared_count"] == str(len(names))
