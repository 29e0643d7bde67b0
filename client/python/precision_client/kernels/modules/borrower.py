"""One side of a search, which is lent a trial's weights for each call."""

from __future__ import annotations

import contextlib
import copy
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import libraries
from ..libraries import Tensor
from . import lending
from .pairing import weights_of


class Constant:
    """Values that no trial changes. They are moved and widened once."""

    def __init__(self, make: Callable[[], Tensor]) -> None:
        self.make = functools.cache(make)
        self._forms: dict[object, Tensor] = {}

    def get(self, device: object, is_wide: bool) -> Tensor:
        if (device, is_wide) not in self._forms:
            moved = self.make().to(device or self.make().device)
            widen = libraries.of_tensor(moved).widened
            self._forms[device, is_wide] = widen(moved, copy=False) if is_wide else moved
        return self._forms[device, is_wide]


class Places(NamedTuple):
    """Where one side has the weights that it shares, by their names in the search."""

    paths: Mapping[str, str]  # In its module.
    keywords: Mapping[str, str]  # Of its function.
    large: Sequence[str]  # These are constants, and the others are tensors of the trial.
    buffers: Sequence[str]


class Loan(NamedTuple):
    """What a kernel in another process needs, to borrow one set of values."""

    serial: int
    places: Places
    large: Mapping[str, Tensor]  # Those that it has not had yet.


class Borrower:
    """`module` is its own, or one that its function may close over, or None.

    A kernel keeps its attributes and its other buffers from call to call. A reference begins anew.
    """

    def __init__(
        self, module: Any, places: Places, large: Mapping[str, Constant], is_kernel: bool
    ) -> None:
        self._module, self._places, self._is_kernel = module, places, is_kernel
        names = {path: name for name, path in places.paths.items()}
        own = weights_of(module, "module").values() if module is not None else ()
        self._own = {names.get(one.path, f"own {one.path}"): one for one in own}
        alone = (name for name in self._own if name not in places.paths)
        self._constants = {name: Constant(self._own[name].tensor.detach().clone) for name in alone}
        self._constants |= large
        self._attributes: lending.Attributes = []
        # What a kernel was first lent. A captured graph goes on using that memory.
        self._first: dict[str, Tensor] = {}
        self.updated: dict[str, None] = {}  # Buffers that are not shared, and that a call changed.

    def anew(self) -> Borrower:
        """For other values."""
        other = copy.copy(self)
        other._attributes, other._first = [], {}
        return other

    def _values(
        self, name: str, tensors: Mapping[str, Tensor], device: object, is_wide: bool
    ) -> Tensor:
        if name not in self._constants:
            return tensors[name]
        if self._is_kernel and name in self._first:
            return self._first[name]
        values = self._constants[name].get(device, is_wide)
        may_be_written = name in self._own and self._own[name].is_buffer
        return values.clone() if may_be_written else values

    @contextlib.contextmanager
    def lent(
        self, function: Callable[..., Any], tensors: dict[str, Tensor], is_wide: bool
    ) -> Iterator[Callable[..., Any]]:
        """Gives what to call. In `tensors`, the module's own objects take the weights' place."""
        devices = iter(libraries.devices_of(tensors.values()))
        device, keywords = None if self._is_kernel else next(devices, "cpu"), {}
        with contextlib.ExitStack() as undo:
            if self._module is not None:
                kept = self._attributes if self._is_kernel else []
                undo.enter_context(lending.with_attributes(self._module, kept))
            for name in {**self._own, **self._places.keywords}:
                values = self._values(name, tensors, device, is_wide)
                if self._is_kernel:
                    self._first.setdefault(name, values)
                if name in self._places.keywords:
                    keywords[self._places.keywords[name]] = values
                    continue
                undo.enter_context(lending.holding(self._own[name].tensor, values))
                if name not in self._constants:
                    tensors[name] = self._own[name].tensor
            yield functools.partial(self._call, functools.partial(function, **keywords), tensors)
            if is_wide:
                self._note_updates(device)

    def _note_updates(self, device: object) -> None:
        for name, own in self._own.items():
            if own.is_buffer and own.is_saved and name in self._constants:
                now = operator.attrgetter(own.path)(self._module)
                if not libraries.same_bits(now, self._constants[name].get(device, True)):
                    self.updated[own.path] = None

    def _call(self, function: Any, tensors: dict[str, Tensor], /, *args: Any, **kwargs: Any) -> Any:
        """A buffer may be replaced, as in `self.count = self.count + 1`, and not written."""
        result = function(*args, **kwargs)
        for name in filter(self._own.get, self._places.buffers):
            own = self._own[name]
            *parents, key = own.path.split(".")
            owner = functools.reduce(getattr, parents, self._module)
            now = getattr(owner, key, None)
            if now is not own.tensor and getattr(now, "shape", None) == own.tensor.shape:
                tensors[name] = getattr(owner, key).detach()
                setattr(owner, key, own.tensor)
        return result
