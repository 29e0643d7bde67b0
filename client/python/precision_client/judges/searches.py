"""Sends the record of a search to a server."""

from __future__ import annotations

import contextlib
import shlex
import time
from collections.abc import Sequence

from ..errors import PrecisionError
from ..request.tensors import valid_text
from ..v1 import precision_pb2 as api
from .connection import Connection

_SECONDS = 60


def record(connection: Connection, request: api.RecordSearchRequest) -> api.RecordSearchResponse:
    deadline = time.monotonic() + _SECONDS
    method = "PrecisionService/RecordSearch"
    return connection.call(method, request, api.RecordSearchResponse, deadline)


def command_of(words: Sequence[str], replay: str) -> str:
    """`words` are those that come before a replay."""
    return valid_text(shlex.join([*words, replay])) if words and replay else ""


def record_death(connection: Connection, last: bytes, words: Sequence[str], replay: str) -> None:
    """From another process. `last` is the latest RecordSearchRequest of the one that died."""
    request = api.RecordSearchRequest.FromString(last)
    search = request.search
    search.revision += 1
    search.outcome, search.reason = api.Search.OUTCOME_ABORTED, "its process died"
    search.last_replay, search.last_command = replay, command_of(words, replay)
    # A search that stays unfinished has failed too.
    with contextlib.suppress(PrecisionError):
        record(connection, request)
