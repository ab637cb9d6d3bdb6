"""Data that was not judged, or never came, must show in the exit code and the gauges."""

import os
import shutil
import time
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

from dredist.monitor.arrivals import find_missing
from dredist.monitor.config import Baseline, Source
from dredist.monitor.state import Entry, Generation, State
from tests.monitor.helpers import (
    command,
    configure,
    day,
    field,
    gauges,
    rows,
    run,
    write,
    write_days,
    written_summary,
)
from tests.monitor.test_versions import ICEBERG, iceberg_table, orders

FIXED = ("[alert]", "threshold = 0.1")


def outcome(config):
    return command("run", config, "--fail-on-alert"), *(
        gauges(config.parent)[n] for n in ("alert", "problems")
    )


def test_a_subfolder_does_not_stop_a_lake_of_files(tmp_path):
    config, lake = configure(tmp_path, *FIXED), tmp_path / "lake"
    for number in range(2):
        write(lake / f"{day(number)}.parquet", rows(number))
    run(config)
    (lake / "archive").mkdir()
    (lake / f"{day(0)}.parquet").rename(lake / "archive" / f"{day(0)}.parquet")
    write(lake / f"{day(2)}.parquet", rows(2, move=2))
    assert outcome(config) == (3, 1, 0)
    write(lake / "new" / f"{day(3)}.parquet", rows(3))
    assert outcome(config)[2] == 1


@pytest.mark.parametrize(
    "path", ["date=9999-12-31/a", "date=__HIVE_DEFAULT_PARTITION__/a", "stray", "date=unknown/a"]
)
def test_rows_in_no_snapshot_are_a_problem_and_hide_nothing(tmp_path, path):
    config = configure(tmp_path, *FIXED)
    write_days(tmp_path, range(3), count=100)
    write(tmp_path / "lake" / f"{path}.parquet", rows(9))
    assert [outcome(config), outcome(config)] == [(2, 0, 1)] * 2
    write_days(tmp_path, [3], moved=[3], count=100)
    run(config)
    assert (outcome(config), written_summary(tmp_path)["latest"]["snapshot"]) == ((3, 1, 0), day(3))
    write(tmp_path / "lake" / f"{path}.parquet", rows(10, 310))
    assert run(config)["problems"]
    assert run(configure(tmp_path, f'allow_unread = ["{path.partition("/")[0]}*"]'))["problems"] == []


def test_a_marker_at_the_root_vouches_for_the_files_before_it(tmp_path):
    config, marker = configure(tmp_path, 'marker = "_SUCCESS"'), tmp_path / "lake" / "_SUCCESS"
    write_days(tmp_path, range(2))
    assert outcome(config) == (2, 0, 1)
    marker.touch()
    assert run(config)["sketched"] == [day(0), day(1)]
    os.utime(marker, (time.time() - 200_000,) * 2)
    write_days(tmp_path, [2])
    assert (outcome(config), gauges(tmp_path)["waiting_snapshots"]) == ((0, 0, 0), 1)
    os.utime(tmp_path / "lake" / f"date={day(2)}" / "part-0.parquet", (time.time() - 100_000,) * 2)
    assert outcome(config) == (2, 0, 1)


def test_a_run_that_fails_says_so_in_the_gauges(tmp_path):
    config = configure(tmp_path)
    write_days(tmp_path, range(2))
    assert outcome(config) == (0, 0, 0)
    shutil.rmtree(tmp_path / "lake")
    assert (outcome(config), gauges(tmp_path)["snapshots"]) == ((2, 0, 1), 2)


def test_delta_versions_that_expire_between_runs_are_a_problem(tmp_path):
    config, lake = configure(tmp_path), tmp_path / "lake"
    for number in range(4):
        write_deltalake(lake, rows(number), mode="append")
        if number == 0:
            run(config)
    DeltaTable(lake).create_checkpoint()
    for number in range(3):
        (lake / "_delta_log" / f"{number:020}.json").unlink()
    assert outcome(config) == (2, 0, 1)
    assert "after 0 and before 3 have expired" in written_summary(tmp_path)["problems"][0]
    assert outcome(config) == (0, 0, 0)


