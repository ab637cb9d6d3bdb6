"""Tallies of how a column's values are spelt. They add up over chunks, spans and files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import KIND, VERBATIM
from dredist.tables.values import cells, times
from dredist.tables.values.spelling import (
    ALWAYS_MISSING,
    NUMBERS,
    PADDING,
    TIMES,
    WITH_PORT,
    WORDS,
    Kind,
    Spelling,
    kind_of,
    spelling_of,
)

_SAMPLE = 16
_MOST_SPELLINGS = 64
_ADDRESS = re.compile(r"\d{1,3}(?:\.(?:[01]\d\d|2[0-4]\d|25[0-5])){3}")
"""It could be a number with thousands points."""
_OFFSET = re.compile(r"([-+]\d\d):?(\d\d)\s*$")


class Example(NamedTuple):
    value: str
    line: int
    file: str = ""


@dataclass
class Evidence:
    counts: dict[Kind, int] = field(default_factory=dict)
    examples: dict[Kind, Example] = field(default_factory=dict)
    units: Counter[str] = field(default_factory=Counter)
    """What is written beside the numbers, and how often; the empty string for nothing."""
    zoned: set[bool] = field(default_factory=set)
    """Whether times name their zone."""
    items: set[pa.DataType] = field(default_factory=set)
    """The types of the values in lists."""
    meaning: bytes | None = None
    has_stand_ins: bool = False
    """Words such as ``none`` occur, which mean missing among numbers but are values among text."""
    estimated: bool = False
    """Some counts come from a sample of a chunk that was plainly text."""
    has_ports: bool = False
    offsets: set[str] = field(default_factory=set)
    """Some of the offsets from UTC that the times name."""
    short_years: set[int] = field(default_factory=set)
    spellings: set[str] | None = field(default_factory=set)
    """The distinct values, as long as they are few and look like 3.10."""

    def __add__(self, later: Evidence) -> Evidence:
        total = Evidence()
        total.absorb(self)
        total.absorb(later)
        return total

    def count(self, kinds: Iterable[Kind]) -> int:
        return sum(self.counts.get(kind, 0) for kind in kinds)

    def first(self, kinds: Iterable[Kind]) -> Example:
        return min((self.examples[k] for k in kinds if k in self.examples), key=lambda e: (e.file, e.line))

    def record(self, spelling: Spelling, count: int, example: Example) -> None:
        kind = spelling.kind
        if kind is Kind.MISSING:
            self.has_stand_ins |= example.value.strip(PADDING) not in (*ALWAYS_MISSING, "NA")
            return
        self.counts[kind] = self.counts.get(kind, 0) + count
        self.examples.setdefault(kind, example._replace(value=example.value[:100]))
        if kind in NUMBERS:
            self.units[spelling.unit] += count
        if kind in TIMES and spelling.parts:
            self.zoned.add(spelling.is_zoned)

    def absorb(self, later: Evidence, lines_above: int = 0, file: str = "") -> None:
        for kind, count in later.counts.items():
            self.counts[kind] = self.counts.get(kind, 0) + count
            if kind not in self.examples:
                value, line, source = later.examples[kind]
                self.examples[kind] = Example(value, line + lines_above, source or file)
        self.units += later.units
        self.zoned |= later.zoned
        self.items |= later.items
        self.meaning = self.meaning or later.meaning
        self.has_stand_ins |= later.has_stand_ins
        self.estimated |= later.estimated
        self.has_ports |= later.has_ports
        self.offsets |= later.offsets
        self.short_years |= later.short_years
        if self.spellings is None or later.spellings is None:
            self.spellings = None
        else:
            self.spellings = _if_few(self.spellings | later.spellings)


def _if_few(spellings: set[str]) -> set[str] | None:
    return spellings if len(spellings) <= _MOST_SPELLINGS else None


def has_ports(values: Iterable[str]) -> bool:
    return any(re.match(WITH_PORT, value) for value in values)


def needs_parsing(values: Sequence[str]) -> bool:
    """Whether most of these are numbers or times, and some of them not as Arrow or Python would write them."""
    kinds = [(value, kind) for value in values if (kind := kind_of(value)) is not Kind.MISSING]
    typed = [value.strip() for value, kind in kinds if kind in NUMBERS | TIMES]
    if len(typed) * 2 <= len(kinds):
        return False
    are_iso = all(re.match(r"\d{4}-\d\d-\d\d", value) for value in typed)
    return not are_iso and cells.try_cast(pa.array(typed), pa.float64()) is None


def examine(about: pa.Field, column: pa.Array, lines: np.ndarray) -> tuple[Evidence, pa.Array | None]:
    """The tally of one chunk's column, and its typed values if finding the tally gave them."""
    metadata = about.metadata or {}
    evidence = Evidence(meaning=metadata.get(KIND))
    if column.type != pa.string() or VERBATIM in metadata:
        _record_typed(evidence, column, lines)
        return evidence, None
    if column.null_count == len(column):
        return evidence, None
    sample = [(_spelling_of(value), Example(value, int(lines[row]))) for row, value in _sample(column)]
    known = [(spelling, example) for spelling, example in sample if spelling.kind is not Kind.MISSING]
    if _is_plainly_text([spelling.kind for spelling, _ in known], len(column)):
        _record_sample(evidence, sample, len(column) - column.null_count)
        return evidence, None
    evidence.spellings = _few_decimals(column, [example.value for _, example in known])
    offsets = (_OFFSET.search(example.value) for spelling, example in known if spelling.is_zoned)
    evidence.offsets = {f"{found[1]}:{found[2]}" for found in offsets if found}
    missing = [example.value.strip() for spelling, example in sample if spelling.kind is Kind.MISSING]
    typed = _cast(column, [spelling for spelling, _ in known], missing)
    if typed is None:
        _record_shapes(evidence, column, lines)
    else:
        spelling, example = next((pair for pair in known if pair[0].kind is Kind.POINT), known[0])
        evidence.record(spelling, len(typed) - typed.null_count, example)
    return evidence, typed


