"""Numbers as text."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")
VALUES = np.random.default_rng(1).uniform(1, 2, (8, 6)).astype(np.float32)


def result(*words, expect=0):
    return json.loads(cli("check", *words, "--json", expect=expect).stdout)["results"][0]


def test_text_is_not_compared_as_bytes():
    np.savetxt("a", VALUES + 3, "%.5f")
    np.savetxt("g", VALUES, "%.5f")
    found = result("a", "g", "--dtype", "float32", expect=1)
    assert (found["shape"]["dims"], found["mismatch_count"]) == (["8", "6"], "48")
    assert found["actual"]["max_abs_error"] == pytest.approx(3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("delimiter", "newline"), [(" ", "\n"), (", ", "\r\n"), ("\t", "\r"), ("\n", ",\n")]
)
def test_text_as_people_save_it(server, encoding, delimiter, newline):
    values = np.tile(VALUES, (900, 1))
    values[0, :3] = np.nan, -np.inf, 1e-40
    rows = [delimiter.join(f"{x:.9e}".upper() for x in row) for row in values]
    Path("a").write_bytes(newline.join(["# größe", *rows]).encode(encoding))
    np.save("g.npy", values)
    for way in ([], ["--server", server.address]):
        assert (
            result("a", "g.npy", "--dtype", "f32", "--standard", "exact", *way)["element_count"]
            == "43200"
        )


@pytest.mark.parametrize(
    ("values", "form"),
    [(np.int64([2**63 - 1, 2**53 + 1]), "%d"), (np.complex64([1 - 2e-9j, 3j]), "%.9e")],
)
def test_text_keeps_wide_integers_and_complex_numbers(values, form):
    np.savetxt("a", values, form)
    np.save("g.npy", values)
    assert result("a", "g.npy", "--dtype", values.dtype.name, "--standard", "exact")


def test_one_byte_is_no_text():
    Path("a").write_bytes(b"8")
    np.save("g.npy", np.float32([1]))
    assert result("a", "g.npy", "--dtype", "float8_e4m3fn")["inputs"][0]["format"] == "raw"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"x,y\n1,2\n3,4\n", 'line 1: "x" is not a number'),
        (b"1,2\n3,,4\n", "line 2: a field is empty"),
    ],
)
def test_faulty_text_is_refused_with_its_line(text, message):
    Path("a").write_bytes(text)
    assert message in cli("check", "a", "a", "--dtype", "float32", expect=2).stderr
