"""What a test framework can tell of the subject without being asked."""

from __future__ import annotations

import functools
import os
import subprocess
import uuid

# For each field, the first of these variables that is set.
VARIABLES = {
    "project": ("PRECISION_PROJECT",),
    "device": ("PRECISION_DEVICE",),
    "build": ("PRECISION_BUILD", "GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"),
    "branch": ("PRECISION_BRANCH", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "GIT_BRANCH"),
    "run_id": ("PRECISION_RUN_ID", "PYTEST_XDIST_TESTRUNUID"),
}

_RUN_ID = uuid.uuid4().hex


def default_subject(folder: str) -> dict[str, str]:
    """From the environment. Failing that, the build is the commit checked out in `folder`."""
    subject = {
        field: next(filter(None, map(os.environ.get, names)), "")
        for field, names in VARIABLES.items()
    }
    subject["build"] = subject["build"] or _commit(folder)
    subject["run_id"] = subject["run_id"] or _RUN_ID
    return subject


def numbered(case_name: str, count: int) -> str:
    """Each check of a test is a case of its own, so that each has its own series."""
    return case_name if count == 1 else f"{case_name}#{count}"


@functools.cache
def _commit(folder: str) -> str:
    try:
        command = ["git", "rev-parse", "--verify", "HEAD"]
        return subprocess.check_output(
            command, cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
