"""False alarms on simulated series with no change, and detections of one change, beside `ruptures`."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.changes_tcpd import MARGIN, METHODS
from benchmarks.common import parser, target

STEPS = 200
TIME = np.arange(STEPS)
LATE = TIME >= STEPS // 2
Maker = Callable[[np.random.Generator], np.ndarray]


def noise(rng: np.random.Generator, memory: float = 0.0) -> np.ndarray:
    """A stationary AR(1) series of unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=2 * STEPS))[STEPS:]


UNCHANGED: dict[str, Maker] = {
    "independent": noise,
    "heavy tails, t(2)": lambda rng: rng.standard_t(2, STEPS),
    "counts, Poisson(0.3)": lambda rng: rng.poisson(0.3, STEPS).astype(float),
    "AR(1) 0.5": lambda rng: noise(rng, 0.5),
    "AR(1) 0.9": lambda rng: noise(rng, 0.9),
    "AR(1) 0.97": lambda rng: noise(rng, 0.97),
    "random walk": lambda rng: noise(rng).cumsum(),
    "AR(1) 0.9, 50 steps": lambda rng: noise(rng, 0.9)[:50],
    "random walk, 50 steps": lambda rng: noise(rng)[:50].cumsum(),
    "steady trend": lambda rng: noise(rng) + 0.03 * TIME,
    "weekly cycle": lambda rng: noise(rng) + 3 * (TIME % 7 > 4),
    "cycle of 24": lambda rng: noise(rng) + 2 * np.sin(TIME * np.pi / 12),
}
CHANGED: dict[str, Maker] = {
    "mean + 1": lambda rng: noise(rng) + LATE,
    "spread x 2.5": lambda rng: noise(rng) * (1 + 1.5 * LATE),
    "mean + 2 in AR(1) 0.7": lambda rng: noise(rng, 0.7) + 2 * LATE,
    "slope of a random walk": lambda rng: (noise(rng) + 1.5 * LATE).cumsum(),
    "AR(1) 0.8 to -0.5": lambda rng: np.where(LATE, noise(rng, -0.5), noise(rng, 0.8)),
    "mean + 2 under a weekly cycle": lambda rng: noise(rng) + 3 * (TIME % 7 > 4) + 2 * LATE,
}
COMPARED = ("dredist", "ruptures PELT, 3 log n", "ruptures RBF kernel, log n")


def shares(makers: dict[str, Maker], counts: Callable[[list[int]], bool], trials: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(7), {}
    for name, make in makers.items():
        series = [make(rng)[:, None] for _ in range(trials)]
        rows[name] = [np.mean([counts(METHODS[method](x)) for x in series]) for method in COMPARED]
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(COMPARED))


def exactly_it(points: list[int]) -> bool:
    return len(points) == 1 and abs(points[0] - STEPS // 2) <= MARGIN


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=100)
    chosen = options.parse_args()
    trials = 1 if chosen.quick else chosen.trials
    false = shares(UNCHANGED, bool, trials)
    print("Series with any false change point", false.round(2).to_string(), sep="\n")
    print(
        "Series with that change and no other",
        shares(CHANGED, exactly_it, trials).round(2).to_string(),
        sep="\n",
    )
    worst = false["dredist"].filter(regex="AR|walk").max()
    return target("False alarms on autocorrelated series, worst kind", worst, at_most=0.05) or chosen.quick


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
