"""Reading a table once into a sketch, or into one sketch for each group of its rows."""

from __future__ import annotations

from typing import Any

from dredist.engine.inputs import open_table
from dredist.errors import InputError
from dredist.sketches.learning import basis_of, learn_basis, open_like
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import grouping_columns, sketch_groups, sketch_table
from dredist.types import Location, Names, Seed, TableLike


def sketch(
    table: TableLike,
    like: Sketch | Location | dict[Any, Sketch] | None = None,
    by: Names | None = None,
    *,
    columns: Names | None = None,
    exclude: Names | None = None,
    sample: bool = True,
    random_state: Seed = 0,
) -> Any:
    """Read a table once into a sketch: some 100 kB that stand in for it in ``dredist.shift``.

    Parameters
    ----------
    table : table
        The rows to sketch.
    like : Sketch or path, optional
        A sketch whose basis to use, so that the two add and compare. By default one is learnt.
    by : str or list of str, optional
        Make a sketch for each value of this column, or each combination of these.
    columns, exclude : str or list of str, optional
        The columns to watch, or to leave out. With ``like``, its own choice holds.
    sample : bool
        Whether sketches on this basis keep 256 rows and the names of rare values.
    random_state : int, Generator or None
        Seeds the sample from which a basis is learnt.

    Returns
    -------
    Sketch or dict
        It has ``rows``, ``save`` and ``to_xarray``, and adds with ``+``. With ``by``, a dict of them, keyed by
        value or by tuple of values, with None for a missing one.

    Examples
    --------
    >>> import numpy as np, pandas as pd, dredist
    >>> events = pd.DataFrame({"day": np.repeat([1, 2, 3], 500), "ms": np.random.default_rng(0).lognormal(size=1500)})
    >>> events.loc[events.day == 3, "ms"] *= 10
    >>> days = dredist.sketch(events, by="day")
    >>> (days[1] + days[2]).rows
    1000
    >>> dredist.shift(days[1] + days[2], days[3]).alert
    True
    """
    basis = None if like is None else basis_of(like)
    if basis and (columns is not None or exclude is not None or (basis.kept_rows and not sample)):
        raise InputError(
            "`like` fixes `columns`, `exclude` and `sample`. Give them when you make the first sketch."
        )
    opened = open_like(table, basis, "the table") if basis else open_table(table, "the table")
    opened = opened if sample or basis else opened.without_addresses()
    keys = grouping_columns(by, opened)
    basis = basis or learn_basis(
        opened, columns=columns, exclude=exclude, split=keys, sample=sample, random_state=random_state
    )
    return sketch_groups(opened, basis, keys) if keys else sketch_table(opened, basis)
