"""A search's one record on the server, and what is said of it if its process dies."""

from __future__ import annotations

import contextlib
import functools
import os
import time
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from ..arrays.devices import device_of
from ..errors import PrecisionError, PrecisionWarning, ServiceError
from ..judges import searches
from ..judges.client import Client
from ..request.settings import SUBJECT_KEYWORDS, header_of
from ..request.tensors import valid_text
from ..v1 import precision_pb2 as api
from .drawing.replay import of_search
from .findings.identity import Identity
from .findings.ledger import Finding, Known
from .findings.outcomes import Coverage, InconclusiveError, KernelError
from .options import Options, RunningTest
from .oracle.judge import Judged
from .runners.runner import Outputs
from .searching.sentinel import Sentinel

_MOST_FINDINGS = 100
_LONGEST_TEXT = 1 << 13


def _text(words: object) -> str:
    text = valid_text(str(words))
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


class Record:
    """With no server, or for a run that is not `is_kept`, only its sentinel does anything.

    An outage costs no finding that is in hand. Only the end is sent again after one.
    """

    def __init__(self, options: Options, test: RunningTest, server: Client, is_kept: bool) -> None:
        self._name, self._test, self._server = options.name, test, server
        self._start, self._sentinel = time.monotonic(), Sentinel(test.stderr)
        self._search = api.Search(
            search_id=os.urandom(16).hex(),
            outcome=api.Search.OUTCOME_UNFINISHED,
            seed=options.seed % 2**63,
        )
        self._subject: dict[str, Any] = {}
        if not server.in_process:
            given = {key: one for key, one in options.keywords.items() if key in SUBJECT_KEYWORDS}
            name = "" if options.name == "the kernel" else options.name
            self._subject = {"op": name, **test.subject(), **given}
        self._connection = server._connection if is_kept else None
        self._is_down, self._in_hand, self._number = False, "", test.searches
        self.last_replay = ""
        self.earlier_replays: Sequence[str] = ()

    def begin(self) -> None:
        self._update()

    def close(self) -> None:
        self._sentinel.close()

    def before(self, replay: str) -> None:
        self.last_replay = of_search(replay, self._number)
        self._sentinel.before(self.last_replay)

    def note_device(self, tensors: Outputs) -> None:
        if self._connection and not self._subject.get("device") and (device := device_of(tensors)):
            self._subject["device"] = device
            self._update()

    def ordinary(self, judged: Judged) -> Judged:
        """With the server's verdict, in which its policy has a say."""
        if self._connection:
            judged = self._check(judged)
            self._search.ordinary_report_id = judged.report.proto.report_id
            self._leave_word(self._request())
        return judged

    def add(self, finding: Finding, in_hand: str) -> None:
        """`in_hand` has every finding so far, in brief."""
        error, judged = finding.error, finding.found.failure.judged
        entry = self._entry(finding.identity, error.kind, finding.condition, error.replay)
        entry.message, self._in_hand = _text(error), in_hand
        if self._connection and judged and not self._is_down:
            with contextlib.suppress(PrecisionError):
                entry.report_id = self._check(judged, found_by_search=True).report.proto.report_id
        with contextlib.suppress(PrecisionError):
            self._update()

    def add_unloadable(self, error: KernelError) -> None:
        condition = _text(error).partition("\n")[0]
        self._search.findings.add(
            kind=error.kind, key=f"{error.kind},@loading", condition=condition, message=_text(error)
        )

    def add_coverage(self, coverage: Coverage, known: Iterable[Known], is_complete: bool) -> None:
        for one in known:
            keys, who = [entry.key for entry in self._search.findings], one.identity
            if who and one.trials and len(keys) < _MOST_FINDINGS and who.key not in keys:
                self._entry(who, one.kind, one.condition, one.replay).known = True
        reach = api.Search.Coverage(
            trials=coverage.trials - coverage.unjudged,
            shapes=coverage.shapes,
            sharpness=coverage.sharpness,
            largest_elements=coverage.largest,
            out_of_time=coverage.out_of_time,
            summary=_text(coverage),
            complete=is_complete,
        )
        self._search.coverage.CopyFrom(reach)

    def end(self, outcome: Coverage | BaseException) -> None:
        """Raises PrecisionError if the server did not take it."""
        search = self._search
        if isinstance(outcome, Coverage):
            search.outcome = api.Search.OUTCOME_PASSED
        elif isinstance(outcome, KernelError):
            search.outcome = api.Search.OUTCOME_FAILED
        elif isinstance(outcome, InconclusiveError):
            search.outcome, search.reason = api.Search.OUTCOME_INCONCLUSIVE, _text(outcome)
        elif isinstance(outcome, PrecisionError):
            search.outcome, search.reason = api.Search.OUTCOME_BAD_INPUT, _text(outcome)
        else:
            search.outcome = api.Search.OUTCOME_ABORTED
            search.reason = _text(f"it ended on {type(outcome).__name__}: {outcome}").strip(": ")
            search.last_replay = self.last_replay
            search.last_command = searches.command_of(self._test.command, self.last_replay)
        if self._connection is None:
            return
        # A test that is skipped in the middle of a search has not expected what that would find.
        if isinstance(outcome, (KernelError, PrecisionError)):
            project = str(self._subject.get("project", ""))
            self._test.unpassed(self._server, project).append(search.search_id)
        answer = searches.record(self._connection, self._next_request())
        for note in answer.notes if answer.storage == api.CheckReport.STORAGE_NOT_STORED else ():
            warnings.warn(note, PrecisionWarning, stacklevel=4)

    def _entry(self, who: Identity, kind: str, condition: str, replay: str) -> api.Search.Finding:
        return self._search.findings.add(
            kind=kind,
            key=valid_text(who.key),
            condition=_text(condition),
            depends_on=[valid_text(one.name) for one in who.scope.clauses if one.is_proven],
            replay=valid_text(replay),
            command=searches.command_of(self._test.command, replay),
        )

    def _check(self, judged: Judged, **more: Any) -> Judged:
        keywords = {**judged.keywords, **self._subject, "search_id": self._search.search_id, **more}
        return judged._replace(report=self._server.check(judged.actual, judged.golden, **keywords))

    def _request(self) -> api.RecordSearchRequest:
        self._search.elapsed_seconds = time.monotonic() - self._start
        subject = header_of(self._subject).subject
        return api.RecordSearchRequest(subject=subject, search=self._search)

    def _next_request(self) -> api.RecordSearchRequest:
        self._search.revision += 1
        return self._request()

    def _update(self) -> None:
        request = self._next_request()
        self._leave_word(request)
        if self._connection and not self._is_down:
            try:
                replays = searches.record(self._connection, request).earlier_replays
                self.earlier_replays = replays or self.earlier_replays
            except ServiceError:
                self._is_down = True

    def _leave_word(self, request: api.RecordSearchRequest) -> None:
        deed = None
        if self._connection:
            terms = self._connection, request.SerializeToString(), [*self._test.command]
            deed = functools.partial(searches.record_death, *terms)
        words = f"precision: the process died while {self._name} was checked."
        self._sentinel.leave(words, self._in_hand and f"Before that, {self._in_hand}", deed)
