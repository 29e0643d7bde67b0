"""SQL on a history in either database."""

import contextlib
import sqlite3


def execute(store, postgres, script):
    """Runs SQL on a history, and gives the first value of its last statement."""
    if store[0] == "--database":
        return postgres.sql(store[1], script).strip()
    store[1].mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(store[1] / "history.sqlite")) as database:
        run_it = database.execute if script.startswith("SELECT") else database.executescript
        return str((run_it(script).fetchone() or [""])[0])
