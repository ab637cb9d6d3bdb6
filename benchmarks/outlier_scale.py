"""The whole `dredist outliers` command: its time beside Isolation Forest, its memory, and its stated limits."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from distributed import Client
from sklearn.ensemble import IsolationForest

from benchmarks.common import numeric_table, parser, peak_memory, seconds, target
from benchmarks.outlier_speed import WORKERS, write_with


def command(reference: Path, data: Path) -> tuple[float, float, float]:
    """Seconds from a cold start, and the peak megabytes of the client and of the largest worker."""
    arguments = [
        "outliers",
        reference,
        data,
        "--out",
        data.parent / "out",
        "--overwrite",
        "--workers",
        str(WORKERS),
    ]
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "dredist", *map(os.fspath, arguments)], stdout=subprocess.DEVNULL
    )
    with peak_memory(process.pid) as peaks:
        if process.wait():
            raise RuntimeError("The command failed.")
    took, client = time.perf_counter() - started, peaks.pop(process.pid)
    print(
        f"{data.name}: {took:.1f} s, client {client:.0f} MB, worker {max(peaks.values()):.0f} MB", flush=True
    )
    return took, client, max(peaks.values())


def whole_command(folder: Path, rows: int) -> Iterator[bool]:
    reference = numeric_table(folder / "reference", rows // 10)
    small, large = (
        numeric_table(folder / f"{n:,} rows", n, seed=1, anomalies=0.001) for n in (rows // 10, rows)
    )
    (_, *before), (took, *after) = command(reference, small), command(reference, large)
    for name, first, second in zip(("client", "worker"), before, after, strict=True):
        yield target(f"{name}, peak MB", max(first, second), at_most=1000)
        yield target(f"{name}, growth for ten times the rows", second / first, at_most=1.1)
    forest = IsolationForest(random_state=0).fit(
        pd.read_parquet(reference / "part-000000.parquet").to_numpy()
    )
    with Client(n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        theirs = seconds(lambda: write_with(forest.score_samples, large, folder / "forest"))
    yield target(
        f"the command's time, as a share of Isolation Forest's scoring ({theirs:.0f} s)",
        took / theirs,
        at_most=0.25,
    )


def distinct_strings(folder: Path, rows: int) -> Path:
    folder.mkdir()
    numbers = pa.array(np.random.default_rng(0).permutation(rows)).cast(pa.string())
    pq.write_table(
        pa.table({"url": pc.binary_join_element_wise("/item?id=", numbers, "")}), folder / "0.parquet"
    )
    return folder


def tiny_files(folder: Path, count: int) -> Path:
    folder.mkdir()
    for index, x in enumerate(np.random.default_rng(0).normal(size=(count, 3, 20))):
        pq.write_table(pa.table(dict(zip("abc", x, strict=True))), folder / f"{index}.parquet")
    return folder


def limits(folder: Path, shrink: int) -> Iterator[bool]:
    """Doubling each awkward dimension should at most double the time and the memory."""
    makers = {
        "columns": (lambda path, size: numeric_table(path, 10_000 // shrink, size), 2000),
        "distinct strings": (distinct_strings, 10_000_000),
        "tiny files": (tiny_files, 10_000),
    }
    for name, (make, size) in makers.items():
        tables = [make(folder / f"{n:,} {name}", n) for n in (size // shrink // 2, size // shrink)]
        half, full = (command(table, table) for table in tables)
        yield target(
            f"{name}: largest growth of time or memory on doubling", max(np.divide(full, half)), at_most=2.2
        )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["command", "limits"])
    given, met = options.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        if given.only != "limits":
            met += whole_command(Path(scratch), 20_000 if given.quick else 100_000_000)
        if given.only != "command":
            met += limits(Path(scratch), 100 if given.quick else 1)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
