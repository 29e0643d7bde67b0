"""Where the reference has no answer, and where it has more than one."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import libraries
from ..runners.runner import GRADIENT, Outputs
from .jitter import TINY
from .noise import Noise
from .reference import Arrays, Reference

# A step that no float32 could take, and that float64 still tells from none.
_NUDGE = 2.0**-44
# A few jittered runs do not show every candidate of a tie.
_BEYOND_FARTHEST = 3


def judged_places(
    reference: Reference, actual: Outputs, noises: Mapping[str, Noise], values: Arrays | None = None
) -> Arrays:
    """For each output, where the kernel must agree. `values` stand for its own."""
    owed, places = reference.supplied_nans, {}
    for name, golden in reference.golden.items():
        noise, own = noises.get(name), libraries.to_numpy((values or actual)[name])
        if (form := libraries.form_of(actual[name])) is None:
            places[name] = np.ones(golden.shape, bool)
            if noise:  # Rounding may decide an index or a code, but cannot send it anywhere.
                off = abs(own * 1.0 - golden)
                is_far = off > _BEYOND_FARTHEST * noise.farthest[name]
                places[name] = np.asarray((noise.spread(name) == 0) | is_far)
            continue
        nans = np.isnan(golden)
        # Where float64 overflows, a row has NaN from infinity over infinity, and zeros beside it.
        lost = nans & ~owed.get(name, np.False_)
        beside = (golden == 0) & (lost.any(-1, keepdims=True) if golden.ndim else lost)
        reach = noise.reach[name] if noise else 0
        overflows = (abs(golden) > form.most) | (np.isinf(own) & (reach > form.most))
        excused = lost | beside | (overflows & np.isfinite(golden)) | (nans & np.isnan(own))
        given = reference.task.tensors.get(name.removeprefix(GRADIENT))
        if name.startswith(GRADIENT) and given is not None:  # A slope at NaN is mere convention.
            excused = excused | np.isnan(libraries.to_numpy(given))
        places[name] = np.asarray(~excused)
    return places


def places_for_any_output(
    reference: Reference, like: Outputs, noises: Mapping[str, Noise]
) -> Arrays:
    """As for a kernel that takes every liberty. A NaN that is owed must still come out."""
    boldest = {}
    for name, golden in reference.golden.items():
        is_float = libraries.form_of(like[name]) is not None
        boldest[name] = np.full(golden.shape, np.inf) if is_float else golden
    return judged_places(reference, like, noises, boldest)


def nearest_golden(reference: Reference, actual: Outputs) -> Outputs:
    """At a kink, any gradient between the two sides' is right: this gives the nearest.

    The inputs are nudged both ways: all alike, which finds a kernel's convention, and towards its
    gradient, which finds the one of several equal values that it chose.
    """
    golden = reference.golden
    names = [one for one in golden if one.startswith(GRADIENT) and golden[one].dtype.kind == "f"]
    own = {name: libraries.to_numpy(actual[name]) for name in names}
    towards = {name.removeprefix(GRADIENT): np.sign(own[name] - golden[name]) for name in names}
    sides = [golden]
    for directions in ({}, towards) if names else ():
        for sign in (1, -1):
            with contextlib.suppress(Exception):
                sides.append(reference.run(_nudged(reference, directions, sign)))
    nearest = dict(reference.outputs)
    for name in names:
        seen = np.stack([one[name] for one in sides])
        seen = np.where(np.isfinite(seen), seen, golden[name])
        between = own[name].clip(seen.min(0), seen.max(0))
        nearest[name] = np.asarray(np.where(np.isfinite(own[name]), between, golden[name]))
    return nearest


def _nudged(reference: Reference, directions: Arrays, sign: int) -> dict[str, Any]:
    tensors = reference.inputs()
    for place, (name, tensor) in enumerate(tensors.items(), 1):
        if libraries.form_of(tensor) is not None:
            # Each tensor goes a step of its own, which parts two that are equal.
            steps = sign * place * np.nan_to_num(directions.get(name, 1.0))
            size = np.nan_to_num(abs(libraries.to_numpy(tensor)), posinf=0) * _NUDGE + TINY
            tensor += libraries.made_like(tensor, steps * size)
    return tensors
