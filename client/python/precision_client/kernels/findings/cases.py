"""Trials as folders, which a farm with no Python runs and `precision check --manifest` judges."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, file_error
from .. import libraries
from ..elsewhere import program_runner, tensor_files
from ..elsewhere.commands import name_of
from ..elsewhere.program import Files
from ..libraries import Tensor
from ..options import ReadsFiles
from ..runners.runner import Outcome, Outputs, Runner, Task
from ..searching.trial import Failure, Trial

MANIFEST = "manifest.jsonl"
_DRAWS, _EVIDENCE = "draws.txt", "expected"
_NAMES = ("standard", "op_type", "judge_as")


class Perfect(Runner):
    """Stands for a kernel that is yet to run. It rounds each golden to the output's dtype."""

    reads_files = True

    def __init__(self, files: Files | None) -> None:
        self._files = files

    def run(self, task: Task) -> Outcome:
        likes = {name: like for name, (like, _) in task.expected.items()}
        if self._files:
            likes = {
                name: one.like for name, one in program_runner.awaited(self._files, task).items()
            }
        with np.errstate(all="ignore"):
            outputs = {
                name: libraries.made_like(likes[name], libraries.to_numpy(golden))
                for name, (_, golden) in task.expected.items()
            }
        return Outcome(outputs, stated=list(outputs))


def _plain(names: list[str]) -> list[str]:
    """Distinct names of files, whatever the tensors are called."""
    stems = [re.sub(r"\W+", "_", one, flags=re.ASCII).strip("_")[:100] or "x" for one in names]
    return [stem + f"-{at}" * (stem in stems[:at]) for at, stem in enumerate(stems)]


class Cases:
    def __init__(self, folder: str | os.PathLike[str], files: Files | None) -> None:
        self._folder, self._files, self.count = Path(folder), files, 0
        if self._folder.exists() and (not self._folder.is_dir() or any(self._folder.iterdir())):
            raise InputError(
                f'"{folder}" must be a new or an empty folder, so that no old output passes'
            )
        paths = [*files.inputs.values(), *(one.path for one in files.outputs)] if files else []
        if taken := [one for one in paths if one.partition("/")[0] in (_DRAWS, _EVIDENCE)]:
            raise InputError(f'a case needs the name "{taken[0]}" for its own files')
        self._left_out = self._masked = 0

    def caveats(self) -> Iterator[str]:
        if self._left_out:
            yield f"{self._left_out} trials were left out, as rounding alone may decide them"
        if self._masked:
            yield f"{self._masked} cases mask elements that overflow, tie or have no answer"

    def add(self, trial: Trial, replay: str, outputs: Outputs | None = None) -> None:
        """`outputs` are the kernel's own, to write too."""
        if trial.task.differentiated or trial.huge_size:
            raise InputError("a case on disk can have no backward pass, and cannot be huge")
        task, files = trial.task_for_files, self._files
        if files is None:
            inputs = zip(task.tensors, _plain([*task.tensors]))
            paths = [f"output/{one}.bin" for one in _plain([*task.expected])]
            files = Files({name: f"input/{stem}.bin" for name, stem in inputs}, paths)
        elif not self.count:
            program_runner.require_inputs(files, task)
        perfect = Perfect(files).run(task).outputs
        stands_in = {name: (outputs or {}).get(name, one) for name, one in perfect.items()}
        if (evidence := trial.golden.evidence(stands_in)) is None:
            self._left_out += 1
            return
        self._masked += bool(evidence["mask"])
        name, contents = f"{self.count:04}", program_runner.input_files(files, task.tensors)
        values = program_runner.values_of(task).items()
        draws = (
            f"{key}={json.dumps(name_of(one), ensure_ascii=False)[1:-1]}\n" for key, one in values
        )
        contents[_DRAWS] = "".join(draws).encode(errors="replace")
        lines = []
        for file, stem, (output, like) in zip(files.outputs, _plain([*perfect]), stands_in.items()):
            if outputs:
                contents[file.path] = tensor_files.contents(outputs[output], file.path)
            line = {"actual": f"{name}/{file.path}", "dtype": libraries.dtype_name(like)}
            # A few raw bytes may look like text, and a line has one format for all its files.
            ending, line["format"] = (
                ("npy", "npy") if file.path.endswith(".npy") else ("bin", "raw")
            )
            for role, tensor in _tensors_of(evidence, output):
                path = f"{_EVIDENCE}/{role}/{stem}.{ending}"
                contents[path], line[role] = tensor_files.contents(tensor, path), f"{name}/{path}"
                line[f"{role}-dtype"] = libraries.dtype_name(tensor)
            line["golden-shape"] = str(list(task.expected[output][1].shape))
            case = f"{name} {output}" if len(perfect) > 1 else name
            lines += [_line(line, case, evidence, replay)] * ("golden" in line)
        try:
            for file in files.outputs:
                (self._folder / name / file.path).parent.mkdir(parents=True, exist_ok=True)
            for path, data in contents.items():
                tensor_files.write(self._folder / name, path, data)
            with (self._folder / MANIFEST).open("a") as manifest:
                manifest.writelines(lines)
        except OSError as error:
            raise file_error(error, f"{self._folder}: ") from error
        self.count += 1


def save(trial: Trial, failure: Failure, replay: str, folder: str | os.PathLike[str]) -> None:
    """With the kernel's own outputs if those were wrong, so that the check repeats the failure."""
    kernel = trial.options.kernel
    goldens, outputs = trial.golden.reference.outputs, trial.outputs
    # A raw file has no shape, so one that is wrong would be lost.
    is_shaped = all(one.shape == goldens[name].shape for name, one in outputs.items())
    is_wrong = trial.verdict and trial.verdict.failed and not failure.error
    cases = Cases(folder, kernel.files if isinstance(kernel, ReadsFiles) else None)
    cases.add(trial, replay, outputs if is_wrong and is_shaped else None)
    if not cases.count:
        raise InputError("the reference has no answer for this trial, so it makes no case")


def _tensors_of(evidence: dict[str, Any], output: str) -> Iterator[tuple[str, Tensor]]:
    for role in ("golden", "baseline", "noise", "mask"):
        if output in (evidence.get(role) or ()):
            yield role, evidence[role][output]


def _line(files: dict[str, str], case: str, evidence: dict[str, Any], replay: str) -> str:
    criteria = evidence["criteria"]
    names = {key: name_of(criteria[key]) for key in _NAMES if criteria.get(key)}
    parameters = {key: one for key, one in criteria.items() if key not in _NAMES}
    labels = {"replay": replay}
    return json.dumps({"case": case, **files, **names, "set": parameters, "labels": labels}) + "\n"
