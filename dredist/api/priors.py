"""`dredist.class_priors`."""

from __future__ import annotations

import os
import warnings
from typing import Any

from dredist.api.results import Shown, publish
from dredist.jobs import priors as job
from dredist.store.output import output_folder


class PriorsResult(Shown, job.PriorsResult):
    pass


def class_priors(
    train: Any,
    target: Any,
    *,
    label: Any,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    columns: Any = None,
    exclude: Any = None,
    random_state: Any = 0,
) -> PriorsResult:
    """Each class's share of ``target``, from labelled ``train`` rows, assuming that only the shares changed.

    It warns if no mixture of the classes fits the target, or if the columns cannot tell classes apart.

    Parameters
    ----------
    label
        The column of ``train`` that holds the classes, or an array with a label for each row. The target's
        own labels, if it has any, are never used.
    out
        A folder for the summary and the report.
    """
    result = run_priors(
        train,
        target,
        out,
        overwrite,
        label=label,
        columns=columns,
        exclude=exclude,
        random_state=random_state,
    )
    for caution in result.summary()["warnings"]:
        warnings.warn(caution, stacklevel=2)
    return result


def run_priors(
    train: Any, target: Any, out: str | os.PathLike[str] | None, overwrite: bool, **options: Any
) -> PriorsResult:
    """``class_priors`` without the warnings, for callers that show the result's cautions themselves."""
    with output_folder(out, overwrite) as folder:
        result = job.estimate_priors(train, target, folder, **options)
        publish(result, folder)
    return PriorsResult.showing(result)
