from google.protobuf import timestamp_pb2 as _timestamp_pb2
from precision_client.v1 import precision_pb2 as _precision_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AcceptDriftsRequest(_message.Message):
    __slots__ = ["filter"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ...) -> None: ...

class AcceptDriftsResponse(_message.Message):
    __slots__ = ["accepted_count"]
    ACCEPTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    accepted_count: int
    def __init__(self, accepted_count: _Optional[int] = ...) -> None: ...

class Drift(_message.Message):
    __slots__ = ["after", "before", "branch", "case_name", "device", "dtype", "first_bad_build", "kind", "last_good_build", "metric", "op", "output", "project", "ratio", "series_id", "shape", "standard"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FIRST_BAD_BUILD_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LAST_GOOD_BUILD_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RATIO_FIELD_NUMBER: _ClassVar[int]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_FIELD_NUMBER: _ClassVar[int]
    after: float
    before: float
    branch: str
    case_name: str
    device: str
    dtype: str
    first_bad_build: str
    kind: str
    last_good_build: str
    metric: str
    op: str
    output: str
    project: str
    ratio: float
    series_id: str
    shape: str
    standard: str
    def __init__(self, series_id: _Optional[str] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., output: _Optional[str] = ..., shape: _Optional[str] = ..., dtype: _Optional[str] = ..., standard: _Optional[str] = ..., metric: _Optional[str] = ..., kind: _Optional[str] = ..., last_good_build: _Optional[str] = ..., first_bad_build: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ..., ratio: _Optional[float] = ...) -> None: ...

class GetReportRequest(_message.Message):
    __slots__ = ["report_id"]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    report_id: str
    def __init__(self, report_id: _Optional[str] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ["run_id"]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    def __init__(self, run_id: _Optional[str] = ...) -> None: ...

class GetSeriesRequest(_message.Message):
    __slots__ = ["series_id"]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    series_id: str
    def __init__(self, series_id: _Optional[str] = ...) -> None: ...

class ListDriftsRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListDriftsResponse(_message.Message):
    __slots__ = ["drifts", "next_page_token"]
    DRIFTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    drifts: _containers.RepeatedCompositeFieldContainer[Drift]
    next_page_token: str
    def __init__(self, drifts: _Optional[_Iterable[_Union[Drift, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListReportsRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: ReportFilter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[ReportFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListReportsResponse(_message.Message):
    __slots__ = ["next_page_token", "reports"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    reports: _containers.RepeatedCompositeFieldContainer[_precision_pb2.CheckReport]
    def __init__(self, reports: _Optional[_Iterable[_Union[_precision_pb2.CheckReport, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListSeriesRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSeriesResponse(_message.Message):
    __slots__ = ["next_page_token", "series"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    series: _containers.RepeatedCompositeFieldContainer[Series]
    def __init__(self, series: _Optional[_Iterable[_Union[Series, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ReportFilter(_message.Message):
    __slots__ = ["branch", "build", "case_name", "device", "op", "project", "request_id", "run_id", "since", "until", "verdicts"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    branch: str
    build: str
    case_name: str
    device: str
    op: str
    project: str
    request_id: str
    run_id: str
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    verdicts: _containers.RepeatedScalarFieldContainer[_precision_pb2.Verdict]
    def __init__(self, project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., build: _Optional[str] = ..., run_id: _Optional[str] = ..., request_id: _Optional[str] = ..., verdicts: _Optional[_Iterable[_Union[_precision_pb2.Verdict, str]]] = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ReportSummary(_message.Message):
    __slots__ = ["create_time", "message", "report_id", "subject", "tolerance_used", "verdict"]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    create_time: _timestamp_pb2.Timestamp
    message: str
    report_id: str
    subject: _precision_pb2.Subject
    tolerance_used: float
    verdict: _precision_pb2.Verdict
    def __init__(self, report_id: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., verdict: _Optional[_Union[_precision_pb2.Verdict, str]] = ..., subject: _Optional[_Union[_precision_pb2.Subject, _Mapping]] = ..., message: _Optional[str] = ..., tolerance_used: _Optional[float] = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ["end_time", "failures", "groups", "nearest", "run_id", "start_time", "tally", "verdict"]
    class Group(_message.Message):
        __slots__ = ["device", "op", "tally"]
        DEVICE_FIELD_NUMBER: _ClassVar[int]
        OP_FIELD_NUMBER: _ClassVar[int]
        TALLY_FIELD_NUMBER: _ClassVar[int]
        device: str
        op: str
        tally: Tally
        def __init__(self, op: _Optional[str] = ..., device: _Optional[str] = ..., tally: _Optional[_Union[Tally, _Mapping]] = ...) -> None: ...
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    TALLY_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    end_time: _timestamp_pb2.Timestamp
    failures: _containers.RepeatedCompositeFieldContainer[ReportSummary]
    groups: _containers.RepeatedCompositeFieldContainer[Run.Group]
    nearest: _containers.RepeatedCompositeFieldContainer[ReportSummary]
    run_id: str
    start_time: _timestamp_pb2.Timestamp
    tally: Tally
    verdict: _precision_pb2.Verdict
    def __init__(self, run_id: _Optional[str] = ..., verdict: _Optional[_Union[_precision_pb2.Verdict, str]] = ..., tally: _Optional[_Union[Tally, _Mapping]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., groups: _Optional[_Iterable[_Union[Run.Group, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[ReportSummary, _Mapping]]] = ..., nearest: _Optional[_Iterable[_Union[ReportSummary, _Mapping]]] = ...) -> None: ...

class Series(_message.Message):
    __slots__ = ["branch", "case_name", "device", "drift", "dtype", "op", "output", "points", "project", "series_id", "shape", "standard"]
    class Point(_message.Message):
        __slots__ = ["build", "criteria_changed", "failures", "first_seen_time", "report_id", "rmse", "runs", "tolerance_used"]
        BUILD_FIELD_NUMBER: _ClassVar[int]
        CRITERIA_CHANGED_FIELD_NUMBER: _ClassVar[int]
        FAILURES_FIELD_NUMBER: _ClassVar[int]
        FIRST_SEEN_TIME_FIELD_NUMBER: _ClassVar[int]
        REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        RMSE_FIELD_NUMBER: _ClassVar[int]
        RUNS_FIELD_NUMBER: _ClassVar[int]
        TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
        build: str
        criteria_changed: bool
        failures: int
        first_seen_time: _timestamp_pb2.Timestamp
        report_id: str
        rmse: float
        runs: int
        tolerance_used: float
        def __init__(self, build: _Optional[str] = ..., first_seen_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., runs: _Optional[int] = ..., failures: _Optional[int] = ..., tolerance_used: _Optional[float] = ..., rmse: _Optional[float] = ..., criteria_changed: bool = ..., report_id: _Optional[str] = ...) -> None: ...
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_FIELD_NUMBER: _ClassVar[int]
    branch: str
    case_name: str
    device: str
    drift: Drift
    dtype: str
    op: str
    output: str
    points: _containers.RepeatedCompositeFieldContainer[Series.Point]
    project: str
    series_id: str
    shape: str
    standard: str
    def __init__(self, series_id: _Optional[str] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., output: _Optional[str] = ..., shape: _Optional[str] = ..., dtype: _Optional[str] = ..., standard: _Optional[str] = ..., points: _Optional[_Iterable[_Union[Series.Point, _Mapping]]] = ..., drift: _Optional[_Union[Drift, _Mapping]] = ...) -> None: ...

class SeriesFilter(_message.Message):
    __slots__ = ["branch", "case_name", "device", "op", "project", "series_id"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    branch: str
    case_name: str
    device: str
    op: str
    project: str
    series_id: str
    def __init__(self, project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., series_id: _Optional[str] = ...) -> None: ...

class Tally(_message.Message):
    __slots__ = ["errors", "failures", "passes"]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    errors: int
    failures: int
    passes: int
    def __init__(self, passes: _Optional[int] = ..., failures: _Optional[int] = ..., errors: _Optional[int] = ...) -> None: ...
