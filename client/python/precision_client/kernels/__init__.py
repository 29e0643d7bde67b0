"""Finds the input that breaks a kernel. NumPy and PyTorch are imported only when it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..judges.client import Client
from .drawing.draw import Draw
from .elsewhere.program import Program
from .elsewhere.worker import Worker
from .findings.outcomes import Coverage, InconclusiveError, KernelError, KnownFinding
from .inferring.example import Example, like
from .options import Options

__all__ = [
    "Coverage",
    "Draw",
    "Example",
    "InconclusiveError",
    "KernelError",
    "KnownFinding",
    "Program",
    "Worker",
    "check_kernel",
    "like",
]


def check_kernel(
    kernel: Callable[..., Any] | Program | Worker,
    reference: Callable[..., Any] | Program,
    inputs: Example | Callable[[Draw], Any] | Sequence[Any],
    *,
    gradients: bool | Iterable[str] = False,
    in_place: Iterable[str] = (),
    deterministic: bool = False,
    batch: Iterable[str] = (),
    skip_values: Iterable[str] = (),
    layouts: Iterable[str] | None = None,
    second_call: bool = True,
    keep_weights: bool | Iterable[str] = False,
    max_elements: int = 1 << 22,
    huge: bool = False,
    trials: int | None = None,
    jobs: int = 1,
    seed: int = 0,
    time_limit: float | None = None,
    replay: str = "",
    known: Iterable[str] = (),
    always: Iterable[str] = (),
    findings: int = 4,
    device: object = None,
    client: Client | None = None,
    standard: str = "roundoff",
    **options: Any,
) -> Coverage:
    """Runs `kernel` on many inputs, and holds each result against `reference` in float64.

    `inputs` is `like(...)` of one call, or makes the arguments from a Draw, or is a tuple of them
    for one trial. A fault of the kernel raises KernelError, with the smallest input that was found
    and what it depends on. A mistake in `inputs` or `reference` raises InputError. So does a search
    that an output of zeros would have passed too: that one is an InconclusiveError.

    Either side may be a PyTorch module. Both then get the same weights, which are inputs under the
    reference's names and are drawn anew, but for those in `keep_weights`. Either may be a Program,
    and `jobs` launches of the kernel's then run at once. A Worker runs a kernel in another process.

    `gradients` also judges those of all the float inputs, or of the ones that it names. The kernel
    may write the inputs in `in_place`. With `deterministic`, two runs must have the same bits, and
    with `batch`, a row's bits must not depend on the other rows along axis 0 of those inputs.
    `layouts` are those of the floats that state none, and of the upstream gradient. Without
    `second_call`, no tensor is used again with new values.

    A size with no bound grows until a tensor would have over `max_elements`. `huge` adds a trial of
    over 2^31. The number of `trials` follows from the draws, unless it is given. `time_limit` is in
    seconds, for the search after its first dozen trials, and again for shrinking. `options` are the
    standard's parameters and the subject, as for Client.check.

    The search goes on until it has so many `findings`. `replay` runs only the trial that one names.
    `known` has the replays of findings that are accepted, with all that are like them, and `always`
    those of trials to run first.
    """
    __tracebackhide__ = True
    from .search import search

    given = Options(
        kernel=kernel,
        reference=reference,
        inputs=inputs,
        gradients=gradients if isinstance(gradients, bool) else _names(gradients),
        in_place=_names(in_place),
        deterministic=deterministic,
        batch=_names(batch),
        skip_values=_names(skip_values),
        layouts=None if layouts is None else _names(layouts),
        second_call=second_call,
        keep_weights=keep_weights if isinstance(keep_weights, bool) else _names(keep_weights),
        max_elements=max_elements,
        huge=huge,
        trials=trials,
        jobs=jobs,
        seed=seed,
        time_limit=time_limit,
        replay=replay,
        known=_names(known),
        always=_names(always),
        findings=findings,
        device=device,
        client=client,
        keywords={"standard": standard, **options},
    )
    outcome = search(given)
    if isinstance(outcome, KernelError):
        raise outcome from outcome.__cause__
    return outcome


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
