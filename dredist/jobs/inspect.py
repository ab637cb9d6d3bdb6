"""How a table would be read and encoded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dredist.encoding.learn import choose_kinds, learn_encoder, select_columns
from dredist.engine.inputs import open_table
from dredist.engine.plan import task_bytes
from dredist.engine.sampling import random_generator, sample_rows, take_rows
from dredist.fitting.pair import SAMPLE_ROWS
from dredist.jobs.result import Result, input_summary
from dredist.tables.origins import has_lines
from dredist.tables.table import Table

_SHOWN_ROWS = 3


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    kind = "inspect"

    table: Table
    columns: pd.DataFrame
    coordinates: int
    task_bytes: int
    """An upper estimate of what a task holds at once."""
    first_rows: pd.DataFrame
    """A few rows as they were parsed, if the table is text."""

    def summary(self) -> dict[str, Any]:
        sizes = {"blocks": len(self.table.blocks), "bytes": self.table.nbytes, "task_bytes": self.task_bytes}
        return {
            **input_summary({"data": self.table}),
            **sizes,
            "columns": self.columns,
            "first_rows": self.first_rows,
        }


def inspect_table(
    data: Any, *, columns: Any = None, exclude: Any = None, random_state: Any = 0
) -> Inspection:
    table = open_table(data)
    selection = select_columns([table], columns, exclude)
    sample = sample_rows(table, selection.names, SAMPLE_ROWS, random_generator(random_state))
    encoder = learn_encoder(choose_kinds(table, selection, sample.data), sample.data)
    described = encoder.describe().set_index("name").loc[table.columns].reset_index()
    described.insert(1, "type", [str(kind) for kind in table.schema.types])
    return Inspection(
        table, described, encoder.width, task_bytes(table, sample.data, encoder.width), _first_rows(table)
    )


def _first_rows(table: Table) -> pd.DataFrame:
    if not has_lines(table):
        return pd.DataFrame()
    positions = np.arange(min(_SHOWN_ROWS, table.rows))
    rows = take_rows(table, table.columns, positions, label="Reading").data
    return pd.DataFrame(rows.to_pylist(), dtype=object)
