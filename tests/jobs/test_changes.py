import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.cli.app import main

STEP = np.random.default_rng(0).normal(size=120) + 5 * (np.arange(120) >= 70)
DAYS = pd.date_range("2024-01-01", periods=120)


def events(change=0.0, zone=None):
    """Sixty days that all differ a little, with weekends and one wild day. ``b`` moves on 10 February."""
    rng = np.random.default_rng(0)
    when = rng.uniform(0, 60, 18_000)
    day = when.astype(int)
    usual = 0.1 * rng.normal(size=60)[day] + (day % 7 > 4) + 3 * (day == 20)
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2024-01-01", tz=zone) + pd.to_timedelta(when, "D"),
            "a": rng.normal(size=len(day)) + usual,
            "b": rng.normal(size=len(day)) + change * (day >= 40),
            "c": rng.choice(list("xyz"), len(day)),
        }
    )


@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, lambda x: da.from_array(x, 50)])
def test_positions_for_any_kind_of_series(wrap):
    assert dredist.changes(wrap(STEP)).change_points == [70]


def test_positions_count_the_missing_rows():
    x = STEP.copy()
    x[[3, 4, 20]] = np.nan, np.inf, np.nan
    result = dredist.changes(x)
    assert result.change_points == [70]
    assert "Skipped 3" in result.summary()["notes"][0]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (DAYS, DAYS[70]),
        (DAYS.strftime("%Y-%m-%d"), DAYS[70]),
        (DAYS.tz_localize("Asia/Tokyo"), DAYS[70].tz_localize("Asia/Tokyo")),
        (np.arange(1900, 2020), 1970),
    ],
)
def test_times_order_the_rows(times, expected):
    frame = pd.DataFrame({"t": times, "flat": 1.0, "v": STEP, "note": "x", "row": range(120)})
    result = dredist.changes(frame.drop(columns="row").sample(frac=1, random_state=0), time="t")
    assert result.change_points == [expected]
    assert result.details["column"].tolist() == ["v"]
    assert set(dredist.changes(frame, time="t").summary()["left_out"]) == {"note", "row"}


@pytest.mark.parametrize("score", ["l2", "pearson"])
def test_events_by_day(score):
    result = dredist.changes(events(0.5), time="ts", every="1d", score=score)
    assert result.change_points == [pd.Timestamp("2024-02-10")]
    assert result.details["column"].tolist() == ["b"]
    assert dredist.changes(events(), time="ts", every="1d", score=score).change_points == []


def test_days_follow_the_columns_zone_and_gaps_are_reported():
    frame = events(1, "Asia/Tokyo")
    frame.loc[frame["ts"].dt.day_of_year == 10, "ts"] = pd.NaT
    result = dredist.changes(frame, time="ts", every=pd.Timedelta(days=1))
    assert result.change_points == [pd.Timestamp("2024-02-10", tz="Asia/Tokyo")]
    assert ["no time" in result.summary()["notes"][0], "1 period" in result.summary()["notes"][1]] == [
        True,
        True,
    ]


