"""A report as text. It matches client/cpp/report.cc, and a test compares the two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .v1 import precision_pb2 as api

_OFFENDERS_PER_RULE = 3
_MAP_ROWS = 16
_DETAILED_FAILURES = 3
_LISTED_PASSES = 20
_VERDICTS = {api.VERDICT_PASS: "PASS", api.VERDICT_FAIL: "FAIL", api.VERDICT_ERROR: "ERROR"}
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))} | {
    0x0A: "\\n",
    0xFFFE: "\ufffd",
    0xFFFF: "\ufffd",
}


def printable(text: str) -> str:
    """One harmless line for a terminal."""
    return text.translate(_ESCAPES)


def report_text(report: api.CheckReport) -> str:
    subject = report.subject
    parts = (subject.project, subject.op, subject.case_name, subject.device)
    lines = [" / ".join(filter(None, parts))] if any(parts) else []
    if not report.results:
        lines.append(f"{_verdict(report)} {report.error}")
    elif len(report.results) == 1:
        lines += _result(report.results[0])
    else:
        lines += _several(report)
    lines += [f"note: {note}" for note in report.notes]
    return "".join(printable(line) + "\n" for line in lines)


def _verdict(judged: api.CheckReport | api.PrecisionResult) -> str:
    return _VERDICTS.get(judged.verdict, "NO ANSWER")


def _brief(value: float) -> str:
    return f"{value:.0f}" if abs(value) < 1e15 and value.is_integer() else f"{value:.4g}"


def _bracketed(items: Iterable[object]) -> str:
    return "[" + ", ".join(map(str, items)) + "]"


def _type(result: api.PrecisionResult) -> str:
    return f"{result.dtype} {_bracketed(result.shape.dims)}" if result.dtype else ""


def _table(rows: list[list[str]]) -> Iterator[str]:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        yield ("  " + "  ".join(map(str.ljust, row, widths))).rstrip(" ")


def _having(result: api.PrecisionResult, outcome: int) -> list[api.Finding]:
    return [finding for finding in result.findings if finding.outcome == outcome]


def _findings(result: api.PrecisionResult, outcome: int, label: str) -> Iterator[str]:
    for finding in _having(result, outcome):
        line = f"  {label}: {finding.rule}"
        if finding.HasField("observed") and finding.HasField("limit"):
            line += f" = {_brief(finding.observed)}, limit {_brief(finding.limit)}"
        yield line
        if finding.note:
            yield f"    {finding.note}"


def _errors(label: str, stats: api.ErrorStats) -> Iterator[str]:
    if stats.HasField("rmse"):
        rel = f", max rel {_brief(stats.max_rel_error)}" if stats.HasField("max_rel_error") else ""
        yield f"  {label}: max abs {_brief(stats.max_abs_error)}{rel}, rmse {_brief(stats.rmse)}"


def _elements(result: api.PrecisionResult) -> Iterator[str]:
    stats = result.actual
    worst = (("worst absolute", stats.worst_abs), ("worst relative", stats.worst_rel))
    listed = [(why, sample) for why, sample in worst if sample.error > 0]
    for finding in _having(result, api.Finding.OUTCOME_VIOLATED):
        for place, sample in enumerate(finding.samples[:_OFFENDERS_PER_RULE]):
            listed.append(("" if place else f"first {finding.rule}", sample))
    baseline = "baseline" if result.HasField("baseline") else ""
    rows = [["", "element", "actual", "golden", "error", baseline]]
    for why, one in listed:
        error = _brief(one.error) if one.error > 0 else ""
        rows.append([why, _bracketed(one.coordinates), one.actual, one.golden, error, one.baseline])
    if listed:
        yield from _table(rows)


def _heat_map(heat: api.Diagnosis.HeatMap) -> Iterator[str]:
    if len(heat.counts) < 2 or len(heat.counts) != heat.rows * heat.columns:
        return
    merged = -(-heat.rows // _MAP_ROWS)
    band = merged * heat.columns
    rows = [
        [
            sum(heat.counts[top + column : top + band : heat.columns])
            for column in range(heat.columns)
        ]
        for top in range(0, len(heat.counts), band)
    ]
    most = max(1, *map(max, rows))
    height = merged * heat.cell_height
    down = f"axis {heat.row_axis} down, " if heat.HasField("row_axis") else ""
    yield (
        f"    {down}axis {heat.column_axis} across; a character is {height} x {heat.cell_width} "
        f"elements, from . (none) to # ({most})"
    )
    margin = len(str((len(rows) - 1) * height))
    for place, row in enumerate(rows):
        marks = "".join(".:+#"[-(-3 * count // most)] for count in row)
        yield f"    {place * height:>{margin}} {marks}"


def _result(result: api.PrecisionResult) -> Iterator[str]:
    tensor = f" ({_type(result)})" if result.dtype else ""
    yield f"{_verdict(result)} {result.output}{tensor}: {result.summary}"
    if result.policy_entry:
        yield f"  policy entry: {result.policy_entry}"
    yield from _findings(result, api.Finding.OUTCOME_VIOLATED, "broken")
    diagnosis = result.diagnosis
    for cause in diagnosis.causes:
        yield f"  likely cause: {cause.kind}"
        yield f"    {cause.evidence}"
    yield from _findings(result, api.Finding.OUTCOME_ADVISORY, "note")
    yield from _errors("errors", result.actual)
    yield from _errors("baseline errors", result.baseline)
    if result.verdict == api.VERDICT_PASS:
        return
    yield from _elements(result)
    if diagnosis.HasField("bounding_box"):
        box = diagnosis.bounding_box
        ranges = _bracketed(f"{begin}:{end}" for begin, end in zip(box.begin, box.end))
        yield f"  where: {diagnosis.mismatch_count} within {ranges}"
        if diagnosis.mismatch_count > 1:
            yield from _heat_map(diagnosis.heat_map)


def _several(report: api.CheckReport) -> Iterator[str]:
    results = sorted(
        report.results, key=lambda one: (one.verdict == api.VERDICT_PASS, -one.tolerance_used)
    )
    failures = sum(one.verdict != api.VERDICT_PASS for one in results)
    rows = [["", "output", "tensor", "summary"]]
    for place, result in enumerate(results):
        notes = ", ".join(one.rule for one in _having(result, api.Finding.OUTCOME_ADVISORY))
        if notes or place < failures + _LISTED_PASSES:
            summary = result.summary + (f" (note: {notes})" if notes else "")
            rows.append([_verdict(result), result.output, _type(result), summary])
    yield f"{_verdict(report)} {failures} of {len(results)} outputs failed"
    yield from _table(rows)
    if hidden := len(results) - (len(rows) - 1):
        yield f"  and {hidden} more passes"
    for result in results[: min(failures, _DETAILED_FAILURES)]:
        yield ""
        yield from _result(result)
