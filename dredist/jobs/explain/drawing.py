"""The first pass: a table's totals, and a sample that favours the rows that bear most on the mean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa

from dredist.engine.passes import reduce_together
from dredist.engine.sampling import Drawn, stack, uniform_tickets
from dredist.errors import InputError
from dredist.jobs.explain.metric import Metric, Totals, summands
from dredist.sketches.summing import added
from dredist.tables.table import Batch, Block, Table
from dredist.types import Floats

_ROWS, _CELLS, _FEWEST_ROWS = 60_000, 2_000_000, 5000


@dataclass(frozen=True, eq=False)
class Side:
    """One table, by its sample."""

    data: pa.Table
    values: Floats
    weights: Floats
    """Divided by the row's chance of being drawn, so that sums over the sample estimate the table's."""
    progress: Floats
    """How far through the table each row stands, from 0 to 1."""
    totals: Totals
    is_whole: bool


@dataclass(frozen=True)
class _Request:
    metric: Metric
    columns: list[str]
    limit: float
    salt: int


@dataclass(frozen=True, eq=False)
class _Read:
    drawn: Drawn
    totals: Totals

    def __add__(self, other: _Read) -> _Read:
        return _Read(self.drawn + other.drawn, self.totals + other.totals)


def draw(
    tables: Sequence[Table], metric: Metric, columns: Sequence[str], rng: np.random.Generator
) -> list[Side]:
    names = list(dict.fromkeys([*metric.columns, *columns]))
    size = min(_ROWS, max(_CELLS // len(names), _FEWEST_ROWS))
    jobs = [
        (
            table,
            _Request(
                metric, names, size / table.rows if table.rows > size else np.inf, int(rng.integers(2**48))
            ),
        )
        for table in tables
    ]
    reads = reduce_together(jobs, _read_block, label="Sampling", merge=_merge)
    return [_side(table, request, read) for (table, request), read in zip(jobs, reads, strict=True) if read]


def _side(table: Table, request: _Request, read: _Read) -> Side:
    drawn, metric = read.drawn, request.metric
    if not read.totals.measured:
        both = "" if metric.weight is None else f" and a {metric.weight!r} above 0"
        raise InputError(
            f"No row of {table.name} has a value of {metric.column!r}{both}, so it has no mean. Check the column."
        )
    data = stack(drawn.data)
    values, weights = metric.read(data)
    chances = np.minimum(drawn.limit * uniform_tickets(drawn.positions + request.salt) / drawn.tickets, 1)
    return Side(
        data, values, weights / chances, drawn.positions / table.rows, read.totals, len(data) == table.rows
    )


def _read_block(block: Block, request: _Request) -> _Read | None:
    return reduce(_merge, (_read_batch(batch, request) for batch in block.batches(request.columns)), None)


def _merge(first: _Read | None, second: _Read | None) -> _Read | None:
    return added(first, second)


def _read_batch(batch: Batch, request: _Request) -> _Read:
    values, weights = request.metric.read(batch.data, batch.source)
    totals = Totals.of(summands(values, weights).sum(axis=1))
    # With rare errors, a uniform sample would hold too few of them to search.
    sways = weights * np.abs(values - np.nan_to_num(totals.mean))
    priorities = (1 + _relative(weights) + _relative(sways)) / 3
    tickets = uniform_tickets(batch.offset + request.salt + np.arange(len(values))) / priorities
    return _Read(Drawn.of(batch, tickets, request.limit), totals)


def _relative(sizes: Floats) -> Floats:
    return sizes / sizes.mean() if sizes.any() else np.ones(len(sizes))
