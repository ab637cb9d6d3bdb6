import os
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from dredist import InputError
from dredist.tables.periods import Periods
from tests.monitor.helpers import configure, day, field, rows, run, write, write_days


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["year=2024/month=9/day=30/a", "year=2024/month=10/day=1/a"], {"2024-09-30": 1, "2024-10-01": 1}),
        (
            ["zone=a/dt=20240101/a", "zone=b/dt=20240101/a", "zone=a/dt=20240102/a"],
            {"20240101": 2, "20240102": 1},
        ),
        (["run=10/a", "run=9/a", "run=__HIVE_DEFAULT_PARTITION__/a"], {"9": 1, "10": 1}),
        (["2024/01/31/a", "2024/01/31/b", "2024/02/01/a"], {"2024-01-31": 2, "2024-02-01": 1}),
        (["v2/zone=a/a", "v2/zone=b/a", "v10/zone=a/a", "stray"], {"v2": 2, "v10": 1}),
        (["orders-2024.01.02", "orders-2024.01.01"], {"orders-2024.01.01": 1, "orders-2024.01.02": 1}),
    ],
)
def test_layouts(tmp_path, paths, expected):
    for seed, path in enumerate(paths):
        write(tmp_path / "lake" / f"{path}.parquet", rows(seed, 60))
    found = field(run(configure(tmp_path)), "rows")
    assert list(found.items()) == [(name, 60 * files) for name, files in expected.items()]


def test_text_files_and_a_first_snapshot(tmp_path):
    (tmp_path / "lake").mkdir()
    for number in range(3):
        pyarrow.csv.write_csv(rows(number), tmp_path / "lake" / f"{day(number)}.csv")
    assert field(run(configure(tmp_path, f"since = {day(1)}")), "rows") == {day(1): 300, day(2): 300}


def test_a_snapshot_waits_for_its_marker(tmp_path):
    config = configure(tmp_path, 'marker = "_SUCCESS"')
    write_days(tmp_path, range(2))
    (tmp_path / "lake" / f"date={day(0)}" / "_SUCCESS").touch()
    summary = run(config)
    assert (summary["sketched"], summary["notes"]) == ([day(0)], [f"Waiting for _SUCCESS in {day(1)}."])
    (tmp_path / "lake" / f"date={day(1)}" / "_SUCCESS").touch()
    assert run(config)["sketched"] == [day(1)]


def timed(seed, days):
    """Forty rows on each of these days."""
    times = pd.to_datetime([day(number) for number in days for _ in range(40)])
    return rows(seed, len(times)).append_column("at", pa.array(times + pd.Timedelta(hours=seed % 24)))


def test_a_new_file_of_periods_is_the_only_one_read(tmp_path, files_read):
    config = configure(tmp_path, 'time = "at"')
    write(tmp_path / "lake" / "history.parquet", timed(0, range(4)))
    run(config)
    write(tmp_path / "lake" / "new.parquet", timed(1, [1, 4]))
    files_read.clear()
    summary = run(config)
    assert {os.path.basename(name) for name in files_read} == {"new.parquet"}
    assert list(field(summary, "rows").values()) == [40, 80, 40, 40, 40]
    files_read.clear()
    run(config)
    assert files_read == []
    (tmp_path / "lake" / "history.parquet").unlink()
    assert list(field(run(config), "rows").values()) == [40, 80, 40, 40, 40]


@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@example(steps=[{"a": {1}}])
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sets(st.integers(0, 3), min_size=1)), max_size=3))
def test_each_row_counts_once_however_files_arrive_and_change(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("periods")
    config, held = configure(folder, 'time = "at"'), {}
    for seed, step in enumerate([{"a": {0, 1}, "steady": {0, 1, 2, 3}}, *steps]):
        for name, days in step.items():
            write(folder / "lake" / f"{name}.parquet", timed(seed, sorted(days)))
        held |= step
        found = list(field(run(config), "rows").values())
        expected = [40 * sum(number in days for days in held.values()) for number in range(4)]
        assert found == expected


def test_retention_does_not_make_the_oldest_period_look_smaller(tmp_path):
    config = configure(tmp_path, 'time = "at"')
    for number in range(3):
        write(tmp_path / "lake" / f"{number}.parquet", timed(number, [number, number + 1]))
    before = field(run(config), "rows")
    (tmp_path / "lake" / "0.parquet").unlink()
    assert field(run(config), "rows") == before


def test_an_unfinished_period_and_rows_without_a_time_are_left_out(tmp_path):
    times = [datetime(2024, 1, 1, tzinfo=UTC)] * 100 + [datetime.now(UTC)] * 100 + [None] * 100
    write(tmp_path / "lake" / "a.parquet", rows(0).append_column("at", pa.array(times)))
    summary = run(configure(tmp_path, 'time = "at"', 'every = "1mo"'))
    assert field(summary, "rows") == {"2024-01": 100}
    assert ["no at" in summary["notes"][0], "to end" in summary["notes"][1]] == [True, True]


MOMENT = datetime(2024, 3, 10, 3, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (MOMENT, "2024-03-09"),
        (MOMENT.replace(tzinfo=None), "2024-03-10"),
        (date(2024, 3, 10), "2024-03-10"),
        (20240310, "2024-03-10"),
        ("2024-03-10", "2024-03-10"),
        ("2024-03-10T03:30:00Z", "2024-03-09"),
        ("2024-03-10 09:00:00.5+05:30", "2024-03-09"),
        (MOMENT.timestamp(), "2024-03-09"),
        (int(MOMENT.timestamp() * 1e3), "2024-03-09"),
        (int(MOMENT.timestamp() * 1e9), "2024-03-09"),
    ],
)
def test_kinds_of_time(value, expected):
    periods = Periods("at", "1d", "America/New_York")
    assert periods(pa.record_batch({"at": [value, None]})).to_pylist() == [expected, None]


@pytest.mark.parametrize(
    ("every", "rule", "shape"),
    [("1d", "D", "%Y-%m-%d"), ("1w", "W-SUN", "%Y-%m-%d"), ("1mo", "M", "%Y-%m"), ("1h", "h", "%Y-%m-%dT%H")],
)
def test_periods_agree_with_pandas_across_clock_changes(every, rule, shape):
    times = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(np.arange(0, 366 * 24, 0.9), unit="h")
    expected = times.tz_convert("Europe/Paris").tz_localize(None).to_period(rule).start_time.strftime(shape)
    assert Periods("at", every, "Europe/Paris")(pa.record_batch({"at": times})).to_pylist() == list(expected)


@pytest.mark.parametrize("value", [7, "03/04/2024", True])
def test_what_is_not_a_time_is_refused(value):
    with pytest.raises(InputError, match="Column 'at' of the data holds"):
        Periods("at", "1d", "UTC")(pa.record_batch({"at": [value]}))


@pytest.mark.parametrize(
    ("top", "lines", "message"),
    [
        ("", ['time = "dat"'], "source.time names. Did you mean 'date'"),
        ("", ['partition = ["dat"]'], "source.partition names. Did you mean 'date'"),
        ('columns = ["knd"]', [], "Did you mean 'kind'"),
        ("", ['snapshots = "delta"'], "no _delta_log"),
        ("", ["[baseline]", 'range = "2020..2021"'], "baseline.range 2020..2021 holds no snapshot"),
    ],
)
def test_a_config_that_does_not_fit_the_data(tmp_path, top, lines, message):
    write_days(tmp_path, range(2))
    with pytest.raises(InputError, match=message):
        run(configure(tmp_path, *lines, top=top))
