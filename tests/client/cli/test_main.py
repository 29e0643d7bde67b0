"""The commands that judge nothing."""

import json

import numpy as np
import pytest

from support.programs import BIN, cli, run

pytestmark = pytest.mark.usefixtures("files")


def test_inspect():
    np.savez_compressed("two.npz", x=np.float16([1, np.nan, -2]), n=np.int64([[2**63 - 1]]))
    x, n = json.loads(cli("inspect", "two.npz", "--json").stdout)["tensors"]
    assert (x["dtype"], x["min"], x["max"], x["nan_count"]) == ("float16", "-2", "1", 1)
    assert (n["shape"], n["max"]) == ([1, 1], str(2**63 - 1))


def test_generate():
    def generate(dtype, seed=0):
        cli("generate", "x.npy", "--dtype", dtype, "--shape", "200,100", "--seed", seed)
        return np.load("x.npy").astype(np.float64)

    integers = generate("int32")
    assert (integers.shape, integers.min(), integers.max()) == ((200, 100), -100, 99)
    assert generate("float16").std() == pytest.approx(0.1, rel=0.03)
    assert generate("float32").std() == pytest.approx(1, rel=0.03)
    assert (generate("int32") == integers).all()
    assert (generate("int32", seed=1) != integers).any()


def test_completion():
    script = f"""eval "$({BIN}/precision completion bash)"
        COMP_WORDS=(precision check --standard dou) COMP_CWORD=3; _precision; echo $COMPREPLY
        COMP_WORDS=(precision drift accept --ser) COMP_CWORD=3
        _precision; echo ${{COMPREPLY[@]}}
        COMP_WORDS=(precision history ker) COMP_CWORD=2; _precision; echo $COMPREPLY
        COMP_WORDS=(precision history kernels --state in) COMP_CWORD=4
        _precision; echo $COMPREPLY"""
    words = ["double_benchmark", "--server", "--series", "kernels", "inconclusive"]
    assert run("bash", "-c", script).stdout.split() == words