def test_iceberg_snapshots_keep_their_order_over_an_upgrade_and_may_expire(tmp_path):
    table, config = (
        iceberg_table(tmp_path, **{"format-version": "1"}),
        configure(tmp_path, *FIXED, source=ICEBERG),
    )
    run(config)
    with table.transaction() as change:
        change.upgrade_table_version(2)
    table.append(orders(3, 150, move=2))
    assert outcome(config) == (3, 1, 0)
    assert list(field(written_summary(tmp_path), "rows").values()) == [200, 200, 200, 150]
    for number in (4, 5):
        table.append(orders(number))
    table.maintenance.expire_snapshots().by_ids(
        [each.snapshot_id for each in table.snapshots()[:-1]]
    ).commit()
    assert outcome(config) == (2, 0, 1)


def test_an_empty_day_and_days_that_are_overdue_alert(tmp_path):
    config, today = configure(tmp_path, late_after=None), datetime.now(UTC).date()

    def land(back, count=100):
        write(tmp_path / "lake" / f"{today - timedelta(days=back)}.parquet", rows(back, count))

    for back in range(4, 13):
        land(back)
    assert outcome(config) == (3, 1, 0)
    summary = written_summary(tmp_path)
    assert list(field(summary, "status").values())[-3:] == ["ok", "missing", "missing"]
    assert summary["latest"]["snapshot"] == str(today - timedelta(days=4))
    land(3)
    land(2)
    assert outcome(config) == (0, 0, 0)
    land(1, 0)
    assert outcome(config) == (3, 1, 0)
    assert written_summary(tmp_path)["latest"]["findings"][0]["text"].startswith("no rows, expected ")


def missing(names, now="2000", landed=None, **source):
    entries = {name: Entry(inputs=[], rows=5, landed=landed and landed[k]) for k, name in enumerate(names)}
    generation = Generation(
        start="",
        basis="",
        settings={},
        columns=[],
        left_out={},
        baseline=Baseline(),
        threshold=None,
        entries=entries,
    )
    state, moment = State(generations=[generation]), pd.Timestamp(now).timestamp()
    return list(find_missing(state, Source(path="lake", **source), [], moment)[0])


@pytest.mark.parametrize(
    ("rule", "shape"),
    [
        ("D", "%Y-%m-%d"), ("B", "orders_%Y%m%d"), ("h", "%Y-%m-%dT%H"), ("bh", "%Y-%m-%d/%H"),
        ("15min", "%Y-%m-%dT%H:%M"), ("W", "%Y.%m.%d"), ("MS", "%Y-%m"), ("3D", "%Y-%m-%d"),
    ],
)  # fmt: skip
def test_gaps_are_found_in_any_calendar(rule, shape):
    names = list(pd.date_range("2020-01-01", periods=100, freq=rule).strftime(shape))
    lost = [names[80], *names[90:93]]
    assert missing([name for name in names if name not in lost]) == lost


def test_when_a_snapshot_is_overdue():
    names = [day(number) for number in range(10)]
    assert missing(names, "2024-01-12T23") == []
    assert missing(names, "2024-01-13T01") == [day(10)]
    assert missing(names, "2024-01-12T07", late_after="6h") == [day(10)]
    assert missing(names, "2024-01-20", late_after="never") == []
    three_days_behind = [pd.Timestamp(day(number + 4)).timestamp() for number in range(10)]
    assert missing(names, "2024-01-15T06", three_days_behind) == []
    assert missing(names, "2024-01-15T18", three_days_behind) == [day(10)]
    numbered = [str(number) for number in range(10)]
    assert [missing(numbered, now, three_days_behind) for now in ("2024-01-15", "2024-01-17")] == [
        [],
        ["9+1"],
    ]


def test_no_gap_in_a_sparse_lake_or_where_the_clocks_go_forward():
    assert missing([day(number) for number in (0, 1, 4, 9, 10, 12, 17, 18, 23, 27, 28, 36)]) == []
    hours = pd.date_range("2024-03-28", periods=100, freq="h", tz="Europe/Paris").strftime("%Y-%m-%dT%H")
    assert missing(list(hours), time="at", every="1h", timezone="Europe/Paris") == []
