"""What a caller says of a kernel that is a program."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ...errors import InputError
from ..options import ReadsFiles
from .commands import BUILD, Command, filled, name_of


def _within_the_folder(path: str | os.PathLike[str]) -> str:
    own = PurePosixPath(path)
    if own.is_absolute() or ".." in own.parts or not own.name or "\0" in str(own):
        raise InputError(f'"{path}" must be the name of a file within the trial\'s folder')
    return str(own)


class OutputFile(NamedTuple):
    path: str
    dtype: str = ""
    shape: Sequence[Any] | None = None

    def extents(self, values: Mapping[str, Any]) -> tuple[int, ...]:
        texts = [filled(str(one), values) for one in self.shape or ()]
        if not all(map(str.isdecimal, texts)):
            raise InputError(f'the shape of "{self.path}" is {texts}, and must be whole numbers')
        return tuple(map(int, texts))


def _output_file(path: str, stated: Any) -> OutputFile:
    dtype, shape = stated if isinstance(stated, (tuple, list)) else (stated, None)
    if isinstance(shape, str):
        shape = [one.strip() for one in shape.split(",") if one.strip()]
    return OutputFile(_within_the_folder(path), name_of(dtype) if dtype else "", shape)


class Files:
    """Where the tensors of a trial lie in its folder."""

    def __init__(
        self, inputs: Mapping[str, str], outputs: Sequence[str] | Mapping[str, Any]
    ) -> None:
        if not isinstance(inputs, Mapping):
            raise InputError('inputs must give the file of each tensor, as in {"x": "input/x.bin"}')
        self.inputs = {name: _within_the_folder(path) for name, path in inputs.items()}
        outputs = [outputs] if isinstance(outputs, str) else outputs
        stated = outputs if isinstance(outputs, Mapping) else dict.fromkeys(outputs)
        self.outputs = [_output_file(*one) for one in stated.items()]
        paths = [*self.inputs.values()], [one.path for one in self.outputs]
        for some in paths:
            if twice := [one for one in some if some.count(one) > 1]:
                raise InputError(f'two tensors have the file "{twice[0]}"')
        folders = {str(up) for some in paths for one in some for up in PurePosixPath(one).parents}
        if both := folders & {*paths[0], *paths[1]}:
            raise InputError(f'"{min(both)}" is both a file and a folder')


class Program(ReadsFiles):
    """A kernel, or a reference, that reads its inputs from files and writes its outputs to others.

    `command` runs in a fresh folder for each trial, with no shell. `{name}` in it stands for a
    draw, and `{here}` for the caller's folder. `inputs` has the file of each tensor. `outputs` are
    files in the order of the reference's results, or a dict that gives each its dtype, or its dtype
    and shape. A file is raw and contiguous, unless its name ends in .npy.

    `build` runs once for each distinct text, in a folder that `command` knows as `{build}`. Either
    may take `timeout` seconds. Exit status 77 refuses the input, and 75 and 255 are tried again.
    """

    def __init__(
        self,
        command: str | Sequence[str],
        inputs: Mapping[str, str],
        outputs: Sequence[str] | Mapping[str, Any],
        *,
        build: str | Sequence[str] | None = None,
        timeout: float = 600,
    ) -> None:
        self.command, self.files = Command(command, "the command"), Files(inputs, outputs)
        self.build = None if build is None else Command(build, "build")
        self.timeout, self.__name__ = timeout, self.command.name
        if not self.files.outputs:
            raise InputError("a program needs at least one output")
        if not timeout > 0:
            raise InputError("timeout must be over 0")
        if self.build is None and BUILD in self.command.draws:
            raise InputError("the command has {build}, and there is no build")


class Export(ReadsFiles):
    """In the place of a kernel, it has the search write its trials to `folder` as cases."""

    def __init__(
        self, folder: str, inputs: Mapping[str, str], outputs: Sequence[str] | Mapping[str, Any]
    ) -> None:
        self.folder, self.__name__ = folder, "the exported cases"
        if bool(inputs) and not outputs:
            raise InputError("name the files of the outputs too, or those of no tensor")
        self.files = Files(inputs, outputs) if outputs else None
