"""`shift` on a million rows a side, beside Evidently's default drift report.

Evidently runs in an environment of its own: give that interpreter with --evidently. Without it, the peer is
SciPy's KS test on each column plus a classifier test. Every method starts from two pandas frames in memory,
after a small run that loads its code, and ends with its verdict: nobody writes HTML.
"""

from __future__ import annotations

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import exit_by_targets, numeric_table, parser, seconds, target
from benchmarks.shift_power import classifier_p, ks_p

EVIDENTLY = """
import sys, time, pandas, evidently
from evidently.presets import DataDriftPreset
reference, current = map(pandas.read_parquet, sys.argv[1:])
evidently.Report([DataDriftPreset()]).run(current[:2000], reference[:2000])
started = time.perf_counter()
evidently.Report([DataDriftPreset()]).run(current, reference)
print(evidently.__version__, time.perf_counter() - started)
"""


def log_table(folder: Path, rows: int, seed: int) -> Path:
    rng = np.random.default_rng(seed)

    def pick(values: list[str]) -> pd.Series:
        weights = 1 / np.arange(1, len(values) + 1)
        return pd.Series(values).take(rng.choice(len(values), rows, p=weights / weights.sum())).to_numpy()

    frame = {
        "method": pick(["GET", "POST", "PUT", "DELETE"]),
        "host": pick([f"web{k}" for k in range(30)]),
        "path": pick([f"/shop/items/{k}/view" for k in range(2000)]),
        "client": pick([f"10.{k % 7}.{k // 250}.{k % 250}" for k in range(5000)]),
        "status": rng.choice([200, 304, 404, 500], rows, p=[0.8, 0.1, 0.08, 0.02]),
        "bytes": rng.lognormal(8, 1.5, rows).astype(int),
        "latency": np.where(rng.random(rows) < 0.01, np.nan, rng.lognormal(3, 1, rows)),
    }
    folder.mkdir()
    pd.DataFrame(frame).to_parquet(folder / "part.parquet")
    return folder


def peer(paths: list[Path], frames: list[pd.DataFrame], evidently: str | None) -> tuple[str, float]:
    if evidently:
        answer = subprocess.run(
            [evidently, "-c", EVIDENTLY, *map(str, paths)], check=True, capture_output=True, text=True,
            env={"DO_NOT_TRACK": "1", "HOME": str(paths[0].parent)},
        )  # fmt: skip
        version, taken = answer.stdout.split()[-2:]
        return f"Evidently {version}", float(taken)
    both = pd.concat(frames).apply(lambda c: c if c.dtype.kind in "iuf" else pd.factorize(c)[0]).fillna(-1)
    a, b = np.split(both.to_numpy(float), [len(frames[0])])
    return "KS and classifier", seconds(lambda: (ks_p(a, b), classifier_p(a, b)))


def measure(shape: str, rows: int, evidently: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, side) for side in ("reference", "current")]
        for seed, path in enumerate(paths):
            log_table(path, rows, seed) if shape == "log" else numeric_table(
                path, rows, int(shape), seed=seed
            )
        frames = [pd.read_parquet(path) for path in paths]
        dredist.shift(*(frame[:2000] for frame in frames))
        ours = seconds(lambda: dredist.shift(*frames))
        name, theirs = peer(paths, frames, evidently)
    label = "a log table" if shape == "log" else f"{shape} columns"
    print(f"{label}: dredist {ours:.2f} s, {name} {theirs:.2f} s")
    target(f"times as fast, {label}", theirs / ours, at_least=10)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--evidently", metavar="PYTHON", help="an interpreter that has Evidently installed")
    options.add_argument("--shapes", nargs="+", default=["10", "log"], help="column counts, or log")
    arguments = options.parse_args()
    for shape in arguments.shapes[:1] if arguments.quick else arguments.shapes:
        measure(shape, 3000 if arguments.quick else 1_000_000, arguments.evidently)


if __name__ == "__main__":
    main()
    exit_by_targets()
