"""Apache and nginx access logs in the common and combined formats."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.registry import Format
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.layout import BadLine, Chunk, Layout, Parser, Window
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.values.cells import blanked, to_times

_QUOTED = r'(?:[^"\\]|\\.)*'
_LINE = (
    r"^(?:(?P<virtual_host>[^ ]+:[0-9]+) )??(?P<client>[^ ]+) (?P<ident>[^ ]+) (?P<user>[^ ]+) "
    rf'\[(?P<time>[^\]]+)\] "(?P<request>{_QUOTED})" (?P<status>[0-9]{{3}}|-) (?P<bytes>[0-9]{{1,18}}|-)'
    rf'(?: "(?P<referer>{_QUOTED})" "(?P<user_agent>{_QUOTED})")?(?: (?P<extra>.*))?$'
)
_REQUEST = r"^(?P<method>[A-Za-z_-]+) (?P<path>.+?)(?: (?P<protocol>[A-Z]+/[0-9.]+))?$"
_ADDRESS = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F:.]+")
_OPTIONAL = frozenset({"virtual_host", "extra"})


def sniff_access(lines: list[bytes], layout: Layout) -> tuple[Layout, float]:
    """The layout if this is an access log, and the share of its first lines that say so."""
    sample = [line.decode(errors="replace").strip() for line in lines[:50] if line.strip()]
    if not any('] "' in line for line in sample):
        return replace(layout, optional=_OPTIONAL), 0
    found = pc.extract_regex(pa.array(sample, pa.string()), _LINE).drop_null().to_pylist()
    are_addresses = all(_ADDRESS.fullmatch(parts["client"]) for parts in found)
    is_combined = any(parts["user_agent"] for parts in found)
    optional = _OPTIONAL if is_combined else _OPTIONAL | {"referer", "user_agent"}
    addresses = frozenset({"client"} if are_addresses else ())
    return replace(layout, optional=optional, addresses=addresses), len(found) / len(sample)


class AccessParser(Parser):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        lines = pc.split_pattern(pa.array([data], pa.binary()), b"\n").values.view(pa.string())
        lines = pc.ascii_trim_whitespace(lines)
        found = pc.extract_regex(lines, _LINE)
        parts = dict(zip(found.type.names, found.flatten(), strict=True))
        parts["time"] = to_times(parts["time"], pa.timestamp("us", "UTC"), month_first=False)
        good = parts["time"].is_valid().to_numpy(zero_copy_only=False)
        bad = [
            BadLine(line, text, "it is not in the common or the combined log format")
            for line in np.flatnonzero(~good).tolist()
            if (text := lines[line].as_py())
        ]
        return [Chunk(self._table(parts).filter(good), np.flatnonzero(good), bad, notes)], len(wanted)

    def _table(self, parts: dict[str, pa.Array]) -> pa.Table:
        columns = {}
        for name, column in parts.items():
            columns.update(_request(column) if name == "request" else {name: column})
        columns = {n: c if n == "time" else blanked(c, ["", "-"]) for n, c in columns.items()}
        columns["status"] = columns["status"].cast(pa.int64())
        columns["bytes"] = columns["bytes"].cast(pa.int64()).fill_null(0)  # Apache writes 0 as a dash.
        meanings = {"status": b"category"} | dict.fromkeys(self._layout.addresses, b"ip")
        fields = []
        for name, column in columns.items():
            metadata = {} if name == "extra" else {VERBATIM: b""}
            metadata |= {KIND: meanings[name]} if name in meanings else {}
            fields.append(pa.field(name, column.type, metadata=metadata))
        return pa.table(list(columns.values()), schema=pa.schema(fields))


def _request(request: pa.StringArray) -> dict[str, pa.Array]:
    """What is no HTTP request, such as a scanner's probe, is kept whole as the path."""
    method, path, protocol = pc.extract_regex(request, _REQUEST).flatten()
    return {"method": method, "path": pc.coalesce(path, request), "protocol": protocol}


class AccessLog(Format):
    name = "access"
    rank = 30
    flags = ("access",)

    def recognises(self, head: Head) -> bool:
        return sniff_access(head.lines, head.layout)[1] >= 0.5

    def layout(self, head: Head) -> Layout:
        return sniff_access(head.lines, head.layout)[0]

    def parser(self, layout: Layout) -> AccessParser:
        return AccessParser(layout)


FORMATS = (AccessLog(),)
