"""What the monitor remembers between runs. These classes are the store's format."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel

from dredist.monitor.config import Baseline
from dredist.monitor.names import digest, order
from dredist.monitor.signals.changes import Changes, Step
from dredist.monitor.signals.departures import Tuning
from dredist.monitor.signals.finding import Cause, StoredFinding
from dredist.monitor.signals.plan import Plan
from dredist.monitor.signals.window import Estimate
from dredist.store.history import FORMAT

Status = Literal[
    "ok", "alert", "missing", "unreadable", "holiday", "warming up", "baseline", "empty", "damaged"
]


class Measurement(BaseModel):
    """A snapshot against its baseline."""

    key: str
    """Covers the sketches on both sides, so it differs when the measurement is out of date."""
    baseline: str
    baseline_rows: int
    effect: float
    effect_interval: list[float]
    p_value: float
    l2: float
    columns: dict[str, float]
    """Effects above zero, worst first."""
    changes: dict[str, str]
    """What happened to the worst few, in words."""

    @property
    def is_relation(self) -> bool:
        """The column with the largest effect has its usual values, but no longer goes with the others."""
        return self.changes.get(next(iter(self.columns), "")) == "relation"

    def worst(self) -> list[str]:
        """The few columns that carry the effect."""
        return [name for name, effect in self.columns.items() if effect >= max(self.columns.values()) / 3][:3]


class Judgement(BaseModel):
    key: str = ""
    """Covers all that the signals' findings depend on, so it differs when they are out of date."""
    status: Status = "warming up"
    threshold: float | None = None
    holiday: str | None = None
    findings: list[StoredFinding] = []
    unmended: list[Step] = []
    """Of this snapshot and earlier ones."""
    repaired: list[str] = []
    """The columns in which it undid such a step, which is no part of their history."""
    is_peak: bool = False
    """Only its day of the month excuses its joint effect, so it joins no baseline."""


class Entry(BaseModel):
    """One snapshot on one basis."""

    inputs: list[str]
    """A digest of each file that was read, or of the table version."""
    day: str | None = None
    rows: int = 0
    sketch: str | None = None
    skipped: bool = False
    """A table version with nothing to judge, which is left out of the timeline."""
    damaged: bool = False
    measurement: Measurement | None = None
    performance: Estimate | None = None
    changes: Changes | None = None
    tallies: str | None = None
    plan: str = ""
    rules: str = ""
    """Digests of the plan and the rules that the rows were tallied by, or that could not be applied any more."""
    landed: float | None = None
    """In Unix seconds: when a version was committed, or when a run that was not the first found the snapshot."""
    judgement: Judgement = Judgement()
    frozen: bool = False
    """It was judged before there were signals, and that verdict stands."""


class Generation(BaseModel):
    """The snapshots from ``start`` on, sketched on one basis."""

    start: str
    basis: str
    settings: dict[str, Any]
    """The configuration that shaped the basis."""
    columns: list[str]
    left_out: dict[str, str]
    baseline: Baseline
    threshold: float | None
    tuning: Tuning = Tuning()
    plan: Plan | None = None
    plan_id: str = ""
    planned_for: str = ""
    """A digest of the configuration that shaped the plan."""
    key: list[str] = []
    is_keyed: bool = False
    """Each snapshot holds the whole table, and is compared by that key with the one before."""
    keyed_for: str = ""
    """A digest of the configuration that this was settled for."""
    learnt: list[str] = []
    entries: dict[str, Entry] = {}

    @property
    def judged_by(self) -> str:
        """A digest of the settings. A verdict of format 2 has it for a key, and stands while they do."""
        return digest([self.baseline.model_dump_json(), repr(self.threshold), self.tuning.model_dump_json()])

    @property
    def where(self) -> str | None:
        """Late rows are filtered as the rest of their snapshot was."""
        return self.settings.get("source.where")

    def names(self) -> list[str]:
        return sorted((name for name, entry in self.entries.items() if not entry.skipped), key=order)


class Acknowledgement(BaseModel):
    at: str
    expected: bool
    lasting: bool
    """The incident was still open, so an expected level holds from then on."""


