"""The standard topk, against a plain model."""

import numpy as np
import pytest

from support.checks import broken, error_of, finding, places, result_of

pytestmark = pytest.mark.usefixtures("files")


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
