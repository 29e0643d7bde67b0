"""The kinds of tensor that an output names. A new one is a row here and a keyword of `check`."""

from __future__ import annotations

from typing import NamedTuple

from ..v1 import precision_pb2 as api


class Kind(NamedTuple):
    role: api.Role
    name: str  # Its keyword, and its field of an Output.
    prefix: str  # Goes before "dtype", "shape" and the keywords of a scaling.


# These are compared, and the others say how.
OPERANDS = (
    Kind(api.ROLE_ACTUAL, "actual", ""),
    Kind(api.ROLE_GOLDEN, "golden", "golden_"),
    Kind(api.ROLE_BASELINE, "baseline", "baseline_"),
)
OTHERS = (
    Kind(api.ROLE_MASK, "mask", "mask_"),
    Kind(api.ROLE_SCALES, "scales", "scale_"),
    Kind(api.ROLE_ZERO_POINTS, "zero_points", "zero_point_"),
    Kind(api.ROLE_GOLDEN_SCALES, "golden_scales", "golden_scale_"),
    Kind(api.ROLE_GOLDEN_ZERO_POINTS, "golden_zero_points", "golden_zero_point_"),
    Kind(api.ROLE_NOISE, "noise", "noise_"),
)
ROLES = {kind.role: kind.name for kind in OPERANDS + OTHERS}
