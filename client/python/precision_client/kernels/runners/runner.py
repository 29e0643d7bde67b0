"""What a search asks of whatever runs its kernel. It does not know where that is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from ..drawing.arguments import Arguments
from ..drawing.upstream import Upstream
from ..libraries import Tensor

# On the host, and the receiver's own.
Outputs = dict[str, Tensor]

GRADIENT = "gradient of "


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


class Runner(Protocol):
    def run(self, task: Task) -> Outcome:
        """Any fault of the kernel or its device is in the outcome.

        Raises InputError if the kernel's results cannot be paired with the reference's.
        """
