"""The few wild values of a table that is its own reference, which must not come to look ordinary."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from dredist.encoding.learn import Selection
from dredist.encoding.views import Views
from dredist.tables.values import decoded

_FEW_ROWS, _FEW_SHARE = 5, 0.005
_MOST_WILD_SHARE = 0.03


def few_of(rows: int) -> int:
    """How many of a table's rows may share a wild value without making it ordinary."""
    return min(max(_FEW_ROWS, int(_FEW_SHARE * rows)), rows // 20)


def without_wild_rows(selection: Selection, sample: pa.Table) -> pa.Table:
    """Less the rows with a number over twice as far from its column's median as all but a few are.

    In a table that is its own reference they would set their column's scale, and so look ordinary.
    """
    wildness = np.zeros(len(sample))
    for name in (name for name in selection.names if selection.kinds[name] == "number"):
        values = Views(decoded(sample[name])).numbers("value").astype(np.float64)
        if (known := np.isfinite(values)).any():
            steps = np.abs(values[known] - np.median(values[known]))
            usual = np.sort(steps)[-1 - few_of(len(steps))]
            wildness[known] = np.maximum(wildness[known], steps / usual if usual else 0)
    return sample.filter(wildness <= max(2, np.quantile(wildness, 1 - _MOST_WILD_SHARE, method="higher")))
