"""Apache and nginx access logs in the common and combined formats."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import Remark
from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.strings import COLOUR, Strings, as_mask, lines_of, loosely_typed, scattered, stretches
from dredist.tables.values.cells import blanked
from dredist.tables.values.columns import each_value
from dredist.tables.values.times import to_times
from dredist.types import Mask

_QUOTED = r'(?:[^"\\]|\\.)*'
_AFTER_USER = (
    rf' \[(?P<time>[^\]]+)\] "(?P<request>{_QUOTED})" (?P<status>[0-9]{{3}}|-) (?P<bytes>[0-9]{{1,18}}|-)'
    rf'(?: "(?P<referer>{_QUOTED})" "(?P<user_agent>{_QUOTED})")?(?: (?P<extra>.*))?$'
)
_LINE_OF_VERSION_1 = (
    rf"^(?:(?P<virtual_host>[^ ]+:[0-9]+) )??(?P<client>[^ ]+) (?P<ident>[^ ]+) (?P<user>[^ ]+){_AFTER_USER}"
)
# Only a user with no ident may have spaces in the name, or a virtual host could pass for the client.
_LINE = (
    r"^(?:(?P<virtual_host>[^ ]*[^ ,]) +(?:\| )?)??(?P<client>[^ ,]+)(?P<forwarded_for>(?:, ?[^ ,]+)*) "
    rf"(?P<who>[^ ]+ [^ ]+|- [^ -][^ ]*(?: [^ -][^ ]*){{1,4}}){_AFTER_USER}"
)
_WITH_PORT = r"^(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<four>[^:]+)):(?P<port>[0-9]{1,5})$"
_REQUEST = r"^(?P<method>[A-Za-z_-]+) (?P<path>.+?)(?: (?P<protocol>[A-Z]+/[0-9.]+))?$"
_TRAILING_FIELD = (
    rf'^ *(?:(?P<key>[A-Za-z_][\w.-]{{0,39}})=)?(?:"(?P<quoted>{_QUOTED})"|\[(?P<bracketed>[^\]]*)\]'
    r"|(?P<bare>(?:[^ ]*, )*[^ ]*))(?P<rest>.*)$"
)
_MOST_TRAILING_FIELDS = 32
_ADDRESS = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+")
_OPTIONAL = frozenset({"virtual_host", "forwarded_for", "client_port", "extra"})
ACCESS_KINDS = {"status": b"category", "client_port": b"identifier"}
_FAULT = "it is not in the common or the combined log format (--format log reads any line)"


def _sample(head: Head) -> pa.StringArray:
    lines = [line.decode(errors="replace") for line in head.lines[:50] if line.strip()]
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(pa.array(lines, pa.string()), COLOUR, ""))


def access_columns(lines: pa.StringArray, version: int = READING_VERSION) -> dict[str, pa.Array]:
    """The fields of each line, which are all null if it is not in the format."""
    columns, is_read = _by_pattern(lines, version) if version == 1 else _fields(lines)
    if version > 1:
        first = {"virtual_host": columns.pop("virtual_host")} | _client(columns.pop("client"))
        columns = first | columns
    as_times = partial(to_times, type=pa.timestamp("us", "UTC"), month_first=False)
    columns["time"] = each_value(as_times, columns["time"].dictionary_encode())
    columns |= {name: columns[name].cast(pa.int64()) for name in ("status", "client_port") if name in columns}
    sizes = columns["bytes"].cast(pa.int64())
    columns["bytes"] = pc.if_else(is_read, sizes.fill_null(0), sizes)  # Apache writes 0 as a dash.
    return columns


def _fields(lines: pa.StringArray) -> tuple[dict[str, pa.Array], Mask]:
    """A compiled loop cuts the usual lines, ten times as fast as the pattern that is left to cut the others."""
    from dredist.kernel.fields import ACCESS_FIELDS, find_access_fields

    text, is_usual = Strings.of(lines), np.empty(len(lines), bool)
    spans = np.empty((len(ACCESS_FIELDS), 2, len(lines)), np.int32)
    find_access_fields(*text, spans, is_usual)
    nothing = pa.nulls(len(lines), pa.string())
    columns = dict.fromkeys(("virtual_host", "client", "forwarded_for"), nothing)
    for name, (starts, ends) in zip(ACCESS_FIELDS, spans, strict=True):
        columns[name] = stretches(text.data, starts, ends).to_arrow_or_null() if ends.any() else nothing
    if len(rows := np.flatnonzero(~is_usual)):
        others, is_usual[rows] = _by_pattern(lines.take(rows), READING_VERSION)
        for name, column in others.items():
            if column.null_count < len(column):
                columns[name] = pc.coalesce(columns[name], scattered(column, rows, len(lines)))
    return columns, is_usual


def _by_pattern(lines: pa.StringArray, version: int) -> tuple[dict[str, pa.Array], Mask]:
    found = pc.extract_regex(lines, _LINE_OF_VERSION_1 if version == 1 else _LINE)
    columns: dict[str, pa.Array] = {}
    for name, column in zip(found.type.names, found.flatten(), strict=True):
        split = None if version == 1 and name != "request" else _SPLITTERS.get(name)
        columns.update(split(column) if split else {name: column})
    return {name: blanked(column, ["", "-"]) for name, column in columns.items()}, as_mask(found.is_valid())


def _request(request: pa.StringArray) -> dict[str, pa.Array]:
    """What is no HTTP request, such as a scanner's probe, is kept whole as the path."""
    method, path, protocol = pc.extract_regex(request, _REQUEST).flatten()
    return {"method": method, "path": pc.coalesce(path, request), "protocol": protocol}


