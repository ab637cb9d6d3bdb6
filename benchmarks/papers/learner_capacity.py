"""Experiment 2 again: how the gain from weights depends on the learner's capacity.

The learner is the paper's: 50 kernels and no intercept, with width and ridge chosen by weighted cross-validation.
"""

import numpy as np
import pandas as pd

from benchmarks.common import target
from benchmarks.papers.authors_regression import grid_errors
from benchmarks.papers.covariate_shift import KERNELS, REGRESSIONS, SETS, load, split
from benchmarks.papers.shared import Run, published_ulsif, show

TRIALS = 20
SIGMAS, LAMS = 2.0 ** np.arange(-3, 4), np.logspace(-7, 0, 8)
GRIDS = {
    "Every width and ridge": (SIGMAS > 0, LAMS > 0),
    "Ridge from 0.001": (SIGMAS > 0, LAMS > 9e-4),
    "Ridge from 0.1": (SIGMAS > 0, LAMS > 0.09),
    "Width up to 0.5": (SIGMAS <= 0.5, LAMS > 0),
    "Width from 2, ridge from 0.001": (SIGMAS >= 2, LAMS > 9e-4),
}


def main(run: Run) -> None:
    for index, name in enumerate(run.some(SETS)):
        x, y = load(name)
        for trial in range(run.trials):
            column, train, test = split(x, np.random.default_rng([index, trial]))
            methods = {
                "No weights": np.ones(len(train)),
                "True weights": np.square(x[train, column]),
                "uLSIF": published_ulsif(x[test], x[train]),
            }
            for method, weights in methods.items():
                held_out, predicted = grid_errors(
                    x[train], y[train], weights, x[test[:KERNELS]], x[test], SIGMAS, LAMS
                )
                wrong = (
                    np.square(predicted - y[test, None])
                    if name in REGRESSIONS
                    else np.sign(predicted) != y[test, None]
                )
                errors = wrong.mean(axis=1)
                for grid, allowed in GRIDS.items():
                    cells = np.ix_(*allowed)
                    error = errors[cells].flat[held_out[cells].argmin()]
                    run.records.append(
                        {"data": name, "trial": trial, "method": method, "grid": grid, "error": error}
                    )
    means = run.results().pivot_table("error", ["method", "grid"], "data", sort=False)
    unweighted = means.loc["No weights"]
    table = pd.DataFrame(
        {method: (means.loc[method] / unweighted).mean(axis=1) for method in ("uLSIF", "True weights")}
    )
    table["Unweighted, over the full grid's"] = (unweighted / unweighted.iloc[0]).mean(axis=1)
    show(table, digits=2)
    show(means.loc["uLSIF"] / unweighted, digits=2)
    target("Relative test error of uLSIF on the full grid", table["uLSIF"].iloc[0], at_most=0.96)
