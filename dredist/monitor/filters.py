"""The rows of a snapshot that count. Unlike a job's input, a snapshot may be left with none."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.engine.inputs import rows_where
from dredist.tables.conditions import Combination
from dredist.tables.periods import Periods
from dredist.tables.table import Table
from dredist.tables.where import parse_where


@dataclass(frozen=True)
class InPeriods:
    """A row filter, as a table's blocks take one."""

    periods: Periods
    names: tuple[str, ...]

    @property
    def columns(self) -> list[str]:
        return [self.periods.column]

    def mask(self, data: pa.RecordBatch) -> np.ndarray:
        return pc.is_in(self.periods(data), pa.array(self.names)).to_numpy(zero_copy_only=False)


def passing(table: Table, where: str | None, periods: InPeriods | None = None) -> Table:
    if not table.rows or not (where or periods):
        return table
    terms: list[Any] = [where and parse_where(where, table.columns, table.name), periods]
    return rows_where(table, Combination("and", tuple(filter(None, terms))))
