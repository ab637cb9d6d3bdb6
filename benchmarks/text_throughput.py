"""Reading CSV and JSON Lines, as a share of the speed at which pyarrow merely parses them on the same cores.

`reading` is all that a job spends on the file: the survey that counts and types every row, the sample, and one
pass over every column. `shift` is that whole job against a small reference, mathematics included. `uncached` is
the survey and one pass on workers that cannot reach what the survey parsed; it has no target.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.json

import dredist
from benchmarks.common import parser, seconds, target
from dredist.engine.inputs import open_table
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import sample_rows
from dredist.tables import spill
from dredist.tables.table import Block

_DISTINCT_ROWS = 100_000


def numbers(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(rng.standard_normal((rows, 10)).round(6)).add_prefix("x")


def requests(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), unit="s")
    return pd.DataFrame(
        {
            "time": times.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "client": rng.choice([f"10.0.{k // 250}.{k % 250}" for k in range(5000)], rows),
            "method": rng.choice(["GET", "POST", "PUT"], rows),
            "path": rng.choice([f"/shop/items/{k}/view" for k in range(2000)], rows),
            "agent": rng.choice([f"Mozilla/5.0 (KHTML, like Gecko) Chrome/{k}.0" for k in range(40)], rows),
            "status": rng.choice([200, 304, 404, 500], rows),
            "bytes": rng.lognormal(8, 1.5, rows).astype(int),
            "latency": np.where(rng.random(rows) < 0.01, np.nan, rng.lognormal(3, 1, rows).round(2)),
        }
    )


def write(frame: pd.DataFrame, path: Path, repeats: int) -> None:
    if path.suffix == ".csv":
        header, body = frame[:0].to_csv(index=False), frame.to_csv(index=False, header=False)
    else:
        header, body = "", frame.to_json(orient="records", lines=True)
    with path.open("w") as stream:
        stream.writelines([header, *[body] * repeats])


def count_rows(block: Block, columns: list[str]) -> int:
    return sum(len(batch.data) for batch in block.batches(columns))


def read(path: Path, rows: int, *, cached: bool) -> None:
    table = open_table(path)
    if cached:
        sample_rows(table, table.columns, 20_000, np.random.default_rng(0))
    else:
        spill.drop_idle()
    assert reduce_blocks(table, count_rows, table.columns, label="Reading") == rows


def measure(make: Callable[..., pd.DataFrame], suffix: str, rows: int, folder: Path) -> bool:
    frame = make(min(rows, _DISTINCT_ROWS), np.random.default_rng(0))
    path, reference = folder / f"data{suffix}", folder / f"reference{suffix}"
    write(frame, path, rows // len(frame))
    write(make(2000, np.random.default_rng(1)), reference, 1)
    parse: Any = pyarrow.csv.read_csv if suffix == ".csv" else pyarrow.json.read_json
    dredist.shift(reference, reference)  # Loads the compiled code.
    theirs = seconds(lambda: parse(path), repeats=2)
    label = f"{make.__name__}{suffix}"
    print(f"{label}: {path.stat().st_size / 1e6:.0f} MB, pyarrow {theirs:.2f} s")
    reads = target(
        f"reading {label}", theirs / seconds(lambda: read(path, rows, cached=True), repeats=2), at_least=0.5
    )
    shifts = target(
        f"shift {label}", theirs / seconds(lambda: dredist.shift(reference, path), repeats=2), at_least=0.5
    )
    print(
        f"       uncached {label}: {theirs / seconds(lambda: read(path, rows, cached=False), repeats=2):.4g}"
    )
    return reads and shifts


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=2_000_000, help="a multiple of 100,000")
    arguments = options.parse_args()
    met = []
    for make in (numbers, requests)[: 1 if arguments.quick else 2]:
        for suffix in (".csv", ".jsonl"):
            with tempfile.TemporaryDirectory() as folder:
                met.append(measure(make, suffix, 3000 if arguments.quick else arguments.rows, Path(folder)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
