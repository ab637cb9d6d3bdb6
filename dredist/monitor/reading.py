"""Sketching the snapshots that are new or have changed, from as few files as will do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from dredist.encoding.encoder import Encoder
from dredist.engine.passes import map_items
from dredist.errors import InputError
from dredist.monitor import copies
from dredist.monitor.config import Source
from dredist.monitor.filters import passing
from dredist.monitor.history import Damaged, History
from dredist.monitor.names import date_in, order, span
from dredist.monitor.opening import open_files, open_periods, require_present
from dredist.monitor.sources import Snapshot
from dredist.monitor.state import Entry, Era
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_groups, sketch_table
from dredist.tables.files import File
from dredist.tables.formats.version import Commit
from dredist.tables.periods import Periods
from dredist.tables.table import Table

# Bounds the sketches that a pass over a time column holds at once.
_PERIODS_TOGETHER = 400


@dataclass
class Reader:
    """It changes the history's state, and leaves the committing to its caller."""

    history: History
    source: Source
    rows: int = 0
    sketched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    watched_to: str | None = field(init=False)
    """The newest snapshot that earlier runs read."""

    def __post_init__(self) -> None:
        self.watched_to = next(reversed(self.history.state.timeline()), None)

    def sketch(self, snapshots: Sequence[Snapshot]) -> Iterator[None]:
        """Yields after each step, when the state is fit to commit."""
        state = self.history.state
        pending = [s for s in snapshots if self._is_pending(s)]
        if self.source.periods and pending and pending[0] is snapshots[0] and self._is_expiring(pending[0]):
            del pending[0]
        # An era whose source was elsewhere is closed: the same names may now stand for other rows.
        for era in (era for era in state.eras if era.settings["source.path"] == self.source.label):
            own = [snapshot for snapshot in pending if state.era_for(snapshot.name) is era]
            step = _PERIODS_TOGETHER if self.source.periods else 1
            for start in range(0, len(own), step):
                self._sketch_some(era, own[start : start + step], snapshots)
                yield

    def _is_pending(self, snapshot: Snapshot) -> bool:
        entry = self.history.state.entry(snapshot.name)
        changed = entry is None or entry.damaged or entry.inputs != snapshot.inputs
        return changed and snapshot.name not in self.problems

    def _is_expiring(self, oldest: Snapshot) -> bool:
        """Retention deletes the oldest period's files one by one, and what is left is not the period."""
        entry = self.history.state.entry(oldest.name)
        if entry is None or not set(oldest.inputs) < set(entry.inputs):
            return False
        lost = {key.partition(".")[0] for key in set(entry.inputs) - set(oldest.inputs)}
        return not any(key.partition(".")[0] in lost for key in self.history.state.periods)

    def _sketch_some(self, era: Era, some: Sequence[Snapshot], every: Sequence[Snapshot]) -> None:
        name = span([snapshot.name for snapshot in some])
        try:
            if self.source.periods:
                self._sketch_periods(era, some, self.source.periods)
            elif some[0].version:
                self._sketch_version(era, some[0], every)
            else:
                self._sketch_files(era, some[0])
        except (InputError, FileNotFoundError, PermissionError) as error:
            reason = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self.problems |= dict.fromkeys((s.name for s in some), f"{name} was not read. {reason}")

    def _sketch_files(self, era: Era, snapshot: Snapshot) -> None:
        earlier, files = self._remainder(era, snapshot)
        table = open_files(list(files.values()), snapshot.name, self.source, self.history.basis(era).encoder)
        self._record(era, snapshot, [*earlier, self._read(era, passing(table, era.where))])

    def _sketch_periods(self, era: Era, snapshots: Sequence[Snapshot], periods: Periods) -> None:
        plans = {snapshot.name: self._remainder(era, snapshot) for snapshot in snapshots}
        while True:
            files = {key: file for _, unread in plans.values() for key, file in unread.items()}
            # A file that one period needs may hold rows that another's stored sketch already counts.
            twice = [s for s in snapshots if files.keys() & (s.files.keys() - plans[s.name][1].keys())]
            if not twice:
                break
            plans |= {snapshot.name: ([], snapshot.files) for snapshot in twice}
        basis = self.history.basis(era)
        table = open_periods(self.source, files, list(plans), self.history.state, era.where, basis.encoder)
        found = sketch_groups(table, basis, periods, reads=[periods.column]) if table.rows else {}
        if era.where:
            found = {name: Sketch.empty(basis) for name in plans} | found
        self._count(table)
        if found.keys() != plans.keys():
            raise InputError("Its files changed while they were being read. The next run takes it up.")
        for snapshot in snapshots:
            self._record(era, snapshot, [*plans[snapshot.name][0], found[snapshot.name]])

    def _sketch_version(self, era: Era, snapshot: Snapshot, every: Sequence[Snapshot]) -> None:
        assert snapshot.version
        skipped = Entry(snapshot.inputs, skipped=True)
        try:
            commit = snapshot.version.load()
            earlier, files = self._appended(era, snapshot, commit, every)
            require_present([*files, *commit.replaced])
            like = self.history.basis(era).encoder
            table = open_files(files, f"version {snapshot.name}", self.source, like)
            table = self._without_copies(table, commit, like)
        except FileNotFoundError:
            # No clean-up takes the newest version's files, so they may yet arrive.
            if snapshot is every[-1]:
                raise
            self._tell_of_loss(snapshot.name)
            era.entries.setdefault(snapshot.name, skipped)
            return
        # A version that added only rows outside the filter has nothing to judge.
        table = passing(table, era.where)
        if table.rows or earlier:
            self._record(era, snapshot, [*earlier, self._read(era, table)], commit.time.date())
        else:
            era.entries[snapshot.name] = skipped

    def _tell_of_loss(self, name: str) -> None:
        """Old versions are expected to be gone. One that came and went between two runs may hide an alert."""
        text = f"Version {name} cannot be read any more: its files were cleaned up."
        if self.watched_to is not None and order(name) > order(self.watched_to):
            self.problems[name] = f"{text} It was never judged. Run the monitor before the table is vacuumed."
        else:
            self.notes.append(text)

    def _appended(
        self, era: Era, snapshot: Snapshot, commit: Commit, every: Sequence[Snapshot]
    ) -> tuple[list[Sketch], list[File]]:
        """After an append, the whole table is the version before it and the new files."""
        if not (self.source.whole and commit.files):
            return [], commit.files
        before = (s for s in every[: every.index(snapshot)][::-1] if s.name in era.entries)
        last = next((s for s in before if not era.entries[s.name].skipped), None)
        if last and last.version and era.entries[last.name].inputs == last.inputs:
            with suppress(InputError, FileNotFoundError):
                old = {file.token for file in last.version.load().files}
                if old <= {file.token for file in commit.files}:
                    earlier = list(self.history.sketches(era, [last.name]))
                    return earlier, [file for file in commit.files if file.token not in old]
        return [], commit.files

    def _without_copies(self, table: Table, commit: Commit, like: Encoder) -> Table:
        if not (commit.replaced and table.rows):
            return table
        replaced = open_files(commit.replaced, f"the files that {table.name} replaced", self.source, like)
        if table.rows + replaced.rows > copies.MOST_ROWS:
            self.notes.append(
                f"In {table.name}, too many rows were rewritten to match them. All count as added."
            )
            return table
        return copies.without_copies(table, replaced, map_items)

    def _remainder(self, era: Era, snapshot: Snapshot) -> tuple[list[Sketch], dict[str, File]]:
        """If the snapshot has only gained files: its stored sketch and those files. Otherwise all its files."""
        entry = era.entries.get(snapshot.name)
        if entry and entry.sketch and (known := set(entry.inputs)) < snapshot.files.keys():
            with suppress(Damaged):
                earlier = list(self.history.sketches(era, [snapshot.name]))
                return earlier, {key: file for key, file in snapshot.files.items() if key not in known}
        return [], snapshot.files

    def _read(self, era: Era, table: Table) -> Sketch:
        basis = self.history.basis(era)
        sketch = sketch_table(table, basis) if table.rows else Sketch.empty(basis)
        self._count(table)
        return sketch

    def _count(self, table: Table) -> None:
        self.rows += table.rows
        self.notes += table.notes
        if table.bad_rows:
            self.notes.append(f"Skipped {table.bad_rows:,} malformed line(s) in the files of {table.name}.")

    def _record(self, era: Era, snapshot: Snapshot, parts: list[Sketch], day: date | None = None) -> None:
        sketch, old = Sketch.total(parts), era.entries.get(snapshot.name)
        day = day or date_in(snapshot.name)
        if old and old.damaged:
            self.notes.append(f"{self.history.describe_damage(era, snapshot.name)} It was made again.")
        entry = Entry(snapshot.inputs, day.isoformat() if day else None, sketch.rows)
        entry.sketch = self.history.store.put_sketch(sketch.to_bytes())
        entry.measurement = old.measurement if old and old.sketch == entry.sketch else None
        era.entries[snapshot.name] = entry
        self.sketched.append(snapshot.name)
