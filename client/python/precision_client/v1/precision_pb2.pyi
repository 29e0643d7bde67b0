from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ROLE_ACTUAL: Role
ROLE_BASELINE: Role
ROLE_GOLDEN: Role
ROLE_GOLDEN_SCALES: Role
ROLE_GOLDEN_ZERO_POINTS: Role
ROLE_MASK: Role
ROLE_NOISE: Role
ROLE_SCALES: Role
ROLE_UNSPECIFIED: Role
ROLE_ZERO_POINTS: Role
VERDICT_ERROR: Verdict
VERDICT_FAIL: Verdict
VERDICT_PASS: Verdict
VERDICT_UNSPECIFIED: Verdict

class Bucket(_message.Message):
    __slots__ = ["count", "lower_bound"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LOWER_BOUND_FIELD_NUMBER: _ClassVar[int]
    count: int
    lower_bound: float
    def __init__(self, lower_bound: _Optional[float] = ..., count: _Optional[int] = ...) -> None: ...

class Capabilities(_message.Message):
    __slots__ = ["dtypes", "formats", "limits", "op_types", "simd_target", "standards", "version"]
    class Dtype(_message.Message):
        __slots__ = ["aliases", "bits", "name"]
        ALIASES_FIELD_NUMBER: _ClassVar[int]
        BITS_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        aliases: _containers.RepeatedScalarFieldContainer[str]
        bits: int
        name: str
        def __init__(self, name: _Optional[str] = ..., bits: _Optional[int] = ..., aliases: _Optional[_Iterable[str]] = ...) -> None: ...
    class Format(_message.Message):
        __slots__ = ["description", "name"]
        DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        description: str
        name: str
        def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...
    class LimitsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class Parameter(_message.Message):
        __slots__ = ["default_value", "description", "name"]
        DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
        DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        default_value: str
        description: str
        name: str
        def __init__(self, name: _Optional[str] = ..., default_value: _Optional[str] = ..., description: _Optional[str] = ...) -> None: ...
    class Standard(_message.Message):
        __slots__ = ["description", "name", "parameters"]
        DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        PARAMETERS_FIELD_NUMBER: _ClassVar[int]
        description: str
        name: str
        parameters: _containers.RepeatedCompositeFieldContainer[Capabilities.Parameter]
        def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[Capabilities.Parameter, _Mapping]]] = ...) -> None: ...
    DTYPES_FIELD_NUMBER: _ClassVar[int]
    FORMATS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    OP_TYPES_FIELD_NUMBER: _ClassVar[int]
    SIMD_TARGET_FIELD_NUMBER: _ClassVar[int]
    STANDARDS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    dtypes: _containers.RepeatedCompositeFieldContainer[Capabilities.Dtype]
    formats: _containers.RepeatedCompositeFieldContainer[Capabilities.Format]
    limits: _containers.ScalarMap[str, int]
    op_types: _containers.RepeatedScalarFieldContainer[str]
    simd_target: str
    standards: _containers.RepeatedCompositeFieldContainer[Capabilities.Standard]
    version: str
    def __init__(self, version: _Optional[str] = ..., simd_target: _Optional[str] = ..., dtypes: _Optional[_Iterable[_Union[Capabilities.Dtype, _Mapping]]] = ..., formats: _Optional[_Iterable[_Union[Capabilities.Format, _Mapping]]] = ..., standards: _Optional[_Iterable[_Union[Capabilities.Standard, _Mapping]]] = ..., op_types: _Optional[_Iterable[str]] = ..., limits: _Optional[_Mapping[str, int]] = ...) -> None: ...

