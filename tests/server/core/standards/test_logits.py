"""The scores of rows, under logits and row_cosine, against plain models."""

import numpy as np
import pytest

from support.checks import finding, places, result_of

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
