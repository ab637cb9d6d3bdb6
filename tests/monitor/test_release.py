"""What released monitors promised, and their stores.

``monitor-N-history.tar.xz`` holds a store of format N, and the summary that it gave. Format 1 is of the first 24 days
of ``old_lake``, and the others of 16 days as ``later_day`` makes them. Never write them again.
"""

import json
import re
import tarfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dredist.cli.app import main

FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-1-history.tar.xz"
SUMMARY = {
    "monitor", "alert", "warming_up", "latest", "new_alerts", "alerts", "undelivered", "sketched", "rows",
    "inputs", "bases", "problems", "notes", "snapshots",
}  # fmt: skip
SNAPSHOT = {
    "snapshot", "status", "alert", "rows", "threshold", "effect", "effect_interval", "p_value", "l2",
    "baseline", "baseline_rows", "basis", "columns",
}  # fmt: skip
GAUGES = {
    "alert", "new_alerts", "warming_up", "effect", "threshold", "p_value", "column_effect", "rows",
    "snapshots", "problems", "undelivered_alerts", "last_run_timestamp_seconds",
}  # fmt: skip
CONFIGS = [
    """
    name = "n"
    store = "s"
    out = "o"
    columns = "x, kind"
    exclude = ["y"]
    keep_rows = false
    seed = 3
    [source]
    path = "lake"
    snapshots = "partitions"
    since = 2024-01-01
    partition = ["date"]
    marker = "_SUCCESS"
    where = "x > -9"
    kinds = { kind = "category" }
    format = "csv"
    separator = ";"
    decimal = ","
    encoding = "cp1252"
    header = 1
    date_order = "dmy"
    on_bad_rows = "skip"
    [baseline]
    range = [2024-01-01, 2024-01-02]
    [alert]
    threshold = 1
    webhook = "http://127.0.0.1:9/unused"
    prometheus = "m.prom"
    """,
    'source = { path = "lake", time = "date", every = "1d", timezone = "UTC" }\nbaseline.same_weekday = 2',
    'source = { catalog = "c.db", table = "a.b", rows = "all" }\nbaseline.last = 3\nalert.webhook_env = "HOOK"',
]


def command(*arguments):
    try:
        main(["monitor", *map(str, arguments)])
    except SystemExit as end:
        return end.code or 0
    return 0


def old_lake(folder, numbers):
    """Days 12 and 13 have moved. The release passed over half the rows on day 16, and the absent day 18."""
    for number in set(numbers) - {18}:
        rng, count = np.random.default_rng(number), 60 if number == 16 else 240
        x = rng.normal(2.0 * (number in (12, 13)), 1, count).round(2)
        path = folder / "lake" / f"date={date(2024, 1, 1) + timedelta(days=number)}"
        path.mkdir(parents=True)
        pq.write_table(pa.table({"x": x, "kind": rng.choice(list("abc"), count)}), path / "a.parquet")


def read_summary(folder):
    return json.loads((folder / "watch-report" / "summary.json").read_text())


def test_exit_codes_files_fields_and_gauges(tmp_path, receiver):
    config = tmp_path / "watch.toml"
    alert = f'threshold = 0.1\nnotify = "snapshots"\nwebhook = "{receiver.url}"'
    config.write_text(f'source = {{ path = "lake", late_after = "never" }}\n[alert]\n{alert}')
    assert command("run", config) == 2
    old_lake(tmp_path, [10, 11])
    assert command("run", config, "--fail-on-alert") == 0
    old_lake(tmp_path, [12, 13])
    receiver.status = 400
    assert command("run", config) == 1
    receiver.status = 200
    assert [command("run", config, *flag) for flag in ([], ["--fail-on-alert"])] == [0, 3]
    assert [command("report", config, *flag) for flag in (["--fail-on-alert"], [])] == [3, 0]

    out, summary = tmp_path / "watch-report", read_summary(tmp_path)
    assert {"report.html", "summary.json", "metrics.prom"} <= {path.name for path in out.iterdir()}
    assert summary.keys() >= SUMMARY
    assert summary["latest"].keys() >= SNAPSHOT
    assert summary["latest"]["columns"][0].keys() >= {"name", "effect", "change"}
    assert summary["bases"][0].keys() >= {"start", "columns", "left_out"}
    assert (summary["rows"], summary["inputs"]) == ({"read": 0, "history": 960}, {"source": "lake"})
    metrics = (out / "metrics.prom").read_text()
    assert set(re.findall(r'^dredist_monitor_(\w+)\{.*monitor="watch"', metrics, re.M)) >= GAUGES
    assert 'dredist_monitor_alert{monitor="watch"} 1.0\n' in metrics
    assert [(post["snapshot"], post["id"]) for post in receiver.accepted] == [
        ("2024-01-13", "fa9db803b976e348"),
        ("2024-01-14", "a0d8750892c0b6bb"),
    ]
    assert receiver.accepted[0].keys() >= SNAPSHOT | {"id", "monitor", "text"}
    assert all(headers["Idempotency-Key"] == body["id"] for headers, body in receiver.requests)


