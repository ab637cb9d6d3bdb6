"""Sources in a log that did far more of one thing than any source in the reference.

One failed login or one 404 is ordinary, so no score for single rows can tell a scan from a mistake.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dredist.findings.companions import companions
from dredist.findings.grid import Cut, Levels
from dredist.findings.leads import Companion, Lead
from dredist.findings.pair import Pair
from dredist.findings.slices import Like, OneOf
from dredist.findings.telling import Account
from dredist.findings.two_sample import Inquiry
from dredist.findings.wording import amount, template_of, terms_in_words, trait_in_words
from dredist.types import Floats, Integers

_KIND = "excess"
_TIMES, _FEWEST_ROWS = 3, 4
_FEWEST_PEERS = 2
_TIMES_ALONE = 20
"""With no reference some source is always ahead of the rest, so only one that is this far ahead is an alarm."""
_FEW_VALUES, _FEW_SOURCES = 20, 3


@dataclass(frozen=True)
class _Excess:
    source: Cut
    trait: Cut
    rows: float
    most_of_others: float

    @property
    def times(self) -> float:
        return self.rows / max(self.most_of_others, 1)

    @property
    def gravity(self) -> float:
        return self.rows * float(np.log(self.times))


def add_sources(inquiry: Inquiry, stands_for: Floats, most: int, *, has_reference: bool) -> None:
    """``stands_for`` is how many rows each of the pair's counts as. With no reference, sources judge each other."""
    pair = inquiry.pair
    if pair.source is None or pair.is_private:
        return
    found = sorted(_excesses(pair, pair.source, stands_for, has_reference), key=lambda each: -each.gravity)
    by_source: dict[Cut, _Excess] = {}
    for each in found:
        by_source.setdefault(each.source, each)
    for each in list(by_source.values())[:most]:
        inquiry.add(_account(inquiry.pair, each, has_reference or each.times >= _TIMES_ALONE))


def _excesses(pair: Pair, source: int, stands_for: Floats, has_reference: bool) -> Iterator[_Excess]:
    sources, variety = pair.grid.axes[source], _variety(pair)
    assert isinstance(sources, Levels)
    is_named = np.array([*(value is not None for value in sources.values), False])[sources.codes]
    # Of several columns with pages, the first is taken for what was asked; a referrer is nobody's doing.
    later_pages = [index for index in pair.axes if pair.grid.axes[index].kind == "page"][1:]
    for index in pair.axes:
        axis = pair.grid.axes[index]
        if not (isinstance(axis, Levels) and axis.is_trait) or index in later_pages:
            continue
        cells = axis.codes.astype(np.int64) * sources.size + sources.codes
        rows, peers = (
            _distinct(cells, variety, np.flatnonzero(is_named & side), stands_for)
            for side in (pair.is_current, ~pair.is_current)
        )
        judges = peers if has_reference else rows
        traits = judges[0] // sources.size
        # Where new values keep coming, as user names do, a rare one is judged by all the rare ones.
        is_open = axis.kind == "category" and not axis.holds_templates and axis.size > _FEW_VALUES
        is_rare = is_open & (np.bincount(traits, minlength=axis.size) <= _FEW_SOURCES)
        for cell, count in zip(*(part[rows[2] >= _FEWEST_ROWS] for part in rows[:2]), strict=True):
            trait, own = divmod(int(cell), sources.size)
            is_alike = is_rare[traits] if is_rare[trait] else traits == trait
            others = judges[1][is_alike & (has_reference | (judges[0] % sources.size != own))]
            # What a sample of the reference lacks, the reference may hold.
            most = float(others.max(initial=stands_for[0]))
            is_judged = has_reference or len(others) >= _FEWEST_PEERS
            if (
                is_judged
                and count > _TIMES * most
                and trait < axis.size - 1
                and axis.values[trait] is not None
            ):
                yield _Excess(Cut(source, (own,)), Cut(index, (trait,)), count, most)


def _variety(pair: Pair) -> Integers:
    """A key for each row's texts, so that one request made again and again counts once."""
    texts = [axis for axis in pair.grid.axes if axis.kind == "text" and isinstance(axis, Levels)]
    keys = np.zeros(pair.grid.rows, np.int64) if texts else np.arange(pair.grid.rows)
    for axis in texts:
        keys = np.unique(keys * pair.grid.rows + axis.places, return_inverse=True)[1]
    return keys


def _distinct(
    cells: Integers, variety: Integers, rows: Integers, stands_for: Floats
) -> tuple[Integers, Floats, Integers]:
    """The cells that these rows fill, and the distinct rows of each: in the table, and in the sample."""
    rows = rows[np.unique(cells[rows] * len(cells) + variety[rows], return_index=True)[1]]
    filled, places = np.unique(cells[rows], return_inverse=True)
    return filled, np.bincount(places, stands_for[rows]).astype(float), np.bincount(places)


def _account(pair: Pair, excess: _Excess, is_alarm: bool) -> Account:
    grid = pair.grid
    own, trait = grid.mask([excess.source]) & pair.is_current, grid.axes[excess.trait.axis].term(excess.trait)
    assert isinstance(trait, OneOf | Like)
    # A source that mostly does ordinary things is not wholly to blame, unless it is new.
    is_known = (grid.mask([excess.source]) & ~pair.is_current).any()
    is_whole = not is_known or grid.mask([excess.trait])[own].mean() >= 0.2
    cuts = [excess.source] if is_whole else [excess.source, excess.trait]
    inside, rows = grid.slice(cuts), grid.mask(cuts)
    shared = companions(pair, rows, inside.columns)
    column = inside.columns[0]
    lead = Lead(
        inside, column, excess.gravity, _KIND,
        f"{terms_in_words(*inside.terms)} is far more active than others",
        before=f"no {column} had over {amount(np.ceil(excess.most_of_others))} distinct rows {trait_in_words(trait)}",
        after=amount(excess.rows),
        companions=tuple(dict.fromkeys([*([Companion(trait)] if is_whole else []), *shared]))[:3],
        is_alarm=is_alarm,
    )  # fmt: skip
    return Account(lead, rows, rows, inside, excess.source.axis)


def is_one_visit(pair: Pair, account: Account) -> bool:
    """Sources come and go. Rows of one that is no busier than others have been are no news, however many."""
    if pair.source is None or template_of(account.lead.slice.terms[0]):
        return False
    axis, side = pair.grid.axes[pair.source], pair.sides[int(np.subtract(*pair.shares(account.rows)) < 0)]
    assert isinstance(axis, Levels)
    is_named = np.array([*(value is not None for value in axis.values), False])
    own, usual = (np.bincount(axis.codes, each, axis.size) for each in (side * account.rows, pair.sides[1]))
    busiest = (own * is_named).max()
    is_open = np.count_nonzero(usual) > _FEW_VALUES
    return bool(is_open and busiest >= 0.7 * own.sum() and busiest <= (usual * is_named).max())
