"""Numbers and times far outside their column's range, however few.

Scores grow ever more slowly, so such a value need not make its row stand out among the scores.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dredist.findings.candidate import Candidate, Inputs
from dredist.findings.describing import describe
from dredist.findings.grid import Bins
from dredist.findings.noise import tail_evidence
from dredist.findings.pair import Pair
from dredist.findings.slices import Range, Slice
from dredist.findings.wording import instant, roundest
from dredist.types import Floats

_RANGES, _FEWEST_VALUES, _MOST_COLUMNS = 4, 20, 6
_SET_ASIDE = 0.03
"""Of a table that is its own reference."""
_LISTED_FROM = np.log(1 / 0.02)
_YEAR = 365.25 * 86_400
_FOUR_DIGITS = (-900 * _YEAR, 8000 * _YEAR)


def far_values(inputs: Inputs) -> Iterator[Candidate]:
    if (pair := inputs.pair) is None or (scored := inputs.scored) is None:
        return
    axes = {
        k: a for k, a in enumerate(pair.grid.axes) if isinstance(a, Bins) and a.kind in ("number", "time")
    }
    found = []
    for index, sign in ((index, sign) for index in axes for sign in (1, -1)):
        axis = axes[index]
        values = sign * axis.numbers.astype(np.float64)
        is_known = np.isfinite(values)
        usual = np.sort(values[is_known & (pair.is_current if axis.kind == "time" else ~pair.is_current)])
        if axis.kind == "time" or not inputs.has_reference:
            usual = usual[: len(usual) - int(_SET_ASIDE * len(usual))]
        if len(np.unique(usual)) < _FEWEST_VALUES:
            continue
        limit = usual[-1] + (
            2 * _YEAR + np.ptp(_core(usual)) if axis.kind == "time" else _RANGES * np.ptp(usual)
        )
        if not (far := pair.is_current & is_known & (values > limit)).any():
            continue
        # The data's other values are peers too: a tail that is long in both tables is no news.
        middle, peers = (
            np.median(usual),
            np.unique(values[is_known & (pair.is_current | inputs.has_reference)]),
        )
        draws = (
            2
            * len(axes)
            * scored.histogram.sum()
            / np.count_nonzero(is_known & (pair.is_current | inputs.has_reference))
        )
        highest = np.unique(values[far])[::-1]
        # Far values would hide each other, so the highest few are tried together, and then all of them.
        evidence = max(
            tail_evidence(highest[k] - middle, peers[peers < highest[k]] - middle, draws)
            - np.log(k + 1)
            + _together(inputs, k)
            for k in {*range(min(len(highest), 20)), len(highest) - 1}
        )
        found.append(
            (evidence, index, sign, roundest(*sorted([sign * limit, sign * values[far].min()])), usual)
        )
    for evidence, index, sign, limit, usual in sorted(found, key=lambda each: -each[0])[:_MOST_COLUMNS]:
        if axes[index].kind == "time":
            candidate = _of_times(axes[index].column, sign, limit, _core(sign * usual))
        else:
            candidate = _of_numbers(pair, index, (limit, np.inf) if sign > 0 else (-np.inf, limit))
        is_listed = bool(evidence >= _LISTED_FROM)
        yield replace(
            candidate, evidence=evidence, gravity=2 * evidence, price=None, is_listed=is_listed,
            is_extreme=is_listed and inputs.has_reference,
        )  # fmt: skip


def _together(inputs: Inputs, others: int) -> float:
    """That so many more of the farthest values are the data's too."""
    assert inputs.pair and inputs.scored
    if inputs.is_clumped or not inputs.has_reference:
        return 0.0
    odds = np.count_nonzero(~inputs.pair.is_current) / inputs.scored.histogram.sum()
    return float(others / inputs.pair.copies[1] * np.log1p(odds))


def _core(values: Floats) -> Floats:
    return np.quantile(values, [_SET_ASIDE, 1 - _SET_ASIDE]).clip(*_FOUR_DIGITS)


def _of_numbers(pair: Pair, index: int, ends: tuple[float, float]) -> Candidate:
    grid, cut = pair.grid.with_range(index, *ends)
    return describe(replace(pair, grid=grid), (cut,), cut).candidate


def _of_times(column: str, sign: int, limit: float, usual: Floats) -> Candidate:
    year = instant(np.clip(limit - sign * _YEAR * (sign < 0), *_FOUR_DIGITS))[:4]
    term = Range(column, f"{year}-01-01") if sign > 0 else Range(column, None, f"{year}-01-01")
    when = f"in {year} or later" if sign > 0 else f"before {year}"
    days = " to ".join(dict.fromkeys(instant(each)[:10] for each in usual))
    claim = f"{column} is {when}, usually {days}"
    return Candidate("higher" if sign > 0 else "lower", column, Slice((term,)), claim=claim)
