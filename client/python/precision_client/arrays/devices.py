"""Device names for the `device` label."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping

# The first that matches wins.
_FAMILIES = (
    (r"ascend910b.|ascend910_93", "Ascend910B"),
    (r"ascend310p", "Ascend310P"),
    (r"ascend910(a|b|proa|prob|premiuma)", "Ascend910A"),
)


def ascend_family(name: str) -> str:
    """The family of an Ascend device, such as "Ascend910B" for "Ascend910B3".

    Plain "Ascend910B" is a chip of the family Ascend910A. Other names pass unchanged.
    """
    for pattern, family in _FAMILIES:
        if re.search(pattern, name.strip(), re.IGNORECASE):
            return family
    return name


def device_of(outputs: object) -> str:
    """The name of the device that holds the first PyTorch tensor in `outputs`, or nothing."""
    if isinstance(outputs, Mapping):
        outputs = list(outputs.values())
    if isinstance(outputs, (list, tuple)):
        return next(filter(None, map(device_of, outputs)), "")
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(outputs, torch.Tensor):
        return ""
    device = outputs.device
    name_of = getattr(getattr(torch, device.type, None), "get_device_name", None)
    return ascend_family(name_of(device) if name_of else device.type)
