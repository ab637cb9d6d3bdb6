"""A shift in words, plots and tables."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from dredist.encoding.wording import spell
from dredist.jobs.shift import ShiftResult
from dredist.report import shift_words as words
from dredist.report.overview import Overview
from dredist.report.plots import DATA, REFERENCE, draw_vectors, new_figure
from dredist.report.text import count_of, plot_label
from dredist.sketches.comparison import Comparison
from dredist.solve.views import LEVEL
from dredist.tables.names import require_name
from dredist.tables.values import as_numbers

_PLOTTED = 6
_DESCRIBED = 30
_FEW_ROWS = 200


def overview(result: ShiftResult) -> Overview:
    inputs, (low, high) = result._inputs, result.effect_interval
    sides = [f"{inputs['inputs'][role]} ({count_of(rows, 'row')})" for role, rows in inputs["rows"].items()]
    details = [
        f"Compared {sides[1]} with {sides[0]}.",
        f"The effect is {_effect(result.effect)} (95% interval {_effect(low)} to {_effect(high)}; "
        f"p {_p(result.p_value, '= ')}), where 0 is the same and 1 is no overlap.",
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
    notes = list(inputs["notes"])
    notes += [
        f"{count_of(n, 'malformed line')} skipped in the {role} data."
        for role, n in inputs["bad_rows"].items()
        if n
    ]
    notes += _schema_notes(result)
    if result.p_value >= LEVEL and min(inputs["rows"].values()) < _FEW_ROWS:
        notes.append("With so few rows, only a large shift would show.")
    return Overview(
        _headline(result), result.alert, details,
        facts={"Alert threshold": f"{result.threshold:g}", "L2 (encoded units)": f"{result.l2:.3g}"},
        table=_column_table(result, _changed(result).head(10)), notes=notes, findings=result._findings,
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
    changed = _changed(result)
    names = [spell(name) for name in changed.name[changed.effect >= changed.effect.max() / 4][:3]]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    where = f", most of all in {listed}" if names else ", in no one column"
    if result.p_value < LEVEL and result.effect > result.threshold:
        return f"The data has shifted{where}."
    if result.alert:
        return "The data has shifted in some segments, though little as a whole."
    if result.p_value < LEVEL:
        return f"A slight shift, below the alert threshold{where}."
    return "No shift as a whole, but some rows have changed." if result._findings else "No shift found."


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
        (
            name,
            _effect(effect),
            _p(p),
            words.what_changed(result._comparison, name, change, result._correlations)
            if name in described
            else change,
        )
        for name, effect, p, change in columns.itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["column", "effect", "p", "what changed most"])


def figure(result: ShiftResult, column: str | None = None) -> Figure:
    """Before and after, for one column or for the top ones."""
    found = result._comparison
    watched = result.columns[result.columns.name.isin(found.reference.basis.names)]
    changed = watched[watched.name.isin(_changed(result).name)]
    shown = (
        _without_mirrors(found, changed.head(_DESCRIBED)).head(_PLOTTED) if len(changed) else watched.head(3)
    )
    if column is not None:
        shown = watched[watched.name == require_name(column, list(watched.name), "The comparison", "`plot`")]
    across = min(len(shown), 3)
    down = -(-len(shown) // across)
    drawing, axes = new_figure(max(3.6 * across, 5), 3 * down + 0.3, down, across, squeeze=False)
    for panel, row in zip(axes.flat, shown.itertuples(), strict=False):
        if vectors := result._maps.get(row.name):
            draw_vectors(panel, vectors, ("reference", "current"))
        elif not (row.change == "relation" and _draw_pair(panel, found, row.name)):
            _draw_shares(panel, words.shares(found, row.name))
        panel.set_title(plot_label(row.name), loc="left", fontsize=10, fontweight="bold")
    for panel in axes.flat[len(shown) :]:
        panel.set_visible(False)
    drawing.legend(
        *axes.flat[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return drawing


def _without_mirrors(found: Comparison, changed: pd.DataFrame) -> pd.DataFrame:
    """Two columns whose relation to each other changed need one plot."""

    def subject(name: str, change: str) -> frozenset[str]:
        return frozenset([name, (change == "relation" and found.partner(name)) or name])

    return changed[~pd.Index(list(map(subject, changed.name, changed.change))).duplicated()]


def _draw_shares(panel: Axes, parts: pd.DataFrame) -> None:
    places = np.arange(len(parts))
    for side, offset, colour in (("reference", -0.2, REFERENCE), ("current", 0.2, DATA)):
        panel.barh(places + offset, parts[side], 0.4, color=colour, label=side)
    panel.set_yticks(places, [plot_label(label, 24) for label in parts.label])
    panel.set_ylim(max(len(parts), 4) - 0.4, -0.6)
    panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])


def _draw_pair(panel: Axes, found: Comparison, name: str) -> bool:
    """The kept rows of this column against its partner, if both are numbers."""
    other, basis = found.partner(name), found.reference.basis
    kinds = {column.name: column.kind for column in basis.encoder.columns}
    if not other or not basis.kept_rows or {kinds[name], kinds[other]} != {"number"}:
        return False
    for side, label, colour in ((found.reference, "reference", REFERENCE), (found.current, "current", DATA)):
        x, y = (as_numbers(side.kept_text()[column])[0] for column in (other, name))
        panel.scatter(x, y, s=9, color=colour, alpha=0.7, linewidths=0, label=label)
    panel.set_xlabel(plot_label(other), fontsize=9)
    return True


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


def page_context(result: ShiftResult) -> dict[str, object]:
    found, changed = result._comparison, _changed(result)
    basis, shifted = found.reference.basis, result.p_value < LEVEL
    moved = changed.name[~changed.change.isin(["added", "dropped", "relation"])]
    moved = [name for name in moved if not words.is_vector(found, name)][:_PLOTTED]
    return {
        "figure": figure(result),
        "columns": _column_table(result, result.columns),
        "moves": pd.DataFrame(
            [(name, *words.moves(found, name)) for name in moved], columns=["column", "gained", "lost"]
        ),
        "gained": words.typical_rows(found, gained=True) if shifted else pd.DataFrame(),
        "lost": words.typical_rows(found, gained=False) if shifted else pd.DataFrame(),
        "segments": None if result.segments is None else _segment_table(result.segments),
        "left_out": pd.DataFrame(list(basis.left_out.items()), columns=["column", "why"]),
    }
