"""The one search: a beam over conjunctions of conditions, for any score that depends on sums over a slice."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dredist.findings.grid import Bins, Cut, Grid, Levels
from dredist.types import Floats, Integers, Mask

Score = Callable[[Floats], Floats]
"""From the sums of m slices, of shape (k, m), to their m scores. Zero or less rules a slice out."""
Cuts = tuple[Cut, ...]
_MOST_AXES = 24
_NEGATED_UP_TO = 32


@dataclass(frozen=True, eq=False)
class Found:
    cuts: Cuts
    sums: Floats
    score: float
    """After the price of its conditions."""
    price: float = 0.0


@dataclass(frozen=True, eq=False)
class Search:
    grid: Grid
    stats: Floats
    """What each row adds to a slice's sums, of shape (k, rows)."""
    score: Score
    rows: Mask | None = None
    """The rows that take part, if not all."""
    axes: Sequence[int] | None = None
    """The axes that may be cut, if not all."""
    price: float = 0.0
    """Taken off the score for each condition."""
    choice_price: float = 1.0
    """Likewise, times the log of the number of conditions that there were to choose from."""
    discount: float = 1.0
    """The score is multiplied by this for each condition."""
    most_values: int = 4
    """In one ``in (…)``."""
    may_negate: bool = True

    def best(self, depth: int = 3, width: int = 4, start: Cuts = ()) -> list[Found]:
        """Slices that add up to ``depth`` conditions to ``start``, best first. The first is polished."""
        axes, beam = self._axes, [self.evaluate(start)]
        found = list(beam) if start else []
        for _ in range(depth):
            steps = {frozenset(f.cuts): f for parent in beam for f in self._steps(parent, axes, False)}
            ranked = sorted(steps.values(), key=lambda each: -each.score)
            if not found:
                axes = list(dict.fromkeys(each.cuts[-1].axis for each in ranked))[:_MOST_AXES]
                axes += [axis for axis in self._axes if axis not in axes][: _MOST_AXES - len(axes)]
            beam = ranked[:width]
            found += ranked
        found.sort(key=lambda each: -each.score)
        return [self.polished(found[0], axes, len(start)), *found[1:]] if found else []

    def polished(self, found: Found, axes: Sequence[int] | None = None, fixed: int = 0) -> Found:
        """Drop or replace one condition at a time, now with every range, while that raises the score."""
        for _ in range(2):
            before = found
            for cut in before.cuts[fixed:]:
                rest = self.evaluate(tuple(other for other in found.cuts if other != cut))
                options = [found, *self._steps(rest, self._axes if axes is None else axes, True)]
                found = max(
                    [rest] * bool(rest.cuts) + options, key=lambda each: each.score + 1e-9 * (each is found)
                )
            if found is before:
                break
        return found

    def evaluate(self, cuts: Cuts) -> Found:
        sums = self.stats @ self._inside(cuts)
        price = sum(self._price(cut.axis, len(cut.codes)) for cut in cuts)
        return Found(
            cuts, sums, float(self.score(sums[:, None])[0] * self.discount ** len(cuts) - price), price
        )

    @property
    def _axes(self) -> list[int]:
        return list(range(len(self.grid.axes)) if self.axes is None else self.axes)

    def _inside(self, cuts: Cuts) -> Mask:
        return self.grid.mask(cuts) if self.rows is None else self.grid.mask(cuts) & self.rows

    def _price(self, index: int, values: int) -> float:
        axis = self.grid.axes[index]
        choosing = self.choice_price * np.log(len(self.grid.axes))
        if isinstance(axis, Bins):
            return self.price + choosing + self.choice_price * np.log(axis.size**2 / 2)
        return choosing + values * (self.price + self.choice_price * np.log(2 * axis.size))

    def _steps(self, parent: Found, axes: Sequence[int], is_thorough: bool) -> Iterator[Found]:
        """For each axis that the parent leaves free, the best one or two conditions to add."""
        rows = np.flatnonzero(self._inside(parent.cuts))
        stats, used = self.stats.take(rows, axis=1), {self.grid.axes[cut.axis].column for cut in parent.cuts}
        discount = self.discount ** (len(parent.cuts) + 1)
        for index in (index for index in axes if self.grid.axes[index].column not in used):
            axis = self.grid.axes[index]
            codes = axis.codes.take(rows).astype(np.intp)
            table = np.stack([np.bincount(codes, each, axis.size) for each in stats]).astype(np.float64)
            options = (
                self._ranges(index, table, is_thorough)
                if isinstance(axis, Bins)
                else self._sets(index, table)
            )
            for cut, sums, score in options:
                if score > 0:
                    price = parent.price + self._price(index, len(cut.codes))
                    yield Found((*parent.cuts, cut), sums, float(score * discount - price), price)

    def _ranges(self, index: int, table: Floats, is_thorough: bool) -> Iterator[tuple[Cut, Floats, float]]:
        missing = table.shape[1] - 2
        lows, highs = _spans(missing, is_thorough)
        running = np.concatenate([np.zeros((len(table), 1)), table.cumsum(axis=1)], axis=1)
        present = running[:, -1] - table[:, missing]
        sums = np.column_stack([running[:, highs] - running[:, lows], table[:, missing], present])
        scores = self.score(sums)
        # Among equals the first wins, and open-ended ranges come first.
        best = int(np.argmax(scores >= scores.max() - 1e-9 * abs(scores.max())))
        if best < len(lows):
            yield Cut(index, tuple(range(lows[best], highs[best]))), sums[:, best], scores[best]
        else:
            yield Cut(index, (missing,), best > len(lows)), sums[:, best], scores[best]

    def _sets(self, index: int, table: Floats) -> Iterator[tuple[Cut, Floats, float]]:
        held = np.flatnonzero(table[:, :-1].any(axis=0))
        if not len(held):
            return
        named, scores = table[:, held], self.score(table[:, held])
        order = np.argsort(-scores, kind="stable")[: max(self.most_values, 2)]
        for k in order[:2]:
            yield Cut(index, (int(held[k]),)), named[:, k], scores[k]
        axis = self.grid.axes[index]
        if not (isinstance(axis, Levels) and axis.takes_sets):
            return
        if (count := min(self.most_values, len(held) - 1)) > 1:
            sums = named[:, order[:count]].cumsum(axis=1)
            joined, sizes = self.score(sums), np.arange(1, count + 1)
            # Each further value must pay for itself, in proportion too.
            size = 1 + int(
                np.argmax(joined * 0.95**sizes - np.array([self._price(index, n + 1) for n in range(count)]))
            )
            if size > 1:
                yield (
                    Cut(index, tuple(sorted(held[order[:size]].tolist()))),
                    sums[:, size - 1],
                    joined[size - 1],
                )
        if self.may_negate and 2 < len(held) + table[:, -1].any() <= _NEGATED_UP_TO:
            sums = table.sum(axis=1, keepdims=True) - named
            k = int(np.argmax(others := 0.95 * self.score(sums)))
            yield Cut(index, (int(held[k]),), True), sums[:, k], others[k]


@cache
def _spans(bins: int, is_thorough: bool) -> tuple[Integers, Integers]:
    """Ranges of bins, short of the whole: those with an open end, then all others or those of a few widths."""
    spans = [(low, bins) for low in range(bins - 1, 0, -1)] + [(0, high) for high in range(1, bins)]
    widths = range(1, bins) if is_thorough else (1, 2, 4, 8, 16)
    spans += [(low, low + width) for width in widths for low in range(1, bins - width)]
    return np.array([low for low, _ in spans], int), np.array([high for _, high in spans], int)
