"""Giving a column the same form in every table, whatever source it came from and however it is spelt there.

Text files are typed while they are opened. Here the same parser types the text in DataFrames and Parquet
files, and a table is brought to the form of the table or the model that it is to be compared with.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TypeVar

import pyarrow as pa

from dredist.engine.passes import map_items, reduce_blocks
from dredist.errors import InputError
from dredist.tables.names import find_name
from dredist.tables.options import TextOptions
from dredist.tables.origins import has_lines
from dredist.tables.reforming import as_written, converted, noted, with_form, with_uuids
from dredist.tables.table import Block, Table
from dredist.tables.tallies import Tallies, add_tallies, count_non_truths, first_values, tally_block
from dredist.tables.values.evidence import Evidence, has_ports, needs_parsing
from dredist.tables.values.form import Form
from dredist.tables.values.reading import Reading
from dredist.tables.values.settle import Settlement
from dredist.tables.values.units import factor

T = TypeVar("T")
Forms = Mapping[str, Form]
_LABEL_KINDS = ("category", "text", "ip", "length")


def typed(table: Table, options: TextOptions, like: Forms) -> Table:
    """The table with text such as ``$1,234.50`` and ``31/01/2024`` as numbers and times, and UUIDs as text.

    Plain numbers and ISO 8601 times stay text: every job reads them as they are. The first rows show
    which columns need more, and only those are surveyed. ``like`` settles what their values leave open.
    """
    labels = {find_name(name, table.columns) for name, kind in table.kinds.items() if kind in _LABEL_KINDS}
    table = with_uuids(table)
    for name in (name for name, form in table.column_forms.items() if form.merges and name in labels):
        table = as_written(table, name)
    if has_lines(table):
        return table
    # A Dask DataFrame does not say what a column of objects holds.
    unknown = pa.null() if table.collection is not None else pa.string()
    names = [
        field.name
        for field in table.schema
        if field.type in (pa.string(), unknown)
        and field.name not in (*table.partition_columns, *table.conversions)
    ]
    values = _first_values(table, names) if names else {}
    for name in (name for name, some in values.items() if has_ports(some)):
        table = with_form(table, name, ports=True)
    spelt = [name for name, some in values.items() if name not in labels and needs_parsing(some)]
    return _parsed(table, spelt, options, like)


def _first_values(table: Table, names: Sequence[str]) -> Tallies[list[str]]:
    first = [block for block in table.blocks if block.rows][:1]
    if table.in_memory or table.collection is not None:
        return _pass(table, first_values, names, add_tallies, first)
    return map_items(partial(first_values, names=names), first)[0]


def matched(first: Table, second: Table, options: Sequence[TextOptions]) -> tuple[Table, Table]:
    """The two tables with each shared column in one form: the first's, unless the second's is better."""
    ahead: dict[str, Form] = {}
    held, is_file = dict.fromkeys(second.columns), has_lines(first)
    for name in (
        first.columns if first.column_forms or second.column_forms or first.schema != second.schema else ()
    ):
        other = find_name(name, held)
        if other and _yields(first.form(name), second.form(other), is_file=is_file):
            ahead[name] = second.form(other)
    first = in_forms(first, ahead, options[0], second.name)
    forms = {name: first.form(name) for name in first.columns}
    return first, in_forms(second, forms, options[1], first.name)


def _yields(own: Form, other: Form, *, is_file: bool) -> bool:
    """Whether the first table's column should try to take the form that the second's has."""
    if other.sort == "truth":
        return own.sort in ("number", "text")
    if own.sort == other.sort == "text":
        return (other.parsed and not own.parsed) or (own.ports and not other.ports)
    if own.sort == "text":
        # A DataFrame of numbers has lost the zeros of 007, but a file can be read again as it is written.
        return not other.parsed and own.numerals if is_file else other.parsed
    return own.sort == "number" and other.numerals


def in_forms(table: Table, forms: Forms, options: TextOptions, other: str) -> Table:
    """The table with its columns in these forms, as far as their values allow. Notes call their owner ``other``."""
    # The rows that pass a filter have been counted, so what the filter reads must stay as it is.
    fixed = table.blocks[0].condition.columns if table.blocks and table.blocks[0].condition else []
    held = dict.fromkeys(table.columns)
    wanted = {
        own: form
        for name, form in forms.items()
        if (own := find_name(name, held)) and own not in fixed and table.form(own) != form
    }
    unread = [name for name, form in wanted.items() if _is_unread(table.form(name), form)]
    table = _parsed(table, unread, options, wanted)
    for name, form in wanted.items():
        table = _in_form(table, name, form, other)
    return table


def _is_unread(own: Form, wanted: Form) -> bool:
    return own.sort == "text" and wanted.sort in ("number", "time") and wanted.parsed and not own.parsed


def _in_form(table: Table, name: str, wanted: Form, other: str) -> Table:
    own = table.form(name)
    match own.sort, wanted.sort:
        case "number", "number" if own.unit != wanted.unit:
            return _in_unit(table, name, wanted.unit, other)
        case "time", "time" if own.offsets and wanted.offsets and own.offsets != wanted.offsets:
            return noted(
                table,
                f"Column {name!r} has the UTC offset {own.offsets} in {table.name} and {wanted.offsets} in {other}. "
                "Times of day are compared in UTC, so a change to or from daylight saving time moves them by an hour.",
            )
        case (("number" | "text"), "truth") if not _pass(table, count_non_truths, [name], int.__add__):
            return converted(table, name, pa.bool_(), reading=Reading(pa.bool_()))
        case "text", "number" if own.numerals:
            note = f"Column {name!r} holds numbers in {other}, so 007 and 3.10 would be 7 and 3.1 in {table.name} too."
            return noted(converted(table, name, pa.float64(), reading=Reading(pa.float64())), note)
        case (("number" | "time" | "truth"), "text") if own.parsed:
            return as_written(table, name)
        case "text", "text":
            return _in_text_form(table, name, wanted, other)
    return table


def _in_unit(table: Table, name: str, unit: str, other: str) -> Table:
    own = table.form(name).unit
    units = f"Column {name!r} has the unit {own or 'none'} in {table.name} and {unit or 'none'} in {other}"
    if not own or not unit:
        return noted(table, f"{units}. The numbers are compared as they are.")
    if scale := factor(own, unit):
        table = with_form(converted(table, name, pa.float64(), scale=scale), name, unit=unit)
        return noted(table, f"{units}, so it was converted to {unit}.")
    return noted(
        as_written(table, name), f"{units}. One cannot be converted to the other, so no values match."
    )


def _in_text_form(table: Table, name: str, wanted: Form, other: str) -> Table:
    own = table.form(name)
    if wanted.parsed and not own.parsed and name not in (*table.conversions, *table.partition_columns):
        table = converted(table, name, pa.string(), reading=Reading(pa.string(), keeps_na=wanted.keeps_na))
        table = with_form(table, name, parsed=True, keeps_na=wanted.keeps_na)
    if own.ports and not wanted.ports:
        table = with_form(converted(table, name, pa.string(), drops_port=True), name, ports=False)
        return noted(
            table, f"Column {name!r} has ports in {table.name} but not in {other}, so they were left out."
        )
    if wanted.ports and not own.ports:
        return noted(
            table, f"Column {name!r} has ports in {other} but not in {table.name}, so no values match."
        )
    return table


def _parsed(table: Table, names: Sequence[str], options: TextOptions, like: Forms) -> Table:
    """Survey these columns of text as a text file's are, and convert those that hold numbers or times."""
    if not names:
        return table
    tallies: Tallies[Evidence] = _pass(table, tally_block, names, add_tallies)
    settlement = Settlement([tallies], options, like=like, unit="row")
    # Whoever read the floats took the decimal mark to be a point.
    has_floats = any(pa.types.is_floating(type) for type in table.schema.types)
    for name in names:
        try:
            reading = settlement.reading(name, tallies, usual_decimal="." if has_floats else None)
        except InputError as doubt:
            table = noted(table, f"{doubt} Until then it is text.")
            continue
        form = settlement.form(name, reading)
        if form.sort in ("number", "time"):
            table = converted(table, name, reading.type, reading=reading)
            table = replace(table, column_forms={**table.column_forms, name: form})
        elif form.numerals:
            table = with_form(table, name, numerals=True)
    return noted(table, *settlement.notes)


def _pass(
    table: Table,
    function: Callable[[Block, Sequence[str]], T],
    names: Sequence[str],
    merge: Callable[[T, T], T],
    blocks: Sequence[Block] | None = None,
) -> T:
    if table.in_memory:
        return reduce(merge, (function(block, names) for block in blocks or table.blocks))
    return reduce_blocks(table, function, names, label="Reading values", merge=merge, blocks=blocks)
