"""Column names: matched exactly where possible, else without regard to case or to what separates words."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

from dredist.errors import InputError


@lru_cache(maxsize=2**16)
def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.strip()).casefold()


def find_name(name: str, names: Collection[str]) -> str | None:
    if name in names:
        return name
    alike = [other for other in names if fold(other) == fold(name)]
    return alike[0] if len(alike) == 1 else None


def require_name(name: object, names: Collection[str], table: str, option: str) -> str:
    """The table's own spelling of a column that the user named in ``option``."""
    found = find_name(str(name), names)
    if found is None:
        close = difflib.get_close_matches(str(name), names, n=1)
        cure = f"Did you mean {close[0]!r}?" if close else f"It has {listing(names)}."
        raise InputError(f"{table} has no column {str(name)!r}, which {option} names. {cure}")
    return found


def as_names(names: Any) -> list[str]:
    """An option that takes None, one name or several."""
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(dict.fromkeys(map(str, names)))


def listing(names: Iterable[str], most: int = 12) -> str:
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def one_of(name: str, count: int) -> str:
    """One name that stands for ``count`` things, as in "a.csv and 2 more"."""
    return f"{name} and {count - 1:,} more" if count > 1 else name


_AS_GIVEN, _UNMASKED = "\0as given", "\0unmasked"


def as_given(name: str) -> str:
    """The name under which a block yields this column as its source holds it, before any conversion."""
    return name + _AS_GIVEN


def unmasked(name: str) -> str:
    """Like ``as_given``, and with its secrets. Only for values that the user asked for by name."""
    return own_name(name) + _UNMASKED


def own_name(name: str) -> str:
    """Undoes ``as_given`` and ``unmasked``."""
    return name.removesuffix(_AS_GIVEN).removesuffix(_UNMASKED)
