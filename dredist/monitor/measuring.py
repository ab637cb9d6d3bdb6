"""Comparing each snapshot with its baseline, from the stored sketches."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from itertools import groupby

from dredist.monitor.history import Damaged, History
from dredist.monitor.names import span
from dredist.monitor.state import Era, Measurement, digest
from dredist.sketches.comparison import compare
from dredist.sketches.sketch import Sketch

_DESCRIBED_COLUMNS = 5


def measure(history: History, era: Era) -> None:
    """Redo each measurement whose snapshot or baseline has changed."""
    names = [name for name in era.names() if era.entries[name].rows >= 2]
    days = [date.fromisoformat(day) if (day := era.entries[name].day) else None for name in names]

    @lru_cache(maxsize=512)
    def sketch(name: str) -> Sketch:
        return next(history.sketches(era, [name]))

    for name, members in zip(names, era.baseline.members(names, days), strict=True):
        while not era.entries[name].damaged:
            try:
                _update(era, name, members, sketch)
                break
            except Damaged as error:
                era.entries[error.snapshot].damaged = True


def _update(era: Era, name: str, members: list[str], sketch: Callable[[str], Sketch]) -> None:
    entry, sound = era.entries[name], [member for member in members if not era.entries[member].damaged]

    def key(baseline: list[str]) -> str:
        return digest(era.entries[each].sketch or "" for each in (name, *baseline))

    # A measurement that was made before a part of its baseline was lost still stands.
    if entry.measurement and entry.measurement.key in (key(sound), key(members)):
        return
    entry.measurement = None
    if sound:
        baseline = Sketch.total(map(sketch, sound))
        entry.measurement = _measurement(key(sound), _label(era, sound), baseline, sketch(name))


def _label(era: Era, names: list[str]) -> str:
    """As `compare` takes it. One range over several Mondays would hold the days between them too."""
    if not era.baseline.same_weekday:
        return span(names)
    return ",".join(span(list(day)) for _, day in groupby(names, lambda name: era.entries[name].day))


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
