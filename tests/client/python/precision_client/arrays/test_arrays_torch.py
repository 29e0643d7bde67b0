"""The Python client with PyTorch and ml_dtypes, and our `torch` standard against PyTorch's own."""

import unittest

import ml_dtypes
import numpy as np
import pytest
import torch

from precision_client import OperatorTestMixin
from support.programs import cli

VALUES = torch.randn(700, 900, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8"])
def test_any_dtype_and_stride_sent_or_saved(client, name, tmp_path):
    whole = VALUES.to(getattr(torch, name))
    for view in (whole, whole.T, whole[3::2, 1::5], whole[0].expand(4, 900), whole[0, 0]):
        result = client.assert_close(view, view.double(), atol=0, rtol=0).results[0]
        assert (result.dtype, tuple(result.shape.dims)) == (name, view.shape)
        torch.save({"y": view}, tmp_path / "saved.pt")
        client.assert_close(tmp_path / "saved.pt", view, standard="exact")
    assert not client.check(whole, -whole.double())


def test_lazy_views_and_gradients(client):
    z = torch.complex(VALUES, VALUES.flip(0))
    client.assert_close(z.conj(), z.conj().resolve_conj().numpy(), standard="exact")
    client.assert_close(torch.nn.Parameter(VALUES), VALUES.numpy(), standard="exact")


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fnuz", "float4_e2m1fn", "int4"])
def test_ml_dtypes(client, name):
    array = VALUES.numpy().astype(getattr(ml_dtypes, name))
    report = client.assert_close(array.T, array.T.astype(np.float32), atol=0, rtol=0)
    assert report.results[0].dtype == name


@pytest.mark.parametrize(("dtype", "size"), [(torch.float32, 1e-5), (torch.float64, 1e-7)])
def test_mismatches_are_those_of_isclose(client, dtype, size):
    golden = VALUES.to(dtype)
    actual = golden + size * VALUES.flip(0)
    result = client.check(actual, golden, standard="torch").results[0]
    close = torch.isclose(actual, golden, result.criteria.params["rtol"], size)
    assert result.mismatch_count == (~close).sum() > 0
    with pytest.raises(AssertionError, match=f"Mismatched elements: {result.mismatch_count} "):
        torch.testing.assert_close(actual, golden)


def test_the_mixin_names_the_device(server, client):
    class Operators(OperatorTestMixin, unittest.TestCase):
        precision_client = client

    Operators().check_operator("relu", torch.relu_, torch.relu, [VALUES.clone()], in_place=[0])
    assert server.reports()[0]["subject"]["device"] == "cpu"


def test_a_saved_model_reads_by_name(tmp_path):
    torch.save(torch.nn.Linear(3, 2).state_dict(), tmp_path / "model.bin")
    rows = cli("inspect", tmp_path / "model.bin").stdout.splitlines()[2:]
    assert [row.split()[0] for row in rows] == ["weight", "bias"]
