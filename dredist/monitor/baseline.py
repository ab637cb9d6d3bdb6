"""Which snapshots each snapshot is compared with. It is never one of them."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, timedelta

from dredist.monitor.names import Range


@dataclass(frozen=True)
class Baseline:
    """Exactly one of the three is set."""

    last: int | None = None
    same_weekday: int | None = None
    range: str | None = None

    def __str__(self) -> str:
        if self.range:
            return f"the snapshots {self.range}"
        if self.same_weekday:
            return f"the same weekday in the {self.same_weekday} weeks before it"
        return "the snapshot before it" if self.last == 1 else f"the {self.last} snapshots before it"

    def members(self, names: list[str], days: list[date | None]) -> list[list[str]]:
        """For snapshots in order, with the day of each: the baseline of each, which may be empty."""
        if self.range:
            fixed = Range.parse(self.range)
            inside = fixed.select(names)
            return [[other for other in inside if other != name] for name in names]
        if self.same_weekday:
            return _same_weekdays(names, days, self.same_weekday)
        return [names[max(0, index - (self.last or 0)) : index] for index, _ in enumerate(names)]


def _same_weekdays(names: list[str], days: list[date | None], weeks: int) -> list[list[str]]:
    by_day: dict[date | None, list[str]] = {}
    for name, day in zip(names, days, strict=True):
        by_day.setdefault(day, []).append(name)
    return [
        [name for back in range(weeks, 0, -1) for name in by_day.get(day - timedelta(weeks=back), [])]
        if day
        else []
        for day in days
    ]
