"""PYTHONPATH=tests:client/python python3 -m support.dump_history VERSION

Writes tests/data/history/VERSION from the programs in build/.
"""

import contextlib
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from precision_client import Client, InputError
from support.postgres import Postgres
from support.programs import ROOT, Server, run
from support.recorded_searches import Searches, finding


def fill(server):
    with Client(server.address) as client:
        for build, error in enumerate([0.1] * 4 + [0.5] * 3 + [2.0]):
            subject = {"op": "矩阵'", "build": f"b{build}", "run_id": "nightly"}
            client.check(error, 0.0, atol=1, request_id=str(build), **subject)
        with contextlib.suppress(InputError):
            client.check(None, 0.0)
    searches = Searches(server)
    for build in range(2):
        searches.search(build, "width is odd", finding("rows > 8", known=True), error=None)
    kernels = [MessageToDict(one) for one in searches.kernels()]
    drifts = server.json("drift")["drifts"]
    return {"reports": server.reports(), "drifts": drifts, "kernels": kernels}


def main():
    target = ROOT / "tests/data/history" / sys.argv[1]
    target.mkdir(parents=True)

    def save(name, contents, dump):
        (target / f"{name}.json").write_text(json.dumps(contents) + "\n")
        (target / f"{name}.sql").write_text("\n".join(dump) + "\n")

    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Postgres()) as postgres:
        with Server(Path(folder), "--state-dir", folder) as server:
            contents = fill(server)
        save("sqlite", contents, sqlite3.connect(f"{folder}/history.sqlite").iterdump())
        url = postgres.new_database()
        with Server(Path(folder), "--database", url) as server:
            contents = fill(server)
        lines = run("pg_dump", "--no-owner", "--inserts", url).stdout.splitlines()
        save("postgresql", contents, [line for line in lines if line[:1] not in "-\\"])


if __name__ == "__main__":
    main()
