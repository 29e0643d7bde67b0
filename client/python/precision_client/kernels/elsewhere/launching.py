"""One launch of a program: its build, its folder, its exit status and its files."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from ..libraries import Tensor
from ..runners.runner import REFUSED, EndedError, Outputs, Unreachable
from . import tensor_files
from .commands import BUILD, Folder
from .processes import Nursery, ending
from .program import Program

_BUILD = "Its build"
_REFUSES = 77
# sysexits.h's "temporary failure", and ssh's own.
_UNREACHABLE = (75, 255)
_PAUSES = (0.1, 0.5, 2, 5, 10)


class Awaited(NamedTuple):
    """An output's file."""

    path: str
    like: Tensor
    shape: Sequence[int]


class Launch(NamedTuple):
    values: Mapping[str, Any]  # Of the draws that its commands have.
    inputs: Mapping[str, bytes]  # By their files.
    outputs: Mapping[str, Awaited]


class Launcher:
    """Several threads may launch at once."""

    def __init__(self, program: Program, nursery: Nursery) -> None:
        self._program, self._nursery = program, nursery
        self._lock = threading.Lock()
        self.builds: dict[Sequence[str], Future[Folder]] = {}

    def launch(self, launch: Launch) -> Outputs:
        """Raises EndedError for a fault of the program's, and Unreachable for one of its device."""
        words = self._program.command.words({**launch.values, BUILD: self._built(launch.values)})
        folder = self._run(words, launch, "It")
        try:
            return {
                name: tensor_files.read(folder, *awaited)
                for name, awaited in launch.outputs.items()
            }
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _built(self, values: Mapping[str, Any]) -> Folder:
        if self._program.build is None:
            return Folder()
        words, own = self._program.build.words(values), Future[Folder]()
        with self._lock:
            build = self.builds.setdefault(words, own)
        if build is own:
            try:
                own.set_result(Folder(self._run(words, Launch({}, {}, {}), _BUILD)))
            except BaseException as error:
                own.set_exception(error)
        return build.result()

    def _run(self, words: Sequence[str], launch: Launch, who: str) -> Path:
        """Gives its folder. Each try has a fresh one, so that no earlier output is read."""
        timeout = self._program.timeout
        for pause in (0, *_PAUSES):
            self._nursery.closed.wait(pause)
            with contextlib.ExitStack() as unless_right:
                folder = Path(tempfile.mkdtemp(dir=self._nursery.folder))
                unless_right.callback(shutil.rmtree, folder, ignore_errors=True)
                for one in launch.outputs.values():
                    (folder / one.path).parent.mkdir(parents=True, exist_ok=True)
                for path, data in launch.inputs.items():
                    tensor_files.write(folder, path, data)
                running = self._nursery.start(words, str(folder))
                if (status := running.end(timeout)) == 0:
                    unless_right.pop_all()
                    return folder
            if status is None:
                raise EndedError("hung", running.quoted(f"{who} did not end in {timeout:g} s"))
            if status not in _UNREACHABLE:
                kind = REFUSED if status == _REFUSES else "crashed"
                raise EndedError(kind, running.quoted(f"{who} {ending(status)}"), who == _BUILD)
        said = f"{self._program.__name__} did not reach its device in {len(_PAUSES) + 1} tries"
        raise Unreachable(running.quoted(f"{said}, and {ending(status or 0)}"))
