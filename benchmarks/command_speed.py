"""Whole commands as users run them, each beside the program that they would otherwise write.

A time is the median of three runs that alternate with the peer's, from the start of a process to its exit.
"""

from __future__ import annotations

import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import DATA, numeric_table, parser, seconds, target

RBF_PROGRAM = """
import sys
import dask.dataframe as dd, numpy as np, pandas as pd
from distributed import Client
from sklearn.metrics.pairwise import rbf_kernel

def score(frame, centers):
    return pd.DataFrame({"score": rbf_kernel(frame.to_numpy(), centers, gamma=1 / 18) @ np.ones(192, "f4")})

if __name__ == "__main__":
    with Client(n_workers=int(sys.argv[3]), threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        table = dd.read_parquet(sys.argv[1])
        scores = table.map_partitions(score, table.head(192).to_numpy(), meta={"score": "f4"})
        scores.to_parquet(sys.argv[2], overwrite=True, write_index=False)
"""
MASKING_PROGRAM = r"""
import sys
import pandas as pd

lines = pd.Series(open(sys.argv[1]).read().splitlines())
fields = lines.str.split(" ", n=5, expand=True)
fields[5].str.replace(r"\S*[\d/]\S*", "<*>", regex=True)
"""
Command = Sequence[object]


def dredist(*arguments: object) -> Command:
    return [sys.executable, "-m", "dredist", *arguments, "--overwrite"]


def program(text: str, folder: Path, *arguments: object) -> Command:
    (folder / "peer.py").write_text(text)
    return [sys.executable, folder / "peer.py", *arguments]


def run(command: Command, folder: Path | None = None, **variables: str) -> float:
    start = partial(subprocess.run, env=os.environ | variables, cwd=folder, capture_output=True, check=True)
    return seconds(partial(start, list(map(str, command))))


def medians(commands: Sequence[Command], repeats: int, timer: Callable[[Command], float] = run) -> np.ndarray:
    times = np.median([[timer(command) for command in commands] for _ in range(repeats)], axis=0)
    print("Seconds:", times.round(2), flush=True)
    return times


def cpu_seconds(command: Command) -> float:
    """Of the command and the workers that it waited for."""
    before = os.times()
    run(command)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def scoring(folder: Path, rows: int, workers: int, repeats: int) -> bool:
    """The CPU time of the rows that the larger table adds, so that starting up counts on neither side."""
    reference = numeric_table(folder / "reference", min(rows, 200_000))
    tables = [numeric_table(folder / str(n), n, seed=1, anomalies=0.001) for n in (rows, 11 * rows)]
    run(dredist("outliers", reference, tables[0] / "part-000000.parquet", "--out", folder / "fit"))
    commands = [
        command
        for table in tables
        for command in (
            dredist("score", folder / "fit", table, "--out", folder / "ours", "--workers", workers),
            program(RBF_PROGRAM, folder, table, folder / "theirs", workers),
        )
    ]
    ours, theirs = np.diff(medians(commands, repeats, cpu_seconds).reshape(2, 2), axis=0)[0]
    return target(f"score, {10 * rows:,} more rows: times rbf_kernel", theirs / ours, at_least=15)


def raw_log(folder: Path, copies: int, repeats: int) -> bool:
    (source,) = (DATA / "logs" / "hdfs").glob("*.log.gz")
    reference, data, text = (
        folder / "reference.log",
        folder / "data.log",
        gzip.decompress(source.read_bytes()),
    )
    reference.write_bytes(text)
    data.write_bytes(text * copies)
    commands = (
        dredist("outliers", reference, data, "--out", folder / "out"),
        program(MASKING_PROGRAM, folder, data),
    )
    ours, theirs = medians(commands, repeats)
    lines = copies * text.count(b"\n")
    return target(
        f"outliers, {lines:,} raw lines: times pandas' splitting and masking", theirs / ours, at_least=3
    )


def small_job(folder: Path, released: Path | None, repeats: int) -> bool:
    """5,000 flights against 5,000. Only the first run ever has to compile."""
    flights = pd.read_parquet(DATA / "flights" / "flights.parquet").sample(10_000, random_state=0)
    tables = [folder / "reference.parquet", folder / "data.parquet"]
    for path, rows in zip(tables, (flights[:5000], flights[5000:]), strict=True):
        rows.to_parquet(path, index=False)
    command = dredist("outliers", *tables, "--out", folder / "out")
    versions = [
        partial(run, command, checkout, NUMBA_CACHE_DIR=str(folder / f"cache-{number}"))
        for number, checkout in enumerate([Path(__file__).parents[1], *filter(None, [released])])
    ]
    first, *later = ([version() for version in versions] for _ in range(1 + repeats))
    second = np.median(later, axis=0)
    print("Seconds of the first run:", np.round(first, 2), "and of later ones:", second.round(2))
    return not released or target(
        "a small job, as a share of the release's time", second[0] / second[1], at_most=0.5
    )


def main() -> None:
    options, parts = parser(__doc__), ["score", "log", "small"]
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument(
        "--released", type=Path, help="a checkout of the first release, to time the small job on"
    )
    options.add_argument("--workers", type=int, default=2, help="of both sides, in scoring")
    options.add_argument("--repeats", type=int, default=3)
    given = options.parse_args()
    repeats, met = 1 if given.quick else given.repeats, []
    jobs = {
        "score": partial(scoring, rows=2000 if given.quick else 10_000_000, workers=given.workers),
        "log": partial(raw_log, copies=1 if given.quick else 45),
        "small": partial(small_job, released=given.released),
    }
    for name in given.only:
        with tempfile.TemporaryDirectory() as folder:
            met.append(jobs[name](Path(folder), repeats=repeats))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
