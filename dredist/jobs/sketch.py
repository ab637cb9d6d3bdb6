"""Reading a table once into a sketch, or into one sketch for each group of its rows."""

from __future__ import annotations

from typing import Any

from dredist.engine.inputs import open_table
from dredist.errors import InputError
from dredist.sketches.learning import basis_of, learn_basis, open_like
from dredist.sketches.summing import sketch_groups, sketch_table
from dredist.tables.names import as_names, require_name


def sketch(
    table: Any,
    like: Any = None,
    by: str | None = None,
    *,
    columns: Any = None,
    exclude: Any = None,
    sample: bool = True,
    random_state: Any = 0,
) -> Any:
    """Read a table once into a sketch: some 100 kB that stand in for it in ``dredist.shift``.

    Parameters
    ----------
    table
        Any table.
    like
        A sketch, or its path, whose basis to use, so that the two add and compare. By default one is learnt.
    by
        A column. The result is then a dict with a sketch for each of its values, and None for missing ones.
    columns, exclude
        The columns to watch, or to leave out. With ``like``, its own choice holds.
    sample
        Whether sketches on this basis keep 256 rows, which reports show as typical ones.
    """
    basis = None if like is None else basis_of(like)
    if basis and (columns is not None or exclude is not None or (basis.kept_rows and not sample)):
        raise InputError(
            "`like` fixes `columns`, `exclude` and `sample`. Give them when you make the first sketch."
        )
    opened = open_like(table, basis, "the table") if basis else open_table(table, "the table")
    by = None if by is None else require_name(by, opened.columns, opened.name, "`by`")
    basis = basis or learn_basis(
        opened, columns=columns, exclude=exclude, split=as_names(by), sample=sample, random_state=random_state
    )
    return sketch_table(opened, basis) if by is None else sketch_groups(opened, basis, by)
