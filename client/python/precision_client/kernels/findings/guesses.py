"""Says how a failing input differs from what the caller gave, and what would hold that fixed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..drawing.recipe import BOUNDED, EXAMPLE, LAYOUT, SIZE, VALUES, family_of
from ..inferring.plan import Plan, text_of
from ..searching.conditions import Condition
from ..searching.holds import WEIGHTS, Guesses, Hold
from ..searching.nearby import is_example
from ..searching.trial import Trial
from ..words import joined, some

_EXAMPLE = {
    True: "The example itself passes.",
    False: "It fails on the example itself too.",
    None: "The example itself was not tried, as it is over max_elements.",
}


def _difference(hold: Hold, plan: Plan | None) -> str:
    if plan and hold.kind == SIZE:
        return f"{hold.name} is {hold.pick}"
    if plan and hold.kind == BOUNDED:
        return "{} is from {:g} to {:g}".format(hold.name, *plan.samples[hold.name].bounds)
    return {
        LAYOUT: f"{hold.name} is {hold.pick}",
        VALUES: f"{hold.name} has ordinary values",
        EXAMPLE: f"{hold.name} has the example's values",
        WEIGHTS: "the modules have their own weights",
    }[hold.kind]


def _methods(holds: Sequence[Hold], plan: Plan) -> Iterator[str]:
    for one in holds:
        if one.kind == SIZE:
            slot = plan.sizes[one.name].slot
            yield f".fix({text_of(slot.name)}, {slot.axis})"
        elif one.kind == BOUNDED:
            yield ".bound({}, {:g}, {:g})".format(text_of(one.name), *plan.samples[one.name].bounds)
        elif one.kind == EXAMPLE:
            yield f".fix({text_of(one.name)})"


def _keywords(holds: Sequence[Hold], plain: Trial, needed: Sequence[Condition]) -> Iterator[str]:
    kinds = {one.kind for one in holds}
    if LAYOUT in kinds:
        yield 'layouts=["contiguous"]'
    if VALUES in kinds:
        names = [one.draw for one in holds if one.kind == VALUES]
        picks = [plain.drawn[name][1] for name in names]
        for one in (one for one in needed if one.axis.name in names):
            picks += filter(one.tried.get, one.tried)
        yield f"skip_values={text_of(list(dict.fromkeys(map(family_of, picks))))}"
    if WEIGHTS in kinds:
        yield "keep_weights=True"


def lines(guesses: Guesses, plain: Trial, needed: Sequence[Condition]) -> Iterator[str]:
    plan, holds = plain.plan, guesses.holds
    words = [_EXAMPLE[guesses.example_passes]] if plan and not is_example(plain) else []
    if holds:
        differences = joined([_difference(one, plan) for one in holds])
        start = "The failure goes away when" if guesses.is_confirmed else "In the example,"
        words.append(f"{start} {differences}.")
    yield " ".join(words)
    if holds:
        methods = "".join(_methods(holds, plan)) if plan else ""
        line = ", ".join(
            [f"like(...){methods}"] * bool(methods) + [*_keywords(holds, plain, needed)]
        )
        yield f"If the kernel is meant only for that, pass {line}"
    if plain.modules and (differing := plain.modules.differing):
        yield (
            f"The two modules have other values for {some(differing)}. If those should be the "
            "same, load one's state_dict into the other."
        )
    if plain.modules and (renamed := plain.modules.renamed()):
        pairs = [f"{own} with {other}" for own, other in renamed.items()]
        yield f"Some weights have other names, and the search paired {some(pairs)}."
