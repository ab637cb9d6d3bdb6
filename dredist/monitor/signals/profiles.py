"""One column's distribution on the normal snapshots and on the one that is judged, side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from dredist.findings.finding import Chart
from dredist.monitor.signals.plan import FIRST_BIN, MISSING
from dredist.monitor.signals.window import Window

_CATEGORIES = 10
_TITLES = {"length": "the length of {}", "items": "the items in {}", "norm": "the norm of {}"}


def profile(window: Window, name: str, segments: list[int]) -> Chart | None:
    place, normal = window.plan.positions.get(name), window.normal(name)[-28:]
    segments = [k for k in segments if k < len(window.plan.segments)]
    segments = [0] if 0 in segments else segments
    sizes = window.sizes[:, segments]
    rows = [sizes[each][sizes[each] > 0].sum() for each in (normal, [-1])]
    if place is None or not all(rows):
        return None
    column, counts = window.plan.columns[place], window.stacked("counts")[:, segments, place].sum(axis=1)
    cuts = _rounded(column.cuts)
    if column.view == "category":
        labels = ["missing", "other", *column.categories]
    elif cuts:
        bins = [f"up to {cuts[0]}", *(f"{a} to {b}" for a, b in pairwise(cuts)), f"over {cuts[-1]}"]
        labels = ["missing", "invalid", *bins]
    else:
        labels = ["missing", "invalid", "present"]
    before, after = counts[normal].sum(axis=0) / rows[0], counts[-1] / rows[1]
    shares = list(zip(labels, before.tolist(), after.tolist(), strict=False))
    if column.view == "category" and segments == [0]:
        usual = sum((Counter(window.tallies[k].values.get(name, {})) for k in normal), Counter())
        now = Counter(window.now.values.get(name, {}))
        named = [(value, usual[value] / rows[0], now[value] / rows[1]) for value in usual | now]
        shares = [*sorted(named, key=lambda each: -abs(each[1] - each[2]))[:_CATEGORIES], shares[MISSING]]
    else:
        shares = [*shares[FIRST_BIN:], *shares[:FIRST_BIN]]
    names, usual_shares, observed = zip(*(each for each in shares if any(each[1:])), strict=True)
    return Chart(
        f"share of rows, by {_TITLES.get(column.view, '{}').format(name)}", names, observed, usual_shares
    )


def _rounded(cuts: Sequence[float]) -> list[str]:
    """To three significant digits, or as many as tell them apart."""
    tries = ([f"{float(f'{cut:.{digits}g}'):,.15g}" for cut in cuts] for digits in range(3, 18))
    return next((texts for texts in tries if len(set(texts)) == len(texts)), list(map(repr, cuts)))
