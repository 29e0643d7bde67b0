"""The built programs, as processes."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("PRECISION_TEST_BUILD", "build")
BIN = BUILD / "bin"
# The environment that has the tests' programs, where they are not Debian's.
CONDA = os.environ.get("PRECISION_TEST_CONDA")
SANITIZED = "PRECISION_SANITIZE:STRING=address" in (BUILD / "CMakeCache.txt").read_text()


def wait_for(condition, seconds=90):
    """Gives the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run(*words, expect=0, env=None, **options):
    """Runs a command to its end. `expect` is its exit status, or None for any."""
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        timeout=900,
        check=False,
        **options,
    )
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def cli(*words, **options):
    return run(BIN / "precision", *words, **options)


@contextlib.contextmanager
def background(*words):
    with subprocess.Popen(list(map(str, words))) as process:
        try:
            yield process
        finally:
            process.kill()


def libraries_outside(binary, folder):
    """The names, such as libc, of those that it loads from anywhere but `folder`."""
    needed = re.findall(r"=> (.+?)(?: \(0x\w+\))?$", run("ldd", binary).stdout, re.M)
    return {Path(path).name.split(".")[0] for path in needed if not path.startswith(str(folder))}


def memory_of(process, field="VmRSS"):
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", status)[1])


def fetch(url, headers=None, context=None):
    """The status and the body; status 0 if there is no connection."""
    handlers = (urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    request = urllib.request.Request(url, headers=headers or {})
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


class Server:
    """A precisiond on free loopback ports, which logs to a file in `folder`."""

    def __init__(self, folder, *flags, env=None, program=BIN / "precisiond"):
        self._log = folder / f"precisiond-{os.urandom(4).hex()}.log"
        ports = {"PRECISION_LISTEN": "127.0.0.1:0", "PRECISION_HTTP": "127.0.0.1:0"}
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [program, *map(str, flags)], stderr=log, env=os.environ | ports | (env or {})
            )
        self.address, self.http = wait_for(self._ports).groups()

    def _ports(self):
        assert self.process.poll() is None, self.log
        return re.search(r"grpc\W+([\d.:]+)\W+http\W+([\d.:]+)\W", self.log)

    @property
    def log(self):
        return self._log.read_text()

    def cli(self, *words, **options):
        return cli(*words, "--server", self.address, **options)

    def json(self, *words, **options):
        return json.loads(self.cli(*words, "--json", **options).stdout)

    def reports(self, *flags):
        return self.json("history", "--limit", 0, *flags)["reports"]

    def get(self, path, **options):
        return fetch(f"http://{self.http}{path}", **options)

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        lines = re.findall(rf"^precision_{name}(\{{.*\}})? (\S+)$", self.get("/metrics")[1], re.M)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for have, value in lines if all(one in have for one in wanted))

    def memory(self, field="VmRSS"):
        return memory_of(self.process.pid, field)

    def descriptors(self):
        """What each of its open descriptors leads to."""
        targets = []
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                targets.append(os.readlink(link))
        return targets

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """A server that was not killed must end cleanly, which is also how a sanitizer speaks."""
        if self.process.returncode is None:
            self.process.terminate()
            assert self.process.wait(120) == 0, self.log[-5000:]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
