"""Speed on a warm two-worker cluster, beside the peers and beside what the machine could do at best."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from densratio import densratio
from distributed import Client
from sklearn.ensemble import IsolationForest
from sklearn.metrics.pairwise import rbf_kernel

import dredist
from benchmarks.common import numeric_table, parser, seconds, target
from dredist.detector.scoring import OUTPUTS
from dredist.engine.inputs import open_table
from dredist.engine.moments import table_moments
from dredist.engine.passes import reduce_blocks
from dredist.engine.per_row import RowMap, map_rows
from dredist.store.output import OutputFolder

WORKERS = 2


def log_table(folder: Path, rows: int) -> Path:
    """Four numbers, three categories, an address, a URL with a long tail, and a time."""
    folder.mkdir()
    for index in range(-(-rows // 10**6)):
        rng, n = np.random.default_rng(index), min(rows, 10**6)

        def words(pattern: str, count: int, rng: np.random.Generator = rng, n: int = n) -> pa.Array:
            return pa.array([pattern.format(k, k // 250, k % 250) for k in range(count)]).take(
                rng.zipf(1.3, n) % count
            )

        columns = {f"size{j}": rng.lognormal(5, 1, n).round() for j in range(4)} | {
            "method": words("verb{0}", 5), "status": rng.choice([200, 304, 404, 500], n), "host": words("web-{0}", 30),
            "client": words("10.0.{1}.{2}", 5000), "url": words("/item/{0}?page={2}", 50_000),
            "ts": pa.array(1_700_000_000 + rng.integers(0, 14 * 86_400, n), pa.timestamp("s")),
        }  # fmt: skip
        pq.write_table(pa.table(columns), folder / f"part-{index:06d}.parquet")
    return folder


def write_with(peer: Callable[[np.ndarray], np.ndarray], data: Path, out: Path) -> None:
    def score(frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"score": peer(frame.to_numpy()).astype(np.float32)})

    dd.read_parquet(data).map_partitions(score, meta={"score": "f4"}).to_parquet(
        out, overwrite=True, write_index=False
    )


def sum_with_rbf(data: Path, centers: np.ndarray, gamma: float) -> None:
    def gram(frame: pd.DataFrame) -> pd.DataFrame:
        phi = rbf_kernel(frame.to_numpy(), centers, gamma=gamma)
        return pd.DataFrame(phi.T @ phi)

    dd.read_parquet(data).map_partitions(gram, meta=dict.fromkeys(range(len(centers)), "f4")).compute()


def write_rows(function: Any, columns: list[str], outputs: dict[str, Any], data: Path, out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    map_rows(open_table(data), RowMap(function, columns, outputs), OutputFolder(out).partitions())


def _read_only(block: Any, columns: list[str]) -> int:
    return sum(len(batch.data) for batch in block.batches(columns))


def _noise(batch: pa.RecordBatch, _: int) -> dict[str, np.ndarray]:
    return dict.fromkeys(OUTPUTS, np.arange(len(batch), dtype=np.float32))


def _ratio(function: Any, batch: pa.RecordBatch, _: int) -> dict[str, np.ndarray]:
    return {"ratio": function(batch, np.float32)}


def _sgemm_rate() -> float:
    matrix = np.ones((1500, 1500), np.float32)
    return 2 * 1500**3 / seconds(lambda: matrix @ matrix, 8)


def against_peers(data: Path, out: Path, sample: pd.DataFrame, repeats: int) -> list[bool]:
    """The same 128 centres on both sides; then the whole default detector, which does far more.

    Every job runs once on a small table to warm the workers, and then equally often on the large one.
    """
    rows, names = open_table(data).rows, list(sample)
    centers, theta = sample.to_numpy()[:128], np.ones(128, np.float32)
    fitted = (
        dredist.ULSIF(centers=centers, sigma=3.0, lam=0.1, standardize=False)
        .fit(sample, sample[::2])
        ._function
    )
    forest = IsolationForest(random_state=0).fit(sample.to_numpy())
    scoring = dredist.outliers(sample[::2], sample[1::2]).model.scoring
    jobs: dict[str, Callable[[Path], object]] = {
        "dredist, score": lambda path: write_rows(partial(_ratio, fitted), names, {"ratio": "f4"}, path, out),
        "dredist, default detector": lambda path: write_rows(scoring, names, OUTPUTS, path, out),
        "dredist, sum": lambda path: table_moments(
            open_table(path), fitted.encoder, fitted.basis.centers, [3.0]
        ),
        "rbf_kernel, score": lambda path: write_with(
            lambda x: rbf_kernel(x, centers, gamma=1 / 18) @ theta, path, out
        ),
        "rbf_kernel, sum": lambda path: sum_with_rbf(path, centers, 1 / 18),
        "Isolation Forest": lambda path: write_with(forest.score_samples, path, out),
    }
    small, rates = data.with_name("small"), {}
    small.mkdir()
    for part in range(2 * WORKERS):
        sample.to_parquet(small / f"{part}.parquet")
    for name, job in jobs.items():
        with patch("dredist.tables.table.BLOCK_ROWS", len(sample)):
            job(small)
        rates[name] = rows / seconds(partial(job, data), repeats) / 1e6
    print("Million rows a second:", {name: round(rate, 2) for name, rate in rates.items()})
    return [
        target(f"{ours}, over {theirs}", rates[ours] / rates[theirs], at_least=goal)
        for ours, theirs, goal in (
            ("dredist, score", "rbf_kernel, score", 10),
            ("dredist, score", "Isolation Forest", 20),
            ("dredist, default detector", "Isolation Forest", 30),
            ("dredist, sum", "rbf_kernel, sum", 6),
        )
    ]


def against_the_limit(
    name: str, data: Path, out: Path, sample: pd.DataFrame, flops: float
) -> tuple[float, list[bool]]:
    """The rows scored in a second, and the targets. The limit is reading, writing, and products at the sgemm rate."""
    table, scoring = open_table(data), dredist.outliers(sample[::2], sample[1::2]).model.scoring
    layout, names = scoring.scorers[0].layout, scoring.columns
    width, centers = layout.encoder.width, layout.landmarks.centers
    size, whitened = len(centers), len(layout.whitened_landmarks.centers)
    passes = {
        "score": (
            lambda: write_rows(scoring, names, OUTPUTS, data, out),
            lambda: write_rows(_noise, names, OUTPUTS, data, out),
            2 * (width + 2) * (size + whitened) + 2 * width**2,
        ),
        "accumulate": (
            lambda: table_moments(table, layout.encoder, centers, [3.0]),
            lambda: reduce_blocks(table, _read_only, names, label="Reading"),
            2 * (width + 2) * size + size * (size + 1),
        ),
    }
    rates, met = {}, []
    for job, (work, moving, per_row) in passes.items():
        took, limit = seconds(work, 2), seconds(moving, 2) + table.rows * per_row / flops
        rates[job] = table.rows / took
        label = f"{name}, {job} at {rates[job] / 1e6:.2f} M rows/s: share of the limit"
        met.append(target(label, limit / took, at_least=0.5))
    return rates["score"], met


def small_jobs(rows: int, repeats: int) -> list[bool]:
    p, q = np.random.default_rng(0).normal(size=(2, rows, 10)) + np.array([0.2, 0])[:, None, None]
    times = []
    for fit in (lambda p, q: dredist.ULSIF().fit(p, q), partial(densratio, verbose=False)):
        fit(p[:100], q[:100])
        times.append(seconds(partial(fit, p, q), repeats))
    commands = ([sys.executable, "-m", "dredist", "--help"], [sys.executable, "-c", "import numpy"])
    ours, theirs = (
        seconds(partial(subprocess.run, command, capture_output=True, check=True), 10) for command in commands
    )
    return [
        target(
            "fit with LOOCV ({:.2f} s), over densratio ({:.0f} s)".format(*times),
            times[1] / times[0],
            at_least=100,
        ),
        target("--help, as a multiple of `import numpy`", ours / theirs, at_most=3),
    ]


def on_the_cluster(only: list[str], cells: int, repeats: int) -> list[bool]:
    met, rates = [], {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        Client(n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client,
    ):
        folder, out = Path(scratch), Path(scratch, "out")
        flops = sum(client.run(_sgemm_rate).values())
        print(f"sgemm on both workers at once: {flops / 1e9:.0f} GFLOP/s")
        for width in (10, 50, 200, 0) if "limit" in only else (10,):
            data = (
                numeric_table(folder / f"{width}", cells // width, width)
                if width
                else log_table(folder / "log", cells // 50)
            )
            sample = pd.read_parquet(data / "part-000000.parquet")[:20_000]
            if width == 10 and "peers" in only:
                met += against_peers(data, out, sample, repeats)
            if "limit" in only:
                name = f"{width} columns" if width else "log"
                rates[width], near_the_limit = against_the_limit(name, data, out, sample, flops)
                met += near_the_limit
    if rates:
        met.append(target("the log's scoring, over that of 10 columns", rates[0] / rates[10], at_least=0.5))
    return met


def main() -> None:
    options, parts = parser(__doc__), ["peers", "limit", "small"]
    options.add_argument("--only", nargs="+", choices=parts, default=parts)
    options.add_argument("--rows", type=int, default=20_000_000, help="of the table with 10 columns")
    options.add_argument(
        "--repeats", type=int, default=1, help="the best of so many runs counts, on both sides"
    )
    given = options.parse_args()
    met = small_jobs(100 if given.quick else 10_000, given.repeats) if "small" in given.only else []
    if set(given.only) - {"small"}:
        met += on_the_cluster(given.only, 100_000 if given.quick else 10 * given.rows, given.repeats)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
