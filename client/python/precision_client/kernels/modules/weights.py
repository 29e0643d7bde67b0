"""The weights of a search's modules: the values of each trial, and who is lent them."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from .. import libraries
from ..drawing.arguments import parameters_of
from ..libraries import Tensor
from ..options import Options
from ..words import some
from . import lending, pairing, weight_values
from .pairing import Own, Pair

NAME = "weights"
# So many trials in a row share their weights. The kernel's module keeps its attributes through
# those, so a cache of packed weights is right, and a cache of results shows.
_TRIALS_FOR_EACH = 8
# A larger weight is made once and not guarded, unless its gradient is judged.
_MOST_GUARDED = 1 << 20
_CHEAPER = 16


class _Constant:
    """Values that no trial changes. They are moved and widened once."""

    def __init__(self, make: Callable[[], Tensor]) -> None:
        self._make = functools.cache(make)
        self._forms: dict[object, Tensor] = {}

    def get(self, device: object, is_wide: bool) -> Tensor:
        if (device, is_wide) not in self._forms:
            moved = self._make().to(device)
            widen = libraries.of_tensor(moved).widened
            self._forms[device, is_wide] = widen(moved, copy=False) if is_wide else moved
        return self._forms[device, is_wide]


class _Side(NamedTuple):
    module: Any  # For a function, the other side's, which it may close over.
    weights: Mapping[str, Own]  # By their names in the search.
    keywords: Mapping[str, str]
    constants: Mapping[str, _Constant]  # Those that are no inputs.


class Modules:
    """Raises InputError unless both sides can have the same weights."""

    def __init__(self, options: Options, keeps_all: bool = False) -> None:
        self.options = options
        roles = {"reference": options.reference, "kernel": options.kernel}
        modules = {role: pairing.module_of(one) for role, one in roles.items()}
        modules = {role: one for role, one in modules.items() if one is not None}
        own = {role: pairing.weights_of(one, role) for role, one in modules.items()}
        for role, one in modules.items():
            pairing.refuse_dropout(one, role)
        kept = keeps_all or options.keep_weights
        known = [name for weights in own.values() for name in weights]
        if unknown := [name for name in _listed(kept) if name not in known]:
            raise InputError(f'no weight is named "{unknown[0]}"; they are {", ".join(known)}')

        def keeps(name: str) -> bool:
            return kept is True or name in _listed(kept)

        role, module = next(iter(modules.items()))
        if len(modules) == len(roles):
            pairs = pairing.between_modules(own["reference"], own["kernel"], keeps)
        else:
            function = next(one for key, one in roles.items() if key != role)
            pairs = pairing.with_function(module, own[role], function, keeps)
        taken = parameters_of(module)
        self._pairs = {"self." * (name in taken) + name: one for name, one in pairs.items()}
        self.drawn = [name for name, one in self._pairs.items() if weight_values.is_drawn(one)]
        for name, one in self._pairs.items():
            if (
                self._is_judged(name, one)
                and one.reference.tensor.requires_grad > one.kernel.tensor.requires_grad
            ):
                raise InputError(
                    f'"{name}" requires a gradient in the reference, and is frozen in the kernel. '
                    "Make them agree, or name the gradients to judge"
                )
        self._large = {
            name: _Constant(functools.partial(self._values, name, 0))
            for name, one in self._pairs.items()
            if one.reference.tensor.numel() > _MOST_GUARDED and not self._is_judged(name, one)
        }
        self.sides = {
            key: self._side(key, modules.get(key, module), own.get(key, own[role]), key in modules)
            for key in roles
        }
        self.caveats = dict.fromkeys(self._caveats(own.get("reference", {}), keeps, len(modules)))
        # Buffers of one name that hold other values on each side.
        self.differing = [
            name
            for name in own.get("reference", ())
            if name in own.get("kernel", ()) and name not in pairs
        ]
        tensors = [one.tensor for weights in own.values() for one in weights.values()]
        self.extents = {extent for one in tensors for extent in one.shape}
        self.device = next((one.device for one in tensors[::-1] if not one.is_cpu), None)
        # A large weight that is no input is only read.
        self.work: int = sum(
            one.kernel.tensor.numel() // (_CHEAPER if name in self._large else 1)
            for name, one in self._pairs.items()
        )
        self._last: tuple[int, Weights] | None = None

    @staticmethod
    def of(options: Options) -> Modules | None:
        if any(pairing.module_of(one) is not None for one in (options.kernel, options.reference)):
            return Modules(options)
        if options.keep_weights:
            raise InputError("keep_weights needs a module as the kernel or the reference")
        return None

    @functools.cached_property
    def with_own_values(self) -> Modules:
        return Modules(self.options, keeps_all=True)

    def _is_judged(self, name: str, pair: Pair) -> bool:
        asked = self.options.gradients
        return (pair.reference.tensor.requires_grad and asked is True) or name in _listed(asked)

    def _values(self, name: str, seed: int) -> Tensor:
        pair = self._pairs[name]
        if name in self.drawn:
            return weight_values.drawn(name, pair, seed)
        return weight_values.copied(pair)

    def _side(self, role: str, module: Any, own: Mapping[str, Own], is_module: bool) -> _Side:
        paired = {name: getattr(one, role) for name, one in self._pairs.items()}
        paths = {one.path for one in paired.values()}
        alone = {f"{role}'s {name}": one for name, one in own.items() if one.path not in paths}
        constants = {name: _Constant(one.tensor.detach().clone) for name, one in alone.items()}
        keywords = {name: one.keyword for name, one in self._pairs.items() if one.keyword}
        return _Side(module, paired | alone, {} if is_module else keywords, constants | self._large)

    def _caveats(
        self, reference: Mapping[str, Own], keeps: Callable[[str], bool], modules: int
    ) -> Iterator[str]:
        paired = {one.reference.path for one in self._pairs.values()}
        lacks = {
            "large weights were made once, and not guarded": list(self._large),
            "weights that the function does not take kept their values": [
                name
                for name, one in self._pairs.items()
                if one.is_kept and not keeps(name) and modules == 1
            ],
            "the kernel got the reference's values for some that are not trained": [
                name
                for name, one in self._pairs.items()
                if name not in self.drawn and not pairing.are_equal(one.reference, one.kernel)
            ],
            "gradients were not judged for weights that the two modules do not share": [
                name
                for name, one in reference.items()
                if self.options.gradients and one.tensor.requires_grad and one.path not in paired
            ],
        }
        return (f"{words} ({some(names)})" for words, names in lacks.items() if names)

    def renamed(self) -> dict[str, str]:
        """For each weight that a module calls otherwise, that name."""
        others = {
            name: pair.keyword or pair.kernel.path.rpartition("_orig_mod.")[2]
            for name, pair in self._pairs.items()
        }
        return {
            name: other
            for name, other in others.items()
            if not name.replace(".", "_").endswith(other.replace(".", "_"))
        }

    def weights(self, seed: int) -> Weights:
        era = seed // _TRIALS_FOR_EACH * bool({*self.drawn} - {*self._large})
        if self._last is None or self._last[0] != era:
            names = [name for name in self._pairs if name not in self._large]
            inputs = {name: self._values(name, era) for name in names}
            owners = {name: self._pairs[name].reference for name in names}
            self._last = era, Weights(self, inputs, owners)
        return self._last[1]


class Weights:
    """One set of values. `inputs` are tensors of the trial like any other."""

    def __init__(self, modules: Modules, inputs: dict[str, Tensor], own: Mapping[str, Own]) -> None:
        self._modules, self.inputs = modules, inputs
        self.buffers = [name for name, one in own.items() if one.is_buffer]
        self.untrained = [name for name, one in own.items() if not one.tensor.requires_grad]
        self._attributes: lending.Attributes = []
        # What the kernel was first lent. A captured graph goes on using that memory.
        self._first: dict[str, Tensor] = {}

    @contextlib.contextmanager
    def lent(
        self, function: Callable[..., Any], tensors: dict[str, Tensor], is_wide: bool
    ) -> Iterator[Callable[..., Any]]:
        """Gives what to call. In `tensors`, the module's own objects take the weights' place."""
        is_kernel = function is self._modules.options.kernel and not is_wide
        side = self._modules.sides["kernel" if is_kernel else "reference"]
        devices = (one.device for one in tensors.values() if not getattr(one, "is_cpu", True))
        device, keywords = next(devices, "cpu"), {}
        with contextlib.ExitStack() as undo:
            attributes = self._attributes if is_kernel else []
            undo.enter_context(lending.with_attributes(side.module, attributes))
            for name, own in side.weights.items():
                if name in self.inputs:
                    values = tensors[name]
                elif is_kernel:
                    values = side.constants[name].get(own.tensor.device, False)
                else:
                    values = side.constants[name].get(device, is_wide)
                if own.is_buffer and name not in self.inputs:  # A call may write it.
                    values = (
                        self._first[name] if is_kernel and name in self._first else values.clone()
                    )
                if is_kernel:
                    self._first.setdefault(name, values)
                if name in side.keywords:
                    keywords[side.keywords[name]] = values
                    continue
                undo.enter_context(lending.holding(own.tensor, values))
                if name in self.inputs:
                    tensors[name] = own.tensor
            yield functools.partial(
                self._call, functools.partial(function, **keywords), side, tensors
            )
            if is_wide:
                self._note_updates(side, device)

    def _note_updates(self, side: _Side, device: object) -> None:
        for name, own in side.weights.items():
            if own.is_buffer and own.is_saved and name not in self.inputs:
                now, before = (
                    operator.attrgetter(own.path)(side.module),
                    side.constants[name].get(device, True),
                )
                if not libraries.same_bits(now, before):
                    words = (
                        f"the update of {own.path} was not judged, as the kernel does not share it"
                    )
                    self._modules.caveats[words] = None

    def _call(
        self, function: Any, side: _Side, tensors: dict[str, Tensor], /, *args: Any, **kwargs: Any
    ) -> Any:
        """A buffer may be replaced, as in `self.count = self.count + 1`, and not written."""
        result = function(*args, **kwargs)
        for name in self.buffers:
            own = side.weights[name]
            *parents, key = own.path.split(".")
            owner = functools.reduce(getattr, parents, side.module)
            now = getattr(owner, key, None)
            if now is not own.tensor and getattr(now, "shape", None) == own.tensor.shape:
                tensors[name] = getattr(owner, key).detach()
                setattr(owner, key, own.tensor)
        return result


def _listed(names: bool | tuple[str, ...]) -> tuple[str, ...]:
    return () if isinstance(names, bool) else names
