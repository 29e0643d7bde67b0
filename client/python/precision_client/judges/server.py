"""Sends one check to the server, with its uploads."""

from __future__ import annotations

import contextlib
import hashlib
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from ..arrays.array import Array
from ..errors import InputError, PrecisionError, ServiceError
from ..request.builder import Request, Streams
from ..request.inputs import ROLES
from ..request.wire import field_start
from ..v1 import goldens_pb2 as store
from ..v1 import precision_pb2 as api
from .connection import Connection

# Up to this, the tensors go in one message, which spares gRPC a thread to read the stream.
_INLINE_BYTES = 1 << 20

# How often goldens that were evicted before their check are uploaded, before they go with it.
_STORE_ROUNDS = 3
_UPLOADS_AT_ONCE = 8
# Each may be an open file.
_PARTS_AT_ONCE = 64


def check(
    connection: Connection, request: Request, store_goldens: bool, deadline: float
) -> api.CheckReport:
    header = api.CheckRequest.FromString(request.message)
    header.want_text = True
    report = _submit(connection, header, request.streams, store_goldens, deadline)
    if report.verdict not in (api.VERDICT_PASS, api.VERDICT_FAIL) and not report.error:
        raise ServiceError("the reply has no verdict", "INTERNAL")
    return report


def _submit(
    connection: Connection,
    header: api.CheckRequest,
    streams: Streams,
    store_goldens: bool,
    deadline: float,
) -> api.CheckReport:
    digests = _digests(streams, deadline) if store_goldens else {}
    for _ in range(_STORE_ROUNDS if digests else 0):
        stored = _with_stored_goldens(connection, header, streams, digests, deadline)
        try:
            return _send(connection, stored, streams, deadline)
        except ServiceError as error:
            if error.code != "FAILED_PRECONDITION":
                raise
            if error.reason != api.ErrorDetail.REASON_GOLDEN_EVICTED:
                break
    return _send(connection, header, streams, deadline)


def store_file(connection: Connection, array: Array, deadline: float) -> str:
    """Uploads it unless the server has it, and gives its digest."""
    digest = _sha256(array, deadline)
    asked = store.FindMissingGoldensRequest(digests=[digest])
    reply = store.FindMissingGoldensResponse
    missing = connection.call("GoldenService/FindMissingGoldens", asked, reply, deadline).digests
    if missing and not _upload(connection, digest, array, deadline):
        raise InputError("the server's store has no room")
    return digest


def _send(
    connection: Connection, header: api.CheckRequest, streams: Streams, deadline: float
) -> api.CheckReport:
    tensors = {key: getattr(header.outputs[key[0]], ROLES[key[1]]) for key in streams}
    if sum(one.streamed_bytes for one in tensors.values()) <= _INLINE_BYTES:
        request = api.CheckRequest()
        request.CopyFrom(header)
        for (index, role), tensor in tensors.items():
            if tensor.WhichOneof("source") == "streamed_bytes":
                data = b"".join(map(bytes, streams[index, role].file()))
                getattr(request.outputs[index], ROLES[role]).data = data
        return connection.call("PrecisionService/Check", request, api.CheckReport, deadline)

    def messages() -> Iterator[bytes]:
        yield api.CheckStreamRequest(header=header).SerializeToString()
        together: list[list[int]] = []
        for index, output in enumerate(header.outputs):
            before = header.outputs[index - 1]
            continues = index and output.part and before.part and output.name == before.name
            if not continues or len(together[-1]) == _PARTS_AT_ONCE:
                together.append([])
            together[-1].append(index)
        for indices in together:
            yield from _side_by_side(header, indices, streams)

    return connection.stream("PrecisionService/CheckStream", messages, api.CheckReport, deadline)


def _side_by_side(
    header: api.CheckRequest, outputs: list[int], streams: Streams
) -> Iterator[bytes]:
    """Always advances the tensor that is furthest behind, so that the server holds none."""
    sizes = {
        (index, role): size
        for index in outputs
        for role, field in ROLES.items()
        if (size := getattr(header.outputs[index], field).streamed_bytes)
    }
    pieces = {key: streams[key].file() for key in sizes}
    sent = dict.fromkeys(sizes, 0)
    # A mask or scales may be needed whole before anything can be compared.
    small = max(sizes.values(), default=0) // 8
    early = {key for key, size in sizes.items() if key[1] > api.ROLE_BASELINE and size <= small}
    while pieces:
        key = min(pieces, key=lambda one: -1 if one in early else sent[one] / sizes[one])
        piece = next(pieces[key], None)
        if piece is None:
            del pieces[key]
            continue
        # Framed by hand, as building the message would copy the piece twice more.
        chunk = api.Chunk(output=key[0], role=key[1], offset=sent[key]).SerializeToString()
        chunk += field_start(api.Chunk.DATA_FIELD_NUMBER, len(piece))
        start = field_start(api.CheckStreamRequest.CHUNK_FIELD_NUMBER, len(chunk) + len(piece))
        yield b"".join((start, chunk, piece))
        sent[key] += len(piece)


def cannot_store(error: PrecisionError) -> bool:
    return isinstance(error, InputError) or error.code == "FAILED_PRECONDITION"


def _digests(streams: Streams, deadline: float) -> dict[str, list[int]]:
    """The outputs that have each golden. The check will report one that cannot be read."""
    users: dict[str, list[int]] = {}
    for (index, role), array in streams.items():
        if role == api.ROLE_GOLDEN:
            with contextlib.suppress(InputError):
                users.setdefault(_sha256(array, deadline), []).append(index)
    return users


def _with_stored_goldens(
    connection: Connection,
    header: api.CheckRequest,
    streams: Streams,
    users: Mapping[str, list[int]],
    deadline: float,
) -> api.CheckRequest:
    """The header, with a digest in place of each golden that the server now has."""
    try:
        missing = connection.call(
            "GoldenService/FindMissingGoldens",
            store.FindMissingGoldensRequest(digests=users),
            store.FindMissingGoldensResponse,
            deadline,
        ).digests
    except PrecisionError as error:
        if not cannot_store(error):
            raise
        return header
    stored = api.CheckRequest()
    stored.CopyFrom(header)

    def is_there(digest: str) -> bool:
        array = streams[users[digest][0], api.ROLE_GOLDEN]
        return digest not in missing or _upload(connection, digest, array, deadline)

    # Each upload waits a round trip or two, so several go at once.
    with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
        for digest, there in zip(users, (pool.map if len(missing) > 1 else map)(is_there, users)):
            for index in users[digest] if there else ():
                stored.outputs[index].golden.sha256 = digest
    return stored


def _sha256(array: Array, deadline: float) -> str:
    digest = hashlib.sha256()
    for piece in array.file():
        if time.monotonic() > deadline:
            raise ServiceError("the deadline passed while a golden was hashed", "DEADLINE_EXCEEDED")
        digest.update(piece)
    return digest.hexdigest()


def _upload(connection: Connection, digest: str, array: Array, deadline: float) -> bool:
    """False if the server cannot store it."""

    def messages() -> Iterator[bytes]:
        size = array.form.file_size
        header = store.UploadGoldenRequest.Header(sha256=digest, size=size)
        yield store.UploadGoldenRequest(header=header).SerializeToString()
        for piece in array.file():
            yield field_start(store.UploadGoldenRequest.DATA_FIELD_NUMBER, len(piece)) + piece

    try:
        connection.stream(
            "GoldenService/UploadGolden", messages, store.UploadGoldenResponse, deadline
        )
    except PrecisionError as error:
        if not cannot_store(error):
            raise
        return False
    return True
