"""A log's records as a table: ``time``, ``level``, ``message``, ``template``, and whatever else they carry."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.cutting import TIME, Calendar, Lines
from dredist.tables.formats.logs.headers import Style
from dredist.tables.formats.logs.values import Columns, Messages, pair_columns
from dredist.tables.formats.text.access import ACCESS_KINDS
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.strings import Strings, loosely_typed
from dredist.tables.templates.forms import FORM_COLUMN, FORM_KIND, masked

ALWAYS = ("time", "level", "message", FORM_COLUMN)
_FROM_HEADER = ("host", "program", "pid", "thread", "type", "serial", "message_id", "uptime")
OWN_COLUMNS = (*ALWAYS, *_FROM_HEADER, "ip", "user")
_KINDS = {
    "level": b"category", "message": b"message", FORM_COLUMN: FORM_KIND, "pid": b"identifier", "log": b"message",
    "thread": b"identifier", "serial": b"identifier", "uptime": b"identifier", "ip": b"ip", "user": b"category",
}  # fmt: skip
_ALWAYS_TEXT = frozenset({*ALWAYS, "host", "program", "ip", "user", "log"})
# What structured lines call the three parts that every log has.
SYNONYMS = {
    "time": ("time", "ts", "timestamp", "@timestamp", "t", "datetime", "asctime"),
    "level": ("level", "lvl", "severity", "levelname", "loglevel", "log.level"),
    "message": ("message", "msg"),
}
_SEVERITIES = pa.array(["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"])
_STRUCTURED_DATA = r'^(?:\[[^\] ]+(?: [^=\] ]+="(?:[^"\\]|\\.)*")*\])+ ?'


def log_table(records: Lines, wrapped: Columns, style: Style, calendar: Calendar) -> pa.Table:
    """``wrapped`` is what a container's runtime wrote around the records. Its time is believed first."""
    columns = _header_columns(records, calendar)
    if "time" in wrapped:
        columns["time"] = pc.coalesce(times_in(wrapped["time"], calendar), columns["time"])
    carried: Columns = {}
    if any("priority" in header.spans for header in records.headers):
        carried = _take_structured_data(columns)
    forms = masked(columns["message"])
    whole = Messages(columns["message"], forms)
    pairs, objects, requests = whole.pairs(), whole.objects(), whole.requests()
    message = columns["message"]
    _promote(columns, objects, calendar)
    if style.family == "pairs":
        _promote(columns, pairs, calendar)
    if requests:
        _promote_request(columns, requests)
    said = (
        whole
        if columns["message"] is message
        else Messages(columns["message"], forms := masked(columns["message"]))
    )
    columns |= {FORM_COLUMN: forms.dictionary_decode(), "level": pc.coalesce(columns["level"], said.levels())}
    _add(columns, {name: column for name, column in wrapped.items() if name != "time"})
    _fill(columns, "user", whole.actors())
    for found in (carried, requests, objects, pairs, said.measures()):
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
    names = dict.fromkeys(
        [*ALWAYS, *(name for name in ("host", "program", "ip", "user") if name in columns), *columns]
    )
    fields = [_field(name, columns[name], is_request=name in requests) for name in names]
    return pa.table([columns[name] for name in names], schema=pa.schema(fields))


def _header_columns(records: Lines, calendar: Calendar) -> Columns:
    present = {name for header in records.used_headers() for name in header.spans}
    columns = {"time": records.times(calendar), "level": records.part("level"), "message": records.messages()}
    if "priority" in present:
        severities = pc.bit_wise_and(records.part("priority").cast(pa.int64()), 7)
        columns["level"] = pc.coalesce(columns["level"], _SEVERITIES.take(severities))
    return columns | {name: records.part(name) for name in _FROM_HEADER if name in present}


def _take_structured_data(columns: Columns) -> Columns:
    """RFC 5424 puts ``[id key="value"]`` before the message, and may start the message with a byte-order mark."""
    pattern = rf"(?P<data>{_STRUCTURED_DATA})"
    data = pc.extract_regex(columns["message"], pattern).flatten()[0].fill_null("")
    has_pairs = pc.match_substring(data, '="')
    rest = pc.replace_substring_regex(columns["message"], _STRUCTURED_DATA, "")
    columns["message"] = pc.utf8_ltrim(pc.if_else(has_pairs, rest, columns["message"]), "\ufeff")
    return pair_columns(data) if has_pairs.true_count else {}


def times_in(column: pa.Array, calendar: Calendar) -> pa.TimestampArray:
    """The times in values that hold nothing else."""
    if pa.types.is_floating(column.type):
        column = pc.round(pc.multiply(column, 1e6)).cast(pa.int64(), safe=False)
    text = Strings.of(column.cast(pa.string()).fill_null(""))
    return Lines.parse(text, Style(doubtful="epoch", has_level=False)).times(calendar)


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
