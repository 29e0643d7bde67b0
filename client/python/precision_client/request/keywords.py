"""The keywords of Client.check, with their types and defaults."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex, TypeVar, cast

from ..report import Report

_Function = TypeVar("_Function", bound=Callable[..., Report])


def check(
    self: Any,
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
    crashed: str | bytes | None = None,
    inputs: Iterable[str | os.PathLike[str]] = (),
    search_id: str = "",
    verdict_only: bool = False,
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
    have under roundoff. The server keeps no trace of a check that is not `recorded`, and
    counts one with a `search_id` only through the record of that search. With
    `verdict_only`, a report that passes with no warning may have no results, which is quicker.

    With `join`, a list is the parts of one output, such as shards or decoding steps. They are
    laid end to end along that axis, or added if it is "sum".

    `crashed` is the log of a kernel that crashed, hung or raised, and makes the check fail with
    its end. `actual` is then not looked at, and `golden` may be None. `inputs` are the paths of
    the files that the kernel read, which `keep_failures` keeps with the tensors.
    """
    raise NotImplementedError("this is only a signature")


DEFAULTS: Mapping[str, Any] = check.__kwdefaults__ or {}


def declared_as(declaration: _Function) -> Callable[[Callable[..., Report]], _Function]:
    """Shows the declaration to readers and type checkers, for a function that takes **keywords.

    To bind so many parameters would take a good part of a small check's time.
    """
    shown = ("__doc__", "__annotations__")
    return lambda function: cast(_Function, functools.wraps(declaration, shown)(function))


def in_keywords(message: str) -> str:
    """The engine's advice names the CLI's flags. This spells them as the keywords of `check`."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name not in DEFAULTS and name != "baseline":
            return flag[0]
        return f'{name}="{flag[2]}"' if flag[2] else f"{name}="

    return re.sub(r"(?<=[ (])--([a-z-]+)(?: (raw|128x4\w*)(?=\)))?", keyword, message)
