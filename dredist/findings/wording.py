"""Numbers, slices and counts in the words of a finding."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dredist.encoding.wording import spell
from dredist.findings.slices import TEMPLATE, Like, OfList, OneOf, Term

_LONGEST_VALUE, _LONGEST_TEMPLATE, _LONGEST_TRAIT = 90, 120, 70
_DURATIONS = ((86_400, "days"), (3600, "hours"), (60, "min"))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies above ``low`` and not above ``high``."""
    if low < 0 <= high:
        return 0.0
    if not (low < high and math.isfinite(high - low)):
        return high
    middle, top = low / 2 + high / 2, math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-top, 17 - top):
        for candidate in (round(middle, digits), round(high, digits), round(2 * middle, digits) / 2):
            if low < candidate <= high:
                return candidate
    return high


def rounded(value: float, margin: float) -> float:
    """With the fewest significant digits that keep it within the margin."""
    options = (float(f"{value:.{digits}g}") for digits in (1, 2))
    return next((option for option in options if abs(option - value) <= margin), value)


def amount(value: float) -> str:
    """An estimated count: whole from 10, and to one decimal below."""
    return f"{value:,.0f}" if value >= 9.5 else f"{value:.1f}".removesuffix(".0")


def rows_in_words(rows: int) -> str:
    return f"{rows:,} row" + ("" if rows == 1 else "s")


def counts_in_words(rows: int, expected: float) -> str:
    """As in "301 rows, 0 expected"."""
    return rows_in_words(rows) + ("" if math.isnan(expected) else f", {amount(expected)} expected")


def share_in_words(share: float) -> str:
    """Whole percents from 10%, and two significant digits below."""
    if share >= 0.0995 or share <= 0:
        return f"{100 * share:.0f}%"
    return f"{100 * share:.{1 - math.floor(math.log10(100 * share))}f}".rstrip("0").rstrip(".") + "%"


def times_in_words(factor: float) -> str:
    """As in "about 60 times its usual value"."""
    if 0 < factor < 0.4:
        return f"about 1/{spell(float(f'{1 / factor:.3g}'))} of its usual value"
    return f"about {spell(float(f'{factor:.3g}'))} times its usual value"


def offset_in_words(offset: float) -> str:
    return f"about {spell(float(f'{abs(offset):.3g}'))} {'higher' if offset > 0 else 'lower'} than usual"


def terms_in_words(*terms: Term, longest: int = _LONGEST_VALUE) -> str:
    """The filter, with long values cut short."""
    return " and ".join(_in_words(term, longest) for term in terms)


def subject_in_words(terms: Sequence[Term]) -> str:
    """A slice as the subject of a sentence."""
    if template := template_of(terms[0]):
        return f'"{template}"' + (f" where {terms_in_words(*terms[1:])}" if terms[1:] else "")
    named = terms_in_words(*terms)
    return f"({named})" if named.endswith(" null") else named


def trait_in_words(term: Term) -> str:
    """What some rows have, as in "with status = 404"."""
    template = template_of(term, _LONGEST_TRAIT)
    return f'saying "{template}"' if template else f"with {terms_in_words(term, longest=_LONGEST_TRAIT)}"


def _in_words(term: Term, longest: int) -> str:
    if isinstance(term, OfList) and term.toward:
        return f"a region of {term.column}"
    if not isinstance(term, OneOf):
        return term.where
    values = tuple(
        spell(value, longest) if value and isinstance(value, str) else value for value in term.values
    )
    return replace(term, values=values).where


def instant(seconds: float) -> str:
    """ISO 8601 in UTC, to the minute if that is exact."""
    return str(np.datetime_as_string(np.datetime64(int(seconds), "s"))).removesuffix(":00")


def span_in_words(start: float, end: float) -> str:
    """To the second, in UTC."""
    first, last = (str(np.datetime64(int(each), "s")).replace("T", " ") for each in (start, end))
    if first == last:
        return f"at {first} UTC"
    return f"from {first} to {last.removeprefix(first[:11])} UTC"


def duration_in_words(seconds: float, whole: Callable[[float], int] = round) -> str:
    size, unit = next(((n, unit) for n, unit in _DURATIONS if seconds >= 2 * n), (1, "s"))
    return f"{whole(seconds / size):,} {unit}"


def template_of(term: Term, longest: int = _LONGEST_TEMPLATE) -> str | None:
    """The template that this condition selects, if it selects one."""
    if (
        isinstance(term, OneOf)
        and term == OneOf(TEMPLATE, term.values[:1])
        and isinstance(term.values[0], str)
    ):
        return spell(term.values[0], longest)
    return spell(term.pattern, longest) if isinstance(term, Like) and term.word == "fits" else None
