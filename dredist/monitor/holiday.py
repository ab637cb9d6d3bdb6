"""Public holidays, from the `holidays` library."""

from __future__ import annotations

from collections import Counter
from datetime import date
from functools import cache

from dredist.errors import InputError


def holiday_on(day: date | None, place: str | None) -> str | None:
    """``place`` is a country's ISO code, or a region's such as "US-NY"."""
    return holidays_of(place, day.year).get(day) if day and place else None


@cache
def holidays_of(place: str, year: int) -> dict[date, str]:
    """A country also has those of most of its regions, as Easter Monday is one in all Britain but Scotland."""
    import holidays

    country, _, region = place.upper().partition("-")
    try:
        own = holidays.country_holidays(country, region or None, year, language="en_US")
    except NotImplementedError:
        raise InputError(
            f'source.holidays is {place!r}. Give an ISO code, such as "GB" or "US-NY".'
        ) from None
    regions = () if region else own.subdivisions
    regional = [holidays.country_holidays(country, each, year, language="en_US") for each in regions]
    counts = Counter(day for each in regional for day in each)
    return {d: name for each in regional for d, name in each.items() if 2 * counts[d] > len(regions)} | dict(
        own
    )
