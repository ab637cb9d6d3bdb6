"""What the monitor tells: the timeline, and what this run did to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from dredist.jobs.result import Result
from dredist.monitor.config import Config
from dredist.monitor.evidence import Evidence
from dredist.monitor.folder import INDEX
from dredist.monitor.incidents import incident_record
from dredist.monitor.names import order
from dredist.monitor.signals.kinds import UNREADABLE
from dredist.monitor.signals.phrases import some_of
from dredist.monitor.signals.window import FEWEST
from dredist.monitor.state import Generation, Incident, State
from dredist.monitor.verdicts import Verdict, verdicts

_NO_VERDICT, _ABSENT = ("warming up", "baseline"), ("missing", "holiday", "unreadable")


@dataclass(eq=False, repr=False)
class MonitorResult(Result):
    kind: ClassVar[str] = "monitor"

    name: str
    source: str
    out: str
    verdicts: list[Verdict]
    generations: list[Generation]
    new_alerts: list[str]
    undelivered: int
    delivery_failed: bool = False
    rows_read: int | None = None
    """None if the result comes from the store alone."""
    sketched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    latest: Verdict | None = None
    """Of the newest snapshot that arrived."""
    waiting: int = 0
    link: str | None = None
    config: str = ""
    """The configuration's path."""
    table: str = ""
    index: str | None = None
    """In a lake of several tables: this one's name there, and where the lake's index page is."""
    learnt: list[str] = field(default_factory=list)
    """Sentences on what kind of table this is."""

    @classmethod
    def of(cls, config: Config, state: State) -> MonitorResult:
        found, newest = verdicts(state), state.newest()
        new = [verdict.name for verdict in found if verdict.pages and verdict.name in state.unreported]
        result = cls(
            config.name, config.source.label, config.out, found, state.generations, new, len(state.outbox)
        )
        result.latest = next((verdict for verdict in found if verdict.name == newest), None)
        result.incidents = [incident for incident in state.incidents if not incident.mended]
        result.problems, result.link = list(state.problems), config.alert.report_url
        result.config, result.table = str(config.path), config.table
        result.index = f"{config.whole.out}/{INDEX}" if config.table else None
        result.notes += _unstable_columns(result.arrived)
        if state.generations:
            result.learnt = _kind_of_table(state.generations[-1]) + state.generations[-1].learnt
            result.notes += _not_counted(state.generations[-1])
        if not config.metrics.endswith(".prom"):
            result.notes.append("The textfile collector reads only *.prom files. Rename alert.prometheus.")
        if result.latest and (estimate := result.latest.entry.performance):
            result.notes += estimate.warnings
        return result

    @property
    def arrived(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status not in _ABSENT]

    @property
    def overdue(self) -> list[Verdict]:
        """The snapshots that should have come since the newest."""
        newest = order(self.latest.name if self.latest else "")
        return [v for v in self.verdicts if v.status == "missing" and order(v.name) > newest]

    @property
    def alerts(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.alert]

    @property
    def pages(self) -> bool:
        """Something is wrong now, and is not acknowledged. What cannot be read is among the problems instead."""
        going = any(each.status == "open" and each.findings[0].kind != UNREADABLE for each in self.incidents)
        return going or any(verdict and verdict.pages for verdict in (self.latest, *self.overdue))

    @property
    def alert(self) -> bool:
        """Running again does not clear an alert on the newest snapshot."""
        return bool(self.new_alerts) or self.pages

    @property
    def warming_up(self) -> bool:
        judged = [verdict for verdict in self.arrived if verdict.status not in ("empty", "damaged")]
        return not judged or judged[-1].status in _NO_VERDICT

    @property
    def columns(self) -> list[str]:
        return self.generations[-1].columns if self.generations else []

    def summary(self) -> dict[str, Any]:
        return self.overall() | {"snapshots": [verdict.record() for verdict in self.verdicts]}

    def overall(self) -> dict[str, Any]:
        return {
            "monitor": self.name,
            "alert": self.alert,
            "warming_up": self.warming_up,
            "latest": self.latest and self.latest.record(),
            "new_alerts": self.new_alerts,
            "alerts": [verdict.name for verdict in self.alerts],
            "incidents": [incident_record(incident) for incident in self.incidents],
            "undelivered": self.undelivered,
            "sketched": self.sketched,
            "rows": {"read": self.rows_read or 0, "history": sum(v.entry.rows for v in self.verdicts)},
            "inputs": {"source": self.source},
            "bases": [
                {"start": e.start, "columns": e.columns, "left_out": e.left_out} for e in self.generations
            ],
            "learnt": self.learnt,
            "problems": self.problems,
            "notes": self.notes,
        }


@dataclass(eq=False, repr=False)
class LakeResult(Result):
    kind: ClassVar[str] = "monitor_index"

    name: str
    out: str
    tables: dict[str, MonitorResult | str]
    """Each one's result, or what stopped it."""
    notes: list[str] = field(default_factory=list)
    delivery_failed: bool = False

    @property
    def results(self) -> list[MonitorResult]:
        return [each for each in self.tables.values() if not isinstance(each, str)]

    @property
    def alert(self) -> bool:
        return any(each.alert for each in self.results)

    @property
    def problems(self) -> list[str]:
        own = {name: [each] if isinstance(each, str) else each.problems for name, each in self.tables.items()}
        return [f"{name}: {problem}" for name, problems in own.items() for problem in problems]

    def summary(self) -> dict[str, Any]:
        """Each table's snapshots are left to its own summary."""
        return {
            "monitor": self.name,
            "alert": self.alert,
            "undelivered": sum(each.undelivered for each in self.results),
            "problems": self.problems,
            "notes": self.notes,
            "tables": {
                name: {"error": each} if isinstance(each, str) else each.overall()
                for name, each in self.tables.items()
            },
        }


def _kind_of_table(generation: Generation) -> list[str]:
    key = some_of(generation.key)
    if generation.is_keyed:
        return [
            f"A keyed table: each snapshot holds all of it, and is compared by {key} with the one before."
        ]
    return ["A table of events: each snapshot brings rows of its own."] * bool(generation.keyed_for)


def _not_counted(generation: Generation) -> list[str]:
    """What a history from an earlier format, or one whose rows are gone, is too short for."""
    entries = [generation.entries[name] for name in generation.names()]
    counted = sum(bool(each.tallies) and each.plan == generation.plan_id for each in entries)
    compared = sum(bool(each.changes and each.changes.since) for each in entries)
    has = {"Each column's own values are": counted}
    if generation.is_keyed:
        has["Rows added, lost and changed by key are"] = compared
    elif not generation.keyed_for:
        has["Changes by key, if the table has one, are"] = 0
    return [
        f"{what} not judged yet: that needs {FEWEST + 1} snapshots that were counted for it, and the store has {count}."
        for what, count in has.items()
        if count <= FEWEST < len(entries) - 1
    ]


def _unstable_columns(found: list[Verdict]) -> list[str]:
    """A column that is new every time raises the threshold until nothing else can reach it."""
    current = (v for v in found[-14:] if v.basis == found[-1].basis)
    recent = [v.entry.measurement.columns for v in current if v.entry.measurement and v.status != "alert"]
    return [
        f"The column {name!r} differs greatly in nearly every snapshot, which hides changed relations. "
        "If that is its severity, add it to `exclude` and run once with --new-basis."
        for name in (recent[-1] if len(recent) >= 5 else ())
        if sum(columns.get(name, 0) > 0.5 for columns in recent) >= 0.8 * len(recent)
    ]
