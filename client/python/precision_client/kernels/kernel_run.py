"""One run of the kernel, on guarded inputs and with guarded buffers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from . import dispatch, libraries
from .calls import Outputs
from .guards import Guarded, poison_for
from .libraries import Tensor

_EMPTIES = {
    f"aten::{start}empty{end}"
    for start in ("", "new_")
    for end in ("", "_like", "_strided", "_permuted")
}
# An autotuner may allocate many large buffers, so the oldest are checked and let go.
_MOST_HELD_BYTES = 1 << 30


class Damage(NamedTuple):
    """Memory that the kernel should have left alone."""

    kind: str
    name: str
    after: Tensor
    before: Tensor
    note: str = ""


class KernelRun:
    """Poison fills the inputs' guards and the kernel's own buffers, unless they are to be clean."""

    def __init__(
        self,
        call: Callable[[Mapping[str, Tensor]], Outputs],
        tensors: Mapping[str, Tensor],
        buffers: Collection[str],
        writable: Collection[str],
        clean_guards: bool = False,
        clean_buffers: bool = False,
    ) -> None:
        self.error: Exception | None = None
        self.damage: Damage | None = None
        self.returned: Outputs = {}
        self._clean_buffers = clean_buffers
        self._own: list[Guarded] = []
        homes = {}
        for name, tensor in tensors.items():
            if _can_be_guarded(tensor):
                clean = clean_buffers if name in buffers else clean_guards
                home = homes[name] = Guarded(tensor, 0 if clean else poison_for(tensor))
                if name not in buffers:
                    home.fill(tensor)
                home.remember()
        self.inputs = {
            name: homes[name].tensor if name in homes else libraries.copied(one)
            for name, one in tensors.items()
        }
        try:
            with dispatch.watching(self._guard_empties):
                self.returned = call(self.inputs)
        except Exception as error:
            self.error = error
            return
        for home in self._own:
            self._inspect(home, f"its {described(home.tensor)} buffer")
        for name, home in homes.items():
            if home.is_untouched():
                continue
            self._inspect(home, name)
            if name not in writable and self.damage is None:
                self.damage = Damage("changed_input", name, home.tensor, tensors[name])

    def _guard_empties(self, op: Any, _: Any, result: Any) -> Any:
        if dispatch.name_of(op) not in _EMPTIES or not _can_be_guarded(result):
            return result
        self._own.append(home := Guarded(result, 0 if self._clean_buffers else poison_for(result)))
        while len(self._own) > 1 and sum(one.size for one in self._own[-64:]) > _MOST_HELD_BYTES:
            oldest = self._own.pop(0)
            self._inspect(oldest, f"its {described(oldest.tensor)} buffer")
        return home.tensor

    def _inspect(self, home: Guarded, name: str) -> None:
        if self.damage is None and not home.was_resized() and (found := home.stray_stores()):
            after, before, where = found
            ends = f"{where[0]}" if len(where) == 1 else f"{where[0]} to {where[-1]}"
            note = f"at {ends}, counting elements from its first"
            self.damage = Damage("wrote_outside", name, after, before, note)


def _can_be_guarded(x: Tensor) -> bool:
    if 0 in x.shape:
        return False
    if libraries.of(x) is libraries.NUMPY:
        return all(step % x.itemsize == 0 for step in x.strides)
    plain = type(x).__name__ == "Tensor" and str(x.layout) == "torch.strided"
    return plain and not (x.is_meta or x.is_quantized or x.is_nested)


def described(x: Tensor) -> str:
    return f"{str(x.dtype).removeprefix('torch.')} {list(x.shape)}"
