"""From a batch of rows to sketches. This is the work that a task does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from dredist.engine.sampling import lowest
from dredist.kernel.basis import accumulate
from dredist.sketches.basis import PLAIN, REPEATED, SketchBasis, row_hashes
from dredist.sketches.bins import Categories, CategoryBins, count_between
from dredist.sketches.copies import DistinctRows
from dredist.sketches.row_sample import RowSample
from dredist.sketches.sketch import Sketch
from dredist.tables.schema import is_text

# Bounds the float32 sums' error, and keeps the intermediate arrays in the cache.
_STEP = 8192


@dataclass(frozen=True, eq=False)
class ReadBatch:
    """Everything that is computed row by row, done once for all the groups in a batch."""

    basis: SketchBasis
    data: pa.RecordBatch
    features: np.ndarray
    """Shape (features, rows)."""
    values: list[np.ndarray | Categories]
    hashes: np.ndarray
    priorities: np.ndarray
    roles: np.ndarray

    @classmethod
    def of(cls, basis: SketchBasis, data: pa.RecordBatch, offset: int) -> ReadBatch:
        from dredist.kernel.counting import lottery

        # The encoder and the bins both work on distinct values: find those once.
        arrays = [data.column(name) for name in basis.names]
        arrays = [
            array.dictionary_encode() if isinstance(bins, CategoryBins) and is_text(array.type) else array
            for array, bins in zip(arrays, basis.bins, strict=True)
        ]
        data = pa.RecordBatch.from_arrays(arrays, names=basis.names)
        features = basis.encoder.encode(data).T
        hashes = row_hashes(features)
        values = [bins.read(array) for array, bins in zip(arrays, basis.bins, strict=True)]
        return cls(basis, data, features, values, hashes, lottery(hashes, offset), basis.roles_of(hashes))

    def sketch(self, rows: np.ndarray | slice = slice(None)) -> Sketch:
        """Of all the rows, or of those at the given positions."""
        sketch = Sketch.empty(self.basis)
        counts = sketch.part("column_counts")
        for name, bins, values, row in zip(
            self.basis.names, self.basis.bins, self.values, counts, strict=True
        ):
            if others := bins.count(values[rows], row):  # type: ignore[arg-type]
                sketch.others[name] = others
        positions, roles = np.arange(len(self.data))[rows], self.roles[rows]
        sketch.part("rows")[:] = np.bincount(roles, minlength=3)
        sketch.distinct = DistinctRows.of(self.hashes[rows])
        for role in (PLAIN, REPEATED):
            chosen = positions[roles == role]
            for start in range(0, len(chosen), _STEP):
                _add_joint(sketch, role, _take(self.features, chosen[start : start + _STEP]))
        if self.basis.kept_rows:
            kept = positions[lowest(self.priorities[rows], self.basis.kept_rows)]
            sketch.sample = RowSample.of(
                self.priorities[kept], self.features[:, kept].T, self.data.take(kept)
            )
        return sketch


def _take(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if rows[-1] - rows[0] + 1 == len(rows):
        return np.ascontiguousarray(features[:, rows[0] : rows[-1] + 1])
    return features.take(rows, axis=1, mode="clip")


def _add_joint(sketch: Sketch, role: int, features: np.ndarray) -> None:
    basis = sketch.basis
    for width, moments in enumerate(accumulate(features.T, basis.centers, basis.sigmas.tolist())):
        sketch.part("kernel_sums")[role, width] += moments.s1
        sketch.part("kernel_products")[role, width] += _triangle(moments.s2)
    centered = basis.centered(features)
    sketch.part("feature_sums")[role] += centered.sum(axis=1)
    sketch.part("feature_products")[role] += _triangle(centered @ centered.T)
    counts = np.zeros_like(sketch.part("derived_counts")[role])
    for values, edges, row in zip(basis.derive(features, centered), basis.used_edges, counts, strict=True):
        count_between(values, edges, row)
    sketch.part("derived_counts")[role] += counts


def _triangle(matrix: np.ndarray) -> np.ndarray:
    return matrix[_lower(len(matrix))]


@cache
def _lower(size: int) -> np.ndarray:
    return np.tri(size, dtype=bool)
