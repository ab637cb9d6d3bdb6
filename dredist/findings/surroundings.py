"""From a finding's kept rows back to their source: the lines around them, and those that share a value with them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.engine.inputs import open_table
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, take_rows
from dredist.errors import InputError
from dredist.findings.grid import typed
from dredist.findings.rows import RAW, Rows, completed, fetch_rows, whole_columns
from dredist.findings.slices import OneOf, Slice
from dredist.redaction import MASK
from dredist.tables.names import require_name
from dredist.tables.schema import plain_type
from dredist.tables.source import Source
from dredist.tables.table import Table
from dredist.tables.values import as_seconds, as_text, decoded
from dredist.types import Integers


def in_time_order(rows: Rows) -> Rows:
    """By the first column of times. A line with none stays behind the line before it."""
    if rows.added is None or not len(rows):
        return rows
    files = np.unique(
        as_text(decoded(rows.added[SOURCE_FILE])).fill_null("").to_pylist(), return_inverse=True
    )[1]
    order = np.lexsort((rows.added[SOURCE_ROW].to_numpy(), files))
    if clock := next((field.name for field in rows.data.schema if pa.types.is_timestamp(field.type)), None):
        seconds = pa.array(as_seconds(rows.data[clock])[order], from_pandas=True).to_pandas().ffill()
        order = order[np.argsort(seconds.fillna(-np.inf).to_numpy(), kind="stable")]
    return rows.take(order)


def around(rows: Rows, source: Source, count: int) -> Iterator[tuple[Rows, Integers]]:
    """For each file, these rows with so many before and after each, and the positions of these rows."""
    assert rows.added is not None
    files = np.array(rows.added[SOURCE_FILE].to_pylist())
    for name in dict.fromkeys(files.tolist()):
        own, table = rows.added.filter(files == name), open_table(replace(source, data=name))
        places, reach = own[SOURCE_ROW].to_numpy(), min(count, table.rows)
        if places.max() >= table.rows:
            raise _changed(table)
        near = np.unique([np.arange(place - reach, place + reach + 1) for place in places])
        read = take_rows(
            table, whole_columns(table), near[(near >= 0) & (near < table.rows)], label="Fetching rows"
        )
        (found,) = completed(table, [Rows(read.data, read.origins, read.positions)])
        if found.added is not None and RAW in own.column_names:
            lines = found.added[RAW].take(np.searchsorted(read.positions, places))
            if lines.to_pylist() != own[RAW].to_pylist():
                raise _changed(table)
        yield found, places


def _changed(table: Table) -> InputError:
    return InputError(f"{table.name} no longer holds the finding's lines where they were. Run the job again.")


def followed(rows: Rows, source: Source, column: str) -> Rows:
    """Every row of the source that shares a value of the column with one of these, in time order."""
    given = rows.given
    column = require_name(column, given.column_names, "The finding's table", "--follow")
    values = as_text(decoded(given[column])).drop_null().unique().to_pylist()
    if not (values := [value for value in values if MASK not in value]):
        raise InputError(
            f"The finding's rows have no value of {column!r}, or it is masked as a secret. Follow another column."
        )
    table = open_table(source)
    column = require_name(column, table.columns, table.name, "--follow")
    kind = plain_type(table.schema.field(column).type)
    found = fetch_rows(table, Slice((OneOf(column, tuple(typed(value, kind) for value in values)),)), None)
    if not len(found):
        raise _changed(table)
    return in_time_order(found)
