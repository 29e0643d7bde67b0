"""What check_kernel gives: a finding, no conclusion, or what a pass covered."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import InputError
from ...report import Report
from ..words import counted, some


class KernelError(AssertionError):
    """The kernel has a fault.

    `kind` is mismatch, wrong_dtype, unwritten, read_outside, wrote_outside, changed_input,
    unrepeatable, stale, batch_dependent, raised, crashed or hung. `depends_on` names the draws that
    it needs. `inputs` are the arguments of the smallest failing trial, `replay` repeats it, and
    `report` is the engine's on it, or None if no values were compared. `others` are the search's
    further findings, each a KernelError, and `coverage` has the trials that passed. After `like`,
    `inferred` is the text of the function of inputs.
    """

    def __init__(
        self,
        message: str,
        kind: str = "",
        depends_on: Sequence[str] = (),
        replay: str = "",
        report: Report | None = None,
        inputs: Any = (),
        coverage: Coverage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.depends_on = tuple(depends_on)
        self.replay = replay
        self.report = report
        self.inputs = inputs
        self.coverage = coverage
        self.inferred = coverage.inferred if coverage else ""
        self.others: tuple[KernelError, ...] = ()
        self._save: Callable[[str | os.PathLike[str]], None] | None = None

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the failing trial into a new folder, as one case with its manifest."""
        if self._save is None:
            raise InputError("this finding has no trial to save")
        self._save(folder)

    def __reduce__(self) -> tuple[Any, ...]:
        """A trial cannot go to another process."""
        return type(self), self.args, vars(self) | {"_save": None}


class InconclusiveError(InputError):
    """An InputError: nothing failed, but an output of zeros would not have either.

    It says for which output, under which option, why, and what to change.
    """


class KnownFinding(NamedTuple):
    """One of `known`. It no longer fails if `trials`, the number that were like it, is 0."""

    replay: str
    condition: str
    trials: int


@dataclass
class Coverage:
    """What was tried on a kernel that passed."""

    name: str
    trials: int = 0
    shapes: int = 0
    # Those in which the reference has nothing to judge by.
    unjudged: int = 0
    # Those in which the kernel raised on what it may refuse, and got the nearest that it takes.
    refused: int = 0
    out_of_time: bool = False
    # For each draw, its values in the trials that were judged.
    drawn: dict[str, list[Any]] = field(default_factory=dict)
    # The report that used most of its tolerance, and what repeats its trial.
    worst: Report | None = None
    worst_replay: str = ""
    warnings: list[str] = field(default_factory=list)
    _seen: set[tuple[str, str]] = field(default_factory=set, repr=False)
    # On normal values, an error of this share in any row of floats would have failed. It is
    # infinite if some row is all noise.
    sharpness: float | None = None
    # Each output and family of values under which zeros would have passed every trial.
    blind: list[tuple[str, str]] = field(default_factory=list)
    # What could not be guarded, compiled or kept in float64.
    caveats: list[str] = field(default_factory=list)
    # For each tensor, the layouts on which the kernel raised.
    refused_layouts: dict[str, list[str]] = field(default_factory=dict)
    # What no trial had, each with the keyword that would try it.
    untried: list[str] = field(default_factory=list)
    # After `like`: what else the kernel raised on, and the text of the function of inputs.
    limits: list[str] = field(default_factory=list)
    inferred: str = ""
    # The operators of PyTorch that the kernel called, which show one that only delegates.
    operators: list[str] = field(default_factory=list)
    # Of a program: how often it was run, and how often the search waited for all its jobs.
    launches: int = 0
    rounds: int = 0
    exported: int = 0  # Cases, by `precision search --export`.
    largest: int = 0  # The elements of the largest input.
    known: list[KnownFinding] = field(default_factory=list)

    def add(self, drawn: Mapping[str, Any]) -> None:
        for name, value in drawn.items():
            # A choice's options need be neither hashable nor comparable.
            if (key := (name, repr(value))) not in self._seen:
                self._seen.add(key)
                self.drawn.setdefault(name, []).append(value)

    def __str__(self) -> str:
        def kinds(ending: str) -> int:
            return len(
                {one for name, of in self.drawn.items() if name.endswith(ending) for one in of}
            )

        counts = {
            "trial": self.trials - self.unjudged,
            "shape": self.shapes,
            "kind of values": kinds(".values"),
            "layout": kinds(".layout"),
            "launch": self.launches,
        }
        parts = [counted(count, what) for what, count in counts.items() if count or what == "trial"]
        text = f"{self.name} passed {parts[0]}" + (f" ({', '.join(parts[1:])})" * (len(parts) > 1))
        if self.worst is not None and self.worst.tolerance_used is not None:
            text += f", with at most {self.worst.tolerance_used:.0%} of the tolerance"
        unseen = [f"{output} when {values}" for output, values in self.blind]
        refusals = (f"{name} {', '.join(of)}" for name, of in self.refused_layouts.items())
        notes = {
            _sharpness_words(self.sharpness or 0): self.sharpness is not None,
            f"zeros would have passed for {some(unseen, most=2)}": unseen,
            f"{self.unjudged} more could not be judged": self.unjudged,
            f"it refused these layouts: {' and '.join(refusals)}": self.refused_layouts,
            f"it refused {' and '.join(self.limits)}": self.limits,
            "the time limit ended the search": self.out_of_time,
        }
        untried = [f"not tried: {', '.join(self.untried)}"] * bool(self.untried)
        known = [
            f"as is known, {one.condition} ({counted(one.trials, 'trial')})"
            for one in self.known
            if one.trials
        ]
        return "; ".join([text, *known, *filter(notes.get, notes), *self.caveats, *untried])


def _sharpness_words(error: float) -> str:
    if math.isinf(error):
        return "zeros would have failed, but not in every row"
    step = 10.0 ** (math.floor(math.log10(error or 1)) - 1)
    return f"an error of {100 * math.ceil(error / step) * step:.3g}% in any row would have failed"
