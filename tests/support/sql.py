"""SQL on a history in either database."""

import contextlib
import sqlite3

BACK_TO_SCHEMA_4 = """
DROP TABLE kernels;
DROP TABLE searched_cases;
DROP TABLE searches;
DROP INDEX IF EXISTS reports_by_search;
ALTER TABLE reports DROP COLUMN revision;
ALTER TABLE reports DROP COLUMN trial;
ALTER TABLE reports DROP COLUMN search_id;
DROP TABLE answers;
DROP INDEX IF EXISTS reports_by_request;
DROP INDEX IF EXISTS expected_by_run;
ALTER TABLE reports DROP COLUMN criteria;
ALTER TABLE runs DROP COLUMN mixed;
ALTER TABLE points DROP COLUMN hidden;
ALTER TABLE expected DROP COLUMN run;
ALTER TABLE acceptances DROP COLUMN acceptance;
DELETE FROM schema_versions WHERE version > 4;
"""


def execute(store, postgres, script):
    """Runs SQL on a history, and gives the first value of its last statement."""
    if store[0] == "--database":
        return postgres.sql(store[1], script).strip()
    store[1].mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(store[1] / "history.sqlite")) as database:
        run_it = database.execute if script.startswith("SELECT") else database.executescript
        return str((run_it(script).fetchone() or [""])[0])
