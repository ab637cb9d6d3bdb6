"""Each main command once, from files to a folder. `.ci/check-floors` runs this on the oldest dependencies."""

import gzip
import json

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.cli.app import main


def orders(seed, rows=1500):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({
        "price": rng.normal(50, 5, rows).round(2), "shop": rng.choice(["north", "süd"], rows),
        "at": pd.Timestamp("2024-03-01", tz="Europe/Berlin") + pd.to_timedelta(rng.integers(86_400, size=rows), "s"),
    })  # fmt: skip


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments), "--json"])
    printed = capsys.readouterr()
    assert printed.out, printed.err
    return stop.value.code, json.loads(printed.out)


@pytest.fixture
def pair(tmp_path):
    today = orders(1)
    today.loc[:199, "price"] *= 100
    orders(0).to_parquet(tmp_path / "usual.parquet")
    (tmp_path / "today.csv.gz").write_bytes(gzip.compress(today.to_csv(index=False).encode()))
    return tmp_path / "usual.parquet", tmp_path / "today.csv.gz"


def test_outliers_writes_scores_and_a_model_that_scores_again(pair, tmp_path, capsys):
    _, summary = run(capsys, "outliers", *pair, "--out", tmp_path / "out")
    assert 200 <= summary["n_flagged"] < 260
    assert set(pd.read_parquet(tmp_path / "out" / "scores").nlargest(200, "score")["source_row"]) == set(
        range(200)
    )
    scores = dredist.load(tmp_path / "out" / "model.zarr").score(pair[1]).compute()
    assert set(scores.nlargest(200, "score").index) == set(range(200))


def test_shift_alerts_and_writes_a_report(pair, tmp_path, capsys):
    assert run(capsys, "shift", *pair, "--out", tmp_path / "out")[1]["alert"]
    assert "price" in (tmp_path / "out" / "report.html").read_text()


def test_a_raw_log_is_read(tmp_path):
    lines = [
        f"Mar  1 10:00:{i:02} web sshd[{i}]: Failed password for root from 10.0.0.{i}\n" for i in range(50)
    ]
    (tmp_path / "auth.log").write_text("".join(lines))
    assert dredist.read(tmp_path / "auth.log").compute()["ip"].tolist() == [f"10.0.0.{i}" for i in range(50)]


def test_the_monitor_keeps_its_store_and_alerts(tmp_path, capsys):
    for day in range(1, 5):
        (folder := tmp_path / "lake" / f"date=2024-03-0{day}").mkdir(parents=True)
        rows = orders(day).drop(columns="at")
        rows.assign(price=rows["price"] * (100 if day == 4 else 1)).to_parquet(folder / "part.parquet")
    (tmp_path / "orders.toml").write_text('[source]\npath = "lake"\n[alert]\nthreshold = 0.1\n')
    assert run(capsys, "monitor", "run", tmp_path / "orders.toml")[1]["alerts"] == ["2024-03-04"]
    assert run(capsys, "monitor", "run", tmp_path / "orders.toml")[1]["sketched"] == []
