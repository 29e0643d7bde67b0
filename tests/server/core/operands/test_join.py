"""Outputs in parts: the shards of ranks, partial sums and the steps of decoding."""

import json
import resource
from pathlib import Path

import numpy as np
import pytest

from precision_client import Client, InputError
from support.checks import broken, error_of, report_of, result_of
from support.programs import cli

pytestmark = pytest.mark.usefixtures("files")

ROUNDOFF = ("--standard", "roundoff")


def values(*shape, seed=1):
    """Its rows are of very different sizes."""
    random = np.random.default_rng(seed)
    return random.standard_normal(shape) * random.lognormal(-1, 1, (*shape[:-1], 1))


def ranks(parts, name="rank"):
    for rank, part in enumerate(parts):
        if isinstance(part, dict):
            np.savez(f"{name}{rank}.npz", **part)
        else:
            np.save(f"{name}{rank}.npy", part)
    return f"{name}{{rank}}.{'npz' if isinstance(parts[0], dict) else 'npy'}"


def joined(parts, golden, join, *flags, expect):
    return result_of(
        ranks(parts), golden, "--ranks", len(parts), "--join", join, *flags, expect=expect
    )


@pytest.mark.parametrize(
    ("shape", "axis", "cuts"),
    [
        ((70, 2503), -1, [1, 700, 700, 2000]),
        ((301, 7, 130), 1, [3, 4]),
        ((100_003,), 0, [5, 65_536]),
        ((9000, 5), 1, [1, 2, 3, 4]),
    ],
)
def test_uneven_parts_give_the_figures_of_the_whole(way, shape, axis, cuts):
    golden = values(*shape)
    actual = golden.astype("f2")
    actual.flat[::9973] += 5
    whole = result_of(actual, golden, *ROUNDOFF, expect=1)
    result = joined(np.split(actual, cuts, axis), golden, axis, *ROUNDOFF, *way, expect=1)
    for field in ("actual", "findings", "mismatch_count", "element_count", "tolerance_used"):
        assert result[field] == whole[field]
    assert result["joining"]["part_count"] == len(cuts) + 1


@pytest.mark.parametrize("standard", ["roundoff", "allclose", "similarity", "logits"])
def test_a_failure_names_the_rank_and_a_pass_none(standard):
    golden = values(64, 1000)
    parts = np.array_split(golden.astype("f2"), 4)
    flags = ("--standard", standard)
    assert "fault" not in joined(parts, golden, 0, *flags, expect=0)["joining"]
    parts[2] = parts[2][:, ::-1]
    assert joined(parts, golden, 0, *flags, expect=1)["joining"]["fault"] == "rank 2"
    text = cli("check", ranks(parts), "golden.npy", "--ranks", 4, "--join", 0, expect=1).stdout
    assert "shape" in text


def test_both_sides_may_be_cut_differently_and_a_lost_part_fails():
    golden = values(33, 120)
    left, right = np.array_split(golden.astype("f2"), 3, 1), np.split(golden, [7, 100], 1)
    joined(left, ranks(right, "golden"), 1, *ROUNDOFF, expect=0)
    assert broken(joined(left[:2], golden, 1, *ROUNDOFF, expect=1)) == ["shape"]
    Path("rank1.npy").unlink()
    assert "rank1.npy" in error_of("rank{rank}.npy", golden, "--ranks", 3, "--join", 1)


def test_partial_sums_are_added_without_more_rounding(way):
    x, w = values(70, 512), values(512, 250, seed=2)
    partial = [
        (a @ b).astype("f2") for a, b in zip(np.split(x, 4, 1), np.split(w, 4), strict=False)
    ]
    joined(partial, x @ w, "sum", *ROUNDOFF, *way, expect=0)
    joined([*partial[:3], partial[0]], x @ w, "sum", *ROUNDOFF, *way, expect=1)
    counts = [np.full(50, 100, "i1")] * 3
    joined(counts, np.full(50, 300), "sum", *way, expect=0)
    joined(counts, np.full(50, 44), "sum", *way, expect=1)


def test_each_output_may_have_its_own_join_and_one_that_cannot_is_named(way):
    golden = {"y": values(8, 96), "lse": values(96), "loss": np.float64(2.5)}
    np.savez("whole.npz", **golden)
    parts = [
        {"y": y.astype("f2"), "lse": lse.astype("f2"), "loss": np.float16(2.5)}
        for y, lse in zip(np.split(golden["y"], 3, 1), np.split(golden["lse"], 3), strict=False)
    ]
    words = (ranks(parts), "whole.npz", "--ranks", 3, "--join", 1, *ROUNDOFF, *way)
    assert "cannot be joined along axis 1" in error_of(*words)
    own = ("--criteria", "lse:join=0", "--criteria", "loss:join=each")
    assert len(report_of(*words, *own, expect=0)["results"]) == 3
    parts[1]["loss"] = np.float16(3)
    ranks(parts)
    (failed,) = [
        one for one in report_of(*words, *own, expect=1)["results"] if "FAIL" in one["verdict"]
    ]
    assert (failed["output"], failed["joining"]["fault"]) == ("loss", "rank 1")
    del parts[1]["lse"]
    ranks(parts)
    assert "rank 1" in error_of(*words, *own)


def steps(golden, wrong_from=None):
    """A prefill of five tokens, and then one at a time."""
    parts = np.split(golden.astype("f2"), range(5, golden.shape[1]), 1)
    return [
        part * 1.5 if wrong_from and at >= wrong_from else part for at, part in enumerate(parts)
    ]


