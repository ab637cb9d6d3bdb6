"""A shift in words, plots and tables."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dredist.encoding.wording import spell
from dredist.findings.finding import Finding
from dredist.jobs.shift import ShiftResult
from dredist.report.charts import Picture, Scatter
from dredist.report.distributions import distribution, most_moved
from dredist.report.overview import Overview, Section, input_facts, input_notes, left_out
from dredist.report.text import count_of
from dredist.solve.views import LEVEL
from dredist.tables.names import require_name
from dredist.tables.values import as_numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED, _DESCRIBED = 6, 30
_FEW_ROWS = 200


def overview(result: ShiftResult) -> Overview:
    inputs, (low, high) = result._inputs, result.effect_interval
    details = [
        f"The effect is {_effect(result.effect)} (95% interval {_effect(low)} to {_effect(high)}; "
        f"p {_p(result.p_value, '= ')}), where 0 is the same and 1 is no overlap."
    ]
    if result.segments is not None:
        alerts = result.segments[result.segments.alert]
        worst = ", ".join(
            f"{_segment(row.segment)} ({_effect(row.effect) if row.current_rows else 'vanished'})"
            for row in alerts.head(5).itertuples()
        )
        details.append(
            f"{len(alerts):,} of {count_of(len(result.segments), 'segment')} shifted"
            + (f": {worst}." if worst else ".")
        )
    notes = input_notes(inputs) + _schema_notes(result)
    if not result.alert and min(inputs["rows"].values()) < _FEW_ROWS:
        notes.append("With so few rows, only a large shift would show.")
    return Overview(
        _headline(result), result.alert, details, input_facts(inputs),
        _column_table(result, _changed(result).head(10)), notes, result._findings, partial(_picture_of, result),
    )  # fmt: skip


def _schema_notes(result: ShiftResult) -> list[str]:
    """A column that came or went sets the effect by itself, which would hide how the others fared."""
    columns = result.columns
    moved = columns.change.isin(["added", "dropped"])
    if moved.all() or not moved.iloc[0] or not result.alert:
        return []
    return [
        "A column that is in only one table tells the rows apart by itself; exclude it to compare the rest. "
        f"The largest effect of a column in both is {_effect(columns.effect[~moved].max())}."
    ]


def _headline(result: ShiftResult) -> str:
    if not result.alert:
        return "No shift large and sure enough to alert." if result._findings else "No shift found."
    changed = _changed(result)
    blamed = [finding.column for finding in result._findings if finding.alert and finding.column]
    blamed = blamed or list(changed.name[changed.effect >= changed.effect.max() / 4])
    names = [spell(name) for name in dict.fromkeys(blamed)][:3]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return f"The data has shifted, most of all in {listed}." if names else "The data has shifted."


def _changed(result: ShiftResult) -> pd.DataFrame:
    return result.columns[(result.columns.change != "") & (result.p_value < LEVEL)]


def _effect(value: float) -> str:
    if np.isnan(value):
        return ""
    if value < 1e-4:
        return "0"
    return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def _p(value: float, equals: str = "") -> str:
    if np.isnan(value):
        return ""
    return "< 0.0001" if value < 1e-4 else f"{equals}{value:.2g}"


def _column_table(result: ShiftResult, columns: pd.DataFrame) -> pd.DataFrame:
    described = set(_changed(result).name[:_DESCRIBED])
    rows = [
        (name, _effect(effect), _p(p), _change(result, name, change) if name in described else change)
        for name, effect, p, change in columns.itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["column", "effect", "p", "what changed most"])


def _change(result: ShiftResult, name: str, change: str) -> str:
    if change == "relation":
        return f"its relation to {_relation(result, name)}"
    return (
        change
        if change in ("added", "dropped") or name in result._maps
        else most_moved(result._comparison, name)
    )


def _relation(result: ShiftResult, name: str) -> str:
    if (other := result._comparison.partner(name)) is None:
        return "the other columns"
    pair = result._correlations.get((name, other), (0, 0))
    spelled = ([f"{value:.{digits}f}" for value in pair] for digits in (2, 3, 4))
    return other + next((f" (correlation {old} → {new})" for old, new in spelled if old != new), "")


def _picture_of(result: ShiftResult, finding: Finding) -> Picture | None:
    is_watched = finding.column in result._comparison.reference.basis.names
    return _picture(result, finding.column) if is_watched else None


def _picture(result: ShiftResult, name: str) -> Picture:
    found, basis = result._comparison, result._comparison.reference.basis
    if vectors := result._maps.get(name):
        return Scatter(name, vectors.labels, vectors.reference, vectors.current)
    is_relation = (result.columns.change[result.columns.name == name] == "relation").any()
    numbers = {column.name for column in basis.encoder.columns if column.kind == "number"}
    if is_relation and basis.kept_rows and (other := found.partner(name)) and {name, other} <= numbers:
        before, after = (
            np.array([as_numbers(side.kept_text()[column])[0] for column in (other, name)], float)
            for side in (found.reference, found.current)
        )
        return Scatter(f"{name} against {_relation(result, name)}", (other, name), before, after)
    return distribution(found, name)


def pictures(result: ShiftResult) -> list[Picture]:
    """The columns that changed most. Two whose relation to each other changed need one picture."""
    watched = result.columns.name[result.columns.name.isin(result._comparison.reference.basis.names)]
    changed = watched[watched.isin(_changed(result).name)]
    shown: dict[frozenset[str], Picture] = {}
    for name in changed[:_PLOTTED] if len(changed) else watched[:2]:
        picture = _picture(result, name)
        is_pair = isinstance(picture, Scatter) and name in picture.labels
        shown.setdefault(frozenset(picture.labels if is_pair else [name]), picture)  # type: ignore[union-attr]
    return list(shown.values())


def figure(result: ShiftResult, column: str | None = None) -> Figure:
    from dredist.report import plots

    if column is None:
        return plots.figure(pictures(result))
    names = list(result._comparison.reference.basis.names)
    return plots.figure([_picture(result, require_name(column, names, "The comparison", "`plot`"))])


def _segment(key: object) -> str:
    return " / ".join(map(spell, key)) if isinstance(key, tuple) else spell(key)


def _segment_table(segments: pd.DataFrame) -> pd.DataFrame:
    spelled = segments.assign(
        segment=segments.segment.map(_segment),
        effect=segments.effect.map(_effect),
        p_value=segments.p_value.map(_p),
        alert=segments.alert.map({True: "alert", False: ""}),
    )
    return spelled.set_axis(
        ["segment", "reference rows", "current rows", "effect", "p", "alert", "top column"], axis=1
    )


def sections(result: ShiftResult) -> list[Section]:
    segments = None if result.segments is None else _segment_table(result.segments)
    return [
        Section("Before and after", "Bars are shares of all rows, in ranges of unequal width. Dots are samples.",
                pictures(result), is_open=result.alert and not result._findings),
        Section("Columns", "An effect that chance can explain is shown as 0.",
                table=_column_table(result, result.columns)),
        Section("Segments", "A segment needs two rows on each side. One that vanished has an effect of 1.",
                table=segments),
        left_out(result._comparison.reference.basis.left_out),
    ]  # fmt: skip
