"""The one place where text becomes a number, a time or a truth value, whatever source it came from.

``spelling`` says what one value looks like, and ``cells`` converts a column of such values. ``evidence``
tallies a column's spellings, ``settle`` chooses a type from the tally, and ``reading`` applies that choice.
Other rooms need only the functions below, which take an Arrow column of any type.
"""

from dredist.tables.values.columns import (
    as_instants,
    as_numbers,
    as_seconds,
    as_text,
    decoded,
    distinct,
    is_missing,
    text_as_times,
)

__all__ = [
    "as_instants",
    "as_numbers",
    "as_seconds",
    "as_text",
    "decoded",
    "distinct",
    "is_missing",
    "text_as_times",
]
