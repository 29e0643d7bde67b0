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


def judged_places(reference: Reference, actual: Outputs, noises: Mapping[str, Noise]) -> Arrays:
    """For each output, where the kernel must agree."""
    owed, places = reference.supplied_nans, {}
    for name, golden in reference.golden.items():
        noise = noises.get(name)
        if (form := libraries.form_of(actual[name])) is None:
            places[name] = np.ones(golden.shape, bool)
            if noise:  # Rounding may decide an index or a code, but cannot send it anywhere.
                off = abs(libraries.to_numpy(actual[name]) * 1.0 - golden)
                is_far = off > _BEYOND_FARTHEST * noise.farthest[name]
                places[name] = np.asarray((noise.spread(name) == 0) | is_far)
            continue
        own, nans = libraries.to_numpy(actual[name]), np.isnan(golden)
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
