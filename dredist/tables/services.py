"""The column ``service`` of a folder of logs, from the names of its files or folders."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from dredist.tables.formats.logs.columns import SYNONYMS
from dredist.tables.formats.text.piece import SERVICE, TextPiece
from dredist.tables.names import find_name
from dredist.tables.schema import KIND
from dredist.tables.table import Part, Table
from dredist.tables.templates.forms import is_raw_log

_FIELD = pa.field(SERVICE, pa.string(), metadata={KIND: b"category"})
_KUBERNETES = re.compile(r"[^_]+_[^_]+_(?P<container>.+)-[0-9a-f]{64}\.log")
_DOCKER = re.compile(r"(?P<container>[0-9a-f]{12})[0-9a-f]{52}(?:-json\.log.*)?")
_ENDING = re.compile(
    r"(?i)(?:\.(?:log|txt|out|err|jsonl?|ndjson|gz|bz2|xz|zst|old|bak|\d[\dT_:-]*)|[-_]\d+)+$"
)
# Words that tell when a file was written or which piece it is.
_PASSING = re.compile(
    r"(?i)(?:^|[-_. ])(?:\d[\dTZ:]*|[0-9a-f]*\d[0-9a-f]{7,}"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?|today|yesterday|old|new|current|latest|previous|part|archived?)(?=$|[-_. ])"
)
_GENERIC = re.compile(
    r"(?i)(?:^|[-_.])(?:logs?|app|application|server|errors?|(?:std)?(?:out|err)|output|access)$"
)


def service_names(paths: Sequence[str]) -> dict[str, str]:
    """Each file's own name without dates and rotation, or its folder's where that says more."""
    root = posixpath.dirname(posixpath.commonprefix(list(paths)))
    choices = {path: list(_candidates(path[len(root) :].strip("/").split("/"))) or ["log"] for path in paths}
    for depth in range(max(map(len, choices.values()))):
        names = {path: own[min(depth, len(own) - 1)] for path, own in choices.items()}
        if len({re.sub(r"\d", "", name) for name in names.values()}) > 1:
            return names
    return dict.fromkeys(paths, choices[paths[0]][0])


def _candidates(parts: list[str]) -> Iterator[str]:
    generic = []
    for part in (part for part in reversed(parts) if "=" not in part):
        if found := _KUBERNETES.fullmatch(part) or _DOCKER.fullmatch(part):
            yield found["container"]
            continue
        name = _PASSING.sub("", _ENDING.sub("", part)).strip("-_. ")
        if _GENERIC.sub("", name):
            yield name if name.endswith(("app", "server")) else _GENERIC.sub("", name)
        elif name:
            generic.append(name)
    yield from generic


def with_services(table: Table, *, is_wanted: bool = False) -> Table:
    """With the column, if the table is a log whose files have several names, or if it ``is_wanted``."""
    if any(piece.service or (piece.service == "" and not is_wanted) for piece in _pieces(table)):
        return table
    names = _names(table)
    if len(set(names.values())) < (1 if is_wanted else 2):
        return table
    return _named(table, names)


def sharing_services(tables: Sequence[Table]) -> list[Table]:
    """Logs that are compared all get the column if their files share a name. Otherwise names say nothing."""
    names = [_names(table) for table in tables]
    if not all(names) or not any(piece.service for table in tables for piece in _pieces(table)):
        return list(tables)
    if set.intersection(*(set(own.values()) for own in names)):
        return [with_services(table, is_wanted=True) for table in tables]
    return [_named(table, {}) for table in tables]


def _pieces(table: Table) -> list[TextPiece]:
    return [p.piece for block in table.blocks for p in block.parts if isinstance(p.piece, TextPiece)]


def _names(table: Table) -> dict[str, str]:
    pieces, columns = _pieces(table), {name.lower() for name in table.columns}
    formats = {piece.span.layout.format for piece in pieces}
    has_messages = all(columns & set(SYNONYMS[part]) for part in ("level", "message"))
    is_log = is_raw_log(table.schema) or formats == {"access"} or (formats == {"jsonl"} and has_messages)
    own = find_name(SERVICE, table.columns)
    is_free = own is None or (own == SERVICE and table.schema.field(own).type == pa.string())
    if not (pieces and is_log and is_free) or table.reading_version < 3 or own in table.partition_columns:
        return {}
    return service_names(list(dict.fromkeys(piece.source for piece in pieces)))


def _named(table: Table, names: Mapping[str, str]) -> Table:
    def holding(schema: pa.Schema, is_held: bool) -> pa.Schema:
        place = schema.get_field_index(SERVICE)
        if place < 0:
            return schema.insert(min(4, len(schema)), _FIELD) if is_held else schema
        return schema if is_held else schema.remove(place)

    def named(part: Part) -> Part:
        if not isinstance(piece := part.piece, TextPiece):
            return part
        schema = holding(piece.schema, bool(names) or SERVICE in piece.readings)
        return replace(part, piece=replace(piece, schema=schema, service=names.get(piece.source, "")))

    schema = holding(table.schema, bool(names) or any(SERVICE in piece.readings for piece in _pieces(table)))
    blocks = [replace(block, schema=schema, parts=tuple(map(named, block.parts))) for block in table.blocks]
    sparse = tuple(name for name in table.sparse if name != SERVICE or not names)
    return replace(table, schema=schema, blocks=blocks, sparse=sparse)
