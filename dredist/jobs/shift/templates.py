"""The templates of a log that are new, gone, surging or fading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.findings.leads import TEMPLATE, Companion, Lead
from dredist.findings.pair import count_evidence
from dredist.findings.slices import OneOf, Slice
from dredist.sketches.bins import COMMON
from dredist.tables.values import decoded, distinct
from dredist.types import Floats, Mask

MOST_TEMPLATES = 10
_LEVEL = 0.005
_LEAST_RATIO = 2.0
_LOSS_WEIGHT = 0.5
"""What a log has begun to say is likelier to be the news than what it has stopped saying."""
_COMPANIONS = ("ip", "user", "host")


@dataclass(frozen=True, eq=False)
class TemplateCounts:
    values: Sequence[str]
    counts: Floats
    """Each template's lines in the current log, and in the reference."""
    totals: Floats

    @classmethod
    def of(cls, reference: pa.Table, current: pa.Table) -> TemplateCounts:
        sides = [_tally(rows[TEMPLATE]) for rows in (current, reference)]
        values = list({**sides[0], **sides[1]})
        counts = np.array([[side.get(value, 0) for value in values] for side in sides], float)
        return cls(values, counts, np.array([len(current), len(reference)], float))

    def leads(self, is_private: bool, copies: tuple[float, float] = (1, 1)) -> list[Lead]:
        """Gravest first. Each is judged without those before it, or one flood would make all the others fade."""
        counts, totals = self.counts / np.array(copies[::-1])[:, None], self.totals / copies[::-1]
        rose = counts[0] * totals[1] > counts[1] * totals[0]
        # Taking templates out must not make one stand out that changed neither in share nor in number.
        is_plain = _differ(counts / totals[:, None]) | (_differ(counts) & (rose == (counts[0] > counts[1])))
        # Bonferroni's rule, over the templates with enough lines to pass it.
        testable = counts.sum(axis=0) * np.log(totals.sum() / totals.min()) > -np.log(_LEVEL)
        needed = np.log(max(int(testable.sum()), 1) / _LEVEL)
        gravities: dict[int, float] = {}
        while totals.min() >= 1 and len(gravities) < 4 * MOST_TEMPLATES:
            gains, losses = (count_evidence(totals, sign, _LEAST_RATIO, counts) for sign in (1, -1))
            evidence = np.where(rose, gains, losses)
            evidence = np.where(is_plain & (evidence > needed), evidence, 0) * np.where(rose, 1, _LOSS_WEIGHT)
            if not evidence.any():
                break
            best = int(evidence.argmax())
            gravities[best], totals = float(evidence[best]), totals - counts[:, best]
            counts[:, best] = 0
        order = [k for k in gravities if self.counts[1, k] >= COMMON or not is_private]
        return [
            Lead(Slice((OneOf(TEMPLATE, (self.values[k],)),)), TEMPLATE, gravities[k])
            for k in _varied(order, self.counts)
        ]


def _differ(pairs: Floats) -> Mask:
    return pairs.max(axis=0) > _LEAST_RATIO * pairs.min(axis=0)


def _varied(order: Sequence[int], counts: Floats) -> list[int]:
    """The gravest, with room kept for the two gravest that are new and the two that are gone."""
    kept = {k for side in counts for k in [k for k in order if side[k] == 0][:2]}
    kept |= set([k for k in order if k not in kept][: MOST_TEMPLATES - len(kept)])
    return [k for k in order if k in kept]


def with_companions(lead: Lead, current: pa.Table) -> Lead:
    """With the address, user or host that most of its lines share, if most other lines do not."""
    inside, found = lead.slice.mask(current), []
    for name in (name for name in _COMPANIONS if name in current.column_names and inside.sum() > 1):
        own = _tally(current[name].filter(inside))
        value = max(own, key=own.__getitem__, default=None)
        if value is not None and own[value] > inside.sum() / 2:
            term = OneOf(name, (value,))
            if name == "ip" or (Slice((term,)).mask(current) & ~inside).sum() < 0.5 * (~inside).sum():
                found.append(Companion(term, name == "ip"))
    return replace(lead, companions=tuple(found[:2]))


def _tally(column: pa.ChunkedArray) -> dict[str, int]:
    values, places = distinct(decoded(column))
    counts = zip(values.to_pylist(), np.bincount(places, minlength=len(values)).tolist(), strict=True)
    return {value: count for value, count in counts if value is not None and count}
