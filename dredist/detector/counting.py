"""The passes over every row: summing a basis on both tables, and the histogram of the reference's scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from dredist.detector.distinct import once_for_each
from dredist.detector.folding import FOLDS
from dredist.detector.layout import Layout
from dredist.detector.scoring import Scoring, held_out_rows
from dredist.detector.sides import Side
from dredist.encoding.learn import check_compatible
from dredist.engine.folds import FoldRule
from dredist.engine.moments import add_each
from dredist.engine.passes import reduce_blocks, reduce_together
from dredist.engine.sampling import Drawn
from dredist.solve.discovery import SCORE_BINS, histogram
from dredist.tables.table import Block, Run
from dredist.types import Integers, Mask


class Summable(Protocol):
    """Cells, whose sums are counts, or kernels, whose sums are Moments."""

    def zeros(self) -> Any: ...

    def add(self, total: Any, x: np.ndarray, surprises: np.ndarray | None, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class _Request:
    layouts: Sequence[Layout]
    bases: Sequence[Summable]
    rule: FoldRule
    placers: Integers
    wanted: Integers | None


@dataclass(frozen=True, eq=False)
class _Sums:
    totals: list[Any]
    """For each layout in turn, those of each fold's rows."""
    drawn: Drawn | None

    def __add__(self, later: _Sums) -> _Sums:
        drawn = self.drawn + later.drawn if self.drawn and later.drawn else self.drawn or later.drawn
        return _Sums(add_each(self.totals, later.totals), drawn)


def sum_tables(
    sides: Sequence[Side], layouts: Sequence[Layout], bases: Sequence[Summable]
) -> tuple[list[list[list[Any]]], list[Side]]:
    """Each layout's basis summed by table, layout and fold; and the sides, now with uniform samples.

    Reference rows that placed a shared layout look more ordinary than they are, and are left out.
    """
    reference, data = sides
    work = [
        (reference.table, _Request(layouts, bases, reference.rule, _placers(reference), None)),
        (data.table, _Request(layouts, bases, data.rule, np.empty(0, int), data.wanted)),
    ]
    sums = reduce_together(work, _sum_block, label="Summing")
    if sums[1].drawn is not None:
        sample = sums[1].drawn.as_sample(data.table)
        check_compatible(layouts[0].encoder, data.table, sample.data)
        data = replace(data, sample=sample, is_free=np.ones(len(sample), bool), wanted=None)
    totals = [[s.totals[first : first + FOLDS] for first in range(0, len(s.totals), FOLDS)] for s in sums]
    return totals, [reference, data]


def score_histogram(reference: Side, scoring: Scoring) -> Integers:
    return reduce_blocks(reference.table, _score_block, (scoring, _placers(reference)), label="Calibrating")


def _placers(side: Side) -> Integers:
    return side.sample.positions[~side.is_free]


def _runs(block: Block, columns: Sequence[str], placers: Integers) -> Iterator[tuple[Run, Mask]]:
    """Each run of rows, and which of them are placers."""
    for run in block.runs(list(dict.fromkeys(columns))):
        is_placer = np.zeros(len(run.data), bool)
        first, last = np.searchsorted(placers, [run.offset, run.offset + len(is_placer)])
        is_placer[placers[first:last] - run.offset] = True
        yield run, is_placer


def _sum_block(block: Block, request: _Request) -> _Sums:
    layouts, bases = request.layouts, request.bases
    totals, drawn = [basis.zeros() for basis in bases for _ in range(FOLDS)], None
    for run, is_placer in _runs(block, [*layouts[0].encoder.names, *request.rule.columns], request.placers):
        folds = np.where(is_placer, -1, request.rule.of_batch(run.data, run.offset))
        for fold, rows, x in held_out_rows(layouts, run.data, folds):
            own = layouts[fold % len(layouts)]
            # In every layout's basis a row has the surprises of its own, which it did not help to place.
            surprises = once_for_each(own.surprises, x) if own.tails else None
            data = run.data.take(rows) if len(layouts) > 1 else run.data
            for number, (layout, basis) in enumerate(zip(layouts, bases, strict=True)):
                place = number * FOLDS + fold
                totals[place] = basis.add(
                    totals[place], x if layout is own else layout.encoder.encode(data), surprises
                )
        if request.wanted is not None:
            for batch in run.batches:
                found = Drawn.at(batch, request.wanted)
                drawn = found if drawn is None else drawn + found
    return _Sums(totals, drawn and drawn.stacked())


def _score_block(block: Block, context: tuple[Scoring, Integers]) -> Integers:
    scoring, placers = context
    counts = np.zeros(SCORE_BINS, np.int64)
    for run, is_placer in _runs(block, [*scoring.columns, *scoring.rule.columns], placers):
        counts += histogram(scoring(run.data, run.offset)["score"][~is_placer])
    return counts
