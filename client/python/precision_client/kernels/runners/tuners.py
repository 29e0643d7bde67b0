"""Runs each of Triton's autotuners with a config that the search has chosen."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

SUFFIX = ".config"
# Tuning runs a kernel many times on the same tensors, which has faults of its own. It is the last
# option, as it is slow, and which config it picks is luck.
_TUNED = "as it tunes itself"


def is_interpreted() -> bool:
    return "triton" in sys.modules and os.environ.get("TRITON_INTERPRET") == "1"


def may_be_met() -> bool:
    return "triton.runtime.autotuner" in sys.modules


@contextlib.contextmanager
def set_to(positions: Mapping[str, int], met: dict[str, Sequence[str]]) -> Iterator[None]:
    """`met` gets the options of each that runs. One that `positions` lacks takes its first."""
    with contextlib.ExitStack() as undo:
        classes = [sys.modules["triton.runtime.autotuner"].Autotuner] if may_be_met() else []
        for one in classes:
            classes += one.__subclasses__()
            if "run" in vars(one):
                undo.callback(setattr, one, "run", one.run)
                one.run = _choosing(one.run, positions, met)
        yield


def _choosing(
    run: Callable[..., Any], positions: Mapping[str, int], met: dict[str, Sequence[str]]
) -> Callable[..., Any]:
    @functools.wraps(run)
    def chosen(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        configs = tuner.configs
        if len(configs) < 2:
            return run(tuner, *args, **kwargs)
        # The interpreter has nothing to time.
        options = list(configs) + [None] * (not is_interpreted())
        name = tuner.base_fn.__name__ + SUFFIX
        met[name] = [_TUNED if one is None else _label(one) for one in options]
        config = options[positions.get(name, 0) % len(options)]
        if config is not None:
            # A config that the author rules out for these arguments is never one that users get.
            tuner.nargs = dict(zip(tuner.arg_names, args))
            allowed = list(tuner.prune_configs(kwargs))
            tuner.configs = [config if config in allowed else allowed[0]]
            try:
                return run(tuner, *args, **kwargs)
            except sys.modules["triton"].OutOfResources:
                pass  # Nor is one that the device cannot hold.
            finally:
                tuner.configs = configs
        return run(tuner, *args, **kwargs)

    return chosen


def _label(config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{key}={value}" for key, value in settings.items())
