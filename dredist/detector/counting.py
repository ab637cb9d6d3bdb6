"""The pass that sums every row of both tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dredist.detector.folding import FOLDS
from dredist.detector.layout import Layout
from dredist.detector.scorer import Counts
from dredist.detector.scoring import held_out_rows
from dredist.engine.folds import FoldRule
from dredist.engine.moments import add_each
from dredist.engine.passes import reduce_together
from dredist.engine.sampling import Drawn, Sample
from dredist.tables.table import Block, Run, Table
from dredist.types import Integers

Counted = list[list[Counts]]
"""One table's counts, by layout and fold."""


@dataclass(frozen=True, eq=False)
class _Request:
    layouts: Sequence[Layout]
    rule: FoldRule
    has_ratio: bool
    wanted: Integers | None


@dataclass(frozen=True, eq=False)
class _Sums:
    counts: list[Counts]
    """For each layout in turn, those of each fold's rows."""
    drawn: Drawn | None = None

    def __add__(self, later: _Sums) -> _Sums:
        drawn = self.drawn + later.drawn if self.drawn and later.drawn else self.drawn or later.drawn
        return _Sums(add_each(self.counts, later.counts), drawn)


def count_tables(
    tables: Sequence[Table], rules: Sequence[FoldRule], layouts: Sequence[Layout], wanted: Integers | None
) -> tuple[list[Counted], Sample | None]:
    """Of the reference and the data, which has no rows if it is its own reference; and the data's ``wanted`` rows."""
    work = [
        (table, _Request(layouts, rule, len(tables) > 1, positions))
        for table, rule, positions in zip(tables, rules, (None, wanted), strict=False)
    ]
    sides = [*reduce_together(work, _count_block, label="Summing kernels"), _nothing(layouts)][:2]
    counted = [[s.counts[first : first + FOLDS] for first in range(0, len(s.counts), FOLDS)] for s in sides]
    return counted, None if sides[1].drawn is None else sides[1].drawn.as_sample(tables[1])


def folded_runs(block: Block, layout: Layout, rule: FoldRule) -> Iterator[tuple[Run, np.ndarray]]:
    for run in block.runs(list(dict.fromkeys([*layout.encoder.names, *rule.columns]))):
        yield run, rule.of_batch(run.data, run.offset)


def _nothing(layouts: Sequence[Layout]) -> _Sums:
    each = (
        Counts.of(layout, np.empty((0, layout.encoder.width), np.float32), has_ratio=False)
        for layout in layouts
    )
    return _Sums([counts for counts in each for _ in range(FOLDS)])


def _count_block(block: Block, request: _Request) -> _Sums:
    totals, drawn = _nothing(request.layouts).counts, None
    for run, folds in folded_runs(block, request.layouts[0], request.rule):
        for number, layout in enumerate(request.layouts):
            for fold, _, x in held_out_rows([layout], run.data, folds):
                totals[number * FOLDS + fold] += Counts.of(layout, x, has_ratio=request.has_ratio)
        if request.wanted is not None:
            for batch in run.batches:
                found = Drawn.at(batch, request.wanted)
                drawn = found if drawn is None else drawn + found
    return _Sums(totals, drawn and drawn.stacked())
