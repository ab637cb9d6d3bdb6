"""Opening what the user passed: every row is counted before any pass reads it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from dredist.encoding.encoder import KINDS, Encoder
from dredist.engine.collections import as_partitions, frame_of, with_frame
from dredist.engine.forms import Forms, in_forms, matched, typed
from dredist.engine.passes import map_blocks, map_items
from dredist.engine.spreading import spread
from dredist.engine.templates import sharing_templates, under_templates, with_templates
from dredist.errors import InputError
from dredist.tables.conditions import Combination, Comparison, Condition
from dredist.tables.files import File
from dredist.tables.names import find_name, listing, require_name
from dredist.tables.opening import as_table, from_files
from dredist.tables.options import TextOptions
from dredist.tables.origins import has_lines
from dredist.tables.redaction import WORKING_DIRECTORY, is_secret
from dredist.tables.reforming import as_found, noted, on_given_text, with_uuids
from dredist.tables.source import Source
from dredist.tables.table import Block, Part, Table
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.where import parse_where, redact_where
from dredist.types import TableLike


def open_table(
    data: TableLike,
    role: str = "the data",
    *,
    names: Sequence[str] | None = None,
    like: Encoder | Table | None = None,
) -> Table:
    """Any table argument as a Table with at least one row.

    ``role`` is what messages call a table that has no path. An array as wide as ``names`` takes those names.
    ``like`` is the encoder or the table that this one will meet: its values come in the form that those had.
    """
    source = _source(data)
    if like is None:
        return _narrowed(_unfiltered(source, role, names, {}), source)
    if isinstance(data, Table) and data.source and data.reading_version != like.reading_version:
        source = data.source
    source = replace(source, text=_options_like(source.text, like))
    forms = {name: like.form(name) for name in like.columns} if isinstance(like, Table) else like.forms
    table = _masked_like(_unfiltered(source, role, names, forms), like)
    if like.reading_version == 1:
        return _narrowed(as_found(table), source)
    table = _columns_like(table, like)
    other = like.name if isinstance(like, Table) else "the reference"
    return _narrowed(in_forms(table, forms, source.text, other), source)


def open_tables(**given: TableLike) -> list[Table]:
    """Two tables, by role, with their columns in one form. An array takes the other table's column names."""
    (role, first), (other_role, second) = ((f"the {role}", _source(data)) for role, data in given.items())
    table = _unfiltered(first, role, None, {})
    other = _unfiltered(second, other_role, table.columns, table.column_forms)
    if table.nameless and not other.nameless:
        table = _unfiltered(first, role, other.columns, {})
    table, other = sharing_templates([table, other])
    if has_lines(table) and has_lines(other):
        sparse = [each.schema.field(name) for each in (table, other) for name in each.sparse]
        table, other = table.with_columns(sparse), other.with_columns(sparse)
    table, other = matched(table, other, (first.text, second.text))
    return [_narrowed(table, first), _narrowed(other, second)]


def open_listed(files: Sequence[File], name: str, options: TextOptions, like: Encoder | None = None) -> Table:
    """The table of these files, which may have no rows. ``like`` is as in ``open_table``."""
    if like is None:
        return with_templates(with_uuids(from_files(files, name, options, map_items)))
    table = _masked_like(from_files(files, name, _options_like(options, like), map_items), like)
    if like.reading_version == 1 or not table.rows:
        return table
    return in_forms(_columns_like(with_uuids(table), like), like.forms, options, "the reference")


def _options_like(options: TextOptions, like: Encoder | Table) -> TextOptions:
    fields = dict(() if isinstance(like, Table) else like.cut_fields) | dict(options.fields)
    return replace(options, reading_version=like.reading_version, fields=tuple(fields.items()))


