"""A table together with the way to read it."""

from __future__ import annotations

from collections.abc import Mapping

from dredist.tables.formats.text.fields import compile_fields
from dredist.tables.formats.text.format import usual_flag
from dredist.tables.options import Source, TextOptions
from dredist.types import TableLike


def source(
    data: TableLike,
    *,
    where: str | None = None,
    kinds: Mapping[str, str] | None = None,
    fields: Mapping[str, str] | None = None,
    format: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    date_order: str | None = None,
    on_bad_rows: str = "stop",
) -> Source:
    """Say how to read a table. The result goes wherever a table does; nothing is read yet.

    Parameters
    ----------
    data
        A path, folder, glob or URL, or a table object.
    where
        Use only the rows that pass, such as ``"status >= 500 and host != 'test'"``.
    kinds
        Override a column's encoding: number, category, text, ip, time or length.
    fields
        Columns to cut from each message of a log, such as ``{"block": r"blk_-?\\d+"}``. The value is the
        pattern's first group, or the whole match if it has none. Patterns follow RE2.
    format
        The format of text files, such as "csv", "jsonl" or "log". Here and below, None lets the content decide.
    separator
        One character, "tab" or "space".
    decimal
        The decimal mark, "." or ",". It applies to text in any table.
    encoding
        Any name that Python knows, such as "cp1250".
    header
        The line that names the columns, from 1, or 0 if there is none.
    date_order
        "dmy" or "mdy", for dates such as 01/02/2024. It applies to text in any table.
    on_bad_rows
        "stop" at a malformed line, or "skip" and count it.

    Returns
    -------
    Source
        The table together with these options.

    Examples
    --------
    >>> import dredist
    >>> rows = {"shop": ["A", "B", "B"], "price": ["1,250", "2,500", "3,750"]}
    >>> prices = dredist.source(rows, decimal=",", where="shop = 'B'")
    >>> dredist.read(prices)["price"].compute().tolist()
    [2.5, 3.75]
    """
    text = TextOptions(
        format=usual_flag(format), separator=separator, decimal=decimal, encoding=encoding, header=header,
        date_order=date_order, on_bad_rows=on_bad_rows, fields=compile_fields(fields),
    )  # fmt: skip
    return Source(data, where, {str(name): kind for name, kind in (kinds or {}).items()}, text)
