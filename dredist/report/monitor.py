"""The monitor's open incidents, then its timeline with a heat map of columns by time."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from dredist.encoding.wording import spell
from dredist.monitor.frames import column_effects
from dredist.monitor.judging import significance
from dredist.monitor.names import span
from dredist.monitor.result import MonitorResult
from dredist.monitor.state import Incident
from dredist.monitor.threshold import WARM_UP
from dredist.monitor.verdicts import Verdict
from dredist.report.monitor_incident import incident_view
from dredist.report.overview import Overview
from dredist.report.plots import ALERT, DATA, INK, REFERENCE, new_figure
from dredist.report.text import count_of, plot_label

_PLOTTED, _MAPPED_COLUMNS, _LISTED = 1000, 25, 10


def overview(result: MonitorResult) -> Overview:
    details, facts = [], {}
    if result.rows_read is not None:
        read = f"Read {count_of(result.rows_read, 'row')} in {count_of(len(result.sketched), 'snapshot')}."
        details.append(read if result.sketched else "Nothing new was read.")
    if result.warming_up and result.verdicts:
        details.append(_warm_up(result))
    if latest := result.latest:
        alerts, first = count_of(len(result.alerts), "alert"), result.verdicts[0].name
        details.append(f"{alerts} in {count_of(len(result.arrived), 'snapshot')} since {first}.")
        facts = {"Newest snapshot": latest.name, "Rows": f"{latest.entry.rows:,}", **_figures(latest)}
    shown = [
        each for each in result.incidents if not each.resolved or set(each.snapshots) & set(result.new_alerts)
    ]
    if len(shown) > _LISTED:
        details.append(f"The newest {_LISTED} of {len(shown)} new or open incidents are listed.")
    return Overview(
        f"{result.name}: {headline(result)}", result.alert, details, facts,
        _incident_table(shown[-_LISTED:]), list(dict.fromkeys([*result.problems, *result.notes])),
    )  # fmt: skip


def headline(result: MonitorResult) -> str:
    latest = result.latest
    if latest is None:
        return "warming up, with no snapshots yet." + " Some data could not be read." * bool(result.problems)
    sentence = {
        "ok": f"{latest.name} is as usual.",
        "alert": f"{latest.name} has shifted: {_first(latest)}."
        + " That is acknowledged." * (not latest.pages),
        "warming up": f"warming up, as of {latest.name}.",
        "baseline": f"warming up; {latest.name} is part of the baseline.",
        "empty": f"{latest.name} has too few rows to judge.",
        "damaged": f"the sketch of {latest.name} is damaged.",
    }[latest.status]
    if overdue := [verdict.name for verdict in result.overdue]:
        sentence = f"{span(overdue)} {'is' if len(overdue) == 1 else 'are'} missing. Before that, {sentence}"
    if earlier := [name for name in result.new_alerts if name not in (latest.name, *overdue)]:
        sentence += f" {count_of(len(earlier), 'new alert')} on earlier snapshots."
    return sentence + (" Some data could not be read." if result.problems else "")


def _first(verdict: Verdict) -> str:
    return verdict.findings[0].text if verdict.findings else ""


def _incident_table(incidents: list[Incident]) -> pd.DataFrame:
    rows = [(each.id, each.status, span(each.snapshots), each.findings[0].text) for each in incidents]
    return pd.DataFrame(rows, columns=["incident", "status", "snapshots", "finding"])


def _warm_up(result: MonitorResult) -> str:
    if result.generations[-1].threshold is not None:
        return "The monitor is warming up: alerts start with the first snapshot that has a baseline."
    known = sum(1 for v in result.verdicts if v.basis == len(result.generations) and v.entry.measurement)
    return (
        f"The monitor is warming up: it learns its threshold from {WARM_UP} comparisons, and has "
        f"{min(known, WARM_UP)}. To alert before that, set alert.threshold."
    )


def _figures(verdict: Verdict) -> dict[str, str]:
    measured = verdict.entry.measurement
    if measured is None:
        return {}
    low, high = measured.effect_interval
    return {
        "Joint effect (0 same, 1 disjoint)": f"{measured.effect:.3f} ({low:.3f} to {high:.3f})",
        "Threshold": "none yet" if verdict.threshold is None else f"{verdict.threshold:.3f}",
        "p-value": "below 1e-10" if measured.p_value < 1e-10 else f"{measured.p_value:.2g}",
        "Baseline": spell(measured.baseline),
    }


def _effect(verdict: Verdict) -> float:
    return verdict.entry.measurement.effect if verdict.entry.measurement else np.nan


def _table(verdicts: list[Verdict]) -> pd.DataFrame:
    def figure(value: float | None) -> str:
        return "" if value is None or np.isnan(value) else f"{value:.3f}"

    rows = [
        (v.name, v.status, f"{v.entry.rows:,}", figure(_effect(v)), figure(v.threshold), _first(v))
        for v in verdicts
    ]
    return pd.DataFrame(rows, columns=["snapshot", "status", "rows", "effect", "threshold", "finding"])


def figure(result: MonitorResult) -> Figure:
    verdicts = result.verdicts[-_PLOTTED:]
    names, effects = _column_effects(result, verdicts)
    heights = [2.6, 0.3 + 0.24 * len(names), 0.7]
    fig, (line, heat, rows) = new_figure(10.5, sum(heights) + 0.9, 3, sharex=True, height_ratios=heights)
    if not verdicts:
        return fig
    _draw_effects(line, verdicts)
    top = max(float(np.nanmax(effects, initial=0)), 0.1)
    image = heat.imshow(
        effects, aspect="auto", cmap="OrRd", norm=PowerNorm(0.6, 0, top), interpolation="none"
    )
    heat.set_facecolor("#eceff2")
    heat.set_yticks(range(len(names)), [plot_label(name, 28) for name in names])
    fig.colorbar(image, cax=heat.inset_axes((1.01, 0, 0.015, 1))).ax.tick_params(labelsize=8)
    heat.set_title("Effect in each column", loc="left", fontsize=10)
    rows.stairs(
        [v.entry.rows for v in verdicts], np.arange(len(verdicts) + 1) - 0.5, fill=True, color=REFERENCE
    )
    rows.set_title("Rows", loc="left", fontsize=10)
    ticks = np.unique(np.linspace(0, len(verdicts) - 1, 7).round().astype(int))
    rows.set_xticks(ticks, [plot_label(verdicts[tick].name, 20) for tick in ticks])
    rows.set_xlim(-0.5, len(verdicts) - 0.5)
    return fig


def _draw_effects(axes: Axes, verdicts: list[Verdict]) -> None:
    effects = np.array([_effect(verdict) for verdict in verdicts])
    limits = [np.nan if verdict.threshold is None else verdict.threshold for verdict in verdicts]
    edges = np.arange(len(verdicts) + 1) - 0.5
    axes.plot(effects, color=DATA, linewidth=1, marker="." if len(verdicts) < 100 else "", label="effect")
    axes.stairs(limits, edges, baseline=None, color=INK, linewidth=0.9, linestyle="--", label="threshold")
    alerts = [index for index, verdict in enumerate(verdicts) if verdict.status == "alert"]
    axes.plot(alerts, effects[alerts], "o", color=ALERT, markersize=4.5, label="alert")
    labelled: list[int] = []
    for index in sorted(alerts, key=lambda index: -effects[index]):
        if len(labelled) < 5 and all(abs(index - other) > len(verdicts) / 14 for other in labelled):
            labelled.append(index)
            name = plot_label(verdicts[index].name, 20)
            axes.annotate(
                name, (index, effects[index]), (0, 5), textcoords="offset points", ha="center", size=8
            )
    for status, shade in (("warming up", "#eceff2"), ("baseline", "#e1efe6"), ("missing", "#f6c9c2")):
        if any(shaded := [verdict.status == status for verdict in verdicts]):
            across = axes.get_xaxis_transform()
            axes.stairs(shaded, edges, fill=True, color=shade, transform=across, label=status, zorder=0)
    for index in np.flatnonzero(np.diff([verdict.basis for verdict in verdicts])).tolist():
        axes.axvline(index + 0.5, color=INK, linewidth=0.8)
        axes.text(index + 0.5, 0.95, " new basis", transform=axes.get_xaxis_transform(), size=8)
    axes.set_ylim(0, 1.15 * np.nanmax([*effects, *limits, 0.02]))
    axes.set_title("Joint effect against the baseline", loc="left", fontsize=10)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=5, frameon=False, fontsize=9, borderpad=0)


def _column_effects(result: MonitorResult, verdicts: list[Verdict]) -> tuple[list[str], np.ndarray]:
    """The columns that moved most, and their effects by snapshot."""
    peaks = dict.fromkeys(result.columns, 0.0)
    for measured in filter(None, (verdict.entry.measurement for verdict in verdicts)):
        peaks |= {name: max(effect, peaks.get(name, 0)) for name, effect in measured.columns.items()}
    names = sorted(peaks, key=lambda name: -peaks[name])[:_MAPPED_COLUMNS]
    return names, column_effects(names, verdicts)


def page_context(result: MonitorResult) -> dict[str, Any]:
    left_out = result.generations[-1].left_out if result.generations else {}
    newest_first, missing = result.incidents[::-1], {v.name for v in result.verdicts if v.status == "missing"}
    views = [
        incident_view(each, result.evidence.get(each.id), missing)
        for each in newest_first
        if not each.resolved or each.id in result.evidence
    ]
    return {
        "figure": figure(result),
        "significance": significance,
        "plotted": _PLOTTED,
        "mapped": _MAPPED_COLUMNS,
        "going": [view for view in views if not view.incident.resolved],
        "ended": [view for view in views if view.incident.resolved],
        "older": _incident_table(
            [each for each in newest_first if each.resolved and each.id not in result.evidence]
        ),
        "recent": _table(result.verdicts[:-15:-1]),
        "left_out": pd.DataFrame(left_out.items(), columns=["column", "why it is left out"]),
    }
