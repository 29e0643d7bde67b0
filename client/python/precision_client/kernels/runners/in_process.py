"""Runs a kernel in this process, on guarded inputs and with guarded buffers."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from .. import libraries
from ..libraries import Tensor, described
from . import calls, dispatch
from .compiled import staying_compiled
from .guards import Guarded, why_unguarded
from .runner import Damage, Outcome, Task

# The operators with which a kernel makes a buffer that it then writes.
_ALLOCATORS = {"aten::clone"} | {
    f"aten::{start}{contents}{end}"
    for start in ("", "new_")
    for contents in ("empty", "zeros", "ones", "full")
    for end in ("", "_like", "_strided", "_permuted")
}
# An autotuner may allocate many large buffers, so the oldest are checked and let go.
_MOST_HELD_BYTES = 1 << 30


class InProcess:
    """A Runner."""

    def __init__(self, kernel: Callable[..., Any]) -> None:
        self._kernel = kernel

    def run(self, task: Task) -> Outcome:
        outcome = _Run(task).outcome(self._kernel)
        # A guarded tensor has a part of a storage, which cannot grow.
        if outcome.error and "not resizable" in str(outcome.error):
            return _Run(task, "as it resizes one").outcome(self._kernel)
        return outcome


class _Run:
    def __init__(self, task: Task, why_unwatched: str = "") -> None:
        self._task = task
        self._guards_inputs = not why_unwatched
        if dispatch.stops_compiling():
            why_unwatched = why_unwatched or "as this PyTorch would then not compile it"
        self._watches = not why_unwatched
        what = "the buffers that it allocates" if self._guards_inputs else "its tensors"
        self._caveats = [f"{what} were not guarded, {why_unwatched}"] if why_unwatched else []
        self._damage: Damage | None = None
        self._serials = itertools.count()
        self._homes: dict[str, Guarded] = {}
        self._own: list[Guarded] = []

    def outcome(self, kernel: Callable[..., Any]) -> Outcome:
        task = self._task
        try:
            inputs = {name: self._handed(name, one) for name, one in task.tensors.items()}
            outputs, _ = calls.call(kernel, task._replace(tensors=inputs), self._watching)
            for home in self._own:
                self._inspect(home)
            for name, after in inputs.items():
                self._inspect_input(name, after)
        except calls.UnpairedError:
            raise
        except Exception as error:  # A device's fault may come from any call that touches it.
            return Outcome({}, error)
        return Outcome(outputs, None, self._damage, self._caveats)

    def _handed(self, name: str, tensor: Tensor) -> Tensor:
        why, task = why_unguarded(tensor), self._task
        if why or 0 in tensor.shape or not self._guards_inputs:
            self._caveats += [f"{name} was not guarded, as {why}"] * bool(why)
            # A plain clone keeps the strides and a device's format.
            own = tensor.copy("K") if libraries.of(tensor) is libraries.NUMPY else tensor.clone()
            return libraries.alike(own, tensor)
        clean = task.clean_buffers if name in task.buffers else task.clean_guards
        home = self._homes[name] = Guarded(tensor, None if clean else next(self._serials))
        if name in task.buffers:
            home.mark_unwritten(clean)
        else:
            home.fill(tensor)
        home.remember()
        return home.tensor

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        mode = dispatch.watching(self._guard) if self._watches else contextlib.nullcontext()
        with staying_compiled(self._caveats), mode:
            yield

    def _guard(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = run(*args, **kwargs), dispatch.name_of(op)
        if (
            name not in _ALLOCATORS
            or "out" in kwargs
            or why_unguarded(result)
            or not result.numel()
        ):
            return result
        clean = self._task.clean_buffers
        self._own.append(home := Guarded(result, None if clean else next(self._serials)))
        if "empty" in name:
            home.mark_unwritten(clean)
        else:
            home.fill(result)
        while len(self._own) > 1 and sum(one.size for one in self._own[-64:]) > _MOST_HELD_BYTES:
            self._inspect(self._own.pop(0))
        return home.tensor

    def _inspect_input(self, name: str, after: Tensor) -> None:
        before, home = self._task.tensors[name], self._homes.get(name)
        if home and home.is_untouched():
            return
        if home:
            self._inspect(home, name)
        if name not in self._task.writable and self._damage is None:
            sides = libraries.on_host(after), libraries.on_host(before)
            if home or not _same_values(*sides):
                self._damage = Damage("changed_input", name, *sides)

    def _inspect(self, home: Guarded, name: str = "") -> None:
        if self._damage is None and not home.was_resized() and (found := home.stray_stores()):
            *sides, where = found
            after, before = map(libraries.on_host, sides)
            ends = f"{where[0]}" if len(where) == 1 else f"{where[0]} to {where[-1]}"
            name = name or f"its {described(home.tensor)} buffer"
            note = f"at {ends}, counting elements from its first"
            self._damage = Damage("wrote_outside", name, after, before, note)


def _same_values(x: Tensor, y: Tensor) -> bool:
    """Also where that cannot be told, as for a subclass that hides its elements."""
    with contextlib.suppress(RuntimeError, TypeError, AssertionError):
        return libraries.same_bits(x, y)
    return True
