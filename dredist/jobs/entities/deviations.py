"""What an entity did that the reference's entities do not, in words."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.encoding.wording import spell
from dredist.findings.finding import Chart
from dredist.jobs.entities.baseline import ODDEST_STEP, SURPRISE, UNMATCHED, Baseline
from dredist.jobs.entities.measures import DURATION, EVENTS, EXACT_DISTINCT, STEPS, Distinct
from dredist.jobs.entities.profile import TEMPLATE, Profile
from dredist.types import Floats

_UNUSUAL_SHARE = 0.05
_MOST_DEVIATIONS = 3
_LONGEST_VALUE = 70


@dataclass(frozen=True)
class Deviation:
    measure: str
    value: float
    is_high: bool


class UsualRanges:
    """Compares entities with a sample of the reference's, one measure at a time."""

    def __init__(self, profile: Profile, baseline: Baseline, reference: pa.Table) -> None:
        self._profile, self._baseline = profile, baseline
        # The surprise is told by the count that causes it.
        names = [
            item.name for item in reference.schema if item.type == pa.float64() and item.name != SURPRISE
        ]
        known = {name: np.sort(_known(reference[name].to_numpy())) for name in names}
        self._usual = {name: values for name, values in known.items() if len(values)}
        self._events = {
            name: _event_in_words(column, value)
            for column, values in profile.counted.items()
            for name, value in zip(profile.counts(column).names, [*values, None], strict=True)
        }
        self._distinct = {Distinct(column).name: f"distinct {column} values" for column in profile.varied}
        if within := profile.within:
            for name, count in zip(within.names, within.counts.names, strict=True):
                self._distinct[name] = f"{within.distinct.name} values with {self._events[count]}"

    @property
    def usual_events(self) -> float:
        return float(np.median(self._usual[EVENTS]))

    def deviations(self, entities: pa.Table) -> list[list[Deviation]]:
        """For each entity, its few strongest departures: at least one."""
        names = list(self._usual)
        values = np.array([entities[name].to_numpy() for name in names])
        strengths = np.array([self._strength(name, each) for name, each in zip(names, values, strict=True)])
        told = []
        for own, strength in zip(values.T, strengths.T, strict=True):
            deviations: list[Deviation] = []
            for k in np.argsort(-np.abs(strength), kind="stable")[: 4 * _MOST_DEVIATIONS]:
                # Equal counts are mostly the same events under another name.
                is_new = all(deviation.value != own[k] for deviation in deviations)
                if not deviations or (is_new and abs(strength[k]) >= -np.log(_UNUSUAL_SHARE)):
                    deviations.append(Deviation(names[k], float(own[k]), bool(strength[k] > 0)))
            told.append(deviations[:_MOST_DEVIATIONS])
        return told

    def _strength(self, name: str, values: Floats) -> Floats:
        """The surprise of so high or so low a value, with a bonus for its distance. Negative for low."""
        usual = self._usual[name]
        above, below = len(usual) - np.searchsorted(usual, values), np.searchsorted(usual, values, "right")
        surprise = np.log((len(usual) + 1) / (np.minimum(above, below) + 1))
        edges = np.clip(values, *_usual_range(usual))
        distance = np.abs(np.arcsinh(values) - np.arcsinh(edges))
        # A count of named events says more than a summary does, so it wins a near tie.
        if name not in self._events:
            surprise, distance = 0.9 * surprise, np.minimum(distance, 1 if name == DURATION else np.inf) / 2
        elif not name.startswith(f"{self._profile.sequence} ="):
            surprise = 0.95 * surprise
        return np.nan_to_num((surprise + distance) * np.where(above < below, 1, -1))

    def in_words(self, deviation: Deviation, entity: pa.RecordBatch) -> str:
        """``entity`` is one row."""
        if deviation.measure == UNMATCHED:
            return self._unmatched(entity)
        if deviation.measure == ODDEST_STEP and (steps := entity[STEPS][0].as_py()):
            return self._step(np.array(steps))
        return f"{self.did(deviation)} (usually {self.usually(deviation)})"

    def did(self, deviation: Deviation) -> str:
        name, value = deviation.measure, spell(deviation.value)
        if name in self._events:
            return f"{self._events[name]} {_times(deviation.value)}"
        if name == EVENTS:
            return f"{value} event{'s' * (deviation.value != 1)}"
        if name in self._distinct:
            values = f"{'about ' * (deviation.value > EXACT_DISTINCT)}{value} {self._distinct[name]}"
            return values.replace(" values", " value", deviation.value == 1)
        return f"{name} {value}{' s' * (name == DURATION)}"

    def usually(self, deviation: Deviation) -> str:
        ends = _usual_range(self._usual[deviation.measure])
        return " to ".join(dict.fromkeys(spell(float(end)) for end in ends))

    def chart(self, deviation: Deviation) -> Chart:
        name, usual = deviation.measure, _usual_range(self._usual[deviation.measure])
        measure = (
            f"events with {self._events[name]}" if name in self._events else self._distinct.get(name, name)
        )
        labels = f"this {self._profile.entity}", f"usually at {'most' if deviation.is_high else 'least'}"
        return Chart(measure, labels, (deviation.value, float(usual[int(deviation.is_high)])), marked=(0,))

    def _unmatched(self, entity: pa.RecordBatch) -> str:
        sets = [
            sorted((entity[name][0].as_py(), name) for name in names) for names in self._baseline.balanced
        ]
        (few, rare), *_, (many, common) = max(sets, key=lambda counts: counts[-1][0] - counts[0][0])
        return f"{self._events[common]} {_times(many)} but {self._events[rare]} {_times(few)} (usually equal)"

    def _step(self, steps: np.ndarray) -> str:
        counts, takers = self._profile.counts(str(self._profile.sequence)), self._baseline.taking(steps)
        before, after = (self._events[counts.names[k]] for k in divmod(steps[takers.argmin()], counts.slots))
        return f"{after} right after {before} ({takers.min():,} of {self._baseline.entities:,} do that)"


def _usual_range(ordered: Floats) -> Floats:
    """Rounded inward, so that among a few entities the oddest does not set the range itself."""
    beyond = min(int(np.ceil(_UNUSUAL_SHARE * len(ordered))), (len(ordered) - 1) // 2)
    return ordered[[beyond, -1 - beyond]]


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _event_in_words(column: str, value: str | None) -> str:
    if value is None:
        return f"a rare {column}"
    return (
        f'"{spell(value, _LONGEST_VALUE)}"'
        if column == TEMPLATE
        else f"{column} {spell(value, _LONGEST_VALUE)}"
    )


def _times(count: float) -> str:
    return "once" if count == 1 else f"{count:,.0f} times"
