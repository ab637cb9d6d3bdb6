"""The columns that may define a slice, coded on one grid for both samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dredist.encoding.kinds import LeftOut, choose_kind
from dredist.encoding.learn import Selection
from dredist.engine.sampling import stack
from dredist.findings.grid import Axis, Bins, Grid
from dredist.findings.slices import TEMPLATE
from dredist.jobs.explain.drawing import Side
from dredist.tables.table import Table
from dredist.tables.values import decoded
from dredist.types import Floats, Mask

TELLS_APART = "it tells the two tables apart"
_MOST_CODES = 32
_LEAST_OVERLAP = 0.1


def condition_grid(
    table: Table, selection: Selection, names: Sequence[str], sides: Sequence[Side], *, private: bool
) -> tuple[Grid, dict[str, str]]:
    """The reference's rows come first. Also returns why each other column is left out."""
    both = stack([side.data for side in sides])
    is_current = np.arange(len(both)) >= len(sides[0].data)
    kinds, left_out = _kinds(table, selection, names, both)
    grid = Grid.of(both, kinds, public=~is_current if private else None)
    values, weights = (np.concatenate([getattr(side, n) for side in sides]) for n in ("values", "weights"))
    axes: list[Axis] = []
    for axis in grid.axes:
        if axis.column not in selection.wanted and (why := _unfit(axis, is_current, values, weights)):
            left_out[axis.column] = why
        else:
            axes.append(axis)
    # Whole numbers may be codes, as of a server, or amounts. The search may treat them as either.
    codes = {
        axis.column: "category" for axis in axes if _may_be_codes(axis) and axis.column not in selection.kinds
    }
    coded = Grid.of(both, codes, public=~is_current if private else None)
    return replace(grid, axes=[*coded.axes, *axes]), left_out


def _kinds(
    table: Table, selection: Selection, names: Sequence[str], both: pa.Table
) -> tuple[dict[str, str], dict[str, str]]:
    kinds, left_out = {}, dict(selection.left_out)
    for name in names:
        kind = selection.kinds.get(name) or choose_kind(
            table.schema.field(name), decoded(both[name]), 2 * table.rows, wanted=name in selection.wanted
        )
        if name == "message" and TEMPLATE in names:
            kind = LeftOut("its template stands for it")
        if isinstance(kind, LeftOut):
            left_out[name] = kind.reason
        else:
            kinds[name] = kind
    return kinds, left_out


def _unfit(axis: Axis, is_current: Mask, values: Floats, weights: Floats) -> str | None:
    before, now = (
        np.bincount(axis.codes[side], minlength=axis.size) / side.sum() for side in (~is_current, is_current)
    )
    if np.minimum(before, now).sum() < _LEAST_OVERLAP and (
        isinstance(axis, Bins) or np.count_nonzero(now) <= _MOST_CODES
    ):
        return TELLS_APART
    if isinstance(axis, Bins):
        numbers = axis.numbers[weights > 0]
        if any(
            np.allclose(numbers, twin[weights > 0], rtol=1e-5, atol=0) for twin in (values, values * weights)
        ):
            return "it is the metric, or the metric times the weight"
    return None


def _may_be_codes(axis: Axis) -> bool:
    if not (isinstance(axis, Bins) and axis.kind == "number" and len(axis.edges) < _MOST_CODES):
        return False
    numbers = np.unique(axis.numbers[~np.isnan(axis.numbers)])
    return len(numbers) <= _MOST_CODES and bool((numbers == np.floor(numbers)).all())
