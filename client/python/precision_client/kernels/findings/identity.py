"""What a finding is known by from run to run.

Two explanations of one fault seldom agree to the letter. So an earlier finding whose replay still
fails keeps its key and its scope, unless it has plainly spread or narrowed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Container, Sequence
from typing import NamedTuple

from ..drawing.replay import Replay
from ..searching.probe import Seen
from ..searching.scopes import Scope


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


class Identity(NamedTuple):
    scope: Scope
    key: str
    is_old: bool = False

    @staticmethod
    def of(scope: Scope) -> Identity:
        return Identity(scope, _digest(scope.key))

    @staticmethod
    def given(replay: Replay) -> Identity:
        """The replay must have a scope."""
        scope = Scope.parse(replay.scope)
        return Identity(scope, replay.key or _digest(scope.key), is_old=True)

    @property
    def stated_key(self) -> str:
        """A replay needs it only if it does not follow from the scope."""
        return self.key * (self.key != _digest(self.scope.key))


def of_new(
    today: Scope, seen: Seen, earlier: Sequence[Identity], taken: Container[str]
) -> Identity:
    """For a failure that the search met. `taken` are the keys of those that it has already.

    An earlier finding's replay may have passed by luck, or as a part of its fault was mended.
    """
    failing = [at for at in seen.failing if today.holds(at)]
    for one in (one for one in earlier if one.key not in taken):
        if today.is_like(one.scope) and one.scope.is_like(today):
            return one._replace(scope=today)
        is_plain = (today.is_exact and one.scope.is_exact) or not one.scope.clauses
        is_part = today.fault.is_within(one.scope.fault) and all(map(one.scope.holds, failing))
        if is_plain and is_part and failing:
            return one._replace(scope=today)
    identity = Identity.of(today)
    # A fault that had narrowed has kept the key of the scope to which it has now gone back.
    holder = next((one for one in earlier if one.key == identity.key), None)
    if holder and holder.scope.key != today.key:
        return identity._replace(key=_digest(today.key + holder.scope.key))
    return identity


def of_old(today: Scope, seen: Seen, old: Identity, earlier: Sequence[Identity]) -> Identity | None:
    """For the failure of `old`'s own replay. None if it has spread, and so is a new finding."""
    if not (today.is_exact and old.scope.is_exact) or today.key == old.scope.key:
        return old
    alike = [one.scope for one in earlier if one.scope.fault.kind == today.fault.kind]
    if any(today.holds(at) and not any(one.holds(at) for one in alike) for at in seen.failing):
        return None
    has_narrowed = any(old.scope.holds(at) and not today.holds(at) for at in seen.passing)
    return old._replace(scope=today) if has_narrowed else old
