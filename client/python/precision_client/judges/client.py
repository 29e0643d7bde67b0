"""The client, and assert_close."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import Any

from ..errors import InputError, Message, require_pass, warn_if_blind
from ..report import Report
from ..request.builder import Request
from ..request.keywords import check, declared_as, in_keywords
from ..request.tensors import valid_text
from ..v1 import history_pb2 as history
from ..v1 import precision_pb2 as api
from . import engine, keeping, server
from .connection import Connection, read_file, read_tls

_IDS_AT_ONCE = 1000
_NOWHERE: Any = object()


class Client:
    """Talks to precisiond or, if none is named and precision_engine is there, judges in process.

    Safe from any thread.

    What is not given comes from the environment variables that the CLI reads. Any of the PEM files
    turns TLS on. `timeout` is in seconds, for one check with its `retries` of a busy or absent
    server. `server_paths` sends the paths of files instead of their bytes, and `store_goldens`
    uploads a golden only if the server lacks it. `keep_failures` leaves the tensors and `inputs` of
    a failed check there, for `precision fetch`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        tls: bool | None = None,
        tls_ca: str | os.PathLike[str] | None = None,
        tls_cert: str | os.PathLike[str] | None = None,
        tls_key: str | os.PathLike[str] | None = None,
        timeout: float = 1800,
        retries: int = 6,
        server_paths: bool = False,
        store_goldens: bool = False,
        keep_failures: bool = False,
    ) -> None:
        setting = os.environ.get
        address = None if address is _NOWHERE else address or setting("PRECISION_SERVER")
        self._connection: Connection | None = None
        self._timeout = timeout
        self._server_paths = server_paths
        self._store_goldens = store_goldens
        self._keep_failures = keep_failures
        if not address:
            if engine.is_installed():
                return
            raise InputError(
                "no server is named; pass its HOST:PORT, set PRECISION_SERVER, or install the "
                "wheel precision_engine to judge in this process"
            )
        if token is None and (path := setting("PRECISION_CLIENT_TOKEN_FILE")):
            token = read_file(path).decode("utf-8-sig", "replace")
        if token is None:
            token = setting("PRECISION_TOKEN", "")
        if tls is None:
            tls = setting("PRECISION_TLS", "").lower() not in ("", "0", "false")
        files = (
            tls_ca or setting("PRECISION_TLS_CA"),
            tls_cert or setting("PRECISION_CLIENT_CERT"),
            tls_key or setting("PRECISION_CLIENT_KEY"),
        )
        credentials = read_tls(*files) if tls or any(files) else None
        self._connection = Connection(address, credentials, token.strip(), retries)

    @classmethod
    def local(cls) -> Client:
        """One that judges in this process, whatever server the environment names."""
        return cls(_NOWHERE)

    @property
    def in_process(self) -> bool:
        """Whether there is no server, so that nothing is recorded."""
        return self._connection is None

    @declared_as(check)
    def check(self, actual: Any, golden: Any, baseline: Any = None, **keywords: Any) -> Report:
        operands = [actual, golden] if baseline is None else [actual, golden, baseline]
        # A crash may have ruined the device, so it is reported before any tensor is touched.
        crashed = keywords.get("crashed") is not None
        judged = [None, None] if crashed else operands
        try:
            if self._connection is None:
                return engine.check(Request(judged, keywords, True))
            deadline = time.monotonic() + self._timeout
            request = Request(judged, keywords, self._server_paths)
            report = server.check(self._connection, request, self._store_goldens, deadline)
            if self._keep_failures and report.verdict != api.VERDICT_PASS:
                if crashed and golden is not None:
                    # The golden stands in for the actual, to give the outputs their names.
                    request = Request([golden, *operands[1:]], keywords, self._server_paths)
                inputs = keywords.get("inputs") or ()
                keeping.keep(self._connection, request, inputs, report, deadline)
            return Report(report)
        except InputError as error:
            error.args = (in_keywords(str(error)),)
            raise

    def assert_close(
        self,
        actual: object,
        golden: object,
        baseline: object = None,
        *,
        msg: Message = None,
        **options: Any,
    ) -> Report:
        """`check`, raising MismatchError, an AssertionError, unless it passes.

        `msg` replaces the error's text, or is a function of it.
        """
        __tracebackhide__ = True
        report = require_pass(self.check(actual, golden, baseline, **options), msg)
        warn_if_blind(report)
        return report

    def expect_failures(self, request_ids: Sequence[str], *, project: str | None = None) -> None:
        """Says that these stored checks were meant to fail, so that no run or gate counts them.

        Without `project`, an id that several projects have is an InputError.
        """
        if self._connection is None:
            return
        for first in range(0, len(request_ids), _IDS_AT_ONCE):
            self._connection.call(
                "HistoryService/ExpectFailures",
                history.ExpectFailuresRequest(
                    request_ids=[
                        valid_text(one) for one in request_ids[first : first + _IDS_AT_ONCE]
                    ],
                    project=None if project is None else valid_text(project),
                ),
                history.ExpectFailuresResponse,
                time.monotonic() + self._timeout,
            )

    def lose_patience_after(self, outages: int) -> None:
        """Once this many calls in a row get no answer, none is retried until one does."""
        if self._connection:
            self._connection.patience = outages

    def capabilities(self) -> api.Capabilities:
        """The judge's dtypes, formats, standards and limits."""
        if self._connection is None:
            return engine.capabilities()
        return self._connection.call(
            "PrecisionService/GetCapabilities",
            api.GetCapabilitiesRequest(),
            api.Capabilities,
            time.monotonic() + self._timeout,
        )

    def close(self) -> None:
        """Ends the connection, as leaving a `with` block does."""
        if self._connection:
            self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def assert_close(
    actual: object,
    golden: object,
    baseline: object = None,
    *,
    server: str | None = None,
    **options: Any,
) -> Report:
    """Client.assert_close on `server`, else on $PRECISION_SERVER, else in this process."""
    __tracebackhide__ = True
    with Client(server) as client:
        return client.assert_close(actual, golden, baseline, **options)
