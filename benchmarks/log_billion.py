"""A billion raw lines of `traffic.py`, with its five incidents, through `outliers`: twice, with a worker killed once.

The day is written first, as zstd files of a million lines. That takes one core, about 3 GB of memory and 12 bytes a
line on disk, and `--folder` keeps it for the next run. The spill takes 15 bytes a line under TMPDIR.
"""

from __future__ import annotations

import json
import logging
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from distributed import Client

import dredist
from benchmarks.common import exit_by_targets, parser, peak_memory, shared, target
from dredist.engine.cluster import cluster
from dredist.tables import spill
from dredist.tables.strings import Strings

FILE_LINES = 1_000_000


def write_day(folder: Path, lines: int) -> dict[str, Any]:
    """Returns the incidents, and how many lines come before each file."""
    traffic, before, written = shared("traffic"), dict[str, int](), 0
    (folder / "log").mkdir(parents=True)

    def to_files(rows: pd.DataFrame, midnight: pd.Timestamp) -> pa.Array:
        nonlocal written
        for first in range(0, len(rows), FILE_LINES):
            text = traffic.service(rows[first : first + FILE_LINES], midnight)
            path = folder / "log" / f"web-{len(before):05d}.log.zst"
            with pa.output_stream(path) as stream:
                stream.write(Strings.of(pa.chunked_array(text).combine_chunks()).to_bytes())
            before[path.name], written = written, written + len(text)
        return pa.array([], pa.string())

    truth = traffic.write(folder / "empty", lines, to_files, incidents=traffic.INCIDENTS)
    incidents = {name: [str(p.start), str(p.end), p.lines.tolist(), p.word] for name, p in truth.items()}
    return {"incidents": incidents, "before": before, "lines": written}


def named(result: Any, day: dict[str, Any]) -> tuple[set[str], list[str]]:
    traffic = shared("traffic")
    truth = {
        name: traffic.Planted(pd.Timestamp(start), pd.Timestamp(end), np.array(lines), word)
        for name, (start, end, lines, word) in day["incidents"].items()
    }

    def rows_of(finding: str, top: None) -> pd.DataFrame:
        rows = result.rows_of(finding, top=top)
        before = [day["before"][Path(name).name] for name in rows["source_file"]]
        return rows.assign(source_line=rows["source_line"] + np.array(before, int))

    return traffic.judge(SimpleNamespace(findings=result.findings, rows_of=rows_of), truth)


def run(
    folder: Path, day: dict[str, Any], workers: int, kill_after: float | None
) -> tuple[pd.DataFrame, float]:
    with cluster(workers=workers), peak_memory() as peaks:
        client, started = Client.current(), time.perf_counter()
        victim = psutil.Process(next(iter(client.run(lambda: psutil.Process().pid).values())))
        killer = threading.Timer(kill_after or 0, victim.kill)
        if kill_after:
            killer.start()
        own = time.process_time()
        result = dredist.outliers(folder / "log")
        print(f"The client and the scheduler took {time.process_time() - own:.0f} s of CPU")
        took, spilled = time.perf_counter() - started, sum(client.run(spill.nbytes).values())
        killer.cancel()
        print(f"{day['lines']:,} lines in {took:.0f} s, with a spill of {spilled / 1e9:.2f} GB", flush=True)
        target("peak memory of the client, in MB", peaks[psutil.Process().pid], at_most=1000)
        others = (peak for pid, peak in peaks.items() if pid != psutil.Process().pid)
        target("peak memory of a worker, in MB", max(others), at_most=1000)
        if kill_after:
            target("workers that were killed", not victim.is_running(), at_least=1)
        else:
            found, alerts = named(result, day)
            print("Named:", sorted(found), "Other alerts:", alerts)
            target(
                "incidents named, apart from the spread attack", len(found - {"spread attack"}), at_least=4
            )
    return result.findings, took


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=10**9)
    options.add_argument("--workers", type=int, default=2)
    options.add_argument("--folder", type=Path, help="where to keep the day")
    options.add_argument("--no-kill", action="store_true", help="leave out the second run")
    given = options.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dredist").setLevel(logging.INFO)  # For each pass's time.
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        if not (folder / "day.json").exists():
            with ProcessPoolExecutor(1) as apart:  # Or its memory would count as the client's.
                day = apart.submit(write_day, folder, 30_000 if given.quick else given.lines).result()
            (folder / "day.json").write_text(json.dumps(day))
        day = json.loads((folder / "day.json").read_text())
        findings, took = run(folder, day, given.workers, None)
        if not given.no_kill:
            again, _ = run(folder, day, given.workers, took / 2)
            target("the same findings after a worker was killed", again.equals(findings), at_least=1)
    exit_by_targets()


if __name__ == "__main__":
    main()
