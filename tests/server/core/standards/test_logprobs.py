"""The standard logprobs, against its definition."""

import numpy as np
import pytest

from support.checks import broken, error_of, finding, places, result_of, warnings

pytestmark = pytest.mark.usefixtures("files")

LOGPROBS = ("--standard", "logprobs")


def sampled(*shape, noise=0.01):
    """An engine's and a trainer's. Most tokens are all but sure, and a few are very unlikely."""
    random = np.random.default_rng(3)
    golden = -random.gamma(0.4, 3, shape)
    return np.minimum(golden + noise * random.standard_normal(shape), 0).astype("f4"), golden


@pytest.mark.parametrize("shape", [(7,), (5, 3), (3, 70_001), (9000, 13), (4, 2, 333)])
@pytest.mark.parametrize("noise", [1e-4, 0.3])
def test_the_figures_are_the_definitions(shape, noise):
    actual, golden = sampled(*shape, noise=noise)
    golden = golden.astype("f4")
    mask = np.random.default_rng(1).random(shape) < 0.7
    mask[..., 0] = True
    d = (actual - golden).astype("f8")
    tokens = result_of(np.where(mask, actual, np.nan), golden, *LOGPROBS, "--mask", mask)["tokens"]
    excess = np.expm1(abs(d)) * mask
    assert tokens["mean_ratio"] - 1 == pytest.approx(excess.sum() / mask.sum(), 1e-4)
    worst = (excess.sum(-1) / mask.sum(-1)).max()
    assert tokens["sequence_ratio"] - 1 == pytest.approx(worst, 1e-4)
    assert tokens["k3"] == pytest.approx((np.expm1(d) - d)[mask].mean(), 1e-3)


def test_each_rule_holds_for_a_right_engine_and_breaks_for_its_fault(way):
    actual, golden = sampled(40, 211)
    assert not warnings(result_of(actual, golden, *LOGPROBS, *way, expect=0))
    assert "mean_ratio" in broken(result_of(actual - 3, golden, *LOGPROBS, *way, expect=1))
    assert broken(result_of(actual + 9, golden + 9, *LOGPROBS, *way, expect=1)) == ["positive"]
    assert broken(result_of(actual, golden, *LOGPROBS, "--set", "k3=1e-6", *way)) == ["k3"]
    actual[17] -= 0.3
    result = result_of(actual[..., None], golden[..., None], *LOGPROBS, *way, expect=1)
    assert broken(result) == ["sequence_ratio"]
    assert places(finding(result, "sequence_ratio")) == [(17,)]


def test_a_failure_says_from_where_the_error_grows_only_if_it_does():
    actual, golden = sampled(8, 300)
    late = actual - (np.arange(300) >= 128).astype("f4")
    assert "position 128 on" in finding(result_of(late, golden, *LOGPROBS), "onset")["note"]
    actual[3, 250] = -200
    result = result_of(actual, golden, *LOGPROBS, expect=1)
    assert "onset" not in [one["rule"] for one in result["findings"]]
    assert finding(result, "sequence_ratio")["samples"][0]["coordinates"] == ["3", "250"]


def test_a_pass_that_proves_little_has_a_warning():
    actual, golden = sampled(8, 100, noise=0.15)
    assert warnings(result_of(actual / 1e3, golden / 1e3, *LOGPROBS)) == ["zeros_would_pass"]
    padded = [np.pad(one, ((0, 0), (0, 400))) for one in (actual, golden)]
    assert broken(result_of(*padded, *LOGPROBS, expect=1)) == ["padding_counted"]
    stated = ("--set", "mean_ratio=1.05")
    assert warnings(result_of(*padded, *LOGPROBS, *stated, expect=0)) == ["padding_counted"]
    assert "real floats" in error_of(np.arange(3), np.arange(3), *LOGPROBS)


def test_lengths_hide_padding_and_the_figures_reach_the_metrics(server, client):
    actual, golden = sampled(3, 50)
    actual[1, 20:] = 1
    assert not client.check(actual, golden, standard="logprobs")
    report = client.assert_close(actual, golden, standard="logprobs", lengths=[50, 20, 50], op="rl")
    lines = [line for line in server.get("/metrics")[1].splitlines() if 'op="rl"' in line]
    for name in ("mean_ratio", "sequence_ratio", "k3"):
        (line,) = [line for line in lines if line.startswith(f"precision_logprobs_{name}_sum")]
        assert float(line.split()[-1]) == pytest.approx(getattr(report.results[0].tokens, name))


def test_logits_name_the_rows_whose_best_token_differs():
    golden = np.random.default_rng(1).standard_normal((2, 5, 300)).astype("f4")
    golden[..., :2] = 8, 7.99
    actual = golden.copy()
    actual[[0, 1], [4, 2], 1] = 8.01
    result = result_of(actual, golden, "--standard", "logits", "--set", "top1_agreement=1")
    assert places(finding(result, "top1_agreement")) == [(0, 4), (1, 2)]
