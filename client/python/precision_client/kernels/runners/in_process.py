"""Runs a kernel in this process, on guarded inputs and with guarded buffers."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import libraries, memory
from ..drawing import upstream
from ..drawing.layouts import far_axes
from ..libraries import Tensor, described
from . import calls, dispatch, tuners
from .compiled import staying_compiled
from .guards import Guarded, guarded, span_of, why_unguarded
from .runner import Damage, Outcome, Outputs, Runner, Task

# The operators with which a kernel makes a buffer that it then writes.
_ALLOCATORS = {"aten::clone"} | {
    f"aten::{start}{contents}{end}"
    for start in ("", "new_")
    for contents in ("empty", "zeros", "ones", "full")
    for end in ("", "_like", "_strided", "_permuted")
}
# An autotuner may allocate many large buffers, so the oldest are checked and let go.
_MOST_HELD_BYTES = 1 << 30


class InProcess(Runner):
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
        self._given: dict[str, tuple[Tensor, Tensor]] = {}  # Each input, and the kernel's copy.
        self._operators: dict[str, None] = {}
        self._tuners: dict[str, Sequence[str]] = {}

    def outcome(self, kernel: Callable[..., Any]) -> Outcome:
        task = self._task
        try:
            inputs = {name: self._handed(name, one) for name, one in task.tensors.items()}
            if task.earlier is not None:
                self._fill(task.earlier.tensors)
                self._call(kernel, task._replace(arguments=task.earlier, tensors=inputs))
                self._fill(task.tensors)
            outputs = self._call(kernel, task._replace(tensors=inputs))
            for home in self._own:
                self._inspect(home)
            for name in self._given:
                self._inspect_input(name)
        except (calls.UnpairedError, memory.NoRoomError):
            raise
        except Exception as error:  # A device's fault may come from any call that touches it.
            if memory.is_exhaustion(error) and any(map(_is_far, task.tensors.values())):
                raise memory.NoRoomError("the kernel ran out of memory") from None
            return Outcome({}, error, tuners=self._tuners)
        return Outcome(
            outputs, None, self._damage, self._caveats, self._tuners, (), [*self._operators]
        )

    def _call(self, kernel: Callable[..., Any], task: Task) -> Outputs:
        def gradient(output: str, tensor: Tensor) -> Tensor:
            is_one = task.results and len(task.results.differentiable) == 1
            is_plain = is_one and upstream.NAME not in task.tensors
            return self._handed(upstream.NAME + f" of {output}" * (not is_plain), tensor)

        return calls.call(kernel, task, self._watching, gradient)[0]

    def _handed(self, name: str, tensor: Tensor) -> Tensor:
        why, task = why_unguarded(tensor), self._task
        if task.repeats:  # There is no room for a copy.
            return tensor
        if why or 0 in tensor.shape or not self._guards_inputs:
            self._caveats += [f"{name} was not guarded, as {why}"] * bool(why)
            # A plain clone keeps the strides and a device's format.
            own = tensor.copy("K") if libraries.of(tensor) is libraries.NUMPY else tensor.clone()
            self._given[name] = tensor, libraries.alike(own, tensor)
        else:
            clean = task.clean_buffers if name in task.buffers else task.clean_guards
            home = self._homes[name] = self._guarded(tensor, clean)
            self._given[name] = tensor, home.tensor
            self._fill({name: tensor})
        return self._given[name][1]

    def _guarded(self, like: Tensor, clean: bool) -> Guarded:
        serial = next(self._serials)  # The others keep their patterns, whichever are clean.
        count = math.prod(like.shape)
        alike = (one for one, _ in self._given.values() if math.prod(one.shape) == count)
        return guarded(like, None if clean else serial, max(map(span_of, alike), default=0))

    def _fill(self, tensors: Mapping[str, Tensor]) -> None:
        for name, values in tensors.items():
            if (home := self._homes.get(name)) is None:
                if name not in self._task.buffers:
                    self._given[name][1][...] = values
                continue
            if name in self._task.buffers:
                home.mark_unwritten(self._task.clean_buffers)
            else:
                home.fill(values)
            home.remember()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        mode = dispatch.watching(self._guard) if self._watches else contextlib.nullcontext()
        with staying_compiled(self._caveats), tuners.set_to(self._task.configs, self._tuners), mode:
            yield

    def _guard(self, run: Callable[..., Any], op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = run(*args, **kwargs), dispatch.name_of(op)
        if name and name not in _ALLOCATORS and not op.is_view:
            self._operators[name] = None
        if (
            name not in _ALLOCATORS
            or "out" in kwargs
            or why_unguarded(result)
            or not result.numel()
        ):
            return result
        if self._task.repeats:
            if math.prod(result.shape) < memory.INT32_END:
                return result
            placed = memory.placed(result, result.shape, result.stride())
            return placed if "empty" in name or "zeros" in name else placed.copy_(result)
        clean = self._task.clean_buffers
        self._own.append(home := self._guarded(result, clean))
        if "empty" in name:
            home.mark_unwritten(clean)
        else:
            home.fill(result)
        while len(self._own) > 1 and sum(one.size for one in self._own[-64:]) > _MOST_HELD_BYTES:
            self._inspect(self._own.pop(0))
        return home.tensor

    def _inspect_input(self, name: str) -> None:
        (before, after), home, task = self._given[name], self._homes.get(name), self._task
        if home and home.is_untouched():
            return
        if home:
            self._inspect(home, name)
        may_write = name in task.writable if name in task.tensors else task.upstream.is_writable
        if not may_write and self._damage is None:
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


def _is_far(x: Tensor) -> bool:
    return not why_unguarded(x) and bool(far_axes(x))


def _same_values(x: Tensor, y: Tensor) -> bool:
    """Also where that cannot be told, as for a subclass that hides its elements."""
    with contextlib.suppress(RuntimeError, TypeError, AssertionError):
        return libraries.same_bits(x, y)
    return True
