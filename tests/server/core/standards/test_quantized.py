"""The standard quantized, against a plain model."""

import numpy as np
import pytest

from support.checks import broken, causes, error_of, finding, places, result_of, saved
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
QUANTIZED = ("--standard", "quantized")
MXFP4 = ("--dtype", "float4_e2m1fn", "--scale-dtype", "e8m0", "--block", "1,32", *QUANTIZED)


def golden_of(shape, seed=1):
    random = np.random.default_rng(seed)
    sizes = 10 ** random.uniform(-6, 2, (*shape[:-1], 1))
    return (random.standard_normal(shape) * sizes).astype("f4")


def peaks(values, block):
    for axis, extent in enumerate(block):
        values = np.maximum.reduceat(abs(values), range(0, values.shape[axis], extent), axis)
    return values


def spread(scales, block, shape):
    return scales[np.ix_(*(np.arange(n) // extent for n, extent in zip(shape, block, strict=True)))]


def e2m1(aims, rounding=lambda aims: abs(abs(aims)[..., None] - E2M1).argmin(-1)):
    codes = (rounding(aims) | (aims < 0) * 8).astype("u1")
    return codes[..., 0::2] | codes[..., 1::2] << 4


def mxfp4(golden):
    exponents = np.floor(np.log2(peaks(golden, (1, 32)))) - 2
    return golden / spread(2**exponents, (1, 32), golden.shape), (exponents + 127).astype("u1")


def swizzled(scales):
    rows, columns = np.indices(scales.shape)
    tiles = -(-scales.shape[1] // 4)
    out = np.full(-(-scales.shape[0] // 128) * tiles * 512, 255, "u1")
    at = (rows // 128 * tiles + columns // 4) * 512 + rows % 32 * 16 + rows % 128 // 32 * 4
    out[at + columns % 4] = scales
    return out


@pytest.mark.parametrize(
    ("shape", "block"),
    [
        ((300, 700), (1, 32)),
        ((300, 700), (128, 128)),
        ((300, 700), (300, 1)),
        ((300, 700), (300, 700)),
        ((3, 70001), (2, 7)),
        ((4, 50, 999), (3, 1, 999)),
        ((200000,), (66000,)),
    ],
)
def test_codes_and_scales_are_judged_as_a_plain_model_does(shape, block):
    golden, random = golden_of(shape), np.random.default_rng(2)
    scales = (peaks(golden, block) / 127).astype("f4")
    off = random.choice([1, 1, 1, 9, 0.5], scales.shape)
    scales *= off
    aims = golden.astype("f8") / spread(scales, block, shape)
    codes = (np.rint(aims) + (random.random(shape) < 0.01) * 3).clip(-128, 127)
    flags = ("--scales", scales, "--block", ",".join(map(str, block)), *QUANTIZED)
    result = result_of(codes.astype("i1"), golden, *flags, expect=1)
    low = np.rint((aims - abs(aims) / 128).clip(-128, 127))
    high = np.rint((aims + abs(aims) / 128).clip(-127, 127))
    assert int(result["mismatch_count"]) == ((codes < low) | (codes > high)).sum()
    assert finding(result, "scales")["observed"] == (off != 1).sum()
    assert places(finding(result, "scales")) == list(map(tuple, np.argwhere(off != 1)[:10]))
    values = codes * spread(scales, block, shape)
    assert result["actual"]["rmse"] == pytest.approx(np.sqrt(((values - golden) ** 2).mean()), 1e-4)


def test_packed_data_with_swizzled_scales_passes_every_way(way):
    golden = golden_of((300, 1120))
    aims, scales = mxfp4(golden)
    flags = ("--scales", swizzled(scales), "--scale-layout", "128x4", *MXFP4, *way)
    result = result_of(np.asfortranarray(e2m1(aims)), golden, *flags, expect=0)
    assert (result["dtype"], result["shape"]) == ("float4_e2m1fn", {"dims": ["300", "1120"]})


@pytest.mark.parametrize("seed", range(3))
def test_the_usual_mistakes_are_named(seed):
    golden = golden_of((256, 256), seed)
    aims, scales = mxfp4(golden)

    def cause(codes, scales, *flags):
        return causes(result_of(codes, golden, "--scales", scales, *MXFP4, *flags, expect=1))

    right = e2m1(aims)
    assert cause(right << 4 | right >> 4, scales) == ["nibbles_swapped"]
    assert cause(right, scales - 1) == ["exponent_off_by_one"]
    assert cause(right, swizzled(scales)) == ["scales_misplaced"]
    assert cause(right, scales, "--scale-layout", "128x4") == ["scales_misplaced"]
    assert cause(right, scales + 3, "--global-scale", 8) == ["global_scale_inverted"]
    assert cause(e2m1(aims, lambda t: np.searchsorted(E2M1, abs(t), "right") - 1), scales) == [
        "truncated"
    ]
    assert cause(np.random.default_rng(seed).integers(0, 256, right.shape, "u1"), scales) == []


def test_a_failure_shows_the_code_the_scale_and_the_value():
    words = (np.int8([127, 3]), np.float32([63.5, 2.5]), "--global-scale", 0.5, *QUANTIZED)
    text = cli("check", *map(saved, words), expect=1).stdout
    assert "1.5 (code 3, scale 0.5)  2.5" in text


def test_a_scale_is_exempt_only_where_it_could_do_no_better():
    def rules(size, scale, *flags):
        golden = np.full(8, size, "f4")
        codes = np.rint(golden / scale).clip(-127, 127) if scale else golden * 0
        return broken(
            result_of(
                codes.astype("i1"), golden, "--scales", np.float16([scale]), *QUANTIZED, *flags
            )
        )

    assert rules(0, 1) == rules(0, 0) == rules(1e-7, 0) == rules(2**-20, 2**-24) == []
    assert rules(1.5e7, 65504) == []
    assert rules(1e9, 65504) == ["signal"]
    assert rules(1, 1) == rules(1, 65504) == rules(1, 2**-24) == ["scales"]
    assert rules(1, 0, "--set", "dynamic=0") == ["mismatches"]
    assert rules(1, 1, "--set", "dynamic=0") == []


def test_an_exempt_scale_that_loses_everything_gives_a_warning():
    flags = ("--global-scale", 1e6, "--set", "dynamic=0", *QUANTIZED)
    result = result_of(np.zeros((300, 500), "i1"), "golden.npy", *flags, expect=0)
    assert finding(result, "signal")["blind"]


def test_both_sides_stand_for_their_values_in_python(client):
    golden = golden_of((64, 96))
    scales = peaks(golden, (1, 96)) / 100
    codes = np.rint(golden / scales).astype("i1")
    shifted = (codes.astype("i2") + 128).astype("u1")
    both = {"scales": scales, "golden_scales": scales * 2, "golden_global_scale": 0.5}
    assert client.check(shifted, codes, zero_points=np.uint8(128), standard="exact", **both)
    assert not client.check(shifted, codes, zero_points=np.uint8(127), standard="exact", **both)
    outputs = {"q": codes, "plain": golden}
    criteria = {"q": {"standard": "quantized"}}
    assert client.check(
        outputs, dict.fromkeys(outputs, golden), scales={"q": scales}, criteria=criteria
    )


def test_a_scheme_that_loses_much_under_fitting_scales_only_warns():
    golden = np.random.default_rng(1).standard_normal((64, 4096), np.float32)
    golden[0, 0] = 500
    codes = np.rint(golden / (500 / 127)).astype("i1")
    result = result_of(codes, golden, "--global-scale", 500 / 127, *QUANTIZED, expect=0)
    assert finding(result, "signal")["blind"]


@pytest.mark.parametrize(
    ("shape", "stated"),
    [
        ((256, 512), False),
        ((130, 384), False),
        ((2, 67, 128), False),
        ((1, 256), False),
        ((8, 1024), True),
    ],
)
def test_transformer_engines_scales_are_transposed_and_padded(way, shape, stated):
    golden = golden_of(shape)
    rows = golden.reshape(-1, shape[-1])
    scales = peaks(rows, (1, 128)) / 127
    codes = np.rint(rows / spread(scales, (1, 128), rows.shape)).astype("i1").reshape(shape)
    stored = np.full((scales.shape[1], -(-len(rows) // 4) * 4), np.nan, "f4")
    stored[:, : len(rows)] = scales.T
    flags = ("--block", "1,128", *QUANTIZED, *way, *("--scale-layout", "transposed") * stated)
    result_of(codes, golden, "--scales", stored, *flags, expect=0)
    stored[-1, len(rows) - 1] *= 1.1
    result_of(codes, golden, "--scales", stored, *flags, expect=1)


def test_bad_scales_are_named_with_the_count_that_was_expected():
    golden = golden_of((200, 320))
    aims, scales = mxfp4(golden)

    def error(scales, *flags):
        return error_of(e2m1(aims), golden, "--scales", scales, *MXFP4, *flags)

    assert "blocks of [1, 32] in the tensor [200, 320] need 2000" in error(scales[1:])
    assert "there are 2000 in the shape [10, 200]" in error(scales.T, "--scale-layout", "row_major")
    assert "needs [10, 200]" in error(scales, "--scale-layout", "transposed")
    assert "would fit the layout 128x4" in error(swizzled(scales))
    assert "pads [200, 10] to [256, 12], which is 3072" in error(scales, "--scale-layout", "128x4")
    assert "the layouts are row_major, 128x4" in error(scales, "--scale-layout", "8x4")
    assert "--scale-dtype" in error_of(golden, golden, "--scales", scales)
    assert "state the block" in error_of(golden, golden, "--scales", np.ones((3, 7)))
    assert "needs scales" in error_of(golden, golden, *QUANTIZED)
