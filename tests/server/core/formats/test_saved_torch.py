"""Whatever torch.save is given is compared, or named."""

import collections
import dataclasses
import json

import ml_dtypes
import numpy as np
import pytest
import torch

from support.programs import cli

X, Y = torch.randn(2, 8, 8, generator=torch.Generator().manual_seed(1))


@dataclasses.dataclass
class ModelOutput(collections.OrderedDict):
    """Pickles as the output classes of Hugging Face do."""

    loss: float
    logits: torch.Tensor
    cache: tuple

    def __reduce__(self):
        return ModelOutput, tuple(vars(self).values()), vars(self), None, iter(vars(self).items())


@pytest.fixture
def check(tmp_path):
    def saved(actual, golden, *flags, expect=0, protocol=2):
        for name, value in (("a", actual), ("g", golden)):
            if isinstance(value, bytes):
                (tmp_path / name).write_bytes(value)
            else:
                torch.save(value, tmp_path / name, pickle_protocol=protocol)
        done = cli("check", "a", "g", "--json", *flags, expect=expect, cwd=tmp_path)
        return done.stderr or {one["output"]: one for one in json.loads(done.stdout)["results"]}

    return saved


def failed(results):
    return {name for name, result in results.items() if result["verdict"] != "VERDICT_PASS"}


@pytest.mark.parametrize("standard", ["dtype_tolerance", "similarity", "roundoff"])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (97.0, 0.25),
        (float("nan"), 0.25),
        (3, 4),
        (True, False),
        ([1, 2.5], [1, 2]),
        (2**70, 2**71),
        (np.float32(2), 1.0),
        (2.0, torch.tensor(1.0)),
    ],
)
def test_numbers_beside_tensors_are_compared(check, standard, wrong, right):
    flags = ("--standard", standard)
    assert failed(check({"y": X, "n": wrong}, {"y": X, "n": right}, *flags, expect=1)) == {"n"}
    assert set(check({"y": X, "n": right}, {"y": X, "n": right}, *flags)) == {"y", "n"}


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("dtype", ["f2", ">f8", "i1", "c8", ml_dtypes.bfloat16])
def test_numpy_arrays_are_outputs(check, protocol, dtype):
    array = (9 * X).numpy().astype(dtype).T
    golden = torch.from_numpy(array.astype(np.complex128))
    results = check(
        {"y": X, "z": array, "w": array + 1},
        {"y": X, "z": golden, "w": golden},
        protocol=protocol,
        expect=1,
    )
    assert failed(results) == {"w"}
    assert results["z"]["actual"]["max_abs_error"] == 0


def test_what_is_left_out_is_named(check):
    results = check({"y": X, "mode": "fast", "seed": 1}, {"y": X, "mode": "slow"})
    assert results["output"]["findings"][-1]["note"].endswith("has them: mode, seed")
    state = torch.nn.Linear(2, 2).state_dict()
    assert "uncompared" not in json.dumps(check(state, state))


def test_positions_in_a_list_must_agree(check):
    assert "no tensor names match" in check((X, None), (None, X), expect=2)
    assert check((X, None), X)


def test_wrappers_add_nothing_to_names(check):
    plain = {"loss": 0.5, "logits": X, "cache": [X, Y]}
    assert set(check(ModelOutput(0.5, X, (X, Y)), plain)) == {
        "loss",
        "logits",
        "cache.0",
        "cache.1",
    }
    assert set(check(torch._C._pickle_save({"a": [X, Y]}), {"a": [X, Y]})) == {"a.0", "a.1"}


@pytest.mark.filterwarnings("ignore:ComplexHalf")
def test_complex32(check, client):
    narrow, wide = torch.complex(X.half(), Y.half()), torch.complex(X, Y)
    assert check(narrow, wide)["output"]["dtype"] == "complex32"
    assert client.check(narrow, wide).passed
    assert not client.check(narrow, wide.conj()).passed


def test_a_nested_tensor_gets_the_call_that_fixes_it(check):
    assert "unbind()" in check(
        torch.nested.nested_tensor([X, Y[:3]], layout=torch.jagged), X, expect=2
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_elements_near_the_limit_get_pytorchs_verdict(client, dtype):
    random = torch.Generator().manual_seed(2)
    golden = (torch.randn(200_000, generator=random) * torch.logspace(-7, 3, 200_000)).to(dtype)
    rtol = 1e-3 if dtype == torch.float16 else 1.6e-2
    step = (1e-5 + rtol * golden.float().abs()) * (0.5 + torch.rand(200_000, generator=random))
    actual = (golden.float() + step).to(dtype)
    outside = ~torch.isclose(actual, golden, rtol, 1e-5)
    assert client.check(actual, golden, standard="torch").results[0].mismatch_count == outside.sum()
