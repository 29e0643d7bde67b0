"""Finds which of the search's guesses a failure needs, as the kernel may not be meant for them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..drawing.recipe import (
    BOUNDED,
    EXAMPLE,
    LAYOUT,
    SIZE,
    VALUES,
    Recipe,
    source_of,
)
from ..inferring.plan import Plan
from ..modules import weights
from .probe import SEEDS, Probe
from .trial import Trial

WEIGHTS = "weights"


class Hold(NamedTuple):
    """One way to be more like the example, or like the caller's modules."""

    kind: str  # That of a draw, a source, or WEIGHTS.
    name: str  # Of the size or the tensor.
    draw: str
    pick: Any


class Guesses(NamedTuple):
    holds: Sequence[Hold] = ()
    is_confirmed: bool = False  # Whether the failing trial passed with those.
    example_passes: bool | None = None  # None if it was not tried.


_OWN_WEIGHTS = Hold(WEIGHTS, weights.NAME, source_of(weights.NAME), EXAMPLE)


def _holds(trial: Trial, plan: Plan) -> Iterator[Hold]:
    """The least that a caller would give up comes first."""
    for name in trial.unusual(LAYOUT):
        yield Hold(LAYOUT, name.rpartition(".")[0], name, trial.drawn[name][0].ordinary)
    for name, one in plan.sizes.items():
        if trial.drawn[name][1] != one.example:
            yield Hold(SIZE, name, name, one.example)
    for name, sample in plan.samples.items():
        if sample.bounds.are_stated:
            yield Hold(BOUNDED, name, source_of(name), BOUNDED)
    for name in trial.unusual(VALUES):
        yield Hold(VALUES, name.rpartition(".")[0], name, trial.drawn[name][0].ordinary)


def guesses(probe: Probe, plain: Trial, needs: Sequence[str], example: Trial | None) -> Guesses:
    """`plain` is the failing trial that is nearest the ordinary one, and `needs` its condition."""

    def passes(holds: Sequence[Hold], trial: Trial = plain) -> bool:
        picks = {**trial.recipe.picks, **{one.draw: one.pick for one in holds}}
        return probe.outcome(Recipe(picks, trial.recipe.seed), SEEDS) is True

    plan, own = plain.plan, [_OWN_WEIGHTS] * bool(plain.modules and plain.modules.drawn)
    example_passes = None if example is None else not (example.attempt() or example.excused)
    if plan is None or (example and not example_passes):
        holds = own if own and passes(own, example or plain) else []
        return Guesses(holds, bool(holds), example_passes)
    holds = sorted(_holds(plain, plan), key=lambda one: not _is_among(one, needs)) + own
    if single := next((one for one in holds if passes([one])), None):
        return Guesses([single], True, example_passes)
    names = (name for name, one in plan.samples.items() if one.tensor is not None)
    whole = [Hold(EXAMPLE, name, source_of(name), EXAMPLE) for name in names]
    for kept in filter(passes, (holds, holds + whole)):
        for one in kept[::-1]:
            fewer = [other for other in kept if other != one]
            kept = fewer if passes(fewer) else kept
        return Guesses(kept, True, example_passes)
    sizes = [one for one in holds if one.kind == SIZE]
    return Guesses([one for one in sizes if one.name in needs] or sizes, False, example_passes)


def _is_among(hold: Hold, needs: Sequence[str]) -> bool:
    return hold.draw in needs or (hold.kind == BOUNDED and f"{hold.name}.values" in needs)
