"""Peak memory of whole commands on tables whose cells are large: 10 kB of text, or 1,536 floats."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import parser, target

MOST_MEGABYTES = 1200
_CHUNK = 2000


def repeated_text(rows: int, rng: np.random.Generator) -> pa.Array:
    """Fifty texts, which Parquet stores as a dictionary: the footer says nothing of their size."""
    texts = pa.array([f"report {number} " + "word " * 2000 for number in range(50)])
    return pa.DictionaryArray.from_arrays(rng.integers(50, size=rows), texts)


def distinct_text(rows: int, rng: np.random.Generator) -> pa.Array:
    return pa.array([f"report {number} " + "word " * 2000 for number in rng.integers(10**9, size=rows)])


def vectors(rows: int, rng: np.random.Generator) -> pa.Array:
    values = rng.integers(-8, 8, rows * 1536).astype(np.float32)
    return pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 1536, values)


TABLES = {
    "repeated": (repeated_text, 200_000),
    "distinct": (distinct_text, 200_000),
    "vectors": (vectors, 100_000),
}


def write(path: Path, cells: Callable[[int, np.random.Generator], pa.Array], rows: int) -> None:
    """One row group, from a chunk that is repeated so that writing it needs little memory."""
    rng = np.random.default_rng(0)
    column = pa.chunked_array([cells(_CHUNK, rng)] * (rows // _CHUNK))
    table = pa.table({"x": rng.normal(size=len(column)), "cell": column})
    pq.write_table(table, path, compression="zstd", store_schema=False)


def peak_megabytes(*arguments: object) -> float:
    """As the kernel recorded it, so no short peak is missed."""
    process = subprocess.Popen(
        [sys.executable, "-m", "dredist", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise SystemExit(f"dredist {arguments[0]} ended with {process.returncode}.")
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--jobs", nargs="+", default=["inspect", "shift", "outliers"])
    options.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments, met = options.parse_args(), []
    for cells, rows in (TABLES[name] for name in arguments.tables):
        with tempfile.TemporaryDirectory() as folder:
            path, rows = Path(folder, "table.parquet"), _CHUNK if arguments.quick else rows
            # Elsewhere, as a child's recorded peak starts at its parent's.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write, path, cells, rows).result()
            for job in arguments.jobs:
                more = [] if job == "inspect" else [path, "--out", Path(folder, job)]
                name = f"{job}, {rows:,} rows of {cells.__name__.replace('_', ' ')}, peak MB"
                met.append(target(name, peak_megabytes(job, path, *more), at_most=MOST_MEGABYTES))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
