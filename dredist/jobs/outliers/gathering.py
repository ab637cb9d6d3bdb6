"""After scoring: the leads' exact counts, their worst rows, and the rows to explain.

The scoring pass has kept those rows' values. So only the columns of the leads are read again, to count them, and
the columns that were not scored are read where they hold such a row.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from dredist.detector.scoring import Scoring
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import SOURCE_FILE, SOURCE_ROW, within_batch
from dredist.findings.collection import KEPT_ROWS
from dredist.findings.counting import SliceCounter
from dredist.findings.leads import Lead
from dredist.findings.rows import Rows, batches_with_pieces, joined, whole_columns
from dredist.jobs.outliers.tally import Tally
from dredist.tables.table import BLOCK_ROWS, Batch, Block, Table
from dredist.types import Integers


@dataclass(frozen=True, eq=False)
class Rescorer:
    """Gives some rows of a batch the scores that the scoring pass gave them."""

    scoring: Scoring

    def __call__(self, batch: Batch, within: Integers) -> dict[str, np.ndarray]:
        outputs = self.scoring.at(batch.data.take(within), batch.offset + within)
        return {name: outputs[name] for name in ("score", "p_value")}


@dataclass(frozen=True, eq=False)
class Gathered:
    counts: Integers
    """Of the counter's slices."""
    examined: Rows | None
    """The rows at the positions asked for."""
    examples: Sequence[Rows | None]
    """Each lead's worst rows."""
    sure: Sequence[int] | None = None
    """If not all of them are: how many of the first. The others are a sample."""

    def __add__(self, later: Gathered) -> Gathered:
        examples = [joined(pair, KEPT_ROWS) for pair in zip(self.examples, later.examples, strict=True)]
        return Gathered(self.counts + later.counts, joined([self.examined, later.examined]), examples)


@dataclass(frozen=True, eq=False)
class _Request:
    columns: list[str]
    positions: Integers
    counter: SliceCounter
    shown: list[int]
    """The slices whose rows are wanted."""
    scorer: Rescorer | None


def gather(
    table: Table, tally: Tally, positions: Integers, leads: Sequence[Lead], scorer: Rescorer | None
) -> Gathered:
    """``positions`` are among the tally's. Without a scorer, no lead's rows are fetched."""
    counter = SliceCounter.of(leads)
    shown = [counter.slices.index(lead.slice) for lead in leads] if scorer else []
    request = _Request(whole_columns(table, tally.values.column_names), positions, counter, shown, scorer)
    # A frame's labels come with its rows.
    kept = None if table.in_memory or table.collection or not len(positions) else _kept_rows(table, tally)
    if kept is None:
        found = _read(table, request)
    else:
        found = _from_kept(table, request, kept, tally.worst["position"])
        # Where it costs little, no finding has to make do with a sample of its rows.
        if found.sure is not None and table.rows <= BLOCK_ROWS:
            again = _read(table, replace(request, positions=positions[:0]))
            found = replace(found, examples=again.examples, sure=None)
    return found if scorer else replace(found, examples=[None] * len(leads))


def _kept_rows(table: Table, tally: Tally) -> Rows | None:
    if (kept := tally.with_values()) is None:
        return None
    (marks, values), parts = kept, [part for block in table.blocks for part in block.parts]
    holders = np.searchsorted(np.cumsum([part.rows for part in parts]), marks["position"], "right")
    added = {name: marks[name] for name in ("score", "p_value")}
    sources = pa.array([parts[k].piece.source for k in holders], pa.string())
    return Rows(
        values, pa.table({**added, SOURCE_FILE: sources, SOURCE_ROW: marks[SOURCE_ROW]}), marks["position"]
    )


def _from_kept(table: Table, request: _Request, kept: Rows, worst: Integers) -> Gathered:
    assert kept.positions is not None and kept.added is not None
    masks, places = request.counter.masks(kept.data), np.searchsorted(kept.positions, request.positions)
    examined = replace(kept, added=kept.added.select([SOURCE_FILE, SOURCE_ROW])).take(places)
    sets = [examined, *(kept.take(np.flatnonzero(masks[k])).worst(KEPT_ROWS) for k in request.shown)]
    unread = [name for name in request.columns if name not in kept.data.column_names]
    wanted = np.unique(np.concatenate([rows.positions for rows in sets]))[: None if unread else 0]
    read = _read(
        table,
        _Request(list(dict.fromkeys([*unread, *request.counter.columns])), wanted, request.counter, [], None),
    )

    def whole(rows: Rows) -> Rows:
        data = rows.data
        if read.examined and rows.positions is not None:
            rest = read.examined.data.take(np.searchsorted(wanted, rows.positions))
            for name in unread:
                data = data.append_column(name, rest[name])
        return replace(rows, data=data.select(request.columns))

    sure = [
        len(rows)
        if masks[k].sum() == read.counts[k]
        else int(np.isin(np.asarray(rows.positions), worst).sum())
        for k, rows in zip(request.shown, sets[1:], strict=True)
    ]
    is_exact = all(n == min(read.counts[k], KEPT_ROWS) for k, n in zip(request.shown, sure, strict=True))
    return Gathered(
        read.counts, whole(examined), [whole(rows) or None for rows in sets[1:]], None if is_exact else sure
    )


def _read(table: Table, request: _Request) -> Gathered:
    """Without slices to count, only blocks that hold a position are read."""
    blocks = [b for b in table.blocks if b.rows and (request.counter.slices or _holds(b, request.positions))]
    if table.in_memory or not blocks:
        return reduce(operator.add, (_gather(block, request) for block in blocks), _nothing(request))
    return reduce_blocks(table, _gather, request, label="Explaining", blocks=blocks)


def _holds(block: Block, positions: Integers) -> bool:
    return bool(np.ptp(np.searchsorted(positions, [block.offset, block.offset + block.rows])))


def _nothing(request: _Request) -> Gathered:
    return Gathered(np.zeros(len(request.counter.slices), np.int64), None, [None] * len(request.shown))


def _gather(block: Block, request: _Request) -> Gathered:
    total = _nothing(request)
    needs_rows = request.shown or _holds(block, request.positions)
    for batch, piece in batches_with_pieces(
        block, request.columns if needs_rows else request.counter.columns
    ):
        masks, asked = request.counter.masks(batch.data), within_batch(batch, request.positions)
        examined = Rows.of_batch(batch, piece, asked) if len(asked) else None
        examples: list[Rows | None] = [None] * len(request.shown)
        if len(within := np.flatnonzero(np.any([masks[k] for k in request.shown], axis=0))):
            rows = Rows.of_batch(batch, piece, within, request.scorer)
            examples = [
                rows.take(np.flatnonzero(masks[k][within])).worst(KEPT_ROWS) or None for k in request.shown
            ]
        total += Gathered(np.array([np.count_nonzero(mask) for mask in masks], np.int64), examined, examples)
    return total
