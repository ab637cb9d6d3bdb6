"""Experiment 2: the test error of kernel least squares under each method's weights, over that with none."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import DATA, target
from benchmarks.papers import authors_regression
from benchmarks.papers.shared import PAPER_METHODS, Run, by_method, ida, show
from dredist import importance_weights
from dredist.models.least_squares import KernelRegressor

TRIALS = 10
REGRESSIONS = ("kin-8fh", "kin-8fm", "kin-8nh", "kin-8nm", "abalone")
SETS = (*REGRESSIONS, "image", "ringnorm", "twonorm", "waveform")
TRAINING_ROWS, TEST_ROWS, KERNELS = 100, 500, 50
DEFAULT = "importance_weights, defaults"


def main(run: Run) -> None:
    for index, name in enumerate(run.some(SETS)):
        x, y = load(name)
        for trial in range(run.trials):
            column, train, test = split(x, np.random.default_rng([index, trial]))
            methods = {
                DEFAULT: lambda p, q: importance_weights(q, p),
                "The same, flatten=0.5": lambda p, q: importance_weights(q, p, flatten=0.5),
                **PAPER_METHODS,
                "True weights": lambda p, q, column=column: np.square(q[:, column]),
                "No weights": lambda p, q: np.ones(len(q)),
            }
            judge = partial(_test_error, x, y, train, test, name in REGRESSIONS)
            run.measure(methods, (x[test], x[train]), judge, data=name, trial=trial)
    results = run.results()
    table = _relative(results, "error")
    for model in ("stiff", "authors'"):
        table[[f"mean, {model}", f"±, {model}"]] = _relative(results, f"{model} error")[["mean", "±"]]
    show(table.drop("No weights"), results, 2)
    target("Relative test error, published uLSIF", table.loc["uLSIF, as published", "mean"], at_most=0.96)
    target("Relative test error, defaults", table.loc[DEFAULT, "mean"], at_most=0.93)


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name in REGRESSIONS:
        values = (
            pd.read_csv(DATA / "regression" / f"{name}.csv.gz").select_dtypes("number").to_numpy(np.float64)
        )
        x, y = values[:, :-1], values[:, -1]
    else:
        x, y = ida(name)
    return (x - x.min(axis=0)) / np.ptp(x, axis=0), y


def split(x: np.ndarray, rng: np.random.Generator) -> tuple[int, np.ndarray, np.ndarray]:
    """A column that is nearly always 0 yields too few test rows to place the kernels, and is drawn again."""
    while True:
        column, order = int(rng.integers(x.shape[1])), rng.permutation(len(x))
        test = order[rng.random(len(x)) < np.square(x[order, column])][:TEST_ROWS]
        if len(test) >= KERNELS:
            return column, rng.permutation(np.setdiff1d(order, test))[:TRAINING_ROWS], test


def _test_error(x, y, train, test, is_regression, weights) -> dict[str, float]:
    """Of the tuned model, of a stiff one whose ridge is too strong for it to fit everywhere, and of the authors'."""
    weights, centers = weights if weights.any() else np.ones(len(train)), x[test[:KERNELS]]
    predictions = {
        "authors' error": authors_regression.predict(x[train], y[train], weights, centers, x[test])
    }
    for name, lam in (("error", None), ("stiff error", 1.0)):
        model = KernelRegressor(centers=centers, lam=lam, standardize=False)
        predictions[name] = model.fit(x[train], y[train], weights).predict(x[test])
    return {
        name: np.mean(np.square(predicted - y[test]) if is_regression else np.sign(predicted) != y[test])
        for name, predicted in predictions.items()
    }


def _relative(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Each set's ratio of mean errors, their mean, and its standard error by the delta method."""
    means = by_method(results, "data", measure)
    ratios, variances = means / means.loc["No weights"], []
    for name, rows in results.groupby("data"):
        errors = by_method(rows, "trial", measure)
        residuals = errors - np.outer(ratios.loc[errors.index, name], errors.loc["No weights"])
        variances.append(np.square(residuals.sem(axis=1) / errors.loc["No weights"].mean()))
    return ratios.assign(**{"mean": ratios.mean(axis=1), "±": np.sqrt(sum(variances)) / len(variances)})
