"""Units that differ only by a factor."""

from __future__ import annotations

from collections.abc import Collection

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
    if unit == target:
        return 1.0
    return next((sizes[unit] / sizes[target] for sizes in _SIZES if unit in sizes and target in sizes), None)


def common_unit(units: Collection[str]) -> str | None:
    """The smallest of these units, if each can be converted to it."""
    sizes = next((sizes for sizes in _SIZES if set(units) <= sizes.keys()), None)
    return None if sizes is None else min(sorted(units), key=sizes.__getitem__)
