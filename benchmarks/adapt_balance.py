"""How far importance weights balance each column, judged on target rows that the fit never saw."""

import numpy as np
import pandas as pd

from benchmarks.common import DATA, exit_by_targets, parser, target
from dredist import importance_weights

COLUMNS = ["dep_time", "sched_dep_time", "dep_delay", "arr_time", "arr_delay", "air_time", "distance", "flight",
           "hour", "minute", "day", "carrier", "origin", "dest"]  # fmt: skip


def mismatch(train: pd.Series, held_out: pd.Series, weights: np.ndarray) -> float:
    """The share of rows that would have to move: between categories, or between 12 bins that the fit does not use."""
    values = pd.concat([train, held_out], ignore_index=True)
    bins = pd.qcut(values, 12, duplicates="drop") if pd.api.types.is_numeric_dtype(values) else values
    signed = np.append(weights / weights.sum(), np.full(len(held_out), -1 / len(held_out)))
    return np.abs(np.bincount(pd.factorize(bins, use_na_sentinel=False)[0], signed)).sum() / 2


def main(arguments: list[str] | None = None) -> None:
    rows = 1000 if parser(__doc__).parse_args(arguments).quick else 30_000
    flights = pd.read_parquet(DATA / "flights" / "flights.parquet").sample(frac=1, random_state=0)
    winter, summer = (flights.loc[flights["month"].between(*months), COLUMNS] for months in ((1, 3), (6, 8)))
    train, seen, held_out = winter[:rows], summer[:rows], summer[rows:]
    weights = importance_weights(train, seen).to_numpy()
    table = pd.DataFrame(
        {
            when: {name: mismatch(train[name], held_out[name], used) for name in COLUMNS}
            for when, used in (("before", np.ones(rows)), ("after", weights))
        }
    )
    print(pd.concat([table, table.agg(["mean", "max"])]).map("{:.1%}".format))
    print(f"Effective rows: {1 / np.square(weights).mean():.0%}")
    target("Worst mismatch, after over before", table["after"].max() / table["before"].max(), at_most=0.5)


if __name__ == "__main__":
    main()
    exit_by_targets()
