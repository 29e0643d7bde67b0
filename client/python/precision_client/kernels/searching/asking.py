"""What a trial asks of the kernel, besides its arguments: how it is called and differentiated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...errors import InputError
from .. import libraries
from ..drawing import upstream
from ..drawing.arguments import Arguments
from ..drawing.draw import Draw, Terms
from ..drawing.recipe import (
    BROADCAST,
    CHOICE,
    FROZEN,
    GRADIENT_NEED,
    LAYOUT,
    SIZE,
    VALUES,
    WANTED,
    Axis,
    Picks,
    layouts_for,
)
from ..options import Options
from ..runners.runner import Task


def task_of(
    options: Options,
    terms: Terms,
    picks: Picks,
    draw: Draw,
    arguments: Arguments,
    tuners: Mapping[str, Sequence[str]],
) -> Task:
    """It makes the further picks that this needs. Inputs that draw nothing get none."""
    buffers = arguments.resolve(tuple(draw.buffers))
    state = arguments.weights.buffers if arguments.weights else []
    writable = list(dict.fromkeys(buffers + arguments.resolve(options.in_place) + state))
    tensors, names = arguments.tensors, to_differentiate(options, arguments, buffers)
    bits = libraries.least_bits(tensors.values())
    task = Task(arguments, tensors, buffers, writable, names, picks.recipe.seed, bits)
    shapes = (one for one in picks.drawn.values() if one[0].kind in (SIZE, CHOICE))
    task = task._replace(draws={axis.name: axis.shown(pick) for axis, pick in shapes})
    task = task._replace(upstream=upstream.Upstream(is_writable=upstream.NAME in options.in_place))
    if not picks.drawn:
        return task
    configs = {
        name: picks.pick(Axis(name, CHOICE, range(len(labels)), labels))
        for name, labels in tuners.items()
    }
    kept = terms.kept((WANTED, FROZEN))
    needs = {name: Axis(f"{name}.gradient", GRADIENT_NEED, kept) for name in names}
    wanted = [name for name in names if picks.pick(needs[name]) == WANTED]
    task = task._replace(configs=configs, differentiated=wanted)
    return task._replace(upstream=_upstream(task.upstream, terms, picks)) if wanted else task


def to_differentiate(options: Options, arguments: Arguments, buffers: Sequence[str]) -> list[str]:
    asked = options.gradients
    if not isinstance(asked, bool):
        return list(dict.fromkeys(arguments.resolve(asked)))
    untrained = {*buffers, *(arguments.weights.untrained if arguments.weights else ())}
    names = [
        name
        for name, one in arguments.tensors.items()
        if asked and name not in untrained and libraries.of(one) is not libraries.NUMPY
        if (form := libraries.form_of(one)) and not form.is_tiny
    ]
    if asked and not names:
        raise InputError("gradients need float tensors of PyTorch among the inputs")
    return names


def _upstream(plain: upstream.Upstream, terms: Terms, picks: Picks) -> upstream.Upstream:
    name = upstream.NAME + "'" * (f"{upstream.NAME}.values" in picks.drawn)
    layouts = layouts_for(3, terms.usual_layouts())
    layouts = [one for one in layouts if one != BROADCAST or not plain.is_writable]
    families = terms.kept(upstream.FAMILIES) or upstream.FAMILIES[:1]
    return plain._replace(
        values=picks.pick(Axis(f"{name}.values", VALUES, families, is_upstream=True)),
        layout=picks.pick(Axis(f"{name}.layout", LAYOUT, layouts, is_upstream=True)),
    )
