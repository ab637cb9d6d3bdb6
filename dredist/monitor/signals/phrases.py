"""Pieces of the findings' sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dredist.encoding.wording import spell
from dredist.findings.wording import share_in_words
from dredist.monitor.signals.kind import Departure, Description, Reading, Severity
from dredist.monitor.signals.window import Window
from dredist.tables.where import quote_name


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else spell(float(f"{value:.3g}"))


def some_of(names: Sequence[str], most: int = 3, *, are_values: bool = False) -> str:
    """As in "a, b and c", or "a, b and 7 more". A value with spaces is quoted, or it would run into the sentence."""
    words = [spell(name, 100) for name in names]
    words = [f"'{word}'" if are_values and " " in word else word for word in words]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def verb(names: Sequence[str]) -> str:
    return "is" if len(names) == 1 else "are"


def in_share(
    found: Departure, window: Window, what: str, condition: str, severity: Severity = Severity.DEFECT
) -> Description:
    """For a signal that is a share of the place's rows: "COLUMN WHAT in 20% of rows, usually 0%"."""
    share, usual, rows = found.first.value, found.first.usual, window.sizes[-1, found.segments].sum()
    text = f"{found.column} {what} in {share_in_words(share)} of rows, usually {share_in_words(usual)}"
    return Description(
        severity, text, share * rows, usual * rows, condition and f"{quote_name(found.column)} {condition}"
    )


def duration(seconds: float) -> str:
    hours = seconds / 3600
    return f"{number(hours)} hours" if hours < 48 else f"{number(hours / 24)} days"


def rows_in_words(rows: float) -> str:
    return "1 row" if rows == 1 else f"{rows:,.0f} rows"


def expected_range(reading: Reading) -> str:
    """The band, of a signal that cannot be negative."""
    least, most = reading.least, reading.most
    if float(round(reading.value, 6)).is_integer() and (most >= 1 or not reading.usual):
        ends = [f"{end:,}" for end in (math.ceil(max(least, 0)), math.floor(most))]
    else:
        ends = [number(max(least, 0)), number(most)]
    if ends[1] == "0":
        return "expected none"
    return f"expected at most {ends[1]}" if ends[0] == "0" else f"expected {' to '.join(dict.fromkeys(ends))}"
