from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DownloadGoldenRequest(_message.Message):
    __slots__ = ["sha256"]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    sha256: str
    def __init__(self, sha256: _Optional[str] = ...) -> None: ...

class DownloadGoldenResponse(_message.Message):
    __slots__ = ["data"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class FindMissingGoldensRequest(_message.Message):
    __slots__ = ["digests"]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    digests: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, digests: _Optional[_Iterable[str]] = ...) -> None: ...

class FindMissingGoldensResponse(_message.Message):
    __slots__ = ["digests"]
    DIGESTS_FIELD_NUMBER: _ClassVar[int]
    digests: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, digests: _Optional[_Iterable[str]] = ...) -> None: ...

class UploadGoldenRequest(_message.Message):
    __slots__ = ["data", "header", "on_lanes"]
    class Header(_message.Message):
        __slots__ = ["sha256", "size"]
        SHA256_FIELD_NUMBER: _ClassVar[int]
        SIZE_FIELD_NUMBER: _ClassVar[int]
        sha256: str
        size: int
        def __init__(self, sha256: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    ON_LANES_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    header: UploadGoldenRequest.Header
    on_lanes: bool
    def __init__(self, header: _Optional[_Union[UploadGoldenRequest.Header, _Mapping]] = ..., data: _Optional[bytes] = ..., on_lanes: bool = ...) -> None: ...

class UploadGoldenResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...
