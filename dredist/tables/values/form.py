"""How a column's values came out of its source. Two tables are comparable once their forms agree."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa

from dredist.tables.schema import is_instant, is_number, is_text, plain_type

Sort = Literal["number", "time", "truth", "text", "other"]


@dataclass(frozen=True)
class Form:
    """An encoder stores one for each column, so the fields and their meanings must stay."""

    sort: Sort = "other"
    parsed: bool = False
    """The value parser made the values from text. Otherwise they are as a typed source held them."""
    unit: str = ""
    """What was written beside the numbers."""
    decimal: str = ""
    date_order: str = ""
    last_year: int = 0
    """The latest year that two digits were taken to mean, if years had two digits."""
    zone: str = ""
    """The named time zone of a typed column."""
    offsets: str = ""
    """The offsets from UTC that the text named."""
    keeps_na: bool = False
    """``NA`` is a value, not a word for missing."""
    numerals: bool = False
    """Text that is all numbers, kept for its spelling: 007, or version 3.10."""
    merges: bool = False
    """Numbers that may be labels, whose spelling was lost: 3.10 became 3.1."""
    ports: bool = False
    """IP addresses with a port."""
    row_labels: bool = False
    """The nameless first column in which pandas and R write a table's index."""

    def with_type(self, type: pa.DataType) -> Form:
        type = plain_type(type)
        zone = type.tz if pa.types.is_timestamp(type) and "/" in (type.tz or "") else ""
        return replace(self, sort=sort_of(type), zone=zone)


def sort_of(type: pa.DataType) -> Sort:
    if is_number(type):
        return "number"
    if is_instant(type):
        return "time"
    if pa.types.is_boolean(type):
        return "truth"
    return "text" if is_text(type) else "other"
