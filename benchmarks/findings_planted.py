"""Findings: a change planted in a slice of two conditions, and two random halves of one table.

A hit is a first finding whose rows overlap the slice's by over 0.8 (Jaccard). The search was designed on the
first three tables; the others are reported apart.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

import dredist
from benchmarks.common import DATA, parser, target
from dredist.tables.where import parse_where


def _adbench(name: str) -> pd.DataFrame:
    stored = np.load(DATA / f"adbench/{name}.npz")
    return pd.DataFrame(stored["X"][stored["y"] == 0].astype(float)).add_prefix("x")


DESIGNED_ON: dict[str, Callable[[], pd.DataFrame]] = {
    "flights": lambda: pd.read_parquet(DATA / "flights/flights.parquet").drop(columns=["year", "time_hour"]),
    "nsl-kdd": lambda: _csv("nsl-kdd/*train*").query("label == 'normal'").drop(columns="label"),
    "cover": lambda: _adbench("cover"),
}
HELD_OUT: dict[str, Callable[[], pd.DataFrame]] = {
    "elec2": lambda: _csv("streams/*"),
    "magic.gamma": lambda: _adbench("magic.gamma"),
    "shuttle": lambda: _adbench("shuttle"),
}
CHANGES: dict[str, Callable[[pd.Series, float], pd.Series | float]] = {
    "times 60": lambda values, spread: values * 60,
    "plus 2 sd": lambda values, spread: values + 2 * spread,
    "missing": lambda values, spread: np.nan,
    "set to -1": lambda values, spread: -1.0,
}
KINDS = (*CHANGES, "rows x 4", "rows gone")


def _csv(pattern: str) -> pd.DataFrame:
    path = sorted(DATA.glob(pattern))[0]
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)


@dataclass(frozen=True)
class Trial:
    kind: str
    where: str
    column: str
    reference: pd.DataFrame
    current: pd.DataFrame

    def overlap(self, where: str) -> float:
        rows = self.reference if self.kind == "rows gone" else self.current
        planted, found = (passing(rows, each) for each in (self.where, where))
        return (planted & found).sum() / (planted | found).sum()


def passing(rows: pd.DataFrame, where: str) -> np.ndarray:
    batch = pa.Table.from_pandas(rows, preserve_index=False).combine_chunks().to_batches()[0]
    return parse_where(where, list(rows), "the table").mask(batch) if where else np.ones(len(rows), bool)


def halves(table: pd.DataFrame, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    drawn = table.iloc[rng.permutation(len(table))[: 2 * rows]].reset_index(drop=True)
    return drawn[: len(drawn) // 2], drawn[len(drawn) // 2 :].copy()


def _condition(values: pd.Series, rng: np.random.Generator) -> str:
    if values.dtype.kind not in "if" or values.nunique() <= 12:
        value = values.dropna().sample(1, random_state=rng).tolist()[0]
        return f"`{values.name}` = {value!r}"
    level = rng.uniform(0.1, 0.4)
    low, high = values.quantile([level, 1 - level])
    return f"`{values.name}` < {low}" if rng.random() < 0.5 else f"`{values.name}` > {high}"


def plant(table: pd.DataFrame, kind: str, rows: int, rng: np.random.Generator) -> Trial:
    """The slice holds 2% to 10% of the rows, and at most 60% of those of either condition."""
    reference, current = halves(table, rows, rng)
    numbers = [name for name in table if table[name].dtype.kind in "if" and current[name].nunique() > 30]
    while True:
        column = str(rng.choice(numbers))
        names = rng.choice([name for name in table if name != column], 2, replace=False)
        conditions = [_condition(current[name], rng) for name in names]
        first, second = (passing(current[names], each) for each in conditions)
        inside = first & second
        if not (0.02 <= inside.mean() <= 0.1 and inside.sum() <= 0.6 * min(first.sum(), second.sum())):
            continue
        # A change of zeros or of gaps would leave the slice as it was.
        if (current.loc[inside, column].fillna(0) != 0).mean() > 0.95:
            break
    where = " and ".join(conditions)
    if kind == "rows gone":
        current = current[~inside]
    elif kind == "rows x 4":
        # Fresh rows if the table has them to spare, or else copies.
        pool = table[passing(table[names], where)]
        more = pool.sample(3 * inside.sum(), replace=3 * inside.sum() > len(pool), random_state=rng)
        current = pd.concat([current, more], ignore_index=True).sample(frac=1, random_state=rng)
    else:
        reference, current = (side.astype({column: float}) for side in (reference, current))
        current.loc[inside, column] = CHANGES[kind](current.loc[inside, column], reference[column].std())
    return Trial(kind, where, column, reference, current)


def trials(table: pd.DataFrame, repeats: int, rows: int, seed: int) -> Iterator[Trial]:
    for repeat in range(repeats):
        for number, kind in enumerate(KINDS):
            yield plant(table, kind, rows, np.random.default_rng([seed, repeat, number]))


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--repeats", type=int, default=1, help="of each change in each table")
    options.add_argument("--halves", type=int, default=7, help="pairs of random halves of each table")
    options.add_argument("--jobs", default="shift,outliers")
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    rows, jobs = 1500 if arguments.quick else 5000, arguments.jobs.split(",")
    tables = {"cover": DESIGNED_ON["cover"]} if arguments.quick else DESIGNED_ON | HELD_OUT
    planted, clean = [], []
    for name, read in tables.items():
        table, part = read(), "designed on" if name in DESIGNED_ON else "held out"
        some = trials(table, arguments.repeats, rows, arguments.seed)
        for trial in [next(some)] if arguments.quick else some:
            for job in jobs:
                found = getattr(dredist, job)(trial.reference, trial.current).findings
                overlap = trial.overlap(found["where"][0]) if len(found) else 0.0
                planted.append((job, part, trial.kind, overlap > 0.8))
                if overlap <= 0.8:
                    told = found["text"][0] if len(found) else "nothing"
                    print(
                        f"{job}, {name}: {trial.column} {trial.kind} where {trial.where}\n  {overlap:.2f} {told}"
                    )
        for repeat in range(1 if arguments.quick else arguments.halves):
            pair = halves(table, rows // 2, np.random.default_rng([arguments.seed, repeat]))
            for job in jobs:
                result = getattr(dredist, job)(*pair)
                clean.append((job, len(result.findings) > 0, len(result.findings) > 0 or result.alert))
    hits = pd.DataFrame(planted, columns=["job", "tables", "change", "hit"])
    noise = pd.DataFrame(clean, columns=["job", "finding", "finding or alert"]).groupby("job").mean()
    print(hits.pivot_table("hit", "change", ["job", "tables"]).round(2), noise, sep="\n")
    met = [
        target(f"{job}: share of hits", own["hit"].mean(), at_least=0.8) for job, own in hits.groupby("job")
    ]
    met += [
        target(f"{job}: halves with a finding or an alert", share, at_most=0.05)
        for job, share in noise["finding or alert"].items()
    ]
    return all(met) or arguments.quick


if __name__ == "__main__":
    sys.exit(not main())
