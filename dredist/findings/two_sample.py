"""What changed between two samples: a few slices that do not overlap, each tested."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dredist.findings.beam import Cuts, Found
from dredist.findings.leads import Lead
from dredist.findings.pair import Pair, slice_evidence
from dredist.findings.sharpening import sharpened
from dredist.findings.telling import Account, tell
from dredist.tables.templates.frozen import Templates

MOST_FINDINGS = 6
# Evidence of x has a p-value below exp(-x). Each of the two tests gets 0.002.
_SURE = np.log(1 / 0.002)
_OVERLAP = 0.02


def search_changes(
    reference: pa.Table,
    current: pa.Table,
    kinds: Mapping[str, str],
    *,
    most: int = MOST_FINDINGS,
    templates: Mapping[str, Templates] | None = None,
    private: bool = False,
) -> list[Lead]:
    """Leads from two uniform samples, gravest first. Of two samples of one table, at most 0.4% give any.

    ``kinds`` has the columns to search, each with its encoding's kind, and ``templates`` those of free text.
    With ``private``, no value is named unless it is common in the reference.
    """
    inquiry = Inquiry(Pair.of(reference, current, kinds, templates=templates, private=private))
    inquiry.add_changes(most)
    return [account.lead for account in inquiry.accounts]


@dataclass(eq=False)
class Inquiry:
    """The accounts so far, and the rows that they leave unexplained."""

    pair: Pair
    accounts: list[Account] = field(default_factory=list)

    def add_changes(self, most: int) -> None:
        for _ in range(2 * most):
            if len(self.accounts) >= most or (cuts := _tested_slice(self.pair)) is None:
                return
            grid, cuts = sharpened(self.pair.count_search(), cuts)
            self.pair = replace(self.pair, grid=grid)
            self.add(tell(self.pair, cuts))

    def add(self, account: Account) -> None:
        """Keep it unless it echoes an earlier one, and take out what it explains."""
        pair, own = self.pair, account.rows & self._side(account)
        overlaps = [(np.mean(each.rows[own]) if own.any() else 0.0, each) for each in self.accounts]
        is_wide = self._is_wide(account)
        excluding = tuple(
            each.region
            for share, each in overlaps
            if share > _OVERLAP and not (pair.live & each.rows).any() and not is_wide
        )
        # A fault of a whole column is no reason to pass over the faults of others.
        is_echo = any(
            share > 0.5 and (pair.live & each.rows).any() and np.mean(each.rows[pair.is_current]) < 0.5
            for share, each in overlaps
        )
        if not is_echo:
            lead = replace(account.lead, slice=replace(account.lead.slice, excluding=excluding))
            self.accounts.append(replace(account, lead=lead))
        self.pair = pair.without_axis(account.axis) if is_wide else self._without(account)

    def _side(self, account: Account) -> np.ndarray:
        now, before = self.pair.shares(account.rows)
        return self.pair.is_current if now >= before / 2 else ~self.pair.is_current

    def _is_wide(self, account: Account) -> bool:
        """Taking out rows by a column that is wrong everywhere would bias all the other columns."""
        return bool(self.pair.shares(account.explained).max() > (0.9 if account.place is None else 0.6))

    def _without(self, account: Account) -> Pair:
        rest = self.pair.within(~account.explained)
        if (place := account.place) is None or place.all():
            return rest
        # The spoilt rows are gone from their place, which must not now seem to have shrunk.
        (now, before), earlier = rest.shares(place), self.pair.shares(place)
        if not now < before < 1 or earlier[0] < earlier[1] / 1.2:
            return rest
        odds = now / (1 - now) * (1 - before) / before
        return replace(rest, weights=np.where(place & ~rest.is_current, odds, 1) * rest.weights)


def _tested_slice(pair: Pair) -> Cuts | None:
    """The best slice, if it passes a Bonferroni bound over all slices, or one from half the rows passes on the rest."""
    found = pair.best_slices()
    if not found or found[0].score <= 0:
        return None
    if found[0].score > _SURE:
        return _preferred(pair, found).cuts
    for chosen in pair.within(pair.halves).best_slices()[:1]:
        others = pair.within(~pair.halves)
        inside = pair.grid.mask(chosen.cuts)
        leans = [np.subtract(*half.shares(inside)) for half in (pair.within(pair.halves), others)]
        if (
            leans[0] * leans[1] > 0
            and slice_evidence(others.sides.sum(axis=1), others.sides @ inside) > _SURE
        ):
            return pair.count_search().polished(pair.count_search().evaluate(chosen.cuts)).cuts
    return None


def _preferred(pair: Pair, found: list[Found]) -> Found:
    """A log's template says more than the level or the program that goes with it."""
    for each in found:
        if each.score < 0.75 * found[0].score:
            break
        if len(each.cuts) == 1 and pair.grid.axes[each.cuts[0].axis].holds_templates:
            return each
    return found[0]
