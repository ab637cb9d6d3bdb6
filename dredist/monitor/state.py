"""What the monitor remembers between runs. These classes are the store's format."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from dredist.monitor.baseline import Baseline
from dredist.monitor.names import order


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


@dataclass
class Measurement:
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


@dataclass
class Entry:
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


@dataclass
class Era:
    """The snapshots from ``start`` on, sketched on one basis."""

    start: str
    basis: str
    settings: dict[str, Any]
    """The configuration that shaped the basis."""
    columns: list[str]
    left_out: dict[str, str]
    baseline: Baseline
    threshold: float | None
    entries: dict[str, Entry] = field(default_factory=dict)

    @property
    def where(self) -> str | None:
        """Late rows are filtered as the rest of their snapshot was."""
        return self.settings.get("source.where")

    def names(self) -> list[str]:
        return sorted((name for name, entry in self.entries.items() if not entry.skipped), key=order)


@dataclass
class State:
    source: dict[str, Any] = field(default_factory=dict)
    """What gives snapshot names their meaning."""
    eras: list[Era] = field(default_factory=list)
    periods: dict[str, list[str]] = field(default_factory=dict)
    """The periods that each file holds, by the file's digest."""
    raised: list[str] = field(default_factory=list)
    """The snapshots whose alert has been raised, and has not cleared since."""
    unreported: list[str] = field(default_factory=list)
    """Those that no finished run has told of yet."""
    outbox: list[dict[str, Any]] = field(default_factory=list)

    def era_for(self, name: str) -> Era:
        """Where a snapshot is sketched: on the newest basis that starts at or before it."""
        return next((era for era in self.eras[:0:-1] if order(era.start) <= order(name)), self.eras[0])

    def timeline(self) -> dict[str, Era]:
        """Each snapshot in order, with the newest era that has it."""
        eras = {name: era for era in self.eras for name in era.names()}
        return {name: eras[name] for name in sorted(eras, key=order)}

    def entry(self, name: str) -> Entry | None:
        return self.era_for(name).entries.get(name)

    def sketches(self) -> set[str]:
        return {entry.sketch for era in self.eras for entry in era.entries.values() if entry.sketch}


def to_json(value: Any) -> Any:
    """As ``dataclasses.asdict``, which would copy every list and number of a long history."""
    if isinstance(value, State):
        return vars(value) | {"eras": [to_json(era) for era in value.eras]}
    if isinstance(value, Era):
        entries = {name: to_json(entry) for name, entry in value.entries.items()}
        return vars(value) | {"baseline": vars(value.baseline), "entries": entries}
    return vars(value) | {"measurement": value.measurement and vars(value.measurement)}


def from_json(stored: dict[str, Any]) -> State:
    state = State(**stored)
    state.eras = [_era(era) for era in stored["eras"]]
    return state


def _era(stored: dict[str, Any]) -> Era:
    era = Era(**stored)
    era.baseline = Baseline(**stored["baseline"])
    era.entries = {name: _entry(entry) for name, entry in stored["entries"].items()}
    return era


def _entry(stored: dict[str, Any]) -> Entry:
    entry = Entry(**stored)
    entry.measurement = stored["measurement"] and Measurement(**stored["measurement"])
    return entry
