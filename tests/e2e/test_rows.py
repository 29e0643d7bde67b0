"""topk, logits and row_cosine, against plain models."""

import numpy as np
import pytest

from support.checks import broken, error_of, finding, places, result_of

pytestmark = pytest.mark.usefixtures("files")

SHAPES = [(2000, 8), (5, 30, 1001), (3, 200_003)]


def log_softmax(x):
    x = x.astype("f8") - x.max(-1, keepdims=True)
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def worst(scores, count):
    order = np.argsort(-scores, axis=None, kind="stable")[:count]
    return list(zip(*np.unravel_index(order, scores.shape), strict=True))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logits_are_judged_by_their_divergence(shape, dtype):
    random = np.random.default_rng(1)
    golden = (random.standard_normal(shape) * 8).astype(dtype)
    noise = random.standard_normal(shape) * random.uniform(0.5, 3, (*shape[:-1], 1))
    actual = (golden + noise + 300).astype(dtype)
    visible = np.arange(shape[-1]) % 5 != 2
    p, q = log_softmax(golden[..., visible]), log_softmax(actual[..., visible])
    divergence = (np.exp(p) * (p - q)).sum(-1)
    result = result_of(actual, golden, "--standard", "logits", "--mask", visible, expect=1)
    assert finding(result, "mean_kl")["observed"] == pytest.approx(divergence.mean(), 1e-4)
    assert finding(result, "max_kl")["observed"] == pytest.approx(divergence.max(), 1e-4)
    assert places(finding(result, "max_kl"))[:2] == worst(divergence, 2)
    assert finding(result, "top1_agreement")["observed"] == (p.argmax(-1) == q.argmax(-1)).mean()


def test_a_baseline_sets_the_limits_of_logits_unless_it_is_a_guess():
    golden, noise, other = np.random.default_rng(1).standard_normal((3, 400, 500), "f4")
    words = (5 * golden + noise / 4, 5 * golden, "--standard", "logits")
    result_of(*words, expect=1)
    result_of(*words, "--baseline", 5 * golden + other / 4, expect=0)
    assert finding(result_of(*words, "--baseline", other, expect=1), "baseline_unusable")


def test_logits_that_any_output_would_pass_give_a_warning():
    probabilities = np.exp(log_softmax(np.load("golden.npy")))
    result = result_of(probabilities * 0, probabilities, "--standard", "logits", expect=0)
    assert finding(result, "zeros_would_pass")["blind"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_row_cosine_names_the_worst_rows(shape, scale):
    random = np.random.default_rng(1)
    golden = random.standard_normal(shape)
    actual = golden + random.standard_normal(shape) * random.uniform(0.2, 1, (*shape[:-1], 1))
    norms = np.linalg.norm(actual, axis=-1) * np.linalg.norm(golden, axis=-1)
    cosines = (actual * golden).sum(-1) / norms
    tensors = ((one * scale).astype("f4") for one in (actual, golden))
    result = result_of(*tensors, "--standard", "similarity", "--set", "row_cosine=0.999")
    assert finding(result, "row_cosine")["observed"] == pytest.approx(cosines.min(), abs=1e-5)
    assert places(finding(result, "row_cosine"))[:2] == worst(-cosines, 2)


def fault_of(row, scores):
    chosen = row[row != -1]
    usable = (scores > -np.inf).sum()
    if (
        ((chosen < 0) | (chosen >= len(scores))).any()
        or len(set(chosen)) < len(chosen)
        or (len(chosen) < len(row) <= usable)
    ):
        return "indices"
    values = np.where(row == -1, -np.inf, scores[row])
    if np.delete(scores, chosen).max(initial=-np.inf) > values.min():
        return "selection"
    return "sorted" if (values[1:] > values[:-1]).any() else None


@pytest.mark.parametrize(("rows", "width", "k"), [(3000, 8, 3), (300, 1001, 40), (24, 140_000, 5)])
@pytest.mark.parametrize("largest", [1, 0])
def test_topk_accepts_any_tie_and_nothing_else(rows, width, k, largest):
    random = np.random.default_rng(1)
    scores = np.rint(random.standard_normal((rows, width)) * 3)
    scores[::7, k - 1 :] = -np.inf
    indices = np.argsort(random.random(scores.shape) - scores)[:, :k]
    indices[::14, -1] = -1
    signed = scores.astype("f4") * (1 if largest else -1)
    flags = ("--standard", "topk", "--set", "sorted=1", "--set", f"largest={largest}")
    result_of(indices, signed, *flags, expect=0)
    for row in indices[::2]:
        changes = (-1, -2, width, row[0], row[-1], random.integers(width))
        row[random.integers(k)] = random.choice(changes)
    indices[1::4] = indices[1::4, ::-1]
    faults = list(map(fault_of, indices, scores))
    result = result_of(indices.astype("i4"), signed, *flags, expect=1)
    for rule in ("indices", "selection", "sorted"):
        assert finding(result, rule)["observed"] == faults.count(rule)
        assert all(faults[row] == rule for (row,) in places(finding(result, rule)))


def test_topk_with_tolerances_nans_masks_and_sets(way):
    def rules(indices, golden, *flags):
        return broken(
            result_of(np.array(indices), np.array(golden), "--standard", "topk", *flags, *way)
        )

    scores = [[1.0, 2, 2.01], [5, 4, 3]]
    assert rules([1, 0], scores) == ["selection"]
    assert rules([1, 0], scores, "--set", "rtol=0.01") == []
    assert rules([1, 0], scores, "--mask", np.array([False, True])) == []
    assert rules([[1], [0]], scores, "--mask", np.array([True, True, False])) == []
    assert rules([[2], [0]], scores, "--mask", np.array([True, True, False])) == ["indices"]
    assert rules([0], [[np.nan, 1]]) == ["nonfinite"]
    assert rules([0], [[np.nan, 1]], "--set", "equal_nan=1") == []
    assert rules([0, 0, 0], scores) == rules(np.zeros((2, 0), int), scores) == ["shape"]
    assert rules([[1, 2]], [[2, 1]]) == []
    assert rules([[1, 1]], [[2, 1]]) == ["selection"]


def test_argmaxes_in_another_order_give_a_warning():
    result = result_of(np.array([1, 2]), np.array([2, 1]), "--standard", "topk")
    assert finding(result, "order_ignored")["blind"]
    assert "must hold indices" in error_of("good.npy", "golden.npy", "--standard", "topk")
