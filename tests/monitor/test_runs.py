import shutil

import pyarrow as pa
import pytest

import dredist
from dredist import InputError
from dredist.api.monitor import compare_ranges
from tests.monitor.helpers import (
    command,
    configure,
    day,
    field,
    rows,
    run,
    stored_sketch,
    write,
    write_days,
    written_summary,
)


def test_it_warms_up_stays_quiet_and_then_names_the_column(tmp_path, capsys):
    config = configure(tmp_path)
    write_days(tmp_path, range(4))
    assert command("run", config, "--fail-on-alert") == 0
    assert "warming up" in capsys.readouterr().out
    write_days(tmp_path, range(4, 11))
    assert command("run", config, "--fail-on-alert") == 0
    assert list(field(written_summary(tmp_path), "status").values()) == ["warming up"] * 8 + ["ok"] * 3
    write_days(tmp_path, [11], moved=[11])
    assert command("run", config, "--fail-on-alert") == 3
    summary = written_summary(tmp_path)
    assert (summary["new_alerts"], summary["latest"]["columns"][0]["name"]) == ([day(11)], "x")
    assert command("run", config, "--fail-on-alert") == 3
    assert command("run", config) == 0
    write_days(tmp_path, [12])
    assert command("run", config, "--fail-on-alert") == 0
    assert written_summary(tmp_path)["alerts"] == [day(11)]


def test_only_new_late_and_rewritten_files_are_read(tmp_path, files_read):
    config = configure(tmp_path)

    def read_by_a_run():
        files_read.clear()
        summary = run(config)
        return [name.partition("date=")[2] for name in files_read], summary

    write_days(tmp_path, [0, 1, 3])
    before = run(config)
    assert read_by_a_run()[0] == []
    write_days(tmp_path, [2])
    read, summary = read_by_a_run()
    assert read == [f"{day(2)}/part-0.parquet"]
    assert (field(before, "baseline_rows")[day(3)], field(summary, "baseline_rows")[day(3)]) == (600, 900)
    write_days(tmp_path, [1], name="part-10.parquet", count=50)
    read, summary = read_by_a_run()
    assert (read, field(summary, "rows")[day(1)]) == ([f"{day(1)}/part-10.parquet"], 350)
    write_days(tmp_path, [3], moved=[3])
    read, summary = read_by_a_run()
    assert read == [f"{day(3)}/part-0.parquet"]
    assert summary["latest"]["effect"] > 0.4
    (tmp_path / "lake" / f"date={day(1)}" / "part-0.parquet").unlink()
    assert field(run(config), "rows")[day(1)] == 50


@pytest.mark.parametrize(
    ("setting", "members"),
    [
        ("last = 3", [12, 13, 14]),
        ("same_weekday = 2", [1, 8]),
        ('range = "2024-01-02..2024-01-04"', [1, 2, 3]),
    ],
)
def test_the_effect_is_that_of_the_baselines_rows(tmp_path, setting, members):
    config = configure(tmp_path, "[baseline]", setting)
    write_days(tmp_path, range(16), moved=[15], count=100)
    latest = run(config)["latest"]
    like = stored_sketch(config, day(15))
    baseline = pa.concat_tables(rows([number, 14], 100) for number in members)
    direct = dredist.shift(dredist.sketch(baseline, like=like), rows([15, 14], 100, move=2))
    assert latest["baseline_rows"] == len(baseline)
    assert latest["effect"] == pytest.approx(direct.effect, rel=1e-3)


def test_a_lasting_shift_from_a_fixed_baseline_keeps_alerting(tmp_path):
    config = configure(tmp_path, "[baseline]", f"range = [{day(0)}, {day(6)}]")
    write_days(tmp_path, range(20), moved=range(7, 20), count=100)
    assert list(field(run(config), "status").values()) == ["baseline"] * 7 + ["alert"] * 13


def test_a_given_threshold_needs_no_history_and_changes_without_reading(tmp_path):
    write_days(tmp_path, range(3), moved=[2])
    assert run(configure(tmp_path, "[alert]", "threshold = 0.99"))["alerts"] == []
    summary = run(configure(tmp_path, "[alert]", "threshold = 0.1"))
    assert (summary["alerts"], summary["rows"]["read"]) == ([day(2)], 0)


def test_compare_and_report_need_only_the_store(tmp_path):
    config = configure(tmp_path)
    write_days(tmp_path, range(6), moved=[4, 5])
    effects = field(run(config), "effect")
    shutil.rmtree(tmp_path / "lake")
    shutil.rmtree(tmp_path / "watch-report")
    found = compare_ranges(config, "2024-01", f"{day(4)}..")
    assert found.summary()["rows"] == {"reference": 1200, "current": 600}
    assert (found.alert, found.columns["name"][0]) == (True, "x")
    assert compare_ranges(config, f"..{day(4)}", "latest").effect == pytest.approx(effects[day(5)])
    assert command("compare", config, day(0), day(5), "--fail-on-alert", "--out", tmp_path / "out") == 3
    assert dredist.load(tmp_path / "out" / "model.zarr").rows == 300
    assert command("report", config) == 0
    assert field(written_summary(tmp_path), "effect") == effects
    with pytest.raises(InputError, match=rf"no snapshot in 2023\. It has {day(0)}\.\.{day(5)}"):
        compare_ranges(config, "2023", "2024")
    with pytest.raises(InputError, match="two different ranges"):
        compare_ranges(config, day(1), "2024")


