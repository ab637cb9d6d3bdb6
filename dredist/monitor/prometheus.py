"""The monitor's newest figures in the text format of node_exporter's textfile collector."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dredist.monitor.result import MonitorResult

_HELP = {
    "alert": "1 if the newest snapshot alerts.",
    "new_alerts": "Alerts that the last run raised, on any snapshot.",
    "warming_up": "1 while there is too little history to alert.",
    "effect": "The newest snapshot's shift from its baseline, from 0 to 1.",
    "threshold": "The effect above which the newest snapshot alerts.",
    "p_value": "The p-value of the newest snapshot's shift.",
    "column_effect": "The newest snapshot's shift in one column.",
    "rows": "Rows in the newest snapshot.",
    "snapshots": "Snapshots in the history.",
    "problems": "Snapshots and sketches that the last run could not read.",
    "undelivered_alerts": "Alerts that the webhook has not accepted yet.",
    "last_run_timestamp_seconds": "When the last run finished.",
}


def metrics_text(result: MonitorResult, now: float) -> str:
    lines: list[str] = []
    for name, labels, value in _samples(result, now):
        metric = f"dredist_monitor_{name}"
        if not lines or not lines[-1].startswith(f"{metric}{{"):
            lines += [f"# HELP {metric} {_HELP[name]}", f"# TYPE {metric} gauge"]
        pairs = ",".join(f'{k}="{_escaped(v)}"' for k, v in {"monitor": result.name, **labels}.items())
        lines.append(f"{metric}{{{pairs}}} {float(value)!r}")
    return "\n".join(lines) + "\n"


def _samples(result: MonitorResult, now: float) -> Iterator[tuple[str, dict[str, str], float]]:
    """No label names a snapshot, as each would start a new series."""
    latest = result.latest
    yield "alert", {}, bool(latest and latest.status == "alert")
    yield "new_alerts", {}, len(result.new_alerts)
    yield "warming_up", {}, result.warming_up
    if latest:
        yield "rows", {}, latest.entry.rows
    if latest and latest.threshold is not None:
        yield "threshold", {}, latest.threshold
    if latest and (measured := latest.entry.measurement):
        yield "effect", {}, measured.effect
        yield "p_value", {}, measured.p_value
        for column in dict.fromkeys([*result.columns, *measured.columns]):
            yield "column_effect", {"column": column}, measured.columns.get(column, 0)
    yield "snapshots", {}, len(result.verdicts)
    yield "problems", {}, len(result.problems)
    yield "undelivered_alerts", {}, result.undelivered
    yield "last_run_timestamp_seconds", {}, round(now)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
