"""Changes in one column's histogram, from the exact counts of two sketches. They show what is too rare for a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dredist.findings.candidate import COUNTED, Candidate, Inputs
from dredist.findings.pair import LEAST_RATIO, change_evidence
from dredist.findings.slices import TEMPLATE, OneOf, Range, Slice, Term
from dredist.sketches.bins import LONGEST_VALUE, SLOTS, CategoryBins, NumberBins
from dredist.sketches.comparison import Comparison
from dredist.sketches.sketch import Sketch
from dredist.tables.values import as_numbers
from dredist.types import Floats, Mask

_MOST_IN_A_COLUMN = 10


def histograms(inputs: Inputs) -> Iterator[Candidate]:
    if (found := inputs.comparison) is None:
        return
    basis, events = found.reference.basis, inputs.events
    counted = (
        [trait.column for trait in events.plan.roles.traits] if events and events.plan.roles.is_log else []
    )
    for position, (name, bins) in enumerate(zip(basis.names, basis.bins, strict=True)):
        counts = np.array([side.part("column_counts")[position] for side in (found.current, found.reference)])
        column = _Column(found, name, counts)
        if name not in counted:
            yield from column.ranges(bins) if isinstance(bins, NumberBins) else column.categories(bins)


class _Best(NamedTuple):
    place: int
    deviance: float
    price: float


@dataclass(frozen=True, eq=False)
class _Column:
    found: Comparison
    name: str
    counts: Floats
    """The current rows' histogram, and the reference's."""

    def _gravest(self, sums: Floats, totals: Floats, sign: int = 0) -> _Best | None:
        """The best of the slices with these counts, if it is worth its price."""
        copies = np.array(self.found.copies[::-1])
        evidence = change_evidence(totals / copies, sign, LEAST_RATIO, sums / copies[:, None])
        price = float(np.log(max(len(evidence), 1) * len(self.found.reference.basis.names)))
        return (
            _Best(int(evidence.argmax()), float(evidence.max()), price)
            if evidence.max(initial=0) > price
            else None
        )

    def _candidate(self, term: Term, sums: Floats, best: _Best) -> Candidate:
        (now, before), totals = sums[:, best.place], self.counts.sum(axis=1)
        found = Candidate(
            COUNTED, self.name, Slice((term,)), evidence=np.inf, price=best.price, deviance=best.deviance,
            counted=(round(before), round(now)),
            # The search of the samples can also say where.
            weight=0.7 if self.name != TEMPLATE else 1.1,
        )  # fmt: skip
        if term == OneOf(self.name, (None,)) and now / totals[0] > before / totals[1]:
            return replace(found, kind="missing", claim=f"{self.name} is missing", context=Slice())
        return found

    def _missing(self) -> Iterator[Candidate]:
        """More rows are missing, or more have a value: whichever grew."""
        totals = self.counts.sum(axis=1)
        sums = np.column_stack([self.counts[:, 0], totals - self.counts[:, 0]])
        if best := self._gravest(sums, totals, 1):
            yield self._candidate(OneOf(self.name, (None,), bool(best.place)), sums, best)

    def categories(self, bins: CategoryBins) -> Iterator[Candidate]:
        yield from self._missing()
        values, sums = self._known_counts(bins)
        totals = self.counts[:, 1:].sum(axis=1)
        for _ in range(_MOST_IN_A_COLUMN):
            if not totals.all() or (best := self._gravest(sums, totals)) is None:
                return
            yield self._candidate(OneOf(self.name, (values[best.place],)), sums, best)
            # The other values are judged without this one, or they would all seem to have moved.
            totals = totals - sums[:, best.place]
            sums[:, best.place] = 0

    def _known_counts(self, bins: CategoryBins) -> tuple[list[str], Floats]:
        """A value's count is exact if the values that are listed fill its slot, on both sides."""
        sides = [side.value_counts(self.name)[0] for side in (self.found.current, self.found.reference)]
        values = [value for value in {**sides[0], **sides[1]} if bins.is_whole(value)]
        sums = np.array([[side.get(value, 0) for value in values] for side in sides], float)
        if not values:
            return values, sums
        column = bins.read(pa.array(values, pa.string()))
        slots = column.slots[column.positions]
        is_full = np.all([np.bincount(slots, own, SLOTS) for own in sums] == self.counts, axis=0)
        is_full |= all(side.value_counts(self.name)[1] for side in (self.found.current, self.found.reference))
        kept = np.flatnonzero(is_full[slots])
        return [values[k] for k in kept], sums[:, kept]

    def ranges(self, bins: NumberBins) -> Iterator[Candidate]:
        yield from self._missing()
        held = self.counts[:, 1 : bins.foreign_slot]
        if bins.view != "value" or not held.sum(axis=1).all():
            return
        size = held.shape[1]
        # Infinity passes an open upper end, but shares its slot with words, which pass nothing.
        top = size if not self.counts[:, bins.foreign_slot].any() else size - 1
        spans = [(low, size) for low in range(size - 1, 0, -1) if top == size]
        spans += [(low, high) for low in range(size) for high in range(low + 1, size)]
        lows, highs = np.array(spans, int).reshape(-1, 2).T
        running = np.column_stack([np.zeros(2), held.cumsum(axis=1)])
        sums = running[:, highs] - running[:, lows]
        if best := self._gravest(sums, running[:, -1], 1) or self._gravest(sums, running[:, -1]):
            ends = [None, *bins.edges, None]
            low, high = ends[lows[best.place]], ends[highs[best.place]]
            # A bin includes its upper edge, and a range its lower one.
            term = Range(
                self.name, *(end if end is None else float(np.nextafter(end, np.inf)) for end in (low, high))
            )
            each = self._candidate(term, sums, best)
            yield replace(each, claim=f"{self.name} is {_range_in_words(low, high, bins)}")


