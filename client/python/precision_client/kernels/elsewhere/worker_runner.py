"""Runs a search's tasks in a worker, and starts another whenever that dies or hangs."""

from __future__ import annotations

import copy
import math
import os
import pickle
import socket
import sys
import time
from multiprocessing.connection import Connection
from typing import Any

from ...errors import InputError
from ..modules.weights import Weights
from ..runners.runner import EndedError, Outcome, Runner, Task
from . import worker_main
from .processes import Nursery, Running, ending
from .stand_in import stand_in
from .transport import from_worker, packed
from .worker import Worker
from .worker_main import Reply, Start

_PROGRAM = f"""
import sys
sys.path[:] = sys.argv[2:]
from {worker_main.__name__} import main
main(int(sys.argv[1]))
"""
_SECONDS_TO_EXIT = 5
_SECONDS_BETWEEN_LOOKS = 0.2


class NotLoadedError(Exception):
    """The kernel failed on import, as its cause says."""


class WorkerRunner(Runner):
    is_isolated = True

    def __init__(self, worker: Worker, device: object) -> None:
        self._worker, self._nursery = worker, Nursery()
        arguments = self._packed(worker.arguments)
        self._start = Start(worker.target, arguments, device, sys.path, "torch" in sys.modules)
        self._live: tuple[Running, Connection] | None = None
        self._sent: set[str] = set()  # The large weights that it has.

    def close(self) -> None:
        self._nursery.close()
        self._stop(0)

    def kernel(self) -> Any:
        """Starts the worker, and gives what stands for its kernel. Raises NotLoadedError."""
        try:
            reply = self._started()
        except EndedError as error:
            raise NotLoadedError from error
        if reply.error:
            raise NotLoadedError from reply.error.rebuilt()
        return stand_in(self._worker.__name__, reply.answer)

    @staticmethod
    def _packed(message: Any) -> bytes:
        try:
            return packed(message)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(f"the worker cannot be given an argument: {error}") from None

    def _started(self) -> Reply:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            words = [
                sys.executable,
                "-u",
                "-X",
                "faulthandler",
                "-c",
                _PROGRAM,
                str(theirs.fileno()),
                *sys.path,
            ]
            running = self._nursery.start(words, os.getcwd(), pass_fds=[theirs.fileno()])
            self._live, self._sent = (running, Connection(ours.detach())), set()
        return self._asked(packed(self._start), math.inf)

    def _stop(self, patience: float) -> int | None:
        live, self._live = self._live, None
        if live is None:
            return None
        status = live[0].end(patience)
        live[1].close()
        return status

    def _asked(self, message: bytes, timeout: float) -> Reply:
        """The time counts from the worker's word that it has begun. Raises EndedError."""
        assert self._live is not None
        (running, worker), deadline, answer = self._live, math.inf, b""
        try:
            worker.send_bytes(message)
            while not answer and time.monotonic() < deadline:
                if worker.poll(min(timeout, _SECONDS_BETWEEN_LOOKS)):
                    answer, deadline = worker.recv_bytes(), time.monotonic() + timeout
                elif running.has_exited:  # A child of its may hold the socket.
                    raise EOFError
        except (EOFError, OSError):
            status = self._stop(_SECONDS_TO_EXIT)
            how = "stopped answering" if status is None else ending(status)
            raise EndedError("crashed", running.quoted(f"Its process {how}")) from None
        if not answer:
            self._stop(0)
            raise EndedError("hung", running.quoted(f"It did not return in {timeout:g} s"))
        try:
            reply: Reply = from_worker(answer)
        except pickle.UnpicklingError as error:
            raise InputError(f"the worker's answer cannot be taken: {error}") from None
        if reply.refusal:
            raise reply.refusal
        return reply

    def run(self, task: Task) -> Outcome:
        try:
            if self._live is None and (error := self._started().error):
                self._stop(0)
                raise EndedError("crashed", f"It could not be loaded again: {error.rebuilt()!r}")
            reply = self._asked(self._message(task), self._worker.timeout)
        except EndedError as ended:
            return Outcome({}, ended)
        outcome: Outcome = reply.answer
        if reply.error is None:
            return outcome
        raised = reply.error.rebuilt()
        if reply.is_poisoned:
            self._stop(0)
            raised = EndedError("crashed", f"It left its device unusable: {raised}")
        return outcome._replace(error=raised)

    def _message(self, task: Task) -> bytes:
        weights, loan = task.arguments.weights, None
        if isinstance(weights, Weights):
            loan = weights.loan(self._sent)
            self._sent |= loan.large.keys()
        arguments, earlier = copy.copy(task.arguments), copy.copy(task.earlier)
        for one in filter(None, (arguments, earlier)):
            one.weights, one.given = None, ()
        return self._packed((task._replace(arguments=arguments, earlier=earlier, draws={}), loan))