def _spelling_of(value: str) -> Spelling:
    return Spelling(Kind.TEXT) if _ADDRESS.fullmatch(value) else spelling_of(value)


def _few_decimals(column: pa.StringArray, sample: list[str]) -> set[str] | None:
    if len(set(sample)) > 12 or not all(re.fullmatch(r"\d{1,3}\.\d\d?", value) for value in sample):
        return None
    found = pc.unique(column)[: _MOST_SPELLINGS + 2].drop_null().to_pylist()
    return _if_few({value for value in found if kind_of(value) is not Kind.MISSING})


def _sample(column: pa.StringArray) -> list[tuple[int, str]]:
    step = -(-len(column) // _SAMPLE)
    rows = np.arange(0, len(column), step)
    if column.null_count * 2 > len(column):
        rows = np.flatnonzero(column.is_valid().to_numpy(zero_copy_only=False))
        rows = rows[:: -(-len(rows) // _SAMPLE)]
    values = (column if len(rows) == len(column) else column.take(rows)).to_pylist()
    return [(row, value) for row, value in zip(rows.tolist(), values, strict=True) if value is not None]


def _is_plainly_text(kinds: list[Kind], rows: int) -> bool:
    words = sum(kind in WORDS for kind in kinds)
    return words > 0 and (rows <= _SAMPLE or words >= _SAMPLE // 2) and words == len(kinds)


def _record_sample(evidence: Evidence, sample: list[tuple[Spelling, Example]], values: int) -> None:
    counts = Counter(spelling.kind for spelling, _ in sample)
    evidence.estimated = values > len(sample)
    evidence.has_ports = has_ports(example.value for _, example in sample)
    for spelling, example in sample:
        if spelling.kind not in evidence.counts:
            evidence.record(spelling, counts[spelling.kind] * values // len(sample), example)


def _cast(column: pa.StringArray, sample: list[Spelling], missing: list[str]) -> pa.Array | None:
    """Arrow's own conversion, when the sample suggests one and every value bears it out."""
    kinds = {spelling.kind for spelling in sample}
    if kinds == {Kind.WHOLE} and not cells.has_leading_zero(column):
        target = pa.int64()
    elif Kind.POINT in kinds and kinds <= {Kind.POINT, Kind.POINT_OR_GROUP, Kind.WHOLE, Kind.REAL}:
        target = pa.float64()
    elif kinds == {Kind.TIME}:
        target = pa.timestamp("us", "UTC" if sample[0].is_zoned else None)
    else:
        return None
    return cells.try_cast(cells.blanked(column, missing) if missing else column, target)


def _record_shapes(evidence: Evidence, column: pa.StringArray, lines: np.ndarray) -> None:
    groups = list(cells.by_shape(column))
    evidence.short_years = {year for group in groups for year in times.short_years(group)}
    found = [part for group in groups for part in _refine(group) if len(part[1])]
    for spelling, rows in sorted(found, key=lambda part: part[1][0]):
        value = "" if spelling.kind in evidence.examples else column[int(rows[0])].as_py()
        evidence.record(spelling, len(rows), Example(value, int(lines[rows[0]])))


def _refine(group: cells.Group) -> list[tuple[Spelling, np.ndarray]]:
    """Split a group by what only its digits can tell."""
    spelling, rows = group.spelling, group.rows
    if spelling.kind is Kind.WHOLE and len(group.shape) >= 19:
        try:
            cells.group_numbers(group, pa.int64(), ".")
        except pa.ArrowInvalid:
            return [(Spelling(Kind.DIGITS), rows)]
    if spelling.kind is Kind.COMMA and _are_addresses(group):
        return [(Spelling(Kind.TEXT), rows)]
    if spelling.kind not in TIMES:
        return [(spelling, rows)]
    values, day_first = times.group_times(group, month_first=False)
    if spelling.kind is Kind.TIME:
        return [(spelling, rows[day_first]), (Spelling(Kind.TEXT), rows[~day_first])]
    swapped, month_first = times.group_times(group, month_first=True)
    both = day_first & month_first
    masks = {
        Kind.TIME: both & (values == swapped),
        spelling.kind: both & (values != swapped),
        Kind.DAY_FIRST: day_first & ~both,
        Kind.MONTH_FIRST: month_first & ~both,
        Kind.TEXT: ~(day_first | month_first),
    }
    return [(spelling._replace(kind=kind), rows[mask]) for kind, mask in masks.items()]


def _are_addresses(group: cells.Group) -> bool:
    """192.168.100.200 is an address, though it could be a number with thousands points."""
    if not re.fullmatch(r"\d{1,3}(\.\d{3}){3}", group.shape):
        return False
    digits = group.characters(list(range(len(group.shape) - 12, len(group.shape)))).astype(int) - ord("0")
    return bool((digits.reshape(-1, 4)[:, 1:] @ [100, 10, 1] <= 255).all())


def _record_typed(evidence: Evidence, column: pa.Array, lines: np.ndarray) -> None:
    type = column.type
    if pa.types.is_null(type):
        return
    if pa.types.is_list(type):
        kind = Kind.LIST
        evidence.items.add(type.value_type)
    elif pa.types.is_timestamp(type):
        kind = Kind.TIME
        evidence.zoned.add(type.tz is not None)
    else:
        kind = {pa.int64(): Kind.WHOLE, pa.float64(): Kind.REAL, pa.bool_(): Kind.BOOL}.get(type, Kind.TEXT)
    row = int(column.is_valid().to_numpy(zero_copy_only=False).argmax()) if column.null_count else 0
    value = "" if kind is Kind.TIME else str(column[row].as_py())
    evidence.record(Spelling(kind), len(column) - column.null_count, Example(value, int(lines[row])))
