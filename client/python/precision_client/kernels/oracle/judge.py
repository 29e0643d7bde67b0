"""Asks the engine for every verdict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...judges import engine
from ...judges.client import Client
from ...report import Report
from ...request.settings import SUBJECT_KEYWORDS
from ..runners.runner import Outputs


class Judged(NamedTuple):
    report: Report  # That of a pass with no warning may have no results.
    actual: Outputs
    golden: Outputs
    keywords: Mapping[str, Any]


class Judge:
    def __init__(self, keywords: Mapping[str, Any], server: Client) -> None:
        self.criteria = {key: one for key, one in keywords.items() if key not in SUBJECT_KEYWORDS}
        # So many trials need not cross the network.
        self._engine = Client.local() if engine.is_installed() else server

    def check(
        self, actual: Outputs, golden: Outputs, alone: bool = False, **keywords: Any
    ) -> Judged:
        """With `alone`, it is under plain roundoff, whatever the caller named."""
        criteria = {"standard": "roundoff"} if alone else self.criteria
        return self._judged(actual, golden, {**criteria, **keywords})

    def again(self, judged: Judged, actual: Outputs) -> Report:
        """The whole report on an output, under the same limits."""
        return self._engine.check(actual, judged.golden, recorded=False, **judged.keywords)

    def same_bits(self, actual: Outputs, golden: Outputs) -> Judged:
        return self._judged(actual, golden, {"standard": "exact"})

    def _judged(self, actual: Outputs, golden: Outputs, keywords: Mapping[str, Any]) -> Judged:
        report = self._engine.check(actual, golden, recorded=False, verdict_only=True, **keywords)
        return Judged(report, actual, golden, keywords)
