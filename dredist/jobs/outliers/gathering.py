"""The last pass: it counts the leads' slices exactly, and fetches their worst rows and the rows to explain."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dredist.detector.scoring import Scoring
from dredist.engine.passes import reduce_blocks
from dredist.findings.collection import KEPT_ROWS
from dredist.findings.counting import SliceCounter
from dredist.findings.leads import Lead
from dredist.findings.rows import Rows, batches_with_pieces, joined, whole_columns
from dredist.tables.table import Batch, Block, Table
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
    table: Table, needed: Sequence[str], positions: Integers, leads: Sequence[Lead], scorer: Rescorer | None
) -> Gathered:
    """Without a scorer, no lead's rows are fetched. Without leads, only blocks that hold a position are read."""
    counter = SliceCounter.of(leads)
    shown = [counter.slices.index(lead.slice) for lead in leads] if scorer else []
    request = _Request(whole_columns(table, needed), positions, counter, shown, scorer)
    edges = np.searchsorted(positions, [*(block.offset for block in table.blocks), table.rows])
    blocks = [b for b, held in zip(table.blocks, np.diff(edges), strict=True) if b.rows and (held or leads)]
    if table.in_memory or not blocks:
        found = reduce(operator.add, (_gather(block, request) for block in blocks), _nothing(request))
    else:
        found = reduce_blocks(table, _gather, request, label="Explaining", blocks=blocks)
    return found if scorer else replace(found, examples=[None] * len(leads))


def _nothing(request: _Request) -> Gathered:
    return Gathered(np.zeros(len(request.counter.slices), np.int64), None, [None] * len(request.shown))


def _gather(block: Block, request: _Request) -> Gathered:
    total = _nothing(request)
    for batch, piece in batches_with_pieces(block, request.columns):
        masks = request.counter.masks(batch.data)
        first, last = np.searchsorted(request.positions, [batch.offset, batch.offset + len(batch.data)])
        examined = (
            Rows.of_batch(batch, piece, request.positions[first:last] - batch.offset)
            if last > first
            else None
        )
        examples: list[Rows | None] = [None] * len(request.shown)
        if len(within := np.flatnonzero(np.any([masks[k] for k in request.shown], axis=0))):
            rows = Rows.of_batch(batch, piece, within, request.scorer)
            examples = [
                rows.take(np.flatnonzero(masks[k][within])).worst(KEPT_ROWS) or None for k in request.shown
            ]
        total += Gathered(np.array([np.count_nonzero(mask) for mask in masks], np.int64), examined, examples)
    return total
