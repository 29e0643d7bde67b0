"""A finding in plain words. It states only what was tried."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...v1 import precision_pb2 as api
from ..drawing.recipe import CALL, CHOICE, GRADIENT_NEED, LAYOUT, SIZE, VALUES, Axis, Window
from ..libraries import described
from ..runners import tuners
from ..runners.runner import REFUSED, EndedError
from ..searching import huge
from ..searching.clauses import Sizes
from ..searching.conditions import Condition
from ..searching.holds import Guesses
from ..searching.nearby import is_example
from ..searching.probe import Found
from ..searching.scopes import Scope
from ..searching.trial import BY_POLICY, Failure, Trial
from ..words import joined
from . import guesses
from .causes import OFFSETS, advice

_MOST_LISTED = 6
_ENDINGS = {
    "crashed": "crashes",
    "hung": "hangs",
    "unwritten": "leaves an output unwritten",
    "wrote_outside": "writes too long an output",
    REFUSED: "refuses its input",
}


class Explanation(NamedTuple):
    """What was found out about a failure."""

    plain: Trial | None = None  # The failing trial nearest the ordinary one, after shrinking.
    conditions: Sequence[Condition] = ()
    unsettled: Sequence[str] = ()
    flaky: bool = False
    note: str = ""
    huge_size: str = ""  # That along which a huge trial was repeated.
    guesses: Guesses | None = None
    spared: Sequence[Condition] = ()  # Ordinary choices, with other options that pass.
    is_whole: bool = True  # False if time, an error or the device ended the explaining.

    def needs(self) -> list[str]:
        names = [name for one in self.conditions for name in one.names]
        return names + [self.huge_size] * bool(self.huge_size)


def _examples(sizes: list[int], others: list[int]) -> str:
    """The ends, and those nearest a size with the other outcome."""
    inner = sorted(
        sizes[1:-1], key=lambda size: min((abs(size - one) for one in others), default=0)
    )
    return joined(sorted({sizes[0], sizes[-1], *inner[: _MOST_LISTED - 2]}))


def _clauses(condition: Condition) -> tuple[str, str]:
    """When it fails, and the evidence."""
    axis, fails, passes = condition.axis, condition.fails, condition.passes
    if axis.kind == SIZE:
        fails, passes = sorted(fails), sorted(passes)
        when = _size_words(axis.name, condition.sizes)
        if len(condition.names) > 1:
            return when, ""
        evidence = f"fails at {_examples(fails, passes)}"
        return when, evidence + (f", and passes at {_examples(passes, fails)}" if passes else "")
    has_evidence = passes and axis.kind != GRADIENT_NEED
    return _among(axis, fails), f"passes with {joined(_words(axis, passes))}" * bool(has_evidence)


def _words(axis: Axis, picks: Sequence[Any]) -> list[str]:
    return [(repr if axis.kind == CHOICE else str)(axis.shown(one)) for one in picks]


def _among(axis: Axis, picks: Sequence[Any]) -> str:
    tensor, words = axis.name.rpartition(".")[0], joined(_words(axis, picks), "or")
    return {
        GRADIENT_NEED: f"{tensor} needs no gradient",
        VALUES: f"the values of {tensor} are {words}",
        LAYOUT: f"the layout of {tensor} is {words}",
    }.get(axis.kind, f"{axis.name} is {words}")


def _size_words(name: str, sizes: Sizes) -> str:
    if sizes.factors:
        name = f"the product {' * '.join((name, *sizes.factors))}"
    if sizes.less:
        word, by = (
            ("over", sizes.rule.over) if sizes.rule.under is None else ("under", sizes.rule.under)
        )
        return f"{name} is {word} {sizes.less}" + (f" {'-+'[by > 0]} {abs(by)}" if by else "")
    if words := sizes.rule.words(sizes.is_sharp) if sizes.only is None else str(sizes.only):
        return f"{name} is {words}"
    return f"{name} has certain values"


def _range(condition: Condition, window: Window) -> str:
    ends = sorted(one * (window.sign or 1) for one in window[:2])
    span = f"at {ends[0]:.5g}" if ends[0] == ends[1] else f"from {ends[0]:.5g} to {ends[1]:.5g}"
    what = "values" if window.sign else "magnitudes"
    tensor = condition.axis.name.rpartition(".")[0]
    return f"In one trial, it failed on the {what} of {tensor} {span}, and passed without those."


def _what(failure: Failure, flaky: bool) -> str:
    name, _, _ = failure.note.partition(" at ")
    if isinstance(failure.error, EndedError):
        by_chance = " in some runs and not in others" * (failure.kind == "unrepeatable")
        is_unbuilt = failure.error.is_build and failure.error.kind != REFUSED
        return ("does not build" if is_unbuilt else _ENDINGS[failure.error.kind]) + by_chance
    if failure.kind == "unrepeatable" and failure.error:
        return f"raises {type(failure.error).__name__} in some runs and not in others"
    if flaky:
        return "is wrong in some runs and right in others"
    return {
        "mismatch": "is wrong",
        "unwritten": "leaves memory unwritten that its result comes from",
        "read_outside": "reads outside an input",
        "wrote_outside": f"writes outside {name}",
        "changed_input": f"changes its input {name}",
        "stale": "is wrong when it gets the same tensors again, with new values",
        "wrong_dtype": f"returns {failure.note}",
        "unrepeatable": "gives other bits from run to run",
        "batch_dependent": "gives a row other bits in another batch",
        "raised": f"raises {type(failure.error).__name__}",
    }[failure.kind]


def _headline(subject: str, conditions: Sequence[Condition]) -> list[str]:
    clauses = [_clauses(one) for one in conditions]
    when = joined([when for when, _ in clauses])
    if len(clauses) == 1:
        return [f"{subject} when {when}" + (f": it {clauses[0][1]}." if clauses[0][1] else ".")]
    lines = [
        f"  As {one.axis.name} varies, it {evidence}."
        for one, (_, evidence) in zip(conditions, clauses)
        if evidence
    ]
    return [f"{subject} when {when}.", *lines]


def _shown(trial: Trial) -> list[tuple[Axis, Any]]:
    """Its draws, but for the autotuners that have their first config."""
    drawn = trial.drawn.values()
    return [(axis, pick) for axis, pick in drawn if pick or not axis.name.endswith(tuners.SUFFIX)]


def _ordinary(plain: Trial, needed: Sequence[str]) -> str:
    """The draws that the failure does not need to be unusual."""
    rest = [(axis, pick) for axis, pick in _shown(plain) if axis.name not in needed]
    parts = [
        f"{axis.name}={axis.shown(pick)!r}" for axis, pick in rest if axis.kind in (SIZE, CHOICE)
    ]
    kinds = [kind for kind in (VALUES, LAYOUT) if any(axis.kind == kind for axis, _ in rest)]
    others = any(plain.drawn[name][0].kind in kinds for name in needed)
    if kinds:
        words = joined([{VALUES: "values", LAYOUT: "layouts"}[kind] for kind in kinds])
        parts.append(f"{'otherwise ' * others}ordinary {words}")
    return ", ".join(parts)


def _outputs(failure: Failure) -> str:
    if failure.kind == "wrote_outside" and not failure.error:
        return f"It wrote to {failure.note}."
    if failure.kind == "wrong_dtype":
        return "If that cast is meant, state it with a reference that ends in .to(dtype)."
    if failure.kind == "batch_dependent":
        return f"The report holds {failure.note} against the whole batch."
    results = failure.judged.report.results if failure.judged else ()
    if len(results) < 2:
        return ""
    clauses = []
    for word, passed in (("wrong", False), ("right", True)):
        names = [one.output for one in results if (one.verdict == api.VERDICT_PASS) == passed]
        names = [name if name.startswith("output ") else f"the {name}" for name in names]
        if names:
            clauses.append(f"{joined(names)} {'is' if len(names) == 1 else 'are'} {word}")
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def input_of(trial: Trial) -> str:
    drawn = _shown(trial)
    parts = [
        f"{axis.name}={axis.shown(pick)!r}" for axis, pick in drawn if axis.kind in (SIZE, CHOICE)
    ]
    tensors = [f"{name} is {described(one)}" for name, one in trial.arguments.own.items()]
    parts += [
        f"{axis.name}={axis.shown(pick)}"
        for axis, pick in drawn
        if axis.kind in (VALUES, LAYOUT, GRADIENT_NEED) and pick != axis.ordinary
    ]
    return "; ".join(filter(None, (", ".join(parts), ", ".join(tensors))))


def finding_of(name: str, found: Found, why: Explanation) -> str:
    """When it fails, and on which input."""
    trial, failure = found
    subject, conditions = f"{name} {_what(failure, why.flaky)}", why.conditions
    if why.huge_size:
        return (
            f"{subject} when {why.huge_size} makes a tensor of over 2^31 elements.\n"
            f"Likely cause: {OFFSETS}.\nThe input that was repeated: {input_of(trial)}."
        )
    ordinary = _ordinary(why.plain, why.needs()) if why.plain and not why.unsettled else ""
    if conditions:
        lines = _headline(subject, conditions)
        lines += [_range(one, one.window) for one in conditions if one.window]
        lines.append(ordinary and f"Nothing else need be unusual: those trials had {ordinary}.")
    elif ordinary and failure.kind != "stale":
        lines = [f"{subject}, and needs nothing unusual: {ordinary}."]
    else:
        lines = [f"{subject}{' on the example itself' * is_example(trial)}."]
    lines += [
        *(f"It passes when {_among(one.axis, one.passes)}." for one in why.spared),
        _outputs(failure),
        failure.note if failure.kind == "mismatch" else "",
        *(() if why.flaky else advice(found, conditions)),
        *(guesses.lines(why.guesses, why.plain or trial, conditions) if why.guesses else ()),
        why.note,
        "It was not found out which other draws of the input below matter." * bool(why.unsettled),
        f"The {'smallest failing input that was found' if why.plain else 'input'}: "
        f"{input_of(trial)}.",
    ]
    return "\n".join(filter(None, lines))


def condition_of(name: str, found: Found, scope: Scope, flaky: bool = False) -> str:
    """The finding in one line, with no evidence. `found` lies within the scope."""
    drawn, whens = found.trial.drawn, []
    for clause in scope.clauses:
        if clause.name == huge.KEY:
            whens.append(f"{found.trial.huge_size} makes a tensor of over 2^31 elements")
        elif not clause.is_proven or clause.name not in drawn:
            continue
        elif (axis := drawn[clause.name][0]).kind == SIZE:
            whens.append(_size_words(axis.name, Sizes.of(clause.terms)))
        elif axis.kind != CALL:
            whens.append(_among(axis, [one for one in axis.options if clause.has(one, drawn)]))
    subject = f"{name} {_what(found.failure, flaky)}"
    results = found.failure.judged.report.results if found.failure.judged else ()
    if found.failure.kind == "mismatch" and len(scope.fault.outputs) < len(results):
        subject += f" in its {joined(sorted(scope.fault.outputs))}"
    if found.failure.note == BY_POLICY:
        return f"{subject} under the server's policy"
    if scope.clauses and not whens and not all(one.is_proven for one in scope.clauses):
        return f"{subject} on the input {input_of(found.trial)}"
    return f"{subject} when {joined(whens)}" if whens else subject


def detail_of(error: BaseException | None) -> str:
    if isinstance(error, EndedError):
        return str(error)
    return "".join(traceback.format_exception_only(type(error), error))


def message(finding: str, failure: Failure, replay: str) -> str:
    if failure.error is not None:
        detail = detail_of(failure.error)
    else:
        detail = str(failure.judged.report) if failure.judged else ""
    return f'{finding}\nRepeat with replay="{replay}"\n\n{detail}'.rstrip()
