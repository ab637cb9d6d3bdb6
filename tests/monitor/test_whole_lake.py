"""Many tables under one configuration."""

import json
import shutil

import pyarrow as pa
import pytest

import dredist
from dredist import InputError
from dredist.monitor.messages import formatted
from dredist.monitor.tables import find_tables
from tests.monitor.helpers import command, day, rows, write

TABLES = ("orders", "sales/refunds", "users")


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("date=2024-01-01/a.csv date=2024-01-02/a.csv README.md", ""),
        ("2024/01/01/a.csv 2024/01/02/a.csv", ""),
        ("region=eu/date=2024-01-01/a.csv region=us/date=2024-01-01/a.csv", ""),
        ("batch1/a.csv batch2/a.csv", ""),
        ("v1/zone=a/a.csv v2/zone=a/a.csv", ""),
        ("first/a.csv second/a.csv", ""),
        ("orders_2024-01-01.csv orders_2024-01-02.csv", ""),
        ("_delta_log/0.json a.parquet", ""),
        ("t1/date=2024-01-01/a.csv t2/2024-01-01.csv", "t1 t2"),
        ("raw/a/_delta_log/0.json raw/a/0.parquet raw/b/metadata/v1.metadata.json raw/b/data/0.parquet", "raw/a raw/b"),
        ("a/2024-01-01.csv jobs/run1/a.csv jobs/run2/a.csv static/a.csv", "a jobs static?"),
        ("a_2024-01-01.csv a_2024-01-02.csv b-20240101.csv b-20240102.csv", "a b"),
    ],
)  # fmt: skip
def test_tables_are_told_from_snapshots(tmp_path, paths, expected):
    for path in (tmp_path / each for each in paths.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    assert [
        each.name + "?" * (not each.has_snapshots) for each in find_tables(str(tmp_path))
    ] == expected.split()


def land(folder, number, moved=()):
    for name in TABLES:
        table = rows([number, len(name)], 100, move=3 * (name in moved))
        write(folder / "lake" / name / f"date={day(number)}" / "a.parquet", table)


def test_a_lake_has_one_run_index_message_and_exit_code(tmp_path, receiver, capsys, drawn_report, files_read):
    config, out = tmp_path / "lake.toml", tmp_path / "lake-report"
    land(tmp_path, 0)
    write(tmp_path / "lake" / "countries" / "all.parquet", pa.table({"code": ["FR"]}))
    (tmp_path / "plain.toml").write_text('source.path = "lake"')
    with pytest.raises(InputError, match="holds tables and not snapshots"):
        dredist.Monitor(tmp_path / "plain.toml").run()
    assert command("init", config, "--data", tmp_path / "lake") == 0
    assert "Found 3 tables" in capsys.readouterr().out
    text = config.read_text().replace('# late_after = "never"', 'late_after = "never"')
    config.write_text(text.replace("[alert]", f'[alert]\nthreshold = 0.3\nwebhook = "{receiver.url}"'))
    assert command("run", config, "--fail-on-alert") == 0

    land(tmp_path, 1, moved=TABLES[:2])
    shutil.move(tmp_path / "lake" / "users", tmp_path / "users")
    assert [command("run", config, *flag) for flag in (["--fail-on-alert"], [])] == [3, 2]
    (message,) = receiver.accepted
    assert [each["monitor"] for each in message["tables"]] == ["lake/orders", "lake/sales/refunds"]
    first = message["tables"][0]
    assert first["link"] == f"{(out / 'orders' / 'report.html').as_uri()}#{first['incident']}"
    assert f"orders: {first['findings'][0]['text']}" in message["text"]
    assert "sales/refunds: " in json.dumps(formatted(message, "slack"))
    summary = json.loads((out / "summary.json").read_text())
    assert "does not exist" in summary["tables"]["users"]["error"]
    assert summary["notes"][0].startswith("Not watched: 'countries'")
    assert 'dredist_monitor_problems{monitor="lake/users"} 1.0' in (out / "metrics.prom").read_text()

    assert command("ack", config, "latest", "--table", "orders") == 0
    assert "2 of 3 tables need attention" in (out / "index.html").read_text()
    assert command("ack", config, day(1)) == 0
    shutil.move(tmp_path / "users", tmp_path / "lake" / "users")
    assert dredist.Monitor(config).run().tables["users"].sketched == [day(1)]
    files_read.clear()
    assert (command("run", config, "--fail-on-alert"), files_read) == (0, [])
    assert dredist.Monitor(config, table="orders").incidents["status"].tolist() == ["acknowledged"]
    with pytest.raises(InputError, match="Name a table"):
        dredist.Monitor(config).explain()

    # A setting counts though no file has changed.
    config.write_text(config.read_text().replace("[tables.users]", '[tables.users]\nalert.rules = "x > 0"'))
    assert dredist.Monitor(config).run().tables["users"].alert
