"""The kinds of tensor that an output names. A new one is a row here and a keyword of `check`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .tensors import Declaration
from .v1 import precision_pb2 as api


class Kind(NamedTuple):
    role: api.Role
    name: str  # Its keyword, and its field of an Output.
    prefix: str  # Goes before "dtype", "shape" and the keywords of a scaling.
    api_revision: int = 0  # The first that knows it.

    def declaration(self, keywords: Mapping[str, Any]) -> Declaration:
        def own(name: str) -> Any:
            return keywords.get(self.prefix + name)

        scaling = {
            "block": own("block"),
            "layout": own("scale_layout") or None,
            "packing": own("packing") or None,
            "global_scale": None if own("global_scale") is None else float(own("global_scale")),
        }
        return Declaration(
            own("dtype"),
            own("shape"),
            keywords["format"],
            keywords["key"] if self in OPERANDS else "",
            api.Scaling(**scaling) if any(one is not None for one in scaling.values()) else None,
        )


# These are compared, and the others say how.
OPERANDS = (
    Kind(api.ROLE_ACTUAL, "actual", ""),
    Kind(api.ROLE_GOLDEN, "golden", "golden_"),
    Kind(api.ROLE_BASELINE, "baseline", "baseline_"),
)
OTHERS = (
    Kind(api.ROLE_MASK, "mask", "mask_", 2),
    Kind(api.ROLE_SCALES, "scales", "scale_", 2),
    Kind(api.ROLE_ZERO_POINTS, "zero_points", "zero_point_", 2),
    Kind(api.ROLE_GOLDEN_SCALES, "golden_scales", "golden_scale_", 2),
    Kind(api.ROLE_GOLDEN_ZERO_POINTS, "golden_zero_points", "golden_zero_point_", 2),
    Kind(api.ROLE_NOISE, "noise", "noise_", 3),
)
ROLES = {kind.role: kind.name for kind in OPERANDS + OTHERS}
