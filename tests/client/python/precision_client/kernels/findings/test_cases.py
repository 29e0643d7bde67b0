"""Exported cases get the search's own verdicts from `precision check`."""

import json
import pickle
import sys

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import KernelError, check_kernel
from support.programs import cli
from support.scaling import inputs, program
from support.searches import double, finding, rows

pytestmark = pytest.mark.usefixtures("engine")

SOURCE = """
import numpy as np
def inputs(draw):
    shape = draw.size("rows", 1, 9), draw.size("width", 1, 200)
    return draw.floats("x/y", shape, "float16", nonfinite=True)
def reference(x):
    return {"squares": (x * x).sum(1), "centred": x - x.mean(1, keepdims=True)}
def right(x):
    return {name: one.astype(x.dtype) for name, one in reference(x.astype("f4")).items()}
def tail(x):
    return right(x) | {"squares": right(x[:, : x.shape[1] // 4 * 4 or None])["squares"]}
def drops_nan(x):
    return right(np.where(np.isnan(x), 0, x).astype(x.dtype))
def zeros(x):
    return {name: np.zeros_like(one) for name, one in right(x).items()}
"""
KERNELS = {}
exec(SOURCE, KERNELS)


def verdicts(folder):
    """Whether each trial passes, by its replay."""
    done = cli("check", "--manifest", folder / "manifest.jsonl", "--json", expect=None)
    assert done.returncode in (0, 1), done.stderr
    passes = {}
    for report in json.loads(done.stdout)["reports"]:
        replay = report["subject"]["labels"]["replay"]
        passes[replay] = passes.get(replay, True) and report["verdict"] == "VERDICT_PASS"
    return passes


def export(tmp_path, *words, **options):
    (tmp_path / "k.py").write_text(SOURCE)
    words += ("--reference", "k.py:reference", "--inputs", "k.py:inputs", "--trials", 60)
    env = {"PRECISION_PYTHON": sys.executable}
    return cli("search", "--export", "cases", *words, cwd=tmp_path, env=env, **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["right", "tail", "drops_nan", "zeros"])
def test_a_farm_gets_the_verdict_of_the_search_on_each_trial(tmp_path, name):
    def replayed(replay):
        try:
            check_kernel(KERNELS[name], KERNELS["reference"], KERNELS["inputs"], replay=replay)
        except (KernelError, InputError) as error:
            return isinstance(error, InputError)
        return True

    assert "cases are in cases" in export(tmp_path).stdout
    for case in (tmp_path / "cases").glob("0*"):
        draws = dict(line.split("=") for line in (case / "draws.txt").read_text().splitlines())
        x = np.fromfile(case / "input/x_y.bin", "f2").reshape(int(draws["rows"]), -1)
        for output, one in KERNELS[name](x).items():
            one.tofile(case / f"output/output_{output}.bin")
    passes = verdicts(tmp_path / "cases")
    assert len(passes) > 50
    assert passes == {replay: replayed(replay) for replay in passes}
    assert all(passes.values()) == (name == "right")


def test_cases_that_nobody_ran_do_not_pass_and_are_not_overwritten(tmp_path):
    export(tmp_path)
    cli("check", "--manifest", tmp_path / "cases/manifest.jsonl", expect=2)
    assert "a new or an empty folder" in export(tmp_path, expect=2).stderr


def test_a_finding_is_saved_as_a_case_that_fails_until_it_is_mended(tmp_path):
    found = finding(program("tail"), double, inputs)
    found.save(tmp_path / "one")
    assert verdicts(tmp_path / "one") == {found.replay: False}
    x = np.fromfile(tmp_path / "one/0000/in/x.bin", "f4")
    (2 * x).tofile(tmp_path / "one/0000/out/y.bin")
    assert verdicts(tmp_path / "one") == {found.replay: True}
    finding(program("crashes"), double, inputs).save(tmp_path / "two")
    assert not [*(tmp_path / "two/0000/out").iterdir()]
    found = finding(lambda x: 3 * x, double, rows)
    found.save(tmp_path / "three")
    assert verdicts(tmp_path / "three") == {found.replay: False}
    assert pickle.loads(pickle.dumps(found)).replay == found.replay


def test_an_output_of_the_wrong_shape_is_not_saved_as_one_that_passes(tmp_path):
    finding(lambda x: (2 * x).reshape(-1), double, rows).save(tmp_path / "one")
    cli("check", "--manifest", tmp_path / "one/manifest.jsonl", expect=2)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (("--output", "y", "--output", "z"), "no input has a file"),
        (("--input", "x/y=draws.txt", "--output", "y"), "for its own files"),
    ],
)
def test_files_that_would_make_no_case_are_refused(tmp_path, files, words):
    assert words in export(tmp_path, *files, expect=2).stderr
