"""Makes the trials of one check, and refuses `inputs` and references that would mislead."""

from __future__ import annotations

import contextlib
import math
import sys
from typing import Any, Protocol

import numpy as np

from ...errors import InputError, PrecisionError
from .. import libraries
from ..drawing import replay, upstream
from ..drawing.arguments import Arguments, parameters_for
from ..drawing.draw import (
    FAMILIES,
    INTEGER_FAMILIES,
    LENGTH_FAMILIES,
    MASK_FAMILIES,
    MASKED,
    NONFINITE,
    Draw,
    Terms,
)
from ..drawing.layouts import is_broadcast
from ..drawing.recipe import (
    BROADCAST,
    EQUAL,
    EXAMPLE,
    FROZEN,
    LAYOUT,
    SECOND_CALL,
    Chooser,
    Picks,
    Recipe,
    family_of,
)
from ..memory import NoRoomError
from ..modules import weights
from ..oracle.meter import TRACED_UNIT, Meter, TooLarge
from ..runners import tuners
from ..runners.runner import Outputs
from .asking import task_of
from .budget import Budget
from .trial import Setting, Trial

# Sizes with no stated bound share one ordinary value: the largest of these that keeps it small.
_USUAL_SIZES = (2, 4, 8, 16, 32, 64)
_ORDINARY_ELEMENTS = 1 << 16
_UNSETTLED_SIZE = 16  # Where the ordinary trial has no such size.
_HELD_PARAMETERS = (
    "the parameters that the reference holds were not drawn, and their gradients not judged "
    "(pass the modules themselves)"
)


class OutsideError(InputError):
    """An input that was guessed from an example lies outside the reference's domain."""


class Watcher(Protocol):
    def before(self, replay: str) -> None:
        """That trial is about to run, and may end the process."""

    def note_device(self, tensors: Outputs) -> None:
        """These are the first that were drawn."""


