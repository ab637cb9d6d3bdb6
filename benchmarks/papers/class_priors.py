"""Experiment 5: class priors by L2 mixture matching, and a classifier weighted by them."""

from functools import partial

import numpy as np

from benchmarks.common import target
from benchmarks.papers.shared import IDA_TRAINING_ROWS, Run, by_method, ida, show, standard_error
from dredist import class_priors
from dredist.kernel.centers import typical_distance
from dredist.models.least_squares import KernelClassifier
from dredist.report.plots import new_figure
from dredist.solve import kde

TRIALS = 6
# The test error takes most of the time, so only the first trials measure it.
CLASSIFIED_TRIALS = 2
PRIORS = np.arange(1, 10) / 10
CLASS_ROWS, TEST_ROWS = 20, 50
DEFAULT = "class_priors"


def _kde_matching(x, y, test) -> float:
    """The same L2 matching, between three kernel density estimates tuned by least-squares cross-validation."""
    sigmas = typical_distance(x, x) * 2 ** np.arange(-4.5, 0.5, 0.5)
    a, b, t = ((rows, sigmas[kde.squared_loss(rows, sigmas).argmin()]) for rows in (x[y > 0], x[y < 0], test))
    aa, ab, bb, at, bt = (kde.inner_product(*u, *v) for u, v in ((a, a), (a, b), (b, b), (a, t), (b, t)))
    return float(np.clip((at - bt - ab + bb) / (aa - 2 * ab + bb), 0, 1))


# Each gives the positive class's prior.
METHODS = {
    DEFAULT: lambda x, y, test: class_priors(x, test, label=y).priors[1],
    "KDE matching": _kde_matching,
    "Classify and count": lambda x, y, test: np.mean(KernelClassifier().fit(x, y).predict(test) > 0),
    "Training priors": lambda x, y, test: 0.5,
}


def main(run: Run) -> None:
    for index, name in enumerate(run.some(IDA_TRAINING_ROWS)):
        x, y = ida(name)
        for prior in run.some(PRIORS):
            for trial in range(run.trials):
                rng, count = (
                    np.random.default_rng([index, round(10 * prior), trial]),
                    round(prior * TEST_ROWS),
                )
                positive, negative = (rng.permutation(np.flatnonzero(y == label)) for label in (1, -1))
                train = np.append(positive[:CLASS_ROWS], negative[:CLASS_ROWS])
                test = np.append(positive[CLASS_ROWS:][:count], negative[CLASS_ROWS:][: TEST_ROWS - count])
                judge = partial(_errors, x, y, train, test, trial < CLASSIFIED_TRIALS)
                run.measure(
                    METHODS, (x[train], y[train], x[test]), judge, data=name, prior=prior, trial=trial
                )
    results = run.results()
    table = results.groupby("method", sort=False)[["prior error", "test error"]].mean()
    table.insert(1, "±", standard_error(results, "prior error"))
    show(table, results)
    by_trial = by_method(results, "trial", "prior error")
    lead = by_trial.loc["Classify and count"] - by_trial.loc[DEFAULT]
    print(f"Lead over classify and count, on the same rows: {lead.mean():.4f} ± {lead.sem():.4f}\n")
    for peer in ("Classify and count", "KDE matching"):
        target(
            f"Prior error over that of {peer}",
            table.loc[DEFAULT, "prior error"] / table.loc[peer, "prior error"],
            at_most=1,
        )
    figure, panels = new_figure(9, 2.9, 1, 2)
    for axes, measure in zip(panels, ("prior error", "test error"), strict=True):
        for method, row in by_method(results, "prior", measure).iterrows():
            axes.plot(row, marker=".", linewidth=3 if method == DEFAULT else 1, label=method)
        axes.set(xlabel="True prior", ylabel=f"Mean {measure}", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    run.save(figure)


def _errors(x, y, train, test, classify, prior) -> dict[str, float]:
    errors = {"prior error": abs(prior - np.mean(y[test] > 0))}
    if classify:
        model = KernelClassifier(priors=[1 - prior, prior]).fit(x[train], y[train])
        errors["test error"] = np.mean(model.predict(x[test]) != y[test])
    return errors
