"""Keys that one file spells in several cases, such as ``wait`` and ``Wait``, as one column."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dredist.errors import Remark
from dredist.tables.formats.text.layout import Chunk
from dredist.tables.values import as_text

KEY = re.compile(rb'"([^"]*+)" ?:')
_MOST_KEYS = 2000


class KnownKeys(NamedTuple):
    """What the start of a file shows, so that all its spans choose alike."""

    spellings: tuple[str, ...] = ()
    """The keys, in the order of their first use."""
    distinct: tuple[str, ...] = ()
    """Folded keys that one record has in two cases. They are different fields."""

    @classmethod
    def of(cls, lines: Iterable[bytes], pattern: re.Pattern[bytes] = KEY) -> KnownKeys:
        spellings: dict[str, None] = {}
        distinct: dict[str, None] = {}
        for line in lines:
            keys = dict.fromkeys(key.decode(errors="replace") for key in pattern.findall(line)[:_MOST_KEYS])
            first: dict[str, str] = {}
            distinct |= {key.casefold(): None for key in keys if first.setdefault(key.casefold(), key) != key}
            spellings |= keys
        return cls(tuple(spellings)[:_MOST_KEYS], tuple(distinct))


class Speller:
    def __init__(self, known: KnownKeys) -> None:
        self._first = {key.casefold(): key for key in reversed(known.spellings)}
        self._known, self._distinct = set(known.distinct), set[str]()
        self._names: dict[str, str] = {}

    def unify(self, chunk: Chunk) -> None:
        """Give each column its first spelling, unless some row has both."""
        names = chunk.table.column_names
        if all(self._usual(name) == name for name in names):
            return
        fields = {about.name: about for about in chunk.table.schema}
        columns = {name: chunk.table[name].combine_chunks() for name in names}
        for name in names:
            usual, column = self._usual(name), columns[name]
            if usual == name:
                continue
            if usual in columns and pc.and_(columns[usual].is_valid(), column.is_valid()).true_count:
                self._distinct.add(name)
                continue
            if column.null_count < len(column):
                columns[usual] = _merged(columns[usual], column) if usual in columns else column
                metadata = {
                    **(fields[name].metadata or {}),
                    **(fields.get(usual, fields[name]).metadata or {}),
                }
                fields[usual] = pa.field(usual, columns[usual].type, metadata=metadata or None)
                chunk.notes.append(Remark(f"the keys {usual!r} and {name!r} were read as one column"))
            del columns[name]
        chunk.table = pa.table(list(columns.values()), pa.schema([fields[name] for name in columns]))

    def _usual(self, name: str) -> str:
        if name in self._distinct:
            return name
        if name.casefold() not in self._names:
            parts = [
                part if part.casefold() in self._known else self._first.get(part.casefold(), part)
                for part in name.split(".")
            ]
            if any(part.casefold() in self._known for part in parts):
                self._distinct.add(name)
                return name
            self._names[name.casefold()] = ".".join(parts)
        return self._names[name.casefold()]


def _merged(one: pa.Array, other: pa.Array) -> pa.Array:
    if one.null_count == len(one):
        return other
    return pc.coalesce(one, other) if one.type == other.type else pc.coalesce(as_text(one), as_text(other))
