"""Samples of two tables on one grid, and the likelihood ratios that compare them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import xlogy

from dredist.engine.folds import copied_share, row_keys
from dredist.engine.sampling import stack
from dredist.findings.beam import Found, Search
from dredist.findings.grid import Cut, Grid
from dredist.findings.slices import TEMPLATE
from dredist.findings.vectors import vector_axes
from dredist.tables.schema import is_number
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import decoded
from dredist.types import Floats, Integers, Mask

LEAST_RATIO = 1.5
"""A slice must hold this many times its expected rows, or this many times fewer, to be worth telling."""
DISCOUNT = 0.9
"""A further condition must raise the evidence by about a tenth."""


@dataclass(frozen=True, eq=False)
class Pair:
    """The reference's rows come first."""

    grid: Grid
    is_current: Mask
    weights: Floats
    """How much of an independent row each row is. Rows that a finding has explained weigh nothing."""
    axes: Sequence[int]
    """Those that may define a slice."""
    copies: tuple[float, float] = (1.0, 1.0)
    """How many times over the reference holds its rows, and the data."""
    is_private: bool = False

    @classmethod
    def of(
        cls,
        reference: pa.Table,
        current: pa.Table,
        kinds: Mapping[str, str],
        *,
        weights: Floats | None = None,
        odd: Mask | None = None,
        templates: Mapping[str, Templates] | None = None,
        private: bool = False,
    ) -> Pair:
        """``weights`` and ``odd`` are of the current rows."""
        kinds = {
            n: kind for n, kind in kinds.items() if n in reference.column_names and n in current.column_names
        }
        if TEMPLATE in kinds:
            kinds.pop("message", None)
        sides = [reference.select(list(kinds)), current.select(list(kinds))]
        columns = {name: stack([side.select([name]) for side in sides])[0] for name in kinds}
        for name in (name for name in kinds if pa.float32() in [side[name].type for side in sides]):
            if is_number(columns[name].type):
                # Or a cut could fall between the two spellings of 0.1.
                columns[name] = columns[name].cast(pa.float32(), safe=False)
        is_current = np.arange(len(reference) + len(current)) >= len(reference)
        focus = [~is_current, *([] if odd is None else [np.append(np.zeros(len(reference), bool), odd)])]
        grid = Grid.of(
            pa.table(columns),
            kinds,
            templates=templates,
            focus=focus,
            public=~is_current if private else None,
        )
        for name in (name for name, kind in kinds.items() if kind == "vector"):
            grid.axes.extend(vector_axes(name, decoded(columns[name]), is_current, focus, is_private=private))
        axes = [k for k, axis in enumerate(grid.axes) if axis.kind != "time"]
        copies = _copies(*sides), _copies(*sides[::-1])
        own = np.where(is_current, 1 / copies[1], 1 / copies[0])
        if weights is not None:
            own[is_current] *= weights
        return cls(replace(grid, rows=len(is_current)), is_current, own, axes, copies, private)

    @property
    def live(self) -> Mask:
        return self.weights > 0

    @property
    def sides(self) -> Floats:
        """Each row's weight as a current row, and as a reference row."""
        return np.stack([self.weights * self.is_current, self.weights * ~self.is_current])

    def shares(self, rows: Mask) -> Floats:
        """Of the current rows and of the reference's, the share among these."""
        sides = self.sides
        return sides @ rows / np.maximum(sides.sum(axis=1), 1e-300)

    def within(self, rows: Mask) -> Pair:
        return replace(self, weights=self.weights * rows)

    def without_axis(self, axis: int) -> Pair:
        """Without any axis of its column."""
        column = self.grid.axes[axis].column
        return replace(self, axes=[other for other in self.axes if self.grid.axes[other].column != column])

    def count_search(self, sign: int = 0, ratio: float = LEAST_RATIO) -> Search:
        """For slices that hold too many rows (1), too few (-1) or either."""
        sides = self.sides
        score = partial(change_evidence, sides.sum(axis=1), sign, ratio)
        return Search(self.grid, sides, score, self.live, self.axes, discount=DISCOUNT)

    def best_slices(self) -> list[Found]:
        """Those whose counts differ most, best first."""
        strict = self.count_search()
        found = strict.best()
        # The way to a slice may lead through wider ones that differ too little to be told.
        for each in self.count_search(ratio=1).best(width=6)[:2]:
            found += [strict.polished(strict.evaluate(each.cuts))] if each.score > 0 else []
        return sorted(found, key=lambda each: -each.score)

    def best_cut(self, axis: int, sign: int) -> Cut | None:
        found = replace(self.count_search(sign), axes=[axis], choice_price=0.3).best(depth=1)
        return found[0].cuts[0] if found else None


def _copies(own: pa.Table, other: pa.Table) -> float:
    keys = row_keys(own)
    if copied_share(keys, row_keys(other)) <= 0.2:
        return 1.0
    # One burst of like rows is a finding. Copies throughout the table are not.
    counts = np.unique(keys, return_counts=True)[1]
    counts = np.minimum(counts, np.quantile(counts, 0.95))
    return float(counts @ counts / counts.sum())


def log_likelihood_ratio(first: Floats | Integers, second: Floats | Integers) -> Floats:
    """Half the G statistic of two rows of counts, whose cells lie along axis 0."""
    return _split(first.sum(axis=0), second.sum(axis=0)) - _split(first, second).sum(axis=0)


def _split(first: Floats | Integers, second: Floats | Integers) -> Floats:
    first, second = np.maximum(first, 0), np.maximum(second, 0)
    return xlogy(first + second, first + second) - xlogy(first, first) - xlogy(second, second)


def slice_evidence(totals: Floats, sums: Floats) -> Floats:
    """That a slice's share differs between two sets of rows."""
    return (
        _split(totals[0], totals[1])
        - _split(sums[0], sums[1])
        - _split(totals[0] - sums[0], totals[1] - sums[1])
    )


def change_evidence(totals: Floats, sign: int, ratio: float, sums: Floats) -> Floats:
    now, before = sums / np.maximum(totals, 1e-300)[:, None]
    is_grown, is_shrunk = now > ratio * before, before > ratio * now
    # A slice and the rest of the table tell one story. The smaller of the two tells it.
    is_wanted = (
        is_grown if sign > 0 else is_shrunk if sign < 0 else (is_grown | is_shrunk) & (now + before <= 1.0001)
    )
    return np.where(is_wanted, slice_evidence(totals, sums), 0)
