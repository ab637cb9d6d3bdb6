"""A finding's chart holds the numbers that pandas gives for its rows."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.cli.app import main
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


def test_every_next_step_of_a_log_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), calls(0)
    lines = [f"{time:%FT%TZ} INFO served for 10.0.0.{rng.integers(200)}" for time in rows.time]
    lines[1500:1500] = [f"{rows.time[1500]:%FT%TZ} ERROR login failed for 10.9.9.9"] * 200
    lines.insert(2500, f"{rows.time[2300]:%FT%TZ} INFO served for 10.9.9.9")
    Path("web.log").write_text("\n".join(lines))
    result = dredist.outliers("web.log", out="it's out")
    printed = []
    for step in cards_of(render.overview(result), "it's out")[0].steps.values():
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(step)[1:])
        printed.append(capsys.readouterr().out)
    own, around, followed, _ = printed
    assert "served" not in own and "web.log:1500- " in around and "web.log:2501: " in followed
    assert not dredist.outliers("web.log", ignore="known.toml").alert
