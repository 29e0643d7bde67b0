"""One input: its golden, and what the kernel does with it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError, PrecisionError
from ...v1 import precision_pb2 as api
from .. import libraries
from ..drawing import replay
from ..drawing.draw import Draw
from ..drawing.recipe import (
    BROADCAST,
    CHOICE,
    LAYOUT,
    SIZE,
    SOURCE,
    SWEEP,
    VALUES,
    Picks,
    family_of,
)
from ..inferring.plan import Plan
from ..libraries import all_same_bits, dtype_name
from ..modules.weights import Modules
from ..options import Options
from ..oracle import dtypes
from ..oracle.golden import Golden, Verdict
from ..oracle.judge import Judge, Judged
from ..oracle.meter import Meter
from ..oracle.reference import Reference
from ..runners.calls import UnpairedError
from ..runners.runner import EndedError, Outcome, Outputs, Runner, Task, kind_of
from .batches import batch_dependence
from .scopes import Fault, Scope, covering

# Beyond these, each step of shrinking is dear.
_LONG_SIZE = 1 << 12
_LONG_ELEMENTS = 1 << 19
_RERUNS, _RERUNS_ELSEWHERE = 8, 2
_TURN_OF_THE_TWIN = -2
# So many tell one exception from another of its type. The rest often names the input.
_WORDS_OF_AN_ERROR = 2
BY_POLICY = "It passes check_kernel's own criteria, and fails those of the server's policy."


class Setting(NamedTuple):
    """What the trials of one search share."""

    options: Options
    runner: Runner
    judge: Judge
    # What the reference gives on the kernel's own inputs, by their dtypes and the choices.
    stated: dict[object, Outputs]
    caveats: dict[str, None]  # In the order in which they were met.
    tuners: dict[str, Sequence[str]]  # The options of each autotuner that has run.
    scopes: list[Scope]  # Of the findings so far. A failure within them is no new one.
    modules: Modules | None = None
    plan: Plan | None = None  # For inputs that were inferred from an example.


class Failure(NamedTuple):
    kind: str
    judged: Judged | None = None
    note: str = ""
    error: Exception | None = None

    @property
    def symptom(self) -> object:
        """What a simpler input must show too, to count as the same fault."""
        return self.kind, type(self.error), self.judged and self.judged.keywords["standard"]

    @property
    def fault(self) -> Fault:
        if self.error:
            if isinstance(self.error, EndedError):
                return Fault(kind_of(self.error))
            words = re.findall(r"\b[A-Za-z]+\b", _start_of(self.error))[:_WORDS_OF_AN_ERROR]
            return Fault(".".join(("raised", type(self.error).__name__, *words)))
        results = self.judged.report.results if self.judged else ()
        wrong = [one.output for one in results if one.verdict != api.VERDICT_PASS]
        if self.kind == "wrote_outside":  # The rest of a buffer's name is its shape.
            wrong = [one.partition(" ")[0] for one in wrong]
        kind = "policy" if self.note == BY_POLICY else self.kind
        return Fault(kind, frozenset(wrong)) if wrong else Fault(kind)


class Trial:
    huge_size = ""  # That along which a huge trial is repeated.

    def __init__(
        self, setting: Setting, picks: Picks, draw: Draw, task: Task, meter: Meter | None
    ) -> None:
        self._setting, self.options = setting, setting.options
        self.drawn, self.recipe, self.unusual = picks.drawn, picks.made(), picks.unusual
        self.draw, self.arguments, self.plan = draw, task.arguments, setting.plan
        self.modules = setting.modules
        self.verdict: Verdict | None = None
        self.outputs: Outputs = {}  # The latest that were judged.
        self.excused: dict[
            Scope, Failure
        ] = {}  # What earlier findings explain of its last attempt.
        self._unmet = set(setting.tuners)  # The autotuners that it has not been seen to run.
        try:
            reference = Reference(self.options.reference, task, meter)
        except PrecisionError:
            raise
        except EndedError as error:
            raise InputError(f'the reference failed with replay="{self.replay}". {error}') from None
        except Exception as error:
            raise InputError(
                "the reference raised on float64 copies of the inputs, and must be able to compute "
                f'in that dtype. Repeat with replay="{self.replay}"\n'
                f"{type(error).__name__}: {error}"
            ) from error
        if not reference.outputs:
            raise InputError("the reference returns no tensor, and writes none that in_place names")
        if not reference.is_widened:
            setting.caveats["the reference's float32 steps could not be kept in float64"] = None
        # A buffer that the reference leaves alone is an input like any other.
        written = reference.task.results.written if reference.task.results else ()
        state = task.arguments.weights.buffers if task.arguments.weights else ()
        kept = {*state} - {*written, *self.options.in_place}
        self.task = reference.task._replace(
            writable=[one for one in task.writable if one not in kept]
        )
        tensors = (*task.tensors.values(), *reference.outputs.values())
        meter = meter or Meter()
        # The witnesses keep many copies of them all, and twice as many for a backward pass.
        counts = [math.prod(one.shape) for one in tensors]
        meter.count(max(*counts, sum(counts) // (1 if task.differentiated else 2)))
        self.elements, self.steps = meter.elements, meter.steps
        families = {family_of(pick) for axis, pick in self.drawn.values() if axis.kind == VALUES}
        # It repeats values, as the family of ties does.
        repeats = any(family_of(self.drawn[name][1]) == BROADCAST for name in self.unusual(LAYOUT))
        self.has_ordinary_values = not self.unusual(VALUES) and not repeats
        unusual = repeats or bool(families - {"normal", "any"})
        self.golden = Golden(reference, setting.judge, unusual, SWEEP in families)
        self.operators: Sequence[str] = ()
        if setting.runner.reads_files:
            self.task = self.task_for_files

    @property
    def replay(self) -> str:
        return replay.text_of(self.drawn, self.recipe.seed, self._unmet)

    @property
    def task_for_files(self) -> Task:
        """A reference that widens to float64 states nothing, so an input's dtype stands in."""
        goldens, expected = self.golden.reference.outputs, {}
        floats = [one for one in self.task.tensors.values() if libraries.form_of(one)]
        for name, like in self._stated(list(goldens), afresh=False).items():
            is_widened = dtype_name(like) == "float64" and "float64" not in map(dtype_name, floats)
            own = floats[0] if is_widened and floats else like
            expected[name] = (
                libraries.of_tensor(own).make(np.zeros(0), own.dtype, None),
                goldens[name],
            )
        return self.task._replace(expected=expected)

    @property
    def is_plain(self) -> bool:
        """Whether only its sizes and choices may be unusual."""
        return all(self.drawn[name][0].kind in (SIZE, CHOICE, SOURCE) for name in self.recipe.picks)

    @property
    def is_long(self) -> bool:
        sizes = (pick for axis, pick in self.drawn.values() if axis.kind == SIZE)
        return self.elements > _LONG_ELEMENTS or any(size > _LONG_SIZE for size in sizes)

    def _ran(self, task: Task) -> Outcome:
        runner = self._setting.runner
        try:
            outcome = runner.run(task)
        except UnpairedError as error:
            if not runner.has_paired:  # The test, and not the kernel, is then likely to be wrong.
                raise
            return Outcome({}, EndedError("unwritten", str(error).partition(". ")[0].capitalize()))
        runner.has_paired |= outcome.error is None
        self._setting.tuners.update(outcome.tuners)
        self._unmet -= outcome.tuners.keys()
        return outcome

    def _outputs(self, **how: Any) -> Outputs:
        return self._ran(self.task._replace(**how)).outputs

    def error(self, turn: int = 0) -> Exception | None:
        """What the kernel raises on it."""
        return self._ran(self.task._replace(turn=turn)).error

    def reruns(self) -> range:
        """The turns on which a failing input is run again, to see if it also passes."""
        runner = self._setting.runner
        turns = range(1, 1 + (_RERUNS_ELSEWHERE if runner.is_isolated else _RERUNS))
        runner.prepare(self.task._replace(turn=one) for one in turns)
        return turns

    def attempt(self, thorough: bool = True, turn: int = 0) -> Failure | None:
        """Runs the kernel, and gives its first failure that is like no earlier finding."""
        self.excused = {}
        return next((one for one in self._failures(thorough, turn) if not self.excuses(one)), None)

    def excuses(self, failure: Failure) -> bool:
        scopes = covering(self._setting.scopes, self.drawn, failure.fault)
        self.excused |= dict.fromkeys(scopes, failure)
        return bool(scopes)

    def _failures(self, thorough: bool, turn: int) -> Iterator[Failure]:
        """The kernel is not judged again if it has just given the same bits."""
        outputs, error, damage, caveats, _, stated, self.operators = self._ran(
            self.task._replace(turn=turn)
        )
        self._setting.caveats.update(dict.fromkeys(caveats))
        if error:
            yield Failure(kind_of(error), error=error)
            return
        judge = self._setting.judge
        if damage:
            judged = judge.same_bits({damage.name: damage.after}, {damage.name: damage.before})
            yield Failure(damage.kind, judged, f"{damage.name} {damage.note}".strip())
        if note := self._wrong_dtype(outputs, stated):
            yield Failure("wrong_dtype", note=note)
        if self.verdict is None or not all_same_bits(outputs, self.outputs):
            self.outputs, self.verdict = outputs, self.golden.judge(outputs, thorough)
        if self.verdict.failed:
            yield Failure("stale" if self._is_right_afresh() else "mismatch", self.verdict.judged)
            return
        for further in (self._differing_run, self._batch_dependence):
            if failure := further(outputs):
                yield failure

    def _is_right_afresh(self) -> bool:
        fresh = self.task.earlier and self._outputs(earlier=None)
        return bool(fresh and not self.golden.judge(fresh, True).failed)

    def _stated(self, outputs: Sequence[str], afresh: bool) -> Outputs:
        """Empty tensors of the dtypes that the reference gives on the kernel's own inputs."""
        reference, inputs = self.golden.reference, self.task.tensors.values()
        choices = [(axis.name, pick) for axis, pick in self.drawn.values() if axis.kind == CHOICE]
        key = (*choices, *outputs, *map(dtype_name, inputs))
        if afresh or key not in self._setting.stated:
            stated = reference.narrow or reference.outputs
            self._setting.stated[key] = {
                name: libraries.zeros_like(one[None][:0]) for name, one in stated.items()
            }
        return self._setting.stated[key]

    def _wrong_dtype(self, outputs: Outputs, given: Sequence[str]) -> str:
        reference, inputs = self.golden.reference, self.task.tensors.values()

        def misfit(stated: Outputs) -> str:
            for name, one in outputs.items():
                if (
                    name not in given
                    and not dtypes.is_fit(one, stated[name], inputs)
                    and (reference.golden[name].any() or not dtypes.is_plausible(one, inputs))
                ):
                    own, wanted = dtype_name(one), dtype_name(stated[name])
                    return f"its {name} as {own}, where the reference gives {wanted}"
            return ""

        # What was remembered of other sizes spares a run of the reference, and cannot accuse.
        return misfit(self._stated([*outputs], False)) and misfit(self._stated([*outputs], True))

    def _differing_run(self, outputs: Outputs) -> Failure | None:
        if not self.options.deterministic:
            return None
        again = self._setting.runner.run(self.task._replace(turn=_TURN_OF_THE_TWIN))
        if again.error:
            return Failure(kind_of(again.error), error=again.error)
        judged = self._setting.judge.same_bits(again.outputs, outputs)
        return None if judged.report else Failure("unrepeatable", judged)

    def _batch_dependence(self, outputs: Outputs) -> Failure | None:
        batched, setting = self.arguments.resolve(self.options.batch), self._setting
        found = batched and batch_dependence(
            setting.runner, setting.judge, self.task, batched, outputs, setting.caveats
        )
        return Failure("batch_dependent", *found) if found else None

    def classified(self, failure: Failure) -> Failure:
        """Tells wrong arithmetic from values that come from memory which nobody wrote."""
        if failure.kind != "mismatch" or failure.judged is None:
            return failure
        wrong = self.outputs
        if self._setting.runner.reads_files:  # No memory of its own can be poisoned.
            return failure._replace(note=self.golden.hint(wrong))
        repeatable = all_same_bits(self._outputs(), wrong)
        for kind, how in (("unwritten", "clean_buffers"), ("read_outside", "clean_guards")):
            clean = self._outputs(**{how: True})
            if clean and not (
                all_same_bits(clean, wrong) if repeatable else _same_nans(clean, wrong)
            ):
                return failure._replace(kind=kind)
        return failure._replace(note=self.golden.hint(wrong))


def _start_of(error: Exception) -> str:
    """Its text up to the first thing that it quotes or lists."""
    text = error.args[0] if error.args else ""
    return re.split(r"""['"(\[]""", text, maxsplit=1)[0] if isinstance(text, str) else ""


def _same_nans(ours: Outputs, theirs: Outputs) -> bool:
    return all(
        np.array_equal(*(np.isnan(libraries.to_numpy(side[name])) for side in (ours, theirs)))
        for name in ours
    )
