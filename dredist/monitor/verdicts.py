"""The timeline: a verdict for each snapshot, also for those that never came."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dredist.monitor.names import order
from dredist.monitor.signals.finding import SignalFinding
from dredist.monitor.state import Entry, Incident, Judgement, State

_NAMED_COLUMNS = 5


@dataclass(frozen=True)
class Verdict:
    name: str
    entry: Entry
    basis: int
    """Counts from 1."""
    incidents: list[Incident]
    """Those that it is part of, oldest first."""

    @property
    def status(self) -> str:
        return self.entry.judgement.status

    @property
    def holiday(self) -> str | None:
        return self.entry.judgement.holiday

    @property
    def threshold(self) -> float | None:
        return self.entry.judgement.threshold

    @property
    def findings(self) -> list[SignalFinding]:
        return self.entry.judgement.findings

    @property
    def alert(self) -> bool:
        return self.status in ("alert", "missing")

    @property
    def pages(self) -> bool:
        """It alerts, for a cause that nobody has acknowledged."""
        return self.alert and not self.is_acknowledged

    @property
    def is_acknowledged(self) -> bool:
        return bool(self.incidents) and all(each.acknowledgement for each in self.incidents)

    def record(self) -> dict[str, Any]:
        """As summary.json and the webhook give it."""
        measured, estimate = self.entry.measurement, self.entry.performance
        worst = list(measured.columns.items())[:_NAMED_COLUMNS] if measured else []
        changes = measured.changes if measured else {}
        figures = ("effect", "effect_interval", "p_value", "l2", "baseline", "baseline_rows")
        return {
            "snapshot": self.name,
            "status": self.status,
            "alert": self.alert,
            "holiday": self.holiday,
            "rows": self.entry.rows,
            "threshold": self.threshold,
            **{name: getattr(measured, name, None) for name in figures},
            "basis": self.basis,
            "columns": [{"name": n, "effect": effect, "change": changes.get(n, "")} for n, effect in worst],
            "findings": [finding.record() for finding in self.findings],
            "incident": self.incidents[0].id if self.incidents else None,
            "performance": estimate and estimate.model_dump(mode="json", exclude={"key"}),
        }


def verdicts(state: State) -> list[Verdict]:
    numbers = {id(generation): number for number, generation in enumerate(state.generations, 1)}
    entries = {
        name: (
            Entry(inputs=[], judgement=Judgement(status="missing", findings=[finding])),
            state.generation_for(name),
        )
        for name, finding in state.missing.items()
    } | {name: (generation.entries[name], generation) for name, generation in state.timeline().items()}
    for name, finding in state.unreadable.items():
        # What was found before its files changed still stands.
        entry, generation = entries.get(name) or (Entry(inputs=[]), state.generation_for(name))
        update = {"status": "unreadable", "findings": [finding, *entry.judgement.findings]}
        judgement = entry.judgement.model_copy(update=update)
        entries[name] = entry.model_copy(update={"judgement": judgement}), generation
    for name, holiday in state.holidays.items():
        absent = Entry(inputs=[], judgement=Judgement(status="holiday", holiday=holiday))
        entries.setdefault(name, (absent, state.generation_for(name)))
    incidents: dict[str, list[Incident]] = {}
    for incident in (each for each in state.incidents if not each.mended):
        for name in incident.snapshots:
            incidents.setdefault(name, []).append(incident)
    return [
        Verdict(name, entries[name][0], numbers[id(entries[name][1])], incidents.get(name, []))
        for name in sorted(entries, key=order)
    ]
