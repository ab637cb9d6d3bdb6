"""One schema for files that differ in their columns and types."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import InputError
from dredist.tables.names import fold, listing, one_of
from dredist.tables.piece import Piece

MAX_COLUMNS = 10_000
MAX_NESTING = 32

KIND = b"dredist.kind"
"""Field metadata: what the format knows of a column, such as ``ip`` or ``category``."""
VERBATIM = b"dredist.verbatim"
"""Field metadata of parsed text: the format says that this column is text, so no type is sought for it."""


def flatten(table: pa.Table, source: str) -> pa.Table:
    """Struct fields as columns named ``parent.child``."""
    for _ in range(MAX_NESTING):
        if not any(pa.types.is_struct(kind) for kind in table.schema.types):
            return table
        table = table.flatten()
    raise InputError(f"{source} nests its fields more than {MAX_NESTING} deep. Flatten it first.")


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_instant(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def is_sequence(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and not (pa.types.is_struct(kind) or pa.types.is_union(kind))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type of the values, however they are stored."""
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_binary_view(kind):
        return pa.binary()
    return pa.string() if is_text(kind) else kind


def unify(pieces: Sequence[Piece], table: str) -> tuple[pa.Schema, list[str]]:
    """Every column that any piece has, and notes on the files that lack one."""
    sources_by_schema: dict[pa.Schema, dict[str, None]] = {}
    previous, sources = None, {}
    for piece in pieces:
        if previous is None or not piece.schema.equals(previous):
            previous, sources = piece.schema, sources_by_schema.setdefault(piece.schema, {})
        sources[piece.source] = None
    fields: dict[str, pa.Field] = {}
    for schema, sources in sources_by_schema.items():
        _check_names(schema.names, next(iter(sources)))
        spellings = {fold(name): name for name in set(fields) - set(schema.names)}
        for new in schema:
            name = new.name if new.name in fields else spellings.get(fold(new.name), new.name)
            old = fields.setdefault(name, new)
            fields[name] = old.with_type(common_type(plain_type(old.type), plain_type(new.type)))
    _check_names(list(fields), table)
    return pa.schema(fields.values()), _notes_on_gaps(fields, sources_by_schema)


def _check_names(names: list[str], source: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. "
            "Write the ones that matter to a narrower table."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has more than one column named {listing(repeated)}. Rename them.")


def _notes_on_gaps(names: Iterable[str], sources_by_schema: dict[pa.Schema, dict[str, None]]) -> list[str]:
    notes = []
    for schema, sources in sources_by_schema.items():
        held = {fold(name) for name in schema.names}
        if lacking := [name for name in names if fold(name) not in held]:
            files = one_of(next(iter(sources)), len(sources))
            notes.append(f"{listing(lacking)}: not in {files}, and read as missing there.")
    # Events with sparse fields give every file other columns.
    many = f"{len(notes):,} files or groups of files lack some columns, which are read as missing there."
    return notes if len(notes) <= 5 else [many, notes[0]]


def common_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    if is_instant(first) and is_instant(second):
        zones = {getattr(kind, "tz", None) for kind in (first, second)}
        return pa.timestamp("us", (zones.pop() if len(zones) == 1 else None) or "UTC")
    if is_number(first) and is_number(second):
        return pa.int64() if pa.types.is_integer(first) and pa.types.is_integer(second) else pa.float64()
    if (is_text(first) or is_text(second)) and not (pa.types.is_nested(first) or pa.types.is_nested(second)):
        # Any value has a spelling, and the encoder reads numbers back from text.
        return pa.string()
    try:
        schemas = [pa.schema([("column", kind)]) for kind in (first, second)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        # Left to `conform`, which refuses only if the column is used.
        return first


def conform(array: pa.Array, kind: pa.DataType, column: str, source: str) -> pa.Array:
    """The array in the table's type. Dictionaries stay, as they encode faster; a null type accepts any."""
    if array.type == kind or pa.types.is_null(kind):
        return array
    if pa.types.is_dictionary(array.type) and array.type.value_type == kind:
        return array
    if pa.types.is_floating(array.type) and not pa.types.is_floating(kind):
        array = pc.if_else(pc.is_null(array, nan_is_null=True), None, array)
    if array.null_count == len(array):
        return pa.nulls(len(array), kind)
    own = plain_type(array.type)
    try:
        if kind == pa.bool_() and is_text(own):
            return array.cast(kind)
        if common_type(own, kind) in (kind, pa.float64(), pa.int64()) or (
            is_instant(own) and is_instant(kind)
        ):
            exact = not (is_instant(kind) or pa.types.is_floating(kind))
            return pc.cast(array, kind, safe=exact)
    except pa.ArrowException:
        pass
    raise InputError(
        f"Column {column!r} is {own} in {source} but {kind} elsewhere in the table. "
        "Rewrite that file with one type, or leave the column out with --exclude."
    )
