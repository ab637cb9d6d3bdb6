"""Snapshot names: their order, and ranges of them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from dredist.errors import InputError

_Words = tuple[tuple[int, str], ...]


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


@lru_cache(maxsize=2**16)
def _words(name: str) -> _Words:
    # Iceberg's format 1 names a snapshot by its Unix time. After an upgrade, sequence numbers follow those.
    if re.fullmatch(r"1[0-8]\d{8}|[12]\d{12}", name):
        return ((0, name.ljust(13, "0")),)
    found = re.findall(r"([0-9]+)|([^\W0-9_]+)", name)
    return tuple((int(digits), "") if digits else (-1, letters) for digits, letters in found)


def order(name: str) -> tuple[_Words, str]:
    """The sort key that puts 9 before 10, and 2013-2-8 before 2013-10-01."""
    return _words(name), name


def short(name: str) -> str:
    """From its date or its last number on, without the words that all of a series of files begin with."""
    found = re.search(r"\d{4}|\d+\D*$", name)
    return name[found.start() :] if found and not name[0].isdigit() else name


def _like(end: str, name: str) -> _Words:
    return _words(short(name) if end[:1].isdigit() else name)


def resembles(start: str, name: str) -> bool:
    """Whether ``start`` has its words and numbers where ``name`` has, and a date's year where that has."""
    given, held = _words(start), _like(start, name)
    pairs = list(zip(given, held, strict=False))
    if not 0 < len(given) <= len(held) or any((a < 0) != (b < 0) for (a, _), (b, _) in pairs):
        return False
    numbers = [(a, b) for (a, _), (b, _) in pairs if a >= 0]
    if not numbers or not date_in(name):
        return True
    given_first, held_first = numbers[0]
    return held_first < 1000 or len(str(given_first)) == len(str(held_first))


def date_in(name: str) -> date | None:
    found = re.search(r"(?<!\d)(\d{4})(?:[-/_.](\d\d?)[-/_.](\d\d?)(?!\d)|(\d\d)(\d\d))", name)
    try:
        return date(*(int(part) for part in found.groups() if part)) if found else None
    except ValueError:
        return None


@dataclass(frozen=True)
class Range:
    """Both ends are included and may be the start of a name: 2013-02 is all of that month."""

    first: str
    last: str

    @classmethod
    def parse(cls, text: str) -> Range:
        ends = [end.strip() for end in text.split("..")]
        if len(ends) > 2 or not text.strip() or any(end and not _words(end) for end in ends):
            raise InputError(f"{text!r} is not a range. Write FIRST..LAST, FIRST.., ..LAST or one name.")
        first, last = _words(ends[0]), _words(ends[-1])
        if last and first[: len(last)] > last:
            raise InputError(f"The range {text} ends before it starts. Write {ends[1]}..{ends[0]}.")
        return cls(ends[0], ends[-1])

    def __contains__(self, name: str) -> bool:
        return _like(self.first, name) >= _words(self.first) and not self.ends_before(name)

    def ends_before(self, name: str) -> bool:
        last = _words(self.last)
        return _like(self.last, name)[: len(last)] > last

    def select(self, names: Iterable[str]) -> list[str]:
        return sorted((name for name in names if name in self), key=order)


def span(names: list[str]) -> str:
    """Ordered names as the range that they cover."""
    return names[0] if len(names) == 1 else f"{names[0]}..{names[-1]}"
