"""Leads for an outlier job, from the rows that its passes brought back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dredist.detector.model import OutlierModel
from dredist.findings.leads import Lead
from dredist.findings.odd import OddRows, add_odd
from dredist.findings.pair import Pair
from dredist.findings.telling import Account
from dredist.findings.two_sample import MOST_FINDINGS, Inquiry
from dredist.jobs.outliers.blame import Departures
from dredist.jobs.outliers.reasons import Reasons
from dredist.tables.schema import is_text, plain_type
from dredist.types import Floats, Integers, Mask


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

    @property
    def is_odd(self) -> Mask:
        return self.scores >= self.odd_from

    @property
    def ordinary(self) -> pa.Table:
        """The reference's sample, or else the data's rows that are not odd."""
        return self.data.filter(~self.is_odd) if self.reference is None else self.reference


def search_leads(samples: Samples, model: OutlierModel, *, is_private: bool) -> list[Lead]:
    """The slices that gather odd rows, and those that differ from the reference though no row in them is odd."""
    ordinary, is_odd = samples.ordinary, samples.is_odd
    if not (len(ordinary) and len(samples.data)) or (samples.reference is None and not is_odd.any()):
        return []
    kinds = {column.name: column.kind for column in model.encoder.columns}
    kept = {
        f.name: "text" for f in samples.data.schema if f.name not in kinds and is_text(plain_type(f.type))
    }
    pair = Pair.of(
        ordinary, samples.data, kinds, weights=samples.stands_for / samples.stands_for.max(), odd=is_odd,
        describing=kept, private=is_private,
    )  # fmt: skip
    inquiry, odd = Inquiry(pair), _odd_rows(samples, ordinary, model)
    add_odd(inquiry, odd, MOST_FINDINGS)
    if samples.reference is not None:
        inquiry.add_changes(max(MOST_FINDINGS, len(inquiry.accounts) + 2))
    leads = [replace(account.lead, gravity=_gravity(account, odd, samples)) for account in inquiry.accounts]
    return sorted(leads, key=lambda lead: -lead.gravity)[:MOST_FINDINGS]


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
    rows = account.rows & odd.is_odd
    return account.lead.gravity + float((odd.scores[rows] - np.median(samples.scores)) @ odd.stands_for[rows])
