"""How closely each column of the training sample matches the target's, before and after weighting."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.encoding.views import Views
from dredist.encoding.wording import spell
from dredist.fitting.pair import EncodedPair
from dredist.solve.bins import bin_codes, choose_edges, even_quantiles
from dredist.tables.values import as_text, decoded

_BINS = 10


@dataclass(frozen=True, eq=False)
class Balance:
    name: str
    shares: pd.DataFrame
    """By bin: the share of rows in the target, and in the training data before and after weighting."""

    def distance(self, when: str) -> float:
        """The share of training rows that would have to change bins to match the target."""
        return float((self.shares[when] - self.shares["target"]).abs().sum() / 2)


def balances(pair: EncodedPair, weights: np.ndarray) -> list[Balance]:
    """Worst first. ``pair`` holds the target, then the training data, whose sample has these ``weights``."""
    found = []
    for column in pair.encoder.columns:
        arrays = [decoded(sample.data[column.name]) for sample in pair.samples]
        labels, (target, train) = _number_bins(column.axis, arrays) if column.axis else _category_bins(arrays)
        counts = pd.DataFrame(
            {
                "target": np.bincount(target, minlength=len(labels)),
                "before": np.bincount(train, minlength=len(labels)),
                "after": np.bincount(train, weights, minlength=len(labels)),
            },
            index=labels,
        )
        found.append(Balance(column.name, counts[counts.any(axis=1).to_numpy()] / counts.sum()))
    return sorted(found, key=lambda balance: -balance.distance("before"))


def _number_bins(view: str, arrays: list[pa.Array]) -> tuple[list[str], list[np.ndarray]]:
    sides = [Views(array).numbers(view) for array in arrays]
    pooled = np.concatenate(sides)
    edges = choose_edges(pooled, even_quantiles(_BINS))
    unit = " h" if view.startswith("hour") else ""
    tops = [pooled[pooled <= edge].max() for edge in edges]
    last = f"> {spell(tops[-1])}{unit}" if tops else "any"
    labels = [*(f"≤ {spell(top)}{unit}" for top in tops), last, "missing"]
    return labels, [bin_codes(side, edges) for side in sides]


def _category_bins(arrays: list[pa.Array]) -> tuple[list[str], list[np.ndarray]]:
    sides = [as_text(array).to_pandas() for array in arrays]
    common = pd.concat(sides).value_counts().index[:_BINS]
    codes = [
        np.where(side.isna(), len(common) + 1, common.get_indexer(side) % (len(common) + 1)) for side in sides
    ]
    return [*common, "(others)", "(missing)"], codes