def test_a_new_basis_leaves_the_old_history_readable(tmp_path):
    config = configure(tmp_path, "[alert]", "threshold = 0.1")
    write_days(tmp_path, range(6), moved=[3, 4, 5])
    before = run(config)
    assert day(4) in before["alerts"]
    write_days(tmp_path, [6], moved=[6])
    after = run(config, new_basis=day(3))
    assert list(field(after, "basis").values()) == [1, 1, 1, 2, 2, 2, 2]
    assert (after["alerts"], after["rows"]["read"]) == ([], 1200)
    assert after["snapshots"][:3] == before["snapshots"][:3]
    assert compare_ranges(config, day(0), day(4)).alert
    assert not compare_ranges(config, day(4), day(6)).alert
    with pytest.raises(InputError, match="different bases"):
        compare_ranges(config, day(0), day(6))
    again = run(config, new_basis=day(3))
    assert (len(again["bases"]), again["rows"]["read"]) == (2, 0)
    with pytest.raises(InputError, match="names no snapshot"):
        run(config, new_basis="lastest")


def test_settings_that_shaped_the_store_cannot_change_unnoticed(tmp_path):
    write_days(tmp_path, range(2))
    run(configure(tmp_path))
    with pytest.raises(InputError, match=r"exclude was \[\].*--new-basis"):
        run(configure(tmp_path, top='exclude = ["y"]'))
    summary = run(configure(tmp_path, top='exclude = ["y"]'), new_basis="latest")
    assert summary["bases"][1]["columns"] == ["x", "kind"]
    with pytest.raises(InputError, match=r"source\.snapshots 'partitions'.*new folder"):
        run(configure(tmp_path, 'snapshots = "folders"'))


def test_another_source_never_overwrites_the_history(tmp_path):
    write_days(tmp_path, range(2))
    run(configure(tmp_path))
    write_days(tmp_path / "other", range(3), count=100)
    config = configure(tmp_path, source='path = "other/lake"')
    with pytest.raises(InputError, match=r"source\.path was 'lake'"):
        run(config)
    assert list(field(run(config, new_basis="latest"), "rows").values()) == [300, 300, 100]


def test_an_unreadable_snapshot_is_named_and_holds_up_no_other(tmp_path, capsys):
    config = configure(tmp_path)
    write_days(tmp_path, range(4))
    broken = tmp_path / "lake" / f"date={day(1)}" / "part-0.parquet"
    whole = broken.read_bytes()
    broken.write_bytes(whole[:500])
    assert command("run", config) == 2
    assert str(broken) in capsys.readouterr().err
    assert written_summary(tmp_path)["sketched"] == [day(0), day(2), day(3)]
    broken.write_bytes(whole)
    assert command("run", config) == 0
    assert written_summary(tmp_path)["sketched"] == [day(1)]


def test_empty_snapshots_and_changed_columns(tmp_path):
    config = configure(tmp_path, "[alert]", "threshold = 0.1")
    write(tmp_path / "lake" / f"date={day(0)}" / "a.parquet", rows(0, 0))
    assert run(config)["warming_up"]
    write_days(tmp_path, [1, 2])
    run(config)
    changed = rows(3).drop_columns("y").append_column("z", pa.array(range(300)))
    write(tmp_path / "lake" / f"date={day(3)}" / "a.parquet", changed)
    summary = run(config)
    assert list(field(summary, "status").values()) == ["empty", "warming up", "ok", "alert"]
    assert {(c["name"], c["change"]) for c in summary["latest"]["columns"][:2]} == {
        ("y", "dropped"),
        ("z", "added"),
    }


def test_columns_that_only_label_the_snapshot_are_left_out(tmp_path):
    for number in range(4):
        labels = {"job": f"job {number}", "month": 1, "version": "v1"}
        table = rows(number)
        for name, value in labels.items():
            table = table.append_column(name, pa.repeat(value, 300))
        write(tmp_path / "lake" / f"date={day(number)}" / "a.parquet", table)
    assert run(configure(tmp_path))["bases"][0]["columns"] == ["x", "y", "kind", "version"]


def test_a_label_that_could_not_be_foreseen_is_pointed_out(tmp_path):
    config = configure(tmp_path)
    for number in range(7):
        table = rows(number).append_column("job", pa.repeat(f"job {number}", 300))
        write(tmp_path / "lake" / f"date={day(number)}" / "a.parquet", table)
        if number in (0, 6):
            notes = run(config)["notes"]
    assert "'job' differs greatly in nearly every snapshot" in notes[0]


def test_no_rows_are_stored_on_request(tmp_path):
    write_days(tmp_path, range(2))
    config = configure(tmp_path, top="keep_rows = false")
    run(config)
    assert stored_sketch(config, day(1)).sample.lines == []


def test_the_flights_storms_alert(tmp_path, data_dir):
    import pandas as pd

    from dredist.api.monitor import run_monitor
    from dredist.monitor.demo import configure_flights

    flights = pd.read_parquet(data_dir / "flights" / "flights.parquet").query("month <= 2")
    flights.to_parquet(tmp_path / "flights.parquet")
    summary = run_monitor(configure_flights(tmp_path / "flights.parquet", tmp_path / "out")).summary()
    assert list(field(summary, "rows").values()) == flights.groupby(["month", "day"]).size().tolist()
    assert {"2013-02-08", "2013-02-09"} <= set(summary["alerts"])
    assert len(summary["alerts"]) <= 6