class Incident(BaseModel):
    """Consecutive alerts with one cause."""

    id: str
    snapshots: list[str]
    findings: list[StoredFinding]
    """The findings that opened it."""
    covers: list[str]
    """The columns that its findings covered, on any of its snapshots."""
    resolved: str | None = None
    """The first snapshot without the cause, or its own last one if it was mended or accepted."""
    mended: bool = False
    """Its snapshots no longer alert: they were rewritten or came late, or the configuration changed."""
    acknowledgement: Acknowledgement | None = None

    @property
    def causes(self) -> set[Cause]:
        return {cause for finding in self.findings for cause in finding.causes}

    @property
    def status(self) -> str:
        if self.acknowledgement and self.acknowledgement.expected:
            return "expected"
        return "resolved" if self.resolved else "acknowledged" if self.acknowledgement else "open"


class Stretch(BaseModel):
    """The lines that a text file had gained when a run saw it. The figures are of all its content up to their end."""

    key: str
    stop: int
    lines: int
    crc: int


class Followed(BaseModel):
    """A text file, which is known by its content under any name."""

    log: str
    """A digest of its path before rotation."""
    stretches: list[Stretch]
    first: int = 0
    last: int = 0
    """CRCs of its first and last bytes."""
    has_line_end: bool = True


class State(BaseModel):
    format: int = FORMAT
    source: dict[str, Any] = {}
    """What gives snapshot names their meaning."""
    generations: list[Generation] = []
    is_new: bool = False
    """No run has raised its alerts yet. The first raises only what is still open."""
    periods: dict[str, list[str]] = {}
    """The periods that each file holds, or each stretch of one, by its digest."""
    followed: dict[str, Followed] = {}
    missing: dict[str, StoredFinding] = {}
    """The snapshots that never came."""
    unreadable: dict[str, StoredFinding] = {}
    """Those that came, and could not be read."""
    holidays: dict[str, str] = {}
    """Those that were due on a holiday, and its name."""
    incidents: list[Incident] = []
    raised: list[str] = []
    """The snapshots whose alert has been raised, and has not cleared since."""
    unreported: list[str] = []
    """Those that no finished run has told of yet."""
    losses: list[str] = []
    """Sentences on versions that went unjudged, until a finished run has told of them."""
    unread: dict[str, str] = {}
    """For files in no snapshot, by their digest: the newest snapshot when they were found."""
    misdated: list[str] = []
    """Snapshots in the history that are named for the far future. None of them counts as the newest."""
    problems: list[str] = []
    """Those of the last run."""
    settled: str = ""
    """In a lake: a digest of the files and the configuration, if the last run left nothing undone."""
    outbox: list[dict[str, Any]] = []
    retry_at: float = 0.0
    """The webhook asked for no message before this Unix time."""

    @classmethod
    def of(cls, stored: dict[str, Any]) -> State:
        """From any format. Fields that formats 1 and 2 named differently get their present names."""

        def renamed(item: dict[str, Any], old: str, new: str) -> Any:
            return item.setdefault(new, item.pop(old, []))

        for generation in renamed(stored, "eras", "generations"):
            for entry in generation["entries"].values():
                renamed(entry.get("judgement", {}), "alarms", "findings")
        for incident in stored.get("incidents", ()):
            renamed(incident, "alarms", "findings")
        return cls.model_validate({"format": 1} | stored)

    def generation_for(self, name: str) -> Generation:
        """Where a snapshot is sketched: on the newest basis that starts at or before it."""
        return next(
            (generation for generation in self.generations[:0:-1] if order(generation.start) <= order(name)),
            self.generations[0],
        )

    def timeline(self) -> dict[str, Generation]:
        """Each snapshot in order, with the newest generation that has it."""
        generations = {name: generation for generation in self.generations for name in generation.names()}
        return {name: generations[name] for name in sorted(generations, key=order)}

    def newest(self) -> str | None:
        return next((name for name in reversed(self.timeline()) if name not in self.misdated), None)

    def entry(self, name: str) -> Entry | None:
        return self.generation_for(name).entries.get(name)

    def files(self) -> set[str]:
        entries = (entry for generation in self.generations for entry in generation.entries.values())
        return {name for entry in entries for name in (entry.sketch, entry.tallies) if name}
