"""`record`, and following a reference."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import os
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError, PrecisionWarning
from ..request.builder import with_renames
from . import taps
from .dump import Writer, files_by_name
from .members import map_tensors

_NAMES_SHOWN = 5
# Where torch.compile keeps the module that it was given.
_COMPILED = "_orig_mod"


class Recording:
    """What `record` yields. `unfollowed` has the reason for each output that was not followed."""

    def __init__(self) -> None:
        self.unfollowed: dict[str, str] = {}


class _Recorder:
    def __init__(self, folder: Path, follow: Path | None, gradients: bool) -> None:
        self._references = files_by_name(follow) if follow else {}
        self._gradients = gradients
        self._narrow: dict[str, str] = {}  # By module, as of its last call.
        self.writer, self.recording = Writer(folder), Recording()
        self.active = True

    def on_output(self, name: str, weights: set[Any], arguments: object, output: Any) -> Any:
        narrow = self._narrow[name] = _narrowest(weights, arguments) if self._references else ""

        def visit(own: str, tensor: Any) -> Any:
            saved = self.writer.save(own, tensor, narrow)
            tensor = self._followed(saved, tensor)
            if self._gradients and tensor.requires_grad:
                taps.on_gradient(tensor, functools.partial(self.on_gradient, saved, narrow))
            return tensor

        return map_tensors(output, name, visit)

    def on_gradient(self, name: str, narrow: str, gradient: Any) -> Any:
        if not self.active or gradient is None:
            return None
        return self._followed(self.writer.save(f"{name}.grad", gradient, narrow), gradient)

    def on_parameter_gradient(self, name: str, gradient: Any) -> None:
        if gradient is not None:
            self.writer.save(
                f"{name}.grad", gradient, self._narrow.get(name.rpartition(".")[0], "")
            )

    def _followed(self, name: str, tensor: Any) -> Any:
        if not self._references:
            return tensor
        torch = sys.modules["torch"]
        path = self._references.get(name)
        reference = torch.load(path, map_location="cpu", weights_only=True) if path else None
        if reason := _obstacle(tensor, reference):
            self.recording.unfollowed[name] = reason
            return tensor
        # A clone has the tensor's dtype, device and strides, and lets its gradient through.
        followed = tensor.clone()
        with torch.no_grad():
            followed.copy_(reference)
        return followed


def _obstacle(tensor: Any, reference: Any) -> str:
    if reference is None:
        return "the reference has no output of this name"
    dense = tensor.layout == sys.modules["torch"].strided and not tensor.is_nested
    if not dense or tensor.is_quantized or hasattr(tensor, "full_tensor"):
        return "it is sparse, nested, quantized or distributed"
    if tensor.shape != reference.shape:
        return f"its shape is {list(tensor.shape)}, and the reference's {list(reference.shape)}"
    if len({(one.is_floating_point(), one.is_complex()) for one in (tensor, reference)}) > 1:
        return f"it is {tensor.dtype}, and the reference's is {reference.dtype}"
    return ""


def _narrowest(weights: Collection[Any], arguments: object) -> str:
    """The 16-bit dtype that a call computes in, though its output may be wider; or else ""."""
    torch = sys.modules["torch"]
    dtypes = set(weights)

    def note(_: str, tensor: Any) -> Any:
        dtypes.add(tensor.dtype)
        device = tensor.device.type
        # PyTorch cannot be asked of every device before 2.4, nor of "meta" since.
        with contextlib.suppress(TypeError, RuntimeError):
            if torch.is_autocast_enabled(device):
                dtypes.add(torch.get_autocast_dtype(device))
        return tensor

    map_tensors(arguments, "", note)
    return next((name for name in ("bfloat16", "float16") if getattr(torch, name) in dtypes), "")


def _plain(name: str) -> str:
    return ".".join(word for word in name.split(".") if word != _COMPILED)


def _modules(model: Any) -> Iterator[tuple[str, Any]]:
    copied: tuple[str, ...] = ()
    for name, module in model.named_modules():
        if name.rpartition(".")[2] != _COMPILED and not name.startswith(copied):
            yield _plain(name) or "output", module
        # Its replicas would all call the first one's modules.
        if isinstance(module, sys.modules["torch"].nn.DataParallel) and module.device_ids[1:]:
            copied += (f"{name}." if name else "",)


def _warn(text: str, items: Iterable[str]) -> None:
    if listed := list(items):
        more = f"; and {len(listed) - _NAMES_SHOWN} more" if len(listed) > _NAMES_SHOWN else ""
        warnings.warn(f"{text}: {'; '.join(listed[:_NAMES_SHOWN])}{more}", PrecisionWarning, 4)


@contextlib.contextmanager
def record(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    gradients: bool = False,
    only: str = "*",
    follow: str | os.PathLike[str] | None = None,
    rename: Mapping[str, str] | None = None,
) -> Iterator[Recording]:
    """Writes each module's output to a file of its own in `folder`, which must be new or empty.

    The model's own output is named "output". `only` is a pattern for the names of the modules, and
    `rename` replaces text in them. With `gradients`, a backward pass inside the block adds those of
    the outputs and parameters. Of a compiled or fused module, only its own output is recorded.

    `follow` is the folder of a recorded reference. Once an output is saved, the reference's is
    handed on in its place, so that each module's error is its own.
    """
    renamed = functools.partial(with_renames, renames=(rename or {}).items())
    modules = {name: one for name, one in _modules(model) if fnmatch.fnmatchcase(name, only)}
    if not modules:
        raise InputError(f'no module is named like "{only}"')
    recorder = _Recorder(Path(folder), None if follow is None else Path(follow), gradients)
    whole = [name for name, one in _modules(model) if taps.is_compiled(one) and any(one.children())]
    with contextlib.ExitStack() as hooks:
        hooks.callback(setattr, recorder, "active", False)
        for name, module in modules.items():
            weights = {one.dtype for one in module.parameters()}
            after = functools.partial(recorder.on_output, renamed(name), weights)
            hooks.enter_context(taps.around_calls(module, after))
        for name, parameter in model.named_parameters() if gradients else ():
            if parameter.requires_grad and (_plain(name).rpartition(".")[0] or "output") in modules:
                hook = functools.partial(recorder.on_parameter_gradient, renamed(_plain(name)))
                hooks.enter_context(parameter.register_hook(hook))
        yield recorder.recording
    if not recorder.writer.count:
        raise InputError(
            "nothing was recorded, as none of these modules was called from Python. If they ran "
            "within torch.compile, record the module that it returned"
        )
    _warn("these are compiled, so the modules within them may not be recorded", whole)
    reasons = recorder.recording.unfollowed.items()
    _warn("these outputs were not followed", (f"{name}, as {why}" for name, why in reasons))