def _range_in_words(low: float | None, high: float | None, bins: NumberBins) -> str:
    """An edge often lies just beside a round value, which decides the word."""

    def rounded(edge: float) -> float:
        return (
            0.0 if abs(edge) < max(1e-8 * (bins.edges[-1] - bins.edges[0]), 1e-290) else float(f"{edge:.6g}")
        )

    words = []
    if low is not None:
        words.append(f"{'at least' if rounded(low) > low else 'over'} {rounded(low):,.15g}")
    if high is not None:
        if low is not None and rounded(low) == rounded(high):
            return f"{rounded(low):,.15g}"
        words.append(f"{'under' if rounded(high) > high else 'at most'} {rounded(high):,.15g}")
    return " and ".join(words)


def kept_rows(sketch: Sketch) -> pa.Table:
    """With numbers as numbers, unless a word stands among them."""
    rows = sketch.kept_text()
    for position, column in enumerate(sketch.basis.encoder.columns):
        if column.kind == "number" and (numbers := as_numbers(rows[position]))[1] is None:
            rows = rows.set_column(position, column.name, pa.array(numbers[0], from_pandas=True))
    return rows


def kept_overlaps(kept: Sequence[pa.Table], slices: Sequence[Slice], side: int) -> Floats:
    """Among the rows that one side's sketch kept, the part of each slice that lies in each other."""
    masks = np.array([kept_mask(each, kept[side]) for each in slices], float)
    return masks @ masks.T / np.maximum(masks.sum(axis=1, keepdims=True), 1)


def kept_mask(inside: Slice, rows: pa.Table) -> Mask:
    """Which of a sketch's rows a slice holds, though their cells are cut short."""
    if not set(inside.columns) <= set(rows.column_names):
        return np.zeros(len(rows), bool)
    terms = (
        replace(term, values=tuple(v[:LONGEST_VALUE] if isinstance(v, str) else v for v in term.values))
        if isinstance(term, OneOf)
        else term
        for term in inside.terms
    )
    return replace(inside, terms=tuple(terms)).mask(rows)
