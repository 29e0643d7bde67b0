"""Scales and codes as quantisers lay them out."""

import numpy as np
import pytest

from support.checks import error_of, result_of

pytestmark = pytest.mark.usefixtures("files")

QUANTIZED = ("--standard", "quantized")
RANDOM = np.random.default_rng(1)
GOLDEN = (RANDOM.standard_normal((48, 256)) * 10 ** RANDOM.uniform(-1, 2, (48, 1))).astype("f4")
TOP = abs(GOLDEN).max(1, keepdims=True)


def int8(scales, golden=GOLDEN, limit=127):
    codes = np.rint(golden / scales).clip(-limit, limit).astype("i1")
    return codes, golden, "--scales", scales.astype("f4"), *QUANTIZED


def test_scales_may_be_padded_or_packed_in_int32():
    exponents = np.ceil(np.log2(abs(GOLDEN).reshape(48, 2, 128).max(-1) / 127))
    codes = np.rint(GOLDEN / np.repeat(2**exponents, 128, 1)).astype("i1")
    padded = np.zeros((128, 4), "u1")
    padded[:48, :2] = exponents + 127
    flags = ("--block", "1,128", "--scale-dtype", "e8m0", *QUANTIZED)
    for scales in (padded, padded[:48].view("i4")):
        result_of(codes, GOLDEN, "--scales", scales, *flags, expect=0)
        result_of(codes, GOLDEN, "--scales", np.roll(scales, 1, 0), *flags, expect=1)


def words(nibbles, order=range(8)):
    """Eight to an int32, along the last axis."""
    groups = nibbles.astype("u4").reshape(len(nibbles), -1, 8)[..., list(order)]
    return (groups << np.arange(0, 32, 4, dtype="u4")).sum(-1, dtype="u4").view("i4")


@pytest.mark.parametrize("packing", ["gptq", "gptq_v2", "awq"])
def test_weights_packed_in_int32(packing, way):
    golden = GOLDEN.T.copy()
    groups = golden.reshape(2, 128, 48)
    scales = (groups.max(1) - groups.min(1)) / 15
    zeros = np.rint(-groups.min(1) / scales)
    codes = np.rint(groups / scales[:, None] + zeros[:, None]).clip(0, 15).reshape(256, 48)
    if packing == "awq":
        packed, points = (words(one, (0, 2, 4, 6, 1, 3, 5, 7)) for one in (codes, zeros))
    else:
        packed, points = words(codes.T).T.copy(), words(zeros - (packing == "gptq"))
    flags = ("--scales", scales, "--zero-points", points, "--block", "128,1", *QUANTIZED, *way)
    flags += ("--dtype", "uint4", "--zero-point-dtype", "uint4", "--packing")
    result_of(packed, golden, *flags, packing, expect=0)
    if packing != "awq":
        result_of(packed, golden, *flags, "gptq" if packing == "gptq_v2" else "gptq_v2", expect=1)


def test_scales_that_can_be_read_in_two_ways_ask_for_the_block():
    codes, golden, _, scales, *flags = int8(TOP[:32] / 127, GOLDEN[:32])
    assert "--block" in error_of(codes, golden, "--scales", scales[:, 0], *flags)
    result_of(codes, golden, "--scales", scales[:, 0], "--block", "1,256", *flags, expect=0)
