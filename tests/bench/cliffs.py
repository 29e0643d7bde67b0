"""Every dtype and standard on data as models produce it, beside normally distributed data."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from support.programs import BIN

ROW, ROWS, REPEATS = 4096, 256, 16
RANDOM = np.random.default_rng(1)
NORMAL = RANDOM.standard_normal((ROWS, ROW))
FUTURE = np.arange(ROW) > np.arange(ROWS)[:, None] * (ROW // ROWS)
STANDARDS = "dtype_tolerance roundoff torch exact ulp relative similarity mixed_tolerance op_type"
STANDARDS = [*STANDARDS.split(), "baseline_ratio", "double_benchmark"]


def floats(least, largest):
    peaked = np.exp(20 * (NORMAL - NORMAL.max(1, keepdims=True)))
    return {
        "normal": NORMAL,
        "tiny": NORMAL * least * 2**10,
        "subnormal": NORMAL * least / 8,
        "huge": NORMAL * (largest / 16),
        "peaked": peaked / peaked.sum(1, keepdims=True),
        "masked with the least value": np.where(FUTURE, -largest, NORMAL),
        "masked with -inf": np.where(FUTURE, -np.inf, NORMAL),
        "half zeros": np.maximum(NORMAL, 0),
    }


def float_pair(values, dtype):
    """The golden, and an output whose last bit differs in one finite element of eight."""
    golden = values.astype("f4" if dtype == "bfloat16" else dtype)
    bits = golden.view(f"u{golden.itemsize}")
    bits = (bits >> 16).astype("u2") if dtype == "bfloat16" else bits
    flipped = (RANDOM.random(bits.shape) < 1 / 8) & np.isfinite(golden) & (golden != 0)
    return bits ^ flipped.astype(bits.dtype), bits


def cases():
    for dtype in ("float16", "bfloat16", "float32", "float64"):
        info = np.finfo("f4" if dtype == "bfloat16" else dtype)
        for name, values in floats(float(info.tiny), float(info.max)).items():
            yield dtype, name, float_pair(values, dtype)
            if dtype in ("float32", "float64") and name in ("normal", "tiny", "huge"):
                yield f"complex{2 * info.bits}", name, float_pair(values, dtype)
    for dtype in ("int8", "int32", "int64", "uint64"):
        golden = RANDOM.integers(0, np.iinfo(dtype).max, NORMAL.shape, dtype)
        yield dtype, "equal", (golden, golden)
        yield dtype, "off by one", (golden ^ 1, golden)
    for dtype in ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "hifloat8", "fp4", "int4"):
        golden = RANDOM.integers(0, 0x60, NORMAL.shape, "u1")
        yield dtype, "equal", (golden, golden)


def seconds(dtype, standard):
    """None if the standard does not take the dtype."""
    command = [BIN / "precision", "check", "a", "g", "--dtype", dtype, "--standard", standard]
    command += ["--baseline", "b"] * standard.startswith(("baseline", "double"))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        if subprocess.run(command, capture_output=True, check=False).returncode > 1:
            return None
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def sweep():
    """Gives each case's time, and the same over that of normal float32 data of its size."""
    usual = {}
    plain = ("float32", "normal", float_pair(NORMAL, "float32"))
    for dtype, name, (actual, golden) in (plain, *cases()):
        for path, bits in (("a", actual), ("b", actual), ("g", golden)):
            Path(path).write_bytes(bits.tobytes() * REPEATS)
        os.sync()
        share = 2 if actual.itemsize == 8 or dtype in ("fp4", "int4") else 1
        for standard in STANDARDS:
            if taken := seconds(dtype, standard):
                ratio = taken / share / usual.setdefault(standard, taken)
                yield ratio, taken, f"{standard}, {dtype}, {name}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = sorted(sweep(), reverse=True)
    print(f"The slowest of {len(rows)} cases, to normal float32 data under the same standard:")
    for ratio, taken, name in rows[:20]:
        print(f"{name:58} {1e3 * taken:8.1f} ms {ratio:5.2f}x")
    print(f"the median: {statistics.median(row[0] for row in rows):.2f}x")


if __name__ == "__main__":
    main()
