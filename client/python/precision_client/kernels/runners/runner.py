"""What a search asks of whatever runs its kernel. It does not know where that is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..drawing.arguments import Arguments
from ..drawing.upstream import Upstream
from ..libraries import Tensor

# On the host, and the receiver's own.
Outputs = dict[str, Tensor]

GRADIENT = "gradient of "
REFUSED = "refused"


class Results(NamedTuple):
    """The names of what a call gives, which the reference decides."""

    returned: Sequence[str]
    written: Sequence[str]  # Among the inputs.
    differentiable: Sequence[str]  # Those of both that the gradients are taken of.
    bits: int  # Of the upstream gradients, which the kernel and the reference must both hold.


class Repeats(NamedTuple):
    """For inputs that repeat small ones. Of each output, only some repeats are given back."""

    whole: Mapping[str, Sequence[int]]  # Each output's shape,
    one: Mapping[str, Sequence[int]]  # and that of one repeat.
    kept: Sequence[int]  # Their positions. They are stacked along a new first axis.


class Task(NamedTuple):
    """One call, forwards and perhaps backwards. All but `arguments` go by the tensors' names."""

    arguments: Arguments
    tensors: Mapping[str, Tensor]  # In place of those in `arguments`. A runner only reads them.
    buffers: Sequence[str]  # Their contents mean nothing.
    writable: Sequence[str]
    differentiated: Sequence[str]
    seed: int  # Of the upstream gradients.
    bits: int  # Of the narrowest float among the kernel's inputs.
    results: Results | None = None  # None for the first call of the reference.
    # Zeros then take the place of the poison, which shows whether a result came from that.
    clean_buffers: bool = False
    clean_guards: bool = False
    upstream: Upstream = Upstream()
    # The kernel is first called with these values, in the very tensors that it then gets again.
    earlier: Arguments | None = None
    configs: Mapping[str, int] = {}  # For each autotuner, the position of an option.
    repeats: Repeats | None = None
    is_wide: bool = False  # Whether the tensors are the reference's, in float64.
    draws: Mapping[str, Any] = {}  # The sizes and the choices.
    turn: int = 0  # A runner may remember an outcome. Another turn runs the task again.
    # For each output, a tensor of the dtype that it should have, and the golden.
    expected: Mapping[str, tuple[Tensor, Tensor]] = {}

    def on(self, tensors: Mapping[str, Tensor]) -> Task:
        """One call on other tensors, with upstream gradients that are contiguous."""
        upstream = self.upstream._replace(is_copied=True)
        return self._replace(tensors=tensors, upstream=upstream, earlier=None)


class Damage(NamedTuple):
    """Memory that the kernel should have left alone."""

    kind: str
    name: str
    after: Tensor
    before: Tensor
    note: str = ""


class Outcome(NamedTuple):
    outputs: Outputs
    error: Exception | None = None
    damage: Damage | None = None
    caveats: Sequence[str] = ()  # What could not be watched.
    tuners: Mapping[str, Sequence[str]] = {}  # The options of each autotuner that ran.
    stated: Sequence[str] = ()  # The outputs whose dtype is not the kernel's choice.
    operators: Sequence[str] = ()  # Those of its library that it called.


class EndedError(Exception):
    """How a kernel in another process failed. `kind` is that of a finding, or REFUSED."""

    def __init__(self, kind: str, words: str, is_build: bool = False) -> None:
        super().__init__(words)
        self.kind, self.is_build = kind, is_build


class Unreachable(BaseException):
    """The device could not be reached. It passes through all that would take it for an answer."""


def kind_of(error: BaseException | None) -> str:
    return error.kind if isinstance(error, EndedError) and error.kind != REFUSED else "raised"


def is_refusal(error: Exception | None) -> bool:
    """Whether it may be one. A kernel that crashes has refused nothing."""
    return error is not None and kind_of(error) == "raised"


class ByName:
    """A reference that is called with a Task, and takes the tensors from that by their names."""


class Runner:
    jobs = 1  # So many tasks can run at once.
    is_dear = False  # Whether each run counts, so that it is worth asking for fewer.
    is_isolated = False  # Whether the kernel is in another process.
    reads_files = False  # It then needs a task's `expected`.
    built_for: frozenset[str] = frozenset()  # The draws for whose every value it is built anew.
    flaky_repeats = 24  # How often an input is run, if it fails only at times.
    doing = "searching"  # For its reports of progress.
    launches = rounds = 0
    has_paired = False  # Whether the kernel has once given the results that the reference gives.

    def run(self, task: Task) -> Outcome:
        """Any fault of the kernel or its device is in the outcome.

        Raises InputError if the kernel's results cannot be paired with the reference's.
        """
        raise NotImplementedError

    def prepare(self, tasks: Iterable[Task]) -> None:
        """They will soon be asked for, and may be run together."""

    def is_ready(self, task: Task) -> bool:
        """Whether it has the outcome already."""
        return False
