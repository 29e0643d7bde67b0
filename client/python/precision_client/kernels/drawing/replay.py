"""The text that repeats a trial: its draws and its seed, as in a URL's query."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus

from ...errors import InputError
from ..words import some
from .option_names import names_of
from .recipe import CHOICE, SIZE, Axis, Drawn, Recipe

_SEED, _SEARCH, _SCOPE, _KEY = "@seed", "@search", "@when", "@key"
# Release 3 gave a choice's position, so a whole number must say that it is the option itself.
_BY, _VALUE = "@by", "value"


def text_of(drawn: Drawn, seed: int, unmet: Container[str] = ()) -> str:
    """It names every size and every choice but those `unmet`, and each other unusual draw."""
    named = {
        name: axis.named(pick)
        for name, (axis, pick) in drawn.items()
        if pick != axis.ordinary or (axis.kind in (SIZE, CHOICE) and name not in unmet)
    }
    if any(one.isdigit() and drawn[name][0].kind == CHOICE for name, one in named.items()):
        named[_BY] = _VALUE
    pairs = (*named.items(), (_SEED, str(seed)))
    return "&".join(f"{quote_plus(key, '@:[]')}={quote_plus(one, '@:[],=')}" for key, one in pairs)


def of_search(trial: str, search: int, scope: str = "", key: str = "") -> str:
    """A trial's text, and the search's number in its test.

    A finding adds what `known` accepts beside it, and its key if the scope has since changed.
    """
    more = {_SEARCH: search if search > 1 else "", _KEY: key, _SCOPE: scope}
    return "&".join((trial, *(f"{name}={one}" for name, one in more.items() if one)))


class Replay(NamedTuple):
    text: str
    recipe: Recipe  # Its picks are still text.
    scope: str
    key: str
    search: int
    is_by_value: bool

    @staticmethod
    def parse(text: str) -> Replay:
        if not isinstance(text, str):
            raise InputError(f"a replay is the text that a finding gives, and not {text!r}")
        parts = (one.partition("=") for one in text.strip().split("&"))
        raw = {unquote_plus(name): value for name, _, value in parts}
        seed, search = raw.pop(_SEED, ""), raw.pop(_SEARCH, "1")
        scope, key, by = (raw.pop(name, "") for name in (_SCOPE, _KEY, _BY))
        if not (_is_count(seed) and _is_count(search)):
            raise InputError(f"replay={text!r} is not from a finding; copy the whole of its text")
        picks = {name: unquote_plus(one) for name, one in raw.items()}
        return Replay(text, Recipe(picks, int(seed)), scope, key, int(search), by == _VALUE)

    def require_followed(self, drawn: Drawn) -> None:
        """Raises InputError unless `drawn`, which was made from it, is the trial that it names."""
        for name, wanted in self.recipe.picks.items():
            why = self._misfit(*drawn[name], wanted) if name in drawn else "inputs does not draw it"
            if why:
                raise InputError(
                    f'replay="{self.text}" cannot be followed: it has {name}={wanted}, and {why}'
                )

    def _misfit(self, axis: Axis, pick: object, wanted: str) -> str:
        may_be_position = axis.kind == CHOICE and _is_count(wanted) and not self.is_by_value
        if may_be_position and int(wanted) < len(axis.options) and int(wanted) != pick:
            return (
                f"that may be a position. If so, write {axis.name}={axis.named(int(wanted))}. "
                f"Add &{_BY}={_VALUE} after a whole number that is the option itself"
            )
        if axis.named(pick) == wanted:
            return ""
        if axis.kind == SIZE:
            first, last = axis.options[0], axis.options[-1]
            steps = f" in steps of {axis.options[1] - first}" if last > first else ""
            return f"it now goes from {first} to {last}{steps.removesuffix(' in steps of 1')}"
        options = names_of(axis.labels) if axis.kind == CHOICE else axis.options
        return f"it can now be only {some(options, 'or', most=12)}"


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= len(str(2**64))
