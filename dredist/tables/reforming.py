"""Changing the form in which a table yields one column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from dredist.tables.conditions import Combination, Comparison, Condition, Match, OnUnmasked
from dredist.tables.names import as_given, find_name
from dredist.tables.piece import Piece
from dredist.tables.schema import is_text
from dredist.tables.table import Part, Table
from dredist.tables.values import as_instants, as_numbers
from dredist.tables.values.form import Form
from dredist.tables.values.reading import Conversion, Reading, holds_uuids


@runtime_checkable
class Rereadable(Protocol):
    def as_written(self, column: str) -> Piece:
        """The same rows, with this column as text."""


def noted(table: Table, *notes: str) -> Table:
    return replace(table, notes=tuple(dict.fromkeys([*table.notes, *notes])))


def with_form(table: Table, name: str, **changes: Any) -> Table:
    return replace(table, column_forms={**table.column_forms, name: replace(table.form(name), **changes)})


def converted(table: Table, name: str, type: pa.DataType, **steps: Any) -> Table:
    """The table with more steps in this column's ``Conversion``, which then gives this type."""
    earlier = table.conversions.get(name, Conversion(table.schema.field(name).type))
    return _retyped(table, name, type, {**table.conversions, name: earlier._replace(**steps)})


def with_uuids(table: Table) -> Table:
    for name in (field.name for field in table.schema if holds_uuids(field.type)):
        table = converted(table, name, pa.string(), reading=Reading(pa.string()))
    return table


def as_written(table: Table, name: str) -> Table:
    """The table with this column as the text that its source holds."""
    others = {key: conversion for key, conversion in table.conversions.items() if key != name}
    form = Form(parsed=name not in table.conversions, row_labels=table.form(name).row_labels)
    table = _retyped(
        replace(table, column_forms={**table.column_forms, name: form}), name, pa.string(), others
    )
    blocks = [
        replace(block, parts=tuple(_reread(part, name) for part in block.parts)) for block in table.blocks
    ]
    return replace(table, blocks=blocks)


def as_found(table: Table) -> Table:
    """The table without conversions, as version 1 of the reading rules has it."""
    for name, conversion in table.conversions.items():
        table = _retyped(table, name, conversion.given, {})
    return replace(table, column_forms={}, reading_version=1)


def _reread(part: Part, name: str) -> Part:
    return replace(part, piece=part.piece.as_written(name)) if isinstance(part.piece, Rereadable) else part


def _retyped(table: Table, name: str, type: pa.DataType, conversions: Mapping[str, Conversion]) -> Table:
    index = table.columns.index(name)
    schema = table.schema.set(index, table.schema.field(index).with_type(type))
    blocks = [replace(block, schema=schema, conversions=conversions) for block in table.blocks]
    return replace(table, schema=schema, blocks=blocks, conversions=conversions)


def on_given_text(condition: Condition, table: Table) -> Condition:
    """A user's filter, with ``size = '1 kg'`` and ``price like '$1%'`` applied to the text before conversion."""
    if isinstance(condition, Combination):
        return replace(condition, terms=tuple(on_given_text(term, table) for term in condition.terms))
    if isinstance(condition, OnUnmasked):
        return on_given_text(condition.condition, table)
    if not isinstance(condition, Match | Comparison):
        return condition
    conversion = table.conversions.get(condition.column)
    if conversion is None or holds_uuids(conversion.given):
        return condition
    if isinstance(condition, Comparison):
        words = pa.array([value for value in condition.values if isinstance(value, str)], pa.string())
        are_values = as_numbers(words)[1] is None or not as_instants(words).null_count
        if (
            condition.symbol != "="
            or not len(words)
            or (are_values and table.form(condition.column).sort != "text")
        ):
            return condition
    return replace(condition, column=as_given(condition.column))


def with_labels(table: Table, labels: object) -> Table:
    """If ``labels`` names a column of classes, they stay as they were given: "1 kg" is a class, not a number."""
    name = find_name(labels, table.conversions) if isinstance(labels, str) else None
    return as_written(table, name) if name and is_text(table.conversions[name].given) else table