class CheckReport(_message.Message):
    __slots__ = ["api_revision", "create_time", "curve", "divergence", "elapsed_seconds", "error", "expected", "notes", "report_id", "request_id", "results", "search", "storage", "subject", "text", "tolerance_used", "verdict"]
    class Storage(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    API_REVISION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    DIVERGENCE_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    EXPECTED_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    STORAGE_FIELD_NUMBER: _ClassVar[int]
    STORAGE_JOURNALED: CheckReport.Storage
    STORAGE_NOT_STORED: CheckReport.Storage
    STORAGE_STORED: CheckReport.Storage
    STORAGE_UNSPECIFIED: CheckReport.Storage
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    api_revision: int
    create_time: _timestamp_pb2.Timestamp
    curve: Curve
    divergence: Divergence
    elapsed_seconds: float
    error: str
    expected: bool
    notes: _containers.RepeatedScalarFieldContainer[str]
    report_id: str
    request_id: str
    results: _containers.RepeatedCompositeFieldContainer[PrecisionResult]
    search: Search
    storage: CheckReport.Storage
    subject: Subject
    text: str
    tolerance_used: float
    verdict: Verdict
    def __init__(self, verdict: _Optional[_Union[Verdict, str]] = ..., results: _Optional[_Iterable[_Union[PrecisionResult, _Mapping]]] = ..., request_id: _Optional[str] = ..., subject: _Optional[_Union[Subject, _Mapping]] = ..., elapsed_seconds: _Optional[float] = ..., report_id: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., notes: _Optional[_Iterable[str]] = ..., error: _Optional[str] = ..., storage: _Optional[_Union[CheckReport.Storage, str]] = ..., text: _Optional[str] = ..., api_revision: _Optional[int] = ..., divergence: _Optional[_Union[Divergence, _Mapping]] = ..., curve: _Optional[_Union[Curve, _Mapping]] = ..., expected: bool = ..., search: _Optional[_Union[Search, _Mapping]] = ..., tolerance_used: _Optional[float] = ...) -> None: ...

class CheckRequest(_message.Message):
    __slots__ = ["crash_log", "criteria", "default_standard", "input_files", "keep_going", "max_samples", "output_criteria", "outputs", "request_id", "selection", "subject", "unrecorded", "verdict_only", "want_text"]
    CRASH_LOG_FIELD_NUMBER: _ClassVar[int]
    CRITERIA_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_STANDARD_FIELD_NUMBER: _ClassVar[int]
    INPUT_FILES_FIELD_NUMBER: _ClassVar[int]
    KEEP_GOING_FIELD_NUMBER: _ClassVar[int]
    MAX_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_CRITERIA_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    UNRECORDED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_ONLY_FIELD_NUMBER: _ClassVar[int]
    WANT_TEXT_FIELD_NUMBER: _ClassVar[int]
    crash_log: bytes
    criteria: Criteria
    default_standard: str
    input_files: _containers.RepeatedCompositeFieldContainer[InputFile]
    keep_going: bool
    max_samples: int
    output_criteria: _containers.RepeatedCompositeFieldContainer[OutputCriteria]
    outputs: _containers.RepeatedCompositeFieldContainer[Output]
    request_id: str
    selection: Selection
    subject: Subject
    unrecorded: bool
    verdict_only: bool
    want_text: bool
    def __init__(self, request_id: _Optional[str] = ..., subject: _Optional[_Union[Subject, _Mapping]] = ..., criteria: _Optional[_Union[Criteria, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[Output, _Mapping]]] = ..., max_samples: _Optional[int] = ..., keep_going: bool = ..., want_text: bool = ..., output_criteria: _Optional[_Iterable[_Union[OutputCriteria, _Mapping]]] = ..., default_standard: _Optional[str] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., unrecorded: bool = ..., crash_log: _Optional[bytes] = ..., input_files: _Optional[_Iterable[_Union[InputFile, _Mapping]]] = ..., verdict_only: bool = ...) -> None: ...

class CheckStreamRequest(_message.Message):
    __slots__ = ["chunk", "header", "on_lanes"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    ON_LANES_FIELD_NUMBER: _ClassVar[int]
    chunk: Chunk
    header: CheckRequest
    on_lanes: bool
    def __init__(self, header: _Optional[_Union[CheckRequest, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., on_lanes: bool = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ["data", "offset", "output", "role"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    offset: int
    output: int
    role: Role
    def __init__(self, output: _Optional[int] = ..., role: _Optional[_Union[Role, str]] = ..., offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Criteria(_message.Message):
    __slots__ = ["judge_as", "op_type", "params", "standard"]
    class ParamsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    JUDGE_AS_FIELD_NUMBER: _ClassVar[int]
    OP_TYPE_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    STANDARD_FIELD_NUMBER: _ClassVar[int]
    judge_as: str
    op_type: str
    params: _containers.ScalarMap[str, float]
    standard: str
    def __init__(self, standard: _Optional[str] = ..., op_type: _Optional[str] = ..., judge_as: _Optional[str] = ..., params: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Curve(_message.Message):
    __slots__ = ["baseline_errors", "errors", "outputs", "states"]
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BASELINE_ERRORS_FIELD_NUMBER: _ClassVar[int]
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STATE_DIVERGES: Curve.State
    STATE_DOWNSTREAM: Curve.State
    STATE_GOOD: Curve.State
    STATE_NOT_JUDGED: Curve.State
    STATE_UNSPECIFIED: Curve.State
    baseline_errors: _containers.RepeatedScalarFieldContainer[float]
    errors: _containers.RepeatedScalarFieldContainer[float]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    states: _containers.RepeatedScalarFieldContainer[Curve.State]
    def __init__(self, outputs: _Optional[_Iterable[str]] = ..., states: _Optional[_Iterable[_Union[Curve.State, str]]] = ..., errors: _Optional[_Iterable[float]] = ..., baseline_errors: _Optional[_Iterable[float]] = ...) -> None: ...

class Diagnosis(_message.Message):
    __slots__ = ["axes", "bounding_box", "causes", "heat_map", "mismatch_count", "sampled_abs_errors", "sampled_rel_errors"]
    class Axis(_message.Message):
        __slots__ = ["bin_size", "counts"]
        BIN_SIZE_FIELD_NUMBER: _ClassVar[int]
        COUNTS_FIELD_NUMBER: _ClassVar[int]
        bin_size: int
        counts: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, bin_size: _Optional[int] = ..., counts: _Optional[_Iterable[int]] = ...) -> None: ...
    class Box(_message.Message):
        __slots__ = ["begin", "end"]
        BEGIN_FIELD_NUMBER: _ClassVar[int]
        END_FIELD_NUMBER: _ClassVar[int]
        begin: _containers.RepeatedScalarFieldContainer[int]
        end: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, begin: _Optional[_Iterable[int]] = ..., end: _Optional[_Iterable[int]] = ...) -> None: ...
    class Cause(_message.Message):
        __slots__ = ["evidence", "kind"]
        EVIDENCE_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        evidence: str
        kind: str
        def __init__(self, kind: _Optional[str] = ..., evidence: _Optional[str] = ...) -> None: ...
    class HeatMap(_message.Message):
        __slots__ = ["cell_height", "cell_width", "column_axis", "columns", "counts", "row_axis", "rows"]
        CELL_HEIGHT_FIELD_NUMBER: _ClassVar[int]
        CELL_WIDTH_FIELD_NUMBER: _ClassVar[int]
        COLUMNS_FIELD_NUMBER: _ClassVar[int]
        COLUMN_AXIS_FIELD_NUMBER: _ClassVar[int]
        COUNTS_FIELD_NUMBER: _ClassVar[int]
        ROWS_FIELD_NUMBER: _ClassVar[int]
        ROW_AXIS_FIELD_NUMBER: _ClassVar[int]
        cell_height: int
        cell_width: int
        column_axis: int
        columns: int
        counts: _containers.RepeatedScalarFieldContainer[int]
        row_axis: int
        rows: int
        def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., cell_height: _Optional[int] = ..., cell_width: _Optional[int] = ..., counts: _Optional[_Iterable[int]] = ..., row_axis: _Optional[int] = ..., column_axis: _Optional[int] = ...) -> None: ...
    AXES_FIELD_NUMBER: _ClassVar[int]
    BOUNDING_BOX_FIELD_NUMBER: _ClassVar[int]
    CAUSES_FIELD_NUMBER: _ClassVar[int]
    HEAT_MAP_FIELD_NUMBER: _ClassVar[int]
    MISMATCH_COUNT_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_ABS_ERRORS_FIELD_NUMBER: _ClassVar[int]
    SAMPLED_REL_ERRORS_FIELD_NUMBER: _ClassVar[int]
    axes: _containers.RepeatedCompositeFieldContainer[Diagnosis.Axis]
    bounding_box: Diagnosis.Box
    causes: _containers.RepeatedCompositeFieldContainer[Diagnosis.Cause]
    heat_map: Diagnosis.HeatMap
    mismatch_count: int
    sampled_abs_errors: _containers.RepeatedCompositeFieldContainer[Bucket]
    sampled_rel_errors: _containers.RepeatedCompositeFieldContainer[Bucket]
    def __init__(self, bounding_box: _Optional[_Union[Diagnosis.Box, _Mapping]] = ..., causes: _Optional[_Iterable[_Union[Diagnosis.Cause, _Mapping]]] = ..., mismatch_count: _Optional[int] = ..., axes: _Optional[_Iterable[_Union[Diagnosis.Axis, _Mapping]]] = ..., heat_map: _Optional[_Union[Diagnosis.HeatMap, _Mapping]] = ..., sampled_abs_errors: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ..., sampled_rel_errors: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ...) -> None: ...

class Divergence(_message.Message):
    __slots__ = ["error", "isolated", "last_good_error", "last_good_output", "note", "order_unknown", "output"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ISOLATED_FIELD_NUMBER: _ClassVar[int]
    LAST_GOOD_ERROR_FIELD_NUMBER: _ClassVar[int]
    LAST_GOOD_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    ORDER_UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    error: float
    isolated: bool
    last_good_error: float
    last_good_output: str
    note: str
    order_unknown: bool
    output: str
    def __init__(self, output: _Optional[str] = ..., last_good_output: _Optional[str] = ..., error: _Optional[float] = ..., last_good_error: _Optional[float] = ..., note: _Optional[str] = ..., order_unknown: bool = ..., isolated: bool = ...) -> None: ...

class ErrorDetail(_message.Message):
    __slots__ = ["reason"]
    class Reason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    REASON_FIELD_NUMBER: _ClassVar[int]
    REASON_GOLDEN_EVICTED: ErrorDetail.Reason
    REASON_TOKEN_REFUSED: ErrorDetail.Reason
    REASON_UNSPECIFIED: ErrorDetail.Reason
    reason: ErrorDetail.Reason
    def __init__(self, reason: _Optional[_Union[ErrorDetail.Reason, str]] = ...) -> None: ...

class ErrorStats(_message.Message):
    __slots__ = ["error_balance", "max_abs_error", "max_rel_error", "max_ulp_error", "mean_abs_error", "mean_rel_error", "normal_value_count", "rel_error_histogram", "relative_rmse", "rmse", "small_value_count", "small_value_error_count", "small_value_error_ratio", "small_value_errors", "small_value_ratio", "ulp_histogram", "worst_abs", "worst_rel", "worst_small"]
    ERROR_BALANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAX_REL_ERROR_FIELD_NUMBER: _ClassVar[int]
    MAX_ULP_ERROR_FIELD_NUMBER: _ClassVar[int]
    MEAN_ABS_ERROR_FIELD_NUMBER: _ClassVar[int]
    MEAN_REL_ERROR_FIELD_NUMBER: _ClassVar[int]
    NORMAL_VALUE_COUNT_FIELD_NUMBER: _ClassVar[int]
    RELATIVE_RMSE_FIELD_NUMBER: _ClassVar[int]
    REL_ERROR_HISTOGRAM_FIELD_NUMBER: _ClassVar[int]
    RMSE_FIELD_NUMBER: _ClassVar[int]
    SMALL_VALUE_COUNT_FIELD_NUMBER: _ClassVar[int]
    SMALL_VALUE_ERRORS_FIELD_NUMBER: _ClassVar[int]
    SMALL_VALUE_ERROR_COUNT_FIELD_NUMBER: _ClassVar[int]
    SMALL_VALUE_ERROR_RATIO_FIELD_NUMBER: _ClassVar[int]
    SMALL_VALUE_RATIO_FIELD_NUMBER: _ClassVar[int]
    ULP_HISTOGRAM_FIELD_NUMBER: _ClassVar[int]
    WORST_ABS_FIELD_NUMBER: _ClassVar[int]
    WORST_REL_FIELD_NUMBER: _ClassVar[int]
    WORST_SMALL_FIELD_NUMBER: _ClassVar[int]
    error_balance: float
    max_abs_error: float
    max_rel_error: float
    max_ulp_error: float
    mean_abs_error: float
    mean_rel_error: float
    normal_value_count: int
    rel_error_histogram: _containers.RepeatedCompositeFieldContainer[Bucket]
    relative_rmse: float
    rmse: float
    small_value_count: int
    small_value_error_count: int
    small_value_error_ratio: float
    small_value_errors: _containers.RepeatedCompositeFieldContainer[Sample]
    small_value_ratio: float
    ulp_histogram: _containers.RepeatedCompositeFieldContainer[Bucket]
    worst_abs: Sample
    worst_rel: Sample
    worst_small: Sample
    def __init__(self, max_abs_error: _Optional[float] = ..., mean_abs_error: _Optional[float] = ..., max_rel_error: _Optional[float] = ..., mean_rel_error: _Optional[float] = ..., rmse: _Optional[float] = ..., error_balance: _Optional[float] = ..., max_ulp_error: _Optional[float] = ..., worst_abs: _Optional[_Union[Sample, _Mapping]] = ..., worst_rel: _Optional[_Union[Sample, _Mapping]] = ..., normal_value_count: _Optional[int] = ..., small_value_count: _Optional[int] = ..., small_value_error_count: _Optional[int] = ..., small_value_ratio: _Optional[float] = ..., small_value_error_ratio: _Optional[float] = ..., worst_small: _Optional[_Union[Sample, _Mapping]] = ..., small_value_errors: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ..., rel_error_histogram: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ..., ulp_histogram: _Optional[_Iterable[_Union[Bucket, _Mapping]]] = ..., relative_rmse: _Optional[float] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ["blind", "guard", "limit", "note", "observed", "outcome", "parts", "passing_atol", "passing_rtol", "rule", "sample_measure", "samples"]
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    BLIND_FIELD_NUMBER: _ClassVar[int]
    GUARD_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    OBSERVED_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_ADVISORY: Finding.Outcome
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_MET: Finding.Outcome
    OUTCOME_NOT_APPLICABLE: Finding.Outcome
    OUTCOME_UNSPECIFIED: Finding.Outcome
    OUTCOME_VIOLATED: Finding.Outcome
    PARTS_FIELD_NUMBER: _ClassVar[int]
    PASSING_ATOL_FIELD_NUMBER: _ClassVar[int]
    PASSING_RTOL_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_MEASURE_FIELD_NUMBER: _ClassVar[int]
    blind: bool
    guard: bool
    limit: float
    note: str
    observed: float
    outcome: Finding.Outcome
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    passing_atol: float
    passing_rtol: float
    rule: str
    sample_measure: str
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    def __init__(self, rule: _Optional[str] = ..., outcome: _Optional[_Union[Finding.Outcome, str]] = ..., observed: _Optional[float] = ..., limit: _Optional[float] = ..., note: _Optional[str] = ..., samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ..., guard: bool = ..., passing_atol: _Optional[float] = ..., passing_rtol: _Optional[float] = ..., blind: bool = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., sample_measure: _Optional[str] = ...) -> None: ...

class Folder(_message.Message):
    __slots__ = ["files"]
    class File(_message.Message):
        __slots__ = ["name", "size"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        name: bytes
        size: int
        def __init__(self, name: _Optional[bytes] = ..., size: _Optional[int] = ...) -> None: ...
    FILES_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedCompositeFieldContainer[Folder.File]
    def __init__(self, files: _Optional[_Iterable[_Union[Folder.File, _Mapping]]] = ...) -> None: ...

class GetCapabilitiesRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Input(_message.Message):
    __slots__ = ["dtype", "format", "key", "origin", "role", "shape"]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    format: str
    key: str
    origin: str
    role: Role
    shape: Shape
    def __init__(self, role: _Optional[_Union[Role, str]] = ..., origin: _Optional[str] = ..., format: _Optional[str] = ..., key: _Optional[str] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ...) -> None: ...

class InputFile(_message.Message):
    __slots__ = ["name", "sha256"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    sha256: str
    def __init__(self, name: _Optional[bytes] = ..., sha256: _Optional[str] = ...) -> None: ...

class Joining(_message.Message):
    __slots__ = ["fault", "join", "part_count", "wrong_parts"]
    FAULT_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    PART_COUNT_FIELD_NUMBER: _ClassVar[int]
    WRONG_PARTS_FIELD_NUMBER: _ClassVar[int]
    fault: str
    join: str
    part_count: int
    wrong_parts: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, join: _Optional[str] = ..., part_count: _Optional[int] = ..., fault: _Optional[str] = ..., wrong_parts: _Optional[_Iterable[int]] = ...) -> None: ...

class LaneRequest(_message.Message):
    __slots__ = ["last", "messages", "number"]
    LAST_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    last: bool
    messages: _containers.RepeatedScalarFieldContainer[bytes]
    number: int
    def __init__(self, messages: _Optional[_Iterable[bytes]] = ..., number: _Optional[int] = ..., last: bool = ...) -> None: ...

class LaneResponse(_message.Message):
    __slots__ = ["close", "share"]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    close: bool
    share: int
    def __init__(self, share: _Optional[int] = ..., close: bool = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ["actual", "baseline", "criteria", "golden", "golden_scales", "golden_zero_points", "join", "mask", "name", "noise", "part", "scales", "zero_points"]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CRITERIA_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_SCALES_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_ZERO_POINTS_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    ZERO_POINTS_FIELD_NUMBER: _ClassVar[int]
    actual: Tensor
    baseline: Tensor
    criteria: Criteria
    golden: Tensor
    golden_scales: Tensor
    golden_zero_points: Tensor
    join: str
    mask: Tensor
    name: str
    noise: Tensor
    part: str
    scales: Tensor
    zero_points: Tensor
    def __init__(self, name: _Optional[str] = ..., actual: _Optional[_Union[Tensor, _Mapping]] = ..., golden: _Optional[_Union[Tensor, _Mapping]] = ..., baseline: _Optional[_Union[Tensor, _Mapping]] = ..., criteria: _Optional[_Union[Criteria, _Mapping]] = ..., mask: _Optional[_Union[Tensor, _Mapping]] = ..., scales: _Optional[_Union[Tensor, _Mapping]] = ..., zero_points: _Optional[_Union[Tensor, _Mapping]] = ..., golden_scales: _Optional[_Union[Tensor, _Mapping]] = ..., golden_zero_points: _Optional[_Union[Tensor, _Mapping]] = ..., noise: _Optional[_Union[Tensor, _Mapping]] = ..., join: _Optional[str] = ..., part: _Optional[str] = ...) -> None: ...

class OutputCriteria(_message.Message):
    __slots__ = ["criteria", "join", "output"]
    CRITERIA_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    criteria: Criteria
    join: str
    output: str
    def __init__(self, output: _Optional[str] = ..., criteria: _Optional[_Union[Criteria, _Mapping]] = ..., join: _Optional[str] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ["coordinates", "note", "score"]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    coordinates: _containers.RepeatedScalarFieldContainer[int]
    note: str
    score: float
    def __init__(self, coordinates: _Optional[_Iterable[int]] = ..., score: _Optional[float] = ..., note: _Optional[str] = ...) -> None: ...

class PrecisionResult(_message.Message):
    __slots__ = ["actual", "baseline", "crash_log", "criteria", "diagnosis", "dtype", "element_count", "error", "findings", "hidden_count", "infinity_mismatch_count", "inputs", "joining", "mismatch_count", "name", "nan_mismatch_count", "nonfinite_count", "nonfinite_mismatch_count", "output", "pass_ratio", "policy_entry", "shape", "summary", "tokens", "tolerance_used", "verdict"]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CRASH_LOG_FIELD_NUMBER: _ClassVar[int]
    CRITERIA_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSIS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    ELEMENT_COUNT_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_COUNT_FIELD_NUMBER: _ClassVar[int]
    INFINITY_MISMATCH_COUNT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    JOINING_FIELD_NUMBER: _ClassVar[int]
    MISMATCH_COUNT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NAN_MISMATCH_COUNT_FIELD_NUMBER: _ClassVar[int]
    NONFINITE_COUNT_FIELD_NUMBER: _ClassVar[int]
    NONFINITE_MISMATCH_COUNT_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PASS_RATIO_FIELD_NUMBER: _ClassVar[int]
    POLICY_ENTRY_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    TOLERANCE_USED_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    actual: ErrorStats
    baseline: ErrorStats
    crash_log: str
    criteria: Criteria
    diagnosis: Diagnosis
    dtype: str
    element_count: int
    error: str
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    hidden_count: int
    infinity_mismatch_count: int
    inputs: _containers.RepeatedCompositeFieldContainer[Input]
    joining: Joining
    mismatch_count: int
    name: str
    nan_mismatch_count: int
    nonfinite_count: int
    nonfinite_mismatch_count: int
    output: str
    pass_ratio: float
    policy_entry: str
    shape: Shape
    summary: str
    tokens: TokenStats
    tolerance_used: float
    verdict: Verdict
    def __init__(self, output: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., summary: _Optional[str] = ..., criteria: _Optional[_Union[Criteria, _Mapping]] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., dtype: _Optional[str] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., element_count: _Optional[int] = ..., mismatch_count: _Optional[int] = ..., nonfinite_count: _Optional[int] = ..., nonfinite_mismatch_count: _Optional[int] = ..., pass_ratio: _Optional[float] = ..., tolerance_used: _Optional[float] = ..., actual: _Optional[_Union[ErrorStats, _Mapping]] = ..., baseline: _Optional[_Union[ErrorStats, _Mapping]] = ..., diagnosis: _Optional[_Union[Diagnosis, _Mapping]] = ..., inputs: _Optional[_Iterable[_Union[Input, _Mapping]]] = ..., policy_entry: _Optional[str] = ..., error: _Optional[str] = ..., nan_mismatch_count: _Optional[int] = ..., infinity_mismatch_count: _Optional[int] = ..., hidden_count: _Optional[int] = ..., joining: _Optional[_Union[Joining, _Mapping]] = ..., name: _Optional[str] = ..., tokens: _Optional[_Union[TokenStats, _Mapping]] = ..., crash_log: _Optional[str] = ...) -> None: ...

class RecordSearchRequest(_message.Message):
    __slots__ = ["search", "subject"]
    SEARCH_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    search: Search
    subject: Subject
    def __init__(self, subject: _Optional[_Union[Subject, _Mapping]] = ..., search: _Optional[_Union[Search, _Mapping]] = ...) -> None: ...

class RecordSearchResponse(_message.Message):
    __slots__ = ["earlier_replays", "notes", "report_id", "storage"]
    EARLIER_REPLAYS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    STORAGE_FIELD_NUMBER: _ClassVar[int]
    earlier_replays: _containers.RepeatedScalarFieldContainer[str]
    notes: _containers.RepeatedScalarFieldContainer[str]
    report_id: str
    storage: CheckReport.Storage
    def __init__(self, report_id: _Optional[str] = ..., storage: _Optional[_Union[CheckReport.Storage, str]] = ..., notes: _Optional[_Iterable[str]] = ..., earlier_replays: _Optional[_Iterable[str]] = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ["actual", "actual_bits", "baseline", "code", "coordinates", "error", "golden", "golden_bits", "index", "scale"]
    ACTUAL_BITS_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    COORDINATES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_BITS_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    actual: str
    actual_bits: str
    baseline: str
    code: str
    coordinates: _containers.RepeatedScalarFieldContainer[int]
    error: float
    golden: str
    golden_bits: str
    index: int
    scale: str
    def __init__(self, index: _Optional[int] = ..., coordinates: _Optional[_Iterable[int]] = ..., actual: _Optional[str] = ..., golden: _Optional[str] = ..., baseline: _Optional[str] = ..., error: _Optional[float] = ..., actual_bits: _Optional[str] = ..., golden_bits: _Optional[str] = ..., code: _Optional[str] = ..., scale: _Optional[str] = ...) -> None: ...

class Scaling(_message.Message):
    __slots__ = ["block", "global_scale", "layout", "packing"]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    GLOBAL_SCALE_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    PACKING_FIELD_NUMBER: _ClassVar[int]
    block: _containers.RepeatedScalarFieldContainer[int]
    global_scale: float
    layout: str
    packing: str
    def __init__(self, block: _Optional[_Iterable[int]] = ..., layout: _Optional[str] = ..., global_scale: _Optional[float] = ..., packing: _Optional[str] = ...) -> None: ...

class Search(_message.Message):
    __slots__ = ["coverage", "elapsed_seconds", "findings", "last_command", "last_replay", "ordinary_report_id", "outcome", "reason", "revision", "search_id", "seed"]
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Coverage(_message.Message):
        __slots__ = ["complete", "largest_elements", "out_of_time", "shapes", "sharpness", "summary", "trials"]
        COMPLETE_FIELD_NUMBER: _ClassVar[int]
        LARGEST_ELEMENTS_FIELD_NUMBER: _ClassVar[int]
        OUT_OF_TIME_FIELD_NUMBER: _ClassVar[int]
        SHAPES_FIELD_NUMBER: _ClassVar[int]
        SHARPNESS_FIELD_NUMBER: _ClassVar[int]
        SUMMARY_FIELD_NUMBER: _ClassVar[int]
        TRIALS_FIELD_NUMBER: _ClassVar[int]
        complete: bool
        largest_elements: int
        out_of_time: bool
        shapes: int
        sharpness: float
        summary: str
        trials: int
        def __init__(self, trials: _Optional[int] = ..., shapes: _Optional[int] = ..., sharpness: _Optional[float] = ..., largest_elements: _Optional[int] = ..., out_of_time: bool = ..., summary: _Optional[str] = ..., complete: bool = ...) -> None: ...
    class Finding(_message.Message):
        __slots__ = ["command", "condition", "depends_on", "key", "kind", "known", "message", "replay", "report_id"]
        COMMAND_FIELD_NUMBER: _ClassVar[int]
        CONDITION_FIELD_NUMBER: _ClassVar[int]
        DEPENDS_ON_FIELD_NUMBER: _ClassVar[int]
        KEY_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        KNOWN_FIELD_NUMBER: _ClassVar[int]
        MESSAGE_FIELD_NUMBER: _ClassVar[int]
        REPLAY_FIELD_NUMBER: _ClassVar[int]
        REPORT_ID_FIELD_NUMBER: _ClassVar[int]
        command: str
        condition: str
        depends_on: _containers.RepeatedScalarFieldContainer[str]
        key: str
        kind: str
        known: bool
        message: str
        replay: str
        report_id: str
        def __init__(self, kind: _Optional[str] = ..., key: _Optional[str] = ..., condition: _Optional[str] = ..., depends_on: _Optional[_Iterable[str]] = ..., message: _Optional[str] = ..., replay: _Optional[str] = ..., command: _Optional[str] = ..., known: bool = ..., report_id: _Optional[str] = ...) -> None: ...
    COVERAGE_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    LAST_COMMAND_FIELD_NUMBER: _ClassVar[int]
    LAST_REPLAY_FIELD_NUMBER: _ClassVar[int]
    ORDINARY_REPORT_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_ABORTED: Search.Outcome
    OUTCOME_BAD_INPUT: Search.Outcome
    OUTCOME_FAILED: Search.Outcome
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_INCONCLUSIVE: Search.Outcome
    OUTCOME_PASSED: Search.Outcome
    OUTCOME_UNFINISHED: Search.Outcome
    OUTCOME_UNSPECIFIED: Search.Outcome
    REASON_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    SEARCH_ID_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    coverage: Search.Coverage
    elapsed_seconds: float
    findings: _containers.RepeatedCompositeFieldContainer[Search.Finding]
    last_command: str
    last_replay: str
    ordinary_report_id: str
    outcome: Search.Outcome
    reason: str
    revision: int
    search_id: str
    seed: int
    def __init__(self, search_id: _Optional[str] = ..., revision: _Optional[int] = ..., outcome: _Optional[_Union[Search.Outcome, str]] = ..., findings: _Optional[_Iterable[_Union[Search.Finding, _Mapping]]] = ..., coverage: _Optional[_Union[Search.Coverage, _Mapping]] = ..., reason: _Optional[str] = ..., last_replay: _Optional[str] = ..., last_command: _Optional[str] = ..., ordinary_report_id: _Optional[str] = ..., seed: _Optional[int] = ..., elapsed_seconds: _Optional[float] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ["only", "order", "renames", "skip", "unordered"]
    class Rename(_message.Message):
        __slots__ = ["to"]
        FROM_FIELD_NUMBER: _ClassVar[int]
        TO_FIELD_NUMBER: _ClassVar[int]
        to: str
        def __init__(self, to: _Optional[str] = ..., **kwargs) -> None: ...
    ONLY_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    RENAMES_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    UNORDERED_FIELD_NUMBER: _ClassVar[int]
    only: _containers.RepeatedScalarFieldContainer[str]
    order: _containers.RepeatedScalarFieldContainer[str]
    renames: _containers.RepeatedCompositeFieldContainer[Selection.Rename]
    skip: _containers.RepeatedScalarFieldContainer[str]
    unordered: bool
    def __init__(self, only: _Optional[_Iterable[str]] = ..., skip: _Optional[_Iterable[str]] = ..., renames: _Optional[_Iterable[_Union[Selection.Rename, _Mapping]]] = ..., order: _Optional[_Iterable[str]] = ..., unordered: bool = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ["dims"]
    DIMS_FIELD_NUMBER: _ClassVar[int]
    dims: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dims: _Optional[_Iterable[int]] = ...) -> None: ...

class Subject(_message.Message):
    __slots__ = ["branch", "build", "build_order", "case_name", "device", "found_by_search", "host", "labels", "op", "op_params", "project", "run_id", "search_id"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BRANCH_FIELD_NUMBER: _ClassVar[int]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    BUILD_ORDER_FIELD_NUMBER: _ClassVar[int]
    CASE_NAME_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    FOUND_BY_SEARCH_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    OP_PARAMS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEARCH_ID_FIELD_NUMBER: _ClassVar[int]
    branch: str
    build: str
    build_order: int
    case_name: str
    device: str
    found_by_search: bool
    host: str
    labels: _containers.ScalarMap[str, str]
    op: str
    op_params: str
    project: str
    run_id: str
    search_id: str
    def __init__(self, op: _Optional[str] = ..., device: _Optional[str] = ..., case_name: _Optional[str] = ..., build: _Optional[str] = ..., op_params: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., project: _Optional[str] = ..., branch: _Optional[str] = ..., run_id: _Optional[str] = ..., host: _Optional[str] = ..., build_order: _Optional[int] = ..., found_by_search: bool = ..., search_id: _Optional[str] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["absent", "data", "dtype", "file_id", "folder", "format", "key", "origin", "path", "scaling", "sha256", "shape", "streamed_bytes", "unavailable", "values"]
    ABSENT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    FILE_ID_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    SCALING_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STREAMED_BYTES_FIELD_NUMBER: _ClassVar[int]
    UNAVAILABLE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    absent: bool
    data: bytes
    dtype: str
    file_id: str
    folder: Folder
    format: str
    key: str
    origin: str
    path: str
    scaling: Scaling
    sha256: str
    shape: Shape
    streamed_bytes: int
    unavailable: str
    values: Values
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ..., data: _Optional[bytes] = ..., values: _Optional[_Union[Values, _Mapping]] = ..., path: _Optional[str] = ..., streamed_bytes: _Optional[int] = ..., unavailable: _Optional[str] = ..., absent: bool = ..., sha256: _Optional[str] = ..., format: _Optional[str] = ..., key: _Optional[str] = ..., origin: _Optional[str] = ..., file_id: _Optional[str] = ..., scaling: _Optional[_Union[Scaling, _Mapping]] = ..., folder: _Optional[_Union[Folder, _Mapping]] = ...) -> None: ...

class TokenStats(_message.Message):
    __slots__ = ["k3", "mean_ratio", "sequence_ratio"]
    K3_FIELD_NUMBER: _ClassVar[int]
    MEAN_RATIO_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_RATIO_FIELD_NUMBER: _ClassVar[int]
    k3: float
    mean_ratio: float
    sequence_ratio: float
    def __init__(self, mean_ratio: _Optional[float] = ..., sequence_ratio: _Optional[float] = ..., k3: _Optional[float] = ...) -> None: ...

class Values(_message.Message):
    __slots__ = ["values"]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...

class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
