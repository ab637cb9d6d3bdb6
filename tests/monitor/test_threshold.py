import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dredist.monitor.names import Range, date_in, order
from dredist.monitor.threshold import FLOOR, WARM_UP, Threshold


def limits(roots, dated=False):
    learnt, found = Threshold(), []
    for number, root in enumerate(roots):
        slot = (number, "") if dated else None
        found.append((limit := learnt.next(slot)) and limit.at(0.005))
        learnt.add(root**2, slot, at_most=found[-1] or 1)
    return np.array(found, dtype=float)


def test_ordinary_effects_seldom_pass_the_limit():
    roots = np.random.default_rng(0).normal(0.3, 0.03, 4000)
    found = limits(roots)
    assert np.isnan(found).sum() == WARM_UP
    assert 0.002 < np.mean(roots**2 > found) < 0.02
    assert np.nanmedian(found) == pytest.approx((0.3 + 2.576 * 0.03) ** 2, rel=0.03)


def test_past_incidents_do_not_hide_the_next():
    roots = np.random.default_rng(0).normal(0.2, 0.02, 200)
    roots[10::10] = 0.9
    assert limits(roots)[30:].max() < 0.35**2


@pytest.mark.parametrize("odd_days", [1, 2, 3])
def test_odd_weekdays_neither_alert_nor_hide_the_others(odd_days):
    odd = np.arange(300) % 7 < odd_days
    roots = np.random.default_rng(0).normal(0.15, 0.01, 300) + 0.3 * odd
    found = limits(roots, dated=True)
    assert np.mean(roots**2 > found) < 0.02
    assert found[21:][~odd[21:]].max() < 0.25**2


@given(st.lists(st.floats(0, 1), min_size=WARM_UP + 1, max_size=40), st.booleans())
def test_the_limit_is_an_effect(roots, dated):
    assert all(FLOOR <= limit <= 1 for limit in limits(roots, dated)[WARM_UP:])


@given(st.lists(st.dates(), min_size=3, max_size=8))
def test_names_order_and_ranges_as_dates_do(dates):
    first, last = sorted(dates[:2])
    names = [f"{d.year:04}-{d.month}-{d.day}" for d in dates]
    assert [date_in(name) for name in sorted(names, key=order)] == sorted(dates)
    assert [name in Range.parse(f"{first}..{last}") for name in names] == [first <= d <= last for d in dates]
    month = Range.parse(first.isoformat()[:7])
    assert [name in month for name in names] == [d.replace(day=1) == first.replace(day=1) for d in dates]
