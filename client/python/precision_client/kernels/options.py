"""What check_kernel was asked, and what the test that runs it adds."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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
    known: tuple[str, ...]
    always: tuple[str, ...]
    findings: int
    device: object
    client: Client | None
    keywords: Mapping[str, Any]

    @property
    def name(self) -> str:
        kernel = getattr(self.kernel, "func", self.kernel)
        kernel = getattr(kernel, "_orig_mod", kernel)  # A compiled module.
        name = getattr(kernel, "__name__", type(kernel).__name__)
        return "the kernel" if name == "<lambda>" else str(name)


class RunningTest:
    """What a search's caller adds. This one is no test, and adds nothing."""

    trials: int | None = None
    seed: int | None = None
    replay = ""
    stderr = 2  # A descriptor that is not captured.
    command: Sequence[str] = ()  # With a replay after them, these words repeat a trial.
    searches = 0  # Those that it has begun.

    def client(self) -> Client | None:
        return None

    def subject(self) -> Mapping[str, Any]:
        """Of its next case."""
        return {"run_id": os.environ.get("PRECISION_RUN_ID", "")}

    def unpassed(self, client: Client, project: str) -> list[str]:
        """The ids of its failed checks, to which a search adds its own."""
        return []

    def last_findings(self) -> Sequence[str]:
        """The replays of those that this search had when it was last run."""
        return ()

    def on_findings(self, replays: Sequence[str]) -> None:
        """They are empty after a search that passed."""

    def on_pass(self, coverage: Any) -> None:
        """Also after a replay."""


# The pytest plugin keeps one here while a test runs.
running: list[RunningTest] = []
