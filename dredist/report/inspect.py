"""`dredist inspect` on a terminal."""

from __future__ import annotations

from rich.filesize import decimal as format_bytes

from dredist.jobs.inspect import Inspection
from dredist.report.overview import Overview
from dredist.report.text import count_of


def overview(result: Inspection) -> Overview:
    table, columns = result.table, result.columns
    shown = columns.assign(kind=columns["kind"].where(columns["used"], "left out")).drop(columns="used")
    return Overview(
        f"{table.name}: {count_of(table.rows, 'row')}, {columns['used'].sum()} of {len(columns)} columns used.",
        details=[
            f"{format_bytes(table.nbytes)} in {count_of(len(table.blocks), 'block')}. A row becomes "
            f"{count_of(result.coordinates, 'number')}, and a task holds up to {format_bytes(result.task_bytes)}."
        ],
        table=shown,
        notes=[
            *table.notes,
            *([f"{count_of(table.bad_rows, 'malformed line')} skipped."] if table.bad_rows else []),
        ],
    )
