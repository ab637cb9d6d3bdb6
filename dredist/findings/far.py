"""Numbers far outside their column's range.

Scores grow ever more slowly, so where some reference rows score high, such a number may not make its row extreme.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dredist.findings.grid import Bins
from dredist.findings.odd import OddRows
from dredist.findings.telling import tell
from dredist.findings.two_sample import MOST_FINDINGS, Inquiry
from dredist.findings.wording import roundest
from dredist.types import Floats, Mask

_RANGES = 4
_TOP, _FEWEST_ROWS = 20, 200
_FALSE_ALARM = 0.02
_SET_ASIDE_ALONE = 0.03


def add_far_values(inquiry: Inquiry, odd: OddRows, *, has_reference: bool) -> None:
    """With a reference, which must be whole in the pair, they are alarms. Without one, they may be a rare mode."""
    pair = inquiry.pair
    axes = {
        k: axis for k in pair.axes if isinstance(axis := pair.grid.axes[k], Bins) and axis.kind == "number"
    }
    chances = 2 * len(axes) * odd.stands_for[pair.is_current].sum() / _FALSE_ALARM
    found = []
    for index, sign in ((index, sign) for index in axes for sign in (1, -1)):
        values = sign * axes[index].numbers.astype(np.float64)
        usual = np.sort(values[~pair.is_current & np.isfinite(values)])
        usual = usual if has_reference else usual[: len(usual) - int(_SET_ASIDE_ALONE * len(usual))]
        limit = _limit(usual, chances)
        if (rows := pair.is_current & np.isfinite(values) & (values > limit)).any():
            gap = sorted(sign * end for end in (limit, float(values[rows].min())))
            found.append((index, sign, roundest(*gap), rows))
    is_far = np.any([odd.is_extreme, *(rows for *_, rows in found)], axis=0)
    for index, sign, limit, rows in sorted(found, key=lambda each: -each[3].sum()):
        if (rows & inquiry.pair.live).any() and len(inquiry.accounts) < MOST_FINDINGS:
            _add(inquiry, index, (limit, np.inf) if sign > 0 else (-np.inf, limit))
    for place, account in enumerate(inquiry.accounts if has_reference else ()):
        if _is_alarm(account.rows & pair.is_current, is_far, odd.is_extreme):
            inquiry.accounts[place] = replace(account, lead=replace(account.lead, is_alarm=True))


def _limit(ordered: Floats, chances: float) -> float:
    """Several ranges above the highest value, and beyond what a power-law tail gives in so many draws (Hill)."""
    if len(ordered) < _FEWEST_ROWS or (top := ordered[-_TOP - 1 :] - (middle := np.median(ordered)))[0] <= 0:
        return np.inf
    with np.errstate(over="ignore"):
        # Two standard errors heavier than it looks.
        heaviness = np.log(top[1:] / top[0]).mean() * (1 + 2 / np.sqrt(_TOP))
        by_tail = middle + top[0] * (chances * _TOP / len(ordered)) ** heaviness
        return float(max(by_tail, ordered[-1] + _RANGES * np.ptp(ordered)))


def _add(inquiry: Inquiry, index: int, ends: tuple[float, float]) -> None:
    grid, cut = inquiry.pair.grid.with_range(index, *ends)
    inquiry.pair = replace(inquiry.pair, grid=grid)
    inquiry.add(tell(inquiry.pair, (cut,), cut))


def _is_alarm(rows: Mask, is_far: Mask, is_extreme: Mask) -> bool:
    return bool((rows & is_far & ~is_extreme).any() and is_far[rows].mean() >= 0.9)
