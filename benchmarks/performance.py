"""`dredist.performance`: its error and coverage under pure covariate shift, and its error on flights and Elec2.

NannyML pins older libraries, so it runs in an environment of its own: `--nannyml path/to/its/python`.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import dredist
from benchmarks.common import DATA, parser, target

TRUTH = {
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
    "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
    "log_loss": metrics.log_loss,
    "auc": metrics.roc_auc_score,
}
REGRESSION, CLASSIFICATION = ("mae", "rmse"), ("accuracy", "f1", "log_loss", "auc")
FLIGHT_INPUTS = ["hour", "distance", "carrier", "origin", "dep_delay"]
# Or NannyML reports each call to its makers.
QUIET = {"NML_DISABLE_USAGE_LOGGING": "1"}
Case = tuple[str, pd.DataFrame, pd.DataFrame, tuple[str, ...]]


def simulated(rng: np.random.Generator, rows: int) -> Iterator[Case]:
    """Two of five inputs move. The model misses a curve and an interaction, and the noise grows with an input."""
    x = rng.normal(size=(2, rows, 5))
    x[1] = x[1] * [0.9, 1, 1, 1, 1] + [0.8, 0.4, 0, 0, 0]
    a, b, c = np.moveaxis(x, 2, 0)[:3]
    numbers = a + c + 0.4 * a**2 + 0.3 * a * b + np.exp(0.4 * a) * rng.normal(size=a.shape), a + c + 0.4
    classes = rng.random(a.shape) < expit(2 * c * expit(1 - 2 * a) + 0.5 * b), expit(1.5 * c + 0.3 * b)
    for (y, guess), names in ((numbers, REGRESSION), (classes, CLASSIFICATION)):
        sides = (pd.DataFrame(x[k], columns=list("abcde")).assign(y=y[k] * 1, guess=guess[k]) for k in (0, 1))
        yield "simulated", *sides, names


def with_predictions(
    table: pd.DataFrame, inputs: list[str], label: pd.Series, train: pd.Index
) -> pd.DataFrame:
    """The rows outside ``train``, with the predictions of boosted trees that were fitted on it."""
    x = table[inputs].apply(
        lambda column: column if column.dtype.kind in "iuf" else column.astype("category")
    )
    if label.dtype == bool:
        guess = (
            HistGradientBoostingClassifier(random_state=0)
            .fit(x.loc[train], label[train])
            .predict_proba(x)[:, 1]
        )
    else:
        guess = HistGradientBoostingRegressor(random_state=0).fit(x.loc[train], label[train]).predict(x)
    return table[inputs].assign(y=label * 1, guess=guess).drop(train)


def flights() -> tuple[pd.Series, list[tuple[pd.DataFrame, tuple[str, ...]]]]:
    """Each row's month; and the arrival delay, and whether it exceeds 15 minutes, by models of half of January."""
    table = pd.read_parquet(next((DATA / "flights").glob("*.parquet"))).dropna(subset="arr_delay")
    train, delay = table[table["month"] == 1].sample(frac=0.5, random_state=0).index, table["arr_delay"]
    tasks = ((delay, REGRESSION), (delay > 15, CLASSIFICATION))
    return table["month"].drop(train), [
        (with_predictions(table, FLIGHT_INPUTS, y, train), names) for y, names in tasks
    ]


def resampled(tasks: list, rng: np.random.Generator, rows: int) -> Iterator[Case]:
    """Real rows, of which the current ones are drawn by their inputs alone: late, long and evening flights."""
    for table, names in tasks:
        table = table.sample(20 * rows, random_state=rng)
        pool = table[rows:]
        odds = np.exp(pool[["dep_delay", "distance", "hour"]].rank(pct=True) @ [2, 1, 1])
        yield (
            "flights, resampled",
            table[:rows],
            pool[rng.random(len(pool)) < rows * odds / odds.sum()],
            names,
        )


def real(months: pd.Series, tasks: list, rows: int) -> Iterator[Case]:
    """Later months against January, and later stretches of Elec2 against the one that follows the training rows."""
    for table, names in tasks:
        for month in (3, 5, 7, 9, 11):
            reference, current = (table[months == k].sample(rows, random_state=0) for k in (1, month))
            yield "flights", reference, current, names
    table = pd.read_csv(next((DATA / "streams").glob("*.csv*")))[18_000:]
    table = with_predictions(table, list(table.columns[:-1]), table["class"] == 1, table.index[:5000])
    for start in range(5000, 20_000, 3000):
        yield "Elec2", table[:5000][:rows], table[start : start + 3000], CLASSIFICATION


def by_nannyml(python: str, cases: list[Case]) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        for k, (_, reference, current, _) in enumerate(cases):
            reference.to_csv(f"{folder}/{k}-reference.csv", index=False)
            current.drop(columns="y").to_csv(f"{folder}/{k}-current.csv", index=False)
        script, wanted = (
            Path(__file__).with_name("performance_nannyml.py"),
            json.dumps([case[3] for case in cases]),
        )
        subprocess.run(
            [python, str(script), folder, wanted],
            check=True,
            stdout=subprocess.DEVNULL,
            env=os.environ | QUIET,
        )
        return json.loads(Path(folder, "estimates.json").read_text())


def measure(cases: list[Case], nannyml: str | None) -> pd.DataFrame:
    records, peers = [], by_nannyml(nannyml, cases) if nannyml else [{}] * len(cases)
    for (data, reference, current, names), peer in zip(cases, peers, strict=True):
        for name in names:
            truth = TRUTH[name](current["y"], current["guess"])
            found = dredist.performance(
                reference, current.drop(columns="y"), label="y", prediction="guess", metric=name
            )
            estimates = {
                "dredist": found.estimate,
                "no change": found.reference,
                "NannyML": peer.get(name, np.nan),
            }
            errors = {method: 100 * abs(value / truth - 1) for method, value in estimates.items()}
            low, high = found.interval
            interval = {"covered": 100.0 * (low <= truth <= high), "half width": 50 * (high - low) / truth}
            records.append({"data": data, "metric": name, **errors, **interval})
    means = pd.DataFrame(records).groupby(["data", "metric"], sort=False).mean()
    print(
        "Mean absolute error, coverage and width, all in percent",
        means.round(1).to_string(),
        sep="\n",
        flush=True,
    )
    return means


def main() -> bool:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=10)
    options.add_argument("--seed", type=int, default=1, help="the method was designed on seed 0")
    options.add_argument("--nannyml", metavar="PYTHON", help="an interpreter that has NannyML")
    chosen = options.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    rng = np.random.default_rng(chosen.seed)
    if chosen.quick:
        pure = measure(list(simulated(rng, 150))[:1], None)
    else:
        months, tasks = flights()
        draws = ([*simulated(rng, 5000), *resampled(tasks, rng, 5000)] for _ in range(chosen.trials))
        pure = measure([case for cases in draws for case in cases], chosen.nannyml)
        measure(list(real(months, tasks, 10_000)), chosen.nannyml)
    met = [
        target("Covariate shift: worst mean error, in percent", pure["dredist"].max(), at_most=5),
        target("Covariate shift: coverage, in percent", pure["covered"].mean(), at_least=90),
    ]
    return all(met) or chosen.quick


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
