"""The one sampler. Rows are drawn by position, so a sample does not depend on how the table is cut.

Where a sample must be cut down while it is gathered, each row has a ticket and the lowest tickets stay. Such
samples merge: the lowest tickets of the whole are among the lowest of its parts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.engine.folds import scrambled
from dredist.engine.passes import reduce_blocks
from dredist.errors import InputError
from dredist.tables.sizes import row_bytes
from dredist.tables.table import Batch, Block, Part, Table
from dredist.tables.values import as_text, decoded
from dredist.types import Integers, Seed

SOURCE_FILE, SOURCE_ROW = "source_file", "source_row"
_SAMPLE_CELLS = 8_000_000
_SAMPLE_BYTES = 48 * 2**20
"""Of text, binary data and list items. Learning an encoding holds several copies."""
_FEWEST_ROWS = 100


@dataclass(frozen=True, eq=False)
class Sample:
    data: pa.Table
    """The rows, in input order."""
    positions: Integers
    """Where each stands in the whole table."""
    origins: pa.Table
    """Each row's ``source_file`` and ``source_row``."""
    is_whole: bool
    labels: pd.Index | None = None
    """Each row's label, if the table is a pandas or Dask DataFrame."""

    def __len__(self) -> int:
        return len(self.positions)


def random_generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"`random_state` must be a whole number from 0, a NumPy generator or None; got {random_state!r}."
        ) from None


def lowest(tickets: Integers, size: int) -> Integers:
    """Where the ``size`` lowest tickets stand, lowest first."""
    kept = np.argpartition(tickets, size)[:size] if len(tickets) > size else np.arange(len(tickets))
    return kept[np.argsort(tickets[kept], kind="stable")]


def subsample(positions: Integers, size: int) -> Integers:
    """At most ``size`` of these positions: the same ones however the rows were grouped."""
    return positions if len(positions) <= size else positions[lowest(scrambled(positions), size)]


def sample_rows(table: Table, columns: Sequence[str], size: int, rng: np.random.Generator) -> Sample:
    """A uniform sample of ``size`` rows at most, and fewer if the table is very wide or its cells are large."""
    size = min(size, max(2000, _SAMPLE_CELLS // max(len(columns), 1)))
    rows = table.rows
    positions = (
        np.arange(rows) if rows <= size else np.sort(rng.choice(rows, size, replace=False, shuffle=False))
    )
    return _gather(table, _Request(list(columns), positions, _SAMPLE_BYTES), "Sampling")


def take_rows(table: Table, columns: Sequence[str], positions: Integers, *, label: str) -> Sample:
    """The rows at these sorted, distinct positions: at least one. Only blocks that hold one are read."""
    return _gather(table, _Request(list(columns), positions, np.inf), label)


@dataclass(frozen=True, eq=False)
class _Request:
    columns: list[str]
    positions: Integers
    most_bytes: float


@dataclass(frozen=True, eq=False)
class _Taken:
    """Some of a request's rows. The lists have an item for each batch that they came from."""

    data: list[pa.Table]
    origins: list[pa.Table]
    labels: list[pd.Index]
    positions: Integers
    sizes: Integers
    most_bytes: float
    refused: int = 2**64 - 1
    """The lowest ticket that found no room. No higher one may stay, or small rows would be favoured."""

    def __add__(self, later: _Taken) -> _Taken:
        return _Taken(
            self.data + later.data, self.origins + later.origins, self.labels + later.labels,
            np.append(self.positions, later.positions), np.append(self.sizes, later.sizes),
            self.most_bytes, min(self.refused, later.refused),
        ).cut_down()  # fmt: skip

    def cut_down(self) -> _Taken:
        if self.refused == _Taken.refused and self.sizes.sum() <= self.most_bytes:
            return self
        tickets, refused = scrambled(self.positions), self.refused
        order = lowest(tickets, len(tickets))
        room = max(int(np.searchsorted(np.cumsum(self.sizes[order]), self.most_bytes, "right")), _FEWEST_ROWS)
        if room < len(order):
            refused = min(refused, int(tickets[order[room]]))
        kept = tickets < np.uint64(refused)
        data, origins = (stack(tables).filter(kept) for tables in (self.data, self.origins))
        labels = [self.labels[0].append(self.labels[1:])[kept]] if self.labels else []
        return _Taken(
            [data], [origins], labels, self.positions[kept], self.sizes[kept], self.most_bytes, refused
        )


def _gather(table: Table, request: _Request, label: str) -> Sample:
    edges = np.searchsorted(request.positions, [*(block.offset for block in table.blocks), table.rows])
    blocks = [block for block, count in zip(table.blocks, np.diff(edges), strict=True) if count]
    if table.in_memory:
        taken = reduce(_Taken.__add__, (_take(block, request) for block in blocks))
    else:
        taken = reduce_blocks(table, _take, request, label=label, blocks=blocks)
    origins, labels = stack(taken.origins), taken.labels
    if table.index is not None:
        labels = [table.index[origins[SOURCE_ROW].to_numpy()]]
    index = labels[0].append(labels[1:]) if labels else None
    return Sample(stack(taken.data), taken.positions, origins, len(taken.positions) == table.rows, index)


def _take(block: Block, request: _Request) -> _Taken:
    taken = reduce(_Taken.__add__, _from_each_batch(block, request))
    return replace(taken, data=[stack(taken.data)], origins=[stack(taken.origins)])


def _from_each_batch(block: Block, request: _Request) -> Iterator[_Taken]:
    positions, offset = request.positions, block.offset
    for part in block.parts:
        first, last = np.searchsorted(positions, [offset, offset + part.rows])
        if last > first:
            for batch in replace(block, parts=(part,), offset=offset).batches(request.columns):
                first, last = np.searchsorted(positions, [batch.offset, batch.offset + len(batch.positions)])
                if last > first:
                    yield _from_batch(batch, part, positions[first:last], request).cut_down()
        offset += part.rows


def _from_batch(batch: Batch, part: Part, positions: Integers, request: _Request) -> _Taken:
    within, at = positions - batch.offset, batch.positions
    data = pa.table([decoded(array.take(within)) for array in batch.data.columns], names=request.columns)
    source_rows = at.start + within if isinstance(at, range) else at[within]
    origins = pa.table({SOURCE_FILE: pa.repeat(batch.source, len(within)), SOURCE_ROW: source_rows})
    index = getattr(part.piece, "index", None)
    labels = [] if index is None else [index[source_rows - part.piece.start]]
    sizes = row_bytes(data) if data.num_columns else np.zeros(len(within), np.int64)
    return _Taken([data], [origins], labels, positions, sizes, request.most_bytes)


def stack(tables: Sequence[pa.Table]) -> pa.Table:
    """The tables' rows in one. They have the same columns; a column whose types clash becomes text."""
    try:
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    except pa.ArrowException:
        if tables[0].num_columns == 1:
            return pa.table(
                [pa.concat_arrays([as_text(table[0]) for table in tables])], names=tables[0].column_names
            )
        names = tables[0].column_names
        return pa.table([stack([table.select([name]) for table in tables])[0] for name in names], names=names)
