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


def against_peers(data: Path, out: Path, sample: pd.DataFrame) -> None:
    """The same 128 centres on both sides; then the whole default detector, which does far more."""
    rows, names = open_table(data).rows, list(sample)
    centers, theta = sample.to_numpy()[:128], np.ones(128, np.float32)
    fitted = (
        dredist.ULSIF(centers=centers, sigma=3.0, lam=0.1, standardize=False)
        .fit(sample, sample[::2])
        ._function
    )
    forest = IsolationForest(random_state=0).fit(sample.to_numpy())
    scoring = dredist.outliers(sample[::2], sample[1::2]).model.scoring
    rates = {
        name: rows / seconds(work, repeats) / 1e6
        for name, (work, repeats) in {
            "dredist, score": (
                lambda: write_rows(partial(_ratio, fitted), names, {"ratio": "f4"}, data, out),
                3,
            ),
            "dredist, default detector": (lambda: write_rows(scoring, names, OUTPUTS, data, out), 3),
            "dredist, accumulate": (
                lambda: table_moments(open_table(data), fitted.encoder, fitted.basis.centers, [3.0]),
                2,
            ),
            "rbf_kernel, score": (
                lambda: write_with(lambda x: rbf_kernel(x, centers, gamma=1 / 18) @ theta, data, out),
                1,
            ),
            "rbf_kernel, accumulate": (lambda: sum_with_rbf(data, centers, 1 / 18), 1),
            "Isolation Forest": (lambda: write_with(forest.score_samples, data, out), 1),
        }.items()
    }
    print("Million rows a second:", {name: round(rate, 2) for name, rate in rates.items()})
    target(
        "score and write, over rbf_kernel", rates["dredist, score"] / rates["rbf_kernel, score"], at_least=10
    )
    target(
        "score and write, over Isolation Forest",
        rates["dredist, score"] / rates["Isolation Forest"],
        at_least=20,
    )
    target(
        "default detector, over Isolation Forest",
        rates["dredist, default detector"] / rates["Isolation Forest"],
        at_least=20,
    )
    target(
        "accumulate, over rbf_kernel",
        rates["dredist, accumulate"] / rates["rbf_kernel, accumulate"],
        at_least=6,
    )


def against_the_limit(name: str, data: Path, out: Path, sample: pd.DataFrame, flops: float) -> None:
    """The limit is reading and writing alone, plus the detector's matrix products at the sgemm rate."""
    table, scoring = open_table(data), dredist.outliers(sample[::2], sample[1::2]).model.scoring
    layout, names = scoring.scorers[0].layout, scoring.columns
    width, size = layout.encoder.width, len(layout.basis.centers)
    centers = size + len(layout.landmarks.centers) + len(layout.whitened_landmarks.centers)
    passes = {
        "score": (
            lambda: write_rows(scoring, names, OUTPUTS, data, out),
            lambda: write_rows(_noise, names, OUTPUTS, data, out),
            2 * (width + 2) * centers + 2 * width**2,
        ),
        "accumulate": (
            lambda: table_moments(table, layout.encoder, layout.basis.centers, [3.0]),
            lambda: reduce_blocks(table, _read_only, names, label="Reading"),
            2 * (width + 2) * size + size * (size + 1),
        ),
    }
    for job, (work, moving, per_row) in passes.items():
        took, limit = seconds(work, 2), seconds(moving, 2) + table.rows * per_row / flops
        target(
            f"{name}, {job} at {table.rows / took / 1e6:.2f} M rows/s: share of the limit",
            limit / took,
            at_least=0.5,
        )


def small_jobs(rows: int) -> None:
    p, q = np.random.default_rng(0).normal(size=(2, rows, 10)) + np.array([0.2, 0])[:, None, None]
    ours = seconds(lambda: dredist.ULSIF().fit(p, q), 3)
    theirs = seconds(lambda: densratio(p, q, verbose=False))
    target(f"fit with LOOCV ({ours:.2f} s), over densratio ({theirs:.0f} s)", theirs / ours, at_least=100)
    commands = ([sys.executable, "-m", "dredist", "--help"], [sys.executable, "-c", "import numpy"])
    ours, theirs = (
        seconds(partial(subprocess.run, command, capture_output=True, check=True), 10) for command in commands
    )
    target("--help, as a multiple of `import numpy`", ours / theirs, at_most=3)


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--only", nargs="+", choices=["peers", "limit", "small"], default=["peers", "limit", "small"]
    )
    given = options.parse_args()
    cells = 100_000 if given.quick else 200_000_000
    if "small" in given.only:
        small_jobs(100 if given.quick else 10_000)
    with (
        tempfile.TemporaryDirectory() as scratch,
        Client(n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client,
    ):
        folder, out = Path(scratch), Path(scratch, "out")
        flops = sum(client.run(_sgemm_rate).values())
        print(f"sgemm on both workers at once: {flops / 1e9:.0f} GFLOP/s")
        for width in (10, 50, 200, 0) if "limit" in given.only else (10,):
            data = (
                numeric_table(folder / f"{width}", cells // width, width)
                if width
                else log_table(folder / "log", cells // 50)
            )
            sample = pd.read_parquet(data / "part-000000.parquet")[:20_000]
            if width == 10 and "peers" in given.only:
                against_peers(data, out, sample)
            if "limit" in given.only:
                against_the_limit(f"{width} columns" if width else "log", data, out, sample, flops)


if __name__ == "__main__":
    main()
