"""An output's dtype is the reference's, so that a kernel cannot choose its own tolerance."""

from __future__ import annotations

from collections.abc import Iterable

from .. import libraries
from ..libraries import FloatForm, Tensor


def _kind(x: Tensor) -> str:
    if form := libraries.form_of(x):
        return "complex" if form.is_complex else "float"
    return "bool" if "bool" in str(x.dtype) else "integer"


def _holds(form: FloatForm, other: FloatForm) -> bool:
    return form.bits >= other.bits and form.most >= other.most


def is_fit(output: Tensor, stated: Tensor, inputs: Iterable[Tensor]) -> bool:
    """Whether `output` is of the kind that the reference gave, as `stated`, and no narrower."""
    if _kind(output) != _kind(stated):
        return False
    form, wanted = libraries.form_of(output), libraries.form_of(stated)
    if form is None or wanted is None:
        return libraries.item_bytes(output) >= libraries.item_bytes(stated)
    given = [one for one in map(libraries.form_of, inputs) if one and not one.is_tiny]
    if wanted.most < 1e300 or any(_holds(one, wanted) for one in given):
        return _holds(form, wanted)
    # A reference that widens to float64 states nothing, so the inputs' dtypes stand in.
    return any(_holds(form, one) for one in given) if given else not form.is_tiny


def is_plausible(output: Tensor, inputs: Iterable[Tensor]) -> bool:
    """For a golden of zero, as a constant has whatever dtype it was easiest to write in."""
    return libraries.item_bytes(output) >= min([4, *map(libraries.item_bytes, inputs)])
