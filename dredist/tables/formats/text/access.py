"""Apache and nginx access logs in the common and combined formats."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.registry import Format
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.strings import COLOUR, Strings, as_mask, lines_of, loosely_typed
from dredist.tables.values.cells import blanked
from dredist.tables.values.times import to_times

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
    found = pc.extract_regex(lines, _LINE_OF_VERSION_1 if version == 1 else _LINE)
    columns: dict[str, pa.Array] = {}
    for name, column in zip(found.type.names, found.flatten(), strict=True):
        split = None if version == 1 and name != "request" else _SPLITTERS.get(name)
        columns.update(split(column) if split else {name: column})
    columns = {name: blanked(column, ["", "-"]) for name, column in columns.items()}
    columns["time"] = to_times(columns["time"], pa.timestamp("us", "UTC"), month_first=False)
    columns |= {name: columns[name].cast(pa.int64()) for name in ("status", "client_port") if name in columns}
    sizes = columns["bytes"].cast(pa.int64())
    columns["bytes"] = pc.if_else(found.is_valid(), sizes.fill_null(0), sizes)  # Apache writes 0 as a dash.
    return columns


def _request(request: pa.StringArray) -> dict[str, pa.Array]:
    """What is no HTTP request, such as a scanner's probe, is kept whole as the path."""
    method, path, protocol = pc.extract_regex(request, _REQUEST).flatten()
    return {"method": method, "path": pc.coalesce(path, request), "protocol": protocol}


def _client(client: pa.StringArray) -> dict[str, pa.Array]:
    if ord(":") not in Strings.of(client).data:
        return {"client": client}
    six, four, port = pc.extract_regex(client, _WITH_PORT).flatten()
    address = pc.coalesce(pc.binary_join_element_wise(six, four, ""), client)
    return {"client": address, "client_port": port}


def _who(who: pa.StringArray) -> dict[str, pa.Array]:
    parts = pc.split_pattern(who, " ", max_splits=1)
    return {"ident": pc.list_element(parts, 0), "user": pc.list_element(parts, 1)}


_SPLITTERS = {
    "request": _request,
    "client": _client,
    "forwarded_for": lambda proxies: {"forwarded_for": pc.utf8_ltrim(proxies, ", ")},
    "who": _who,
}


def _trailing_columns(extra: pa.StringArray, taken: Collection[str]) -> dict[str, pa.Array]:
    """Each field after the user agent: under its key if it has one, or else as ``extra_1`` and so on."""
    columns: dict[str, pa.Array] = {}
    for place in range(1, _MOST_TRAILING_FIELDS + 1):
        if extra.null_count == len(extra):
            break
        keys, *forms, rest = pc.extract_regex(extra, _TRAILING_FIELD).flatten()
        values, extra = blanked(pc.binary_join_element_wise(*forms, ""), ["", "-"]), blanked(rest, [""])
        for key in keys.drop_null().unique().to_pylist()[:_MOST_TRAILING_FIELDS]:
            name = f"extra_{key or place}" if not key or key.lower() in taken else key
            own = pc.if_else(pc.equal(keys, key), values, None)
            columns[name] = pc.coalesce(columns[name], own) if name in columns else own
    return columns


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
            notes.append("each client's port was taken from its address, and put in the column 'client_port'")
        good = as_mask(columns["time"].is_valid())
        bad = [
            BadLine(line, text, _FAULT)
            for line in np.flatnonzero(~good).tolist()
            if (text := lines[line].as_py())
        ]
        return [Chunk(self._table(columns).filter(good), np.flatnonzero(good), bad, notes)], len(wanted)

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


class AccessLog(Format):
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
