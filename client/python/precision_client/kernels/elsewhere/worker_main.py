"""The worker's process. It runs each task as the search's own process would."""

from __future__ import annotations

import importlib
import pickle
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from ...errors import InputError
from ..memory import NoRoomError
from ..modules.borrower import Borrower, Constant, Loan
from ..modules.pairing import module_of
from ..runners.in_process import InProcess
from ..runners.runner import Outcome, Task
from .stand_in import described
from .transport import PortableError, packed, plain
from .worker import Target, constructed


class Start(NamedTuple):
    target: Target
    arguments: bytes  # They are unpickled after the kernel's file has been imported.
    device: object
    path: list[str]
    needs_torch: bool


class Reply(NamedTuple):
    """To a start or a task. `refusal` is no fault of the kernel's."""

    answer: Any = None
    error: PortableError | None = None
    refusal: InputError | NoRoomError | None = None
    is_poisoned: bool = False


def _loaded(start: Start) -> Callable[..., Any]:
    sys.path[:] = start.path
    if start.needs_torch:
        importlib.import_module("torch")
    kernel = start.target.within(start.target.module())
    if (arguments := pickle.loads(start.arguments)) is not None:
        kernel = constructed(kernel, arguments, start.device)
    if not callable(kernel):
        raise InputError(f'"{start.target.name}" cannot be called')
    found: Callable[..., Any] = kernel
    return found


def _is_poisoned() -> bool:
    """After an illegal access, only a new process can use the device again."""
    torch = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


class _Server:
    def __init__(self, kernel: Callable[..., Any]) -> None:
        self._kernel, self._runner = kernel, InProcess(kernel)
        self._large: dict[str, Constant] = {}
        self._borrower: tuple[int, Borrower] | None = None

    def outcome(self, task: Task, loan: Loan | None) -> Outcome:
        if loan is not None:
            self._large |= {name: Constant(one.detach) for name, one in loan.large.items()}
            if self._borrower is None or self._borrower[0] != loan.serial:
                large = {name: self._large[name] for name in loan.places.large}
                self._borrower = (
                    loan.serial,
                    Borrower(module_of(self._kernel), loan.places, large, True),
                )
            lender: Any = self._borrower[1]  # A runner only asks it to lend.
            for arguments in filter(None, (task.arguments, task.earlier)):
                arguments.weights = lender
        return self._runner.run(task)

    def reply(self, task: Task, loan: Loan | None) -> Reply:
        outcome = self.outcome(task, loan)
        if outcome.error is None:
            outputs = {name: plain(one) for name, one in outcome.outputs.items()}
            damage = outcome.damage
            if damage:
                damage = damage._replace(after=plain(damage.after), before=plain(damage.before))
            return Reply(outcome._replace(outputs=outputs, damage=damage))
        error = PortableError.of(outcome.error)
        return Reply(outcome._replace(error=None), error, is_poisoned=_is_poisoned())


def main(descriptor: int) -> None:
    with Connection(descriptor) as search:
        try:
            kernel = _loaded(search.recv())
            search.send_bytes(packed(Reply(described(kernel))))
        except InputError as error:
            return search.send(Reply(refusal=error))
        except Exception as error:
            return search.send(Reply(error=PortableError.of(error)))
        server = _Server(kernel)
        while True:
            try:
                message = search.recv_bytes()
                try:
                    task, loan = pickle.loads(message)
                except NoRoomError:
                    raise
                except Exception as error:
                    raise InputError(f"the worker cannot be given an argument: {error}") from None
                search.send_bytes(b"")  # Only the call is timed.
                reply = server.reply(task, loan)
            except (InputError, NoRoomError) as error:
                reply = Reply(refusal=error)
            search.send_bytes(packed(reply))
