"""What the monitor tells: the timeline, and what this run did to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

from dredist.jobs.result import Result
from dredist.monitor.config import Config
from dredist.monitor.state import Era, State, digest
from dredist.monitor.verdicts import Verdict, verdicts
from dredist.tables.names import listing

_NAMED_COLUMNS = 5
_NO_VERDICT = ("warming up", "baseline")


@dataclass(eq=False, repr=False)
class MonitorResult(Result):
    kind: ClassVar[str] = "monitor"

    name: str
    source: str
    out: str
    verdicts: list[Verdict]
    eras: list[Era]
    new_alerts: list[str]
    undelivered: int
    delivery_failed: bool = False
    rows_read: int | None = None
    """None if the result comes from the store alone."""
    sketched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, config: Config, state: State) -> MonitorResult:
        found = verdicts(state)
        new = [v.name for v in found if v.status == "alert" and v.name in state.unreported]
        result = cls(config.name, config.source.label, config.out, found, state.eras, new, len(state.outbox))
        result.notes += _restless_columns(found) + _unwatched_columns(result)
        return result

    @property
    def latest(self) -> Verdict | None:
        return self.verdicts[-1] if self.verdicts else None

    @property
    def alerts(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "alert"]

    @property
    def alert(self) -> bool:
        """Running again does not clear an alert on the newest snapshot."""
        return bool(self.new_alerts) or (self.latest is not None and self.latest.status == "alert")

    @property
    def warming_up(self) -> bool:
        judged = [verdict for verdict in self.verdicts if verdict.status not in ("empty", "damaged")]
        return not judged or judged[-1].status in _NO_VERDICT

    @property
    def columns(self) -> list[str]:
        return self.eras[-1].columns if self.eras else []

    def summary(self) -> dict[str, Any]:
        return {
            "monitor": self.name,
            "alert": self.alert,
            "warming_up": self.warming_up,
            "latest": self.latest and describe(self.latest),
            "new_alerts": self.new_alerts,
            "alerts": [verdict.name for verdict in self.alerts],
            "undelivered": self.undelivered,
            "sketched": self.sketched,
            "rows": {"read": self.rows_read or 0, "history": sum(v.entry.rows for v in self.verdicts)},
            "inputs": {"source": self.source},
            "bases": [{"start": e.start, "columns": e.columns, "left_out": e.left_out} for e in self.eras],
            "problems": self.problems,
            "notes": self.notes,
            "snapshots": [describe(verdict) for verdict in self.verdicts],
        }


def describe(verdict: Verdict) -> dict[str, Any]:
    measured = verdict.entry.measurement
    worst = list(measured.columns.items())[:_NAMED_COLUMNS] if measured else []
    changes = measured.changes if measured else {}
    figures = ("effect", "effect_interval", "p_value", "l2", "baseline", "baseline_rows")
    return {
        "snapshot": verdict.name,
        "status": verdict.status,
        "alert": verdict.status == "alert",
        "rows": verdict.entry.rows,
        "threshold": verdict.threshold,
        **{name: getattr(measured, name, None) for name in figures},
        "basis": verdict.basis,
        "columns": [{"name": n, "effect": effect, "change": changes.get(n, "")} for n, effect in worst],
    }


def alert_message(config: Config, verdict: Verdict) -> dict[str, Any]:
    """What the webhook gets. The id is the same for this snapshot in any run, and in a rebuilt store."""
    facts = describe(verdict)
    columns = ", ".join(column["name"] for column in facts["columns"][:3])
    text = (
        f"{config.name}: {verdict.name} has shifted (effect {facts['effect']:.2g}, "
        f"threshold {facts['threshold']:.2g})" + (f", most in {columns}." if columns else ".")
    )
    identity = digest([config.name, config.source.label, verdict.name])
    # Chat tools read these as mentions and links.
    plain = text.translate(
        {ord("<"): "\N{FULLWIDTH LESS-THAN SIGN}", ord("@"): "\N{FULLWIDTH COMMERCIAL AT}"}
    )
    return {"id": identity, "monitor": config.name, "text": plain, **facts}


def _unwatched_columns(result: MonitorResult) -> list[str]:
    measured = result.latest and result.latest.entry.measurement
    added = [name for name, change in measured.changes.items() if change == "added"] if measured else []
    if new := [name for name in added if name not in (*result.columns, *result.eras[-1].left_out)]:
        return [f"The values of {listing(new)} are not watched until you run once with --new-basis."]
    return []


def _restless_columns(found: list[Verdict]) -> list[str]:
    """A column that is new every time raises the threshold until nothing else can reach it."""
    current = (v for v in found[-14:] if v.basis == found[-1].basis)
    recent = [v.entry.measurement.columns for v in current if v.entry.measurement and v.status != "alert"]
    return [
        f"The column {name!r} differs greatly in nearly every snapshot, which hides other shifts. "
        "If that is its nature, add it to `exclude` and run once with --new-basis."
        for name in (recent[-1] if len(recent) >= 5 else ())
        if sum(columns.get(name, 0) > 0.5 for columns in recent) >= 0.8 * len(recent)
    ]
