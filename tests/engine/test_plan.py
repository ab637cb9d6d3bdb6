"""What --dry-run promises, against what a run then does."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dredist
from benchmarks.cluster_rig import write_tables
from dredist.cli.app import main
from dredist.engine import passes

# A fresh process, as Arrow's high-water mark cannot be reset. NumPy and numba report to tracemalloc.
PEAKS = """
import sys, tracemalloc
import dask, pyarrow as pa, dredist
from dredist.engine import passes

def measured(function, *arguments):
    tracemalloc.start()
    result = function(*arguments)
    peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    return result

reference, data, out = sys.argv[1:]
peaks, passes.patiently = [], measured
dask.config.set(num_workers=1)
dredist.outliers(reference, reference)
peaks.clear()
dredist.outliers(reference, data, out=out)
print(max(peaks) + pa.default_memory_pool().max_memory())
"""


def dry_run(capsys, *arguments):
    try:
        main([*map(str, arguments), "--dry-run", "--json"])
    except SystemExit as stop:
        assert stop.code == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("is_log", [False, True])
def test_the_plan_lists_the_passes_that_run_and_writes_nothing(tmp_path, capsys, monkeypatch, is_log):
    tables = write_tables(tmp_path)
    if is_log:
        times = pd.date_range("2024-03-01", periods=3000, freq="20s")
        events = ["ERROR disk full" if 900 < k < 950 else f"INFO job {k} done" for k in range(len(times))]
        tables = [tmp_path / "app.log"]
        tables[0].write_text("".join(f"{t:%FT%T}Z {what}\n" for t, what in zip(times, events, strict=True)))
    where = ["--where", "level != 'DEBUG'"] * is_log
    plan = dry_run(capsys, "outliers", *tables, *where, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    seen, execute = [], passes.execute

    def recorded(root, leaves, rows, label):
        seen.append((label, sum(rows), len(leaves)))
        return execute(root, leaves, rows, label)

    monkeypatch.setattr(passes, "execute", recorded)
    with pytest.raises(SystemExit):
        main(["outliers", *map(str, tables), *where, "--out", str(tmp_path / "out")])
    planned, ran = pd.DataFrame(plan["passes"]), pd.DataFrame(seen, columns=["pass", "rows", "tasks"])
    ran = ran[ran["rows"] > 0].groupby("pass", sort=False).sum()
    assert list(ran.index) == list(planned["pass"].unique())
    # Both tables are summed at once.
    whole = planned[planned["reads"] == "all"].groupby("pass", sort=False)[["rows", "tasks"]].sum()
    pd.testing.assert_frame_equal(whole, ran.loc[whole.index])


def test_the_plan_gives_the_bytes_that_are_read_and_written(tmp_path, capsys):
    reference, data = write_tables(tmp_path)
    plan = dry_run(capsys, "outliers", reference, data, "--out", tmp_path / "out")
    dredist.outliers(reference, data, out=tmp_path / "out")
    assert plan["passes"][-1]["bytes"] == sum(path.stat().st_size for path in data.iterdir())
    written = sum(path.stat().st_size for path in (tmp_path / "out" / "scores").iterdir())
    assert 0.8 < written / plan["output_bytes"] < 1.25
    plan = dry_run(capsys, "score", tmp_path / "out" / "model.zarr", data)
    assert [step["pass"] for step in plan["passes"]] == ["Scoring", "Checking", "Recounting", "Fetching rows"]


def test_real_peaks_stay_within_the_estimate(tmp_path, capsys):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.standard_normal(1_000_000, np.float32) for j in range(9)}
    rows = pa.table(
        columns | {"kind": pa.array(["red", "green", "blue"]).take(rng.integers(3, size=1_000_000))}
    )
    paths = [tmp_path / name for name in ("reference.parquet", "data.parquet", "out")]
    pq.write_table(rows[:500], paths[0])
    pq.write_table(rows, paths[1])
    estimate = dry_run(capsys, "outliers", *paths[:2])["task_bytes"]
    peak = int(
        subprocess.run([sys.executable, "-c", PEAKS, *paths], check=True, stdout=subprocess.PIPE).stdout
    )
    assert estimate / 4 < peak <= estimate