class Bench:
    def __init__(self, setting: Setting, watcher: Watcher) -> None:
        self.setting, self.watcher = setting, watcher
        options = self._options = setting.options
        self.devices: set[object] = set()  # Those on which it may hold gigabytes.
        self._parameters = parameters_for(options)
        torch = sys.modules.get("torch")
        integers: Any = torch.int64 if torch else np.int64
        self._terms = Terms(
            options.skip_values, options.layouts, options.device, integers, _USUAL_SIZES[0]
        )
        if plan := setting.plan:
            self._terms = self._terms._replace(
                samples=plan.samples, example_sizes=plan.example_sizes
            )
        self._is_numpy = False
        self._budget = Budget(
            lambda recipe: self._made(Picks(recipe), math.inf).elements, options.max_elements
        )
        self._elements: dict[object, float] = {}  # By the sizes and choices of a trial.
        self._fixed = 0  # The elements that the least sizes leave, such as those of weights.
        further = (
            MASKED,
            NONFINITE,
            EQUAL,
            FROZEN,
            *INTEGER_FAMILIES,
            *LENGTH_FAMILIES,
            *MASK_FAMILIES,
        )
        families = dict.fromkeys((*FAMILIES, *further, *upstream.FAMILIES))
        if unknown := [one for one in options.skip_values if one not in families]:
            raise InputError(
                f'skip_values has "{unknown[0]}"; the families are {", ".join(families)}'
            )

    def draw(self, picks: Picks, **terms: Any) -> tuple[Draw, Arguments]:
        options, draw = self._options, Draw(picks, self._terms._replace(**terms))
        try:
            given = options.inputs(draw) if callable(options.inputs) else options.inputs
        except (PrecisionError, MemoryError):
            raise
        except Exception as error:
            text = replay.text_of(picks.drawn, picks.recipe.seed)
            raise InputError(
                f'inputs raised {type(error).__name__}: {error}. Repeat with replay="{text}"'
            ) from error
        if (modules := self.setting.modules) and picks.source(weights.NAME) == EXAMPLE:
            modules = modules.with_own_values
        lender = modules.weights(picks.recipe.seed) if modules else None
        return draw, Arguments(given, draw.tensors, self._parameters, lender)

    def trial(self, recipe: Recipe, choose: Chooser | None = None, most: float = math.inf) -> Trial:
        """Raises TooLarge if open sizes make a tensor pass `most` elements, or `max_elements`."""
        most = self._limit(most)
        if self._is_known_to_fit(recipe, most):
            most = math.inf
        elif choose is None:
            ordinary = {name: axis.ordinary for name, axis in self._budget.open.items()}
            sizes = ordinary | {name: recipe.picks.get(name, one) for name, one in ordinary.items()}
            self._budget.admit(recipe, sizes, most)
        return self._made(Picks(recipe, choose), most, admits=choose is not None)

    def _limit(self, most: float) -> float:
        most = min(most, self._options.max_elements)
        return most if 2 * self._fixed <= most else self._fixed + most

    def _is_known_to_fit(self, recipe: Recipe, most: float) -> bool:
        """So a trial that was made once can always be made again, with other values or layouts."""
        return bool(recipe.picks) and self._elements.get(self._shape(recipe), math.inf) <= most

    def _shape(self, recipe: Recipe) -> frozenset[tuple[str, Any]]:
        return frozenset(one for one in recipe.picks.items() if isinstance(one[1], int))

    def note_no_room(self, what: str, error: NoRoomError) -> None:
        self.setting.caveats[f"{what} was not tried, as {error}"] = None

    def _made(self, picks: Picks, most: float, admits: bool = False) -> Trial:
        if self.setting.plan is None:
            return self._built(picks, most, admits)
        try:
            trial = self._built(picks, most, admits)
        except OutsideError:
            raise
        except InputError as error:
            raise OutsideError(str(error)) from error.__cause__
        if trial.golden.reference.has_no_answer:
            raise OutsideError(
                f'the reference is NaN everywhere with replay="{trial.replay}". Keep the '
                "values in its domain with like(...).bound(name, low, high)"
            )
        return trial

    def _built(self, picks: Picks, most: float, admits: bool) -> Trial:
        budget, meter = self._budget, Meter(most, self._is_numpy)

        def count(elements: int) -> None:
            budget.open |= {name: picks.drawn[name][0] for name in picks.open_sizes()}
            meter.most = math.inf if budget.is_least(picks.open_sizes()) else most
            meter.count(elements)

        draw, arguments = self.draw(picks, before_making=count)
        count(0)
        for one in arguments.tensors.values():
            count(math.prod(one.shape))
        task = task_of(self._options, self._terms, picks, draw, arguments, self.setting.tuners)
        shared = [
            one for one in picks.unusual(LAYOUT) if family_of(picks.drawn[one][1]) == BROADCAST
        ]
        if shared and any(is_broadcast(task.tensors[name]) for name in task.writable):
            return self._made(Picks(picks.made().without(*shared)), most)
        if picks.drawn and self._options.second_call and picks.pick(SECOND_CALL) == "second":
            task = task._replace(earlier=self._earlier(picks, arguments))
        if admits:
            budget.admit(picks.made(), picks.open_sizes(), most)
        self.watcher.before(replay.text_of(picks.drawn, picks.recipe.seed, self.setting.tuners))
        trial = Trial(self.setting, picks, draw, task, meter if picks.open_sizes() else None)
        budget.note(picks.open_sizes(), trial.elements)
        self._elements[self._shape(trial.recipe)] = min(trial.elements, self._limit(math.inf))
        return trial

    def _earlier(self, picks: Picks, arguments: Arguments) -> Arguments | None:
        """Other values for the same tensors, unless those would change a shape."""

        def forms(of: Arguments) -> dict[str, object]:
            return {name: libraries.described(one) for name, one in of.tensors.items()}

        earlier = self.draw(Picks(picks.made()), is_earlier=True)[1]
        if forms(earlier) == forms(arguments):
            return earlier
        picks.withdraw(SECOND_CALL)
        return None

    def _with_tuners(self, trial: Trial, recipe: Recipe, most: float) -> Trial:
        if not tuners.may_be_met() or not trial.drawn:
            return trial
        trial.error()  # Which autotuners there are shows only when they run.
        return self._made(Picks(recipe), most)

    def replayed(self, wanted: replay.Replay, most: float = math.inf) -> Trial:
        """The very trial that it names, or InputError. It may be the first that is made."""
        if self._options.replay:
            trial = self.first_trial(wanted.recipe)
        else:
            trial = self._made(Picks(wanted.recipe), most)
            if wanted.recipe.picks.keys() - trial.drawn.keys():
                trial = self._with_tuners(trial, wanted.recipe, most)
        wanted.require_followed(trial.drawn)
        return trial

    def first_trial(self, recipe: Recipe) -> Trial:
        picks = Picks(recipe)
        # Integers of no stated dtype belong to the library that the floats do.
        tensors = self.draw(picks)[1].tensors
        self.watcher.note_device(tensors)
        if libraries.NUMPY in map(libraries.of, tensors.values()) and not self.setting.modules:
            self._terms, self._is_numpy = self._terms._replace(integer_dtype=np.int64), True
            self._budget.unseen = TRACED_UNIT
        if picks.open_sizes() and not self._options.replay:
            self._settle_open_sizes(recipe, list(picks.open_sizes()))
        else:
            self._terms = self._terms._replace(usual_size=_UNSETTLED_SIZE)
        earlier = self.draw(Picks(recipe))[1].tensors
        trial = self._made(Picks(recipe), math.inf)
        self._fixed = self._fixed or trial.elements
        trial = self._with_tuners(trial, recipe, math.inf)
        for name, tensor in trial.arguments.tensors.items():
            if name not in earlier or not libraries.same_bits(tensor, earlier[name]):
                raise InputError(
                    f'inputs is not repeatable: "{name}" differs between two calls with the same '
                    "draws, so no finding could be replayed. Make it with draw, or seed it there"
                )
        if not trial.golden.reference.is_repeatable:
            advice = ". If it has dropout, call .eval() on both modules" * bool(
                self.setting.modules
            )
            raise InputError(
                f"the reference is not repeatable: two runs on one input differ{advice}"
            )
        if trial.golden.reference.holds_parameters():
            self.setting.caveats[_HELD_PARAMETERS] = None
        self.devices = set(libraries.devices_of(trial.arguments.tensors.values()))
        if (modules := self.setting.modules) and modules.large:
            self.devices.add(sys.modules["torch"].device("cpu"))
        options = self._options
        named = () if isinstance(options.gradients, bool) else options.gradients
        written = [one for one in options.in_place if one != upstream.NAME or not options.gradients]
        for name in () if options.replay else (*written, *options.batch, *named):
            if not trial.arguments.resolve((name,)):
                known = ", ".join(trial.arguments.tensors)
                raise InputError(f'no input is named "{name}"; the tensors are {known}')
        return trial

    def _settle_open_sizes(self, recipe: Recipe, names: list[str]) -> None:
        self._fixed = self._made(Picks(recipe), math.inf).elements
        with contextlib.suppress(TooLarge, OutsideError):
            for size in _USUAL_SIZES[1:]:
                self.trial(Recipe(dict.fromkeys(names, size), 0), most=_ORDINARY_ELEMENTS)
                self._terms = self._terms._replace(usual_size=size)
