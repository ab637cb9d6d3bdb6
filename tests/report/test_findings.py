"""A finding's chart holds the numbers that pandas gives for its rows."""

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.report import render
from dredist.report.cards import cards_of


def calls(seed, rows=3000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2026-03-11", tz="UTC") + pd.to_timedelta(np.arange(rows) * 20, unit="s"),
            "host": rng.choice(list("abcde"), rows),
            "ms": rng.uniform(20, 90, rows),
        }
    )


def slowed(rows):
    return rows.assign(ms=rows.ms * np.where(rows.host == "b", 10, 1))


def first_chart(result):
    return cards_of(render.overview(result))[0].pictures[0].chart


def test_a_number_that_moved_is_drawn_within_its_place():
    before, after = calls(0).drop(columns="time"), slowed(calls(1)).drop(columns="time")
    chart = first_chart(dredist.shift(before, after))
    for drawn, rows in ((chart.observed, after), (chart.expected, before)):
        assert drawn == pytest.approx(rows.ms[rows.host == "b"].quantile([0.05, 0.5, 0.95]), rel=0.02)


def test_an_explained_mean_is_drawn_beside_the_whole_and_over_a_timeline():
    before, after = calls(0), slowed(calls(1))
    chart = first_chart(result := dredist.explain(before, after, metric="ms"))
    for drawn, rows in ((chart.observed, after), (chart.expected, before)):
        assert drawn == pytest.approx([rows.ms[rows.host == "b"].mean(), rows.ms.mean()])
    timeline = result._findings.timeline
    periods = after.resample(f"{timeline.x[1] - timeline.x[0]:.0f}s", on="time").size()
    assert timeline.x[0] == periods.index[0].timestamp() and list(timeline.observed) == periods.tolist()


def test_an_entity_is_drawn_beside_the_usual_and_has_a_span():
    rows = calls(0).drop(columns="ms").assign(user=[f"u{k % 300}" for k in range(3000)])
    rows.loc[1000:1199, "user"] = "eve"
    chart = first_chart(result := dredist.outliers(rows, entity="user"))
    assert chart.observed[0] > 5 * chart.observed[1] > 0
    assert result.findings.loc[0, ["start", "end"]].tolist() == rows.time[[1000, 1199]].tolist()
    assert sum(result._findings.timeline.observed) == len(rows)
