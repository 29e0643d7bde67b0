"""A search goes on after a finding, accepts the known ones and no others, and runs `always`."""

import itertools
import pickle
import re

import numpy as np
import pytest

from precision_client import InputError, PrecisionWarning
from precision_client.kernels import InconclusiveError, KernelError, check_kernel
from support import scaling
from support.searches import softmax

pytestmark = pytest.mark.usefixtures("engine")


def inputs(draw):
    shape = draw.size("rows", 1, 20), draw.size("width", 1, 200)
    return draw.floats("x", shape, np.float32), draw.choice("mode", "abc")


def reference(x, _):
    return 2 * x


BUGS = {
    "odd": lambda x, _: x.shape[1] % 2,
    "widest": lambda x, _: x.shape[1] == 200,
    "over 128": lambda x, _: x.shape[1] > 128,
    "over 16": lambda x, _: x.shape[1] > 16,
    "one row": lambda x, _: len(x) == 1,
    "a": lambda _, mode: mode == "a",
    "b": lambda _, mode: mode == "b",
    "c": lambda _, mode: mode == "c",
    "strided": lambda x, _: x.shape[1] > 1 and x.strides[1] > 4,
    "large": lambda x, _: abs(x).max() > 50,
    "tiny": lambda x, _: x.size > 8 and abs(x).max() < 0.02 and x.any(),
    "even": lambda x, _: x.shape[1] % 2 == 0,
    "tall": lambda x, _: len(x) > x.shape[1],
    "not wide": lambda x, _: len(x) >= x.shape[1],
    "ends": lambda x, _: x.shape[1] == 1 or x.shape[1] > 128,
    "3 of 8": lambda x, _: x.shape[1] % 8 == 3,
    "all": lambda *_: True,
}


def having(*bugs):
    def kernel(x, mode):
        return x * (2 + any(BUGS[one](x, mode) for one in bugs))

    return kernel


def findings(kernel, reference=reference, inputs=inputs, **options):
    with pytest.raises(KernelError) as caught:
        check_kernel(kernel, reference, inputs, **options)
    return [caught.value, *caught.value.others]


def replays(*bugs):
    return [one.replay for one in findings(having(*bugs))]


@pytest.mark.parametrize("bug", BUGS)
def test_one_fault_is_one_finding_and_its_replay_accepts_it_under_any_seed(bug):
    (replay,) = replays(bug)
    for seed in (0, 1, 2):
        coverage = check_kernel(having(bug), reference, inputs, known=replay, seed=seed)
        assert [(one.replay, one.trials > 0) for one in coverage.known] == [(replay, True)]
        assert "as is known, kernel is wrong" in str(coverage)


@pytest.mark.parametrize("seed", range(3))
def test_each_further_fault_is_a_finding_of_its_own(seed):
    found = findings(having("odd", "one row", "b", "large"), seed=seed)
    needs = sorted(one.depends_on for one in found)
    assert needs == [("mode",), ("rows",), ("width",), ("x.values",)]
    assert all(one.replay in str(found[0]) for one in found)
    for one in found:
        assert len(findings(having("odd", "one row", "b", "large"), replay=one.replay)) == 1
    assert len(pickle.loads(pickle.dumps(found[0])).others) == 3


def test_it_ends_at_so_many_findings():
    kernel = having("odd", "one row", "b", "large", "strided")
    assert [len(findings(kernel, findings=count)) for count in (1, 4, 9)] == [1, 4, 5]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *itertools.permutations(("odd", "one row", "b", "large"), 2),
        ("widest", "odd"),
        ("over 128", "over 16"),
        ("a", "b"),
        ("even", "odd"),
        ("ends", "odd"),
        ("ends", "3 of 8"),
        ("tall", "not wide"),
        ("b", "c"),
        ("large", "tiny"),
        ("tiny", "large"),
        ("strided", "odd"),
        ("odd", "all"),
        ("large", "all"),
    ],
)
def test_a_known_finding_hides_no_other(old, new):
    found = findings(having(old, new), known=replays(old))
    assert check_kernel(having(old), reference, inputs, replay=found[0].replay).trials == 1
    assert "As is known" in str(found[0])


def test_nor_does_it_hide_another_kind_or_output_under_its_own_condition():
    def raising(x, mode):
        if x.shape[1] == 33:
            raise ValueError("33")
        return having("odd")(x, mode)

    def wide(draw):
        return draw.floats("x", (2, draw.size("width", 31, 35)), np.float32), "a"

    known = [one.replay for one in findings(having("odd"), inputs=wide)]
    assert findings(raising, inputs=wide, known=known)[0].kind == "raised"

    def writing(x, mode, bugs=()):
        result = having(*bugs)(x, mode)
        x[...] = 7
        return result

    (written,) = findings(writing)
    assert check_kernel(writing, reference, inputs, known=[written.replay]).trials > 100
    (beside,) = findings(lambda *given: writing(*given, ["b"]), known=[written.replay])
    assert (beside.kind, beside.depends_on) == ("mismatch", ("mode",))

    def pair(*bugs):
        return lambda x, mode: (3 * x, having(*bugs)(x, mode))

    def both(x, _):
        return 2 * x, 2 * x

    (first,) = findings(pair(), both)
    check_kernel(pair(), both, inputs, known=[first.replay])
    assert findings(pair("odd"), both, known=[first.replay])[0].depends_on == ("width",)


