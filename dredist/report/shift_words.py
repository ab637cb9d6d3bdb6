"""What changed, in terms that a reader knows: ranges of a column, pairs of columns, and rows."""

from __future__ import annotations

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.encoding.wording import spell
from dredist.jobs.shift.result import Correlations
from dredist.report.text import percent
from dredist.sketches.bins import CategoryBins, NumberBins
from dredist.sketches.comparison import Comparison
from dredist.solve.bins import bin_codes

_RANGES = 9
_SMALLEST_SHARE = 0.005
_TYPICAL_ROWS = 5
_SHOWN_COLUMNS = 8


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
    parts = [(spell(v), before.get(v, 0) / sides[0].rows, after.get(v, 0) / sides[1].rows) for v in known]
    parts = [part for part in parts if max(part[1:]) >= _SMALLEST_SHARE or all_before]
    parts.sort(key=lambda part: -((part[1] - part[2]) ** 2) / (part[1] + part[2]) - 1e-6 * part[1])
    parts = sorted(parts[:_RANGES], key=lambda part: -part[1])
    rest = counts[:, 1:].sum(axis=1) - np.reshape([part[1:] for part in parts], (-1, 2)).sum(axis=0)
    return [*parts, ("all others", max(rest[0], 0), max(rest[1], 0))]


def _strength(parts: pd.DataFrame) -> pd.Series:
    gain = parts.current - parts.reference
    return gain * gain.abs() / (parts.current + parts.reference)


def moves(found: Comparison, name: str) -> tuple[str, str]:
    """Where a watched column gained most, and where it lost most."""
    parts = shares(found, name)
    strength = _strength(parts)
    gained, lost = (
        f"{part.label}: {percent(part.reference)} → {percent(part.current)}"
        for part in (parts.loc[strength.idxmax()], parts.loc[strength.idxmin()])
    )
    return gained, lost


def what_changed(found: Comparison, name: str, change: str, correlations: Correlations | None = None) -> str:
    if change in ("", "added", "dropped"):
        return change and f"the column was {change}"
    if change == "relation":
        if (other := found.partner(name)) is None:
            return "its relation to the other columns"
        return f"its relation to {other}{_correlation(*(correlations or {}).get((name, other), (0, 0)))}"
    if change == "new categories":
        new = found.new_values(name)
        listed = ", ".join(spell(value, 30) for value in list(new)[:3]) + ", …" * (len(new) > 3)
        return f"new: {listed} ({percent(sum(new.values()) / found.current.rows)} of rows)"
    if change == "missing values":
        part = shares(found, name).iloc[-1]
        return f"missing: {percent(part.reference)} → {percent(part.current)}"
    parts = shares(found, name)
    strength = _strength(parts)
    if is_vector(found, name) and strength.max() < found.column_effects[name] / 4 + 1e-9:
        return "the vectors' directions"
    is_category = isinstance(
        found.reference.basis.bins[found.reference.basis.names.index(name)], CategoryBins
    )
    return moves(found, name)[bool(is_category and -strength.min() > 2 * strength.max())]


def is_vector(found: Comparison, name: str) -> bool:
    return any(each.name == name and each.kind == "vector" for each in found.reference.basis.encoder.columns)


def _correlation(before: float, after: float) -> str:
    if not abs(before - after) > 1e-4:
        return ""
    digits = next((n for n in (2, 3) if f"{before:.{n}f}" != f"{after:.{n}f}"), 4)
    return f" (correlation {before:.{digits}f} → {after:.{digits}f})"


def typical_rows(found: Comparison, *, gained: bool) -> pd.DataFrame:
    """Kept rows from where the current data has most gained on the reference, or most lost. Worst columns first."""
    side, basis = found.current if gained else found.reference, found.reference.basis
    rows, features = side.kept_text().to_pandas().astype(object), side.sample.features.astype(np.float64)
    if rows.empty:
        return rows
    ranked = found.columns[found.columns.name.isin(basis.names)]
    contrast = np.zeros(len(rows))
    for width, kernel in enumerate(found.kernels):
        contrast += kernel.contrast(basis.kernels(width).design(features)) / len(found.kernels)
    for name in ranked.name[~ranked.change.isin(["", "relation"])][:3]:
        contrast += _column_contrast(found, name, pa.array(rows[name], pa.string()))
    contrast *= 1 if gained else -1
    most_typical = np.argsort(-contrast, kind="stable")[: (contrast > 0).sum()]
    chosen = rows[[name for name in ranked.name if not is_vector(found, name)][:_SHOWN_COLUMNS]].iloc[
        most_typical
    ]
    for column in basis.encoder.columns:
        if column.kind == "number" and column.name in chosen:
            chosen[column.name] = chosen[column.name].map(_short_number)
    return chosen.drop_duplicates().head(_TYPICAL_ROWS if len(chosen.columns) else 0)


def _column_contrast(found: Comparison, name: str, text: pa.Array) -> np.ndarray:
    basis = found.reference.basis
    position = basis.names.index(name)
    a, b = (
        (side.part("column_counts")[position] + 0.5) / side.rows for side in (found.reference, found.current)
    )
    bins = basis.bins[position]
    if isinstance(bins, CategoryBins):
        column = bins.read(text)
        slots = column.slots[column.positions]
    elif bins.view.startswith(("items", "norm")):
        return np.zeros(len(text))
    else:
        values = bins.read(text)
        slots = np.where(
            np.isnan(values), 0, 1 + bin_codes(values, np.array(bins.edges)) + (values == np.inf)
        )
    return ((b - a) / (b + a))[slots]


def _short_number(text: str | None) -> str | None:
    try:
        return f"{float(text):.7g}" if isinstance(text, str) and "." in text else text
    except ValueError:
        return text
