"""Comparing two tables or sketches."""

from __future__ import annotations

import os
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dredist.engine.inputs import open_tables
from dredist.errors import InputError
from dredist.findings.redaction import redact_findings
from dredist.findings.select import FALSE_ALARMS, check_false_alarms
from dredist.jobs.ignoring import Ignored, without_ignored
from dredist.jobs.result import input_summary
from dredist.jobs.shift.reading import Limits, Reading, read_sketches, read_tables
from dredist.jobs.shift.result import Correlations, ShiftResult
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis
from dredist.sketches.comparison import Comparison
from dredist.sketches.learning import learn_with_sample, open_like
from dredist.sketches.loading import load_sketch
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import grouping_columns
from dredist.store.output import OutputFolder
from dredist.store.stored import holds_stored
from dredist.tables.files import redact
from dredist.tables.source import Source
from dredist.tables.table import Table
from dredist.tables.values import as_numbers, decoded
from dredist.types import Location, Names, Seed, TableLike

_MOST_CORRELATED = 30


def find_shift(
    reference: TableLike | Sketch,
    current: TableLike | Sketch,
    folder: OutputFolder | None,
    *,
    false_alarms: float = FALSE_ALARMS,
    threshold: float | None = None,
    by: Names | None = None,
    columns: Names | None = None,
    exclude: Names | None = None,
    ignore: Location | None = None,
    sample: bool = True,
    random_state: Seed = 0,
) -> ShiftResult:
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"`threshold` is an effect, so it must be from 0 to 1; got {threshold!r}.")
    limits = Limits(check_false_alarms(false_alarms), threshold)
    given = {"reference": _loaded(reference), "current": _loaded(current)}
    sketches = {role: side for role, side in given.items() if isinstance(side, Sketch)}
    if sketches:
        basis = next(iter(sketches.values())).basis
        _refuse_options(basis, by=by, columns=columns, exclude=exclude, sample=None if sample else False)
        tables = {
            role: open_like(side, basis, f"the {role} data")
            for role, side in given.items()
            if not isinstance(side, Sketch)
        }
        if ignore is not None and "current" in sketches:
            raise InputError(
                "`ignore` cannot be applied to a finished sketch. Give the current table itself."
            )
        tables, ignored = _rows_to_compare(tables, ignore)
        reading = read_sketches(sketches, tables, basis, limits)
        reading = replace(reading, findings=redact_findings(reading.findings, basis.encoder.redaction))
    else:
        assert not (isinstance(reference, Sketch) or isinstance(current, Sketch))
        opened = open_tables(reference=reference, **{"current data": current})
        opened = opened if sample else [table.without_addresses() for table in opened]
        tables, ignored = _rows_to_compare(dict(zip(given, opened, strict=True)), ignore)
        keys = grouping_columns(by, tables["reference"])
        basis, drawn = learn_with_sample(
            tables["reference"], columns=columns, exclude=exclude, sample=sample, random_state=random_state,
            other=tables["current"], also=[*keys, *filter(None, [tables["current"].split_column])],
        )  # fmt: skip
        reading = read_tables(opened, ignored.tables, ignored.rules, basis, drawn, keys, limits)
    with single_threaded_blas():
        result = _result(reading, limits, ignored.added_to(input_summary(tables)))
    if folder:
        folder.begin(list(tables.values()))
        if not basis.encoder.redaction.spared:
            folder.save_model(reading.comparison.reference)
    return result


def _loaded(side: TableLike | Sketch) -> TableLike | Sketch:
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


def _refuse_options(basis: SketchBasis, **options: object) -> None:
    for name, value in options.items():
        if value is not None and (name != "sample" or basis.kept_rows):
            raise InputError(
                f"`{name}` cannot be applied to a finished sketch. Give it to dredist.sketch instead."
            )


def _rows_to_compare(tables: dict[str, Table], ignore: Location | None) -> tuple[dict[str, Table], Ignored]:
    for table in tables.values():
        if table.rows < 2:
            raise InputError(f"{table.name} has only 1 row; a comparison needs at least 2.")
    ignored = Ignored([*tables.values()]) if ignore is None else without_ignored(ignore, [*tables.values()])
    return dict(zip(tables, ignored.tables, strict=True)), ignored


def _result(reading: Reading, limits: Limits, inputs: dict[str, Any]) -> ShiftResult:
    found = reading.comparison
    inputs["rows"] = {"reference": found.reference.rows, "current": found.current.rows}
    inputs["inputs"] = {role: inputs["inputs"].get(role, "a sketch") for role in inputs["rows"]}
    inputs["notes"] += reading.notes
    inputs["copies"] = dict(zip(inputs["rows"], found.copies, strict=True))
    return ShiftResult(
        found.effect, found.effect_interval, found.p_value, found.l2, limits.effect, limits.false_alarms,
        found.columns, reading.segments, found, inputs, reading.findings, _correlations(found, reading), reading.maps,
    )  # fmt: skip


def _correlations(found: Comparison, reading: Reading) -> Correlations:
    """Of each number whose relations changed, with its partner. A sketch's sums are of encoded values."""
    numbers = [column.name for column in found.reference.basis.encoder.columns if column.kind == "number"]
    changed = [name for name in found.columns.name[found.columns.change == "relation"] if name in numbers]
    if not (changed and reading.whole_tables):
        return {}
    before, after = (
        pd.DataFrame({name: as_numbers(decoded(rows[name]))[0] for name in numbers}, dtype=float)
        for rows in reading.whole_tables
    )
    with np.errstate(all="ignore"):
        return {
            (name, other): (float(before[name].corr(before[other])), float(after[name].corr(after[other])))
            for name in changed[:_MOST_CORRELATED]
            if (other := found.partner(name)) in numbers
        }
