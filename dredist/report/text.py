"""Users' text, and numbers, made fit to show."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from dredist.encoding.wording import spell

# Control characters, which drive terminals, and the marks that reorder or break a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def inert(text: str) -> str:
    """The text with anything that a terminal would obey spelled out, as in ``\\x1b``."""
    return _ACTIVE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def cell(value: Any, most: int = 200) -> str:
    """One value of a table. Templates escape the result."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, str) and not value:
        return ""
    return inert(spell(None if value is pd.NaT or value is pd.NA else value, most))


def plot_label(value: Any, most: int = 32) -> str:
    """Users' text for matplotlib, which reads dollar signs as markup and hides legend entries with a leading _."""
    text = inert(spell(value, most)).replace("\\", "\N{REVERSE SOLIDUS OPERATOR}").replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def figures(values: np.ndarray, *, is_share: bool = False) -> list[str]:
    """To three significant digits, or as many as tell them apart. What is not finite is empty."""
    values, unit = (100 * values, "%") if is_share else (values, "")
    distinct = set(values[np.isfinite(values)])
    for digits in range(3, 13):
        spelled = {value: _figure(value, digits) + unit for value in distinct}
        if len(set(spelled.values())) == len(distinct):
            break
    return [spelled.get(value, "") for value in values]


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0.0:,.{digits}g}"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
