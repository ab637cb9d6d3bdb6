"""Charts, laid out in percent of their box. A template draws them, so they fit any screen and follow its theme."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from dredist.encoding.wording import spell
from dredist.findings.finding import Chart
from dredist.report import axes
from dredist.report.text import figures
from dredist.types import Floats, Integers, Mask

_MOST_BARS, _MOST_POINTS, _MOST_MARKS, _MOST_LISTED, _MOST_DOTS = 24, 600, 40, 40, 400


@dataclass(frozen=True, eq=False)
class Plot:
    """A chart, with the words that go around it."""

    chart: Chart
    title: str = ""
    """By default, the chart's measure."""
    observed: str = "observed"
    expected: str = "expected"
    band: str = "no alert within"
    marked: str = "this finding"

    @property
    def heading(self) -> str:
        return self.title or self.chart.measure

    @property
    def is_share(self) -> bool:
        return self.chart.measure.startswith("share of")

    @cached_property
    def values(self) -> Floats:
        """Observed, expected, low and high, of shape (4, points). NaN stands for what the chart lacks."""
        own, blank = self.chart, np.full(len(self.chart.x), np.nan)
        values = np.array(
            [v if len(v) else blank for v in (own.observed, own.expected, own.low, own.high)], float
        )
        values[:2][np.isinf(values[:2])] = np.nan
        return values

    @property
    def has_expected(self) -> bool:
        return bool(np.isfinite(self.values[1]).any())

    @property
    def has_band(self) -> bool:
        return bool(np.isfinite(self.values[2:]).any())

    def words(self, place: int) -> tuple[str, str, str]:
        """Observed, expected and the band at one place. What is not known is empty."""
        own = self.values[:, place]
        if self.chart.measure.startswith(("rows", "whether")):
            # Of counts, these are the whole numbers within the band, as a sentence gives them.
            own = np.array([*own[:2], np.ceil(own[2]), np.floor(own[3])])
        observed, expected, low, high = figures(own, is_share=self.is_share)
        band = f"{low} to {high}" if low and high else f"{low} or more" if low else high and f"{high} or less"
        return observed, expected, band


class Bars(Plot):
    """A bar for each label, under it the expected one, and the figures beside them."""

    template: ClassVar[str] = "bars"

    def extent(self, first: float, second: float = 0.0) -> str:
        """The style of a bar between two values."""
        left, right = np.sort(np.interp([first, second], self._ends, [0, 100]))
        return f"margin-left:{left:.1f}%;width:{right - left:.1f}%"

    def band_ends(self, place: int) -> Floats:
        """A side that is not known is open."""
        return np.where(np.isnan(self.values[2:, place]), self._ends, self.values[2:, place])

    @cached_property
    def _ends(self) -> tuple[float, float]:
        known = self.values[np.isfinite(self.values)]
        return known.min(initial=0), known.max(initial=0) or float(not known.any())


