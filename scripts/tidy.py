"""tidy.py [--all]: clang-tidy on the sources in build/ that have changed since the last release.

A source that has passed is remembered in $PRECISION_TIDY_CACHE by its text after preprocessing, so
it is read again only when it, a header or the checks change.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = ("clang-tidy", "--quiet")
# Clang cannot read GCC's precompiled headers, and nothing is to be written.
DROPPED = re.compile(r" -Winvalid-pch| -include \S*cmake_pch.hxx| -o \S+ -c .*")
ADDED = ("-Wno-unknown-warning-option", "-Wthread-safety")


def output_of(*words: str) -> bytes:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout


def passes(source: str, command: str, checks: bytes) -> bool:
    compiler, *flags = shlex.split(DROPPED.sub("", command))
    text = output_of(compiler, *flags, "-E", "-P", "-C", "-dD", source)
    key = hashlib.sha256(checks + text.replace(os.getcwdb(), b"")).hexdigest()
    record = Path(os.environ["PRECISION_TIDY_CACHE"], key)
    if record.exists():
        return True
    done = subprocess.run([*TIDY, source, "--", *flags, *ADDED], capture_output=True, check=False)
    if done.returncode != 0:
        sys.stdout.buffer.write(done.stdout + done.stderr)
        return False
    record.parent.mkdir(parents=True, exist_ok=True)
    record.touch()
    return True


def changed() -> set[str] | None:
    """The files that have more than moved or changed includes. None if the release is not here."""
    release = Path("tests/compat/last-release").read_text().strip()
    ignored = ("--find-renames", "--ignore-blank-lines", "--ignore-matching-lines=^#include ")
    try:
        counts = output_of("git", "diff", "-z", "--numstat", *ignored, release, "--").decode()
    except subprocess.CalledProcessError:
        return None
    rows = re.findall(r"(\S+\t\S+)\t(?:\0[^\0]+\0)?([^\0]+)\0", counts)
    added = output_of("git", "ls-files", "--others", "--exclude-standard").decode().splitlines()
    return {name for lines, name in rows if lines != "0\t0"}.union(added)


def main() -> None:
    entries = json.loads(Path("build/compile_commands.json").read_text())
    commands = {os.path.relpath(entry["file"]): entry["command"] for entry in entries}
    names = None if "--all" in sys.argv else changed()
    every = names is None or ".clang-tidy" in names
    wanted = {re.sub(r"\.h$", ".cc", name) for name in names or ()}
    sources = [one for one in commands if not one.startswith("build") and (every or one in wanted)]
    checks = output_of(*TIDY, "--dump-config") + Path(__file__).read_bytes()
    checks += output_of(*TIDY, "--version").partition(b"Host CPU")[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda one: passes(one, commands[one], checks), sources))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} sources are clean")
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
