"""The outcome of a check."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.protobuf import json_format

from .text import report_text
from .v1 import precision_pb2 as api


class Report:
    """A CheckReport. It is true only if it passed, and prints as `precision check` does."""

    def __init__(self, proto: api.CheckReport) -> None:
        self.proto = proto

    @property
    def passed(self) -> bool:
        return self.proto.verdict == api.VERDICT_PASS

    @property
    def results(self) -> Sequence[api.PrecisionResult]:
        """One for each output."""
        return list(self.proto.results)

    @property
    def tolerance_used(self) -> float | None:
        """The largest among the outputs, where 1 is the limit. None with no positive limit."""
        used = [one.tolerance_used for one in self.results if one.HasField("tolerance_used")]
        return max(used, default=None)

    def to_dict(self) -> dict[str, Any]:
        """What `precision check --json` prints."""
        return json_format.MessageToDict(self.proto, preserving_proto_field_name=True)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return report_text(self.proto).rstrip("\n")

    __repr__ = __str__
