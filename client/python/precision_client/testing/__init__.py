"""`assert_close` with the signature, defaults and verdicts of PyTorch's, and our report."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, Optional

from ..environment import variable
from ..errors import Message, require_pass, warn_if_blind, worded
from ..judges import alike
from ..judges.client import Client
from ..report import Report
from ..request.outputs import MOST_OUTPUTS
from ..request.settings import Exactly, criteria_alone
from ..request.tensors import valid_text
from . import audit
from .pairs import EXACT, Differ, Pair, Rules, pairs_of, plain_tolerances
from .switches import UnderTest, switches

__all__ = ["assert_close"]

_PYTORCH = "torch"
_Keywords = dict[str, Any]
# The keywords for a pair that has these default tolerances.
_CriteriaOf = Callable[[Optional[tuple[float, float]]], _Keywords]


@functools.lru_cache(4)
def _outside_a_test(server: str | None) -> UnderTest:
    client = Client(server)
    return UnderTest(client.check, lambda: client.in_process, lambda _: None)


def _checks() -> UnderTest:
    under_test = switches.under_test
    return under_test[-1] if under_test else _outside_a_test(variable("PRECISION_SERVER"))


def _require(
    pairs: Sequence[Pair], criteria_of: _CriteriaOf, options: _Keywords, msg: Message
) -> None:
    """Asks for a report only if there is something to say, or a server to keep it."""
    __tracebackhide__ = True
    checks, verdict = _checks(), None
    if checks.in_process():
        criteria = {
            tolerances: criteria_alone(criteria_of(tolerances) | options)
            for tolerances in {pair.tolerances for pair in pairs}
        }
        verdict = alike.judge(
            [(criteria[one.tolerances], one.actual, one.expected) for one in pairs]
        )
    if not (verdict and verdict.is_clean):
        _conclude(_check(pairs, criteria_of, {"verdict_only": not verdict} | options), msg)
    else:
        checks.note_pass(verdict.tolerance_used)


def _check(pairs: Sequence[Pair], criteria_of: _CriteriaOf, options: _Keywords) -> Report:
    check, first = _checks().check, pairs[0]
    if len(pairs) == 1 and not first.name:
        return check(first.actual, first.expected, **criteria_of(first.tolerances) | options)
    named = {valid_text(pair.name): pair for pair in pairs}
    if len(named) < len(pairs) or "" in named:  # Keys such as 1 and "1" have one name.
        named = {valid_text(f"{pair.name}#{place}"): pair for place, pair in enumerate(pairs)}
    # Indices are not the rule, so that the other keywords go to the values.
    usual = next((pair.tolerances for pair in pairs if pair.tolerances), None)
    criteria = criteria_of(usual)
    own = {
        Exactly(name): other
        for name, pair in named.items()
        if pair.tolerances != usual and (other := criteria_of(pair.tolerances)) != criteria
    }
    if own:
        options = options | {"criteria": own | (options.get("criteria") or {})}
    actual = {name: pair.actual for name, pair in named.items()}
    return check(
        actual, {name: pair.expected for name, pair in named.items()}, **criteria | options
    )


def _as_pytorch(
    stated: tuple[float, float] | None, equal_nan: bool, default: tuple[float, float] | None
) -> dict[str, Any]:
    rtol, atol = EXACT if default is None else stated or default
    return {
        "standard": _PYTORCH,
        "rtol": sys.float_info.max if rtol == math.inf else rtol,
        "atol": sys.float_info.max if atol == math.inf else atol,
        "equal_nan": equal_nan,
        "same_dtype": False,
    }


def _standard_for(rtol: float | None, atol: float | None) -> str:
    """What the suite has chosen. An assertion of equality stays one."""
    standard = switches.text("standard")
    if not standard or (rtol is None and atol is None):
        return standard
    return standard if (rtol or atol) and switches.is_on("ignore_tolerances") else ""


def _conclude(report: Report, msg: Message) -> None:
    __tracebackhide__ = True
    if not report.passed:
        require_pass(report, msg)
    if not switches.under_test and report.warnings:
        warn_if_blind(report)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: Message = None,
    **options: Any,
) -> None:
    """As torch.testing.assert_close. It judges on $PRECISION_SERVER, or else in this process.

    `options` are those of Client.check, such as `standard`, `baseline`, `mask` and `op`.
    """
    __tracebackhide__ = True
    usual = not (options or check_stride or switches.any()) and (rtol is None) == (atol is None)
    # Two plain tensors need nothing that follows, which takes as long as their check.
    if usual and (default := plain_tolerances(actual, expected)):
        given = None if rtol is None or atol is None else (rtol, atol)
        keywords = _as_pytorch(given, equal_nan, default)
        _require([Pair("", actual, expected, default)], lambda _: keywords, options, msg)
        return
    standard = options.pop("standard", None) or (
        "" if options.get("op_type") in (None, "") else "op_type"
    )
    if not standard and (standard := _standard_for(rtol, atol)):
        rtol = atol = None
    as_pytorch = not standard or standard == _PYTORCH
    if as_pytorch and (rtol is None) != (atol is None):
        raise ValueError("give both rtol and atol, or neither")
    stated = None if rtol is None or atol is None else (rtol, atol)
    checks = allow_subclasses, check_device, check_dtype, check_layout, check_stride
    try:
        pairs = pairs_of(actual, expected, "", Rules(*checks, as_pytorch, rtol or 0, atol or 0))
    except Differ as error:
        raise AssertionError(worded(str(error), msg)) from None

    criteria_of: Callable[..., dict[str, Any]] = functools.partial(_as_pytorch, stated, equal_nan)
    if not as_pytorch:
        # Some standards have no equal_nan, and in only one is it on unless it is given.
        nans = equal_nan if equal_nan or standard == "relative" else None
        asked = {"standard": standard, "rtol": rtol, "atol": atol, "equal_nan": nans}
        chosen = {name: value for name, value in asked.items() if value is not None}
        exact = _as_pytorch(None, equal_nan, None)
        criteria_of = lambda default: exact if default is None else chosen  # noqa: E731
    for first in range(0, len(pairs), MOST_OUTPUTS):
        some = pairs[first : first + MOST_OUTPUTS]
        if as_pytorch and switches.is_on("audit"):
            report = _check(some, criteria_of, options)
            _conclude(report, msg)
            _audit(report, some, stated, equal_nan, options)
        else:
            _require(some, criteria_of, options, msg)


def _audit(
    report: Report,
    pairs: Sequence[Pair],
    stated: tuple[float, float] | None,
    equal_nan: bool,
    options: dict[str, Any],
) -> None:
    default = max(pair.tolerances or EXACT for pair in pairs)

    def check_with(rtol: float, atol: float) -> Report:
        criteria_of = functools.partial(_as_pytorch, (rtol, atol), equal_nan)
        return _check(pairs, criteria_of, options | {"recorded": False})

    if (tolerances := stated or default) != EXACT:
        most = sys.float_info.max
        audit.observe(
            report, (min(tolerances[0], most), min(tolerances[1], most)), default, check_with
        )
