"""What a search that passed did not try, and the keyword that would."""

from __future__ import annotations

from collections.abc import Iterator

from .. import libraries
from ..drawing.draw import NONFINITE
from ..drawing.recipe import SIZE, Axis
from ..searching.trial import Setting, Trial
from ..words import some


class Untried:
    def __init__(self, setting: Setting) -> None:
        self._options, self._plan, self._runner = setting.options, setting.plan, setting.runner
        self._largest: dict[str, tuple[Axis, int]] = {}
        self._dependent: set[str] = set()  # Sizes whose bounds follow from other draws.
        self.refused: set[str] = set()  # The draws that the kernel itself has limited.
        self._narrowed: dict[str, dict[str, None]] = {}
        self._could_differentiate = self._has_draws = False

    def note(self, trial: Trial) -> None:
        self._has_draws |= bool(trial.drawn)
        for name, (axis, size) in trial.drawn.items():
            if self._largest.get(name, (axis, 0))[0].options[-1] != axis.options[-1]:
                self._dependent.add(name)
            if axis.kind == SIZE and size >= self._largest.get(name, (axis, 0))[1]:
                self._largest[name] = axis, size
        for keyword, names in trial.draw.narrowed.items():
            self._narrowed.setdefault(keyword, {}).update(dict.fromkeys(names))
        self._could_differentiate |= any(
            libraries.of(one) is not libraries.NUMPY and libraries.form_of(one)
            for one in trial.arguments.tensors.values()
        )

    def phrases(self) -> Iterator[str]:
        options = self._options
        if options.replay:
            return
        largest = [one for name, one in self._largest.items() if name not in self._dependent]
        bounded = [f"{one.name} over {top}" for one, top in largest if not one.is_open]
        stopped = [
            f"{one.name} over {top}"
            for one, top in self._largest.values()
            if one.is_open and top < one.options[-1] and one.name not in self.refused
        ]
        is_cut = options.trials is not None or options.time_limit is not None
        narrowed = {key: list(names) for key, names in self._narrowed.items()}
        if self._runner.reads_files:
            narrowed["layouts"] = []
        elif options.layouts:
            narrowed["layouts"] = ["any tensor"]
        # After `like`, these were inferred, and the caller has no keyword to leave out.
        lacks = {
            ("{}", "leave out high="): bounded,
            ("{} (raise max_elements=" + ", trials= or time_limit=" * is_cut + ")", ""): stopped,
            ("other layouts of {} (leave out layouts=)", ""): narrowed.get("layouts"),
            ("values of {} beyond the bounds", "leave out low= and high="): narrowed.get("low"),
            ("values of {} that are of another form", ""): narrowed.get("form"),
            ("{} values (leave out skip_values=)", ""): options.skip_values,
            ("NaN and infinity in {}", "nonfinite=True"): narrowed.get(NONFINITE),
        }
        yield from self._plan.untried if self._plan else ()
        for (words, keyword), names in lacks.items():
            if names:
                advice = f" ({keyword})" * bool(keyword and not self._plan)
                yield words.format(some(names, "or")) + advice
        if not self._has_draws:
            yield "any other input" + " (like(*inputs) would search)" * (not self._plan)
        if self._runner.reads_files:
            return
        if self._could_differentiate and not options.gradients:
            yield "the backward pass (gradients=True)"
        if not options.second_call:
            yield "a second call (second_call=True)"
        if self._largest and not options.huge and not self._runner.is_isolated:
            yield "over 2^31 elements (huge=True)"
