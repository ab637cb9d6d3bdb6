"""The pass that learns a raw log's templates, and the ways in which tables come to share them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa

from dredist.engine.passes import reduce_blocks
from dredist.tables.formats.text.piece import SERVICE
from dredist.tables.services import sharing_services, with_services
from dredist.tables.table import Block, Table
from dredist.tables.templates.forms import FORM_COLUMN, FormCounts, is_raw_log
from dredist.tables.templates.frozen import BOUND_MET, Templates


def with_templates(table: Table) -> Table:
    """A log with its services, and a raw one with the templates of its own lines, unless it has them."""
    table = with_services(table)
    if table.form_counts is not None or not table.rows or not is_raw_log(table.schema):
        return table
    forms = reduce_blocks(table, _count_forms, None, label="Learning templates")
    return _using(replace(table, form_counts=forms), Templates.learn(forms))


def sharing_templates(tables: Sequence[Table]) -> list[Table]:
    """Raw logs that are compared get one set of templates, learnt from them all, and the same columns."""
    tables = sharing_services(tables)
    logs = [table for table in tables if table.form_counts is not None]
    if len(logs) < 2:
        return list(tables)
    templates = Templates.learn(
        reduce(FormCounts.__add__, [log.form_counts for log in logs if log.form_counts])
    )
    fields = [about for log in logs for about in log.schema]
    return [_using(table.with_columns(fields), templates) if table.form_counts else table for table in tables]


def under_templates(table: Table, frozen: Sequence[str], names: Sequence[str]) -> Table:
    """A raw log under a model's templates, with new ones for the lines that fit none, and with its columns."""
    table = with_templates(with_services(table, is_wanted=True) if SERVICE in names else table)
    if table.form_counts is None or not frozen:
        return table
    fields = [pa.field(name, pa.null()) for name in names]
    return _using(table.with_columns(fields), Templates(tuple(frozen)).extended(table.form_counts))


def _count_forms(block: Block, _: None) -> FormCounts:
    batches = replace(block, templates=None).batches([FORM_COLUMN])
    return sum((FormCounts.of(batch.data.column(0)) for batch in batches), FormCounts.none())


def _using(table: Table, templates: Templates) -> Table:
    notes = [note for note in table.notes if note != BOUND_MET] + [BOUND_MET] * templates.is_cut
    blocks = [replace(block, templates=templates) for block in table.blocks]
    return replace(table, blocks=blocks, templates=templates, notes=tuple(notes))
