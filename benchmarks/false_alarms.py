"""How often `outliers` and `shift` alert on two parts of one table that differ by chance alone.

Rows fall on either side one by one, or with their whole client or invoice. The rule for fatal lines is counted apart.
"""

from __future__ import annotations

import gzip
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import dredist
from benchmarks.common import DATA, exit_by_targets, parser, shared, target
from benchmarks.outlier_accuracy import HALVES
from benchmarks.shift_power import load

Split = Callable[[np.random.Generator, Path], list]
MOST_ROWS = 4000


@cache
def _lines(path: Path) -> np.ndarray:
    with gzip.open(path, "rb") as log:
        return np.array(list(log), object)


def _sides(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    codes = pd.factorize(units)[0]
    return (rng.random(codes.max() + 1) < 0.5)[codes]


def of_log(path: Path, by_client: bool, rng: np.random.Generator, folder: Path) -> list[Path]:
    lines = _lines(path)
    is_first = _sides(
        np.array([line.split()[0] for line in lines]) if by_client else np.arange(len(lines)), rng
    )
    if is_first.all() or not is_first.any():
        return of_log(path, by_client, rng, folder)
    for name, side in (("a.log", is_first), ("b.log", ~is_first)):
        (folder / name).write_bytes(b"".join(lines[side]))
    return [folder / "a.log", folder / "b.log"]


def of_inliers(name: str, rng: np.random.Generator, _: Path) -> list[np.ndarray]:
    return np.array_split(rng.permutation(load(name)[0])[:MOST_ROWS], 2)


@cache
def _days(folder: Path) -> list[Path]:
    return sorted(Path(shared("lakes").unpack("retail", folder)).rglob("*.csv"))


def of_invoices(rng: np.random.Generator, folder: Path) -> list[pd.DataFrame]:
    """Of five days in a row."""
    days = _days(folder)[(first := rng.integers(len(_days(folder)) - 5)) : first + 5]
    rows = pd.concat([pd.read_csv(day, dtype={"InvoiceNo": str}) for day in days], ignore_index=True)
    is_first = _sides(rows["InvoiceNo"].to_numpy(), rng)
    return [rows[is_first], rows[~is_first]]


def splits() -> dict[str, dict[str, Split]]:
    logs, access = DATA / "logs", [DATA / "logs/access.log.gz", *sorted(DATA.glob("logs/intranet/*"))]
    whole = [*sorted(logs.glob("loghub/*.log.gz")), logs / "auth.log.gz", access[0]]
    return {
        "rows": {path.name: partial(of_log, path, False) for path in whole}
        | {name: partial(of_inliers, name) for half in HALVES.values() for name in half.split()},
        "clients": {access[0].name: partial(of_log, access[0], True)},
        "few clients": {path.name: partial(of_log, path, True) for path in access[1::3]},
        "invoices": {"retail": of_invoices},
    }


def trial(job: str, tables: list, false_alarms: float) -> dict[str, object]:
    found = getattr(dredist, job)(*tables, false_alarms=false_alarms).findings
    is_fatal = found["text"].str.startswith("a fatal line")
    alerts = found["text"][found["alert"] & ~is_fatal]
    return {
        "job": job,
        "alert": len(alerts) > 0,
        "fatal": is_fatal.any(),
        "any": len(found) > 0,
        "told": alerts.tolist(),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--pairs", type=int, default=510, help="split by rows; a fifth as many by each unit")
    options.add_argument("--by", default="rows,clients,few clients,invoices")
    options.add_argument("--jobs", default="outliers,shift")
    options.add_argument("--false-alarms", type=float, default=0.01)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for by in ["rows"] if arguments.quick else arguments.by.split(","):
            tables, trials = list(splits()[by].items()), []
            for k in range(1 if arguments.quick else arguments.pairs // (1 if by == "rows" else 5)):
                name, split = tables[k % len(tables)]
                pair = split(np.random.default_rng([arguments.seed, k]), Path(folder))
                for job in arguments.jobs.split(","):
                    trials.append(found := trial(job, pair, arguments.false_alarms))
                    if found["alert"]:
                        print(f"{job}, {name} by {by}, pair {k}: {found['told']}", flush=True)
            for job, own in pd.DataFrame(trials).groupby("job"):
                low, high = binomtest(int(own["alert"].sum()), len(own)).proportion_ci()
                print(
                    f"{job} by {by}: {own['alert'].sum()} of {len(own)} alert ({low:.1%} to {high:.1%}), "
                    f"{own['fatal'].sum()} by a fatal line, and {own['any'].sum()} have any finding"
                )
                most = arguments.false_alarms * (2 if by == "rows" else 3)
                target(f"{job}: splits by {by} that alert", own["alert"].mean(), at_most=most)


if __name__ == "__main__":
    main()
    exit_by_targets()
