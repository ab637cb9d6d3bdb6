"""The column whose mean is explained, and the sums from which that mean comes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.names import require_name
from dredist.tables.schema import is_instant
from dredist.tables.table import Table
from dredist.tables.values import as_numbers, as_text, decoded
from dredist.types import Floats

_LARGEST = 1e100


@dataclass(frozen=True)
class Totals:
    """Sums over some rows."""

    rows: int = 0
    measured: int = 0
    """The rows that have a value and a weight above 0."""
    weight: float = 0.0
    amount: float = 0.0
    """The sum of weight times value."""

    @classmethod
    def of(cls, sums: Floats) -> Totals:
        """From the sum of ``summands``."""
        return cls(round(sums[0]), round(sums[1]), float(sums[2]), float(sums[3]))

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.rows + other.rows, self.measured + other.measured, self.weight + other.weight,
            self.amount + other.amount,
        )  # fmt: skip

    @property
    def mean(self) -> float:
        return self.amount / self.weight if self.weight > 0 else np.nan


@dataclass(frozen=True)
class Metric:
    column: str
    weight: str | None = None

    @classmethod
    def named(cls, column: str, weight: str | None, reference: Table, current: Table) -> Metric:
        """In the reference's spelling. Both tables must have these columns."""
        for table in (current, reference):
            value = require_name(column, table.columns, table.name, "`metric`")
            found = cls(
                value, None if weight is None else require_name(weight, table.columns, table.name, "`weight`")
            )
        return found

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.column] if self.weight is None else [self.column, self.weight]))

    def read(self, data: pa.RecordBatch | pa.Table, source: str = "the table") -> tuple[Floats, Floats]:
        """Each row's value and weight. Both are 0 where either is missing or infinite."""
        values = _numbers(data, self.column, source)
        weights = np.ones(len(values)) if self.weight is None else _numbers(data, self.weight, source)
        if (weights < 0).any():
            raise InputError(
                f"Column {self.weight!r} of {source} holds {np.nanmin(weights):g}, but a weight cannot be "
                "negative. Choose another column, or leave those rows out with --where."
            )
        is_known = (np.abs(values) < _LARGEST) & (weights < _LARGEST) & (weights > 0)
        return np.where(is_known, values, 0), np.where(is_known, weights, 0)

    def summands(self, data: pa.RecordBatch | pa.Table) -> Floats:
        return summands(*self.read(data))

    def excess(self, usual: float, sign: float, data: pa.RecordBatch | pa.Table) -> Floats:
        """How far each row pulls the total up from the usual mean, or with a negative sign, down."""
        values, weights = self.read(data)
        return np.where(weights > 0, sign * weights * (values - usual), -np.inf)


def summands(values: Floats, weights: Floats) -> Floats:
    return np.stack([np.ones(len(values)), weights > 0, weights, weights * values])


def _numbers(data: pa.RecordBatch | pa.Table, name: str, source: str) -> Floats:
    array = decoded(data.column(name))
    values, foreign = as_numbers(array)
    if is_instant(array.type):
        foreign = ~np.isnan(values)
    if foreign is not None and foreign.any():
        raise InputError(
            f"Column {name!r} of {source} holds {as_text(array)[int(foreign.argmax())].as_py()[:40]!r}, which is "
            "not a number, so it has no mean. Choose a column of numbers, or leave those rows out with --where."
        )
    return values.astype(np.float64)
