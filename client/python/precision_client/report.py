"""The outcome of a check."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.protobuf import json_format

from .v1 import precision_pb2 as api


def printable(text: str) -> str:
    """One harmless line for a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


class Report:
    """A CheckReport. It is true only if it passed, and prints as `precision check` does.

    `proto` is the whole message.
    """

    def __init__(self, proto: api.CheckReport) -> None:
        self.proto = proto

    @property
    def _fields(self) -> api.CheckReport:
        """The message, perhaps without its text."""
        return self.proto

    @property
    def passed(self) -> bool:
        """Whether every output passed."""
        return self.proto.verdict == api.VERDICT_PASS

    @property
    def results(self) -> Sequence[api.PrecisionResult]:
        """One for each output, unless `verdict_only` left them out."""
        return list(self._fields.results)

    @property
    def tolerance_used(self) -> float | None:
        """The largest among the outputs, where 1 is the limit. None with no positive limit."""
        used = [one.tolerance_used for one in self.results if one.HasField("tolerance_used")]
        if self._fields.HasField("tolerance_used"):
            used.append(self._fields.tolerance_used)
        return max(used, default=None)

    @property
    def divergence(self) -> api.Divergence | None:
        """Under the standard layers, where the model first leaves the golden."""
        return self._fields.divergence if self._fields.HasField("divergence") else None

    @property
    def warnings(self) -> list[str]:
        """The advisories which say that a wrong output could have passed, and a lost report."""
        lost = self._fields.storage == api.CheckReport.STORAGE_NOT_STORED
        return ["the server's history has lost this report"] * lost + [
            printable(f"{result.output}: {finding.rule}: {finding.note}")
            for result in self._fields.results
            for finding in result.findings
            if finding.blind
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `precision check --json` prints."""
        fields = json_format.MessageToDict(self._fields, preserving_proto_field_name=True)
        fields.pop("text", None)
        return fields

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.proto.text.rstrip("\n")

    __repr__ = __str__
