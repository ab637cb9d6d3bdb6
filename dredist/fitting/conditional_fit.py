"""The conditional density p(y | x) on tables of any size: widths are chosen on a sample, then every row is summed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.encoding.encoder import Encoder
from dredist.engine.passes import reduce_blocks
from dredist.errors import InputError
from dredist.fitting.options import resolve_centers
from dredist.fitting.supervised import (
    Beside,
    encode_features,
)
from dredist.kernel.basis import Basis
from dredist.kernel.centers import typical_distance
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.conditional import coefficients, log_density, product_sums
from dredist.tables.table import Block, Table

_X_WIDTHS = 2.0 ** np.arange(-5, 1)
_Y_WIDTHS = 2.0 ** np.arange(-4, 0.5, 0.5)
_RIDGES = (0.01, 0.3)
_SEARCH_ROWS = 3000
_TILE = 8192


@dataclass(frozen=True, eq=False)
class RowReader:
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
class LogDensity:
    reader: RowReader
    bases: tuple[Basis, Basis]
    theta: np.ndarray

    def __call__(self, data: pa.RecordBatch, offset: int) -> np.ndarray:
        logs = [log_density(x, y, *self.bases, self.theta) for x, y in self.reader.tiles(data, offset)]
        return np.concatenate(logs) - np.log(self.reader.unit).sum()

    def density(self, data: pa.RecordBatch, offset: int) -> dict[str, np.ndarray]:
        return {"density": np.exp(self(data, offset))}


def fit_density(
    table: Table, features: list[str], outputs: Beside, count: int, rng: np.random.Generator
) -> LogDensity:
    """``count`` is the number of kernels."""
    encoder, sample = encode_features(table, features, rng)
    values = outputs.numbers(outputs.at(table, sample.positions))
    if not np.ptp(values, axis=0).all():
        raise InputError(f"{outputs.title} is constant, so it has no density.")
    reader = RowReader(encoder, outputs, values.mean(axis=0), values.std(axis=0))
    rows = np.column_stack([encoder.encode(sample.data, np.float64), (values - reader.origin) / reader.unit])
    with single_threaded_blas():
        bases, ridge = _search(count, rng.permutation(rows), encoder, rng)
    sums = reduce_blocks(table, _block_sums, (reader, bases), label="Summing kernels")
    return LogDensity(reader, bases, coefficients(sums, bases[1], ridge))


def mean_log_density(table: Table, function: LogDensity) -> float:
    return reduce_blocks(table, _block_likelihood, function, label="Scoring") / table.rows


def _search(
    count: int, rows: np.ndarray, encoder: Encoder, rng: np.random.Generator
) -> tuple[tuple[Basis, Basis], float]:
    """The held-out rows place no centres, or the narrowest kernels would always win."""
    held, rest = np.split(rows, [min(len(rows) // 3, _SEARCH_ROWS // 2)])
    x_width = encoder.width
    # Many columns of x would otherwise leave the centres bunched at the middle of y.
    stretch = np.ones(rows.shape[1])
    stretch[x_width:] = np.sqrt(max(rest[:, :x_width].var(axis=0).sum(), 1))
    centers = resolve_centers(count, encoder, rest * stretch, rng) / stretch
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


def _block_sums(block: Block, context: tuple[RowReader, tuple[Basis, Basis]]) -> np.ndarray:
    reader, (x_basis, y_basis) = context
    total = np.zeros((len(x_basis.centers) + 1, len(x_basis.centers)))
    for run in block.runs(reader.columns):
        for x, y in reader.tiles(run.data, run.offset):
            total += product_sums(x_basis.design(x), y_basis.design(y))
    return total


def _block_likelihood(block: Block, function: LogDensity) -> float:
    return sum(float(function(run.data, run.offset).sum()) for run in block.runs(function.reader.columns))
