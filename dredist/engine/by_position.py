"""Per-row results that are indexed by position, and refuse to be matched to labels that are not positions.

Dask joins two frames on their labels. Those of ``dd.read_parquet`` usually start again in each file, so every
file would silently get the first file's results. Only Dask's optimiser sees such a join, so the check is an
expression that takes part in it.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask import Expr
from dask.dataframe.api import ApplyConcatApply, new_collection

from dredist.errors import InputError

_Dependents = Mapping[str, Sequence["weakref.ref[Expr]"]]
_READERS = {"ReadParquet", "FromMap"}
_RELABELLING = {"AssignIndex", "SetIndex", "SetIndexBlockwise", "MapPartitions", "Merge", "ApplyConcatApply"}


def by_position(frame: dd.DataFrame, rows: int) -> dd.DataFrame:
    return new_collection(_ByPosition(frame.expr, rows))


class _ByPosition(ApplyConcatApply):
    """The base is the one DataFrame expression that Dask offers for subclassing. None of its reducing is used."""

    _parameters: ClassVar[list[str]] = ["frame", "rows"]  # type: ignore[misc]

    @property
    def _meta(self) -> pd.DataFrame:
        return self.frame._meta

    @property
    def unique_partition_mapping_columns_from_shuffle(self) -> set[Any]:
        return set()

    def _divisions(self) -> tuple[Any, ...]:
        return self.frame.divisions

    def _lower(self) -> Expr:
        return self.frame

    def _simplify_up(self, parent: Expr, dependents: _Dependents) -> Any:
        readers = {
            each._name: each for join in _joins_above(self, dependents) for each in _readers_below(join)
        }
        if not readers:
            return None
        frame = new_collection(self.frame)
        for reader in readers.values():
            labels = new_collection(reader).index.to_series()
            ends = labels.map_partitions(_ends, meta=(None, "int64"), clear_divisions=True)
            ends = ends.repartition(npartitions=1)
            frame = dd.map_partitions(
                _checked, frame, ends, self.rows, meta=self._meta, align_dataframes=False
            )
        return parent.substitute(self, frame.expr)


def _kinds(expression: Expr) -> set[str]:
    return {kind.__name__ for kind in type(expression).__mro__}


def _joins_above(start: Expr, dependents: _Dependents) -> Iterator[Expr]:
    """The first joins on labels that the results take part in."""
    waiting, seen = [start], {start._name}
    for expression in waiting:
        for parent in (reference() for reference in dependents.get(expression._name, ())):
            if parent is not None and parent._name not in seen:
                seen.add(parent._name)
                if _joins_labels(parent):
                    yield parent
                if not _kinds(parent) & _RELABELLING:
                    waiting.append(parent)


def _joins_labels(expression: Expr) -> bool:
    kinds = _kinds(expression)
    if "Merge" in kinds:
        return bool(expression.left_index and expression.right_index)
    return expression.axis == 1 if "Concat" in kinds else "MaybeAlignPartitions" in kinds


def _readers_below(join: Expr) -> Iterator[Expr]:
    """The readers of files whose own labels reach the join."""
    waiting = {each._name: each for each in join.dependencies()}
    seen: set[str] = set()
    while waiting:
        name, expression = waiting.popitem()
        seen.add(name)
        if _kinds(expression) & _READERS:
            yield expression
        elif not _kinds(expression) & _RELABELLING:
            waiting |= {each._name: each for each in expression.dependencies() if each._name not in seen}


def _ends(labels: pd.Series) -> pd.Series:
    """The first label and the last, if they are whole numbers that rise."""
    if labels.empty:
        return pd.Series([], dtype="int64")
    rise = pd.api.types.is_integer_dtype(labels) and labels.is_monotonic_increasing and labels.is_unique
    return pd.Series([labels.iloc[0], labels.iloc[-1]] if rise else [-1, -1], dtype="int64")


def _checked(partition: pd.DataFrame, ends: pd.Series, rows: int) -> pd.DataFrame:
    firsts, lasts = ends.to_numpy().reshape(-1, 2).T
    if (np.append(firsts, rows) <= np.append(-1, lasts)).any():
        raise InputError(
            "These results are indexed by row position, and the Dask DataFrame that they are joined to is not: "
            "its index starts again in each file, or counts other rows. Pass that DataFrame to dredist in place "
            "of its path, or carry your key columns along with `keep=`."
        )
    return partition
