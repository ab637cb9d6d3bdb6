"""Whole jobs on logs, each as a ratio to a peer in the same run: the median and the range of three runs.

The logs come from `traffic.py` and `services.py`, which lie beside the data. Against DuckDB, a time is what the lines
of a large log add to those of one a tenth its size, so that starting up counts on neither side.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd

import dredist
from benchmarks import text_throughput
from benchmarks.common import DATA, exit_by_targets, parser, seconds, shared, target
from dredist.tables.formats.text.span import Walk

LINES = "read_csv(?, columns={'line': 'VARCHAR'}, delim=chr(1), header=false, quote='', auto_detect=false)"
QUERIES = {
    "service": rf"""select substr(line, 1, 16), regexp_replace(substr(line, 22), '\d[\d.]*', '<*>', 'g'),
        regexp_extract(line, '\d+\.\d+\.\d+\.\d+'), count(*) from {LINES} group by all""",
    "access": rf"""select date_trunc('minute', strptime(f.time, '%d/%b/%Y:%H:%M:%S %z')), f.path, f.status, f.client,
        count(*) from (select regexp_extract(line, '^(\S+) \S+ \S+ \[([^\]]+)\] "\S+ (\S+) [^"]*" (\d+)',
        ['client', 'time', 'path', 'status']) as f from {LINES}) group by all""",
    "json": """select date_trunc('minute', time::timestamp), path, status, client, count(*) from read_json(?)
        group by all""",
}
DUCKDB = (
    "import sys, duckdb; duckdb.execute(f'select count(*) from ({sys.argv[1]})', sys.argv[2:]).fetchall()"
)
CLIENT = """
import os, sys
from dredist.cli.app import main

if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    finally:
        print(sum(os.times()[:2]) / sum(os.times()[:4]))
