"""Rows of JSON Lines, with nested objects flattened.

Arrow parses a whole stretch when it has the fields and types seen so far. Otherwise the stretch goes
in small parts, which bounds the cost of new fields, and Python parses the parts that Arrow refuses.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dredist.tables.formats.text.format import TextFormat
from dredist.tables.formats.text.head import Head
from dredist.tables.formats.text.key_cases import KEY, KnownKeys, Speller
from dredist.tables.formats.text.layout import (
    BadLine,
    Chunk,
    Layout,
    Parser,
    Unreadable,
    Window,
    as_bytes,
    count_byte,
    count_lines,
    line_starts,
)
from dredist.tables.formats.text.stream import to_utf8
from dredist.tables.schema import MAX_COLUMNS, MAX_NESTING
from dredist.tables.strings import Strings, lines_of, scattered
from dredist.tables.values import as_text
from dredist.tables.values.spelling import tidy_name

_PART_BYTES = 2**17
_MOST_CELLS = 2**24
_SAFE_DEPTH = 200
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')
_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
TOO_MANY_FIELDS = (
    f"the file has over {MAX_COLUMNS:,} distinct fields by here, which is the limit. "
    "If an object's keys are data, such as user names, write it as a list of objects"
)


class JsonParser(Parser):
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._schema: pa.Schema | None = None
        self._names: set[str] = set()
        self._speller = Speller(layout.details if isinstance(layout.details, KnownKeys) else KnownKeys())

    def take(self, window: Window) -> tuple[list[Chunk], int]:
        wanted = window.wanted_lines()
        data, notes = to_utf8(wanted, self._layout)
        starts = Strings.of(lines_of(data)).bounds[:-1]
        window.known_lines[len(wanted)] = len(starts)
        _check_nesting(data, starts)
        chunks: list[Chunk] = []
        position = line = cells = 0
        while position < len(data) and cells < _MOST_CELLS:
            is_small = (len(starts) - line) * len(self._names) <= _MOST_CELLS
            may_fit = self._schema is not None and is_small and len(chunks) < 2
            if may_fit and (rest := _by_arrow(data[position:], starts[line:] - position, self._schema)):
                rest[0].lines += line
                chunks.append(rest[0])
                position = len(data)
                break
            part = data[position : data.find(b"\n", position + _PART_BYTES) + 1 or len(data)]
            chunks.append(self._part(part, line))
            position, line = position + len(part), line + count_lines(part)
            cells += len(chunks[-1].lines) * chunks[-1].table.num_columns
        for chunk in chunks if self._layout.reading_version > 1 else ():
            self._speller.unify(chunk)
        chunks[0].notes += notes
        return chunks, len(wanted) if position == len(data) else int(line_starts(wanted)[line])

    def _part(self, data: bytes, line: int) -> Chunk:
        if not _is_sparse(data) and (parsed := _by_arrow(data, line_starts(data), None)):
            chunk, schema = parsed
            try:
                self._schema = pa.unify_schemas(
                    [self._schema or schema, schema], promote_options="permissive"
                )
            except pa.ArrowException:
                self._schema = schema
        else:
            chunk = _by_python(data, line)
        self._names.update(chunk.table.column_names)
        if len(self._names) > MAX_COLUMNS:
            raise Unreadable(line + count_lines(data) - 1, TOO_MANY_FIELDS)
        chunk.lines += line
        return chunk


def object_columns(texts: pa.StringArray) -> dict[str, pa.Array]:
    """The fields of the strings that start with a JSON object, and null for the others."""
    first_lines = pc.list_element(pc.split_pattern(texts, "\n", max_splits=1), 0)
    data = Strings.of(pc.binary_join_element_wise(first_lines, "\n", "")).to_bytes()
    parser, chunks, done = JsonParser(Layout()), [], 0
    while data:
        window = Window(data, len(data), at_end=True)
        taken, used = parser.take(window)
        chunks += [(chunk.table, chunk.lines + done) for chunk in taken]
        data, done = data[used:], done + window.lines_before(used)
    columns = {}
    for name in dict.fromkeys(name for table, _ in chunks for name in table.column_names):
        held = [(table[name].combine_chunks(), rows) for table, rows in chunks if name in table.column_names]
        held = [(array, rows) for array, rows in held if array.null_count < len(array)]
        if held:
            is_alike = len({array.type for array, _ in held}) == 1
            values = pa.concat_arrays([array if is_alike else as_text(array) for array, _ in held])
            columns[name] = scattered(values, np.concatenate([rows for _, rows in held]), len(texts))
    return columns


def _is_sparse(data: bytes) -> bool:
    """Arrow's time grows with rows times keys, however few keys each row has."""
    return len(data) > 2**14 and len(set(KEY.findall(data))) * count_lines(data) > 4 * len(data)