def runs(name, parts):
    return {name + (f"#{at + 1}" if at else ""): part for at, part in enumerate(parts)}


@pytest.mark.parametrize("tokens", [12, 90])
def test_repeated_runs_meet_one_pass(way, tokens):
    golden = values(2, tokens, 48)
    np.savez("whole.npz", h=golden)
    for wrong_from, fault in ((None, None), (3, "from step 3 on")):
        np.savez("steps.npz", **runs("h", steps(golden, wrong_from)))
        result = result_of(
            "steps.npz", "whole.npz", "--join", 1, *ROUNDOFF, *way, expect=int(bool(fault))
        )
        assert result["joining"].get("fault") == fault
    text = cli("check", "steps.npz", "whole.npz", "--join", 1, *ROUNDOFF, *way, expect=1).stdout
    assert "from step 3 on" in text
    gap = runs("h", steps(golden))
    del gap["h#3"]
    np.savez("steps.npz", **gap)
    assert "step 2" in error_of("steps.npz", "whole.npz", "--join", 1, *way)


def test_numbered_passes_have_an_order_and_can_be_joined(way):
    golden = {name: values(1, 16, 64, seed=seed) for seed, name in enumerate("zyx")}
    for side, dtype in (("port", "f2"), ("reference", "f8")):
        Path(side).mkdir()
        for at in range(12):
            outputs = {name: steps(one)[at].astype(dtype) for name, one in golden.items()}
            outputs["y"] = outputs["y"] * (1.1 if side == "port" and at >= 10 else 1)
            np.savez(f"{side}/Pass{at:05}.npz", **outputs)
    layers = ("--standard", "layers", *way)
    divergence = report_of("port", "reference", *layers, expect=1)["divergence"]
    assert divergence["output"] == "Pass00010/y"
    np.savez("whole.npz", **golden)
    report = report_of("port", "whole.npz", "--join", 1, *layers, expect=1)
    assert report["divergence"]["output"] == "y"
    assert report["results"][1]["joining"]["fault"] == "from step 10 on"


def test_a_join_that_is_none_is_refused():
    assert "nor sum, each or last" in error_of("good.npy", "golden.npy", "--join", "mean")
    case = {"actual": "good.npy", "golden": "golden.npy", "join": 1}
    Path("cases.jsonl").write_text(json.dumps(case))
    cli("check", "--manifest", "cases.jsonl")


@pytest.mark.parametrize("rows", [9, 4000])
def test_python_joins_lists_however_they_are_nested(judge, rows):
    y, lse = values(rows, 300), values(rows, 6, seed=2)
    ys, lses = np.array_split(y.astype("f2"), 3, 1), np.array_split(lse.astype("f2"), 3, 1)
    for actual, golden in (
        (ys, y),
        (y.astype("f2"), np.split(y, 5, 1)),
        (tuple(ys), np.split(y, 5, 1)),
        (list(zip(ys, lses, strict=False)), (y, lse)),
        ([{"y": a, "lse": b} for a, b in zip(ys, lses, strict=False)], {"y": y, "lse": lse}),
        ({"y": ys, "lse": lse.astype("f2")}, {"y": y, "lse": lse}),
        (runs("y", ys), {"y": y}),
    ):
        judge.assert_close(actual, golden, join=1, standard="roundoff")
    own = {"y": {"join": -1}}
    report = judge.check({"y": [ys[0], -ys[1], ys[2]]}, {"y": y}, criteria=own, standard="roundoff")
    assert (report.results[0].joining.fault, report.results[0].criteria.standard) == (
        "part 1",
        "roundoff",
    )
    with pytest.raises(InputError, match="part 1 has no tensor"):
        judge.check([{"y": ys[0]}, {}], {"y": y}, join=1)
    with pytest.raises(InputError, match="no parts"):
        judge.check([], y, join=1)


def test_masks_and_lengths_cover_the_joined_output(judge):
    golden = values(3, 20, 40)
    actual = golden.astype("f2")
    actual[1, 15:] = np.nan
    parts, valid = np.split(actual, [8, 9], 1), ~np.isnan(actual)
    options = {"join": 1, "standard": "roundoff"}
    for reference in (golden, np.split(golden, 2, 1)):
        assert judge.check(parts, reference, lengths=[20, 15, 20], **options)
        assert not judge.check(parts, reference, lengths=[20, 16, 20], **options)
    assert judge.check(parts, golden, mask=np.split(valid, [8, 9], 1), **options)


def test_failed_parts_are_kept_and_fetched(server):
    golden = values(8, 64)
    parts = np.split(golden.astype("f2") * 2, 2)
    with Client(server.address, keep_failures=True) as client:
        report = client.check(parts, golden, join=0, standard="roundoff")
    text = cli(
        "fetch", report.proto.report_id, "--output", "kept", "--server", server.address
    ).stdout
    assert len(list(Path("kept").rglob("*.npy"))) == 3, text


def test_many_ranks_need_few_descriptors():
    whole = values(512, 8)
    for side in ("out", "ref"):
        for rank, row in enumerate(whole):
            np.save(f"{side}{rank}.npy", row[None] * (1 if (side, rank) != ("out", 400) else -1))
    words = ("out{rank}.npy", "ref{rank}.npy", "--ranks", 512, "--join", 0)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    assert "in rank 400" in cli("check", *words, preexec_fn=limit, expect=1).stdout
