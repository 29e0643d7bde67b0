"""Text and other files are told from raw floats, whichever tool wrote them."""

import io
import json
import struct
import tarfile
from pathlib import Path

import numpy as np
import pytest

from support.checks import error_of, result_of

pytestmark = pytest.mark.usefixtures("files")

VALUES = np.round(np.random.default_rng(1).standard_normal((6, 4)), 3).astype("f4")
FLOATS = ("--dtype", "float32")


def table(values, cell="{:.3f}", between=",", end="\n"):
    return "".join(between.join(map(cell.format, row)) + end for row in values)


WRITERS = {
    "semicolons": lambda x: table(x, between=";", end="\r\n"),
    "decimal commas": lambda x: table(x, between=";").replace(".", ","),
    "quotes": lambda x: "\ufeff" + table(x, '"{:.3f}"'),
    "a stated separator": lambda x: "sep=;\n" + table(x, between=";"),
    "trtexec": lambda x: json.dumps(
        [{"name": "y", "dimensions": "6x4", "values": x.astype("f8").round(3).ravel().tolist()}]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_numbers_as_text_are_read(writer, way):
    for values, expect in ((VALUES, 0), (VALUES[::-1], 1)):
        Path("saved").write_text(WRITERS[writer](values))
        result_of("saved", VALUES, *FLOATS, *way, expect=expect)


@pytest.mark.parametrize(
    "text", ["a,b,c\n1,2,3\n", '{"scores": [1.5, 2.5]}\n\n', "0: 1.5\n1: 2.5\n\n\n"]
)
def test_other_text_is_never_taken_for_raw_floats(text):
    Path("saved").write_text(text)
    assert "--format" in error_of("saved", "saved", *FLOATS)


def test_raw_floats_may_start_like_text():
    Path("raw").write_bytes(b"3#\x80?" * 8)
    assert result_of("raw", np.frombuffer(b"3#\x80?" * 8, "f4"), *FLOATS, expect=0)


def tarred(data):
    with io.BytesIO() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            member = tarfile.TarInfo("y.bin")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        return file.getvalue()


DATA = VALUES.tobytes()
HEADER = b'{"y": {"dtype": "F32", "shape": [6, 4], "data_offsets": [0, 96]}}'.ljust(72)
KNOWN = {
    "GGUF": b"GGUF" + struct.pack("<IQQ", 3, 1, 0) + bytes(40) + DATA,
    "NNEF": (b"\x4e\xef\x01\x00" + struct.pack("<4I", 96, 2, 6, 4)).ljust(128, b"\0") + DATA,
    "tar archive": tarred(DATA),
    "Parquet": b"PAR1\x15\x04\x15\x00" + DATA,
    "safetensors: the header is over": struct.pack("<Q", 1 << 40) + HEADER + DATA,
    "header is over": b"\xff" * 8 + HEADER + DATA,
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_kind_of_file_is_refused_by_name(name, way):
    Path("saved").write_bytes(KNOWN[name])
    assert name in error_of("saved", VALUES, *FLOATS, *way)
    result_of("saved", "saved", *FLOATS, "--format", "raw", "--standard", "exact", expect=0)


@pytest.mark.parametrize("start", [b"GGUF", b"\x4e\xef\x01\x3f", b"PAR1"])
def test_raw_floats_may_start_like_those(start):
    Path("raw").write_bytes(start + 3 * DATA)
    result_of("raw", np.frombuffer(start + 3 * DATA, "f4"), *FLOATS, expect=0)
