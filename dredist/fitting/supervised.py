"""What the estimators that take ``fit(X, y)`` share: scikit-learn's input rules, on tables of any size."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import choose_kinds, learn_encoder, learn_linear_encoder, select_columns
from dredist.engine.inputs import open_table
from dredist.engine.per_row import RowMap, as_values, map_rows
from dredist.engine.sampling import Sample, sample_rows, take_rows
from dredist.errors import InputError
from dredist.fitting.pair import SAMPLE_ROWS, open_for
from dredist.store.estimators import require_saved
from dredist.store.fields import by_type
from dredist.tables.memory import to_arrow
from dredist.tables.names import require_name
from dredist.tables.table import Table
from dredist.tables.values import as_numbers, decoded
from dredist.types import PerRow, TableLike

Values: TypeAlias = ArrayLike | Sequence[str]
"""An array with a value for each row of a table, or the names of that table's own columns."""
FEATURE_FIELDS = by_type("n_features_in_", "feature_names_in_", encoder_="_encoder")
"""What ``open_fitted`` needs of an estimator."""


@dataclass(frozen=True, eq=False)
class Beside:
    """Values that go with a table's rows: some of its own columns, or an array in the same order."""

    title: str
    columns: Sequence[str] = ()
    values: pa.Table | None = None

    @classmethod
    def of(cls, table: Table, given: Any, option: str, *, several: bool = False) -> Beside:
        if given is None:
            raise InputError(
                f"This estimator requires {option} to be passed, but the target {option} is None."
            )
        is_listed = several and isinstance(given, list | tuple) and 0 < len(given) != table.rows
        if isinstance(given, str) or (is_listed and all(isinstance(name, str) for name in given)):
            wanted = [given] if isinstance(given, str) else given
            names = [require_name(name, table.columns, table.name, f"`{option}`") for name in wanted]
            return cls(f"Column {', '.join(map(repr, names))} of {table.name}", names)
        values = given if isinstance(given, pd.Series) else np.asarray(given)
        if not several and values.ndim != 1:
            values = _checked(column_or_1d, values, warn=True)
        if values.ndim == 0 or len(values) != table.rows:
            raise InputError(
                f"`{option}` has shape {values.shape}, but {table.name} has {table.rows:,} rows."
            )
        return cls(f"`{option}`", values=to_arrow(values, f"`{option}`"))

    def read(self, data: pa.RecordBatch, offset: int) -> list[pa.Array]:
        """``data`` must have been read with ``columns``."""
        rows = (
            data.select(list(self.columns)) if self.values is None else self.values.slice(offset, len(data))
        )
        return [decoded(column) for column in rows.columns]

    def at(self, table: Table, positions: np.ndarray) -> list[pa.Array]:
        if self.values is None:
            rows = take_rows(table, self.columns, positions, label="Sampling").data
        else:
            rows = self.values.take(positions)
        return [decoded(column) for column in rows.columns]

    def numbers(self, arrays: Sequence[pa.Array]) -> np.ndarray:
        """What ``read`` or ``at`` gave, as finite floats of shape (rows, columns)."""
        values = np.column_stack([as_numbers(array)[0] for array in arrays]).astype(np.float64, copy=False)
        if not np.isfinite(values).all():
            raise InputError(
                f"{self.title} has values that are missing (NaN), infinite or not numbers. Drop or fill those rows."
            )
        return values


def _checked(check: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return check(*arguments, **options)
    except ValueError as error:
        raise InputError(str(error)) from None


def as_matrix(X: Any, *, numeric: bool = False) -> TableLike:
    """A plain array must have rows and columns, as scikit-learn demands. Any other table passes as it is."""
    if issparse(X):
        raise InputError("X is a sparse matrix, which is not supported. Pass `X.toarray()`.")
    is_plain = isinstance(X, np.ndarray) or (hasattr(X, "__array__") and not hasattr(X, "shape"))
    is_nested_list = isinstance(X, list | tuple) and not any(hasattr(item, "__fspath__") for item in X[:1])
    if is_plain or is_nested_list:
        dtype = "numeric" if numeric else None
        return _checked(
            check_array, np.asanyarray(X) if is_plain else X, dtype=dtype, ensure_all_finite=False
        )
    return X


def features_of(table: Table, *besides: Beside | None) -> list[str]:
    return [
        name for name in table.columns if not any(beside and name in beside.columns for beside in besides)
    ]


def open_target(target: TableLike, train: Table, features: Sequence[str]) -> tuple[Table, Table]:
    """The training table and the target, ready to be matched by name."""
    require_saved(target, "target")
    other = open_table(target, "the target", names=features, like=train)
    if train.nameless and not other.nameless:
        raise InputError(
            "X is a plain array but the target has named columns, so they may not have been prepared alike. Put the "
            "preparation inside the estimator that gets the weights, or pass both as arrays or both as DataFrames."
        )
    if other.nameless and len(other.schema) != len(features):
        raise InputError(
            f"X has {len(features)} features and the target has {len(other.schema)}. They must be alike."
        )
    return replace(train, nameless=False), replace(other, nameless=False)


def encode_features(
    table: Table,
    features: Sequence[str],
    rng: np.random.Generator,
    *,
    standardize: bool = True,
    also: Sequence[str] = (),
) -> tuple[Encoder, Sample]:
    """Identifiers and clocks are left out, unless the table is an array. The sample holds ``also`` too."""
    others = [name for name in table.columns if name not in features]
    selection = select_columns([table], features if table.nameless else None, others)
    sample = sample_rows(table, list(dict.fromkeys([*selection.names, *also])), SAMPLE_ROWS, rng)
    if standardize:
        return learn_encoder(choose_kinds(table, selection, sample.data), sample.data), sample
    return learn_linear_encoder(selection, sample.data, standardize=False), sample


def note_features(model: BaseEstimator, table: Table, features: Sequence[str]) -> None:
    model.n_features_in_ = len(features)
    vars(model).pop("feature_names_in_", None)
    if not table.nameless:
        model.feature_names_in_ = np.array(features, dtype=object)


def open_fitted(model: BaseEstimator, X: TableLike) -> Table:
    """The table that a fitted estimator is applied to. An array has the features, in the order of the fit."""
    check_is_fitted(model)
    names = getattr(model, "feature_names_in_", None)
    table = open_table(as_matrix(X), "X", names=None if names is None else list(names), like=model.encoder_)
    if table.nameless and len(table.schema) != model.n_features_in_:
        raise InputError(
            f"X has {len(table.schema)} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )
    return open_for(model.encoder_, table) if not table.nameless else table


def predictions(
    table: Table,
    function: Callable[[pa.RecordBatch], np.ndarray],
    columns: Sequence[str],
    outputs: Mapping[str, DTypeLike],
    *,
    always_2d: bool = False,
) -> PerRow:
    """NumPy for a table in memory, as scikit-learn expects, else lazy. ``function`` gives (rows, outputs)."""
    frame = map_rows(
        table, RowMap(partial(_by_name, function, list(outputs)), columns, outputs), label="Predicting"
    )[0]
    if len(outputs) > 1 or always_2d:
        return frame.to_numpy(copy=True) if table.in_memory else frame
    column = frame[next(iter(outputs))]
    return column.to_numpy(copy=True) if table.in_memory else as_values(table, column)


def _by_name(
    function: Callable[[pa.RecordBatch], np.ndarray], names: list[str], data: pa.RecordBatch, _: int
) -> dict[str, np.ndarray]:
    return dict(zip(names, function(data).T, strict=True))
