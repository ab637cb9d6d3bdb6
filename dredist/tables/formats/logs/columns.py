"""A log's records as a table: ``time``, ``level``, ``message``, ``template``, and whatever else they carry."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs import syslog
from dredist.tables.formats.logs.cutting import TIME, Calendar, Lines, between, times_in
from dredist.tables.formats.logs.headers import Style
from dredist.tables.formats.logs.values import NO_IDS, Columns, Messages, trace_columns
from dredist.tables.formats.text.access import ACCESS_KINDS
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.strings import Strings, loosely_typed
from dredist.tables.templates.forms import FORM_COLUMN, FORM_KIND
from dredist.tables.values import as_text
from dredist.tables.values.cells import blanked

ALWAYS = ("time", "level", "message", FORM_COLUMN)
_FROM_HEADER = ("host", "program", "pid", "thread", "type", "serial", "message_id", "uptime")
OWN_COLUMNS = (*ALWAYS, *_FROM_HEADER, "ip", "user")
_IDS = ("trace_id", "span_id")
_KINDS = {
    "level": b"category", "message": b"message", FORM_COLUMN: FORM_KIND, "log": b"message", "ip": b"ip",
    "user": b"category", **dict.fromkeys(("pid", "thread", "serial", "uptime"), b"identifier"),
}  # fmt: skip
_ALWAYS_TEXT = frozenset({*ALWAYS, "host", "program", "ip", "user", "log"})
# What structured lines call the three parts that every log has.
SYNONYMS = {
    "time": ("time", "ts", "timestamp", "@timestamp", "t", "datetime", "asctime"),
    "level": ("level", "lvl", "severity", "levelname", "loglevel", "log.level"),
    "message": ("message", "msg"),
}
# Keys whose values are copied to a column with the usual name.
_ALIASES = {
    "service": re.compile(
        r"(?i)(?:dd\.|resource\.|attrs\.com\.docker\.(?:compose|swarm)\.)?service(?:[._]?name)?"
    ),
    "trace_id": re.compile(r"(?i)(?:dd\.|otel)?trace[._-]?id"),
    "span_id": re.compile(r"(?i)(?:dd\.|otel)?span[._-]?id"),
}
_LEADING_IDS = (
    r"^(?i:trace[_-]?id[:=] ?(?:[0-9a-f-]{16,36})?(?:,? *span[_-]?id[:=] ?(?:[0-9a-f]{16})?)?)(?: +|$)"
)


def header_columns(records: Lines, calendar: Calendar, style: Style) -> Columns:
    present = {name for header in records.used_headers() for name in header.spans}
    columns = {"time": records.times(calendar), "level": records.part("level"), "message": records.messages()}
    columns[FORM_COLUMN] = pa.nulls(len(records.starts))
    columns |= {name: records.part(name) for name in (*_FROM_HEADER, *_ALIASES) if name in present}
    if "priority" in present:
        columns["level"] = pc.coalesce(columns["level"], syslog.severities(records.part("priority")))
    if "data" in present:
        _add(columns, syslog.take_structured_data(columns, records.where(lambda _, h: "data" in h.spans)))
    if style.reading_version > 2 and style.family == "syslog":
        columns["message"] = syslog.unescaped(columns["message"])
    elif "priority" in present:
        columns["message"] = pc.utf8_ltrim(columns["message"], "\ufeff")
    return columns


def log_table(columns: Columns, wrapped: Columns, style: Style, calendar: Calendar) -> pa.Table:
    """``wrapped`` is what a runtime or an exporter wrote around the records. Its time is believed first."""
    is_current = style.reading_version > 2
    if "time" in wrapped:
        columns["time"] = pc.coalesce(wrapped.pop("time"), columns["time"])
    ids = _take_leading_ids(columns) if is_current and style.family != "pairs" else {}
    message = columns["message"]
    whole = Messages(message, style)
    pairs, objects, requests = whole.pairs(), whole.objects(), whole.requests()
    if is_current and ("auid" in pairs or "serial" in columns):
        pairs = syslog.without_audit_hex(pairs, message)
    _promote(columns, objects, calendar)
    if style.family == "pairs":
        _promote(columns, pairs, calendar)
    if requests:
        _promote_request(columns, requests)
    said = whole if columns["message"] is message else Messages(columns["message"], style._replace(family=""))
    columns[FORM_COLUMN] = said.forms
    for name in [name for name in wrapped if name in ("level", "host", "program", "pid")]:
        own = columns.pop(name, None)
        columns[name] = pc.coalesce(*([] if own is None else [own]), as_text(wrapped.pop(name)))
    if columns["level"].null_count:
        columns["level"] = pc.coalesce(columns["level"], said.levels())
    _add(columns, wrapped)
    _fill(columns, "user", whole.actors())
    for found in (requests, objects, pairs, said.measures()):
        _add(columns, found)
    for name, values in said.quoted_requests().items():
        if name in requests or name not in columns:
            _fill(columns, name, values)
            requests[name] = values
    if "exception" not in columns:
        _fill(columns, "exception", said.exceptions())
    _fill(columns, "ip", whole.addresses())
    _fill(columns, "user", whole.users())
    if said is not whole:
        _fill(columns, "user", said.users())
    own_kinds = _add_usual_names(columns, ids, said) if is_current else {}
    first = (name for name in ("service", "host", "program", "ip", "user") if name in columns)
    names = dict.fromkeys([*ALWAYS, *first, *columns])
    fields = [
        own_kinds.get(name) or _field(name, columns[name], is_request=name in requests) for name in names
    ]
    return pa.table([columns[name] for name in names], schema=pa.schema(fields))


def _take_leading_ids(columns: Columns) -> Columns:
    """Ids that stand before the message's first word belong to the header."""
    messages = columns["message"]
    text = Strings.of(messages)
    starts = text.bounds[:-1][np.diff(text.bounds) > 0]
    if not (text.data[starts] | 32 == ord("t")).any():
        return {}
    (ids,) = pc.extract_regex(messages, f"(?P<ids>{_LEADING_IDS})").flatten()
    if ids.null_count == len(ids):
        return {}
    lengths = pc.binary_length(ids).fill_null(0).to_numpy()
    columns["message"] = between(text.data, text.bounds[:-1] + lengths, text.bounds[1:]).to_arrow()
    return trace_columns(ids)


