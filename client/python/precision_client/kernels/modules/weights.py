"""The weights of a search's modules: the values of each trial, and who is lent them."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ...errors import InputError
from ..drawing.arguments import parameters_of
from ..libraries import Tensor
from ..options import Options, ReadsFiles
from ..words import some
from . import pairing, weight_values
from .borrower import Borrower, Constant, Loan, Places
from .pairing import Own, Pair

NAME = "weights"
# So many trials in a row share their weights. The kernel's module keeps its attributes through
# those, so a cache of packed weights is right, and a cache of results shows.
_TRIALS_FOR_EACH = 8
# A larger weight is made once and not guarded, unless its gradient is judged.
_MOST_GUARDED = 1 << 20
_CHEAPER = 16


class Modules:
    """Raises InputError unless both sides can have the same weights."""

    def __init__(self, options: Options, own_large: Mapping[str, Constant] | None = None) -> None:
        """With `own_large`, all keep their own values, and those have been copied already."""
        self.options = options
        roles = {"reference": options.reference, "kernel": options.kernel}
        modules = {role: pairing.module_of(one) for role, one in roles.items()}
        modules = {role: one for role, one in modules.items() if one is not None}
        own = {role: pairing.weights_of(one, role) for role, one in modules.items()}
        for role, one in modules.items():
            pairing.refuse_dropout(one, role)
        kept = own_large is not None or options.keep_weights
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
        is_filed = any(isinstance(one, ReadsFiles) for one in roles.values())
        self.large = {
            name: (own_large or {}).get(name) or Constant(functools.partial(self._values, name, 0))
            for name, one in self._pairs.items()
            if one.reference.tensor.numel() > _MOST_GUARDED
            if not (is_filed or self._is_judged(name, one))
        }
        self.places = {key: self._places(key, key in modules) for key in roles}
        self.borrowers = {
            key: Borrower(modules.get(key, module), places, self.large, key == "kernel")
            for key, places in self.places.items()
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
        self.largest: int = max((one.numel() for one in tensors), default=0)
        self.device = next((one.device for one in tensors[::-1] if not one.is_cpu), None)
        # A large weight that is no input is only read.
        self.work: int = sum(
            one.kernel.tensor.numel() // (_CHEAPER if name in self.large else 1)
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
        same = {name: one for name, one in self.large.items() if self._is_copied_once(name)}
        return Modules(self.options, own_large=same)

    def _is_judged(self, name: str, pair: Pair) -> bool:
        asked = self.options.gradients
        return (pair.reference.tensor.requires_grad and asked is True) or name in _listed(asked)

    def _is_copied_once(self, name: str) -> bool:
        """A large weight that varies hides nothing, and drawing it would take gigabytes."""
        return name in self.large and not pairing.is_constant(self._pairs[name].reference.tensor)

    def _values(self, name: str, seed: int) -> Tensor:
        pair = self._pairs[name]
        if name in self.drawn and not self._is_copied_once(name):
            return weight_values.drawn(name, pair, seed)
        return weight_values.copied(pair)

    def _places(self, role: str, is_module: bool) -> Places:
        pairs = self._pairs.items()
        return Places(
            {name: getattr(one, role).path for name, one in pairs},
            {name: one.keyword for name, one in pairs if one.keyword and not is_module},
            list(self.large),
            [name for name, one in pairs if one.reference.is_buffer and name not in self.large],
        )

    def _caveats(
        self, reference: Mapping[str, Own], keeps: Callable[[str], bool], modules: int
    ) -> Iterator[str]:
        paired = {one.reference.path for one in self._pairs.values()}
        lacks = {
            "large weights were made once, and not guarded": list(self.large),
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
        era = seed // _TRIALS_FOR_EACH * bool({*self.drawn} - {*self.large})
        if self._last is None or self._last[0] != era:
            names = [name for name in self._pairs if name not in self.large]
            inputs = {name: self._values(name, era) for name in names}
            owners = {name: self._pairs[name].reference for name in names}
            self._last = era, Weights(self, inputs, owners)
        return self._last[1]


class Weights:
    """One set of values. `inputs` are tensors of the trial like any other."""

    _serials = itertools.count()

    def __init__(self, modules: Modules, inputs: dict[str, Tensor], own: Mapping[str, Own]) -> None:
        self._modules, self.inputs, self._serial = modules, inputs, next(self._serials)
        self.buffers = [name for name, one in own.items() if one.is_buffer]
        self.untrained = [name for name, one in own.items() if not one.tensor.requires_grad]
        self._kernel = modules.borrowers["kernel"].anew()

    @contextlib.contextmanager
    def lent(
        self, function: Callable[..., Any], tensors: dict[str, Tensor], is_wide: bool
    ) -> Iterator[Callable[..., Any]]:
        is_kernel = function is self._modules.options.kernel and not is_wide
        borrower = self._kernel if is_kernel else self._modules.borrowers["reference"]
        with borrower.lent(function, tensors, is_wide) as lent:
            yield lent
        for path in borrower.updated:
            words = f"the update of {path} was not judged, as the kernel does not share it"
            self._modules.caveats[words] = None

    def loan(self, sent: Collection[str]) -> Loan:
        """For a worker, which has already been `sent` some large weights."""
        large = {name: one.make() for name, one in self._modules.large.items() if name not in sent}
        return Loan(self._serial, self._modules.places["kernel"], large)


def _listed(names: bool | tuple[str, ...]) -> tuple[str, ...]:
    return () if isinstance(names, bool) else names
