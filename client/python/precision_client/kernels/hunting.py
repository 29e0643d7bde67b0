"""Runs the trials, and goes on after a finding, until they make a pass or enough findings."""

from __future__ import annotations

import contextlib
import itertools
import math
import time
from collections.abc import Iterator

from ..errors import PrecisionError
from . import memory
from .drawing.recipe import Recipe
from .drawing.replay import Replay
from .elsewhere.program import Export
from .explaining import Explainer
from .findings.cases import Cases
from .findings.earlier import Earlier
from .findings.identity import Identity
from .findings.ledger import Known, Ledger, scope_of
from .findings.message import Explanation
from .findings.outcomes import Coverage, InconclusiveError, KernelError
from .findings.tally import Tally
from .options import RunningTest
from .recording import Record
from .runners.runner import Unreachable, is_refusal
from .searching import huge, nearby
from .searching.bench import Bench
from .searching.detours import Detours, hides_all
from .searching.planner import Planner
from .searching.probe import Found
from .searching.refusals import Refusals
from .searching.trial import BY_POLICY, Failure, Trial

# No time limit cuts these, as a pass on fewer would say too little.
_LEAST_TRIALS = 12
# Whatever the seed, so that its figures can be followed from build to build.
_ORDINARY = Recipe({}, 0)
# A search that has failed ends once so many failures have turned out to be earlier ones.
_MOST_REPEATS = 12


class _EnoughError(Exception):
    """The search has findings, and cannot or need not go on."""


