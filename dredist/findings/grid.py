"""A sample's columns as small codes, so that a search can count slices with ``bincount``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.findings.families import Family, families_of
from dredist.findings.slices import TEMPLATE, OneOf, Range, Slice, Term
from dredist.findings.wording import instant, roundest
from dredist.solve.bins import choose_edges, even_quantiles
from dredist.tables.conditions import Constant
from dredist.tables.schema import is_instant, is_number, is_text, plain_type
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import as_numbers, as_seconds, as_text, decoded, distinct, is_missing
from dredist.types import Floats, Integers, Mask

MOST_LEVELS = 4000
DEFECT, REGION = "defect", "region"
"""The kinds of axis that only vectors have."""
_LONGEST_LEVEL = 600
_QUANTILES = np.unique([*even_quantiles(40), 0.001, 0.004, 0.012, 0.988, 0.996, 0.999])
_FOCUS_QUANTILES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
_TIME_STEPS = (86_400, 21_600, 3600, 600, 60, 10, 1)


class Cut(NamedTuple):
    """A condition on one axis: its code is among these, or with ``negated`` it is not."""

    axis: int
    codes: tuple[int, ...]
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Levels:
    """A code for each named value, and a last one for all others."""

    column: str
    kind: str
    codes: Integers
    values: list[Constant]
    places: Integers
    """A number for each distinct value, named or not."""
    family: Family | None = None
    """If the values are the parts that families share."""

    @property
    def holds_templates(self) -> bool:
        return self.kind == TEMPLATE or (self.column == TEMPLATE and self.family is None)

    @property
    def takes_sets(self) -> bool:
        """Addresses, texts and templates that differ in the same way seldom do so for the same reason."""
        return self.kind == "category" and self.column != TEMPLATE

    @property
    def size(self) -> int:
        return len(self.values) + 1

    def term(self, cut: Cut) -> Term:
        if self.family:
            return self.family.term(self.column, str(self.values[cut.codes[0]]))
        return OneOf(self.column, tuple(self.values[code] for code in cut.codes), cut.negated)


@dataclass(frozen=True, eq=False)
class Bins:
    """A code for each range between edges, then one for missing, and a last one for what is not a number."""

    column: str
    kind: str
    codes: Integers
    numbers: Floats
    edges: list[float]
    names_values: bool = True
    holds_templates = False

    @property
    def subject(self) -> str:
        """What the numbers are, for a sentence."""
        return self.column

    @property
    def missing(self) -> int:
        return len(self.edges) + 1

    @property
    def size(self) -> int:
        return len(self.edges) + 3

    def term(self, cut: Cut) -> Term:
        first, last = cut.codes[0], cut.codes[-1]
        if first == self.missing:
            return OneOf(self.column, (None,), cut.negated)
        ends = (
            self.edges[first - 1] if first else None,
            self.edges[last] if last < len(self.edges) else None,
        )
        if self.kind == "time":
            low, high = (None if end is None else instant(end) for end in ends)
            return Range(self.column, low, high)
        held = self.numbers[(self.codes >= first) & (self.codes <= last)]
        if self.names_values and len(held) >= 10 and held.min() == held.max() and np.isfinite(held[0]):
            return Range.at(self.column, float(str(held[0])))
        return Range(self.column, *ends)

    def with_range(self, low: float, high: float) -> tuple[Bins, tuple[int, ...]]:
        """With edges at these ends, where they are finite, and the codes of the bins between them."""
        edges = sorted({*self.edges, *(end for end in (low, high) if np.isfinite(end))})
        codes = np.searchsorted(np.array(edges, self.numbers.dtype), self.numbers, "right")
        codes = np.where(self.codes < self.missing, codes, self.codes + len(edges) - len(self.edges))
        first, last = (
            edges.index(low) + 1 if low in edges else 0,
            edges.index(high) if high in edges else len(edges),
        )
        return replace(self, edges=edges, codes=codes.astype(np.int16)), tuple(range(first, last + 1))


Axis = Levels | Bins


@dataclass(frozen=True, eq=False)
class Grid:
    axes: list[Axis]
    rows: int

    @classmethod
    def of(
        cls,
        table: pa.Table,
        kinds: Mapping[str, str],
        *,
        templates: Mapping[str, Templates] | None = None,
        focus: Iterable[Mask] = (),
        public: Mask | None = None,
    ) -> Grid:
        """An axis for each column of ``kinds`` that a filter can cut, and that varies.

        Each mask of ``focus`` gets edges around its own values, and the last has its categories named first.
        With ``public``, a value is named only if it is common among those rows.
        """
        masks = list(focus)
        axes = (_axis(name, kind, decoded(table[name]), masks, public) for name, kind in kinds.items())
        varying = [axis for axis in axes if axis and np.ptp(axis.codes)]
        families = [
            _family(axis.column, family, decoded(table[axis.column]), masks)
            for axis in varying
            for family in families_of(axis.kind, (templates or {}).get(axis.column))
            if public is None
        ]
        words = [
            _words(axis, decoded(table[axis.column]), masks)
            for axis in varying
            if isinstance(axis, Bins) and axis.codes.max() > axis.missing and public is None
        ]
        return cls([*varying, *(axis for axis in (*families, *words) if axis.values)], len(table))

    def with_range(self, index: int, low: float, high: float) -> tuple[Grid, Cut]:
        """A grid whose axis of numbers has these ends among its edges, and the cut between them."""
        axes = list(self.axes)
        axis = axes[index]
        assert isinstance(axis, Bins)
        axes[index], codes = axis.with_range(low, high)
        return replace(self, axes=axes), Cut(index, codes)

    def mask(self, cuts: Iterable[Cut]) -> Mask:
        inside = np.ones(self.rows, bool)
        for cut in cuts:
            axis = self.axes[cut.axis]
            member = np.full(axis.size, cut.negated)
            member[list(cut.codes)] = not cut.negated
            inside &= member[axis.codes]
        return inside

    def slice(self, cuts: Iterable[Cut]) -> Slice:
        return Slice(tuple(self.axes[cut.axis].term(cut) for cut in cuts))


def _axis(name: str, kind: str, array: pa.Array, focus: list[Mask], public: Mask | None) -> Axis | None:
    if is_instant(array.type):
        return number_bins(name, "time", array, as_seconds(array), focus, False)
    if kind == "time" or not (
        is_number(array.type) or is_text(array.type) or pa.types.is_boolean(array.type)
    ):
        return None
    if not pa.types.is_boolean(array.type) and (
        kind == "number" or (kind == "empty" and is_number(array.type))
    ):
        return number_bins(name, "number", array, as_numbers(array)[0], focus, public is None)
    return _levels(name, kind, array, focus, public)


def _levels(name: str, kind: str, array: pa.Array, focus: list[Mask], public: Mask | None) -> Levels:
    spelled, places = distinct(array)
    places = np.where(is_missing(array), len(spelled) - 1, places)
    counts = np.bincount(places, minlength=len(spelled))
    rank = counts + len(array) * np.bincount(places[focus[-1]], minlength=len(spelled)) if focus else counts
    if public is not None:
        is_common = np.bincount(places[public], minlength=len(spelled)) >= max(20, public.sum() / 200)
        is_common[-1] = True
        rank = rank * is_common
    order = np.argsort(-rank, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(rank))]
    texts = spelled.take(order).to_pylist()
    usable = [k for k, text in enumerate(texts) if text is None or len(text) <= _LONGEST_LEVEL]
    code_of = np.full(len(spelled), len(usable), np.int16)
    code_of[order[usable]] = np.arange(len(usable))
    return Levels(name, kind, code_of[places], [typed(texts[k], array.type) for k in usable], places)


def _family(name: str, family: Family, array: pa.Array, focus: list[Mask]) -> Levels:
    """Only families of several values are named: one value is better named itself."""
    spelled, places = distinct(array)
    parts, part_of = distinct(family.parts(spelled))
    is_named = np.bincount(part_of, minlength=len(parts)) > (family.kind != TEMPLATE)
    is_named[-1] = False
    own = pa.DictionaryArray.from_arrays(part_of[places], parts[:-1], mask=~is_named[part_of[places]])
    return replace(_without_gaps(_levels(name, family.kind, own, focus, None)), family=family)


def _words(axis: Bins, array: pa.Array, focus: list[Mask]) -> Levels:
    """The texts that stand where numbers belong."""
    words = pc.if_else(axis.codes > axis.missing, as_text(array), None)
    return _without_gaps(_levels(axis.column, "word", words, focus, None))


def _without_gaps(levels: Levels) -> Levels:
    """Rows that are null join the unnamed ones."""
    if None not in levels.values:
        return levels
    gap = levels.values.index(None)
    codes = np.where(levels.codes == gap, levels.size - 2, levels.codes - (levels.codes > gap)).astype(
        np.int16
    )
    return replace(levels, codes=codes, values=[value for value in levels.values if value is not None])


def typed(text: str | None, kind: pa.DataType) -> Constant:
    if text is None or is_text(plain_type(kind)):
        return text
    if pa.types.is_boolean(kind):
        return text == "true"
    if pa.types.is_integer(kind):
        return int(text)
    return float(text) if np.isfinite(float(text)) else text


def number_bins(
    name: str, kind: str, array: pa.Array, numbers: Floats, focus: list[Mask], names_values: bool
) -> Bins:
    values = np.unique(numbers[np.isfinite(numbers)]).astype(np.float64)
    # The widest gaps, and the ends of each focus, part odd values from usual ones.
    cuts = [choose_edges(numbers, _QUANTILES, isolate=True), values[np.argsort(np.diff(values))[-3:] + 1]]
    for mask in focus:
        if len(own := numbers[mask & np.isfinite(numbers)].astype(np.float64)):
            cuts += [
                choose_edges(own, _FOCUS_QUANTILES, isolate=True),
                np.array([own.min(), np.nextafter(own.max(), np.inf)]),
            ]
    starts = np.unique(np.searchsorted(values, np.concatenate(cuts)))
    between = _round_time if kind == "time" else roundest
    edges = sorted({between(float(values[k - 1]), float(values[k])) for k in starts if 0 < k < len(values)})
    if kind == "number" and len(values) and np.abs(values).max() < 1e30:
        beyond = 10 ** np.ceil(np.log10(np.abs(values).max() + 1) + 1)
        edges = (
            [-beyond] * (numbers == -np.inf).any().item()
            + edges
            + [beyond] * (numbers == np.inf).any().item()
        )
    codes = np.searchsorted(np.array(edges, numbers.dtype), numbers, "right").astype(np.int16)
    codes[np.isnan(numbers)] = len(edges) + 2
    codes[is_missing(array)] = len(edges) + 1
    return Bins(name, kind, codes, numbers, edges, names_values)


def _round_time(low: float, high: float) -> float:
    return next((high // step * step for step in _TIME_STEPS if high // step * step > low), high // 1)
