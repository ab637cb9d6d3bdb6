import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dredist.findings.finding import Chart
from dredist.report import axes, render
from dredist.report.charts import Line
from dredist.report.text import figures
from tests.report import made


@given(st.lists(st.floats(-1e290, 1e290) | st.sampled_from([np.nan, np.inf]), max_size=5))
def test_levels_are_few_distinct_and_enclose_the_values(values):
    levels = axes.levels(values := np.array(values))
    known, slack = values[np.isfinite(values)], 1e-9 * np.abs(levels).max()
    assert 2 <= len(levels) == len(set(axes.spell(levels))) <= 6
    assert (levels[0] - slack <= known).all() and (known <= levels[-1] + slack).all()


@given(st.integers(-(10**9), 4 * 10**9), st.floats(0.5, 9.7))
def test_times_are_few_and_named_as_pandas_names_them(start, power):
    ticks = axes.times(start, end := start + 10**power)
    assert 1 <= len(ticks) <= 6
    for seconds, label in ticks:
        at = pd.Timestamp(seconds, unit="s")
        assert start <= seconds <= end
        assert label in (f"{at:%H:%M:%S}", f"{at:%H:%M}", f"{at.day} {at:%b}", f"{at:%b}", f"{at:%Y}")


def test_a_value_just_past_its_band_is_not_rounded_into_it():
    assert figures(np.array([12.5004, 12.5, 1234.4, np.nan])) == ["12.5004", "12.5", "1,234.4", ""]
    assert figures(np.array([0.18, 0.0043]), is_share=True) == ["18%", "0.43%"]


def test_a_long_series_keeps_its_extremes_in_a_small_page():
    values = np.random.default_rng(0).normal(size=200_000)
    values[[777, 150_001]] = 50, -50
    chart = Chart(
        "ms", tuple(made.MIDNIGHT + np.arange(len(values))), tuple(values), marked=tuple(range(9, 99_999, 2))
    )
    assert {777, 150_001} <= set(Line(chart).drawn)
    assert len(render.page(made.result_with([made.finding("a", chart=chart)]))) < 100_000


def test_many_findings_keep_the_page_small():
    findings = [made.spike(str(k), k % 144, 300) for k in range(300)]
    assert len(render.page(made.result_with(findings, [made.log_rows(made.LINES)] * 300), "out")) < 1e6


@pytest.mark.parametrize("x", [(made.MIDNIGHT,), ("a",), made.PERIODS[:3], tuple(map(str, range(30)))])
@pytest.mark.parametrize("value", [0.0, -2.5, np.nan, np.inf])
def test_a_flat_or_empty_chart_is_drawn_with_finite_numbers(x, value):
    chart = Chart("ms", x, (value,) * len(x), low=(-np.inf,) * len(x), high=(value,) * len(x), marked=(0,))
    page = render.page(made.result_with([made.finding("a", chart=chart)]))
    assert not re.search(r"\b(nan|inf)\b", page)


def test_a_band_of_counts_is_given_by_the_whole_numbers_in_it():
    chart = Chart("rows", ("a",), (719,), (957.2,), (728.4,), (1261.6,))
    assert Line(chart).words(0) == ("719", "957", "729 to 1,261")


def test_the_furthest_point_is_spelled_out_beside_its_band():
    words = " ".join(re.sub("<.*?>", "", render.page(made.log_result())).split())
    assert "2026-03-11 10:00 UTC: 300, expected 10; no alert within 4 to 16" in words
