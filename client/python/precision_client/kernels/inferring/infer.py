"""From an example and the reference to the plan of a search's inputs."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from fractions import Fraction

from ...errors import InputError
from .. import libraries
from ..drawing.arguments import Call
from ..modules.weights import Modules
from ..options import Options
from ..words import some
from . import kinds, plan
from .example import Example
from .plan import Plan, Step, Varied
from .ranges import Ranges
from .sizes import Point, Size, Sizes, Slot, first_points
from .survey import Survey
from .trying import Taken, Trying

_SMALL_ELEMENTS = 1 << 16
_MOST_STEPS = 1 << 9
_FAR_SIZE = 1 << 10
# A try may have so many times the elements of the first that the reference took, and the fewer of
# them if its work would be dear.
_LEAST_GROWTH, _MOST_GROWTH = 8, 256
_DEAR_ELEMENTS = 1 << 23
_DEAR_INPUTS = 1 << 21
_LEAST_BATCH = 2
_MOST_STARTS = 6


def inferred(example: Example, options: Options, modules: Modules | None) -> tuple[Plan, object]:
    """The plan, and the device that its tensors are for."""
    survey = Survey(example, options)
    try:
        return _inferred(survey, options, modules)
    except InputError:
        # Its integers may have a structure that is not known here.
        names = [
            name
            for name, one in survey.kinds.items()
            if one.method != kinds.FLOATS and kinds.has_values(survey.tensors[name])
        ]
        if not names:
            raise
    held = functools.reduce(
        Example.fix, (one for one in names if one not in survey.stated), example
    )
    return _inferred(Survey(held, options), options, modules)


def _inferred(survey: Survey, options: Options, modules: Modules | None) -> tuple[Plan, object]:
    device = options.device or survey.device or (modules and modules.device)
    points = first_points(survey.parts, survey.elements)
    most = max(options.max_elements, _SMALL_ELEMENTS, survey.elements(points[0]) * _LEAST_GROWTH)
    # An input may have to be as large as a weight, as a norm's does.
    most = max(most, _LEAST_BATCH * modules.largest if modules else 0)
    points = [one for one in points if survey.elements(one) <= most]
    for place in dict.fromkeys((None, device)):
        inference = _Inference(survey, Trying(survey, options, modules, place), options)
        if sizes := inference.sizes(points):
            inference.settle(sizes, survey.numbers | (modules.extents if modules else set()))
            return _plan(survey, sizes.free, inference.ranges, device), device
    error, is_tried = inference.trying.error, survey.elements({}) <= most
    what = f"raised {type(error).__name__}: {error}" if error else "has no answer but NaN"
    where = "at the example's own shapes too" if is_tried else "and the example is too large to try"
    raise InputError(
        f"the reference took no float64 inputs like the example, {where}. Hold what it needs with "
        f".fix() or .bound(), or give inputs a function that draws. It {what}"
    ) from error


class _Inference:
    def __init__(self, survey: Survey, trying: Trying, options: Options) -> None:
        self._survey, self.trying, self._options = survey, trying, options
        self.ranges = Ranges(survey, trying)
        self._most = math.inf  # Elements of a try's inputs.

    def _taken(self, point: Point) -> Taken | None:
        if self._survey.elements(point) > self._most:
            return None
        return self.trying.taken(point, self.ranges.at(point))

    def _works(self, point: Point) -> bool:
        return self._taken(point) is not None

    def sizes(self, points: list[Point]) -> Sizes | None:
        """From the first of the points that the reference takes. None if it takes none."""
        starts = ((one, taken) for one in points if (taken := self._taken(one)))
        for point, taken in itertools.islice(starts, _MOST_STARTS):
            is_dear = self._survey.elements(point) > _DEAR_INPUTS
            growth = min(max(_DEAR_ELEMENTS / taken.elements, _LEAST_GROWTH), _MOST_GROWTH)
            self._most = self._survey.elements(point) * growth
            sizes = Sizes(self._survey.parts, point, self._works, is_dear)
            is_sound, self._most = sizes.is_sound(), math.inf
            if is_sound:
                return sizes
        whole = self._survey.elements({})
        is_tried = any(self._survey.elements(one) == whole for one in points)
        return Sizes([], {}, self._works) if is_tried and self._works({}) else None

    def settle(self, sizes: Sizes, constants: set[int]) -> None:
        for number in sizes.numbers():
            # The kernel may need a length that the reference has no use for.
            alike = [one for one in sizes.free if number.example in one.extents.values()]
            if alike and self._ignores(sizes.point, number):
                sizes.tie([*alike, number])
        self._tie_twins(sizes)
        self.ranges.settle_integers(sizes, constants)
        if not self._works(sizes.point):  # Integers of the example's range may need its sizes.
            self._most = self._options.max_elements
            own = {slot: extent for one in sizes.free for slot, extent in one.extents.items()}
            points = ({**sizes.point, **one.extents} for one in (*sizes.free, Size(own)))
            sizes.point, self._most = next(filter(self._works, points), sizes.point), math.inf
        self.ranges.settle_floats(sizes.point)
        sizes.settle(self._may_pass)

    def _ignores(self, point: Point, number: Size) -> bool:
        """A window that is wider than its axis is ignored too, so a narrow one is tried."""
        others = (point | number.at(one) for one in (1, 2 * number.example))
        before = self._taken(point)
        return bool(before) and all(
            before and after and libraries.all_same_bits(before.golden, after.golden)
            for after in map(self._taken, others)
        )

    def _tie_twins(self, sizes: Sizes) -> None:
        """The caches of keys and values have one shape, though a reference only slices each."""

        def is_unseen(size: Size) -> bool:
            before, after = map(
                self._taken, (sizes.point, sizes.point | size.at(sizes.larger(size)))
            )
            return bool(before and after and before.shapes == after.shapes)

        twins: dict[object, list[Size]] = {}
        for size in sizes.free:
            name, axis, rank = size.first
            if len(size.extents) == 1 and rank > 2:
                twins.setdefault((tuple(self._survey.tensors[name].shape), axis), []).append(size)
        for alike in twins.values():
            if len(alike) > 1 and len(unseen := list(filter(is_unseen, alike))) > 1:
                sizes.tie(unseen)

    def _may_pass(self, point: Point, size: int) -> bool:
        """An index past a table's end would poison a device, so those are followed far."""
        taken = self._taken(point)
        if taken is None or taken.steps > _MOST_STEPS:
            return False
        if taken.indexes:
            return 4 * taken.elements <= self._options.max_elements
        return size < _FAR_SIZE and 4 * taken.elements <= _SMALL_ELEMENTS