def _client(client: pa.StringArray) -> dict[str, pa.Array]:
    if ord(":") not in Strings.of(client).data:
        return {"client": client}
    six, four, port = pc.extract_regex(client, _WITH_PORT).flatten()
    address = pc.coalesce(pc.binary_join_element_wise(six, four, ""), client)
    return {"client": blanked(address, ["-"]), "client_port": port}


def _who(who: pa.StringArray) -> dict[str, pa.Array]:
    parts = pc.split_pattern(who, " ", max_splits=1)
    return {"ident": pc.list_element(parts, 0), "user": pc.list_element(parts, 1)}


_SPLITTERS = {
    "request": _request,
    "forwarded_for": lambda proxies: {"forwarded_for": pc.utf8_ltrim(proxies, ", ")},
    "who": _who,
}


def _trailing_columns(extra: pa.StringArray, taken: Collection[str]) -> dict[str, pa.Array]:
    """Each field after the user agent: under its key if it has one, or else as ``extra_1`` and so on."""
    columns: dict[str, pa.Array] = {}
    coded = extra.dictionary_encode()
    extra = coded.dictionary
    for place in range(1, _MOST_TRAILING_FIELDS + 1):
        if extra.null_count == len(extra):
            break
        keys, *forms, rest = pc.extract_regex(extra, _TRAILING_FIELD).flatten()
        values, extra = blanked(pc.binary_join_element_wise(*forms, ""), ["", "-"]), blanked(rest, [""])
        for key in keys.drop_null().unique().to_pylist()[:_MOST_TRAILING_FIELDS]:
            name = f"extra_{key or place}" if not key or key.lower() in taken else key
            own = pc.if_else(pc.equal(keys, key), values, None)
            columns[name] = pc.coalesce(columns[name], own) if name in columns else own
    return {name: column.take(coded.indices) for name, column in columns.items()}


class AccessParser(Parser):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._splits_extra = bool(layout.details)

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        lines = pc.replace_substring_regex(lines_of(data), COLOUR, "") if b"\x1b" in data else lines_of(data)
        lines = pc.ascii_trim(lines, " \t\r\n\0")
        columns = access_columns(lines, self._layout.reading_version)
        if "client_port" in columns and columns["client_port"].null_count < len(lines):
            notes.append(
                Remark("each client's port was taken from its address, and put in the column 'client_port'")
            )
        good = as_mask(columns["time"].is_valid())
        bad = [
            BadLine(line, text, _FAULT)
            for line in np.flatnonzero(~good).tolist()
            if (text := lines[line].as_py())
        ]
        table = self._table(columns)
        window.known_lines[len(wanted)] = len(lines)
        return [Chunk(table if good.all() else table.filter(good), np.flatnonzero(good), bad, notes)], len(
            wanted
        )

    def _table(self, columns: dict[str, pa.Array]) -> pa.Table:
        meanings = ACCESS_KINDS | dict.fromkeys(self._layout.addresses, b"ip")
        trailing = _trailing_columns(columns["extra"], columns) if self._splits_extra else {}
        meanings |= {"extra": b"split"} if self._splits_extra else {}
        fields = []
        for name, column in columns.items():
            metadata = {} if name == "extra" and not self._splits_extra else {VERBATIM: b""}
            metadata |= {KIND: meanings[name]} if name in meanings else {}
            fields.append(pa.field(name, column.type, metadata=metadata))
        fields += [loosely_typed(name, column) for name, column in trailing.items()]
        return pa.table([*columns.values(), *trailing.values()], schema=pa.schema(fields))


class AccessLog(TextFormat):
    name = "access"
    rank = 30
    flags = ("access",)
    has_optional_fields = True

    def recognises(self, head: Head) -> bool:
        sample = _sample(head)
        if not pc.any(pc.match_substring(sample, '] "')).as_py():
            return False
        return 2 * access_columns(sample, head.layout.reading_version)["bytes"].null_count <= len(sample)

    def layout(self, head: Head) -> Layout:
        version = head.layout.reading_version
        columns = access_columns(_sample(head), version)
        are_addresses = all(map(_ADDRESS.fullmatch, columns["client"].drop_null().to_pylist()))
        is_combined = pc.any(pc.match_substring(_sample(head), '" "')).as_py()
        return replace(
            head.layout,
            optional=_OPTIONAL if is_combined else _OPTIONAL | {"referer", "user_agent"},
            addresses=frozenset({"client"} if are_addresses else ()),
            details=version > 1 and bool(set(_trailing_columns(columns["extra"], columns)) - {"extra_1"}),
        )

    def parser(self, layout: Layout) -> AccessParser:
        return AccessParser(layout)


FORMATS = (AccessLog(),)
