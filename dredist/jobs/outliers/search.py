"""Leads for an outlier job, from the rows that its passes brought back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.detector.model import OutlierModel
from dredist.findings.bursts import add_bursts
from dredist.findings.far import add_far_values
from dredist.findings.leads import Lead
from dredist.findings.odd import OddRows, add_odd, add_stray_times
from dredist.findings.pair import Pair
from dredist.findings.slices import TEMPLATE
from dredist.findings.sources import add_sources, is_one_visit
from dredist.findings.telling import Account
from dredist.findings.two_sample import MOST_FINDINGS, Inquiry
from dredist.jobs.outliers.blame import Departures
from dredist.jobs.outliers.reasons import Reasons
from dredist.tables.schema import is_text, plain_type
from dredist.tables.table import Table
from dredist.types import Floats, Integers, Mask

_MOST_BURSTS, _MOST_SOURCES = 4, 3


@dataclass(frozen=True, eq=False)
class Samples:
    """What the search, the reasons and the plots of columns know of the tables."""

    data: pa.Table
    stands_for: Floats
    """How many of the table's rows each of the data's stands for."""
    scores: Floats
    odd_from: float
    """The score from which a row is flagged or extreme."""
    extreme_from: float
    reference: pa.Table | None
    """A uniform sample, if there is a reference."""
    reference_rows: int

    @property
    def is_odd(self) -> Mask:
        return self.scores >= self.odd_from

    @property
    def ordinary(self) -> pa.Table:
        """The reference's sample, or else the data's rows that are not odd."""
        return self.data.filter(~self.is_odd) if self.reference is None else self.reference


def log_clock(table: Table, model: OutlierModel, time: str | None) -> str | None:
    """The time column of a table whose rows are events: one with addresses or templates."""
    if not any(c.kind == "ip" or c.name == TEMPLATE or c.templates for c in model.encoder.columns):
        return None
    clocks = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    return time if time in clocks else next(iter(clocks), None)


def search_leads(samples: Samples, model: OutlierModel, clock: str | None, *, is_private: bool) -> list[Lead]:
    """The slices that gather odd rows, and those that differ from the reference though no row in them is odd.

    A log has its ``clock``. It is searched for sources in excess too, and if it has no reference, for bursts.
    """
    ordinary, is_odd = samples.ordinary, samples.is_odd
    if not (len(ordinary) and len(samples.data)):
        return []
    kinds = {column.name: column.kind for column in model.encoder.columns}
    kept = {
        f.name: "text" for f in samples.data.schema if f.name not in kinds and is_text(plain_type(f.type))
    }
    templates = {column.name: column.templates for column in model.encoder.columns if column.templates}
    pair = Pair.of(
        ordinary, samples.data, kinds, weights=samples.stands_for / samples.stands_for.max(), odd=is_odd,
        describing=kept | ({clock: "time"} if clock else {}), templates=templates, private=is_private,
    )  # fmt: skip
    inquiry, odd = Inquiry(pair), _odd_rows(samples, ordinary, model)
    if clock:
        # A short reference had less chance to show what one source may do.
        scale = max(samples.reference_rows / len(ordinary), odd.stands_for[0])
        counts_as = np.where(pair.is_current, odd.stands_for, scale)
        add_sources(inquiry, counts_as, _MOST_SOURCES, has_reference=samples.reference is not None)
    add_stray_times(inquiry, odd)
    add_odd(inquiry, odd, MOST_FINDINGS)
    if len(ordinary) >= samples.reference_rows:
        add_far_values(inquiry, odd, has_reference=samples.reference is not None)
    if samples.reference is not None:
        known = len(inquiry.accounts)
        inquiry.add_changes(max(MOST_FINDINGS, known + 2))
        changes = inquiry.accounts[known:]
        inquiry.accounts[known:] = [
            each for each in changes if each.place is not None or not is_one_visit(pair, each)
        ]
    elif clock and not is_private:
        add_bursts(inquiry, clock, odd.stands_for, _MOST_BURSTS)
    leads = [replace(account.lead, gravity=_gravity(account, odd, samples)) for account in inquiry.accounts]
    return sorted(leads, key=lambda lead: (not lead.is_alarm, -lead.gravity))[:MOST_FINDINGS]


def _odd_rows(samples: Samples, ordinary: pa.Table, model: OutlierModel) -> OddRows:
    def blame(rows: Integers) -> list[list[str]]:
        departures = Departures.of(model.measures, samples.data.take(rows - len(ordinary)))
        return [[model.encoder.names[j] for j in chosen] for chosen in Reasons(departures, ordinary).leading]

    scores = np.append(np.full(len(ordinary), -np.inf), samples.scores)
    predicts = np.full(len(ordinary), samples.stands_for.sum() / len(ordinary))
    stands_for = np.append(predicts, samples.stands_for)
    return OddRows(scores >= samples.odd_from, scores >= samples.extreme_from, scores, stands_for, blame)


def _gravity(account: Account, odd: OddRows, samples: Samples) -> float:
    """The evidence of the slice's count, and that of its odd rows' scores."""
    if not (rows := account.rows & odd.is_odd).any():
        return account.lead.gravity
    # A few very strange rows matter more than many that barely pass.
    excess = np.average(odd.scores[rows], weights=odd.stands_for[rows]) - np.median(samples.scores)
    return account.lead.gravity + float(excess**2 * np.log2(1 + odd.stands_for[rows].sum()))
