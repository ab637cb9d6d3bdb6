"""What `dredist monitor explain` found in one snapshot."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure

from dredist.monitor.explain import Explanation
from dredist.report.overview import Overview
from dredist.report.plots import DATA, REFERENCE, new_figure
from dredist.report.text import count_of, plot_label


def overview(result: Explanation) -> Overview:
    findings = result._findings
    gist = f"{findings.items[0].text}." if findings else "nothing stands out."
    searched = f"Its {count_of(result.rows, 'row')} were searched against {result.reference}."
    details = [searched if result.reference else "No normal snapshot before it is left to search it against."]
    details += [] if result.alert else ["The monitor raised no alert on this snapshot."]
    return Overview(f"{result.name}, {result.snapshot}: {gist}", result.alert, details, findings=findings)


def figure(result: Explanation) -> Figure:
    frame = result.findings
    fig, axes = new_figure(8, 1 + 0.5 * len(frame))
    axes.barh(frame.index - 0.2, frame["expected"], 0.4, color=REFERENCE, label="expected")
    axes.barh(frame.index + 0.2, frame["rows"], 0.4, color=DATA, label="rows")
    axes.set_yticks(frame.index, [plot_label(where or "all rows", 48) for where in frame["where"]])
    axes.invert_yaxis()
    if len(frame):
        axes.legend(frameon=False, fontsize=9)
    return fig


def page_context(result: Explanation) -> dict[str, Any]:
    return {}
