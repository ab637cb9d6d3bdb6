"""Linear projections of tables of any size: they are searched for on a sample, and then refined on every row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from dredist.encoding.coders import LinearCoder
from dredist.encoding.encoder import Encoder
from dredist.engine.moments import add_each, encoded_slices
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import Sample
from dredist.errors import InputError
from dredist.fitting.pair import EncodedPair
from dredist.fitting.supervised import Beside
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.independence import Dependence, Features, FeatureSums, dependence_of, unmix
from dredist.solve.subspace import Rows, SubspaceFit, find_subspace
from dredist.solve.whitening import Whitening
from dredist.tables.table import Block, Table
from dredist.tables.values import as_numbers, as_text, is_missing
from dredist.types import Floats

MOST_DIRECTIONS, MOST_SOURCES = 10, 100
_FEWEST_ROWS = 5
_PASSES = 3
_TILE = 8192
_MOST_LEVELS, _KNOTS = 32, 7


@dataclass(frozen=True, eq=False)
class Projection:
    """``(encoded row - mean) @ matrix``."""

    mean: Floats
    matrix: Floats
    strength: float
    """What was maximised or minimised: a divergence, or mutual information."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectedEncoder(Encoder):
    """An encoder whose coordinates are then projected."""

    projection: Floats
    """Shape (coordinates + 1, directions). The last row is the offset."""

    @classmethod
    def of(cls, encoder: Encoder, projection: Floats) -> ProjectedEncoder:
        return cls(
            **{item.name: getattr(encoder, item.name) for item in fields(Encoder)}, projection=projection
        )

    def encode(self, data: pa.RecordBatch | pa.Table, dtype: DTypeLike = np.float32) -> Floats:
        return (super().encode(data, np.float64) @ self.projection[:-1] + self.projection[-1]).astype(dtype)


def in_shift_directions(
    pair: EncodedPair, count: int, rng: np.random.Generator
) -> tuple[EncodedPair, Floats]:
    """The pair in the ``count`` directions in which it differs, and the projection that takes it there."""
    found = fit_shift_directions(pair, count, rng)
    projection = np.vstack([found.matrix, -found.mean @ found.matrix])
    x = [(side - found.mean) @ found.matrix for side in pair.x]
    return replace(pair, encoder=ProjectedEncoder.of(pair.encoder, projection), x=x), projection


def origins_of(encoder: Encoder) -> Floats:
    """What an encoding that takes numbers as they are subtracts from each column."""
    return np.array(
        [coder.origin for c in encoder.columns for coder in c.coders if isinstance(coder, LinearCoder)]
    )


def project(encoder: Encoder, mean: Floats, components: Floats, data: pa.RecordBatch) -> Floats:
    """``mean`` and ``components`` are in the input's units."""
    offset = mean - origins_of(encoder)
    return np.concatenate([(x - offset) @ components.T for x in encoder.encode_in_slices(data, np.float64)])


def fit_shift_directions(pair: EncodedPair, count: int, rng: np.random.Generator) -> Projection:
    for table in pair.tables:
        _require_rows(table)
    sizes = [len(x) for x in pair.x]
    x, signs = np.vstack(pair.x), np.repeat([1.0, -1.0], sizes)[:, None]
    weights = np.repeat(0.5 / np.array(sizes), sizes)
    with single_threaded_blas():
        white = Whitening.learn(x, weights)
        _require_count(count, white, pair.tables[0], MOST_DIRECTIONS)
        rows = Rows(white(x), signs, weights)
        fit, explained = find_subspace(rows, count, white.loadings, rng)
    if not pair.is_whole:
        readers = [
            _Reader(pair.encoder, white, sign, 0.5 / table.rows)
            for sign, table in zip((1.0, -1.0), pair.tables, strict=True)
        ]
        fit = _refine_on_every_row(fit, rows, list(zip(pair.tables, readers, strict=True)))
    return Projection(white.mean, white.matrix @ fit.directions, max(explained / 2, 0.0))


def fit_sufficient_directions(
    table: Table, encoder: Encoder, sample: Sample, y: Beside, count: int, rng: np.random.Generator
) -> Projection:
    _require_rows(table)
    x, (values,) = encoder.encode(sample.data, np.float64), y.at(table, sample.positions)
    with single_threaded_blas():
        white, outcome = Whitening.learn(x), _Outcome.learn(y, values)
        _require_count(count, white, table, MOST_DIRECTIONS)
        rows = Rows(white(x), outcome(values), np.full(len(x), 1 / len(x)))
        fit, explained = find_subspace(rows, count, white.loadings, rng)
    if not sample.is_whole:
        fit = _refine_on_every_row(fit, rows, [(table, _Reader(encoder, white, outcome, 1 / table.rows))])
    return Projection(white.mean, white.matrix @ fit.directions, max(explained / 2, 0.0))


