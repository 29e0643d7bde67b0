"""What a whole test suite can ask of the drop-in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..environment import any_is_set, variable
from ..report import Report

VARIABLES = {
    "standard": "PRECISION_DROP_IN_STANDARD",
    "ignore_tolerances": "PRECISION_DROP_IN_IGNORE_TOLERANCES",
    "audit": "PRECISION_DROP_IN_AUDIT",
}
_NAMES = frozenset(name.encode() for name in VARIABLES.values())


class UnderTest(NamedTuple):
    """What the pytest plugin does for the test that is running."""

    check: Callable[..., Report]  # Under that test's name.
    in_process: Callable[[], bool]
    note_pass: Callable[[float | None], None]  # Of one that `check` has not seen.


@dataclass
class Switches:
    # The pytest plugin puts its options here, and they go before the variables.
    given: dict[str, str] = field(default_factory=dict)
    under_test: list[UnderTest] = field(default_factory=list)

    def text(self, name: str) -> str:
        return self.given.get(name) or (variable(VARIABLES[name]) or "").strip()

    def any(self) -> bool:
        return any(self.given.values()) or any_is_set(_NAMES)

    def is_on(self, name: str) -> bool:
        return self.text(name).lower() not in ("", "0", "false")


switches = Switches()
