"""The class balance of a table that has no labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import pandas as pd

from dredist.engine.inputs import open_table
from dredist.engine.sampling import random_generator
from dredist.fitting.classes import find_classes
from dredist.fitting.prior_fit import PriorFit, fit_priors
from dredist.fitting.supervised import Beside, Values, features_of
from dredist.jobs.result import Result, input_summary
from dredist.store.output import OutputFolder
from dredist.tables.names import as_names
from dredist.tables.reforming import with_labels
from dredist.types import Names, Seed, TableLike


@dataclass(frozen=True, repr=False, eq=False)
class PriorsResult(Result):
    kind = "priors"

    priors: pd.Series
    """Each class's estimated share of the target. They sum to 1."""
    intervals: pd.DataFrame
    """By class, the ``low`` and ``high`` ends of a 95% interval. They assume that the classes are unchanged."""
    train_priors: pd.Series
    """Each class's share of the training data."""
    misfit: float
    """How far the target is from every mixture of the classes: 0 if one fits, 1 if nothing is shared."""
    alert: bool
    """Whether the misfit is above 0.02 and more than chance."""
    fit: PriorFit

    def summary(self) -> dict[str, Any]:
        target, train = self.fit.pair.tables
        return {
            **input_summary({"train": train, "target": target}),
            "priors": self.priors,
            "intervals": dict(zip(self.priors.index, self.intervals.to_numpy(), strict=True)),
            "train_priors": self.train_priors,
            "misfit": self.misfit,
            "left_out": self.fit.pair.encoder.left_out,
            "alert": self.alert,
            "warnings": self.fit.cautions,
        }


def estimate_priors(
    train: TableLike,
    target: TableLike,
    folder: OutputFolder | None,
    *,
    label: Values,
    columns: Names | None,
    exclude: Names | None,
    random_state: Seed,
) -> PriorsResult:
    table = with_labels(open_table(train, "the training data"), label)
    labels = Beside.of(table, str(label) if isinstance(label, Integral) else label, "label")
    other = open_table(target, "the target", names=features_of(table, labels), like=table)
    if len(other.schema) == len(features_of(table, labels)):
        # An array without the label has just been given the other columns' names.
        table, other = replace(table, nameless=False), replace(other, nameless=False)
    classes, excluded = find_classes(table, labels), [*as_names(exclude), *labels.columns]
    fit = fit_priors([table, other], classes, random_generator(random_state), columns, excluded)
    index = pd.Index(classes.values.tolist(), name=next(iter(labels.columns), None))
    result = PriorsResult(
        pd.Series(fit.priors, index, name="prior"),
        pd.DataFrame(fit.intervals, index, columns=["low", "high"]),
        pd.Series(classes.counts / table.rows, index, name="train_prior"),
        fit.misfit,
        not fit.fits,
        fit,
    )
    if folder:
        folder.begin([table, other])
    return result
