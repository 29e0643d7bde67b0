"""Asks the engine for every verdict, and leaves the few that are worth keeping with the server."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...arrays.devices import device_of
from ...errors import InputError
from ...judges import engine
from ...judges.client import Client
from ...report import Report
from ...request.settings import SUBJECT_KEYWORDS
from ..options import Options, RunningTest
from ..runners.runner import Outputs


class Judged(NamedTuple):
    report: Report
    actual: Outputs
    golden: Outputs
    keywords: Mapping[str, Any]


class Judge(contextlib.ExitStack):
    def __init__(self, options: Options, test: RunningTest | None) -> None:
        super().__init__()
        self.criteria = {
            key: one for key, one in options.keywords.items() if key not in SUBJECT_KEYWORDS
        }
        self._subject = {
            key: one for key, one in options.keywords.items() if key in SUBJECT_KEYWORDS
        }
        self._server = options.client or (test.client() if test else self.enter_context(Client()))
        # So many trials need not cross the network.
        self._engine = Client.local() if engine.is_installed() else self._server
        if not self._server.in_process:
            known = test.subject() if test else {"run_id": os.environ.get("PRECISION_RUN_ID", "")}
            name = "" if options.name == "the kernel" else options.name
            self._subject = {"op": name, **known, **self._subject}
        project = str(self._subject.get("project", ""))
        self._unpassed = test.unpassed(self._server, project) if test else []

    def check(
        self, actual: Outputs, golden: Outputs, alone: bool = False, **keywords: Any
    ) -> Judged:
        """With `alone`, it is under plain roundoff, whatever the caller named."""
        criteria = {"standard": "roundoff"} if alone else self.criteria
        return self._judged(actual, golden, {**criteria, **keywords})

    def again(self, judged: Judged, actual: Outputs) -> Report:
        """Another output, under the same limits."""
        return self._judged(actual, judged.golden, judged.keywords).report

    def same_bits(self, actual: Outputs, golden: Outputs) -> Judged:
        return self._judged(actual, golden, {"standard": "exact"})

    def _judged(self, actual: Outputs, golden: Outputs, keywords: Mapping[str, Any]) -> Judged:
        report = self._engine.check(actual, golden, recorded=False, **keywords)
        return Judged(report, actual, golden, keywords)

    def _subject_of(self, finding: Mapping[str, str] | None) -> dict[str, Any]:
        if finding is None:
            return dict(self._subject)
        labels = {**(self._subject.get("labels") or {}), **finding}
        return {**self._subject, "labels": labels, "found_by_search": True}

    def note_device(self, tensors: Outputs) -> None:
        if not self._server.in_process:
            self._subject["device"] = self._subject.get("device") or device_of(tensors)

    def record(self, judged: Judged, finding: Mapping[str, str] | None = None) -> Judged:
        """The server's verdict, in which its policy has a say. `finding` has its labels."""
        if self._server.in_process:
            return judged
        subject = self._subject_of(finding)
        report = self._server.check(judged.actual, judged.golden, **judged.keywords, **subject)
        if not report.passed:
            self._unpassed.append(report.proto.request_id)
        return judged._replace(report=report)

    def record_crash(self, log: str, finding: Mapping[str, str]) -> None:
        """For a kernel that raised, crashed or hung."""
        if not self._server.in_process:
            report = self._server.check(None, None, crashed=log, **self._subject_of(finding))
            self._unpassed.append(report.proto.request_id)

    def record_error(self, why: str, finding: Mapping[str, str]) -> None:
        """For a kernel whose outputs cannot be compared."""
        if not self._server.in_process:
            self._unpassed.append(request_id := os.urandom(16).hex())
            with contextlib.suppress(InputError):
                self._server.check(
                    InputError(why), 0, request_id=request_id, **self._subject_of(finding)
                )
