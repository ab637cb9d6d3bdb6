"""Has the data shifted, by how much, and in which columns?"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dredist.engine.inputs import open_tables
from dredist.errors import InputError
from dredist.jobs.result import Result, input_summary
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison, compare
from dredist.sketches.learning import learn_basis, open_like
from dredist.sketches.loading import load_sketch
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_together
from dredist.solve.views import LEVEL
from dredist.store.output import OutputFolder
from dredist.store.stored import holds_stored
from dredist.tables.files import redact
from dredist.tables.source import Source
from dredist.tables.table import Table

_SEGMENT_FIELDS = ["segment", "reference_rows", "current_rows", "effect", "p_value", "alert", "column"]


@dataclass(frozen=True, eq=False, repr=False)
class ShiftResult(Result):
    """What ``dredist.shift`` found."""

    kind = "shift"

    effect: float
    """From 0 (the same distribution) to 1 (no overlap)."""
    effect_interval: tuple[float, float]
    """At 95%."""
    p_value: float
    l2: float
    """The squared L2 distance between the densities of the encoded rows."""
    alert: bool
    threshold: float
    columns: pd.DataFrame
    """name, effect, p_value and change (in a word or two), worst first."""
    segments: pd.DataFrame | None
    """With ``by``: segment, reference_rows, current_rows, effect, p_value, alert and the top column, worst first."""
    _comparison: Comparison
    _inputs: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        names = ("effect", "effect_interval", "p_value", "l2", "alert", "threshold")
        return {
            **{name: getattr(self, name) for name in names},
            "columns": self.columns.to_dict("records"),
            "segments": None if self.segments is None else self.segments.to_dict("records"),
            "left_out": dict(self._comparison.reference.basis.left_out),
            **self._inputs,
        }


def find_shift(
    reference: Any,
    current: Any,
    folder: OutputFolder | None,
    *,
    threshold: float = 0.02,
    by: str | None = None,
    columns: Any = None,
    exclude: Any = None,
    sample: bool = True,
    random_state: Any = 0,
) -> ShiftResult:
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise InputError(f"`threshold` is an effect, so it must be from 0 to 1; got {threshold!r}.")
    given = {"reference": _loaded(reference), "current": _loaded(current)}
    sketches = {role: side for role, side in given.items() if isinstance(side, Sketch)}
    if sketches:
        basis = next(iter(sketches.values())).basis
        _refuse_options(basis, by=by, columns=columns, exclude=exclude, sample=None if sample else False)
        tables = {
            role: open_like(given[role], basis, f"the {role} data") for role in given if role not in sketches
        }
    else:
        tables = dict(zip(given, open_tables(reference=reference, **{"current data": current}), strict=True))
        basis = learn_basis(
            tables["reference"], columns=columns, exclude=exclude, sample=sample, random_state=random_state,
            other=tables["current"],
        )  # fmt: skip
    groups = dict(zip(tables, _sketch_sides(list(tables.values()), basis, by), strict=True))
    sketches |= {role: Sketch.total(each.values()) for role, each in groups.items()}
    with single_threaded_blas():
        segments = None if by is None else _segments(groups["reference"], groups["current"], threshold)
        result = _result(compare(sketches["reference"], sketches["current"]), threshold, segments, tables)
    if folder:
        folder.begin(list(tables.values()))
        folder.save_model(sketches["reference"])
    return result


def _loaded(side: Any) -> Any:
    """The sketch that a path holds. Anything else stays as it is."""
    source = side if isinstance(side, Source) else Source(side)
    if isinstance(side, dict) and any(isinstance(value, Sketch) for value in side.values()):
        raise InputError(
            "A dict of sketches cannot be compared as it is. Pick one, or pass sum(sketches.values())."
        )
    if not isinstance(source.data, str | os.PathLike) or not holds_stored(source.data):
        return side
    loaded, name = load_sketch(source.data), redact(os.fspath(source.data))
    if not isinstance(loaded, Sketch):
        raise InputError(
            f"{name} holds a model, not a table or a sketch. Give the table that it was fitted on."
        )
    if source.where or source.split or source.kinds:
        raise InputError(
            f"{name} is a sketch, so it cannot be filtered, split or encoded anew. Give the table."
        )
    return loaded


def _refuse_options(basis: SketchBasis, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and (name != "sample" or basis.kept_rows):
            raise InputError(
                f"`{name}` cannot be applied to a finished sketch. Give it to dredist.sketch instead."
            )


def _sketch_sides(tables: list[Table], basis: SketchBasis, by: str | None) -> list[dict[Any, Sketch]]:
    for table in tables:
        if table.rows < 2:
            raise InputError(f"{table.name} has only 1 row; a comparison needs at least 2.")
    return sketch_together(tables, basis, None if by is None else str(by))


def _result(
    found: Comparison, threshold: float, segments: pd.DataFrame | None, tables: Mapping[str, Table]
) -> ShiftResult:
    inputs = input_summary(tables)
    inputs["rows"] = {"reference": found.reference.rows, "current": found.current.rows}
    inputs["inputs"] = {role: inputs["inputs"].get(role, "a sketch") for role in inputs["rows"]}
    in_a_segment = segments is not None and segments.alert.any()
    alert = (found.p_value < LEVEL and found.effect > threshold) or in_a_segment
    return ShiftResult(
        found.effect, found.effect_interval, found.p_value, found.l2, bool(alert), float(threshold), found.columns,
        segments, found, inputs,
    )  # fmt: skip


def _segments(before: dict[Any, Sketch], after: dict[Any, Sketch], threshold: float) -> pd.DataFrame:
    """A segment with under 2 rows on a side has no effect or p-value. Alerts allow for the number of segments."""
    if (str in map(type, before)) != (str in map(type, after)):
        # A code that one file holds as a number and the other as text.
        before, after = (
            {key if key is None else str(key): s for key, s in side.items()} for side in (before, after)
        )
    rows = []
    for key in {**before, **after}:
        sizes = [side[key].rows if key in side else 0 for side in (before, after)]
        if min(sizes) < 2:
            rows.append((key, *sizes, np.nan, np.nan, False, ""))
            continue
        found = compare(before[key], after[key])
        top = found.columns.iloc[0]
        rows.append((key, *sizes, found.effect, found.p_value, False, top["name"] if top["change"] else ""))
    frame = pd.DataFrame(rows, columns=_SEGMENT_FIELDS)
    frame["segment"] = pd.Series([row[0] for row in rows], dtype=object)
    frame["alert"] = (frame.p_value * frame.p_value.count() < LEVEL) & (frame.effect > threshold)
    return frame.sort_values(["alert", "effect"], ascending=False, kind="stable", ignore_index=True)