def test_a_column_that_starts_to_go_missing():
    frame = events()
    frame.loc[(frame["ts"] >= "2024-02-01") & (frame.index % 5 == 0), "c"] = None
    details = dredist.changes(frame, time="ts", every="1d").details
    assert details[["at", "column"]].to_numpy().tolist() == [[pd.Timestamp("2024-02-01"), "c"]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (STEP[:5], {}, "at least 8"),
        (STEP, {"score": "kl"}, "'l2' or 'pearson'"),
        (STEP, {"every": "1d"}, "needs `time`"),
        (events(), {"time": "tss"}, "Did you mean 'ts'"),
        (events(), {"time": "ts", "every": "soon"}, "`every` cannot be 'soon'"),
        (events(), {"time": "ts", "every": "1mo"}, "shorter `every`"),
        (events(), {"time": "c", "every": "1d"}, "`time` must"),
        (events(), {"time": "c"}, "`time` must"),
        (events(), {"columns": ["c"]}, "does not hold numbers"),
        (pd.DataFrame({"t": DAYS[:12].repeat(10), "v": STEP}), {"time": "t"}, "not one series"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(dredist.InputError, match=message):
        dredist.changes(data, **options)


def test_command_writes_a_report_and_alerts(tmp_path, capsys):
    pd.DataFrame({"day": DAYS, "<b>$x^$": STEP}).to_csv(tmp_path / "s.csv", index=False)
    out = tmp_path / "out"
    with pytest.raises(SystemExit, match="3"):
        main(["changes", str(tmp_path / "s.csv"), "--time", "day", "--out", str(out), "--fail-on-alert"])
    assert "changed once, at 2024-03-11" in capsys.readouterr().out
    summary = json.loads((out / "summary.json").read_text())
    assert [point[:10] for point in summary["change_points"]] == ["2024-03-11"]
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;$x^$" in page
    assert "<b>" not in page


def test_no_change_still_shows_itself():
    assert "No lasting change in 70 steps" in dredist.changes(STEP[:70])._repr_html_()


def test_time_may_name_a_pandas_index():
    times = pd.date_range("2024-01-01", periods=60, name="day")
    series = pd.Series(np.random.default_rng(0).normal(size=60) + 8 * (np.arange(60) >= 35), times)
    assert dredist.changes(series, time="day").change_points == [times[35]]


def test_text_times_with_an_offset_keep_their_instant():
    times = pd.date_range("2024-01-01", periods=60, tz="Asia/Tokyo")
    values = np.random.default_rng(0).normal(size=60) + 8 * (np.arange(60) >= 35)
    frame = pd.DataFrame({"at": [time.isoformat() for time in times], "x": values})
    assert dredist.changes(frame, time="at").change_points == [times[35]]


def test_errors_about_periods_name_the_arguments():
    frame = pd.DataFrame({"at": "03/04/2024", "x": STEP})
    with pytest.raises(dredist.InputError, match=r"Column 'at' of the series holds .* `time` must"):
        dredist.changes(frame, time="at", every="1d")
    with pytest.raises(dredist.InputError, match=r"^`every` cannot be '1x'"):
        dredist.changes(frame, time="at", every="1x")


def test_times_may_use_all_64_bits():
    ticks = np.arange(len(STEP), dtype=np.uint64) + np.uint64(2**63)
    assert dredist.changes(pd.DataFrame({"t": ticks, "x": STEP}), "t").change_points == [2**63 + 70]


@pytest.mark.parametrize("change", [0.0, 1.0])
def test_clocks_and_counters_make_no_change_at_an_outage(change):
    table = events(change).sort_values("ts")
    table["created"], table["serial"] = (table["ts"] - pd.Timestamp(0)).dt.total_seconds(), range(len(table))
    table = table[~table["ts"].between("2024-01-15", "2024-01-29")].sample(frac=0.3, random_state=0)
    result = dredist.changes(table, time="ts", every="1d")
    assert result.change_points == ([pd.Timestamp("2024-02-10")] if change else [])
    assert {"created", "serial"} <= set(result.summary()["left_out"])


def test_a_gap_in_a_series_is_no_change_but_a_step_across_it_is():
    noise = np.random.default_rng(0).normal(size=400)
    table = pd.DataFrame({"t": pd.date_range("2024", periods=400), "walk": noise.cumsum(), "noise": noise})
    table["epoch"], table["step"] = np.arange(400) * 86_400.5, noise + 3 * (table.index >= 200)
    table = table.drop(range(100, 300))
    assert dredist.changes(table[["t", "walk", "epoch"]], time="t").change_points == []
    assert dredist.changes(table[["noise"]].reset_index(names="tick")).change_points == []
    assert dredist.changes(table[["t", "step"]], time="t").change_points == [table["t"][300]]


def test_a_few_stray_events_make_no_change_point():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.uniform(0, 40, 4000)), unit="D")
    strays = pd.to_datetime(
        ["2023-01-01", "2023-01-09", "2023-02-01", "2023-03-01", "2023-03-05", "2025-01-01"]
    )
    events = pd.DataFrame({"ts": times.append(strays), "x": rng.normal(size=4006)})
    assert dredist.changes(events, time="ts", every="1d").change_points == []