def fit_sources(
    table: Table, encoder: Encoder, sample: Sample, count: int | None, rng: np.random.Generator
) -> Projection:
    """With fewer sources than columns, they are sought among the leading principal components."""
    _require_rows(table)
    x = encoder.encode(sample.data, np.float64)
    with single_threaded_blas():
        white = Whitening.learn(x)
        count = max(white.rank, 1) if count is None else count
        _require_count(count, white, table, MOST_SOURCES)
        matrix = white.matrix[:, :count] @ unmix(white(x)[:, :count], rng)
        found = dependence_of((x - white.mean) @ matrix)
    mean = white.mean
    for _ in range(0 if sample.is_whole else _PASSES - 1):
        context = (encoder, mean, matrix, Features.learn((x - mean) @ matrix))
        found = Dependence(reduce_blocks(table, _block_features, context, label="Unmixing"))
        matrix = matrix @ found.step(rotate_only=False)
    # The least Gaussian first: their Fisher information is the largest.
    matrix = matrix[:, np.argsort(-np.square(found.a).sum(axis=1), kind="stable")]
    left = np.triu(found.pairs - found.noise, 1).sum()
    return Projection(mean, matrix / ((x - mean) @ matrix).std(axis=0), max(float(left), 0.0))


def _require_rows(table: Table) -> None:
    if table.rows < _FEWEST_ROWS:
        raise InputError(
            f"{table.name} has {table.rows} sample(s), and at least {_FEWEST_ROWS} rows are needed."
        )


def _require_count(count: object, white: Whitening, table: Table, most: int) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= most:
        raise InputError(f"The number of components must be from 1 to {most}; got {count!r}.")
    if int(count) > white.rank:
        raise InputError(
            f"{table.name} has {len(white.mean)} feature(s) that vary in {white.rank} independent direction(s), too "
            f"few for {count} component(s). Ask for fewer, or add columns."
        )


@dataclass(frozen=True, eq=False)
class _Outcome:
    """White features of y: its classes' indicators, or for numbers, tent functions between quantiles."""

    y: Beside
    knots: Floats | list[str]
    white: Whitening | None = None

    @classmethod
    def learn(cls, y: Beside, values: pa.Array) -> _Outcome:
        knots: Floats | list[str]
        if as_numbers(values)[1] is None:
            numbers = y.numbers([values])[:, 0]
            knots = np.unique(numbers)
            if len(knots) > (_MOST_LEVELS if np.all(knots == np.round(knots)) else _KNOTS):
                knots = np.unique(np.quantile(numbers, np.linspace(0.005, 0.995, _KNOTS)))
        else:
            knots = as_text(values).to_pandas().value_counts().index[:_MOST_LEVELS].tolist()
        white = Whitening.learn(cls(y, knots)(values))
        if not white.rank:
            raise InputError(
                f"{y.title} has only one class or value, so no direction can say anything about it."
            )
        return cls(y, knots, white)

    def __call__(self, values: pa.Array) -> Floats:
        corners = np.eye(len(self.knots))
        if isinstance(self.knots, list):
            if is_missing(values).any():
                raise InputError(f"{self.y.title} has missing values. Drop or fill those rows.")
            codes = pc.index_in(as_text(values), value_set=pa.array(self.knots, pa.string())).fill_null(-1)
            features = (codes.to_numpy()[:, None] == np.arange(len(corners))).astype(np.float64)
        else:
            numbers = self.y.numbers([values])[:, 0]
            features = np.column_stack([np.interp(numbers, self.knots, corner) for corner in corners])
        return self.white(features) if self.white else features


@dataclass(frozen=True, eq=False)
class _Reader:
    """A block as the solver's rows."""

    encoder: Encoder
    white: Whitening
    target: _Outcome | float
    weight: float

    def tiles(self, block: Block) -> Iterator[Rows]:
        outcome = self.target if isinstance(self.target, _Outcome) else None
        for run in block.runs([*self.encoder.names, *(outcome.y.columns if outcome else ())]):
            for start in range(0, len(run.data), _TILE):
                data = run.data.slice(start, _TILE)
                if outcome:
                    targets = outcome(outcome.y.read(data, run.offset + start)[0])
                else:
                    targets = np.full((len(data), 1), self.target)
                x = self.white(self.encoder.encode(data, np.float64))
                yield Rows(x, targets, np.full(len(data), self.weight))


def _refine_on_every_row(
    fit: SubspaceFit, sample: Rows, sources: Sequence[tuple[Table, _Reader]]
) -> SubspaceFit:
    """Gauss-Newton steps whose gradient is summed over every row. One that raises the error is taken back."""
    best, least = fit, np.inf
    for _ in range(_PASSES):
        sums = [
            reduce_blocks(table, _block_descent, (reader, fit), label="Refining directions", merge=add_each)
            for table, reader in sources
        ]
        loss, descent = reduce(add_each, sums)
        if loss >= least:
            break
        best, least, fit = fit, float(loss), fit.moved(fit.step(sample, descent))
    return best


def _block_descent(block: Block, context: tuple[_Reader, SubspaceFit]) -> list[Floats]:
    reader, fit = context
    total = [np.zeros(()), np.zeros_like(fit.directions)]
    for rows in reader.tiles(block):
        loss, descent = fit.loss_and_descent(rows)
        total = [total[0] + loss, total[1] + descent]
    return total


def _block_features(block: Block, context: tuple[Encoder, Floats, Floats, Features]) -> FeatureSums:
    encoder, mean, matrix, features = context
    parts = (features.sums((x - mean) @ matrix) for _, x in encoded_slices(block, encoder, np.float64))
    return sum(parts, features.zeros())
