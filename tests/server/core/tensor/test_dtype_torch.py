"""Narrow dtypes against ml_dtypes and ONNX, and the manual's examples."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from support.checks import result_of
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

NARROW = ["float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn", "int4", "uint4", "int2", "uint2"]
SAME = ("--standard", "exact", "--set", "same_dtype=0")


def every_code(name, count):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = int(re.search(r"\d", name)[0])
    codes = np.random.default_rng(1).permutation(np.arange(count) % 2**bits).astype("u1")
    values = codes.view(dtype)
    return np.where(np.isfinite(values.astype("f4")), codes, 0).astype("u1").view(dtype), bits


@pytest.mark.parametrize("name", NARROW)
def test_narrow_types_decode_as_in_ml_dtypes(client, name):
    values, bits = every_code(name, 70_003)
    assert client.check(values, values.astype("f4"), standard="exact", same_dtype=0)
    digits = np.unpackbits(values.view("u1")[:, None], 1, bits, "little")
    np.packbits(digits, bitorder="little").tofile("packed.bin")
    result_of("packed.bin", values.astype("f4"), "--dtype", name, *SAME, expect=0)
    cli("generate", "made.bin", "--dtype", name, "--shape", 99)
    cli("generate", "made.npy", "--dtype", name, "--shape", 99)
    cli("check", "made.bin", "made.npy", "--dtype", name, "--standard", "exact")


@pytest.mark.parametrize(
    ("name", "number"), [("uint2", 25), ("int2", 26), ("float6_e2m3fn", 27), ("float6_e3m2fn", 28)]
)
def test_onnx_files_of_narrow_types(name, number):
    values, bits = every_code(name, 101)
    codes = values.view("u1")
    packed = np.packbits(np.unpackbits(codes[:, None], 1, bits, "little"), bitorder="little")
    for data in ({"raw_data": packed.tobytes()}, {"int32_data": codes if bits == 6 else packed}):
        tensor = onnx.TensorProto(dims=[101], data_type=number, **data)
        onnx.save_tensor(tensor, "x.pb")
        result_of("x.pb", values.astype("f4"), *SAME, expect=0)


@pytest.mark.parametrize("name", ["int4", "uint4", "float4_e2m1fn", "float8_e4m3fn"])
@pytest.mark.parametrize(("axis", "size"), [(1, 32), (0, 7)])
def test_values_are_those_of_dequantize_linear(client, name, axis, size):
    codes = every_code(name, 50 * 100)[0].reshape(50, 100)
    block = [size if at == axis else 1 for at in range(2)]
    grid = (-(-50 // block[0]), -(-100 // block[1]))
    inputs = {"x": codes, "scale": np.random.default_rng(2).lognormal(-9, 4, grid).astype("f4")}
    if "int" in name:
        inputs["zero"] = every_code(name, np.prod(grid))[0].reshape(grid)
    node = onnx.helper.make_node("DequantizeLinear", inputs, ["y"], axis=axis, block_size=size)
    (golden,) = ReferenceEvaluator(node).run(None, inputs)
    scaling = {"scales": inputs["scale"], "zero_points": inputs.get("zero"), "block": block}
    client.assert_close(codes, golden, standard="ulp", max_ulp=0, **scaling)


def test_sglangs_metadata_is_not_compared(client, tmp_path):
    for side, start in (("port", 0), ("reference", 7)):
        (tmp_path / side).mkdir()
        for index, value in enumerate(
            [torch.ones(3), 1.5, None, (torch.ones(2), torch.zeros(1))], start
        ):
            name = f"name=n{index - start}___rank=0___dump_index={index}.pt"
            torch.save({"value": value, "meta": {"dump_index": index}}, tmp_path / side / name)
    report = client.assert_close("port", "reference", standard="layers")
    assert [result.element_count for result in report.results] == [3, 1, 0, 2, 1]
