"""Whether `shift` and `explain` name a change planted in a slice of two conditions, and stay quiet without one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

import dredist
from benchmarks.common import exit_by_targets, parser, target
from benchmarks.shift_false_alarms import table

# The columns that may define a slice, and those that may be changed in it.
TABLES = {
    "flights": (["carrier", "origin", "dest", "hour", "month"], ["air_time", "distance", "dep_delay"]),
    "cover": (["x0", "x1", "x3", "x5"], ["x2", "x7", "x9"]),
    "normal 10": ([f"x{k}" for k in range(5)], [f"x{k}" for k in range(5, 10)]),
}
QUIET = ("flights", "nsl-kdd", "cover", "donors", "normal 10")
Change = Callable[[pd.DataFrame, pd.Series, str], pd.DataFrame]


def replaced(values: Callable[[pd.Series], pd.Series]) -> Change:
    return lambda rows, inside, name: rows.assign(
        **{name: rows[name].astype(float).mask(inside, values(rows[name]))}
    )


CHANGES: dict[str, Change] = {
    "times 60": replaced(lambda column: column * 60.0),
    "plus 3 deviations": replaced(lambda column: column + 3 * column.std()),
    "plus 1 deviation": replaced(lambda column: column + column.std()),
    "missing": replaced(lambda column: column * np.nan),
    "rows times 4": lambda rows, inside, _: pd.concat([rows, *[rows[inside]] * 3]),
    "rows gone": lambda rows, inside, _: rows[~inside],
}


def halves(name: str, size: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = table(name).take(rng.choice(len(table(name)), 2 * size, replace=False)).reset_index(drop=True)
    return rows[:size], rows[size:]


def random_slice(rows: pd.DataFrame, names: list[str], rng: np.random.Generator) -> str:
    """Two conditions that hold 2% to 15% of the rows."""
    while True:
        row, terms = rows.iloc[rng.integers(len(rows))], []
        for name in rng.choice(names, 2, replace=False):
            symbol = "==" if isinstance(row[name], str) else rng.choice([">=", "<="])
            terms.append(
                f"{name} {symbol} {row[name]!r}" if symbol == "==" else f"{name} {symbol} {row[name]}"
            )
        shares = [rows.eval(term).mean() for term in (*terms, " and ".join(terms))]
        if 0.02 < shares[2] < 0.15 and shares[2] < 0.7 * min(shares[:2]):
            return " and ".join(terms)


def overlap(result: dredist.api.shift.ShiftResult, planted: pd.Index) -> float:
    """Jaccard's index of the planted rows and the first finding's."""
    found = set(result.rows_of(1, top=None).index) if len(result.findings) else set()
    return len(found & set(planted)) / len(found | set(planted))


def planted_trial(
    name: str, change: str, size: int, rng: np.random.Generator, is_verbose: bool
) -> dict[str, object]:
    (reference, current), (places, targets) = halves(name, size, rng), TABLES[name]
    where, column = random_slice(current, places, rng), str(rng.choice(targets))
    changed = CHANGES[change](current, current.eval(where), column).reset_index(drop=True)
    planted = (reference if change == "rows gone" else changed).query(where).index
    results = {"shift": dredist.shift(reference, changed)}
    if change.startswith("plus"):
        results["explain"] = dredist.explain(reference, changed, metric=column)
    overlaps = {job: overlap(result, planted) for job, result in results.items()}
    for job in (job for job in results if is_verbose and overlaps[job] <= 0.8):
        print(
            job,
            name,
            change,
            column,
            where,
            f"{overlaps[job]:.2f}",
            *results[job].findings.text[:2],
            sep=" | ",
        )
    return {"change": change, **{job: float(value > 0.8) for job, value in overlaps.items()}}


def quiet_trial(name: str, size: int, rng: np.random.Generator, is_verbose: bool) -> dict[str, object]:
    reference, current = halves(name, size, rng)
    numbers = [column for column in reference.select_dtypes("number") if reference[column].nunique() > 1]
    shift, explain = (
        dredist.shift(reference, current),
        dredist.explain(reference, current, metric=rng.choice(numbers)),
    )
    for text in [*shift.findings.text, *explain.findings.text] * is_verbose:
        print(name, size, text)
    return {
        "rows": size, "finding": len(shift.findings) > 0, "alert": shift.alert,
        "either": shift.alert or len(shift.findings) > 0, "explain": len(explain.findings) > 0,
    }  # fmt: skip


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--planted", type=int, default=3, help="trials for each table and change")
    options.add_argument("--quiet", type=int, default=15, help="trials for each table and size")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--misses", action="store_true", help="print each miss")
    arguments = options.parse_args()
    rng, is_verbose = np.random.default_rng(arguments.seed), arguments.misses
    if arguments.quick:
        print(
            planted_trial("normal 10", "plus 3 deviations", 1000, rng, True),
            quiet_trial("normal 10", 200, rng, True),
        )
        return
    if arguments.planted:
        cases = [(name, change) for name in TABLES for change in CHANGES] * arguments.planted
        trials = pd.DataFrame([planted_trial(*case, 10_000, rng, is_verbose) for case in cases])
        print(trials.groupby("change", sort=False).mean().round(2))
        for job in ("shift", "explain"):
            target(
                f"{job}: the first finding overlaps the slice by over 0.8", trials[job].mean(), at_least=0.8
            )
    if arguments.quiet:
        sizes = [(name, size) for name in QUIET for size in (200, 2000)] * arguments.quiet
        trials = pd.DataFrame([quiet_trial(*case, rng, is_verbose) for case in sizes])
        print(trials.groupby("rows").mean().round(3))
        target("shift: any finding or alert between random halves", trials.either.mean(), at_most=0.05)
        target("explain: any finding between random halves", trials.explain.mean(), at_most=0.05)


if __name__ == "__main__":
    main()
    exit_by_targets()
