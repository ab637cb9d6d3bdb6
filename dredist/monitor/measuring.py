"""The joint effect: each snapshot against its baseline, from the stored sketches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from dredist.monitor.history import Damaged, History
from dredist.monitor.names import digest, span
from dredist.monitor.state import Generation, Measurement
from dredist.sketches.comparison import compare
from dredist.sketches.sketch import Sketch

_DESCRIBED_COLUMNS = 5


class Measurer:
    def __init__(self, history: History, generation: Generation) -> None:
        self._generation = generation
        self._names = [name for name in generation.names() if generation.entries[name].rows >= 2]
        self._sketch: Callable[[str], Sketch] = lru_cache(512)(
            lambda name: next(history.sketches(generation, [name]))
        )

    def measure(self, name: str, members: list[str]) -> None:
        """Redo the measurement if the snapshot or its baseline has changed."""
        while not self._generation.entries[name].damaged:
            try:
                return self._update(name, members)
            except Damaged as error:
                self._generation.entries[error.snapshot].damaged = True
        return None

    def _update(self, name: str, members: list[str]) -> None:
        entries = self._generation.entries
        entry, sound = entries[name], [member for member in members if not entries[member].damaged]

        def key(baseline: list[str]) -> str:
            return digest(entries[each].sketch or "" for each in (name, *baseline))

        # A measurement that was made before a part of its baseline was lost still stands.
        if entry.measurement and entry.measurement.key in (key(sound), key(members)):
            return
        entry.measurement = None
        if sound:
            baseline, current = Sketch.total(map(self._sketch, sound)), self._sketch(name)
            # A column that the basis lacks is news only in the snapshot that brings it.
            before = self._names[self._names.index(name) - 1]
            added = set(current.present) - {*self._generation.columns, *self._generation.left_out}
            if added and not entries[before].damaged:
                known = added & self._sketch(before).present.keys()
                baseline, current = (
                    replace(each, present={k: n for k, n in each.present.items() if k not in known})
                    for each in (baseline, current)
                )
            entry.measurement = _measurement(key(sound), self._label(sound), baseline, current)

    def _label(self, members: list[str]) -> str:
        """As `compare` takes it: a range for each unbroken run of snapshots."""
        first, last = (self._names.index(members[end]) for end in (0, -1))
        runs = groupby(self._names[first : last + 1], set(members).__contains__)
        return ",".join(span(list(names)) for inside, names in runs if inside)


def _measurement(key: str, label: str, baseline: Sketch, current: Sketch) -> Measurement:
    found = compare(baseline, current)
    columns = [row for row in found.columns.itertuples() if round(row.effect, 5) > 0]
    return Measurement(
        key=key,
        baseline=label,
        baseline_rows=baseline.rows,
        effect=found.effect,
        effect_interval=list(found.effect_interval),
        p_value=found.p_value,
        l2=found.l2,
        columns={row.name: round(row.effect, 5) for row in columns},
        changes={row.name: row.change for row in columns[:_DESCRIBED_COLUMNS] if row.change},
    )
