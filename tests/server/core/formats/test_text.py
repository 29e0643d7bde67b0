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


TABLE = np.float32([[0.125, 1234.5], [-2.5, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "0,125;1.234,5\n-2,5;3\n",
        "0,125\t1.234,50\r\n-2,5\t3",
        '"0,125","1.234,5"\n"-2,5",3\n',
        "0.125,1234.5\n-2.5,3\n,\n,\n",
        ';;\n0.125;1234.5;\n-2.5;3;\n"";"";""\n',
        "0.125,1234.5,,\n-2.5,3,,\n,,,\n",
        "#x,y\n########\n0.125,1234.5#first\n#9,9\n-2.5,3, # LAST!\n",
        "#!/usr/bin/env gnuplot\n0.125 1234.5 ## a, b; c\n-2.5 3\n#" + "-" * 500,
    ],
)
def test_a_table_as_a_spreadsheet_or_a_person_leaves_it(text):
    Path("a").write_text(text)
    np.save("g.npy", TABLE)
    result("a", "g.npy", "--dtype", "float32", "--standard", "exact")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"{cell},999\n1,2\n", f'line 1: "{cell}" is not a number; it looks like a spreadsheet')
            for cell in ("#NUM!", "#N/A", "#DIV/0!", "#NAME?", "#NV", "#Н/Д", "###")  # noqa: RUF001
        ),
        ("1\n#N/A\n2\n", 'line 2: "#N/A"'),
        ("1\t2\n3\t#VALUE!\n", 'line 2: "#VALUE!"'),
        ('1,2\n3,"#REF!"\n', 'line 2: "#REF!"'),
        ("1,#lost,3\n", 'line 1: "#lost"'),
        ("0.5\n1.#J\n", 'line 2: "1.#J"'),
        ("Run 7\nx,y\n1,2\n", "if the line is a title or a header"),
        ("1,2\n,\n3,4\n", "line 2: a field is empty"),
        ("1,\n3,4\n", "line 1: a field is empty"),
        ("1,2\n3,\n", "line 2: a field is empty"),
        ("0.5;1,234.5\n", "line 1: a comma may"),
        ("0,5;1.234\n", "line 1: a comma may"),
        ("1,5 2,5\n", "line 1: a comma may"),
        ("0,5;1 234,5\n", "line 1: a comma may"),
        ('"1,234",5.5\n', "line 1: a comma may"),
        pytest.param("0,5;1,5\n" * 9000 + "1.234;2\n", "line 9001 leaves it unclear", id="late"),
    ],
)
def test_nothing_that_could_be_data_is_dropped_or_split(text, message):
    Path("a").write_text(text)
    assert message in cli("check", "a", "a", "--dtype", "float32", expect=2).stderr


def test_microsofts_nan_and_infinity_are_read():
    Path("a").write_text("1.#QNAN\n-1.#IND00\n1.#INF00e+000\n-1.#INF\n1\n")
    np.save("g.npy", np.float32([np.nan, np.nan, np.inf, -np.inf, 1]))
    result("a", "g.npy", "--dtype", "float32", "--set", "equal_nan=1")
    np.save("g.npy", np.float32([1, -1, 1, -1, 1]))
    assert result("a", "g.npy", "--dtype", "float32", expect=1)["nonfinite_mismatch_count"] == "4"
