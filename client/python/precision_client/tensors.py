"""From whatever a caller passes as one tensor to its message and its bytes."""

from __future__ import annotations

import mmap
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .arrays import PIECE_BYTES, Array, cut
from .errors import InputError, file_error
from .folders import list_files
from .torch_arrays import as_array
from .v1 import precision_pb2 as api

# Gives a tensor's bytes afresh. Each piece is valid for as long as it is referred to.
Pieces = Callable[[], Iterator["bytes | memoryview"]]


@dataclass
class ArrayPieces:
    """The Pieces of an array: a .npy header, then the elements."""

    header: bytes
    array: Array

    def __call__(self) -> Iterator[bytes | memoryview]:
        yield self.header
        for piece in self.array.pieces():
            yield from cut(piece)


class Declaration(NamedTuple):
    """What the caller says of a tensor, beyond what it says of itself."""

    dtype: object = None
    shape: Sequence[int] | None = None
    format: str = ""
    key: str = ""
    scaling: api.Scaling | None = None


def valid_text(text: str) -> str:
    """Protobuf refuses the lone surrogates by which Python holds a path that is not UTF-8."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def name_of(value: object) -> str:
    """Of a dtype or an op type, given as text, a number, a type or a member of an enum."""
    if value is None:
        return ""
    return valid_text(str(getattr(value, "name", None) or getattr(value, "__name__", value)))


def describe(value: object, told: Declaration, tensor: api.Tensor, by_path: bool) -> Pieces | None:
    """Fills in `tensor`, and returns its bytes if they are to be streamed.

    A value that cannot be read is marked unavailable, so that the server counts the error.
    """
    tensor.dtype = name_of(told.dtype)
    if told.scaling is not None:
        tensor.scaling.CopyFrom(told.scaling)
    if told.shape is not None:
        tensor.shape.SetInParent()
        tensor.shape.dims.extend(told.shape)
    try:
        if isinstance(value, InputError):  # Why there is no tensor.
            raise value
        if isinstance(value, (str, os.PathLike)):
            tensor.format, tensor.key = told.format, told.key
            path = os.path.join(os.getcwd(), os.fsdecode(value))
            if os.path.basename(path) == "dump.json":  # msprobe's, which stands for its folder.
                path = os.path.dirname(path)
            describe_path = _describe_folder if os.path.isdir(path) else _describe_file
            return describe_path(path, tensor, by_path)
        if _is_plain_bytes(value):
            view = memoryview(value)  # type: ignore[arg-type]
            tensor.format, tensor.key, tensor.streamed_bytes = told.format, told.key, view.nbytes
            return lambda: cut(view)
        return _describe_array(value, tensor)
    except InputError as error:
        tensor.unavailable = valid_text(str(error))
        return None


def _is_plain_bytes(value: object) -> bool:
    whole = value.obj if isinstance(value, memoryview) and value.format == "B" else value
    return isinstance(whole, (bytes, bytearray, mmap.mmap))


def _describe_array(value: object, tensor: api.Tensor) -> Pieces:
    array = as_array(value)
    if array is None:
        raise InputError(f"a {type(value).__name__} is not an array, a buffer or a path")
    header = array.npy_header()
    tensor.dtype = tensor.dtype or array.dtype
    tensor.format, tensor.streamed_bytes = "npy", len(header) + array.size
    tensor.file_id = array.identity if array.size else ""

    return ArrayPieces(header, array)


def _version(info: os.stat_result) -> tuple[int, ...]:
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns


def _describe_folder(path: str, tensor: api.Tensor, by_path: bool) -> Pieces | None:
    tensor.origin, tensor.file_id = valid_text(path), valid_text(os.path.realpath(path))
    tensor.folder.SetInParent()
    try:
        names = list_files(path)
    except OSError as error:
        raise file_error(error) from error
    if by_path and valid_text(path) == path:
        tensor.path = path
        tensor.folder.files.extend(api.Folder.File(name=os.fsencode(name)) for name in names)
        return None
    members = []
    for name in names:
        member = api.Tensor()
        try:
            members.append(_describe_file(os.path.join(path, name), member, by_path=False))
        except InputError as error:
            raise InputError(f"{name}: {error}", error.code) from error
        tensor.folder.files.add(name=os.fsencode(name), size=member.streamed_bytes)
    tensor.streamed_bytes = sum(file.size for file in tensor.folder.files)
    return lambda: (piece for pieces in members if pieces for piece in pieces())


def _describe_file(path: str, tensor: api.Tensor, by_path: bool) -> Pieces | None:
    # A path that is not UTF-8 cannot be put in a message, so that file's bytes go instead.
    if by_path and valid_text(path) == path:
        tensor.path = path
        return None
    tensor.origin = valid_text(path)
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            raise InputError("it is not a regular file")
        os.close(os.open(path, os.O_RDONLY))
    except OSError as error:
        raise file_error(error) from error
    tensor.streamed_bytes, tensor.file_id = info.st_size, f"{info.st_dev}:{info.st_ino}"

    def pieces() -> Iterator[bytes]:
        try:
            with open(path, "rb") as file:
                for left in range(info.st_size, 0, -PIECE_BYTES):
                    piece = file.read(min(left, PIECE_BYTES))
                    # With the last piece the server could judge, so look before each is sent.
                    if _version(os.stat(path)) != _version(info):
                        raise InputError(f"{path}: the file changed while it was read", "ABORTED")
                    yield piece
        except OSError as error:
            raise file_error(error, f"{path}: ") from error

    return pieces
