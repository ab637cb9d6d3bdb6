"""A million vectors of 768 floats through `shift`, `outliers` and the monitor, on two workers."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import exit_by_targets, parser, peak_memory, target

ITEMS, DAYS = 768, 10


def write_lake(folder: Path, rows: int) -> Path:
    """A file for each day. In the last, 3% of the rows are of a new topic."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((21, ITEMS), dtype=np.float32) / 2
    for day in range(1, DAYS + 1):
        topics = np.where((rng.random(rows) < 0.03) & (day == DAYS), 20, rng.integers(20, size=rows))
        x = centers[topics] + rng.standard_normal((rows, ITEMS), dtype=np.float32)
        table = pa.table({"embedding": pa.FixedSizeListArray.from_arrays(x.ravel(), ITEMS)})
        pq.write_table(table, folder / f"2024-01-{day:02}.parquet", use_dictionary=False)
    return folder


def run(name: str, *arguments: object) -> None:
    command, started = (
        [sys.executable, "-m", "dredist", *map(str, arguments), "--workers", "2"],
        time.perf_counter(),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job, peak_memory(job.pid) as peaks:
        printed = job.communicate()[0]
    assert job.returncode == 0, name
    print(*printed.splitlines()[:6], sep="\n")
    target(
        f"{name}, {time.perf_counter() - started:.0f} s: largest process, MB",
        max(peaks.values()),
        at_most=2000,
    )


def main() -> None:
    rows = 300 if parser(__doc__).parse_args().quick else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        lake = write_lake(folder / "lake", rows)
        for job in ("shift", "outliers"):
            run(job, job, lake / "2024-01-01.parquet", lake, "--out", folder / job)
        (folder / "watch.toml").write_text('source.path = "lake"')
        run("monitor", "monitor", "run", folder / "watch.toml")
        sizes = [path.stat().st_size for path in (folder / "watch-store" / "sketches").iterdir()]
        target("a snapshot's sketch, MB", max(sizes) / 1e6, at_most=1)


if __name__ == "__main__":
    main()
    exit_by_targets()