def _add_usual_names(columns: Columns, ids: Columns, said: Messages) -> dict[str, pa.Field]:
    """Fill ``service``, ``trace_id`` and ``span_id`` from whatever the lines call them. All of these are text."""
    fields = {}
    for name, alias in _ALIASES.items():
        keys = [key for key in columns if alias.fullmatch(key) and not pa.types.is_nested(columns[key].type)]
        found = [as_text(columns[key]) for key in keys]
        if name == "trace_id" and not found:
            ids = {**said.trace_ids(), **ids}
        found += [ids[name]] if name in ids else []
        if not found:
            continue
        columns.pop(next((key for key in keys if key.lower() == name), ""), None)
        columns[name] = blanked(pc.coalesce(*found), NO_IDS)
        metadata = {VERBATIM: b"", KIND: b"identifier" if name in _IDS else b"category"}
        for key in (key for key in [*keys, name] if key in columns):
            columns[key] = as_text(columns[key])
            fields[key] = pa.field(key, pa.string(), metadata=metadata)
    return fields


def _promote(columns: Columns, found: Columns, calendar: Calendar) -> None:
    """Move a structured line's own time, level and message from ``found`` to their usual columns."""
    if "date" in found and "time" in found and found["date"].type == found["time"].type == pa.string():
        joined = pc.binary_join_element_wise(found["date"], found["time"], " ")
        if times_in(joined, calendar).null_count < times_in(found["time"], calendar).null_count:
            found["time"] = joined
    for name, synonyms in SYNONYMS.items():
        for key in [
            key for key in found if key.lower() in synonyms and not pa.types.is_nested(found[key].type)
        ]:
            values = times_in(found[key], calendar) if name == "time" else found[key].cast(pa.string())
            if values.null_count < len(values):
                columns[name] = pc.coalesce(values, columns[name])
                del found[key]


def _promote_request(columns: Columns, requests: Columns) -> None:
    """An access-log line knows its year and zone, and its message is its request."""
    if "time" in requests:
        columns["time"] = pc.coalesce(requests.pop("time").cast(TIME), columns["time"])
    if "path" in requests:
        request = pc.binary_join_element_wise(requests.get("method", ""), requests["path"], " ")
        columns["message"] = pc.coalesce(request, requests["path"], columns["message"])


def _add(columns: Columns, found: Columns) -> None:
    """A key that has the name of one of the header's columns is kept apart from it."""
    for key, column in found.items():
        if key.lower() in ("ip", "user") and not pa.types.is_nested(column.type):
            _fill(columns, key.lower(), column.cast(pa.string()))
        else:
            is_taken = key in columns or (key.lower() in columns and key.lower() in OWN_COLUMNS)
            columns.setdefault(f"message.{key}" if is_taken else key, column)


def _fill(columns: Columns, name: str, values: pa.Array | None) -> None:
    if values is not None and values.null_count < len(values):
        columns[name] = pc.coalesce(columns[name], values) if name in columns else values


def _field(name: str, column: pa.Array, *, is_request: bool) -> pa.Field:
    kind = _KINDS.get(name) or (ACCESS_KINDS.get(name) if is_request else None)
    # What stands in brackets may be a logger's name. Threads are numbered.
    if (
        name == "thread"
        and not pc.any(pc.match_substring_regex(column[:500].cast(pa.string()), r"\d")).as_py()
    ):
        kind = None
    about = (
        pa.field(name, column.type, metadata={VERBATIM: b""})
        if name in _ALWAYS_TEXT
        else loosely_typed(name, column)
    )
    return about.with_metadata({**(about.metadata or {}), **({KIND: kind} if kind else {})})