def test_a_bound_that_moves_with_another_size_is_named():
    (tall,), (not_wide,) = findings(having("tall")), findings(having("not wide"))
    assert re.match("kernel is wrong when (rows is over width|width is under rows)[.]", str(tall))
    assert re.search("when (rows is over width - 1|width is under rows [+] 1)[.]", str(not_wide))
    assert sorted(tall.depends_on) == ["rows", "width"]


def test_a_slight_fault_that_is_known_excuses_no_gross_one_beside_it():
    def norm(x, _, epsilon=1e-5):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + epsilon)

    def slight(x, mode):
        return norm(x, mode, 1e-6)

    known = [one.replay for one in findings(slight, norm)]
    for least in (32, 65):
        findings(lambda x, _, at=least: slight(x, _) * (x.shape[1] >= at), norm, known=known)


def test_a_known_exception_excuses_no_other_of_its_type():
    def raising(words):
        def kernel(x, _):
            if x.shape[1] % 2:
                raise RuntimeError(words.format(*x.shape))
            return 2 * x

        return kernel

    (found,) = findings(raising("width {1} is odd"))
    check_kernel(raising("width {1} is odd"), reference, inputs, known=found.replay)
    findings(raising("illegal memory access"), known=found.replay)


def test_a_known_finding_that_no_longer_fails_is_pointed_out():
    known = replays("odd", "b")
    with pytest.warns(PrecisionWarning, match="no longer fails with the known") as warned:
        coverage = check_kernel(having("b"), reference, inputs, known=known)
    (mended,) = [one.replay for one in coverage.known if not one.trials]
    assert "width:" in mended
    assert [mended in str(one.message) for one in warned] == [True]


def test_a_fault_that_has_narrowed_is_still_known():
    check_kernel(having("over 128"), reference, inputs, known=replays("over 16"))


def test_a_replay_with_no_condition_accepts_only_its_own_draws():
    def one_size(x, _):
        return x * (2 + (x.shape == (3, 77)))

    bare = "rows=3&width=77&mode=a&@seed=4"
    assert check_kernel(one_size, reference, inputs, known=[bare]).known[0].trials == 1
    findings(having("odd"), known=[bare])


def test_a_known_finding_does_not_make_a_blind_search_pass():
    known = replays("b")
    with pytest.raises(InconclusiveError):
        check_kernel(having("b"), reference, inputs, known=known, standard="allclose", atol=1e9)


def test_always_runs_first_and_finds_what_no_trial_would():
    calls = []

    def rare(x, _):
        calls.append(x.shape)
        return x * (2 + (x.shape == (3, 77)))

    check_kernel(rare, reference, inputs)
    calls.clear()
    found = findings(rare, always=["rows=5&width=9&@seed=0", "rows=3&width=77&@seed=0"], trials=1)
    assert (calls[:2], found[0].depends_on) == ([(5, 9), (3, 77)], ("rows", "width"))


@pytest.mark.parametrize("keyword", ["known", "always"])
@pytest.mark.parametrize("replay", ["mode=z&@seed=0", "rows=3", 7])
def test_one_that_cannot_be_followed_is_an_error(keyword, replay):
    with pytest.raises(InputError, match="replay"):
        check_kernel(having(), reference, inputs, **{keyword: [replay]})


def test_trouble_after_a_finding_does_not_cost_it():
    def picky(x, _):
        if len(x) == 20:
            raise ValueError("too many rows")
        return 2 * x

    (found,) = findings(having("all"), picky)
    assert "needs nothing unusual" in str(found)
    (found,) = findings(having("b"), picky, always=["mode=b&@seed=0"])
    assert "further findings ended on" in str(found)


@pytest.mark.parametrize(("lucky_draws", "words"), [(2, "over about 128"), (99, "over 128")])
def test_a_bound_is_sharp_only_if_the_size_beyond_it_keeps_passing(lucky_draws, words):
    at_the_edge = set()

    def kernel(x):
        at_the_edge.update([x.tobytes()] * (len(x) == 128))
        return x * (2 + (len(x) > 128 or (len(x) == 128 and len(at_the_edge) > lucky_draws)))

    def vector(draw):
        return draw.floats("x", draw.size("n", 1, 200), np.float32)

    found = findings(kernel, lambda x: 2 * x, vector, always="n=150&@seed=0")[0]
    assert f"when n is {words}:" in str(found)
    assert "n over 200 (leave out high=)" in found.coverage.untried


def test_an_overflow_is_one_finding_in_whichever_families_it_shows():
    def shaped(draw):
        return draw.floats("x", (draw.size("rows", 1, 20), draw.size("width", 1, 300)), np.float16)

    def unshifted(x):
        with np.errstate(all="ignore"):
            return softmax(x, shift=False)

    (found,) = findings(unshifted, softmax, shaped)
    for seed in range(1, 5):
        check_kernel(unshifted, softmax, shaped, known=[found.replay], seed=seed)


def test_a_program_is_not_launched_into_a_crash_that_is_known():
    terms = (lambda x: 2 * x), scaling.inputs
    (crash,) = findings(scaling.program("crashes"), *terms, jobs=4, trials=30)
    coverage = check_kernel(scaling.program("crashes"), *terms, known=[crash.replay], trials=30)
    assert coverage.known[0].trials <= 2  # Its replay, and the ordinary trial.
    assert coverage.trials >= 29
    assert findings(scaling.program("tail"), *terms, known=[crash.replay], trials=30, findings=1)
