"""A table as dredist reads it."""

from __future__ import annotations

from dredist.engine.inputs import open_table
from dredist.engine.per_row import LazyFrame, table_frame
from dredist.types import TableLike


def read(data: TableLike) -> LazyFrame:
    """The table as every job sees it: parsed, typed and filtered.

    Parameters
    ----------
    data
        A path, folder, glob or URL, a table object, or a ``source`` that says how to read one.

    Returns
    -------
    dask.dataframe.DataFrame
        Lazy, and indexed by position. A raw log has ``time``, ``level``, ``message`` and ``template``, and
        then whatever else its lines carry. Text files are read once now, to count and type their rows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import dredist
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "app.log"
    >>> _ = path.write_text("".join(f"2024-03-01 12:00:0{i} INFO job {i} done\\n" for i in range(5)))
    >>> log = dredist.read(dredist.source(path, fields={"job": r"job (\\d+)"})).compute()
    >>> log[["level", "template", "job"]].tail(2)
      level      template  job
    3  INFO  job <*> done    3
    4  INFO  job <*> done    4
    """
    return table_frame(open_table(data))
