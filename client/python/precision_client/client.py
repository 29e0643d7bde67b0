"""The client, and assert_close."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

from . import local
from .connection import Connection, read_file, read_tls
from .direct import with_shortcut
from .errors import InputError, Message, ServiceError, require_pass, warn_if_blind
from .report import Report
from .request import in_keywords, newest_feature, request_of
from .submission import keep_tensors, submit
from .v1 import history_pb2 as history
from .v1 import precision_pb2 as api

_IDS_AT_ONCE = 1000
_NOWHERE: Any = object()


class Client:
    """Talks to precisiond or, if none is named and precision_engine is there, judges in process.

    Safe from any thread.

    What is not given comes from the environment variables that the CLI reads. Any of the PEM files
    turns TLS on. `timeout` is in seconds, for one check with its `retries` of a busy or absent
    server. `server_paths` sends the paths of files instead of their bytes, and `store_goldens`
    uploads a golden only if the server lacks it. `keep_failures` leaves the tensors of a failed
    check there, for `precision fetch`.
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
            if local.is_installed():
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
        self._connection.sends_paths = server_paths

    @classmethod
    def local(cls) -> Client:
        """One that judges in this process, whatever server the environment names."""
        return cls(_NOWHERE)

    @property
    def in_process(self) -> bool:
        """Whether there is no server, so that nothing is recorded."""
        return self._connection is None

    @with_shortcut
    def check(
        self,
        actual: object,
        golden: object,
        baseline: object = None,
        *,
        standard: str = "",
        op_type: object = None,
        judge_as: object = None,
        max_samples: int | None = None,
        dtype: object = None,
        golden_dtype: object = None,
        baseline_dtype: object = None,
        shape: Sequence[int] | None = None,
        golden_shape: Sequence[int] | None = None,
        format: str = "",
        key: str = "",
        project: str = "",
        op: str = "",
        device: str = "",
        case_name: str = "",
        build: str = "",
        branch: str = "",
        run_id: str = "",
        host: str = "",
        op_params: object = "",
        labels: Mapping[str, object] | None = None,
        request_id: str = "",
        criteria: Mapping[str, Mapping[str, Any]] | None = None,
        default_standard: str = "",
        keep_going: bool = False,
        check_dtype: bool | None = None,
        build_order: int | None = None,
        only: str | Iterable[str] = (),
        skip: str | Iterable[str] = (),
        rename: Mapping[str, str] | None = None,
        order: Iterable[str] = (),
        mask: object = None,
        lengths: Iterable[SupportsIndex] | None = None,
        length_axis: int = 1,
        scales: object = None,
        zero_points: object = None,
        block: Sequence[int] | None = None,
        scale_dtype: object = None,
        scale_layout: str = "",
        global_scale: SupportsFloat | None = None,
        zero_point_dtype: object = None,
        golden_scales: object = None,
        golden_zero_points: object = None,
        golden_block: Sequence[int] | None = None,
        golden_scale_dtype: object = None,
        golden_scale_layout: str = "",
        golden_global_scale: SupportsFloat | None = None,
        golden_zero_point_dtype: object = None,
        packing: str = "",
        golden_packing: str = "",
        noise: object = None,
        noise_dtype: object = None,
        recorded: bool = True,
        found_by_search: bool = False,
        join: int | str | None = None,
        **params: float,
    ) -> Report:
        """Judges `actual`. A wrong tensor gives a report that has not passed.

        A tensor is an array of NumPy, PyTorch or DLPack, a buffer, a file's bytes or a path. Lists,
        dicts and folders are several outputs. The keywords are the CLI's flags, and `params` are
        the standard's, such as rtol. `criteria` maps the name of an output, or a pattern, to its
        own standard and parameters. Raises InputError or ServiceError if there is no verdict; with
        `keep_going`, only if there is none for any output.

        `mask` broadcasts to the output, and hides the positions where it is 0. `lengths` makes one
        for a batch that is padded along `length_axis`. With `scales`, a tensor stands for its
        dequantised values. `noise` is the standard deviation of the error that each element may
        have under roundoff. The server keeps no trace of a check that is not `recorded`.

        With `join`, a list is the parts of one output, such as shards or decoding steps. They are
        laid end to end along that axis, or added if it is "sum".
        """
        given = locals()
        try:
            if self._connection is not None:
                return Report(self._ask(self._connection, given))
            return local.check(*request_of(given, by_path=True))
        except InputError as error:
            error.args = (in_keywords(str(error), given),)
            raise

    def _ask(self, connection: Connection, given: Mapping[str, Any]) -> api.CheckReport:
        deadline = time.monotonic() + self._timeout
        header, streams = request_of(given, self._server_paths)
        report = submit(connection, header, streams, self._store_goldens, deadline)
        if self._keep_failures and report.verdict != api.VERDICT_PASS and not header.unrecorded:
            keep_tensors(connection, header, streams, report, deadline)
        if report.verdict not in (api.VERDICT_PASS, api.VERDICT_FAIL) and not report.error:
            raise ServiceError("the reply has no verdict", "INTERNAL")
        revision, feature = newest_feature(header)
        if report.api_revision < revision:
            raise ServiceError(f"this server is too old for {feature}", "UNIMPLEMENTED")
        return report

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

    def expect_failures(self, request_ids: Sequence[str]) -> None:
        """Says that these checks were meant to fail, so that no gate counts them."""
        if self._connection is None:
            return
        for first in range(0, len(request_ids), _IDS_AT_ONCE):
            self._connection.call(
                "HistoryService/ExpectFailures",
                history.ExpectFailuresRequest(request_ids=request_ids[first:][:_IDS_AT_ONCE]),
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
            return local.capabilities()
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
