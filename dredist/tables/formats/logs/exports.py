"""Records that journald, OpenTelemetry and MySQL export, as messages with columns."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.cutting import times_in
from dredist.tables.formats.logs.syslog import severities
from dredist.tables.formats.logs.values import Columns, pair_columns
from dredist.tables.formats.text.jsonl import object_columns
from dredist.tables.strings import Strings, as_mask, rewritten
from dredist.tables.values import as_text
from dredist.tables.values.cells import blanked
from dredist.types import Integers

_JOURNAL_FIELDS = {
    "host": ("_HOSTNAME",), "program": ("SYSLOG_IDENTIFIER", "_COMM"), "pid": ("_PID", "SYSLOG_PID"),
    "service": ("CONTAINER_NAME", "_SYSTEMD_UNIT"),
}  # fmt: skip
_OTLP_LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
_MYSQL_HEADER = r"(?m)^(?:# .*|SET timestamp=\d+;|use \S+;)\r?\n?"
_MYSQL_BANNER = r"^(?:\S+, Version: |Tcp port: |Time +Id +Command)"
_MYSQL_CLIENT = r"# User@Host: (?P<user>[^\[ ]*)\[[^\]]*\] @ +(?P<client>[^\[ ]*) ?\[(?P<ip>[^\]]*)\]"
_MALFORMED = (ValueError, TypeError, AttributeError, KeyError, RecursionError)


def journal_entries(lines: pa.StringArray) -> tuple[pa.StringArray, Columns]:
    """The output of ``journalctl -o json``. Its cursors and clocks differ on every line, and are left out."""
    has_lists = as_mask(pc.match_substring_regex(lines, r'" ?: ?\['))
    found = {
        name: as_text(c) for name, c in object_columns(rewritten(lines, has_lists, _without_lists)).items()
    }
    nothing = pa.nulls(len(lines), pa.string())
    columns = {"time": times_in(found.get("__REALTIME_TIMESTAMP", nothing))}
    priorities = found.get("PRIORITY", nothing)
    columns["level"] = severities(
        pc.if_else(pc.match_substring_regex(priorities, "^[0-7]$"), priorities, None)
    )
    for name, keys in _JOURNAL_FIELDS.items():
        if known := [found.pop(key) for key in keys if key in found]:
            columns[name] = pc.replace_substring_regex(pc.coalesce(*known), r"\.service$", "")
    messages = pc.coalesce(found.pop("MESSAGE", nothing), pc.if_else(columns["time"].is_valid(), "", lines))
    is_kept = lambda name: not name.startswith("__") and not name.endswith(("_TIMESTAMP", "PRIORITY"))  # noqa: E731
    return messages, columns | {name: column for name, column in found.items() if is_kept(name)}


def _without_lists(line: str) -> str:
    """A value that is not printable text is a list of bytes, and a field that is repeated is a list of values."""

    def text(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        if all(isinstance(item, int) for item in value):
            return bytes(value).decode(errors="replace")
        return "\n".join(text(item) or "" for item in value)

    try:
        return json.dumps({key: text(value) for key, value in json.loads(line).items()})
    except _MALFORMED:
        return line


def otlp_records(lines: pa.StringArray) -> tuple[pa.StringArray, Integers]:
    """Each log record of each batch as a flat JSON object, and its line. Any other line is one record's message."""
    records: list[str] = []
    counts = []
    for line in lines.to_pylist():
        try:
            found = [json.dumps(record) for record in _flat_records(json.loads(line))] if line.strip() else []
        except _MALFORMED:
            found = [json.dumps({"message": line})]
        records += found
        counts.append(len(found))
    return pa.array(records, pa.string()), np.repeat(np.arange(len(counts)), counts)


def _flat_records(batch: Any) -> Iterator[dict[str, Any]]:
    for resource in batch["resourceLogs"] if batch else ():
        shared = _attributes(resource.get("resource", {}).get("attributes"))
        shared |= {"service": shared.pop("service.name", None), "host": shared.pop("host.name", None)}
        for scope in resource.get("scopeLogs", ()):
            for record in scope.get("logRecords", ()):
                body, number = _any_value(record.get("body")), record.get("severityNumber")
                if isinstance(number, int):
                    number = _OTLP_LEVELS[(number - 1) // 4] if 0 < number <= 24 else None
                own = {
                    "time": str(int(record.get("timeUnixNano", 0)) or record.get("observedTimeUnixNano", "")),
                    "level": record.get("severityText") or (number and number.removeprefix("SEVERITY_NUMBER_")),
                    "message": body if isinstance(body, str | None) else json.dumps(body),
                    "program": scope.get("scope", {}).get("name"),
                    "trace_id": record.get("traceId"), "span_id": record.get("spanId"),
                    "event": record.get("eventName"),
                }  # fmt: skip
                every = shared | _attributes(record.get("attributes"))
                every |= {key: value for key, value in own.items() if value}
                yield {key: value for key, value in every.items() if value is not None}


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _any_value(pair.get("value")) for pair in pairs or ()}


def _any_value(holder: Any) -> Any:
    if not holder:
        return None
    ((kind, value),) = holder.items()
    if kind == "arrayValue":
        return [_any_value(item) for item in value.get("values", ())]
    if kind == "kvlistValue":
        return _attributes(value.get("values"))
    return int(value) if kind == "intValue" else value


def mysql_entries(lines: pa.StringArray) -> tuple[pa.StringArray, Columns, Integers, Integers]:
    """The slow log's queries, with their first and last lines. The server's start-up banner makes no row."""
    is_time, is_client = (as_mask(pc.starts_with(lines, start)) for start in ("# Time: ", "# User@Host: "))
    is_banner = as_mask(pc.match_substring_regex(lines, _MYSQL_BANNER))
    opens = is_time | is_banner | (is_client & ~np.append(False, is_time[:-1]))
    firsts = np.union1d([0], np.flatnonzero(opens))
    text, stops = Strings.of(lines), np.append(firsts[1:], len(lines))
    is_kept = ~is_banner[firsts]
    entries = Strings(text.data, text.bounds[np.append(firsts, len(lines))]).to_arrow().filter(is_kept)

    def cut(pattern: str) -> list[pa.StringArray]:
        return [blanked(group, [""]) for group in pc.extract_regex(entries, pattern).flatten()]

    times = [times_in(cut(pattern)[0]) for pattern in (r"^# Time: (?P<t>.*)", r"\nSET timestamp=(?P<t>\d+)")]
    columns = {
        "time": pc.coalesce(*times),
        **dict(zip(("user", "client", "ip"), cut(_MYSQL_CLIENT), strict=True)),
    }
    (measures,) = cut(r"(?m)^# (?P<measures>Query_time: .*)")
    columns |= pair_columns(pc.replace_substring_regex(measures, ": +", "=").fill_null(""), folds=False)
    queries = pc.replace_substring_regex(entries, _MYSQL_HEADER, "")
    return pc.replace_substring_regex(queries, r"\s+", " "), columns, firsts[is_kept], stops[is_kept] - 1
