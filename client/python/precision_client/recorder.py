"""Saves what each module of a PyTorch model puts out, as it runs."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import fnmatch
import functools
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .errors import InputError


def _tensors(value: object, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, sys.modules["torch"].Tensor):
        yield name, value
        return
    members: Iterable[tuple[object, object]] = ()
    if isinstance(value, Mapping):
        members = value.items()
    elif isinstance(value, (list, tuple)):
        members = enumerate(value)
    elif dataclasses.is_dataclass(value):
        members = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    for key, member in members:
        # Brackets, since "block.0" may be a module of its own. A tuple's first keeps the name, as
        # ports differ in what they return beside it.
        yield from _tensors(member, name if key == 0 else f"{name}[{key}]")


class _Recorder:
    def __init__(self, folder: Path, gradients: bool) -> None:
        self._folder, self._gradients = folder, gradients
        self._runs: collections.Counter[str] = collections.Counter()
        self._count = 0
        self._lock = threading.Lock()  # Each device runs its backward pass on a thread of its own.
        self.active = True

    def save(self, name: str, tensor: Any) -> str:
        """Returns the name, with "#2" added for its second run."""
        with self._lock:
            self._runs[name] += 1
            name += f"#{self._runs[name]}" if self._runs[name] > 1 else ""
            index, self._count = self._count, self._count + 1
        if tensor.is_nested:
            tensor = tensor.to_padded_tensor(0)
        if hasattr(tensor, "full_tensor"):
            tensor = tensor.full_tensor()
        torch = sys.modules["torch"]
        plain = tensor.detach()
        plain = plain.dequantize() if plain.is_quantized else plain.to_dense()
        # A copy, as torch.save would write all of a view's storage.
        plain = plain.to("cpu", copy=True, memory_format=torch.contiguous_format)
        safe = "".join(quote(c, safe="") if c in "/%\0" else c for c in name)
        path = self._folder / f"dump_index={index}___name={safe.replace('___', '_%5F_')}.pt"
        with path.open("xb") as file:
            torch.save(plain.resolve_conj().resolve_neg(), file)
        return name

    def on_output(self, name: str, _module: object, _inputs: object, output: object) -> None:
        for part, tensor in _tensors(output, name):
            saved = self.save(part, tensor)
            if self._gradients and tensor.requires_grad:
                tensor.register_hook(functools.partial(self.on_gradient, saved))

    def on_gradient(self, name: str, gradient: Any) -> None:
        if self.active and gradient is not None:
            self.save(f"{name}.grad", gradient)


@contextlib.contextmanager
def record(
    model: Any, folder: str | os.PathLike[str], *, gradients: bool = False, only: str = "*"
) -> Iterator[None]:
    """Writes each module's output to a file of its own in `folder`, which must be new or empty.

    The model's own output is named "output". `only` is a pattern for the names of the modules.
    With `gradients`, a backward pass inside the block adds those of the outputs and parameters.
    """
    path = Path(folder)
    path.mkdir(parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise InputError(f"{path} is not empty, and two dumps in one folder would be mixed up")
    recorder = _Recorder(path, gradients)
    modules = {
        name: module
        for name, module in model.named_modules()
        if fnmatch.fnmatchcase(name or "output", only)
    }
    if not modules:
        raise InputError(f'no module is named like "{only}"')
    with contextlib.ExitStack() as hooks:
        hooks.callback(setattr, recorder, "active", False)
        for name, module in modules.items():
            hook = functools.partial(recorder.on_output, name or "output")
            hooks.enter_context(module.register_forward_hook(hook))
        for name, parameter in model.named_parameters() if gradients else ():
            if parameter.requires_grad and name.rpartition(".")[0] in modules:
                hook = functools.partial(recorder.on_gradient, name)
                hooks.enter_context(parameter.register_hook(hook))
        yield
