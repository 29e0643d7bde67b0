"""Makes the trials of one check, and refuses `inputs` and references that would mislead."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import InputError, PrecisionError
from .. import libraries
from ..drawing.arguments import Arguments, parameters_of
from ..drawing.draw import FAMILIES, INTEGER_FAMILIES, MASKED, Draw
from ..drawing.recipe import Axis, Recipe
from .sentinel import leave_word
from .trial import Setting, Trial, recipe_of


class Bench:
    def __init__(self, setting: Setting, stderr: int) -> None:
        self._setting = setting
        options = self._options = setting.options
        self.last_replay = ""
        self._stderr = stderr
        self._parameters = parameters_of(options.kernel) or parameters_of(options.reference)
        torch = sys.modules.get("torch")
        self._integer_dtype: Any = torch.int64 if torch else np.int64
        families = (*FAMILIES, MASKED, *INTEGER_FAMILIES)
        if unknown := [one for one in options.skip_values if one not in families]:
            raise InputError(
                f'skip_values has "{unknown[0]}"; the families are {", ".join(families)}'
            )

    def close(self) -> None:
        leave_word("", self._stderr)

    def _draw(self, recipe: Recipe, choose: Callable[[Axis], Any] | None) -> tuple[Draw, Arguments]:
        options = self._options
        draw = Draw(recipe, choose, options.skip_values, options.device, self._integer_dtype)
        try:
            given = options.inputs(draw) if callable(options.inputs) else options.inputs
        except PrecisionError:
            raise
        except Exception as error:
            replay = recipe_of(draw, recipe.seed).text()
            raise InputError(
                f'inputs raised {type(error).__name__}: {error}. Repeat with replay="{replay}"'
            ) from error
        return draw, Arguments(given, draw.tensors, self._parameters)

    def trial(self, recipe: Recipe, choose: Callable[[Axis], Any] | None = None) -> Trial:
        draw, arguments = self._draw(recipe, choose)
        replay = self.last_replay = recipe_of(draw, recipe.seed).text()
        words = f"precision: the process died while {self._options.name} was checked."
        leave_word(f'{words} Repeat with replay="{replay}"', self._stderr)
        return Trial(self._setting, draw, arguments, recipe.seed)

    def first_trial(self, recipe: Recipe) -> Trial:
        earlier = self._draw(recipe, None)[1].tensors
        # Integers of no stated dtype belong to the library that the floats do.
        if any(libraries.of(one) is libraries.NUMPY for one in earlier.values()):
            self._integer_dtype = np.int64
            earlier = self._draw(recipe, None)[1].tensors
        trial = self.trial(recipe)
        for name, tensor in trial.arguments.tensors.items():
            if name not in earlier or not libraries.same_bits(tensor, earlier[name]):
                raise InputError(
                    f'inputs is not repeatable: "{name}" differs between two calls with the same '
                    "draws, so no finding could be replayed. Make it with draw, or seed it there"
                )
        if not trial.golden.reference.is_repeatable:
            raise InputError("the reference is not repeatable: two runs on one input differ")
        self._setting.judge.note_device(trial.arguments.tensors)
        if stray := [name for name in recipe.picks if name not in trial.drawn]:
            raise InputError(f'the replay has "{stray[0]}", which inputs does not draw')
        options = self._options
        named = () if isinstance(options.gradients, bool) else options.gradients
        for name in () if options.replay else (*options.in_place, *options.batch, *named):
            if not trial.arguments.resolve((name,)):
                known = ", ".join(trial.arguments.tensors)
                raise InputError(f'no input is named "{name}"; the tensors are {known}')
        return trial
