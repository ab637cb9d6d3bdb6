"""`dredist inspect` on a terminal."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from rich.filesize import decimal as format_bytes

from dredist.jobs.inspect import Inspection
from dredist.report.overview import Overview
from dredist.report.text import cell, count_of

_MOST_CELLS = 14


def overview(result: Inspection) -> Overview:
    table, columns = result.table, result.columns
    shown = columns.assign(kind=columns["kind"].where(columns["used"], "left out")).drop(columns="used")
    return Overview(
        f"{table.name}: {count_of(table.rows, 'row')}, {columns['used'].sum()} of {len(columns)} columns used.",
        details=[
            f"{format_bytes(table.nbytes)} in {count_of(len(table.blocks), 'block')}. A row becomes "
            f"{count_of(result.coordinates, 'number')}, and a task holds up to {format_bytes(result.task_bytes)}.",
            *(
                f"Row {place}: {_spelled(row)}"
                for place, row in enumerate(result.first_rows.to_dict("records"), 1)
            ),
        ],
        table=shown,
        notes=[
            *map(str, table.notes),  # Remarks too.
            *([f"{count_of(table.bad_rows, 'malformed line')} skipped."] if table.bad_rows else []),
        ],
    )


def _spelled(row: Mapping[Hashable, object]) -> str:
    cells = [f"{name}={cell(value, 100)}" for name, value in row.items() if value is not None]
    return "  ".join(cells[:_MOST_CELLS] + ["…"] * (len(cells) > _MOST_CELLS))
