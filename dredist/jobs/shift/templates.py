"""The templates of a log that are new, gone, surging or fading."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.special import xlogy

from dredist.findings.leads import TEMPLATE, Companion, Lead
from dredist.findings.pair import slice_evidence
from dredist.findings.slices import OneOf, Slice
from dredist.sketches.bins import COMMON
from dredist.tables.values import decoded, distinct
from dredist.types import Floats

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
        """Gravest first. Each must differ both from its share of the reference and from how most templates fared.

        One flood lowers the share of every other template, and that is no finding.
        """
        counts, totals = self.counts / np.array(copies[::-1])[:, None], self.totals / copies[::-1]
        now, before = counts
        shared = (now > 0) & (before > 0) & (now + before >= COMMON)
        overall = totals[0] / totals[1]
        typical = np.median(now[shared] / before[shared]) if shared.sum() >= 3 else overall
        is_gain = now > before * max(_LEAST_RATIO * typical, overall)
        is_loss = _LEAST_RATIO * now < before * min(typical, overall)
        evidence = slice_evidence(totals, counts)
        # Bonferroni's rule, over the templates with enough lines to pass it.
        testable = np.count_nonzero((now + before) * np.log1p(max(overall, 1 / overall)) > -np.log(_LEVEL))
        needed = np.log(max(testable, 1) / _LEVEL)
        is_loss &= _against(counts, typical) > -np.log(_LEVEL)
        is_wanted = (
            (is_gain | is_loss) & (evidence > needed) & ((self.counts[1] >= COMMON) | (not is_private))
        )
        gravity = evidence * np.where(is_gain, 1, _LOSS_WEIGHT)
        order = [k for k in np.argsort(-gravity, kind="stable") if is_wanted[k]]
        return [
            Lead(Slice((OneOf(TEMPLATE, (self.values[k],)),)), TEMPLATE, float(gravity[k]))
            for k in _varied(order, counts)
        ]


def _against(counts: Floats, ratio: float) -> Floats:
    """The log likelihood ratio against each template's lines dividing between the logs in this ratio."""
    expected = counts.sum(axis=0) * np.array([[ratio], [1]]) / (1 + ratio)
    return xlogy(counts, counts / np.maximum(expected, 1e-300)).sum(axis=0)


def _varied(order: Sequence[int], counts: Floats) -> list[int]:
    """The gravest, with room kept for the two gravest that are new and the two that are gone."""
    kept = {k for side in counts for k in [k for k in order if side[k] == 0][:2]}
    kept |= set([k for k in order if k not in kept][: MOST_TEMPLATES - len(kept)])
    return [k for k in order if k in kept]


def with_companions(lead: Lead, current: pa.Table) -> Lead:
    """With the address, user or host that most of its lines share, if most other lines do not."""
    inside, found = lead.slice.mask(current), []
    for name in (name for name in _COMPANIONS if name in current.column_names and inside.any()):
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