"""


def json_lines(rows: pd.DataFrame, midnight: pd.Timestamp) -> Any:
    traffic = shared("traffic")
    return traffic.joined(
        '{"time":"', traffic.stamps(rows, midnight, "%FT%TZ"), '","level":"',
        np.where(rows.status >= 500, "error", "info"), '","host":"web-', rows.host, '","client":"',
        traffic.address(rows.client), '","path":"', rows.path, '","status":', rows.status, ',"ms":', rows.ms, "}\n",
    )  # fmt: skip


def day(folder: Path, lines: int, style: str = "service") -> Path:
    path, traffic = folder / f"{style}-{lines}.log", shared("traffic")
    traffic.write(path, lines, json_lines if style == "json" else style, incidents=traffic.INCIDENTS)
    return path


def python(*arguments: object) -> str:
    """What it printed. An alert is no failure."""
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return done.stdout


def outliers(*arguments: object) -> float:
    return seconds(partial(python, "-m", "dredist", "outliers", *arguments))


def report(name: str, runs: Sequence[float], **bound: float) -> None:
    target(f"{name} (from {min(runs):.3g} to {max(runs):.3g})", float(np.median(runs)), **bound)


def against_duckdb(style: str, folder: Path, scale: float, runs: range) -> None:
    logs = [day(folder, int(lines * scale), style) for lines in (1e6, 1e7)]
    outliers(logs[0])
    ours, theirs = np.array(
        [
            [[outliers(log), seconds(partial(python, "-c", DUCKDB, QUERIES[style], log))] for log in logs]
            for _ in runs
        ]
    ).T
    print(
        f"{style}: seconds for each size, ours {np.median(ours, 1).round(1)}, DuckDB's {np.median(theirs, 1).round(1)}"
    )
    ratios = (theirs[1] - theirs[0]) / (ours[1] - ours[0])
    report(f"{style} lines, against DuckDB", ratios, at_least=0.75 if style == "service" else 0.5)


def parses(folder: Path, scale: float, _: range) -> None:
    log, walks, walk = day(folder, int(1e6 * scale)), list[Walk](), Walk.__iter__
    with mock.patch.object(Walk, "__iter__", lambda self: walks.append(self) or walk(self)):  # type: ignore[func-returns-value]
        dredist.outliers(log)
    lines = log.read_bytes().count(b"\n")
    target("times that the text is parsed", sum(each.lines for each in walks) / lines, at_most=1)


def client(folder: Path, scale: float, runs: range) -> None:
    (folder / "client.py").write_text(CLIENT)
    command = partial(python, folder / "client.py", "outliers", day(folder, int(3e7 * scale)), "--workers", 2)
    report("the client's share of CPU time", [float(command().split()[-1]) for _ in runs], at_most=0.03)


def workers(folder: Path, scale: float, runs: range) -> None:
    logs = [day(folder, int(lines * scale)) for lines in (1e6, 1e7)]
    added = [[np.diff([outliers(log, "--workers", n) for log in logs])[0] for n in (1, 2)] for _ in runs]
    report("two workers against one", [one / two for one, two in added], at_least=1.85)


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def services(folder: Path, _: float, runs: range) -> None:
    """The Parquet file has the columns that are judged in the logs."""
    labels = json.loads((DATA / "services" / "labels.json").read_text())
    window = next(name for name in labels if labels[name].get("reference"))
    shared("services").unpack(
        folder, pd.read_parquet(DATA / "services" / "logs.parquet").query("window == @window")
    )
    judged = dredist.outliers(folder / window).model.encoder.names
    rows = dredist.read(folder / window)[list(dict.fromkeys(["time", *judged]))].compute()
    rows.to_parquet(folder / "rows.parquet", index=False)
    text, table = (partial(dredist.outliers, folder / name) for name in (window, "rows.parquet"))
    table()
    report(
        "a folder of service logs, against Parquet",
        [cpu_seconds(text) / cpu_seconds(table) for _ in runs],
        at_most=2,
    )


def requests(folder: Path, scale: float, runs: range) -> None:
    jobs, rows = [], int(2e6 * scale)
    for make in (text_throughput.numbers, text_throughput.requests):
        reference, data = (folder / f"{make.__name__}-{role}.csv" for role in ("reference", "data"))
        text_throughput.write(make(2000, np.random.default_rng(1)), reference, 1)
        text_throughput.write(make(rows // 20, np.random.default_rng(0)), data, 20)
        jobs.append(partial(dredist.shift, reference, data))
        jobs[-1]()
    report(
        "shift on requests, against numbers",
        [seconds(jobs[0]) / seconds(jobs[1]) for _ in runs],
        at_least=0.4,
    )


def start(folder: Path, _: float, runs: range) -> None:
    log = day(folder, 2000)
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:2000]))
    outliers(log)
    ratios = [outliers(log) / seconds(partial(python, "-c", "import pandas")) for _ in runs]
    report("a log of 2,000 lines, against importing pandas", ratios, at_most=4)


def notebook(folder: Path, scale: float, _: range) -> None:
    rng, reads, rows = np.random.default_rng(0), list[int](), max(int(20_000 * scale), 200)
    for part in range(51):
        frame = text_throughput.requests(rows, rng)
        frame.assign(method="TRACE" if part == 30 else frame["method"]).to_parquet(folder / f"{part}.parquet")

    def read(part: int) -> pd.DataFrame:
        reads.append(part)
        return pd.read_parquet(folder / f"{part}.parquet")

    reference, lazy = text_throughput.requests(10 * rows, rng), dd.from_map(read, range(51), meta=read(0)[:0])
    for job in (dredist.shift, dredist.outliers):
        reads.clear()
        result = job(reference, lazy)
        target(f"reads of each file by {job.__name__}", len(reads) / 51, at_most=1)
        reads.clear()
        result.rows_of(result.findings.query("column == 'method'")["id"].iloc[0], top=None)
        target("files that rows_of reads and that hold none of its rows", len(set(reads) - {30}), at_most=0)


PARTS: dict[str, Callable[[Path, float, range], None]] = {
    **{style: partial(against_duckdb, style) for style in QUERIES},
    **{each.__name__: each for each in (parses, client, workers, services, requests, start, notebook)},
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=PARTS)
    options.add_argument("--scale", type=float, default=1.0, help="of every number of lines")
    options.add_argument("--runs", type=int, default=3)
    given = options.parse_args()
    for name in given.only or (["parses"] if given.quick else PARTS):
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](
                Path(folder), 0.01 if given.quick else given.scale, range(1 if given.quick else given.runs)
            )
    exit_by_targets()


if __name__ == "__main__":
    main()
