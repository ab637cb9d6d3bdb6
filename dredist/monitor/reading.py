"""Sketching and tallying the snapshots that are new or have changed, from as few files as will do."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from operator import add

import numpy as np

from dredist.errors import InputError
from dredist.monitor.baselines import NORMAL_MEMORY
from dredist.monitor.config import Source
from dredist.monitor.filters import passing
from dredist.monitor.history import Damaged, History
from dredist.monitor.listing import Snapshot
from dredist.monitor.names import date_in, digest, order, span
from dredist.monitor.opening import open_files, open_periods, open_version
from dredist.monitor.planning import follow_columns
from dredist.monitor.signals.counting import Counting, column_types
from dredist.monitor.signals.plan import new_segments
from dredist.monitor.signals.tallies import Tallies
from dredist.monitor.signals.window import FEWEST
from dredist.monitor.state import Entry, Generation
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import Summed, sketch_and_tally
from dredist.tables.files import File
from dredist.tables.formats.version import Commit
from dredist.tables.names import find_name
from dredist.tables.periods import Periods
from dredist.tables.table import Table
from dredist.tables.where import parse_where

# Bounds the sketches that a pass over a time column holds at once.
_PERIODS_TOGETHER = 400
Part = Summed[Tallies]


@dataclass
class Reader:
    """It changes the history's state, and leaves the committing to its caller."""

    history: History
    source: Source
    rows: int = 0
    sketched: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    watched_to: str | None = field(init=False)
    """The newest snapshot that earlier runs read."""

    def __post_init__(self) -> None:
        self.watched_to = self.history.state.newest()

    def sketch(self, snapshots: Sequence[Snapshot]) -> Iterator[None]:
        """Yields after each step, when the state is fit to commit."""
        state = self.history.state
        for generation in state.generations:
            own = [
                s
                for s in snapshots
                if state.generation_for(s.name) is generation and s.name not in self.problems
            ]
            # A generation whose source was elsewhere is closed: the same names may now stand for other rows.
            if generation.settings["source.path"] != self.source.label:
                continue
            if self.source.periods and own and own[0] is snapshots[0] and self._is_expiring(own[0]):
                del own[0]
            step = _PERIODS_TOGETHER if self.source.periods else 1
            for chosen in (
                self._untallied(generation, own),
                [s for s in own if self._has_changed(generation, s)],
            ):
                for start in range(0, len(chosen), step):
                    self._sketch_some(generation, chosen[start : start + step], snapshots)
                    yield

    def _has_changed(self, generation: Generation, snapshot: Snapshot) -> bool:
        entry = generation.entries.get(snapshot.name)
        return entry is None or entry.damaged or entry.inputs != snapshot.inputs

    def _untallied(self, generation: Generation, snapshots: list[Snapshot]) -> list[Snapshot]:
        """Recent snapshots give new signals their history, and a new rule applies from the newest."""
        recent = generation.names()[-NORMAL_MEMORY:] if generation.plan else []
        stale = {name for name in recent if generation.entries[name].plan != generation.plan_id}
        stale |= {
            name
            for name in recent[-1:]
            if generation.entries[name].rules != _rules(generation) and generation.tuning.rules
        }
        return [s for s in snapshots if s.name in stale and not self._has_changed(generation, s)]

    def _is_expiring(self, oldest: Snapshot) -> bool:
        """Retention deletes the oldest period's files one by one, and what is left is not the period."""
        entry = self.history.state.entry(oldest.name)
        if entry is None or not set(oldest.inputs) < set(entry.inputs):
            return False
        lost = {key.partition(".")[0] for key in set(entry.inputs) - set(oldest.inputs)}
        return not any(key.partition(".")[0] in lost for key in self.history.state.periods)

    def _sketch_some(
        self, generation: Generation, some: Sequence[Snapshot], every: Sequence[Snapshot]
    ) -> None:
        name, is_news = span([snapshot.name for snapshot in some]), self._has_changed(generation, some[0])
        try:
            if self.source.periods:
                self._sketch_periods(generation, some, self.source.periods)
            elif some[0].version:
                self._sketch_version(generation, some[0], every)
            else:
                self._sketch_files(generation, some[0])
        except (InputError, FileNotFoundError, PermissionError) as error:
            reason = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            if is_news:
                self.unreadable |= dict.fromkeys((s.name for s in some), f"{name} was not read. {reason}")
                self.problems |= self.unreadable
        # A judged snapshot whose rows are gone is tried only once.
        for entry in () if is_news else (generation.entries[snapshot.name] for snapshot in some):
            entry.tallies = entry.tallies if entry.plan == generation.plan_id else None
            entry.plan, entry.rules = generation.plan_id, _rules(generation)

    def _sketch_files(self, generation: Generation, snapshot: Snapshot) -> None:
        earlier, files = self._remainder(generation, snapshot)
        table = open_files(
            list(files.values()), snapshot.name, self.source, self.history.basis(generation).encoder
        )
        self._record(
            generation,
            snapshot,
            [*earlier, *self._read(generation, passing(table, generation.where), snapshot.name).values()],
        )

    def _sketch_periods(
        self, generation: Generation, snapshots: Sequence[Snapshot], periods: Periods
    ) -> None:
        plans = {snapshot.name: self._remainder(generation, snapshot) for snapshot in snapshots}
        while True:
            files = {key: file for _, unread in plans.values() for key, file in unread.items()}
            # A file that one period needs may hold rows that another's stored sketch already counts.
            twice = [s for s in snapshots if files.keys() & (s.files.keys() - plans[s.name][1].keys())]
            if not twice:
                break
            plans |= {snapshot.name: ([], snapshot.files) for snapshot in twice}
        like = self.history.basis(generation).encoder
        table = open_periods(self.source, files, list(plans), self.history.state, generation.where, like)
        found = self._read(generation, table, snapshots[0].name, periods)
        if found.keys() - plans.keys() or (plans.keys() - found.keys() and not generation.where):
            raise InputError("Its files changed while they were being read. The next run takes it up.")
        for snapshot in snapshots:
            self._record(
                generation, snapshot, [*plans[snapshot.name][0], *filter(None, [found.get(snapshot.name)])]
            )

    def _sketch_version(self, generation: Generation, snapshot: Snapshot, every: Sequence[Snapshot]) -> None:
        assert snapshot.version
        skipped = Entry(inputs=snapshot.inputs, skipped=True)
        try:
            commit = snapshot.version.load()
            earlier, files = self._appended(generation, snapshot, commit, every)
            table = open_version(snapshot, commit, files, self.source, self.history.basis(generation).encoder)
        except FileNotFoundError:
            # No clean-up takes the newest version's files, so they may yet arrive.
            if snapshot is every[-1]:
                raise
            if self._has_changed(generation, snapshot):
                self._tell_of_loss(snapshot.name)
            generation.entries.setdefault(snapshot.name, skipped)
            return
        # A version that added only rows outside the filter has nothing to judge.
        table = passing(table, generation.where)
        if table.rows or earlier:
            self._record(
                generation,
                snapshot,
                [*earlier, *self._read(generation, table, snapshot.name).values()],
                commit.time,
            )
        else:
            generation.entries[snapshot.name] = skipped

    def _tell_of_loss(self, name: str) -> None:
        """Old versions are expected to be gone. One that came and went between two runs may hide an alert."""
        text = f"Version {name} cannot be read any more: its files were cleaned up."
        if self.watched_to is not None and order(name) > order(self.watched_to):
            advice = "It was never judged. Run the monitor before the table is vacuumed."
            self.history.state.losses.append(f"{text} {advice}")
        else:
            self.notes.append(text)

    def _appended(
        self, generation: Generation, snapshot: Snapshot, commit: Commit, every: Sequence[Snapshot]
    ) -> tuple[list[Part], list[File]]:
        """After an append, the whole table is the version before it and the new files."""
        if not (self.source.rows == "all" and commit.files):
            return [], commit.files
        before = (s for s in every[: every.index(snapshot)][::-1] if s.name in generation.entries)
        last = next((s for s in before if not generation.entries[s.name].skipped), None)
        if last and last.version and generation.entries[last.name].inputs == last.inputs:
            with suppress(InputError, FileNotFoundError):
                old = {file.token for file in last.version.load().files}
                if old <= {file.token for file in commit.files} and (
                    earlier := self._stored(generation, last.name)
                ):
                    return earlier, [file for file in commit.files if file.token not in old]
        return [], commit.files

    def _remainder(self, generation: Generation, snapshot: Snapshot) -> tuple[list[Part], dict[str, File]]:
        """If the snapshot has only gained files: what is stored of it, and those files. Otherwise all its files."""
        entry = generation.entries.get(snapshot.name)
        known = set(entry.inputs if entry else ())
        if known and known < snapshot.files.keys() and (earlier := self._stored(generation, snapshot.name)):
            return earlier, {key: file for key, file in snapshot.files.items() if key not in known}
        return [], snapshot.files

    def _stored(self, generation: Generation, name: str) -> list[Part]:
        """Nothing if more rows could not be added to it."""
        tallies = self.history.tallies(generation, name)
        if tallies and tallies.breaches.keys() >= generation.tuning.rules.keys():
            with suppress(Damaged):
                return [Summed(next(self.history.sketches(generation, [name])), tallies)]
        return []

    def _read(
        self, generation: Generation, table: Table, name: str, periods: Periods | None = None
    ) -> dict[str | None, Part]:
        rules = {
            rule: parse_where(rule, columns, table.name) for rule, columns in generation.tuning.rules.items()
        }
        follow_columns(self.history, generation, table, name)
        basis, reads = self.history.basis(generation), [periods.column] if periods else []
        for _ in range(2):
            counting = (plan := generation.plan) and Counting(plan, rules)
            found = sketch_and_tally(table, basis, counting, periods, reads=reads)  # type: ignore[arg-type]
            for part in found.values():
                if generation.plan and (
                    new := new_segments(generation.plan, part.tally.unsegmented, part.tally.rows)
                ):
                    generation.plan = generation.plan.grown(segments=new)
            # A segment that came in one period needs its history in the later ones.
            if generation.plan is plan or len(found) <= FEWEST:
                break
        types = column_types(table.schema)
        for part in found.values() if counting else ():
            part.tally.types = {
                each: types.get(find_name(each, types) or "", "nothing") for each in part.sketch.present
            }
        self.rows += table.rows
        self.notes += table.notes
        if table.bad_rows:
            self.notes.append(f"Skipped {table.bad_rows:,} malformed line(s) in the files of {table.name}.")
        return found

    def _record(
        self, generation: Generation, snapshot: Snapshot, parts: list[Part], committed: datetime | None = None
    ) -> None:
        name, store, old = snapshot.name, self.history.store, generation.entries.get(snapshot.name)
        blank = Summed(
            Sketch.empty(self.history.basis(generation)), generation.plan and Tallies.blank(generation.plan)
        )
        if plan := generation.plan:
            parts = [Summed(part.sketch, part.tally.padded(plan)) for part in parts]
        whole = reduce(add, parts) if parts else blank
        if self._has_changed(generation, snapshot):
            self.sketched.append(name)
        if old and old.damaged:
            self.notes.append(f"{self.history.describe_damage(generation, name)} It was made again.")
        is_same = bool(old and old.sketch and self._has_same_rows(generation, snapshot, whole.sketch))
        entry = old if old and is_same else Entry(inputs=[], landed=old.landed if old else None)
        if not is_same or entry.damaged:
            entry.sketch, entry.damaged = self.history.put_sketch(whole.sketch), False
        day = committed.date() if committed else date_in(name)
        entry.inputs, entry.day, entry.rows = (
            snapshot.inputs,
            day.isoformat() if day else None,
            whole.sketch.rows,
        )
        entry.tallies = (
            store.put(whole.tally.to_bytes(), "tallies") if isinstance(whole.tally, Tallies) else None
        )
        entry.plan, entry.rules = generation.plan_id, _rules(generation)
        if committed or (old is None and self.watched_to is not None):
            entry.landed = committed.timestamp() if committed else round(time.time())
        generation.entries[name] = entry

    def _has_same_rows(self, generation: Generation, snapshot: Snapshot, sketch: Sketch) -> bool:
        """Files that were only copied or compacted leave a verdict as it was."""
        old = generation.entries[snapshot.name]
        if old.inputs == snapshot.inputs or old.rows != sketch.rows:
            return old.rows == sketch.rows
        with suppress(Damaged):
            stored = next(self.history.sketches(generation, [snapshot.name]))
            # Another processor may round a derived value into the next bin.
            own = slice(sketch.basis.layout["derived_counts"][0].start)
            is_close = np.allclose(stored.sums[own], sketch.sums[own], 1e-4, 1e-3)
            return stored.present == sketch.present and is_close
        return False


def _rules(generation: Generation) -> str:
    return digest(sorted(generation.tuning.rules))
