"""The conditional density p(y | x), on tables of any size."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.folds import FOLDS
from dredist.engine.inputs import open_table
from dredist.engine.passes import reduce_blocks
from dredist.engine.per_row import RowMap, as_values, map_rows
from dredist.engine.sampling import random_generator
from dredist.errors import InputError
from dredist.fitting.options import resolve_centers
from dredist.fitting.supervised import (
    Beside,
    as_matrix,
    encode_features,
    features_of,
    note_features,
    open_fitted,
)
from dredist.kernel.basis import Basis
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.conditional import coefficients, log_density, product_sums
from dredist.store.estimators import Saveable, restore
from dredist.store.stored import Stored
from dredist.tables.table import Block, Table

_X_WIDTHS = 2.0 ** np.arange(-5, 1)
_Y_WIDTHS = 2.0 ** np.arange(-4, 0.5, 0.5)
_RIDGES = (0.01, 0.3)
_SEARCH_ROWS = 3000
_TILE = 8192


@dataclass(frozen=True, eq=False)
class _Reader:
    """Rows as encoded x and standardised y."""

    encoder: Encoder
    y: Beside
    origin: np.ndarray
    unit: np.ndarray

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.encoder.names, *self.y.columns]))

    def tiles(self, data: pa.RecordBatch, offset: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        y = self.y.numbers(self.y.read(data, offset))
        if y.shape[1] != len(self.unit):
            raise InputError(f"`y` has {y.shape[1]} columns, but the model was fitted on {len(self.unit)}.")
        for start in range(0, len(data), _TILE):
            x = self.encoder.encode(data.slice(start, _TILE), np.float64)
            yield x, (y[start : start + _TILE] - self.origin) / self.unit


@dataclass(frozen=True, eq=False)
class _LogDensity:
    reader: _Reader
    bases: tuple[Basis, Basis]
    theta: np.ndarray

    def __call__(self, data: pa.RecordBatch, offset: int) -> np.ndarray:
        logs = [log_density(x, y, *self.bases, self.theta) for x, y in self.reader.tiles(data, offset)]
        return np.concatenate(logs) - np.log(self.reader.unit).sum()

    def density(self, data: pa.RecordBatch, offset: int) -> dict[str, np.ndarray]:
        return {"density": np.exp(self(data, offset))}


class ConditionalDensity(Saveable):
    """The density of numeric y given x, which may be skewed, have several peaks, or widen with x.

    It is fitted as the ratio p(x, y) / p(x). The two kernel widths and the ridge are chosen by held-out
    likelihood on a sample; every row then enters the fit.

    Parameters
    ----------
    centers
        How many kernels to place.
    """

    _kind = "conditional"

    def __init__(self, *, centers: int = 128, random_state: Any = 0) -> None:
        self.centers = centers
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> ConditionalDensity:
        """``y`` is an array with one column or more, or the name or names of columns of ``X``."""
        table, rng = open_table(as_matrix(X), "X"), random_generator(self.random_state)
        outputs = Beside.of(table, y, "y", several=True)
        if table.rows < FOLDS:
            raise InputError(
                f"{table.name} has {table.rows} sample(s), and at least {FOLDS} rows are needed."
            )
        if not np.isscalar(self.centers):
            raise InputError("`centers` must be a count.")
        features = features_of(table, outputs)
        encoder, sample = encode_features(table, features, rng)
        values = outputs.numbers(outputs.at(table, sample.positions))
        if not np.ptp(values, axis=0).all():
            raise InputError(f"{outputs.title} is constant, so it has no density.")
        reader = _Reader(encoder, outputs, values.mean(axis=0), values.std(axis=0))
        rows = np.column_stack(
            [encoder.encode(sample.data, np.float64), (values - reader.origin) / reader.unit]
        )
        with single_threaded_blas():
            bases, ridge = self._search(rng.permutation(rows), encoder, rng)
        sums = reduce_blocks(table, _block_sums, (reader, bases), label="Summing kernels")
        note_features(self, table, features)
        self._encoder, self._origin, self._unit = encoder, reader.origin, reader.unit
        self._centers, self._y_centers = bases[0].centers, bases[1].centers
        self._sigmas = np.array([basis.sigma for basis in bases])
        self._theta = coefficients(sums, bases[1], ridge)
        return self

    def _search(
        self, rows: np.ndarray, encoder: Encoder, rng: np.random.Generator
    ) -> tuple[tuple[Basis, Basis], float]:
        """The held-out rows place no centres, or the narrowest kernels would always win."""
        held, rest = np.split(rows, [min(len(rows) // 3, _SEARCH_ROWS // 2)])
        x_width = encoder.width
        # Many columns of x would otherwise leave the centres bunched at the middle of y.
        stretch = np.ones(rows.shape[1])
        stretch[x_width:] = np.sqrt(max(rest[:, :x_width].var(axis=0).sum(), 1))
        centers = resolve_centers(self.centers, encoder, rest * stretch, rng) / stretch
        x_centers, y_centers = np.hsplit(centers, [x_width])
        x, y = np.hsplit(rest[:_SEARCH_ROWS], [x_width])
        x_held, y_held = np.hsplit(held, [x_width])
        x_bases = [Basis(x_centers, float(sigma)) for sigma in typical_distance(x, x_centers) * _X_WIDTHS]
        y_bases = [Basis(y_centers, float(sigma)) for sigma in _Y_WIDTHS]
        x_designs, y_designs = [basis.design(x) for basis in x_bases], [basis.design(y) for basis in y_bases]
        scores = {}
        for i, j in itertools.product(range(len(x_bases)), range(len(y_bases))):
            sums = product_sums(x_designs[i], y_designs[j])
            for ridge in _RIDGES:
                theta = coefficients(sums, y_bases[j], ridge)
                scores[i, j, ridge] = log_density(x_held, y_held, x_bases[i], y_bases[j], theta).mean()
        i, j, ridge = max(scores, key=scores.__getitem__)
        return (x_bases[i], y_bases[j]), ridge

    def density(self, X: Any, y: Any) -> Any:
        """p(y | x) at each row, in y's own units: NumPy or pandas for a table in memory, else lazy."""
        table, function = self._open(X, y)
        job = RowMap(function.density, function.reader.columns, {"density": np.float64})
        return as_values(table, map_rows(table, job)[0]["density"])

    def score(self, X: Any, y: Any) -> float:
        """The mean of log p(y | x)."""
        table, function = self._open(X, y)
        return reduce_blocks(table, _block_likelihood, function, label="Scoring") / table.rows

    def _open(self, X: Any, y: Any) -> tuple[Table, _LogDensity]:
        table = open_fitted(self, X)
        reader = _Reader(self._encoder, Beside.of(table, y, "y", several=True), self._origin, self._unit)
        bases = Basis(self._centers, self._sigmas[0]), Basis(self._y_centers, self._sigmas[1])
        return table, _LogDensity(reader, bases, self._theta)


def _block_sums(block: Block, context: tuple[_Reader, tuple[Basis, Basis]]) -> np.ndarray:
    reader, (x_basis, y_basis) = context
    total = np.zeros((len(x_basis.centers) + 1, len(x_basis.centers)))
    for run in block.runs(reader.columns):
        for x, y in reader.tiles(run.data, run.offset):
            total += product_sums(x_basis.design(x), y_basis.design(y))
    return total


def _block_likelihood(block: Block, function: _LogDensity) -> float:
    return sum(float(function(run.data, run.offset).sum()) for run in block.runs(function.reader.columns))


def from_stored(stored: Stored) -> ConditionalDensity:
    return restore(stored, [ConditionalDensity])
