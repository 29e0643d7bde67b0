from google.protobuf import timestamp_pb2 as _timestamp_pb2
from precision_client.v1 import precision_pb2 as _precision_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AcceptDriftsRequest(_message.Message):
    __slots__ = ["filter", "regression_id", "request_id"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    regression_id: str
    request_id: str
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., regression_id: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class AcceptDriftsResponse(_message.Message):
    __slots__ = ["acceptance_id", "accepted_count", "earlier_count", "still_open_count"]
    ACCEPTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    ACCEPTED_COUNT_FIELD_NUMBER: _ClassVar[int]
    EARLIER_COUNT_FIELD_NUMBER: _ClassVar[int]
    STILL_OPEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    acceptance_id: str
    accepted_count: int
    earlier_count: int
    still_open_count: int
    def __init__(self, accepted_count: _Optional[int] = ..., still_open_count: _Optional[int] = ..., earlier_count: _Optional[int] = ..., acceptance_id: _Optional[str] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ["allow_missing", "base", "filter", "head", "min_ratio", "skip"]
    ALLOW_MISSING_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    MIN_RATIO_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    allow_missing: bool
    base: Side
    filter: ReportFilter
    head: Side
    min_ratio: float
    skip: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, base: _Optional[_Union[Side, _Mapping]] = ..., head: _Optional[_Union[Side, _Mapping]] = ..., filter: _Optional[_Union[ReportFilter, _Mapping]] = ..., allow_missing: bool = ..., min_ratio: _Optional[float] = ..., skip: _Optional[_Iterable[str]] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ["added", "base", "better", "counts", "head", "left_out", "loosened", "missing", "newly_failing", "shared_count", "unchanged", "verdict", "worse"]
    class Change(_message.Message):
        __slots__ = ["base_report_id", "case_name", "device", "finding", "head_report_id", "metric", "note", "op", "output", "project", "ratio", "tensor"]
        BASE_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        CASE_NAME_FIELD_NUMBER: _ClassVar[int]
        DEVICE_FIELD_NUMBER: _ClassVar[int]
        FINDING_FIELD_NUMBER: _ClassVar[int]
        HEAD_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        METRIC_FIELD_NUMBER: _ClassVar[int]
        NOTE_FIELD_NUMBER: _ClassVar[int]
        OP_FIELD_NUMBER: _ClassVar[int]
        OUTPUT_FIELD_NUMBER: _ClassVar[int]
        PROJECT_FIELD_NUMBER: _ClassVar[int]
        RATIO_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        base_report_id: str
        case_name: str
        device: str
        finding: _precision_pb2.Search.Finding
        head_report_id: str
        metric: str
        note: str
        op: str
        output: str
        project: str
        ratio: float
        tensor: str
        def __init__(self, project: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., output: _Optional[str] = ..., note: _Optional[str] = ..., metric: _Optional[str] = ..., ratio: _Optional[float] = ..., base_report_id: _Optional[str] = ..., head_report_id: _Optional[str] = ..., tensor: _Optional[str] = ..., finding: _Optional[_Union[_precision_pb2.Search.Finding, _Mapping]] = ...) -> None: ...
    class CountsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ADDED_FIELD_NUMBER: _ClassVar[int]
    BASE_FIELD_NUMBER: _ClassVar[int]
    BETTER_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    LOOSENED_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NEWLY_FAILING_FIELD_NUMBER: _ClassVar[int]
    SHARED_COUNT_FIELD_NUMBER: _ClassVar[int]
    UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    WORSE_FIELD_NUMBER: _ClassVar[int]
    added: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    base: Side
    better: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    counts: _containers.ScalarMap[str, int]
    head: Side
    left_out: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    loosened: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    missing: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    newly_failing: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    shared_count: int
    unchanged: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    verdict: _precision_pb2.Verdict
    worse: _containers.RepeatedCompositeFieldContainer[Comparison.Change]
    def __init__(self, verdict: _Optional[_Union[_precision_pb2.Verdict, str]] = ..., base: _Optional[_Union[Side, _Mapping]] = ..., head: _Optional[_Union[Side, _Mapping]] = ..., shared_count: _Optional[int] = ..., newly_failing: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., worse: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., better: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., missing: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., added: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., loosened: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., counts: _Optional[_Mapping[str, int]] = ..., left_out: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ..., unchanged: _Optional[_Iterable[_Union[Comparison.Change, _Mapping]]] = ...) -> None: ...

class Drift(_message.Message):
    __slots__ = ["after", "before", "branch", "case_name", "device", "dtype", "evidence", "first_bad_build", "kind", "last_good_build", "later_steps", "metric", "op", "output", "project", "ratio", "series_id", "shape", "standard"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    FIRST_BAD_BUILD_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LAST_GOOD_BUILD_FIELD_NUMBER: _ClassVar[int]
    LATER_STEPS_FIELD_NUMBER: _ClassVar[int]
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
    evidence: DriftEvidence
    first_bad_build: str
    kind: str
    last_good_build: str
    later_steps: _containers.RepeatedCompositeFieldContainer[Drift]
    metric: str
    op: str
    output: str
    project: str
    ratio: float
    series_id: str
    shape: str
    standard: str
    def __init__(self, series_id: _Optional[str] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., output: _Optional[str] = ..., shape: _Optional[str] = ..., dtype: _Optional[str] = ..., standard: _Optional[str] = ..., metric: _Optional[str] = ..., kind: _Optional[str] = ..., last_good_build: _Optional[str] = ..., first_bad_build: _Optional[str] = ..., before: _Optional[float] = ..., after: _Optional[float] = ..., ratio: _Optional[float] = ..., later_steps: _Optional[_Iterable[_Union[Drift, _Mapping]]] = ..., evidence: _Optional[_Union[DriftEvidence, _Mapping]] = ...) -> None: ...

class DriftEvidence(_message.Message):
    __slots__ = ["level_start", "onsets"]
    class Build(_message.Message):
        __slots__ = ["first_seen", "name", "order", "position"]
        FIRST_SEEN_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        ORDER_FIELD_NUMBER: _ClassVar[int]
        POSITION_FIELD_NUMBER: _ClassVar[int]
        first_seen: int
        name: str
        order: int
        position: int
        def __init__(self, name: _Optional[str] = ..., order: _Optional[int] = ..., position: _Optional[int] = ..., first_seen: _Optional[int] = ...) -> None: ...
    class Onset(_message.Message):
        __slots__ = ["after", "by", "log_likelihood"]
        AFTER_FIELD_NUMBER: _ClassVar[int]
        BY_FIELD_NUMBER: _ClassVar[int]
        LOG_LIKELIHOOD_FIELD_NUMBER: _ClassVar[int]
        after: DriftEvidence.Build
        by: DriftEvidence.Build
        log_likelihood: float
        def __init__(self, after: _Optional[_Union[DriftEvidence.Build, _Mapping]] = ..., by: _Optional[_Union[DriftEvidence.Build, _Mapping]] = ..., log_likelihood: _Optional[float] = ...) -> None: ...
    LEVEL_START_FIELD_NUMBER: _ClassVar[int]
    ONSETS_FIELD_NUMBER: _ClassVar[int]
    level_start: int
    onsets: _containers.RepeatedCompositeFieldContainer[DriftEvidence.Onset]
    def __init__(self, onsets: _Optional[_Iterable[_Union[DriftEvidence.Onset, _Mapping]]] = ..., level_start: _Optional[int] = ...) -> None: ...

class ExpectFailuresRequest(_message.Message):
    __slots__ = ["project", "request_ids"]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    project: str
    request_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, request_ids: _Optional[_Iterable[str]] = ..., project: _Optional[str] = ...) -> None: ...

class ExpectFailuresResponse(_message.Message):
    __slots__ = ["report_count"]
    REPORT_COUNT_FIELD_NUMBER: _ClassVar[int]
    report_count: int
    def __init__(self, report_count: _Optional[int] = ...) -> None: ...

class Flaky(_message.Message):
    __slots__ = ["build", "build_count", "failed_report_id", "failures", "passed_builds", "passed_report_id", "runs", "series", "time", "turn_count"]
    BUILD_COUNT_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    FAILED_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    PASSED_BUILDS_FIELD_NUMBER: _ClassVar[int]
    PASSED_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TURN_COUNT_FIELD_NUMBER: _ClassVar[int]
    build: str
    build_count: int
    failed_report_id: str
    failures: int
    passed_builds: _containers.RepeatedScalarFieldContainer[bool]
    passed_report_id: str
    runs: int
    series: Series
    time: _timestamp_pb2.Timestamp
    turn_count: int
    def __init__(self, series: _Optional[_Union[Series, _Mapping]] = ..., build: _Optional[str] = ..., runs: _Optional[int] = ..., failures: _Optional[int] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., passed_report_id: _Optional[str] = ..., failed_report_id: _Optional[str] = ..., build_count: _Optional[int] = ..., turn_count: _Optional[int] = ..., passed_builds: _Optional[_Iterable[bool]] = ...) -> None: ...

class GetReportRequest(_message.Message):
    __slots__ = ["report_id"]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    report_id: str
    def __init__(self, report_id: _Optional[str] = ...) -> None: ...

class GetRunRequest(_message.Message):
    __slots__ = ["branch", "project", "run_id"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    branch: str
    project: str
    run_id: str
    def __init__(self, run_id: _Optional[str] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ...) -> None: ...

class GetSeriesRequest(_message.Message):
    __slots__ = ["series_id"]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    series_id: str
    def __init__(self, series_id: _Optional[str] = ...) -> None: ...

class KeepTensorsResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class KeptTensors(_message.Message):
    __slots__ = ["report_id", "request"]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    report_id: str
    request: _precision_pb2.CheckRequest
    def __init__(self, report_id: _Optional[str] = ..., request: _Optional[_Union[_precision_pb2.CheckRequest, _Mapping]] = ...) -> None: ...

class Kernel(_message.Message):
    __slots__ = ["findings", "report", "search", "state"]
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class OpenFinding(_message.Message):
        __slots__ = ["finding", "first_build", "first_seen_time", "last_build", "report_id"]
        FINDING_FIELD_NUMBER: _ClassVar[int]
        FIRST_BUILD_FIELD_NUMBER: _ClassVar[int]
        FIRST_SEEN_TIME_FIELD_NUMBER: _ClassVar[int]
        LAST_BUILD_FIELD_NUMBER: _ClassVar[int]
        REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        finding: _precision_pb2.Search.Finding
        first_build: str
        first_seen_time: _timestamp_pb2.Timestamp
        last_build: str
        report_id: str
        def __init__(self, finding: _Optional[_Union[_precision_pb2.Search.Finding, _Mapping]] = ..., first_build: _Optional[str] = ..., last_build: _Optional[str] = ..., first_seen_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., report_id: _Optional[str] = ...) -> None: ...
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    STATE_FAILING: Kernel.State
    STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_INCONCLUSIVE: Kernel.State
    STATE_PASSED: Kernel.State
    STATE_UNSPECIFIED: Kernel.State
    findings: _containers.RepeatedCompositeFieldContainer[Kernel.OpenFinding]
    report: ReportSummary
    search: _precision_pb2.Search
    state: Kernel.State
    def __init__(self, state: _Optional[_Union[Kernel.State, str]] = ..., report: _Optional[_Union[ReportSummary, _Mapping]] = ..., search: _Optional[_Union[_precision_pb2.Search, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[Kernel.OpenFinding, _Mapping]]] = ...) -> None: ...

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

class ListFlakyRequest(_message.Message):
    __slots__ = ["by_case", "filter", "page_size", "page_token", "since", "turning", "until"]
    BY_CASE_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    TURNING_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    by_case: bool
    filter: SeriesFilter
    page_size: int
    page_token: str
    since: _timestamp_pb2.Timestamp
    turning: bool
    until: _timestamp_pb2.Timestamp
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., by_case: bool = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., turning: bool = ...) -> None: ...

class ListFlakyResponse(_message.Message):
    __slots__ = ["flaky", "next_page_token", "total_count"]
    FLAKY_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_COUNT_FIELD_NUMBER: _ClassVar[int]
    flaky: _containers.RepeatedCompositeFieldContainer[Flaky]
    next_page_token: str
    total_count: int
    def __init__(self, flaky: _Optional[_Iterable[_Union[Flaky, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total_count: _Optional[int] = ...) -> None: ...

class ListKernelsRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token", "states"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    page_size: int
    page_token: str
    states: _containers.RepeatedScalarFieldContainer[Kernel.State]
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., states: _Optional[_Iterable[_Union[Kernel.State, str]]] = ...) -> None: ...

class ListKernelsResponse(_message.Message):
    __slots__ = ["failing_count", "inconclusive_count", "kernels", "next_page_token", "passed_count"]
    FAILING_COUNT_FIELD_NUMBER: _ClassVar[int]
    INCONCLUSIVE_COUNT_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PASSED_COUNT_FIELD_NUMBER: _ClassVar[int]
    failing_count: int
    inconclusive_count: int
    kernels: _containers.RepeatedCompositeFieldContainer[Kernel]
    next_page_token: str
    passed_count: int
    def __init__(self, kernels: _Optional[_Iterable[_Union[Kernel, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., failing_count: _Optional[int] = ..., inconclusive_count: _Optional[int] = ..., passed_count: _Optional[int] = ...) -> None: ...

class ListRegressionsRequest(_message.Message):
    __slots__ = ["filter", "page_size", "page_token"]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    filter: SeriesFilter
    page_size: int
    page_token: str
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListRegressionsResponse(_message.Message):
    __slots__ = ["next_page_token", "regressions"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    REGRESSIONS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    regressions: _containers.RepeatedCompositeFieldContainer[Regression]
    def __init__(self, regressions: _Optional[_Iterable[_Union[Regression, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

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

class Regression(_message.Message):
    __slots__ = ["branch", "devices", "drifts", "first_bad_build", "last_good_build", "median_ratio", "ops", "project", "regression_id", "series_count"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    DRIFTS_FIELD_NUMBER: _ClassVar[int]
    FIRST_BAD_BUILD_FIELD_NUMBER: _ClassVar[int]
    LAST_GOOD_BUILD_FIELD_NUMBER: _ClassVar[int]
    MEDIAN_RATIO_FIELD_NUMBER: _ClassVar[int]
    OPS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    REGRESSION_ID_FIELD_NUMBER: _ClassVar[int]
    SERIES_COUNT_FIELD_NUMBER: _ClassVar[int]
    branch: str
    devices: _containers.RepeatedScalarFieldContainer[str]
    drifts: _containers.RepeatedCompositeFieldContainer[Drift]
    first_bad_build: str
    last_good_build: str
    median_ratio: float
    ops: _containers.RepeatedScalarFieldContainer[str]
    project: str
    regression_id: str
    series_count: int
    def __init__(self, regression_id: _Optional[str] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ..., last_good_build: _Optional[str] = ..., first_bad_build: _Optional[str] = ..., series_count: _Optional[int] = ..., median_ratio: _Optional[float] = ..., ops: _Optional[_Iterable[str]] = ..., devices: _Optional[_Iterable[str]] = ..., drifts: _Optional[_Iterable[_Union[Drift, _Mapping]]] = ...) -> None: ...

class ReportFilter(_message.Message):
    __slots__ = ["branch", "build", "case_name", "device", "exact", "op", "project", "request_id", "run_id", "search", "since", "unnamed", "until", "verdicts"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNNAMED_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    VERDICTS_FIELD_NUMBER: _ClassVar[int]
    branch: str
    build: str
    case_name: str
    device: str
    exact: _containers.RepeatedScalarFieldContainer[str]
    op: str
    project: str
    request_id: str
    run_id: str
    search: bool
    since: _timestamp_pb2.Timestamp
    unnamed: _containers.RepeatedScalarFieldContainer[str]
    until: _timestamp_pb2.Timestamp
    verdicts: _containers.RepeatedScalarFieldContainer[_precision_pb2.Verdict]
    def __init__(self, project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., build: _Optional[str] = ..., run_id: _Optional[str] = ..., request_id: _Optional[str] = ..., verdicts: _Optional[_Iterable[_Union[_precision_pb2.Verdict, str]]] = ..., since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., unnamed: _Optional[_Iterable[str]] = ..., search: bool = ..., exact: _Optional[_Iterable[str]] = ...) -> None: ...

class ReportSummary(_message.Message):
    __slots__ = ["create_time", "expected", "message", "report_id", "subject", "tolerance_used", "verdict"]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    create_time: _timestamp_pb2.Timestamp
    expected: bool
    message: str
    report_id: str
    subject: _precision_pb2.Subject
    tolerance_used: float
    verdict: _precision_pb2.Verdict
    def __init__(self, report_id: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., verdict: _Optional[_Union[_precision_pb2.Verdict, str]] = ..., subject: _Optional[_Union[_precision_pb2.Subject, _Mapping]] = ..., message: _Optional[str] = ..., tolerance_used: _Optional[float] = ..., expected: bool = ...) -> None: ...

class Run(_message.Message):
    __slots__ = ["builds", "end_time", "failures", "groups", "nearest", "run_id", "start_time", "tally", "verdict"]
    class Group(_message.Message):
        __slots__ = ["device", "op", "tally"]
        DEVICE_FIELD_NUMBER: _ClassVar[int]
        OP_FIELD_NUMBER: _ClassVar[int]
        TALLY_FIELD_NUMBER: _ClassVar[int]
        device: str
        op: str
        tally: Tally
        def __init__(self, op: _Optional[str] = ..., device: _Optional[str] = ..., tally: _Optional[_Union[Tally, _Mapping]] = ...) -> None: ...
    BUILDS_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    TALLY_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    builds: _containers.RepeatedScalarFieldContainer[str]
    end_time: _timestamp_pb2.Timestamp
    failures: _containers.RepeatedCompositeFieldContainer[ReportSummary]
    groups: _containers.RepeatedCompositeFieldContainer[Run.Group]
    nearest: _containers.RepeatedCompositeFieldContainer[ReportSummary]
    run_id: str
    start_time: _timestamp_pb2.Timestamp
    tally: Tally
    verdict: _precision_pb2.Verdict
    def __init__(self, run_id: _Optional[str] = ..., verdict: _Optional[_Union[_precision_pb2.Verdict, str]] = ..., tally: _Optional[_Union[Tally, _Mapping]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., groups: _Optional[_Iterable[_Union[Run.Group, _Mapping]]] = ..., failures: _Optional[_Iterable[_Union[ReportSummary, _Mapping]]] = ..., nearest: _Optional[_Iterable[_Union[ReportSummary, _Mapping]]] = ..., builds: _Optional[_Iterable[str]] = ...) -> None: ...

class Series(_message.Message):
    __slots__ = ["branch", "case_name", "device", "drift", "dtype", "op", "output", "points", "project", "series_id", "shape", "standard"]
    class Point(_message.Message):
        __slots__ = ["accepted", "accepted_by", "build", "criteria_change", "criteria_changed", "errors", "failed_report_id", "failures", "figures", "first_seen_time", "hidden_share", "mask_widened", "max_abs_error", "report_id", "rescaled_tolerance_used", "rmse", "runs", "tokens", "tolerance_used"]
        class FiguresEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: float
            def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
        ACCEPTED_BY_FIELD_NUMBER: _ClassVar[int]
        ACCEPTED_FIELD_NUMBER: _ClassVar[int]
        BUILD_FIELD_NUMBER: _ClassVar[int]
        CRITERIA_CHANGED_FIELD_NUMBER: _ClassVar[int]
        CRITERIA_CHANGE_FIELD_NUMBER: _ClassVar[int]
        ERRORS_FIELD_NUMBER: _ClassVar[int]
        FAILED_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        FAILURES_FIELD_NUMBER: _ClassVar[int]
        FIGURES_FIELD_NUMBER: _ClassVar[int]
        FIRST_SEEN_TIME_FIELD_NUMBER: _ClassVar[int]
        HIDDEN_SHARE_FIELD_NUMBER: _ClassVar[int]
        MASK_WIDENED_FIELD_NUMBER: _ClassVar[int]
        MAX_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
        REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        RESCALED_TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
        RMSE_FIELD_NUMBER: _ClassVar[int]
        RUNS_FIELD_NUMBER: _ClassVar[int]
        TOKENS_FIELD_NUMBER: _ClassVar[int]
        TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
        accepted: bool
        accepted_by: str
        build: str
        criteria_change: str
        criteria_changed: bool
        errors: int
        failed_report_id: str
        failures: int
        figures: _containers.ScalarMap[str, float]
        first_seen_time: _timestamp_pb2.Timestamp
        hidden_share: float
        mask_widened: bool
        max_abs_error: float
        report_id: str
        rescaled_tolerance_used: float
        rmse: float
        runs: int
        tokens: _precision_pb2.TokenStats
        tolerance_used: float
        def __init__(self, build: _Optional[str] = ..., first_seen_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., runs: _Optional[int] = ..., failures: _Optional[int] = ..., tolerance_used: _Optional[float] = ..., rmse: _Optional[float] = ..., criteria_changed: bool = ..., report_id: _Optional[str] = ..., max_abs_error: _Optional[float] = ..., rescaled_tolerance_used: _Optional[float] = ..., criteria_change: _Optional[str] = ..., errors: _Optional[int] = ..., failed_report_id: _Optional[str] = ..., accepted: bool = ..., tokens: _Optional[_Union[_precision_pb2.TokenStats, _Mapping]] = ..., accepted_by: _Optional[str] = ..., figures: _Optional[_Mapping[str, float]] = ..., hidden_share: _Optional[float] = ..., mask_widened: bool = ...) -> None: ...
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
    __slots__ = ["branch", "case_name", "device", "op", "project", "search", "series_id", "unnamed"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    SERIES_ID_FIELD_NUMBER: _ClassVar[int]
    UNNAMED_FIELD_NUMBER: _ClassVar[int]
    branch: str
    case_name: str
    device: str
    op: str
    project: str
    search: bool
    series_id: str
    unnamed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, project: _Optional[str] = ..., branch: _Optional[str] = ..., op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., series_id: _Optional[str] = ..., unnamed: _Optional[_Iterable[str]] = ..., search: bool = ...) -> None: ...

class Side(_message.Message):
    __slots__ = ["branch", "build", "device", "other_builds", "run_id"]
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    OTHER_BUILDS_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    branch: str
    build: str
    device: str
    other_builds: _containers.RepeatedScalarFieldContainer[str]
    run_id: str
    def __init__(self, run_id: _Optional[str] = ..., build: _Optional[str] = ..., branch: _Optional[str] = ..., device: _Optional[str] = ..., other_builds: _Optional[_Iterable[str]] = ...) -> None: ...

class Tally(_message.Message):
    __slots__ = ["errors", "expected", "failures", "passes"]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    errors: int
    expected: int
    failures: int
    passes: int
    def __init__(self, passes: _Optional[int] = ..., failures: _Optional[int] = ..., errors: _Optional[int] = ..., expected: _Optional[int] = ...) -> None: ...

class UndoAcceptRequest(_message.Message):
    __slots__ = ["acceptance_id", "filter", "request_id"]
    ACCEPTANCE_ID_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    acceptance_id: str
    filter: SeriesFilter
    request_id: str
    def __init__(self, filter: _Optional[_Union[SeriesFilter, _Mapping]] = ..., acceptance_id: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class UndoAcceptResponse(_message.Message):
    __slots__ = ["series_count"]
    SERIES_COUNT_FIELD_NUMBER: _ClassVar[int]
    series_count: int
    def __init__(self, series_count: _Optional[int] = ...) -> None: ...
