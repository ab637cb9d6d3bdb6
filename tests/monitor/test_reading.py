"""Which rows a snapshot holds: filters, kinds, text settings and `since`."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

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
)

ONLY_A = "where = \"kind = 'a'\""
FIXED = ("[alert]", "threshold = 0.2")


def mixed(number, *, broken="", kinds="abc"):
    """A day's rows, in which those of one kind may have moved."""
    frame = rows(number).to_pandas()
    frame.loc[frame.kind == broken, "x"] += 6
    frame["at"] = datetime(2024, 1, 1, 12) + timedelta(days=number)
    return frame[frame.kind.isin(list(kinds))].reset_index(drop=True)


@pytest.mark.parametrize("layout", ["partitions", "periods", "one file", "delta"])
def test_only_rows_that_pass_the_filter_are_judged(tmp_path, layout):
    frames = [mixed(0), mixed(1), mixed(2, broken="b"), mixed(3, kinds="bc"), mixed(4, broken="a")]
    tables = [pa.Table.from_pandas(frame) for frame in frames]
    if layout == "one file":
        write(tmp_path / "lake" / "all.parquet", pa.concat_tables(tables))
    for number, table in enumerate(tables if layout != "one file" else ()):
        if layout == "delta":
            pytest.importorskip("deltalake").write_deltalake(tmp_path / "lake", table, mode="append")
        else:
            write(tmp_path / "lake" / f"date={day(number)}" / "part.parquet", table)
    timed = 'time = "at"' if layout in ("periods", "one file") else ""
    config = configure(tmp_path, ONLY_A, timed, *FIXED)
    summary = run(config)
    expected = [int((frame.kind == "a").sum()) for frame in frames]
    assert list(field(summary, "rows").values()) == [n for n in expected if n or layout != "delta"]
    assert summary["alerts"] == [summary["latest"]["snapshot"]]
    assert summary["problems"] == []
    assert run(config)["sketched"] == []


def test_a_new_filter_needs_a_new_basis_and_late_rows_keep_the_old_one(tmp_path):
    write_days(tmp_path, range(3))
    run(configure(tmp_path))
    config = configure(tmp_path, ONLY_A)
    with pytest.raises(InputError, match=r"source\.where was not set .* --new-basis"):
        run(config)
    run(config, new_basis=day(2))
    write_days(tmp_path, [0], name="late.parquet")
    counts = field(run(config), "rows")
    assert counts[day(0)] == 600
    assert 70 < counts[day(2)] < 130


@pytest.mark.parametrize(
    ("where", "message"), [("kind = 'A'", "passes source.where"), ("kynd = 'a'", "Did you mean 'kind'")]
)
def test_a_filter_that_cannot_match_is_refused(tmp_path, where, message):
    write_days(tmp_path, range(2))
    with pytest.raises(InputError, match=message):
        run(configure(tmp_path, f'where = "{where}"'))


def test_a_column_takes_the_kind_that_it_is_given(tmp_path):
    codes = np.random.default_rng(0).integers(100, 160, 300)
    write(tmp_path / "lake" / "date=2024-01-01" / "a.parquet", rows(0).append_column("size", [codes]))
    found = []
    for store, line in (("plain", ""), ("told", 'kinds = { size = "category" }')):
        config = configure(tmp_path, line, top=f'store = "{store}"')
        run(config)
        found += [c.kind for c in stored_sketch(config, day(0)).basis.encoder.columns if c.name == "size"]
    assert found == ["number", "category"]


def write_text(path, header, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *lines]) + "\n")


def test_an_ambiguous_date_names_the_key_that_settles_it(tmp_path):
    lines = [f"0{1 + i % 2}/03/2024,{x:.4f}" for i, x in enumerate(rows(0)["x"].to_pylist())]
    write_text(tmp_path / "lake" / "a.csv", "at,x", lines)
    with pytest.raises(InputError, match=r'source\.date_order = "dmy" or source\.date_order = "mdy"'):
        run(configure(tmp_path, 'time = "at"'))
    summary = run(configure(tmp_path, 'time = "at"', 'date_order = "dmy"'))
    assert field(summary, "rows") == {"2024-03-01": 150, "2024-03-02": 150}


