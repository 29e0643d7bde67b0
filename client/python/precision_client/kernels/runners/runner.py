"""What a search asks of whatever runs its kernel. It does not know where that is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from ..drawing.arguments import Arguments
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


class Runner(Protocol):
    def run(self, task: Task) -> Outcome:
        """Any fault of the kernel or its device is in the outcome.

        Raises InputError if the kernel's results cannot be paired with the reference's.
        """
