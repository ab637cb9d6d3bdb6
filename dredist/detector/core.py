"""A table's central rows, and their ellipsoid, which anomalies among the others do not stretch."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.encoding.learn import Selection
from dredist.encoding.views import Views
from dredist.kernel.basis import least_distance, squared_projection
from dredist.solve.spectrum import decompose
from dredist.tables.values import decoded

_CORE_SHARE = 0.75
_RIDGE = 0.1
_AXES = 30
_ROUNDS = 3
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


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """A Mahalanobis distance: the distance in units of the thinnest direction, less what the wide axes forgive."""

    center: np.ndarray
    axes: np.ndarray
    """Shape (coordinates, at most 30)."""
    thinnest: float
    """The variance in that direction."""

    @classmethod
    def of_core(cls, x: np.ndarray, rng: np.random.Generator) -> Ellipsoid:
        """Fitted in turn to the three quarters of the rows that the last fit found nearest."""
        # A core of identical rows still needs a scale.
        floor = 0.01 * float(x.var(axis=0).mean()) + 1e-4
        fitted = cls(np.median(x, axis=0).astype(np.float64), np.zeros((x.shape[1], 1)), 1.0)
        for _ in range(_ROUNDS):
            distances = fitted.distance(x)
            fitted = cls._of(
                x[distances <= np.quantile(distances, _CORE_SHARE)].astype(np.float64), floor, rng
            )
        return fitted

    @classmethod
    def _of(cls, x: np.ndarray, floor: float, rng: np.random.Generator) -> Ellipsoid:
        center, width = x.mean(axis=0), x.shape[1]
        x = (x - center) / np.sqrt(len(x))
        span = np.eye(width) if width <= _AXES else rng.normal(size=(width, _AXES))
        for _ in range(3 if width > _AXES else 0):
            span = np.linalg.qr(x.T @ (x @ span))[0]
        along, total = x @ span, float(np.square(x).sum())
        variances, directions = decompose(along.T @ along)
        rest = (total - variances.sum()) / (width - _AXES) if width > _AXES else variances[0]
        ridge = _RIDGE * total / width + floor
        forgiven = np.maximum(1 / (rest + ridge) - 1 / (variances + ridge), 0)
        return cls(center, span @ directions * np.sqrt(forgiven), float(rest + ridge))

    def distance(self, x: np.ndarray) -> np.ndarray:
        squares = least_distance(x, self.center[None]) / np.float32(self.thinnest)
        squares -= squared_projection(x, self.center, self.axes)
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
