"""Squared-loss mutual information between sets of columns, on tables of any size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import Selection, choose_kinds, learn_encoder, select_columns
from dredist.engine.folds import FOLDS, fold_rows
from dredist.engine.inputs import open_table
from dredist.engine.moments import add_each, encoded_slices
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.fitting.pair import SAMPLE_ROWS
from dredist.kernel.basis import Basis
from dredist.kernel.centers import place_centers, typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.dependence import information
from dredist.tables.names import as_names, listing, require_name
from dredist.tables.table import Block, Table
from dredist.types import Names, Seed, TableLike

_MIN_ROWS = 4 * FOLDS
_WIDTHS = (0.2, 0.5, 1.25)
_SEARCH_ROWS = 5000
_TILE = 8192


@dataclass(frozen=True, eq=False)
class _Side:
    """Kernels on some of the encoded coordinates."""

    coordinates: np.ndarray
    basis: Basis

    def design(self, x: np.ndarray) -> np.ndarray:
        return self.basis.design(x[:, self.coordinates])


def mutual_information(data: TableLike, first: Names, second: Names, *, random_state: Seed = 0) -> float:
    """Measure how much two sets of columns depend on each other, linearly or not.

    Parameters
    ----------
    data : table
        The rows.
    first, second : str or list of str
        The two sets of columns. In an array, their positions.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    float
        The squared-loss mutual information: half the mean of ``(p(x, y) / (p(x) p(y)) - 1)^2`` under independence.
        It is 0 for independent columns, and ``r^2 / (2 (1 - r^2))`` for two Gaussians with correlation r.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["x", "noise"])
    >>> table["y"] = table["x"] ** 2 + rng.normal(0, 0.5, 500)
    >>> [dredist.mutual_information(table, name, "y") > 0.1 for name in ("x", "noise")]
    [True, False]
    """
    table = open_table(data)
    x, y = (_names(table, names, option) for names, option in ((first, "`first`"), (second, "`second`")))
    if shared := [name for name in x if name in y]:
        raise InputError(f"{listing(shared)} is in both sets of columns. Keep it in one.")
    return _measure(table, select_columns([table], [*x, *y]), [x], y, random_state)[0][1]


def rank_features(
    data: TableLike,
    *,
    label: Names,
    columns: Names | None = None,
    exclude: Names | None = None,
    random_state: Seed = 0,
) -> pd.Series:
    """Rank the columns by how much each says about a label, in one pass.

    Parameters
    ----------
    data : table
        The rows.
    label : str or list of str
        The column or columns to be predicted.
    columns, exclude : str or list of str, optional
        Use only these columns, or all but these. Identifiers and clocks are left out unless ``columns`` names them.
    random_state : int, Generator or None, default 0
        The seed for sampling and for placing kernels.

    Returns
    -------
    Series
        Each column's squared-loss mutual information with the label, highest first.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame(rng.normal(size=(500, 2)), columns=["x", "noise"])
    >>> table["y"] = table["x"] ** 2 + rng.normal(0, 0.5, 500)
    >>> dredist.rank_features(table, label="y").index.tolist()
    ['x', 'noise']
    """
    table = open_table(data)
    y = _names(table, label, "`label`")
    features = select_columns([table], columns, [*as_names(exclude), *y])
    selection = replace(features, names=[*features.names, *y], wanted=features.wanted | set(y), left_out={})
    found = _measure(table, selection, [[name] for name in features.names], y, random_state)
    ranking = pd.Series(
        {names[0]: value for names, value in found}, name="mutual_information", dtype=np.float64
    )
    return ranking.rename_axis("column").sort_values(ascending=False, kind="stable")


def _names(table: Table, names: Names, option: str) -> list[str]:
    if not as_names(names):
        raise InputError(f"{option} names no column. {table.name} has {listing(table.columns)}.")
    return [require_name(name, table.columns, table.name, option) for name in as_names(names)]


def _measure(
    table: Table, selection: Selection, groups: Sequence[list[str]], against: list[str], random_state: Seed
) -> list[tuple[list[str], float]]:
    if table.rows < _MIN_ROWS:
        raise InputError(
            f"Mutual information needs at least {_MIN_ROWS} rows, and {table.name} has {table.rows}."
        )
    rng = random_generator(random_state)
    sample = sample_rows(table, selection.names, SAMPLE_ROWS, rng)
    encoder = learn_encoder(choose_kinds(table, selection, sample.data), sample.data)
    for column in encoder.columns:
        if column.name in against and column.kind == "empty":
            raise InputError(f"Column {column.name!r} of {table.name} is missing in every row. Name another.")
    groups = [names for names in groups if names[0] in encoder.names]
    x = encoder.encode(sample.data, np.float64)[rng.permutation(len(sample))[:_SEARCH_ROWS]]
    with single_threaded_blas():
        others = _sides(x, encoder, against, rng)
        pairs = [_best_widths(x, _sides(x, encoder, names, rng), others) for names in groups]
    sums = reduce_blocks(
        table, _block_moments, (encoder, pairs, others), label="Summing kernels", merge=add_each
    )
    with single_threaded_blas():
        return [
            (names, information(sums[k * FOLDS : (k + 1) * FOLDS], len(side.basis.centers))[0])
            for k, (names, (side, _)) in enumerate(zip(groups, pairs, strict=True))
        ]


def _sides(x: np.ndarray, encoder: Encoder, names: list[str], rng: np.random.Generator) -> list[_Side]:
    """One for each width."""
    coordinates = np.concatenate([np.arange(encoder.width)[encoder.slices[name]] for name in names])
    centers = place_centers(x[:, coordinates], 20 if len(names) == 1 else 64, rng)
    typical = typical_distance(x[:, coordinates], centers)
    return [_Side(coordinates, Basis(centers, typical * width)) for width in _WIDTHS]


def _best_widths(x: np.ndarray, sides: list[_Side], others: list[_Side]) -> tuple[_Side, int]:
    rows = fold_rows(np.arange(len(x)))

    def held_out(k: int) -> float:
        folds = _fold_moments(sides[k].design(x), others[k].design(x), rows)
        return information(folds, len(sides[k].basis.centers))[1]

    best = max(range(len(sides)), key=held_out)
    return sides[best], best


def _fold_moments(first: np.ndarray, second: np.ndarray, folds: list[np.ndarray]) -> list[Moments]:
    design = np.hstack([first, second])
    return [Moments.of(design[rows]) for rows in folds]


def _block_moments(
    block: Block, context: tuple[Encoder, list[tuple[_Side, int]], list[_Side]]
) -> list[Moments]:
    """Every pair's folds, one pair after another."""
    encoder, pairs, others = context
    total = [
        Moments.zeros(len(side.basis.centers) + len(others[k].basis.centers))
        for side, k in pairs
        for _ in range(FOLDS)
    ]
    for offset, rows in encoded_slices(block, encoder, np.float64):
        for start in range(0, len(rows), _TILE):
            x = rows[start : start + _TILE]
            folds = fold_rows(offset + start + np.arange(len(x)))
            designs = [other.design(x) for other in others]
            by_pair = (_fold_moments(side.design(x), designs[k], folds) for side, k in pairs)
            total = add_each(total, list(chain.from_iterable(by_pair)))
    return total
