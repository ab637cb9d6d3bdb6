"""What the methods in ``baselines`` share: a limit on rows, the encoding, and evaluation in slabs."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.learn import Scaling
from dredist.engine.folds import FOLDS
from dredist.engine.inputs import open_tables
from dredist.engine.per_row import map_to_values
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.options import Grid, as_grid
from dredist.fitting.overlap import warn_if_apart
from dredist.fitting.pair import encode_pair, open_for
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.store.estimators import Saveable
from dredist.tables.table import Table

SLAB = 1000


class InMemory(Saveable):
    _kind = "baselines"
    _max_rows: ClassVar[int]
    _scaling: ClassVar[Scaling] = "robust"
    _instead: ClassVar[str] = "ULSIF"

    def __init__(self, *, sigma: Grid = None, standardize: bool = True, random_state: Any = 0) -> None:
        self.sigma = sigma
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, numerator: Any, denominator: Any) -> Self:
        tables = open_tables(numerator=numerator, denominator=denominator)
        for table in tables:
            self._check_size(table)
        rng = random_generator(self.random_state)
        pair = encode_pair(tables, self._scaling if self.standardize else "none", rng)
        if isinstance(self, InMemoryRatio):
            warn_if_apart(pair)
        self._encoder = pair.encoder
        with single_threaded_blas():
            self._solve(np.ascontiguousarray(pair.x[0]), np.ascontiguousarray(pair.x[1]), rng)
        return self

    def _check_size(self, table: Table) -> None:
        # The second bound is what a sample can hold of a very wide table.
        most = min(self._max_rows, max(2000, 8_000_000 // len(table.schema)))
        limits = f"{type(self).__name__} takes {FOLDS} to {most:,} rows a side, and {table.name} has {table.rows:,}."
        if table.rows < FOLDS:
            raise InputError(limits)
        if table.rows > most:
            raise InputError(f"{limits} Pass a sample, or use {self._instead}, which takes any size.")

    def _solve(self, p: np.ndarray, q: np.ndarray, rng: np.random.Generator) -> None:
        """Set the fitted attributes, from every encoded row."""
        raise NotImplementedError

    def _at(self, x: np.ndarray) -> np.ndarray:
        """The estimate at a slab of encoded rows."""
        raise NotImplementedError

    def _widths(self, x: np.ndarray, multiples: Any) -> np.ndarray:
        """Those that were given, or else these multiples of the typical distance."""
        if (given := as_grid(self.sigma, "sigma")) is not None:
            return given
        return typical_distance(x, x[:: max(1, len(x) // 200)]) * np.asarray(multiples)

    def _values(self, x: Any, name: str) -> Any:
        check_is_fitted(self)
        return map_to_values(open_for(self._encoder, x), self._on_batch, self._encoder.names, name)

    def _on_batch(self, data: pa.RecordBatch) -> np.ndarray:
        slabs = (data.slice(start, SLAB) for start in range(0, len(data), SLAB))
        return np.concatenate([self._at(self._encoder.encode(slab, np.float64)) for slab in slabs])


class InMemoryRatio(InMemory):
    def ratio(self, x: Any) -> Any:
        """The ratio at each row: NumPy or pandas for a table in memory, else a lazy Dask collection."""
        return self._values(x, "ratio")