def _check_nesting(data: bytes, starts: np.ndarray) -> None:
    """Before any parser recurses. Only a line with many brackets can be nested deeply."""
    inner = count_byte(as_bytes(data), ord("{")) - np.sum(as_bytes(data)[starts] == ord("{"))
    if inner < MAX_NESTING and b"[" not in data:
        return
    folded = as_bytes(data) | 0x20  # Square brackets differ from braces in that one bit.
    opening = np.flatnonzero(folded == ord("{"))
    counts = np.diff(np.searchsorted(opening, starts), append=len(opening))
    if counts.max() <= MAX_NESTING:
        return
    # Counting brackets within strings too gives a rough depth, which clears most long lines at once.
    closing = np.flatnonzero(folded == ord("}"))
    depths = np.arange(len(opening)) + 1 - np.searchsorted(closing, opening)
    depths -= np.repeat(np.searchsorted(opening, starts) - np.searchsorted(closing, starts), counts)
    seem_deep = np.repeat(np.arange(len(starts)), counts)[depths > MAX_NESTING]
    bounds = np.append(starts, len(data))
    for line in np.union1d(seem_deep, np.flatnonzero(counts > _SAFE_DEPTH)):
        bare = as_bytes(_STRING.sub(b"", data[bounds[line] : bounds[line + 1]])) | 0x20
        steps = (bare == ord("{")).astype(np.int8) - (bare == ord("}"))
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
            reason = f"it is nested over {MAX_NESTING} levels deep, which is the limit. Flatten or remove it"
            raise Unreadable(int(line), reason)


def _by_arrow(data: bytes, starts: np.ndarray, schema: pa.Schema | None) -> tuple[Chunk, pa.Schema] | None:
    """The rows and their nested schema, unless Arrow refuses them or they do not fit the schema given."""
    lines, new_fields = _object_lines(data, starts), "infer" if schema is None else "error"
    if lines is None:
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=new_fields),
        )
    except pa.ArrowException:
        return None
    # Arrow's own reading of dates forgets their zone and their spelling.
    plain = pa.schema(_without_times(pa.struct(table.schema)))
    if plain != table.schema:
        return _by_arrow(data, starts, plain)
    columns = list(_flatten("", table.column_names, [column.combine_chunks() for column in table.columns]))
    if len(table) != len(lines) or len(dict(columns)) != len(columns):
        return None
    return Chunk(pa.table(dict(columns)), lines), plain


def _object_lines(data: bytes, starts: np.ndarray) -> np.ndarray | None:
    """The lines that are not empty, if each of them looks like one object."""
    codes = as_bytes(data)
    last = np.append(starts[1:], len(data)) - 1
    for ending in (10, 13):
        last -= (codes[last] == ending) & (last > starts)
    is_object = (codes[starts] == ord("{")) & (codes[last] == ord("}"))
    is_empty = (last == starts) & np.isin(codes[starts], (10, 13))
    return np.flatnonzero(is_object) if is_object.any() and (is_object | is_empty).all() else None