class Hunt:
    def __init__(self, bench: Bench, record: Record, test: RunningTest) -> None:
        setting, self._bench, self._record, self._test = bench.setting, bench, record, test
        self._options, self._runner = setting.options, setting.runner
        self._tally, self._ledger = Tally(setting), Ledger(setting)
        self._explainer = Explainer(bench, test.searches)
        self._refusals = Refusals(bench)
        self._detours = Detours(bench, self._ledger.is_accepted, self._ledger.still_fails)
        self._planner: Planner | None = None
        self._dropped = 0  # Trials that it refused, with none near them that it took.
        self._repeats = 0
        self._is_recorded = False  # Whether the server has the first trial that the kernel took.
        kernel = self._options.kernel
        self._cases = Cases(kernel.folder, kernel.files) if isinstance(kernel, Export) else None

    def in_hand(self) -> str:
        """Its findings so far."""
        return self._ledger.in_hand() + self._explainer.in_hand()

    def run(self) -> Coverage | KernelError:
        coverage, remarks, is_complete = self._tally.coverage, [], False
        try:
            self._replay() if self._options.replay else self._hunt()
            is_complete = not coverage.out_of_time
        except _EnoughError:
            pass
        except (Exception, Unreachable) as error:
            if not self._ledger.new:
                raise
            remarks.append(f"The search for further findings ended on {error!r}.")
        self._tally.add_refusals(self._refusals)
        self._tally.add_work(self._cases.count if self._cases else 0)
        self._ledger.add_to(coverage)
        caveats = [f"it refused {self._dropped} more trials outright"] * bool(self._dropped)
        caveats += self._cases.caveats() if self._cases else ()
        self._bench.setting.caveats.update(dict.fromkeys(caveats))
        try:
            if not self._ledger.new:
                return self._tally.conclusion()
            with contextlib.suppress(PrecisionError):
                self._tally.summed()
            return self._ledger.error(coverage, remarks)
        finally:
            self._record.add_coverage(coverage, self._ledger.known, is_complete)

    def _hunt(self) -> None:
        limit, start = self._options.time_limit, time.monotonic()
        first = self._bench.first_trial(_ORDINARY)
        planner = Planner(self._bench, first)
        last = huge.huge_trial(self._bench, first) if self._options.huge else None
        self._try_the_replays()
        self._planner = planner
        self._try(first)
        trials = self._detours.around(planner.trials(), self._met)
        for index, trial in enumerate(self._in_rounds(trials), 1):
            seconds = time.monotonic() - start - self._explainer.seconds
            if index >= _LEAST_TRIALS and seconds > (math.inf if limit is None else limit):
                self._tally.coverage.out_of_time = True
                break
            self._try(trial)
        self._tally.add_outside(planner.outside)
        if last and not self._ledger.new:
            self._try(last)

    def _try_the_replays(self) -> None:
        """The caller's must be followed, and those of earlier runs may be out of date."""
        options, ledger = self._options, self._ledger
        always, known = ([*map(Replay.parse, one)] for one in (options.always, options.known))
        for replay in known:
            ledger.known.append(entry := Known(replay.text, None))
            if replay.scope:
                entry.identity = Identity.given(replay)
                ledger.accept(entry, entry.identity.scope)
        earlier = Earlier(self._bench, (*self._record.earlier_replays, *self._test.last_findings()))
        self._explainer.earlier = earlier.identities
        for replay in always:
            self._try(huge.replayed(self._bench, replay))
        for replay, entry in zip(known, ledger.known):
            trial = huge.replayed(self._bench, replay)
            if entry.identity is None and (failure := trial.attempt()):
                ledger.accept(entry, scope_of(trial, failure.fault, Explanation()))
            self._try(trial, entry)
            entry.is_tried = True
        for found, old in earlier.still_failing(self._failure_of, self._detours):
            self._take(found, old)
        for trial in earlier.others:
            self._try(trial)

    def _failure_of(self, trial: Trial) -> Failure | None:
        """None also for a refusal, and for a trial that has no room."""
        with contextlib.suppress(memory.NoRoomError):
            failure = self._attempt(trial)
            if failure and (failure.kind != "raised" or self._instead_of(trial) is trial):
                return failure
        return None

    def _in_rounds(self, trials: Iterator[Trial]) -> Iterator[Trial]:
        """The runner gets as many at once as it has jobs."""
        if self._runner.jobs == 1:
            yield from trials
        while some := list(itertools.islice(trials, self._runner.jobs)):
            self._runner.prepare(one.task for one in some)
            refused = (one for one in some if is_refusal(one.error()))
            self._runner.prepare(
                one.task for one in filter(None, map(self._refusals.likely, refused))
            )
            yield from some

    def _replay(self) -> None:
        self._runner.has_paired = True  # It had, in the search that gave the replay.
        trial = huge.replayed(self._bench, Replay.parse(self._options.replay))
        repeats = 1 if trial.huge_size else self._runner.flaky_repeats
        self._runner.prepare(
            trial.task._replace(turn=one) for one in range(min(repeats, self._runner.jobs))
        )
        attempts = (self._attempt(trial, one) for one in range(repeats))
        if failure := next(filter(None, attempts), None):
            if self._runner.is_dear and failure.kind == "raised" and not nearby.is_example(trial):
                raise InconclusiveError(f"{self._options.name} refuses that input. {failure.error}")
            self._take(Found(trial, failure))
        else:
            self._tally.add(trial)

    def _attempt(self, trial: Trial, turn: int = 0) -> Failure | None:
        failure = trial.attempt(turn=turn)
        # A program's refusal is its own word, and an exception may be an accident.
        may_be_chance = (
            failure and failure.error and not (self._runner.is_dear and failure.kind == "raised")
        )
        if failure and may_be_chance and not all(map(trial.error, trial.reruns())):
            return failure._replace(kind="unrepeatable")
        return failure

    def _try(self, trial: Trial, known: Known | None = None) -> None:
        """`known` is the finding whose replay it is."""
        try:
            failure = self._attempt(trial)
            if failure and failure.kind == "raised":
                other = self._instead_of(trial)
                self._tally.coverage.refused += other is not trial
                if other is None:
                    self._dropped += 1
                    return
                if other is not trial:
                    trial, failure = other, self._attempt(other)
        except memory.NoRoomError as error:
            what = "the huge trial" if trial.huge_size else "the layout far"
            self._bench.note_no_room(what, error)
            return
        if self._planner and not self._is_recorded:
            self._is_recorded, failure = True, self._recorded(trial, failure)
        self._met(trial)
        if failure is None:
            self._ledger.count(trial, known)
            self._note(trial)
        else:
            self._take(Found(trial, failure))

    def _instead_of(self, trial: Trial) -> Trial | None:
        """For one on which the kernel raised, as in Refusals. It is itself if that is a finding."""
        may_refuse = not trial.huge_size and self._explainer.still_runs(self._explainer.passed)
        return self._refusals.instead_of(trial) if may_refuse else trial

    def _met(self, trial: Trial) -> None:
        """Whatever comes of it, it shows which draws there are and how far they go."""
        self._tally.add_met(trial)
        if self._planner and not trial.huge_size and not nearby.is_example(trial):
            self._planner.note(trial)

    def _note(self, trial: Trial) -> None:
        if trial.verdict is None or trial.verdict.failed:
            return
        self._explainer.passed = self._explainer.passed or trial.recipe
        self._tally.add(trial)
        if self._cases:
            self._cases.add(trial, trial.replay)
        if not trial.huge_size and not nearby.is_example(trial):
            self._refusals.note(trial)

    def _recorded(self, trial: Trial, failure: Failure | None) -> Failure | None:
        """The server's policy may overrule a pass."""
        verdict = trial.verdict
        if verdict is None or verdict.why_unjudged or (verdict.failed and not failure):
            return failure
        try:
            judged = self._record.ordinary(verdict.judged)
        except PrecisionError:
            if failure or self._ledger.new:
                return failure
            raise
        overruled = Failure("mismatch", judged, BY_POLICY)
        return failure or (None if judged.report or trial.excuses(overruled) else overruled)

    def _take(self, found: Found, old: Identity | None = None) -> None:
        """Explains a failure, and raises _EnoughError if that ends the search."""
        ledger = self._ledger
        finding = self._explainer.finding(found, self._tally.coverage, old)
        if ledger.new and not (finding.is_whole or old):  # It may well be the same fault.
            raise _EnoughError
        if ledger.add(finding):
            self._record.add(finding, ledger.in_hand())
        elif ledger.new:
            self._repeats += 1
        else:
            return
        scope = finding.identity.scope
        if (
            ledger.is_full
            or self._repeats >= _MOST_REPEATS
            or not finding.is_whole
            or (not scope.clauses and hides_all(scope, found.trial))
        ):
            raise _EnoughError