@pytest.mark.parametrize("text", CONFIGS)
def test_every_config_key_is_taken(tmp_path, text, capsys):
    (tmp_path / "watch.toml").write_text(text)
    assert command("report", tmp_path / "watch.toml") == 2
    assert "holds no history yet" in capsys.readouterr().err


@pytest.mark.parametrize("still_there", [range(24), range(21, 24)])
def test_a_released_store_keeps_its_verdicts_and_goes_on(tmp_path, still_there):
    with tarfile.open(FIXTURE) as archive:
        archive.extractall(tmp_path, filter="data")
    recorded, config = read_summary(tmp_path)["snapshots"], tmp_path / "watch.toml"

    recorded = [each | {"threshold": pytest.approx(each["threshold"])} for each in recorded]

    def kept():
        return [{key: each[key] for key in SNAPSHOT} for each in read_summary(tmp_path)["snapshots"][:23]]

    assert command("report", config) == 0
    config.write_text(config.read_text().replace("[source]", '[source]\nlate_after = "never"'))
    assert kept() == recorded
    old_lake(tmp_path, [*still_there, 24, 25])
    assert command("run", config, "--fail-on-alert") == 0
    summary = read_summary(tmp_path)
    assert kept() == recorded
    assert [each["status"] for each in summary["snapshots"][23:]] == ["ok", "ok"]
    assert (summary["alerts"], summary["new_alerts"]) == (["2024-01-13", "2024-01-14"], [])
    assert command("compare", config, "..2024-01-12", "2024-01-13", "--fail-on-alert") == 3


def later_day(folder, number, *, is_broken):
    """In the stores, y is a hundred times too large from day 13 on, and c is called d from day 14 on."""
    rng = np.random.default_rng(number)
    columns = {
        "x": rng.normal(20, 1, 120).round(2),
        "y": rng.normal(5, 1, 120).round(2) * (100 if is_broken else 1),
        "kind": rng.choice(list("abd" if is_broken else "abc"), 120),
    }
    (path := folder / "lake" / f"date={date(2024, 1, 1) + timedelta(days=number)}").mkdir(parents=True)
    pq.write_table(pa.table(columns), path / "a.parquet")


@pytest.mark.parametrize("format", [2, 3])
def test_incidents_keep_their_ids_and_acknowledgements_and_do_not_page_again(tmp_path, receiver, format):
    with tarfile.open(FIXTURE.with_name(f"monitor-{format}-history.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    recorded, config = read_summary(tmp_path), tmp_path / "watch.toml"
    config.write_text(f'{config.read_text()}\n[alert]\nwebhook = "{receiver.url}"')

    def outline(summary):
        incidents = [(each["id"], each["status"], each["text"]) for each in summary["incidents"]]
        return incidents, [
            (each["status"], [f["id"] for f in each["findings"]]) for each in summary["snapshots"][:16]
        ]

    later_day(tmp_path, 16, is_broken=True)
    assert command("run", config) == 0
    assert (outline(read_summary(tmp_path)), receiver.accepted) == (outline(recorded), [])
    assert [each["last"] for each in read_summary(tmp_path)["incidents"][-2:]] == ["2024-01-17"] * 2
    later_day(tmp_path, 17, is_broken=False)
    assert command("run", config, "--fail-on-alert") == 0
    assert [(each["event"], each["incident"]) for each in receiver.accepted] == [
        ("resolved", each["id"]) for each in recorded["incidents"][-2:]
    ]
