"""Whether p-values, flags and extreme rows are honest: on random splits, under drift, and with copies."""

from __future__ import annotations

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import DATA, parser, target
from benchmarks.outlier_accuracy import HALVES

LEVELS = (0.01, 0.05)
# Name: rows of reference and data, and the size from which one layout serves all folds, as on huge tables.
SETTINGS = {
    "small tables": (1000, 1000, 10**6),
    "as on huge tables": (1000, 1000, 0),
    "as on huge, little data": (2000, 100, 0),
}
SETS = " ".join(HALVES.values()).split()


def shuffled(name: str, rng: np.random.Generator) -> list[np.ndarray]:
    """An ADBench set's inliers and anomalies."""
    stored = np.load(DATA / "adbench" / f"{name}.npz")
    return [rng.permutation(stored["X"][stored["y"] == label].astype(float)) for label in (0, 1)]


def trial(name: str, seed: int, references: int, rows: int) -> dict[str, float]:
    x, anomalies = shuffled(name, np.random.default_rng(seed))
    sizes = np.array([references, rows, rows]) * min(1, len(x) / (references + 2 * rows))
    reference, data, new, _ = np.split(x, np.cumsum(sizes.astype(int)))
    clean = dredist.outliers(reference, data)
    p_values = {"fit": clean.scores["p_value"], "new": clean.model.score(new)["p_value"]}
    figures = {f"{where} {level}": np.mean(p <= level) for where, p in p_values.items() for level in LEVELS}
    anomalies = anomalies[: len(data) // 20]
    flagged = dredist.outliers(reference, np.r_[data, anomalies], fdr=0.1).flagged.index
    false = np.sum(flagged < len(data))
    return figures | {
        "FDR 0.1": false / max(len(flagged), 1),
        "found": (len(flagged) - false) / len(anomalies),
    }


def splits(seeds: int, is_quick: bool) -> list[bool]:
    met = []
    for setting, (references, rows, limit) in list(SETTINGS.items())[: 1 if is_quick else None]:
        with patch("dredist.detector.fit.OWN_LAYOUTS_UP_TO", limit):
            names = ["wilt", "annthyroid"] if is_quick else SETS
            trials = pd.DataFrame(trial(n, s, references, rows) for n in names for s in range(seeds))
        print(f"{setting}: {len(trials)} trials; {trials.pop('found').mean():.0%} of anomalies flagged")
        for figure in trials:
            level, error, mean = float(figure.split()[1]), trials[figure].sem(), trials[figure].mean()
            met.append(target(f"{figure} (standard error {error:.2g})", mean, at_most=level + 2 * error))
    return met


def drift(seeds: int, is_quick: bool) -> list[bool]:
    """A day of flights against the 28 days before. Days up to the 200th took part in the design."""
    flights = pd.read_parquet(next((DATA / "flights").glob("*.parquet")))[:: 30 if is_quick else 1]
    day = pd.to_datetime(flights[["year", "month", "day"]]).dt.day_of_year
    shares = pd.Series(np.nan, np.linspace(30, 360, 1 if is_quick else 20 * seeds).astype(int))
    for today in shares.index:
        result = dredist.outliers(flights[day.between(today - 28, today - 1)], flights[day == today])
        shares[today] = np.mean(result.scores["p_value"] <= 0.01)
    design, later = shares.loc[:200].mean(), shares.loc[201:].mean()
    print(f"Flights: {design:.2%} to day 200, {later:.2%} after, and at most {shares.max():.2%}")
    return [target("a day's share of rows with p <= 0.01", shares.mean(), at_most=0.015)]


def copies(seeds: int, is_quick: bool) -> list[bool]:
    flagged, size = [], 50 if is_quick else 500
    for rng in map(np.random.default_rng, range(1 if is_quick else 5 * seeds)):
        reference = rng.permutation(np.repeat(rng.normal(size=(size, 5)), 20, axis=0))
        flagged.append(dredist.outliers(reference, rng.normal(size=(10 * size, 5))).n_flagged)
    return [
        target(f"ordinary rows flagged in {len(flagged)} runs against 20 copies", sum(flagged), at_most=0)
    ]


def extremes(seeds: int, is_quick: bool) -> list[bool]:
    """Up to 3,000 inliers a side. A far row has a third of its values ten ranges above the reference's."""
    runs = []
    for name, seed in ((name, seed) for name in (["wilt"] if is_quick else SETS) for seed in range(seeds)):
        rng = np.random.default_rng(100 + seed)
        reference, data = np.array_split(shuffled(name, rng)[0][: 600 if is_quick else 6000], 2)
        is_clean = dredist.outliers(reference, data).n_extreme == 0
        for row in data[:3]:
            moved = rng.permutation(len(row))[: -(-len(row) // 3)]
            row[moved] = (reference.max(axis=0) + 10 * np.ptp(reference, axis=0))[moved]
        runs.append([not is_clean, np.isin(range(3), dredist.outliers(reference, data).extreme.index).mean()])
        if runs[-1] != [False, 1]:
            print(
                f"{name}, seed {seed}: an extreme row when clean: {not is_clean}; far rows found: {runs[-1][1]:.0%}"
            )
    false, found = np.mean(runs, axis=0)
    return [
        target(f"share of {len(runs)} clean tables with an extreme row", false, at_most=0.05),
        target("share of far rows that are extreme", found, at_least=1),
    ]


def main() -> None:
    checks = {check.__name__: check for check in (splits, drift, copies, extremes)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=list(checks), default=list(checks))
    options.add_argument("--seeds", type=int, default=3)
    given = options.parse_args()
    seeds = 1 if given.quick else given.seeds
    met = [each for name in given.only for each in checks[name](seeds, given.quick)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
