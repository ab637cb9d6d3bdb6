"""How often p < 0.05 between two random draws from one table, in ordinary and in awkward cases."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import DATA, exit_by_targets, parser, target
from benchmarks.shift_power import DESIGN, HELD_OUT, load

MIXED = ("flights", "nsl-kdd")
LARGE = ("cover", "donors", "http", "skin", "flights")
REPEATING = ("donors", "skin", "http", "mammography", "ida/titanic", "ida/flare-solar")
# Tables, reference rows, current rows.
CASES = {
    "2,000 a side": ((*DESIGN, *HELD_OUT), 2000, 2000),
    "independent Gaussians": (("normal 1", "normal 3", "normal 10"), 1000, 1000),
    "categories, text and nulls": (MIXED, 2000, 2000),
    "200 against 20,000": (LARGE, 200, 20_000),
    "20,000 against 200": (LARGE, 20_000, 200),
    "heavy duplicates": (REPEATING, 500, 500),
    "50 a side": ((*DESIGN, *HELD_OUT, *MIXED), 50, 50),
}


@cache
def table(name: str) -> pd.DataFrame:
    if name.startswith("normal"):
        return pd.DataFrame(np.random.default_rng(0).normal(size=(10**6, int(name.split()[1])))).add_prefix(
            "x"
        )
    if name == "flights":
        return pd.read_parquet(DATA / "flights" / "flights.parquet")
    if name == "nsl-kdd":
        return pd.read_csv(DATA / "nsl-kdd" / "train.csv.gz")
    return pd.DataFrame(np.load(DATA / f"{name}.npz")["X"] if "/" in name else load(name)[0]).add_prefix("x")


def null_trial(name: str, m: int, n: int, rng: np.random.Generator) -> dict:
    rows = table(name).take(rng.choice(len(table(name)), m + n, replace=False))
    result = dredist.shift(rows[:m], rows[m:])
    return {
        "table": name,
        "p < 0.05": result.p_value < 0.05,
        "p < 0.01": result.p_value < 0.01,
        "effect": result.effect,
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--trials", type=int, default=300, help="for each case; thrice as many for the first"
    )
    options.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="by position")
    arguments = options.parse_args()
    for position in arguments.cases[:1] if arguments.quick else arguments.cases:
        case, (names, m, n) = list(CASES.items())[position]
        rng, count = (
            np.random.default_rng(position),
            2 if arguments.quick else arguments.trials * (1 if position else 3),
        )
        trials = pd.DataFrame([null_trial(names[k % len(names)], m, n, rng) for k in range(count)])
        print(f"\n{case}, by table:", trials.groupby("table")["p < 0.05"].mean().round(2).to_dict())
        print(f"p < 0.01 in {trials['p < 0.01'].mean():.3f}; mean effect {trials.effect.mean():.4f}")
        target(
            f"p < 0.05, {case}",
            trials["p < 0.05"].mean(),
            at_least=0.03 if position < 2 else None,
            at_most=0.06,
        )


if __name__ == "__main__":
    main()
    exit_by_targets()
