"""Finds the assertions that are too loose to catch a bug, and the tolerances that would do."""

from __future__ import annotations

import atexit
import math
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..errors import is_ours
from ..report import Report, printable

# A suggested tolerance has this many times the room that today's errors need.
_MARGIN = 3
_TENFOLD = 0.1


class Observation(NamedTuple):
    """Of one call that passed."""

    site: str
    zeros_pass: bool
    used: float
    # Whether the tolerance is looser than PyTorch's default, and than the errors need.
    slack: bool
    # What would do. With `hopeless`, zeros would pass that too.
    rtol: float
    atol: float
    hopeless: bool


# Those that no one has reported yet.
observations: list[Observation] = []


def _rounded_up(number: float) -> float:
    if number == 0:
        return 0
    power = math.floor(math.log10(number))
    return float(f"{math.ceil(number / 10.0**power - 1e-9)}e{power}")


def _site() -> str:
    """The line of the test, which may have called a helper of its suite."""
    stack = traceback.walk_stack(sys._getframe())
    outside = [at for at in stack if not is_ours(at[0])]
    frame, line = next(
        (at for at in outside if at[0].f_code.co_name.startswith("test")), outside[0]
    )
    return f"{os.path.relpath(frame.f_code.co_filename)}:{line}"


def _zeros_pass(report: Report) -> bool:
    rules = (one.rule for result in report.results for one in result.findings)
    return "zeros_would_pass" in rules


def observe(
    report: Report,
    stated: tuple[float, float],
    default: tuple[float, float],
    check_with: Callable[[float, float], Report],
) -> None:
    """`stated` and `default` are an rtol and an atol, and `check_with` repeats the check."""
    used, zeros_pass = report.tolerance_used or 0, _zeros_pass(report)
    largest = max(result.actual.max_abs_error for result in report.results)
    rtol = min(stated[0], max(_rounded_up(_MARGIN * used * stated[0]), default[0]))
    atol = min(stated[1], _rounded_up(_MARGIN * min(used * stated[1], largest)))
    floored = max(atol, min(stated[1], default[1]))
    if not _zeros_pass(check_with(rtol, floored)):
        atol = floored
    hopeless = zeros_pass and atol != floored and _zeros_pass(check_with(rtol, atol))
    hopeless = hopeless or (zeros_pass and (rtol, atol) == stated)
    slack = used < _TENFOLD and (stated[0] > _MARGIN * rtol or stated[1] > _MARGIN * floored)
    observations.append(Observation(_site(), zeros_pass, used, slack, rtol, atol, hopeless))


def summary(seen: Iterable[Observation]) -> list[str]:
    """One line for each assertion that is too loose, the worst first, and a total."""
    by_site: dict[str, list[Observation]] = {}
    for one in seen:
        by_site.setdefault(one.site, []).append(one)
    blind, slack = [], []
    for site, calls in sorted(by_site.items()):
        rtol, atol = max(one.rtol for one in calls), max(one.atol for one in calls)
        advice = f"rtol={rtol:g}, atol={atol:g} would do"
        if zeros := [one for one in calls if one.zeros_pass]:
            if any(one.hopeless for one in zeros):
                advice = "the errors are as large as the expected values, so no tolerance would do"
            elif any(one.atol < atol for one in zeros):
                advice = 'its calls differ too much in size for one atol; use standard="roundoff"'
            blind.append(f"{printable(site)}: zeros would pass; {advice}")
        elif all(one.slack for one in calls):
            used = max(one.used for one in calls)
            room = f"{1 / used:.2g} times the error would pass" if used else "it has no error"
            slack.append(f"{printable(site)}: {room}; {advice}")
    total = (
        f"of {len(by_site)} assertions, {len(blind)} would pass zeros, and {len(slack)} more "
        "would pass ten times their error"
    )
    return [*blind, *slack, total] if by_site else []


@atexit.register
def _report() -> None:
    for line in summary(observations):
        print(f"precision: {line}", file=sys.stderr)
