"""What a test framework can tell of the subject without being asked."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import subprocess
import uuid
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .tensors import valid_text

# For each field, the first of these variables that is set.
VARIABLES = {
    "project": ("PRECISION_PROJECT",),
    "device": ("PRECISION_DEVICE",),
    "build": ("PRECISION_BUILD", "GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT"),
    "build_order": ("PRECISION_BUILD_ORDER",),
    # A pull request's own branch goes before the name of its merge.
    "branch": (
        "PRECISION_BRANCH",
        "GITHUB_HEAD_REF",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
        "CHANGE_BRANCH",
        "GITHUB_REF_NAME",
        "CI_COMMIT_REF_NAME",
        "GIT_BRANCH",
    ),
    "run_id": ("PRECISION_RUN_ID", "PYTEST_XDIST_TESTRUNUID"),
}

_LONGEST_NAME = 1024  # In bytes.
_RUN_ID = uuid.uuid4().hex


def default_subject(folder: str, given: Mapping[str, str | None] | None = None) -> dict[str, Any]:
    """What is not `given` comes from the environment, or else from git in `folder`."""
    variables = {**os.environ, **_of_pull_request(), **_of_other_forks()}
    subject: dict[str, Any] = {
        field: (given or {}).get(field) or next(filter(None, map(variables.get, names)), "")
        for field, names in VARIABLES.items()
    }
    if subject["branch"] == os.environ.get("GIT_BRANCH"):  # Jenkins names the remote too.
        subject["branch"] = re.sub("^(refs/heads/|(refs/remotes/)?origin/)", "", subject["branch"])
    build = subject["build"] = subject["build"] or _git(folder, "%H", "HEAD")
    order = subject["build_order"] or (
        _git(folder, "%ct", build) if re.fullmatch("[0-9a-f]{7,64}", build) else ""
    )
    if order and not re.fullmatch("-?[0-9]{1,18}", order):
        raise InputError(f'the build order "{order}" is not a whole number')
    subject["build_order"] = int(order) if order else None
    subject["run_id"] = subject["run_id"] or _RUN_ID
    return subject


def _of_pull_request() -> dict[str, str]:
    """What GitHub's variables should say, so that no pull request is stored as its base."""
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    if not event.startswith("pull_request"):
        return {}
    try:
        with open(os.environ["GITHUB_EVENT_PATH"], "rb") as file:
            request = json.load(file)["pull_request"]
        head = request["head"]
        corrected = {"GITHUB_SHA": head["sha"]} if event == "pull_request_target" else {}
        # A fork's branch goes by "owner:name", as it may well be named main. A deleted one is None.
        if (head["repo"] or {}).get("full_name") != request["base"]["repo"]["full_name"]:
            corrected["GITHUB_HEAD_REF"] = head["label"]
    except (OSError, KeyError, ValueError):
        # A container may have the variables without the file.
        branch = os.environ.get("GITHUB_HEAD_REF")
        same = branch and branch == os.environ.get("GITHUB_BASE_REF")
        return {"GITHUB_HEAD_REF": f"fork:{branch}"} if same else {}
    return corrected


def _of_other_forks() -> dict[str, str]:
    """The same "owner:name" for a fork's branch on GitLab and on Jenkins."""
    setting = os.environ.get
    corrected = {}
    if branch := setting("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"):
        source = setting("CI_MERGE_REQUEST_SOURCE_PROJECT_PATH", "")
        differs = any(
            len(
                {setting(f"CI_MERGE_REQUEST_{side}PROJECT_{field}") for side in ("SOURCE_", "")}
                - {None}
            )
            > 1
            for field in ("ID", "PATH")
        )
        if differs or branch == setting("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
            owner = source.rpartition("/")[0] or "fork"
            corrected["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"] = f"{owner}:{branch}"
    if branch := setting("CHANGE_BRANCH"):
        owner = setting("CHANGE_FORK", "").partition("/")[0]
        if owner or branch == setting("CHANGE_TARGET"):
            corrected["CHANGE_BRANCH"] = f"{owner or 'fork'}:{branch}"
    return corrected


def numbered(case_name: str, count: int) -> str:
    """Each check of a test is a case of its own, so that each has its own series.

    A name that a server would refuse keeps its start, and gets a digest for the rest.
    """
    name = valid_text(case_name if count == 1 else f"{case_name}#{count}").encode()
    if len(name) > _LONGEST_NAME:
        ending = f"...{hashlib.sha256(name).hexdigest()[:16]}".encode()
        name = name[: _LONGEST_NAME - len(ending)] + ending
    return name.decode(errors="ignore")


@functools.cache
def _git(folder: str, field: str, commit: str) -> str:
    try:
        command = ["git", "log", "-1", "--no-show-signature", f"--format={field}", commit, "--"]
        return subprocess.check_output(
            command, cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