@dataclass(frozen=True, eq=False)
class Line(Plot):
    """Each point stands in the middle of its period, whose width its band fills."""

    template: ClassVar[str] = "line"

    is_time: bool = True
    """Whether numbers in ``x`` are Unix seconds."""
    is_filled: bool = False
    """It is drawn as an area, which must start at 0."""
    holidays: Mapping[int, str] = field(default_factory=dict)
    """By place, those that excuse a point."""

    @property
    def has_labels(self) -> bool:
        return isinstance(self.chart.x[0], str)

    @cached_property
    def edges(self) -> Floats:
        starts = np.arange(len(self.chart.x), dtype=float) if self.has_labels else np.array(self.chart.x)
        return np.append(starts, starts[-1] + ((len(starts) > 1 and np.median(np.diff(starts))) or 1))

    @cached_property
    def _middles(self) -> Floats:
        """A period that others do not follow at once is no longer than the rest."""
        return self.edges[:-1] + np.minimum(np.diff(self.edges), self.edges[-1] - self.edges[-2]) / 2

    @cached_property
    def drawn(self) -> Integers:
        """The places to draw. Of a long series: the marks, and the least and greatest of each stretch."""
        observed = pd.Series(self.values[0])
        if len(observed) <= _MOST_POINTS:
            return np.arange(len(observed))
        stretch = np.arange(len(observed)) * (_MOST_POINTS // 2) // len(observed)
        ends = [(sign * observed).fillna(-np.inf).groupby(stretch).idxmax() for sign in (1, -1)]
        return np.unique(np.concatenate([*ends, self.marks, [0, len(observed) - 1]]))

    @cached_property
    def marks(self) -> Integers:
        """The marked places to draw. The first is spelled out: an incident's first snapshot, or the furthest out."""
        marked = np.array(self.chart.marked, int)
        observed, expected, low, high = self.values[:, marked]
        beyond = np.fmax(low - observed, observed - high) if self.has_band else abs(observed - expected)
        first = marked[:1] if self.has_labels else marked[np.argsort(-beyond, kind="stable")[:1]]
        if self.has_expected and not self.has_band:
            # The span was judged as a whole, so many of its points may be ordinary.
            return first
        return pd.unique(np.append(first, marked[:: len(marked) // _MOST_MARKS + 1]))

    def across(self, x: float | Floats) -> Floats:
        return np.asarray(np.interp(x, self.edges[[0, -1]], [0, 100])).round(2)

    def down(self, y: float | Floats) -> Floats:
        return np.asarray(np.interp(y, self._levels[[0, -1]], [100, 0])).round(2)

    @cached_property
    def _levels(self) -> Floats:
        # A very wide band must not flatten the line, so it may run off the chart.
        own = np.append(self.values[:2], [0] * self.is_filled)
        low, high = axes.levels(own)[[0, -1]]
        typical = [np.median(side[np.isfinite(side)]) for side in self.values[2:] if np.isfinite(side).any()]
        return axes.levels(np.append(own, np.clip(typical, 2 * low - high, 2 * high - low)))

    @property
    def levels(self) -> list[tuple[float, str]]:
        return list(zip(self.down(self._levels), axes.spell(self._levels, self.is_share), strict=True))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Of labels, only inner ones: the first and the last stand at the ends."""
        if self.has_labels:
            places = [len(self.chart.x) * k // 4 for k in (1, 2, 3)] * (len(self.chart.x) > 11)
            return [(self.point(place)[0], spell(self.name(place), 16)) for place in places]
        ticks = (axes.times if self.is_time else axes.numbers)(self.edges[0], self.edges[-1])
        return [(float(self.across(x)), label) for x, label in ticks]

    @property
    def period(self) -> str:
        if self.has_labels or not self.is_time or len(self.edges) < 3:
            return ""
        return f"per {axes.duration(self.edges[-1] - self.edges[-2])}, {axes.span(*self.edges[[0, -1]])}"

    def name(self, place: int) -> str:
        x = self.chart.x[place]
        return x if isinstance(x, str) else axes.span(x, x) if self.is_time else f"{x:,.12g}"

    def point(self, place: int) -> tuple[float, float]:
        return float(self.across(self._middles[place])), float(self.down(self.values[0, place]))

    def path(self, row: int) -> str:
        """Of the observed or the expected values."""
        x = self.across(self._middles[self.drawn])
        y = self.down(self.values[row, self.drawn])
        return "".join(f"M{_pairs(x[a:b], y[a:b])}h0" for a, b in _runs(~np.isnan(y)))

    def area(self, low: Floats, high: Floats) -> str:
        """Between two series, in steps. A side that is not known is open."""
        x = self.across(np.append(self.edges[self.drawn], self.edges[-1]))
        low, high = low[self.drawn], high[self.drawn]
        top, bottom = np.nan_to_num(self.down(high), nan=0), np.nan_to_num(self.down(low), nan=100)
        shapes = []
        for a, b in _runs(np.isfinite(low) | np.isfinite(high)):
            steps, heights = np.repeat(x[a : b + 1], 2)[1:-1], np.append(top[a:b], bottom[a:b][::-1])
            shapes.append(f"M{_pairs(np.append(steps, steps[::-1]), np.repeat(heights, 2))}z")
        return "".join(shapes)

    @property
    def filled(self) -> str:
        """The area under the observed values."""
        return self.area(0 * self.values[0], self.values[0])

    @property
    def shaded(self) -> str:
        """The marked periods, from top to bottom."""
        is_marked = np.isin(np.arange(len(self.chart.x)), self.chart.marked)
        ends = {tuple(self.across(self.edges[[a, b]]).round(1)) for a, b in _runs(is_marked)}
        return "".join(f"M{left:g} 0H{right:g}V100H{left:g}z" for left, right in sorted(ends))

    @property
    def listed(self) -> range:
        """The places whose figures are given in a table: those around the first mark, or the last."""
        count = len(self.chart.x)
        last = min(count, max(self.marks[0] + _MOST_LISTED // 3, _MOST_LISTED)) if len(self.marks) else count
        return range(max(0, last - _MOST_LISTED), last)


@dataclass(frozen=True, eq=False)
class Scatter:
    """Samples of two tables in a plane."""

    template: ClassVar[str] = "scatter"

    heading: str
    labels: tuple[str, str]
    reference: Floats
    current: Floats
    """Both of shape (2, rows)."""

    @cached_property
    def _levels(self) -> list[Floats]:
        return [axes.levels(np.append(self.reference[k], self.current[k])) for k in (0, 1)]

    def _scaled(self, axis: int, values: Floats) -> Floats:
        return np.interp(values, self._levels[axis][[0, -1]], [100, 0] if axis else [0, 100]).round(1)

    def _ticks(self, axis: int) -> list[tuple[float, str]]:
        return list(zip(self._scaled(axis, self._levels[axis]), axes.spell(self._levels[axis]), strict=True))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return self._ticks(0)

    @property
    def levels(self) -> list[tuple[float, str]]:
        return self._ticks(1)

    def dots(self, side: Floats) -> str:
        x, y = side[:, np.isfinite(side).all(axis=0)][:, :: math.ceil(side.shape[1] / _MOST_DOTS) or 1]
        return "".join(f"M{a:g} {b:g}h0" for a, b in zip(self._scaled(0, x), self._scaled(1, y), strict=True))


Picture = Bars | Line | Scatter


def plot_of(chart: Chart) -> Bars | Line:
    return Bars(chart) if isinstance(chart.x[0], str) and len(chart.x) <= _MOST_BARS else Line(chart)


def chart_of(
    measure: str, x: Sequence | pd.Index | np.ndarray, *series: Sequence | pd.Series | np.ndarray
) -> Chart:
    """From arrays: observed, and then any of expected, low and high."""
    observed, expected, low, high = (tuple(each) for each in (*series, *[()] * (4 - len(series))))
    return Chart(measure, tuple(x), observed, expected, low, high)


def _runs(mask: Mask) -> Integers:
    """The start and the end of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _pairs(x: Floats, y: Floats) -> str:
    return " ".join(f"{a:g} {b:g}" for a, b in zip(x, y, strict=True))
