"""The axes along which a column of vectors is searched: its defects, its norm, and the regions that changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np
import pyarrow as pa

from dredist.engine.sampling import subsample
from dredist.findings.finding import Finding
from dredist.findings.grid import DEFECT, REGION, Axis, Bins, Cut, Levels, number_bins
from dredist.findings.slices import OfList, Range, Slice, Term
from dredist.findings.wording import roundest
from dredist.solve.histograms import effects
from dredist.solve.regions import Pooled, most_rows
from dredist.tables.vectors import (
    as_letters,
    cosines,
    from_letters,
    lengths,
    nonfinite_items,
    norms,
    unit_vectors,
    usual_length,
)
from dredist.types import Floats, Mask

_MOST_REGIONS, _MAPPED = 3, 1500


@dataclass(frozen=True, eq=False)
class _Defects(Levels):
    """Each value is what a sentence says of the column, such as "is all zero"."""

    terms: Sequence[OfList] = ()

    def term(self, cut: Cut) -> Term:
        return self.terms[cut.codes[0]]


@dataclass(frozen=True, eq=False)
class _Measures(Bins):
    measure: str = "norm"
    toward: str = ""
    rank: int = 0

    @property
    def subject(self) -> str:
        return f"the {self.measure} of {self.column}"

    def term(self, cut: Cut) -> Term:
        term = super().term(cut)
        return OfList(self.measure, term, self.toward, self.rank) if isinstance(term, Range) else term


def vector_axes(
    name: str, array: pa.Array, is_current: Mask, focus: list[Mask], *, is_private: bool
) -> list[Axis]:
    """A region's direction is close to a few rows' own, so a private search has none."""
    if not (length := usual_length(array.filter(~is_current))):
        return []
    own, norm = lengths(array), norms(array)
    defects = {
        f"has fewer than {length:,} items": (OfList("length", Range(name, None, length)), own < length),
        f"has more than {length:,} items": (OfList("length", Range(name, length + 1)), own > length),
        "is not finite": (OfList("nonfinite", Range(name, 1)), nonfinite_items(array) > 0),
        "is all zero": (OfList("norm", Range.at(name, 0)), norm == 0),
    }
    # A defect is told as such, and not as a change of norm.
    sound = np.where((own == length) & (norm > 0), norm, np.nan)
    axes: list[Axis] = [_Measures(**vars(number_bins(name, "number", array, sound, focus, not is_private)))]
    sides = [] if is_private else [_some_directions(array, length, s) for s in (~is_current, is_current)]
    if sides and all(map(len, sides)):
        pooled = Pooled.of(*sides)
        regions = pooled.changed_regions(_MOST_REGIONS)
        if regions and (apart := pooled.separation()) is not None:
            defects["lies apart from the reference's vectors"] = _beyond(name, array, apart, is_current)
        else:
            axes += [_region(name, array, each, rank, focus) for rank, each in enumerate(regions)]
    terms, masks = zip(*defects.values(), strict=True)
    codes = np.select(masks, range(len(masks)), len(masks)).astype(np.int16)
    axes.append(_Defects(name, DEFECT, codes, list(defects), codes, terms=terms))
    return [axis for axis in axes if np.ptp(axis.codes)]


def _region(name: str, array: pa.Array, direction: Floats, rank: int, focus: list[Mask]) -> Bins:
    toward = as_letters(direction)
    bins = number_bins(name, REGION, array, cosines(array, from_letters(toward)), focus, False)
    return _Measures(**vars(bins), measure="cosine", toward=toward, rank=rank)


def _beyond(name: str, array: pa.Array, direction: Floats, is_current: Mask) -> tuple[OfList, Mask]:
    toward = as_letters(direction)
    along = cosines(array, from_letters(toward))
    farthest = float(np.nanmax(along[~is_current]))
    cut = roundest(farthest, max(float(np.nanquantile(along[is_current], 0.001)), farthest + 1e-3))
    return OfList("cosine", Range(name, cut), toward), along >= cut


def _directions(reference: pa.Array, current: pa.Array) -> list[Floats]:
    length = usual_length(reference)
    return [_some_directions(side, length, np.ones(len(side), bool)) for side in (reference, current)]


def _some_directions(array: pa.Array, length: int, among: Mask) -> Floats:
    """No more than ``Pooled`` has room for."""
    return unit_vectors(array.take(np.sort(subsample(np.flatnonzero(among), most_rows(length)))), length)[1]


def compare_vectors(
    name: str, reference: pa.Array, current: pa.Array, candidates: Iterable[Finding]
) -> tuple[float, float]:
    """The effect that the candidates' regions make, and the p-value that the two samples point the same ways."""
    if not all(map(len, sides := _directions(reference, current))):
        return 0.0, 1.0
    regions = [Slice((term,)) for each in candidates for term in each.slice.terms if _is_region(term, name)]

    def counts(side: pa.Array) -> Floats:
        masks = [*(each.mask(pa.table({name: side})) for each in regions), np.ones(len(side), bool)]
        return np.bincount(np.argmax(masks, axis=0), minlength=len(masks))[None].astype(float)

    effect = float(effects(counts(reference), counts(current))[0]) if regions else 0.0
    return effect, Pooled.of(*sides).p_value()


def _is_region(term: Term, column: str) -> TypeGuard[OfList]:
    return isinstance(term, OfList) and bool(term.toward) and term.column == column


@dataclass(frozen=True, eq=False)
class VectorMap:
    """Samples of two tables' vectors in a plane in which they differ."""

    reference: Floats
    current: Floats
    """Both of shape (2, rows)."""
    labels: tuple[str, str]

    @classmethod
    def of(
        cls, name: str, reference: pa.Array, current: pa.Array, findings: Iterable[Finding]
    ) -> VectorMap | None:
        """The findings' regions give the first directions."""
        sides = _directions(reference, current)
        if min(map(len, sides)) < 2 or sides[0].shape[1] < 2:
            return None
        known = {
            f"toward finding {rank}": np.array(from_letters(term.toward))
            for rank, finding in enumerate(findings, 1)
            for term in finding.slice.terms
            if _is_region(term, name)
        }
        plane = Pooled.of(*sides).plane(list(known.values())[:2])
        first, second = [*(known or ["the difference of the means"]), "the largest remaining variance"][:2]
        before, now = (plane @ side[:: -(-len(side) // _MAPPED)].T for side in sides)
        return cls(before, now, (first, second))
