"""A command with places for a trial's draws. No shell sees it, so a value stays one word."""

from __future__ import annotations

import numbers
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import InputError

BUILD, HERE = "build", "here"
_PLACE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class Folder(str):
    """A path that the search gives, and that may therefore lead anywhere."""

    __slots__ = ()


def name_of(value: Any) -> str:
    """As a program is told it: a dtype by its bare name, and a bool as 1 or 0."""
    if isinstance(value, bool):
        return str(int(value))
    return value.__name__ if isinstance(value, type) else str(value).removeprefix("torch.")


def filled(word: str, values: Mapping[str, Any]) -> str:
    def text(place: re.Match[str]) -> str:
        if (name := place[1]) is None:
            return place[0][0]
        if name not in values:
            known = ", ".join(f"{{{one}}}" for one in values)
            raise InputError(f'"{word}" has {{{name}}}, and there are only {known}')
        value = values[name]
        if isinstance(value, (Folder, numbers.Real)):
            return name_of(value) if isinstance(value, numbers.Real) else value
        said = name_of(value)
        if said.startswith("-") or said in (".", "..") or re.search("[/\0]", said):
            raise InputError(
                f"{{{name}}} is {said!r}, which a program could take for an option or a path. "
                "Draw a plain name, and let the program or a script say what it stands for"
            )
        return said

    return _PLACE.sub(text, word)


class Command:
    def __init__(self, command: str | Sequence[str], what: str) -> None:
        try:
            self._words = shlex.split(command) if isinstance(command, str) else [*map(str, command)]
        except ValueError as error:
            raise InputError(f"{what} cannot be split into words: {error}") from None
        if not self._words:
            raise InputError(f"{what} is empty")
        self._here = Folder(os.getcwd())
        self.name = os.path.basename(self._words[0])
        self.draws = {one[1] for word in self._words for one in _PLACE.finditer(word) if one[1]}

    def words(self, values: Mapping[str, Any]) -> tuple[str, ...]:
        """A relative program is found from the folder that this was made in."""
        first, *rest = (filled(one, {**values, HERE: self._here}) for one in self._words)
        return os.path.join(self._here, first) if "/" in first else first, *rest
