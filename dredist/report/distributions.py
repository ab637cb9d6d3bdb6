"""A column of two sketches, before and after."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.encoding.wording import spell
from dredist.findings.wording import share_in_words
from dredist.report.charts import Bars, chart_of
from dredist.sketches.bins import NumberBins
from dredist.sketches.comparison import Comparison
from dredist.tables.redaction import redact_column

_RANGES = 9
_SMALLEST_SHARE = 0.005


def distribution(found: Comparison, name: str) -> Bars:
    parts = shares(found, name)
    return Bars(
        chart_of("share of rows", parts.label, parts.current, parts.reference), name, "current", "reference"
    )


def shares(found: Comparison, name: str) -> pd.DataFrame:
    """A watched column in about ten parts: label, and the share of the reference and of the current rows."""
    basis, sides = found.reference.basis, (found.reference, found.current)
    position = basis.names.index(name)
    counts = np.array([side.part("column_counts")[position] / side.rows for side in sides])
    bins = basis.bins[position]
    parts = _ranges(counts, bins) if isinstance(bins, NumberBins) else _categories(found, name, counts)
    parts.append(("missing", counts[0, 0], counts[1, 0]))
    return pd.DataFrame([p for p in parts if p[1] + p[2] > 1e-12], columns=["label", "reference", "current"])


def _ranges(counts: np.ndarray, bins: NumberBins) -> list[tuple[str, float, float]]:
    edges = np.array([-np.inf, *bins.edges, np.inf])
    held = np.flatnonzero(counts[:, 1 : bins.foreign_slot].sum(axis=0))
    groups, masses = [[k, k] for k in held], counts[:, 1 + held]
    while len(groups) > _RANGES:
        # Join the neighbours that differ least in how they changed, and among those the smallest.
        weight, contrast = masses.sum(axis=0), np.diff(masses, axis=0)[0] / masses.sum(axis=0)
        gap = np.diff(contrast) ** 2 + 0.3 * np.average(contrast**2, weights=weight) + 1e-9
        k = int(np.argmin(gap * weight[1:] * weight[:-1] / (weight[1:] + weight[:-1])))
        groups[k : k + 2] = [[groups[k][0], groups[k + 1][1]]]
        masses[:, k] += masses[:, k + 1]
        masses = np.delete(masses, k + 1, axis=1)
    labels = [_range(edges[first], edges[last + 1], edges, bins.view) for first, last in groups]
    foreign = "an absurd year" if bins.view.startswith("hour") else "not a finite number"
    if bins.view.startswith("norm"):
        labels, foreign = [f"norm {label}" for label in labels], "not finite, or of another length"
    return [*zip(labels, *masses, strict=True), (foreign, *counts[:, bins.foreign_slot])]


def _range(low: float, high: float, edges: np.ndarray, view: str) -> str:
    span = edges[-2] - edges[1] if len(edges) > 3 else 0

    def word(value: float) -> str:
        if view.startswith("hour"):
            minutes = round(value * 60)
            return f"{minutes // 60:02}:{minutes % 60:02}"
        if abs(value) < max(1e-8 * span, 1e-290):
            return "0"
        return f"{value:,.12g}" if 1e-5 < span < 1e-4 * abs(value) and high - low > 1e-5 else spell(value)

    if np.isinf(low):
        return "any value" if np.isinf(high) else f"under {word(high)}"
    return f"over {word(low)}" if np.isinf(high) else " to ".join(dict.fromkeys([word(low), word(high)]))


def _categories(found: Comparison, name: str, counts: np.ndarray) -> list[tuple[str, float, float]]:
    sides = (found.reference, found.current)
    (before, all_before), (after, all_after) = (side.value_counts(name) for side in sides)
    # A value that an incomplete list lacks may be there all the same, unless it is too frequent to be missed.
    known = [v for v in {**before, **after} if (v in before or all_before) and (v in after or all_after)]
    known += [v for v, rows in after.items() if v not in known and rows > 0.05 * found.current.rows]
    labels = {value: value for value in known}
    if name in found.reference.basis.encoder.redaction.spared:
        labels = dict(zip(known, redact_column(name, pa.array(known, pa.string())).to_pylist(), strict=True))
    parts = [
        (spell(labels[v]), before.get(v, 0) / sides[0].rows, after.get(v, 0) / sides[1].rows) for v in known
    ]
    parts = [part for part in parts if max(part[1:]) >= _SMALLEST_SHARE or all_before]
    parts.sort(key=lambda part: -((part[1] - part[2]) ** 2) / (part[1] + part[2]) - 1e-6 * part[1])
    parts = sorted(parts[:_RANGES], key=lambda part: -part[1])
    rest = counts[:, 1:].sum(axis=1) - np.reshape([part[1:] for part in parts], (-1, 2)).sum(axis=0)
    return [*parts, ("all others", max(rest[0], 0), max(rest[1], 0))]


def most_moved(found: Comparison, name: str) -> str:
    """The part of a watched column whose share changed most clearly."""
    parts = shares(found, name)
    gain = parts.current - parts.reference
    # A loss is mostly the other side of a gain, so it must be twice as clear.
    part = parts.loc[(gain**2 / (parts.current + parts.reference) * np.where(gain > 0, 2, 1)).idxmax()]
    return f"{part.label}: {share_in_words(part.reference)} → {share_in_words(part.current)}"
