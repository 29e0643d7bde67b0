"""Runs the trials, until one fails or they make a pass."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import time
import warnings
from collections.abc import Iterator

from ..errors import PrecisionError, PrecisionWarning, ServiceError
from . import memory
from .drawing.recipe import Recipe
from .elsewhere.program import Export
from .elsewhere.worker_runner import NotLoadedError
from .explaining import BY_POLICY, Explainer
from .findings.cases import Cases
from .findings.message import detail_of
from .findings.outcomes import Coverage, InconclusiveError, KernelError
from .findings.tally import Tally
from .options import Options, running
from .oracle.judge import Judge
from .runners.runner import Unreachable, is_refusal, kind_of
from .searching import huge, nearby
from .searching.bench import Bench
from .searching.planner import Planner
from .searching.probe import Found
from .searching.refusals import AllRefusedError, Refusals
from .searching.trial import Failure, Trial
from .setting_up import require_sense, setting_of

# No time limit cuts these, as a pass on fewer would say too little.
_LEAST_TRIALS = 12
# Whatever the seed, so that its figures can be followed from build to build.
_ORDINARY = Recipe({}, 0)


def search(options: Options) -> Coverage | KernelError:
    test = running[-1] if running else None
    if test is not None:
        options = dataclasses.replace(
            options,
            trials=options.trials if test.trials is None else test.trials,
            seed=options.seed if test.seed is None else test.seed,
        )
    require_sense(options)
    with Judge(options, test) as judge:
        try:
            outcome, devices = _searched(options, judge, test.stderr if test else 2)
        except NotLoadedError as error:
            return _failure_on_import(options.name, error.__cause__, judge)
        except Unreachable as error:
            raise ServiceError(str(error), "UNAVAILABLE") from None
    for device in devices:
        memory.release(device)
    if isinstance(outcome, Coverage):
        for warning in outcome.warnings:
            warnings.warn(warning, PrecisionWarning, stacklevel=3)
        if test is not None:
            test.on_pass(outcome)
    return outcome


def _searched(
    options: Options, judge: Judge, stderr: int
) -> tuple[Coverage | KernelError, set[object]]:
    """The outcome, and the devices that it used."""
    with contextlib.closing(Bench(setting_of(options, judge, stderr), stderr)) as bench:
        hunt = _Search(bench)
        try:
            return hunt.run(), bench.devices
        except AllRefusedError as error:
            raise InconclusiveError(
                f"no conclusion on {options.name}: it raised on each input that was tried, and the "
                "example itself is over max_elements. Raise that, or give a smaller example. It "
                f"raised {error.__cause__!r}"
            ) from error.__cause__
        except KeyboardInterrupt:
            os.write(stderr, f"\nprecision: {hunt.last_words()}\n".encode(errors="replace"))
            raise


def _failure_on_import(name: str, error: BaseException | None, judge: Judge) -> KernelError:
    finding = f"{name} fails when it is loaded."
    text = f"{finding}\n\n{detail_of(error)}".rstrip()
    with contextlib.suppress(PrecisionError):
        judge.record_crash(text, {"finding": finding})
    raised = KernelError(text, kind_of(error))
    raised.__cause__ = error
    return raised


class _Search:
    def __init__(self, bench: Bench) -> None:
        setting, self._bench = bench.setting, bench
        self._options, self._judge, self._runner = setting.options, setting.judge, setting.runner
        self._tally = Tally(setting)
        self._explainer = Explainer(bench)
        self._refusals = Refusals(bench)
        self._planner: Planner | None = None
        self._dropped = 0  # Trials that it refused, with none near them that it took.
        self._is_recorded = False  # Whether the server has the first trial that the kernel took.
        kernel = self._options.kernel
        self._cases = Cases(kernel.folder, kernel.files) if isinstance(kernel, Export) else None

    def last_words(self) -> str:
        """For Ctrl-C: the trial that may have hung, and any finding that is in hand."""
        name, replay = self._options.name, self._bench.last_replay
        words = f'{name} was interrupted. If it hung, repeat that with replay="{replay}"'
        return f"{words}\n{self._explainer.in_hand()}".rstrip()

    def run(self) -> Coverage | KernelError:
        options = self._options
        found = self._replayed(Recipe.parse(options.replay)) if options.replay else self._hunted()
        self._tally.add_refusals(self._refusals)
        outcome = self._explainer.finding(found, self._tally.coverage) if found else None
        self._tally.add_work(self._cases.count if self._cases else 0)
        caveats = [f"it refused {self._dropped} more trials outright"] * bool(self._dropped)
        caveats += self._cases.caveats() if self._cases else ()
        self._bench.setting.caveats.update(dict.fromkeys(caveats))
        return outcome or self._tally.conclusion()

    def _hunted(self) -> Found | None:
        deadline, first = self._explainer.deadline(), self._bench.first_trial(_ORDINARY)
        self._planner = planner = Planner(self._bench, first)
        last = huge.huge_trial(self._bench, first) if self._options.huge else None
        if found := self._try(first):
            return found
        for index, trial in enumerate(self._in_rounds(planner.trials()), 1):
            if index >= _LEAST_TRIALS and time.monotonic() > deadline:
                self._tally.coverage.out_of_time = True
                break
            if found := self._try(trial):
                return found
        self._tally.add_outside(planner.outside)
        return self._try(last) if last else None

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

    def _replayed(self, recipe: Recipe) -> Found | None:
        self._runner.has_paired = True  # It had, in the search that gave the replay.
        trial = self._bench.first_trial(recipe.without(huge.KEY))
        repeats = self._runner.flaky_repeats
        if size := recipe.picks.get(huge.KEY):
            trial, repeats = huge.HugeTrial(self._bench, trial, size), 1
        self._runner.prepare(
            trial.task._replace(turn=one) for one in range(min(repeats, self._runner.jobs))
        )
        attempts = (self._attempt(trial, one) for one in range(repeats))
        if failure := next(filter(None, attempts), None):
            if self._runner.is_dear and failure.kind == "raised" and not nearby.is_example(trial):
                raise InconclusiveError(f"{self._options.name} refuses that input. {failure.error}")
            return Found(trial, failure)
        self._tally.add(trial)
        return None

    def _attempt(self, trial: Trial, turn: int = 0) -> Failure | None:
        failure = trial.attempt(turn=turn)
        # A program's refusal is its own word, and an exception may be an accident.
        may_be_chance = (
            failure and failure.error and not (self._runner.is_dear and failure.kind == "raised")
        )
        if failure and may_be_chance and not all(map(trial.error, trial.reruns())):
            return failure._replace(kind="unrepeatable")
        return failure

    def _try(self, trial: Trial) -> Found | None:
        try:
            failure = self._attempt(trial)
            may_refuse = failure and failure.kind == "raised" and not trial.huge_size
            if may_refuse and self._explainer.still_runs(self._explainer.passed):
                other = self._refusals.instead_of(trial)
                self._tally.coverage.refused += other is not trial
                if other is None:
                    self._dropped += 1
                    return None
                if other is not trial:
                    trial, failure = other, self._attempt(other)
        except memory.NoRoomError as error:
            what = "the huge trial" if trial.huge_size else "the layout far"
            self._bench.note_no_room(what, error)
            return None
        found = None if failure is None else Found(trial, failure)
        if not self._is_recorded:
            self._is_recorded, found = True, self._recorded(trial, found)
        if found is None:
            self._note(trial)
        return found

    def _note(self, trial: Trial) -> None:
        self._explainer.passed = self._explainer.passed or trial.recipe
        self._tally.add(trial)
        if self._cases:
            self._cases.add(trial)
        if self._planner and not trial.huge_size and not nearby.is_example(trial):
            self._planner.note(trial)
            self._refusals.note(trial)

    def _recorded(self, trial: Trial, found: Found | None) -> Found | None:
        """The server's policy may overrule a pass."""
        if trial.verdict is None or trial.verdict.why_unjudged or self._cases:
            return found
        try:
            judged = self._judge.record(trial.verdict.judged)
        except PrecisionError:
            if found:
                return found
            raise
        return found or (
            None if judged.report else Found(trial, Failure("mismatch", judged, BY_POLICY))
        )
