"""What a caller says of a Python kernel that is to run in a process of its own."""

from __future__ import annotations

import importlib
import importlib.util
import operator
import os
import sys
from collections.abc import Sequence
from typing import Any

from ...errors import InputError


class Target:
    """`file.py:name` or `package.module:name`."""

    def __init__(self, text: str) -> None:
        self.place, _, self.name = text.rpartition(":")
        if not self.place or not all(map(str.isidentifier, self.name.split("."))):
            raise InputError(f'"{text}" must be FILE.py:NAME or MODULE:NAME')
        self._is_file = self.place.endswith(".py")
        if self._is_file and not os.path.isfile(self.place):
            raise InputError(f'there is no file "{self.place}"')
        self._path = os.path.abspath(self.place)

    def module(self) -> Any:
        """A file is run once, and may import its neighbours, as a script may."""
        if not self._is_file:
            return importlib.import_module(self.place)
        folder, name = os.path.split(self._path.removesuffix(".py"))
        while name in sys.modules and getattr(sys.modules[name], "__file__", "") != self._path:
            name += "_"
        if name not in sys.modules:
            spec: Any = importlib.util.spec_from_file_location(name, self._path)
            sys.path.insert(0, folder)
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        return sys.modules[name]

    def within(self, module: Any) -> Any:
        try:
            return operator.attrgetter(self.name)(module)
        except AttributeError:
            raise InputError(f'{self.place} has nothing named "{self.name}"') from None


def constructed(maker: Any, arguments: Sequence[Any], device: object) -> Any:
    """From one seed, so that two modules which are built alike have the same weights."""
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    made = maker(*arguments)
    return made.to(device) if device and hasattr(made, "to") else made


class Worker:
    """A Python kernel that is imported and run in another process, so that it may crash or hang.

    `target` is "file.py:name" or "package.module:name". With `arguments`, it names a class, which
    is called with those to make the kernel. One call may take `timeout` seconds. This contains
    mistakes, and is no sandbox.
    """

    def __init__(
        self, target: str, *, arguments: Sequence[Any] | None = None, timeout: float = 600
    ) -> None:
        self.target, self.arguments, self.timeout = Target(target), arguments, timeout
        self.__name__ = self.target.name
        if not timeout > 0:
            raise InputError("timeout must be over 0")
