"""Masks, scales, rows and a whole model, each beside a plain check."""

import os
import tempfile
from pathlib import Path

import numpy as np
from programs import MIB, compare, tensor, torch

from support.programs import BIN, cli, run

SHAPE = (32768, 4096)
COUNT = SHAPE[0] * SHAPE[1]


def check(*words):
    return lambda: cli("check", *words)


def masks_and_scales():
    golden = tensor(COUNT, "f4").reshape(SHAPE)
    np.save("g.npy", golden)
    np.save("a.npy", golden.astype("f2"))
    plain = check("a.npy", "g.npy")
    for name, shape in (("rows", (SHAPE[0], 1)), ("columns", SHAPE[1:]), ("elements", SHAPE)):
        np.save("mask.npy", np.random.default_rng(1).random(shape, "f4") < 0.8)
        masked = check("a.npy", "g.npy", "--mask", "mask.npy")
        compare(f"a mask of {name}, to none", "at most 2", masked, plain)

    scales = abs(golden).max(1, keepdims=True) / 127
    np.save("scales.npy", scales)
    np.save("q.npy", np.rint(golden / scales).astype("i1"))
    flags = ("q.npy", "g.npy", "--scales", "scales.npy", "--standard", "quantized")
    compare("int8 by rows, to a plain check", "at most 2", check(*flags), plain)

    blocks = golden[: MIB // SHAPE[1]].reshape(-1, 32)
    exponents = np.floor(np.log2(abs(blocks).max(1, keepdims=True))) - 2
    sizes = abs(blocks / 2**exponents)
    codes = (
        np.searchsorted([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], sizes) | (blocks < 0) * 8
    ).astype("u1")
    for path, bits in (
        ("q.npy", codes[:, ::2] | codes[:, 1::2] << 4),
        ("scales.npy", exponents + 127),
    ):
        np.save(path, np.tile(bits.astype("u1").ravel(), COUNT // MIB).reshape(SHAPE[0], -1))
    mxfp4 = check(*flags, "--dtype", "e2m1", "--scale-dtype", "e8m0")
    compare("MXFP4, to a plain check", "at most 2", mxfp4, plain)


def logits():
    golden = 4 * tensor(COUNT, "f4").reshape(1024, -1)
    np.save("g.npy", golden)
    np.save("a.npy", golden.astype("f2"))

    def in_torch():
        a, g = (torch.from_numpy(np.load(f"{x}.npy", "c")).float().log_softmax(-1) for x in "ag")
        torch.nn.functional.kl_div(a, g, reduction="none", log_target=True).sum(-1).mean()

    ours = check("a.npy", "g.npy", "--standard", "logits")
    compare("logits, to a plain check", "-", ours, check("a.npy", "g.npy"))
    if torch:
        compare("log_softmax and kl_div, to logits", "at least 5", in_torch, ours, rounds=3)


def whole_model():
    """The files are links to a few, so that 20 GiB of them fit the page cache."""
    golden = tensor(256 * MIB, "f2").reshape(512, 128, 4096)
    sides = {"reference": golden, "port": golden * np.float16(1.001)}
    for side, layers in sides.items():
        np.save(f"{side}.npy", layers)
        Path(side).mkdir()
        for i in range(10_000):
            if i >= len(layers):
                os.link(f"{side}/{i % len(layers)}_layer", f"{side}/{i}_layer")
                continue
            with open(f"{side}/{i}_layer", "wb") as file:
                if torch:
                    torch.save(torch.from_numpy(layers[i].copy()), file)
                else:
                    np.save(file, layers[i])

    def one_tensor():
        for _ in range(20):
            cli("check", "port.npy", "reference.npy", "--standard", "layers")

    words = ("check", "port", "reference", "--standard", "layers")
    compare(
        "10,000 outputs, to as many bytes in large tensors",
        "at most 2",
        lambda: cli(*words),
        one_tensor,
        rounds=3,
    )
    peak = run("/usr/bin/time", "-f", "%M", BIN / "precision", *words).stderr
    print(f"memory for those 10,000 outputs: {int(peak) // 1024} MiB")


def main():
    for bench in (masks_and_scales, logits, whole_model):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            bench()


if __name__ == "__main__":
    main()