def _without_times(type: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(type):
        return pa.struct([(child.name, _without_times(child.type)) for child in type])
    if pa.types.is_list(type):
        return pa.list_(_without_times(type.value_type))
    return pa.string() if pa.types.is_timestamp(type) else type


def _flatten(prefix: str, keys: list[str], columns: list[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    for key, column in zip(keys, columns, strict=True):
        name = prefix + _name(key)
        if pa.types.is_struct(column.type):
            yield from _flatten(name + ".", [child.name for child in column.type], column.flatten())
        elif pa.types.is_list(column.type) and pa.types.is_nested(column.type.value_type):
            yield name, _lists(column.to_pylist())
        else:
            yield name, column


def _name(key: str) -> str:
    return tidy_name(_encodable(key)) or "unnamed"


def _by_python(data: bytes, first_line: int) -> Chunk:
    columns: dict[str, dict[int, Any]] = {}
    lines: list[int] = []
    bad = []
    for line, raw in enumerate(data.split(b"\n")):
        text = raw.decode().strip(" \t\r\0\ufeff")
        if not text or text.startswith(("//", "#", "```")):
            continue
        try:
            record = json.loads(text.removesuffix(","), strict=False)
        except ValueError as error:
            cause = str(error)
            if isinstance(error, json.JSONDecodeError):
                cause = f"{error.msg} at character {error.colno}"
            bad.append(BadLine.of(first_line + line, raw, f"it is not valid JSON ({cause})"))
            continue
        if not isinstance(record, dict):
            bad.append(BadLine.of(first_line + line, raw, "it is not a JSON object"))
            continue
        for name, value in _leaves("", record):
            columns.setdefault(name, {})[len(lines)] = value
        if len(columns) > MAX_COLUMNS:
            raise Unreadable(first_line + line, TOO_MANY_FIELDS)
        lines.append(line)
    table = pa.table({name: _column(values, len(lines)) for name, values in columns.items()})
    return Chunk(table, np.array(lines, np.intp), bad)


def _leaves(prefix: str, record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(f"{prefix}{_name(key)}.", value)
        else:
            yield prefix + _name(key), value


def _column(by_row: dict[int, Any], rows: int) -> pa.Array:
    values = list(by_row.values())
    array = _lists(values) if any(isinstance(value, list) for value in values) else _scalars(values)
    places = np.full(rows, -1)
    places[list(by_row)] = np.arange(len(values))
    return array.take(pa.array(places, mask=places < 0))


def _lists(values: list[Any]) -> pa.Array:
    """A lone value among lists is a list of one. Objects and lists within lists are kept as JSON."""
    lists = [value if isinstance(value, list) else [] if value is None else [value] for value in values]
    bounds = pa.array(np.cumsum([0, *map(len, lists)]), pa.int32())
    items = _scalars([item for items in lists for item in items])
    return pa.ListArray.from_arrays(bounds, items, mask=pa.array([value is None for value in values]))


def _scalars(values: list[Any]) -> pa.Array:
    types = {type(value) for value in values if value is not None}
    if not types:
        return pa.nulls(len(values))
    if types == {int, float}:
        types = {float}
    arrow_type = _ARROW_TYPES.get(types.pop()) if len(types) == 1 else None
    if arrow_type is not None:
        try:
            return pa.array(values, arrow_type, from_pandas=True)
        except (OverflowError, ValueError):  # Integers beyond 64 bits, or halves of surrogate pairs.
            pass
    return pa.array([None if value is None else _encodable(_as_text(value)) for value in values], pa.string())


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(_without_nulls(value), ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def _without_nulls(value: Any) -> Any:
    """Arrow gives every object the keys of all the others, and turns 1 into 1.0 beside 1.5."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


class JsonLines(TextFormat):
    name = "jsonl"
    rank = 20
    flags = ("jsonl", "json", "ndjson")
    nests = has_optional_fields = True

    def recognises(self, head: Head) -> bool:
        content = [line.strip() for line in head.lines[:50] if not re.match(rb"\s*(#|//|```|$)", line)]
        objects = [line for line in content if re.match(rb'\{\s*["}]', line)]
        # A log may open with a banner, or with the tail of a line that rotation cut.
        closed = sum(line.endswith(b"}") for line in objects)
        return bool(objects) and (objects[0] is content[0] or closed * 2 > len(content))

    def layout(self, head: Head) -> Layout:
        return head.with_layout(details=KnownKeys.of(head.lines[:200])).layout

    def parser(self, layout: Layout) -> JsonParser:
        return JsonParser(layout)


FORMATS = (JsonLines(),)
