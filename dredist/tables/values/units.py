"""Units that differ only by a factor."""

from __future__ import annotations

import re
from collections.abc import Mapping

from dredist.tables.values.spelling import CURRENCY

_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_SIZES: list[dict[str, float]] = [
    {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9, "sec": 1e9, "min": 6e10, "h": 3.6e12},
    {f"{prefix}B": size for prefix, size in _PREFIXES.items()}
    | {"kiB": 2**10, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    {"mg": 1, "g": 1e3, "kg": 1e6, "lb": 453_592.37, "lbs": 453_592.37},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6},
    {"km/h": 1, "mph": 1.609344},
    *({prefix + unit: size for prefix, size in _PREFIXES.items()} for unit in ("Hz", "W", "Wh")),
    *(dict.fromkeys(names, 1.0) for names in (("$", "USD"), ("€", "EUR"), ("£", "GBP"), ("¥", "JPY"))),
]


def factor(unit: str, target: str) -> float | None:
    """How many of ``target`` make one ``unit``, or None if the two measure different things."""
    # A spreadsheet often shows a zero, or some cells, without the currency.
    if unit == target or (not unit and _is_currency(target)):
        return 1.0
    return next((sizes[unit] / sizes[target] for sizes in _SIZES if unit in sizes and target in sizes), None)


def common_unit(counts: Mapping[str, int]) -> str:
    """The smallest of the units that the commonest one can be converted to."""
    usual = max(sorted(counts), key=counts.__getitem__)
    sizes = {unit: size for unit in sorted(counts) if unit and (size := factor(unit, usual))}
    return (
        min(sizes, key=sizes.__getitem__, default="")
        if usual
        else min(filter(_is_currency, counts), default="")
    )


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit))