def _name_of(slot: Slot) -> str:
    return f"{slot.name}.shape[{slot.axis}]"


def _plan(survey: Survey, sizes: list[Size], ranges: Ranges, device: object) -> Plan:
    steps = []
    extents: dict[Slot, plan.Expression] = {}
    for size in sizes:
        slot = size.first
        name = survey.new_variable(f"{slot.name} {slot.axis}")
        usual = {"low": size.step, "high": None, "step": 1}
        stated = {key: getattr(size, key) for key in usual if getattr(size, key) != usual[key]}
        steps.append(Step(name, "size", Call((_name_of(slot),), stated)))
        extents |= {one: _extent(size, one, plan.variable(name)) for one in size.extents}
    axes = (slot for name in survey.kinds for slot in survey.axes(name))
    untried = {
        "other extents of {}": [_name_of(slot) for slot in axes if slot not in extents],
        "other values of {}": survey.held(),
        "{}": [
            f"{slot.name} other than {_name_of(one.first)}"
            for one in sizes
            for slot in one.extents
            if slot.axis is None
        ],
        "values of {}": ranges.capped(),
    }
    return Plan(
        steps + survey.steps(extents, ranges.at(extents)),
        survey.given(device),
        survey.samples(),
        {_name_of(one.first): Varied(one.first, one.example) for one in sizes},
        [words.format(some(names, "or")) for words, names in untried.items() if names],
        max((math.prod(survey.tensors[name].shape) for name in survey.kinds), default=0),
    )


def _extent(size: Size, slot: Slot, extent: plan.Expression) -> plan.Expression:
    own, ratio = size.extents[slot], Fraction(size.extents[slot], size.example)
    if size.is_shifted and own != size.example:
        return plan.applied("{} + {}", operator.add, extent, own - size.example)
    if ratio.numerator > 1:
        extent = plan.applied("{} * {}", operator.mul, extent, ratio.numerator)
    if ratio.denominator > 1:
        extent = plan.applied("{} // {}", operator.floordiv, extent, ratio.denominator)
    return extent
