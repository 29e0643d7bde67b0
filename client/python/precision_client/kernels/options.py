"""What check_kernel was asked, and what the test that runs it adds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..judges.client import Client


class ReadsFiles:
    """A kernel or a reference that gets its tensors as files, which `files` may name."""

    files: Any


@dataclass(frozen=True)
class Options:
    kernel: Any  # A function or a module, a Worker, or one that ReadsFiles.
    reference: Any
    inputs: Any
    gradients: bool | tuple[str, ...]
    in_place: tuple[str, ...]
    deterministic: bool
    batch: tuple[str, ...]
    skip_values: tuple[str, ...]
    layouts: tuple[str, ...] | None
    second_call: bool
    keep_weights: bool | tuple[str, ...]
    max_elements: int
    huge: bool
    trials: int | None
    jobs: int
    seed: int
    time_limit: float | None
    replay: str
    device: object
    client: Client | None
    keywords: Mapping[str, Any]

    @property
    def name(self) -> str:
        kernel = getattr(self.kernel, "func", self.kernel)
        kernel = getattr(kernel, "_orig_mod", kernel)  # A compiled module.
        name = getattr(kernel, "__name__", type(kernel).__name__)
        return "the kernel" if name == "<lambda>" else str(name)


class RunningTest(NamedTuple):
    client: Callable[[], Client]
    subject: Callable[[], Mapping[str, Any]]  # Of its next case.
    trials: int | None
    seed: int | None
    on_pass: Callable[[Any], None]  # It gets the Coverage.
    unpassed: Callable[[Client, str], list[str]]  # The ids of its failed checks in a project.
    stderr: int  # A descriptor that is not captured.


# The pytest plugin keeps one here while a test runs.
running: list[RunningTest] = []