def test_a_text_setting_can_be_added_when_a_file_needs_it(tmp_path):
    for number, extra in enumerate([[], ["1,2,3,4"]]):
        lines = [f"{row['x']:.4f},{row['kind']}" for row in rows(number).to_pylist()]
        write_text(tmp_path / "lake" / f"date={day(number)}" / "a.csv", "x,kind", [*lines, *extra, *lines])
    (problem,) = run(configure(tmp_path))["problems"]
    assert 'source.on_bad_rows = "skip"' in problem
    assert " --" not in problem
    summary = run(configure(tmp_path, 'on_bad_rows = "skip"'))
    assert (summary["problems"], summary["sketched"], summary["latest"]["rows"]) == ([], [day(1)], 600)
    assert summary["notes"] == [f"Skipped 1 malformed line(s) in the files of {day(1)}."]


@pytest.mark.parametrize("since", ["yesterday", "20240102", "02/01/2024", "..."])
def test_since_must_look_like_the_names(tmp_path, since):
    write_days(tmp_path, range(2))
    with pytest.raises(InputError, match=r"source\.since .* such as '2024-01-02'"):
        run(configure(tmp_path, f'since = "{since}"'))


def test_since_after_every_snapshot_says_so(tmp_path):
    write_days(tmp_path, range(2))
    assert "is before source.since" in run(configure(tmp_path, 'since = "2042"'))["notes"][0]


def test_a_snapshot_that_is_mended_and_breaks_again_alerts_again(tmp_path, receiver):
    config, raised = configure(tmp_path, *FIXED, f'webhook = "{receiver.url}"', 'notify = "snapshots"'), []
    write_days(tmp_path, range(6))
    run(config)
    for moved in ([4], [], [4]):
        write_days(tmp_path, [4], moved=moved)
        raised.append(run(config)["new_alerts"])
    assert raised == [[day(4)], [], [day(4)]]
    assert len(receiver.accepted) == 2
    assert receiver.accepted[0]["id"] == receiver.accepted[1]["id"]


def test_a_delta_table_that_loses_a_version_or_is_made_anew_is_a_problem(tmp_path):
    deltalake, lake = pytest.importorskip("deltalake"), tmp_path / "lake"
    deltalake.write_deltalake(lake, rows(0))
    with pytest.raises(InputError, match=r"source\.since"):
        run(configure(tmp_path, "since = 2024-01-01"))
    config = configure(tmp_path)
    run(config)
    deltalake.write_deltalake(lake, rows(1, move=3), mode="append")
    deltalake.DeltaTable(lake).optimize.compact()
    deltalake.DeltaTable(lake).vacuum(0, dry_run=False, enforce_retention_duration=False)
    (problem,) = run(config)["problems"]
    assert problem.startswith("Version 1 cannot be read any more")
    assert run(config)["problems"] == []
    lake.rename(tmp_path / "old")
    deltalake.write_deltalake(lake, rows(2))
    with pytest.raises(InputError, match="created anew"):
        run(config)


def test_compare_reproduces_a_weekday_baseline_from_its_name(tmp_path):
    write_days(tmp_path, [0, 1, 7, 8, 14], moved=[1, 8])
    config = configure(tmp_path, "[baseline]", "same_weekday = 2")
    latest = run(config)["latest"]
    assert latest["baseline"] == f"{day(0)},{day(7)}"
    again = compare_ranges(config, latest["baseline"], "latest").summary()
    assert again["rows"]["reference"] == latest["baseline_rows"] == 600
    assert again["inputs"]["reference"] == latest["baseline"]


def test_names_that_do_not_sort_by_date_are_pointed_out(tmp_path):
    for number, name in enumerate(["31-01-2024", "01-02-2024"]):
        write(tmp_path / "lake" / name / "a.parquet", rows(number))
    assert "do not sort by date" in run(configure(tmp_path))["notes"][0]


def test_the_headline_tells_of_a_snapshot_that_was_not_read(tmp_path, capsys):
    write_days(tmp_path, range(3))
    (tmp_path / "lake" / f"date={day(2)}" / "part-0.parquet").write_bytes(b"PAR1")
    assert command("run", configure(tmp_path, *FIXED)) == 2
    assert "is as usual. Some data could not be read." in " ".join(capsys.readouterr().out.split())


def test_a_new_template_in_raw_logs_is_a_finding(tmp_path):
    for number in range(9):
        rng = np.random.default_rng(number)
        lines = [
            f"{day(number)}T{k // 10:02}:{k % 10}0:00Z INFO "
            + (
                "disk {} is full, retrying"
                if number == 8 and k % 8 == 0
                else ("served page {}", "user {} left")[k % 2]
            ).format(rng.integers(1000))
            for k in range(240)
        ]
        write_text(tmp_path / "lake" / f"app-{day(number)}.log", lines[0], lines[1:])
    first = run(configure(tmp_path))["latest"]["findings"][0]
    assert (first["column"], first["rows"], "is full" in first["text"]) == ("template", 30, True)