def _masked_like(table: Table, like: Encoder | Table) -> Table:
    spared = frozenset(find_name(name, table.columns) or name for name in like.redaction.spared)
    if spared:
        table = noted(
            table,
            f"The model is from before dredist masked secrets, and holds some of {listing(sorted(spared))}. "
            "It is not copied to the results. Make it again, and delete the old one.",
        )
    if FORM_COLUMN in spared:
        table = replace(table, form_counts=None)
    return table.redacted(like.redaction._replace(spared=spared))


def _columns_like(table: Table, like: Encoder | Table) -> Table:
    """With the other's templates, and the fields that it has only on a few lines."""
    table = table.with_columns(pa.field(name, pa.null()) for name in like.sparse if has_lines(table))
    if isinstance(like, Table):
        return under_templates(table, like.templates.texts if like.templates else (), ())
    return under_templates(table, like.templates, [*like.names, *like.left_out])


def _source(data: TableLike) -> Source:
    return data if isinstance(data, Source) else Source(data)


def _unfiltered(source: Source, role: str, names: Sequence[str] | None, like: Forms) -> Table:
    table = as_table(as_partitions(source.data, role, names), role, source.text, map_items, names)
    if table.rows == 0 or len(table.schema) == 0:
        raise InputError(f"{table.name} has no rows, so there is nothing to analyse.")
    for name, _ in source.text.fields:
        if find_name(name, table.columns) is None:
            raise InputError(
                f"--field {name} cuts text files, and {table.name} is none. Add the column yourself."
            )
    for name, kind in source.kinds.items():
        if kind not in KINDS:
            raise InputError(f"{kind!r} is not a kind for column {name!r}. Use one of: {', '.join(KINDS)}.")
    table = replace(with_templates(spread(table)), kinds={**table.kinds, **source.kinds})
    if (
        (frame := frame_of(table)) is not None
        and not frame.known_divisions
        and not isinstance(source.data, Table)
    ):
        # Results line up with such a frame only if they derive from the user's own, not from an optimised copy.
        table = with_frame(table, source.data.to_frame() if source.data.ndim == 1 else source.data)
    if secret := [name for name in table.columns if is_secret(name) and name not in WORKING_DIRECTORY]:
        note = f"The values of {listing(secret)} are masked as secrets. If they are none, rename the columns."
        table = noted(table, note)
    if isinstance(source.data, Table) or source.text.reading_version == 1:
        return table
    return typed(replace(table, source=source if has_lines(table) else None), source.text, like)


def _narrowed(table: Table, source: Source) -> Table:
    if isinstance(source.data, str | os.PathLike):
        table = replace(table, opened_from=source)
    if source.where:
        condition = on_given_text(parse_where(source.where, table.columns, table.name), table)
        table = filtered(table, condition, redact_where(source.where)[0])
    if source.split:
        column, symbol, value = source.split
        column = require_name(column, table.columns, table.name, "--time")
        table = filtered(table, Comparison(column, symbol, (value,)), f"{column} {symbol} {value}")
        table = replace(table, split_column=column)
    return table


def filtered(table: Table, condition: Condition, wording: str) -> Table:
    """The rows that pass, of which there must be some."""
    passing = rows_where(table, condition)
    if not passing.rows:
        raise InputError(f"{table.name} has no rows where {wording}. Check the filter.")
    return replace(passing, name=f"{table.name} where {wording}")


def rows_where(table: Table, condition: Condition) -> Table:
    """The rows that pass, if any. Counting them takes a pass over the condition's columns."""
    if earlier := table.blocks[0].condition:
        condition = Combination("and", (earlier, condition))
    counts = map_blocks(table, _count_passing, condition, label="Filtering")
    parts: list[Part] = [
        replace(part, rows=rows)
        for block, by_part in zip(table.blocks, counts, strict=True)
        for part, rows in zip(block.parts, by_part, strict=True)
    ]
    return table.regrouped(parts, condition)


def _count_passing(block: Block, condition: Condition) -> list[int]:
    block = replace(block, condition=condition)
    return [sum(len(positions) for _, positions in block.read_part(part, [])) for part in block.parts]
