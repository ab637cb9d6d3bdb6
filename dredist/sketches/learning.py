"""Choosing the basis of a sketch: that of an earlier one, or one learnt from a sample."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.kinds import names_a_period
from dredist.encoding.learn import Selection, choose_kinds, may_count_on, select_columns
from dredist.engine.inputs import open_table
from dredist.engine.sampling import Sample, random_generator, sample_rows, subsample
from dredist.errors import InputError
from dredist.kernel.threads import single_threaded_blas
from dredist.sketches.basis import SketchBasis, fit_basis
from dredist.sketches.loading import load_sketch
from dredist.sketches.sketch import Sketch
from dredist.tables.names import as_names, find_name, listing
from dredist.tables.schema import is_instant
from dredist.tables.table import Table
from dredist.tables.values import as_text, decoded
from dredist.types import Location, Names, Seed, TableLike

SAMPLE_ROWS = 30_000
_LEARNING_ROWS = 12_000


def basis_of(like: Sketch | SketchBasis | Location | dict[Any, Sketch]) -> SketchBasis:
    given = next(iter(like.values()), None) if isinstance(like, dict) else like
    found = load_sketch(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(found, Sketch | SketchBasis):
        raise InputError("`like` must be a sketch from dredist.sketch, or the path of a saved one.")
    return found.basis if isinstance(found, Sketch) else found


def open_like(data: TableLike, basis: SketchBasis, role: str) -> Table:
    """A table that is to be sketched on this basis. It may lack some of the columns, but not all."""
    table = open_table(data, role, names=basis.names, like=basis.encoder)
    learnt = len(basis.names) + len(basis.left_out)
    if table.nameless and len(table.schema) not in (len(basis.names), learnt):
        raise InputError(
            f"{table.name} has {len(table.schema)} columns and the sketch has {learnt}. "
            "Arrays are matched by position, so they must be equally wide."
        )
    if not any(find_name(name, table.columns) for name in basis.names):
        raise InputError(
            f"{table.name} has none of the sketch's columns ({listing(basis.names, 8)}); it has "
            f"{listing(table.columns, 8)}. Columns are matched by name, so rename them."
        )
    return table


def learn_basis(
    table: Table,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    split: Sequence[str] = (),
    sample: bool = True,
    random_state: Seed = 0,
    other: Table | None = None,
) -> SketchBasis:
    """A basis from one bounded sample of the table.

    ``split`` names the columns that define groups or snapshots. ``other`` is the table that this one is to be
    compared with, if it is known: it shows which calendar columns merely tell the two apart.
    """
    return learn_with_sample(
        table,
        columns=columns,
        exclude=exclude,
        split=split,
        sample=sample,
        random_state=random_state,
        other=other,
    )[0]


def learn_with_sample(
    table: Table,
    *,
    columns: Names | None,
    exclude: Names | None,
    sample: bool,
    random_state: Seed,
    other: Table | None,
    split: Sequence[str] = (),
    also: Sequence[str] = (),
) -> tuple[SketchBasis, Sample]:
    """The basis, and the sample that it came from, which has the columns of ``also`` too."""
    rng = random_generator(random_state)
    tables = [table] if other is None else [table, other]
    selection = select_columns(tables, columns, exclude)
    split = [name for name in (find_name(name, table.columns) for name in split) if name]
    selection = _without(selection, dict.fromkeys(split, "defines the groups or snapshots"), table)
    drawn = sample_rows(table, list(dict.fromkeys([*selection.names, *also])), SAMPLE_ROWS, rng)
    rows = drawn.data.take(np.sort(subsample(np.arange(len(drawn)), _LEARNING_ROWS)))
    later = None
    if other is None:
        selection = _without(selection, _calendar(table, selection, rows, split), table)
    elif running := {*selection.periods, *(n for n in selection.names if may_count_on(n, decoded(rows[n])))}:
        later = sample_rows(other, sorted(running), 1000, np.random.default_rng(0)).data
    keys = [key for each in tables for key in each.partition_columns]
    ignored = tuple(dict.fromkeys([*as_names(exclude), *split, *keys])) if columns is None else None
    with single_threaded_blas():
        selection = _without_calendar(choose_kinds(table, selection, rows, later))
        return fit_basis(selection, rows, table.rows, rng, ignored=ignored, keep_rows=sample), drawn


def _without(selection: Selection, reasons: dict[str, str], table: Table) -> Selection:
    names = [name for name in selection.names if name not in reasons]
    if not names:
        raise InputError(
            f"{table.name} has no column to watch besides {listing(reasons)}. Name some with --columns."
        )
    return replace(selection, names=names, left_out={**selection.left_out, **reasons})


def _without_calendar(selection: Selection) -> Selection:
    """Once ``month`` is found to tell the tables apart, a difference in ``day`` is no news either."""
    periods_left_out = (why for name, why in selection.left_out.items() if names_a_period(name))
    if not any(why.startswith("defines the snapshot:") for why in periods_left_out):
        return selection
    parts = [
        name
        for name in selection.names
        if names_a_period(name) and name not in selection.wanted and selection.kinds[name] != "time"
    ]
    names = [name for name in selection.names if name not in parts]
    left_out = {**selection.left_out, **dict.fromkeys(parts, "defines the snapshot")}
    return replace(selection, names=names, left_out=left_out) if names else selection


def _calendar(table: Table, selection: Selection, rows: pa.Table, split: Sequence[str]) -> dict[str, str]:
    """The columns, such as ``month``, that would make every later snapshot look new."""
    over_time = any(names_a_period(name) or is_instant(table.schema.field(name).type) for name in split)

    def defines_it(name: str) -> bool:
        if names_a_period(name) and (over_time or find_name(name, table.partition_columns)):
            return True
        return len(pc.unique(as_text(rows[name]))) == 1

    candidates = (name for name in selection.names if name in selection.periods - selection.wanted)
    return dict.fromkeys(filter(defines_it, candidates), "defines the snapshot")
