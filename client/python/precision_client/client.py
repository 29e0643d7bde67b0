"""The client, and assert_close."""

from __future__ import annotations

import json
import os
import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from .connection import Connection, read_file, read_tls
from .errors import InputError, ServiceError, require_pass, warn_if_blind
from .outputs import ABSENT, pair
from .report import Report
from .submission import ROLES, Streams, submit
from .tensors import Declaration, describe, name_of, valid_text
from .v1 import precision_pb2 as api


class Client:
    """Talks to precisiond. Safe from any thread.

    What is not given comes from the environment variables that the CLI reads. Any of the PEM files
    turns TLS on. `timeout` is in seconds, for one check with its `retries` of a busy or absent
    server. `server_paths` sends the paths of files instead of their bytes, and `store_goldens`
    uploads a golden only if the server lacks it.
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
    ) -> None:
        setting = os.environ.get
        address = address or setting("PRECISION_SERVER")
        if not address:
            raise InputError("no server is named; pass its HOST:PORT or set PRECISION_SERVER")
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
        self._timeout = timeout
        self._server_paths = server_paths
        self._store_goldens = store_goldens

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
        **params: float,
    ) -> Report:
        """Judges `actual`. A wrong tensor gives a report that has not passed.

        A tensor is a NumPy array, a PyTorch tensor, a buffer, the bytes of a file or a path; lists
        and dicts of them are several outputs. The keywords are the CLI's flags, and `params` are
        the standard's, such as rtol. `criteria` maps the name of an output, or a pattern, to its
        own standard and parameters. Raises InputError or ServiceError if there is no verdict; with
        `keep_going`, only if there is none for any output.
        """
        deadline = time.monotonic() + self._timeout
        if not isinstance(op_params, str):
            op_params = json.dumps(op_params, sort_keys=True, default=str)
        subject = {
            "project": project,
            "op": op,
            "device": device,
            "case_name": case_name,
            "build": build,
            "branch": branch,
            "run_id": run_id,
            "host": host,
            "op_params": op_params,
        }
        header = api.CheckRequest(
            request_id=valid_text(request_id) or uuid.uuid4().hex,
            subject={name: valid_text(str(text)) for name, text in subject.items()},
            criteria=_criteria(standard, op_type, judge_as, **params),
            default_standard=default_standard or os.environ.get("PRECISION_STANDARD", "").strip(),
            keep_going=keep_going,
            want_text=True,
            max_samples=max_samples,
        )
        for name, value in (labels or {}).items():
            header.subject.labels[valid_text(name)] = valid_text(str(value))
        for pattern, own in (criteria or {}).items():
            header.output_criteria.add(output=valid_text(str(pattern)), criteria=_criteria(**own))
        declared = (
            Declaration(dtype, shape, format, key),
            Declaration(golden_dtype, golden_shape, format, key),
            Declaration(baseline_dtype, None, format, key),
        )
        tensors = (actual, golden) if baseline is None else (actual, golden, baseline)
        streams = self._add_outputs(tensors, declared, header)
        report = submit(self._connection, header, streams, self._store_goldens, deadline)
        if report.verdict not in (api.VERDICT_PASS, api.VERDICT_FAIL) and not report.error:
            raise ServiceError("the reply has no verdict", "INTERNAL")
        if report.api_revision == 0 and (header.output_criteria or header.default_standard):
            raise ServiceError(
                "this server is too old for criteria by output or a default standard",
                "UNIMPLEMENTED",
            )
        return Report(report)

    def assert_close(
        self, actual: object, golden: object, baseline: object = None, **options: Any
    ) -> Report:
        """`check`, raising MismatchError, an AssertionError, unless it passes."""
        __tracebackhide__ = True
        report = require_pass(self.check(actual, golden, baseline, **options))
        warn_if_blind(report)
        return report

    def lose_patience_after(self, outages: int) -> None:
        """Once this many calls in a row get no answer, none is retried until one does."""
        self._connection.patience = outages

    def capabilities(self) -> api.Capabilities:
        return self._connection.call(
            "PrecisionService/GetCapabilities",
            api.GetCapabilitiesRequest(),
            api.Capabilities,
            time.monotonic() + self._timeout,
        )

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add_outputs(
        self, tensors: Sequence[object], declared: Sequence[Declaration], header: api.CheckRequest
    ) -> Streams:
        try:
            outputs = list(pair(tensors))
        except InputError as error:
            # The server refuses this, and counts it against the kernel.
            header.outputs.add().actual.unavailable = valid_text(str(error))
            return {}
        streams = {}
        for index, (name, values) in enumerate(outputs):
            output = header.outputs.add(name=valid_text(name))
            unmatched = any(value is ABSENT for value in values)
            for role, value, told in zip(ROLES, values, declared):
                tensor = getattr(output, ROLES[role])
                if value is ABSENT:
                    tensor.absent = True
                elif unmatched:
                    tensor.data = b""
                elif pieces := describe(value, told, tensor, self._server_paths):
                    streams[index, role] = pieces
        return streams


def _criteria(
    standard: str = "", op_type: object = None, judge_as: object = None, **params: float
) -> api.Criteria:
    criteria = api.Criteria(standard=standard, op_type=name_of(op_type), judge_as=name_of(judge_as))
    for name, value in params.items():
        try:
            criteria.params[name] = float(value)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} is no keyword of check, and {value!r} is no number for a parameter"
            ) from error
    return criteria


def assert_close(
    actual: object,
    golden: object,
    baseline: object = None,
    *,
    server: str | None = None,
    **options: Any,
) -> Report:
    """Client.assert_close on `server`, or else on $PRECISION_SERVER."""
    __tracebackhide__ = True
    with Client(server) as client:
        return client.assert_close(actual, golden, baseline, **options)
