"""From whatever a caller passes as one tensor to its message and its bytes."""

from __future__ import annotations

import functools
import mmap
import os
import re
import stat
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..arrays import as_array, plain_reader
from ..arrays.array import PIECE_BYTES, Array, Form, cut, file_of
from ..errors import InputError, file_error
from ..v1 import precision_pb2 as api
from .folders import list_files
from .inputs import OPERANDS, Kind


class Declaration(NamedTuple):
    """What the caller says of one kind of tensor, beyond what each says of itself."""

    role: api.Role
    message: bytes  # A Tensor with the dtype, the shape and the scaling.
    format: str
    key: str


def declaration_of(kind: Kind, keywords: Mapping[str, Any]) -> Declaration:
    def own(name: str) -> Any:
        return keywords.get(kind.prefix + name)

    tensor = api.Tensor(dtype=name_of(own("dtype")))
    scaling = {
        "block": own("block"),
        "layout": own("scale_layout") or None,
        "packing": own("packing") or None,
        "global_scale": None if own("global_scale") is None else float(own("global_scale")),
    }
    if any(one is not None for one in scaling.values()):
        tensor.scaling.CopyFrom(api.Scaling(**scaling))
    if own("shape") is not None:
        tensor.shape.SetInParent()
        tensor.shape.dims.extend(own("shape"))
    key = keywords["key"] if kind in OPERANDS else ""
    return Declaration(kind.role, tensor.SerializeToString(), keywords["format"], key)


def valid_text(text: str) -> str:
    """Protobuf refuses the lone surrogates by which Python holds a path that is not UTF-8."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def name_of(value: object) -> str:
    """Of a dtype or an op type, given as text, a number, a type or a member of an enum."""
    if value is None:
        return ""
    return valid_text(str(getattr(value, "name", None) or getattr(value, "__name__", value)))


def describe(value: Any, told: Declaration, by_path: bool) -> tuple[bytes, Array | None]:
    """The serialised Tensor, and its bytes if they are to be streamed.

    A value that cannot be read is marked unavailable, so that the server counts the error.
    """
    stored = None
    try:
        if reader := plain_reader(type(value)):
            array: Array | None = reader(value)
        elif isinstance(value, InputError):  # Why there is no tensor.
            raise value
        elif isinstance(value, (str, os.PathLike)) or _is_plain_bytes(value):
            stored = api.Tensor(format=told.format, key=told.key)
            array = describe_file(value, stored, by_path)
            return told.message + stored.SerializeToString(), array
        else:
            array = as_array(value)
        if array is None:
            raise InputError(f"a {type(value).__name__} is not an array, a buffer or a path")
        return _message_of(array.form, told.message), array
    except InputError as error:
        # A file keeps its origin, which the judge's error names.
        return told.message + unavailable(error, stored), None


def unavailable(error: InputError, tensor: api.Tensor | None = None) -> bytes:
    tensor = tensor or api.Tensor()
    tensor.unavailable = valid_text(str(error))
    return tensor.SerializeToString()


@functools.lru_cache(1024)
def _message_of(form: Form, told: bytes) -> bytes:
    """Of two values for a field the later holds, so a dtype that was told wins."""
    own = api.Tensor(dtype=form.dtype, format="npy", streamed_bytes=form.file_size)
    return own.SerializeToString() + told


def _is_plain_bytes(value: object) -> bool:
    whole = value.obj if isinstance(value, memoryview) and value.format == "B" else value
    return isinstance(whole, (bytes, bytearray, mmap.mmap))


def describe_file(value: Any, tensor: api.Tensor, by_path: bool) -> Array | None:
    """Fills in `tensor` for the path of a file or a folder, or for a file's bytes."""
    if _is_plain_bytes(value):
        view = memoryview(value)
        tensor.streamed_bytes = view.nbytes
        return file_of(view.nbytes, lambda: cut(view))
    path = os.path.join(os.getcwd(), os.fsdecode(value))
    if os.path.basename(path) == "dump.json":  # msprobe's, which stands for its folder.
        path = os.path.dirname(path)
    return (_describe_folder if os.path.isdir(path) else describe_regular)(path, tensor, by_path)


def _version(info: os.stat_result) -> tuple[int, ...]:
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns


def _describe_folder(path: str, tensor: api.Tensor, by_path: bool) -> Array | None:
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
            members.append(describe_regular(os.path.join(path, name), member, by_path=False))
        except InputError as error:
            raise InputError(f"{name}: {error}", error.code) from error
        tensor.folder.files.add(name=os.fsencode(name), size=member.streamed_bytes)
    size = tensor.streamed_bytes = sum(file.size for file in tensor.folder.files)
    return file_of(size, lambda: (piece for one in members if one for piece in one.pieces()))


def describe_regular(path: str, tensor: api.Tensor, by_path: bool) -> Array | None:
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

    def pieces() -> Iterator[memoryview]:
        try:
            with open(path, "rb") as file:
                for left in range(info.st_size, 0, -PIECE_BYTES):
                    piece = file.read(min(left, PIECE_BYTES))
                    # With the last piece the server could judge, so look before each is sent.
                    if _version(os.stat(path)) != _version(info):
                        raise InputError(f"{path}: the file changed while it was read", "ABORTED")
                    yield memoryview(piece)
        except OSError as error:
            raise file_error(error, f"{path}: ") from error

    return file_of(info.st_size, pieces)
