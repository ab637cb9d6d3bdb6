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
from dredist.tables.names import own_name
from dredist.tables.sizes import row_bytes
from dredist.tables.table import Batch, Block, Part, Table
from dredist.tables.values import as_text, decoded
from dredist.types import Floats, Integers, Seed

SOURCE_FILE, SOURCE_ROW = "source_file", "source_row"
_SAMPLE_CELLS = 8_000_000
_SAMPLE_BYTES = 48 * 2**20
"""Of text, binary data and list items. Learning an encoding holds several copies."""
_FEWEST_ROWS = 100
_FEWEST_SKIMMED, _BLOCKS_PER_SKIMMED = 4, 16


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
    positions = draw_positions(table.rows, _affordable(size, columns), rng)
    return _gather(table, _Request(list(columns), positions, _SAMPLE_BYTES), "Sampling")


def skim_rows(table: Table, columns: Sequence[str], size: int, rng: np.random.Generator) -> Sample:
    """Like ``sample_rows``, but of a table of many blocks it reads only some: one from each of equal stretches.

    Every row is still equally likely, but rows come in clusters, and what is confined to one stretch may be
    missed. So it suits choices that a later pass over every row corrects, and not a calibration.
    """
    if not (stretches := skimmed_blocks(table)):
        return sample_rows(table, columns, size, rng)
    size = _affordable(size, columns)
    # A random row of each stretch names its block, so a block's chance is in proportion to its rows.
    rows = (np.arange(stretches) + rng.random(stretches)) * (table.rows / stretches)
    named = np.searchsorted([block.offset for block in table.blocks], rows, "right") - 1
    shares = np.bincount(named, np.diff(np.arange(stretches + 1) * size // stretches)).astype(int)
    drawn = [
        block.offset + draw_positions(block.rows, n, rng)
        for block, n in zip(table.blocks, shares, strict=False)
        if n
    ]
    return _gather(table, _Request(list(columns), np.concatenate(drawn), _SAMPLE_BYTES), "Sampling")


def skimmed_blocks(table: Table) -> int:
    """How many blocks ``skim_rows`` reads at most, or 0 if the table is too small to skim."""
    stretches = max(_FEWEST_SKIMMED, len(table.blocks) // _BLOCKS_PER_SKIMMED)
    return 0 if table.in_memory or len(table.blocks) < 2 * stretches else stretches


def _affordable(size: int, columns: Sequence[str]) -> int:
    return min(size, max(2000, _SAMPLE_CELLS // max(len(columns), 1)))


def draw_positions(rows: int, size: int, rng: np.random.Generator) -> Integers:
    return np.arange(rows) if rows <= size else np.sort(rng.choice(rows, size, replace=False, shuffle=False))


def take_rows(table: Table, columns: Sequence[str], positions: Integers, *, label: str) -> Sample:
    """The rows at these sorted, distinct positions: at least one. Only blocks that hold one are read."""
    return _gather(table, _Request(list(columns), positions, np.inf), label)


@dataclass(frozen=True, eq=False)
class _Request:
    columns: list[str]
    positions: Integers
    most_bytes: float


def uniform_tickets(positions: Integers) -> Floats:
    """A fixed number between 0 and 1 for each position."""
    return (scrambled(positions) + 0.5) / 2.0**64


@dataclass(frozen=True, eq=False)
class Drawn:
    """The rows whose tickets are below a limit. They add, so any pass can draw a sample as it goes.

    The lists have an item for each batch that the rows came from.
    """

    data: list[pa.Table]
    origins: list[pa.Table]
    labels: list[pd.Index]
    positions: Integers
    tickets: Floats
    sizes: Integers
    most_bytes: float = _SAMPLE_BYTES
    limit: float = np.inf
    """It falls to the lowest ticket that found no room. No higher one may stay, or small rows would be favoured."""

    @classmethod
    def of(cls, batch: Batch, tickets: Floats, limit: float) -> Drawn:
        """``tickets`` has one for each row of the batch."""
        within = np.flatnonzero(tickets < limit)
        return replace(_from_batch(batch, None, within), tickets=tickets[within], limit=limit).cut_down()

    @classmethod
    def at(cls, batch: Batch, positions: Integers) -> Drawn:
        """The batch's rows among these sorted positions in its table."""
        return _from_batch(batch, None, within_batch(batch, positions))

    def __add__(self, later: Drawn) -> Drawn:
        return Drawn(
            self.data + later.data, self.origins + later.origins, self.labels + later.labels,
            np.append(self.positions, later.positions), np.append(self.tickets, later.tickets),
            np.append(self.sizes, later.sizes), self.most_bytes, min(self.limit, later.limit),
        ).cut_down()  # fmt: skip

    def cut_down(self) -> Drawn:
        limit = self.limit
        if self.sizes.sum() > self.most_bytes:
            order = np.argsort(self.tickets, kind="stable")
            room = max(
                int(np.searchsorted(np.cumsum(self.sizes[order]), self.most_bytes, "right")), _FEWEST_ROWS
            )
            if room < len(order):
                limit = min(limit, float(self.tickets[order[room]]))
        if (kept := self.tickets < limit).all():
            return self
        data, origins = (stack(tables).filter(kept) for tables in (self.data, self.origins))
        labels = [self.labels[0].append(self.labels[1:])[kept]] if self.labels else []
        arrays = self.positions[kept], self.tickets[kept], self.sizes[kept]
        return Drawn([data], [origins], labels, *arrays, self.most_bytes, limit)

    def stacked(self) -> Drawn:
        """With one item in each list, which travels faster."""
        return replace(self, data=[stack(self.data)], origins=[stack(self.origins)])

    def as_sample(self, table: Table) -> Sample:
        origins, labels = stack(self.origins), self.labels
        if table.index is not None:
            labels = [table.index[origins[SOURCE_ROW].to_numpy()]]
        index = labels[0].append(labels[1:]) if labels else None
        return Sample(stack(self.data), self.positions, origins, len(self.positions) == table.rows, index)


def within_batch(batch: Batch, positions: Integers) -> Integers:
    """The places in the batch of those sorted positions that it holds."""
    first, last = np.searchsorted(positions, [batch.offset, batch.offset + len(batch.positions)])
    return positions[first:last] - batch.offset


def _gather(table: Table, request: _Request, label: str) -> Sample:
    edges = np.searchsorted(request.positions, [*(block.offset for block in table.blocks), table.rows])
    blocks = [block for block, count in zip(table.blocks, np.diff(edges), strict=True) if count]
    if table.in_memory:
        taken = reduce(Drawn.__add__, (_take(block, request) for block in blocks))
    else:
        taken = reduce_blocks(table, _take, request, label=label, blocks=blocks)
    return taken.as_sample(table)


def _take(block: Block, request: _Request) -> Drawn:
    return reduce(Drawn.__add__, _from_each_part(block, request)).stacked()


def _from_each_part(block: Block, request: _Request) -> Iterator[Drawn]:
    late, offset = [name for name in request.columns if own_name(name) in block.messages], block.offset
    early = replace(request, columns=[name for name in request.columns if name not in late])
    for part in block.parts:
        first, last = np.searchsorted(request.positions, [offset, offset + part.rows])
        if last > first:
            own = replace(block, parts=(part,), offset=offset)
            drawn = reduce(Drawn.__add__, _from_each_batch(own, early, request.positions[last - 1]))
            yield _with_messages(drawn.stacked(), own, request.columns) if late else drawn
        offset += part.rows


def _from_each_batch(block: Block, request: _Request, last: int) -> Iterator[Drawn]:
    for batch in block.batches(request.columns):
        if len(within := within_batch(batch, request.positions)):
            yield replace(
                _from_batch(batch, block.parts[0], within), most_bytes=request.most_bytes
            ).cut_down()
        # A reader that has given all its rows is left to finish, and to check them.
        if last < batch.offset + len(batch.positions) < block.offset + block.rows:
            break


def _with_messages(drawn: Drawn, block: Block, columns: Sequence[str]) -> Drawn:
    (held,), rows = drawn.data, drawn.origins[0][SOURCE_ROW].to_numpy()
    data = pa.table(
        {
            n: held[n] if n in held.column_names else block.messages_at(block.parts[0], n, rows)
            for n in columns
        }
    )
    return replace(drawn, data=[data], sizes=row_bytes(data)).cut_down()


def _from_batch(batch: Batch, part: Part | None, within: Integers) -> Drawn:
    positions, at = batch.offset + within, batch.positions
    data = pa.table(
        [decoded(array.take(within)) for array in batch.data.columns], names=batch.data.schema.names
    )
    source_rows = at.start + within if isinstance(at, range) else at[within]
    origins = pa.table({SOURCE_FILE: pa.repeat(batch.source, len(within)), SOURCE_ROW: source_rows})
    labels = []
    if part and (index := getattr(part.piece, "index", None)) is not None:
        labels = [index[source_rows - part.piece.start]]
    sizes = row_bytes(data) if data.num_columns else np.zeros(len(within), np.int64)
    return Drawn([data], [origins], labels, positions, uniform_tickets(positions), sizes)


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
