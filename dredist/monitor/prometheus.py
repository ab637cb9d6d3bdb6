"""The monitor's newest figures, as a file for node_exporter's textfile collector."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from dredist.monitor.config import Config
from dredist.monitor.result import MonitorResult
from dredist.store.atomic import write_durably
from dredist.tables.files import locate

_PREFIX = "dredist_monitor_"
GAUGES = {
    "alert": "1 if the newest snapshot alerts or an incident is open, unless that is acknowledged.",
    "new_alerts": "Alerts that the last run raised, on any snapshot.",
    "open_incidents": "Incidents that are neither resolved nor acknowledged.",
    "acknowledged_incidents": "Incidents that go on, and are acknowledged.",
    "overdue_snapshots": "Snapshots that should have come since the newest.",
    "waiting_snapshots": "Snapshots that wait for their marker.",
    "warming_up": "1 while there is too little history to alert.",
    "effect": "The newest snapshot's shift from its baseline, from 0 to 1.",
    "threshold": "The effect above which the newest snapshot alerts.",
    "p_value": "The p-value of the newest snapshot's shift.",
    "column_effect": "The newest snapshot's shift in one column.",
    "performance": "The model's metric on the newest snapshot: by labels if it has some, or else estimated.",
    "rows": "Rows in the newest snapshot.",
    "snapshots": "Snapshots in the history.",
    "problems": "Reasons why the last run left data unjudged. At least 1 if it failed.",
    "undelivered_alerts": "Messages that the webhook has not accepted yet.",
    "last_run_timestamp_seconds": "When the last run finished.",
}
Samples = dict[tuple[str, str | None], float]
"""By gauge and column. No label names a snapshot, as each would start a new series."""


def write_metrics(
    config: Config, results: Sequence[MonitorResult], amended: Mapping[str, Mapping[str, float]]
) -> None:
    """One file for all of a lake. A monitor with no result keeps its last gauges, but for the ``amended`` ones."""
    by_monitor = {result.name: _samples(result) for result in results}
    if others := [each.name for each in config.whole.members if each.name not in by_monitor]:
        earlier = _read(config)
        for name in others:
            changed = {(gauge, None): value for gauge, value in amended.get(name, {}).items()}
            by_monitor[name] = earlier.get(name, {}) | changed
    registry, gauges = CollectorRegistry(), {}
    for monitor, samples in by_monitor.items():
        for (name, column), value in samples.items():
            labels = {"monitor": monitor} | ({} if column is None else {"column": column})
            if name not in gauges:
                gauges[name] = Gauge(_PREFIX + name, GAUGES[name], list(labels), registry=registry)
            texts = (text.encode(errors="replace").decode() for text in labels.values())
            gauges[name].labels(*texts).set(value)
    write_durably(*locate(config.metrics), generate_latest(registry))


def _samples(result: MonitorResult) -> Samples:
    latest, columns = result.latest, {}
    values = paging_gauges(result) | {
        "overdue_snapshots": len(result.overdue),
        "waiting_snapshots": result.waiting,
        "warming_up": result.warming_up,
        "snapshots": len(result.arrived),
        "problems": len(result.problems),
        "last_run_timestamp_seconds": round(time.time()),
    }
    if latest:
        values["rows"] = latest.entry.rows
    if latest and latest.entry.performance:
        values["performance"] = latest.entry.performance.value
    if latest and latest.threshold is not None:
        values["threshold"] = latest.threshold
    if latest and (measured := latest.entry.measurement):
        values |= {"effect": measured.effect, "p_value": measured.p_value}
        columns = dict.fromkeys(result.columns, 0.0) | measured.columns
    samples: Samples = {(name, None): value for name, value in values.items()}
    return samples | {("column_effect", name): effect for name, effect in columns.items()}


def paging_gauges(result: MonitorResult) -> dict[str, float]:
    statuses = [incident.status for incident in result.incidents]
    return {
        "alert": result.pages,
        "new_alerts": len(result.new_alerts),
        "open_incidents": statuses.count("open"),
        "acknowledged_incidents": statuses.count("acknowledged"),
        "undelivered_alerts": result.undelivered,
    }


def _read(config: Config) -> dict[str, Samples]:
    found: dict[str, Samples] = {}
    with suppress(FileNotFoundError, ValueError):
        fs, path = locate(config.metrics)
        for family in text_string_to_metric_families(fs.cat_file(path).decode()):
            name = family.name.removeprefix(_PREFIX)
            for each in family.samples if name in GAUGES else ():
                found.setdefault(each.labels.get("monitor", ""), {})[name, each.labels.get("column")] = (
                    each.value
                )
    return found
