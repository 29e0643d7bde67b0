"""One call of check_kernel: who asked for it, its record, and how it ends."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import warnings

from ..errors import PrecisionError, PrecisionWarning, ServiceError
from ..judges.client import Client
from . import memory
from .drawing.replay import Replay
from .elsewhere.program import Export
from .elsewhere.worker_runner import NotLoadedError
from .findings.message import detail_of
from .findings.outcomes import Coverage, InconclusiveError, KernelError
from .hunting import Hunt
from .options import Options, RunningTest, running
from .oracle.judge import Judge
from .recording import Record
from .runners.runner import Unreachable, kind_of
from .searching.bench import Bench
from .searching.refusals import AllRefusedError
from .setting_up import require_sense, setting_of


def search(options: Options) -> Coverage | KernelError:
    test = running[-1] if running else RunningTest()
    test.searches += 1
    options = _as_the_test_asks(options, test)
    with contextlib.ExitStack() as stack:
        server = options.client or test.client() or stack.enter_context(Client())
        # One trial says nothing of the kernel's other findings, and an export runs no kernel.
        is_kept = not options.replay and not isinstance(options.kernel, Export)
        record = stack.enter_context(contextlib.closing(Record(options, test, server, is_kept)))
        record.begin()
        try:
            outcome = _searched(options, test, Judge(options.keywords, server), record)
        except BaseException as error:
            with contextlib.suppress(PrecisionError):
                record.end(error)
            raise
        try:
            record.end(outcome)
        except PrecisionError as error:
            if isinstance(outcome, Coverage):
                raise
            outcome.args = (f"{outcome}\nThe server did not record this: {error}",)
    if is_kept:
        found = [outcome, *outcome.others] if isinstance(outcome, KernelError) else []
        test.on_findings([one.replay for one in found if one.replay])
    if isinstance(outcome, Coverage):
        for warning in outcome.warnings:
            warnings.warn(warning, PrecisionWarning, stacklevel=3)
        test.on_pass(outcome)
    return outcome


def _as_the_test_asks(options: Options, test: RunningTest) -> Options:
    is_replayed = test.replay and Replay.parse(test.replay).search == test.searches
    return dataclasses.replace(
        options,
        trials=options.trials if test.trials is None else test.trials,
        seed=options.seed if test.seed is None else test.seed,
        replay=test.replay if is_replayed else options.replay,
    )


def _searched(
    options: Options, test: RunningTest, judge: Judge, record: Record
) -> Coverage | KernelError:
    require_sense(options)
    try:
        outcome, devices = _hunted(options, test, judge, record)
    except NotLoadedError as error:
        text = f"{options.name} fails when it is loaded.\n\n{detail_of(error.__cause__)}"
        unloadable = KernelError(text.rstrip(), kind_of(error.__cause__))
        unloadable.__cause__ = error.__cause__
        record.add_unloadable(unloadable)
        return unloadable
    except Unreachable as error:
        raise ServiceError(str(error), "UNAVAILABLE") from None
    except AllRefusedError as error:
        raise InconclusiveError(
            f"no conclusion on {options.name}: it raised on each input that was tried, and the "
            "example itself is over max_elements. Raise that, or give a smaller example. It "
            f"raised {error.__cause__!r}"
        ) from error.__cause__
    for device in devices:
        memory.release(device)
    return outcome


def _hunted(
    options: Options, test: RunningTest, judge: Judge, record: Record
) -> tuple[Coverage | KernelError, set[object]]:
    """The outcome, and the devices that it used."""
    with contextlib.ExitStack() as stack:
        bench = Bench(setting_of(options, judge, stack, test.stderr), record)
        hunt = Hunt(bench, record, test)
        try:
            return hunt.run(), bench.devices
        except BaseException as error:
            # A test's time limit, too, raises what is no Exception.
            if isinstance(error, KeyboardInterrupt) or (
                hunt.in_hand() and not isinstance(error, Exception)
            ):
                words = (
                    f"\nprecision: {options.name} was interrupted. If it hung, repeat that with "
                    f'replay="{record.last_replay}"\n{hunt.in_hand()}'
                )
                os.write(test.stderr, f"{words.rstrip()}\n".encode(errors="replace"))
            raise
