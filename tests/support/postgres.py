"""A PostgreSQL of the tests' own."""

import contextlib
import os
import shutil
import signal
import tempfile
from pathlib import Path

from support.programs import CONDA, free_port, run


class Postgres:
    def __init__(self):
        self._bin = Path(CONDA, "bin") if CONDA else max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.psql = self._bin / "psql"
        self._folder = Path(tempfile.mkdtemp(prefix="precision-postgres-"))
        self._port = free_port()
        self._databases = 0
        # It refuses to run as root.
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self._folder, "nobody")
        self._run("initdb", "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *words):
        return run(self._bin / program, *words, cwd=self._folder, **self._as)

    def start(self):
        # Without -F, it syncs each file of every test's database after a crash, for minutes.
        options = f"-F -h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def sql(self, url, script):
        return run(self.psql, "-qAt", "-v", "ON_ERROR_STOP=1", url, input=script).stdout

    def new_database(self):
        """Gives its URL."""
        self._databases += 1
        server = f"postgresql://test@127.0.0.1:{self._port}"
        self.sql(f"{server}/postgres", f"CREATE DATABASE history{self._databases}")
        return f"{server}/history{self._databases}"

    @contextlib.contextmanager
    def hung(self):
        main = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(main, signal.SIGSTOP)
        children = list(map(int, run("pgrep", "-P", main).stdout.split()))
        try:
            for child in children:
                os.kill(child, signal.SIGSTOP)
            yield
        finally:
            for process in (*children, main):
                os.kill(process, signal.SIGCONT)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)
