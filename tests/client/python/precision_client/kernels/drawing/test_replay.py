"""A replay gives the trial that it names, or an error."""

import enum
import functools

import numpy as np
import pytest

from precision_client import InputError
from precision_client.kernels import check_kernel
from precision_client.kernels.drawing.option_names import names_of
from support.searches import finding

pytestmark = pytest.mark.usefixtures("engine")


def search(options, bad, high=40, name="mode", **how):
    def inputs(draw):
        return draw.floats("x", draw.size("n", 1, high), "f4"), draw.choice(name, options)

    def kernel(x, mode):
        return x * (2 + (mode == bad))

    return finding(kernel, lambda x, _: 2 * x, inputs, **how)


def given(options, replay, high=40, step=1, **floats):
    """The size and the option of the replay's trial."""
    calls = []

    def inputs(draw):
        x = draw.floats("x", draw.size("n", step, high, step), "f4", **floats)
        return x, draw.choice("mode", options)

    def kernel(x, mode):
        calls.append((len(x), mode))
        return x.copy()

    check_kernel(kernel, lambda x, _: x, inputs, replay=replay)
    return calls[0]


class Config:
    def __init__(self, block):
        self.block = block


class Mode(enum.Enum):
    FAST = 1
    SLOW = 2


@pytest.mark.parametrize(
    "options",
    [
        ["a", "b", "new"],
        [2, 1, 0],
        [-1, 0, 1],
        [False, True, None],
        [0.5, 1e-5, 0.25],
        [np.float16, np.float32, np.dtype("i4")],
        [Mode.FAST, Mode.SLOW, 1],
        [(1, 2), (2, 1), [3]],
        [np.exp, np.sin, functools.partial(np.round, decimals=2)],
        ["", "a&b=c, d:e~%20\"$'\n\udc80", "é"],
        [Config(1), Config(2), Config(3)],
        ["x" * 200, "x" * 201, "x" * 202],
    ],
)
@pytest.mark.parametrize("bad", [0, 1])
def test_a_replay_outlives_a_new_option_and_a_new_order(options, bad):
    replay = search(options[:2], options[bad]).replay
    assert replay.isascii()
    assert not {*"\"$`\\ '\n"} & {*replay}
    for changed in (options, options[::-1], [options[2], *options[:2]]):
        assert given(changed, replay)[1] == options[bad]
    with pytest.raises(InputError, match="cannot be followed: it has mode="):
        given([one for one in options if one is not options[bad]], replay)


def test_options_with_one_name_are_told_apart_only_while_they_are_as_many():
    one, two, three = (lambda: 1), (lambda: 2), (lambda: 3)
    replay = search([one, two], two).replay
    assert given([one, two], replay)[1] is two
    with pytest.raises(InputError, match="cannot be followed"):
        given([one, three, two], replay)


def test_a_name_is_the_same_in_every_process():
    assert names_of([object(), {"b", "a"}, {"k": np.float32}, np.ones(3)]) == [
        "object[]",
        "a,b",
        "k=float32",
        "[1.0,1.0,1.0]",
    ]


@pytest.mark.parametrize(
    ("replay", "changes", "words"),
    [
        ("n=41&@seed=0", {}, "it has n=41, and it now goes from 1 to 40$"),
        ("n=6&@seed=0", {"step": 4}, "from 4 to 40 in steps of 4"),
        ("n=many&@seed=0", {}, "it has n=many"),
        ("x.layout=stepped&@seed=0", {"layouts": ["contiguous", "offset"]}, "or offset"),
        ("x.values=masked&@seed=0", {}, "x.values=masked, and it can now be only normal"),
        ("@huge=m&@seed=0", {}, "no huge trial repeats m"),
        ("mode=1&@seed=0", {}, "may be a position. If so, write mode=0"),
        ("mode=2&@seed=0", {}, "may be a position. If so, write mode=1"),
        (f"n=1&@seed={'9' * 5000}", {}, "not from a finding"),
    ],
)
def test_what_cannot_be_followed_is_an_error(replay, changes, words):
    with pytest.raises(InputError, match=words):
        given([-1, 0, 1, 32], replay, **changes)


def test_a_number_that_can_be_no_position_needs_no_mark():
    assert given([16, 32], "n=7&mode=32&@seed=0") == (7, 32)


def test_the_ordinary_option_is_named_too():
    found = search(["a", "b"], "a")
    assert (found.depends_on, "&mode=a&" in found.replay) == ((), True)
    assert "It passes when mode is 'b'." in str(found)
