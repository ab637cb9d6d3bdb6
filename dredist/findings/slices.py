"""A slice is a few conditions on columns. It is written as a filter, and that filter decides which rows it holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.tables.conditions import Condition, Constant
from dredist.tables.values import decoded
from dredist.tables.values.columns import filled
from dredist.tables.where import parse_where, quote_name, quote_text
from dredist.types import Mask

TEMPLATE = "template"
"""A raw log's column of templates."""


def literal(value: Constant) -> str:
    """A value as a filter spells it."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, str):
        return quote_text(value)
    return str(int(value)) if value == int(value) and abs(value) < 2**64 else repr(float(value))


@dataclass(frozen=True)
class OneOf:
    """The column holds one of these values, or with ``negated`` none of them. None stands for missing."""

    column: str
    values: tuple[Constant, ...]
    negated: bool = False

    @property
    def where(self) -> str:
        name, spelled = quote_name(self.column), ", ".join(map(literal, self.values))
        if self.values == (None,):
            return f"{name} is not null" if self.negated else f"{name} is null"
        if len(self.values) == 1:
            return f"{name} {'!=' if self.negated else '='} {spelled}"
        return f"{name} {'not in' if self.negated else 'in'} ({spelled})"


@dataclass(frozen=True)
class Range:
    """``low <= column < high``, for numbers or ISO 8601 times. An end that is None is open; one must be given."""

    column: str
    low: float | str | None = None
    high: float | str | None = None

    @property
    def where(self) -> str:
        return self.about(quote_name(self.column))

    def about(self, name: str) -> str:
        ends = ((">=", self.low), ("<", self.high))
        if self.low is not None and self.low == self.high:
            return f"{name} = {literal(self.low)}"
        return " and ".join(f"{name} {symbol} {literal(end)}" for symbol, end in ends if end is not None)

    @classmethod
    def at(cls, column: str, value: float) -> Range:
        """Exactly this number. Unlike a category, it is no part of a finding's id."""
        return cls(column, value, value)


@dataclass(frozen=True)
class Like:
    """The column's text matches a pattern: with "like", one in which ``%`` is any text; with "fits", a template."""

    column: str
    pattern: str
    word: str = "like"

    @property
    def where(self) -> str:
        return f"{quote_name(self.column)} {self.word} {quote_text(self.pattern)}"


@dataclass(frozen=True)
class OfList:
    """A range of a measure of the column's lists, such as their norm."""

    measure: str
    range: Range
    toward: str = ""
    """For a cosine: its direction, in letters."""
    rank: int = 0
    """Which of the column's regions it is. The direction varies between runs, so this stands for it in an id."""

    @property
    def column(self) -> str:
        return self.range.column

    @property
    def where(self) -> str:
        toward = f", '{self.toward}'" if self.toward else ""
        return self.range.about(f"{self.measure}({quote_name(self.column)}{toward})")


Term = OneOf | Range | Like | OfList


@dataclass(frozen=True)
class Slice:
    """The rows that pass every term and lie in none of the slices of ``excluding``."""

    terms: tuple[Term, ...] = ()
    excluding: tuple[Slice, ...] = ()

    @property
    def where(self) -> str:
        """Empty for the whole table."""
        parts = [term.where for term in self.terms] + [f"not ({other.where})" for other in self.excluding]
        return " and ".join(parts)

    @property
    def columns(self) -> list[str]:
        """What ``mask`` reads."""
        others = [name for other in self.excluding for name in other.columns]
        return list(dict.fromkeys([*(term.column for term in self.terms), *others]))

    def narrowed(self, *terms: Term) -> Slice:
        return Slice((*self.terms, *terms), self.excluding)

    def mask(self, data: pa.RecordBatch | pa.Table, known: dict[Term, Mask] | None = None) -> Mask:
        """Which rows it holds. Slices that are given one ``known`` for one batch evaluate each term once."""
        known = {} if known is None else known
        inside = np.ones(len(data), bool)
        for term in self.terms:
            if term not in known:
                known[term] = _term_mask(term, data.column(term.column))
            inside &= known[term]
        for other in self.excluding:
            inside &= ~other.mask(data, known)
        return inside


@lru_cache(maxsize=1024)
def _parsed(where: str, column: str) -> Condition:
    return parse_where(where, [column], "the table")


def _term_mask(term: Term, array: pa.Array | pa.ChunkedArray) -> Mask:
    if isinstance(array, pa.DictionaryArray) and len(array.dictionary) < len(array):
        values = pa.concat_arrays([array.dictionary, pa.nulls(1, array.dictionary.type)])
        if not (passes := _term_mask(term, values)).any():
            return np.zeros(len(array), bool)
        return passes.take(filled(array.indices, len(values) - 1))
    condition = _parsed(term.where, term.column)
    try:
        return condition.mask(pa.record_batch({term.column: decoded(array)}))
    except InputError:
        # The value comes from the other table, where the column has another type: no row here equals it.
        return np.full(len(array), isinstance(term, OneOf) and term.negated)
