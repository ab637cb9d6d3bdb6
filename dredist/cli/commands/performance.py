"""`dredist performance`."""

from typing import Annotated

import typer

from dredist.cli.shared import JOB, SIDES, Flags, with_flags


@with_flags(*JOB, *SIDES, "fail_on_alert")
def performance(
    reference: Annotated[
        str, typer.Argument(help="Rows with labels and predictions: a file, folder, glob or URL.")
    ],
    current: Annotated[
        str | None, typer.Argument(help="Rows with predictions, whose error is wanted.")
    ] = None,
    *,
    label: Annotated[str, typer.Option(help="The column of true values.", metavar="COLUMN")],
    prediction: Annotated[
        str, typer.Option(help="The column of predicted numbers, classes or probabilities.", metavar="COLUMN")
    ],
    metric: Annotated[
        str, typer.Option(help="mae, rmse, accuracy, f1, log_loss or auc.", metavar="NAME")
    ] = "mae",
    positive: Annotated[
        str | None,
        typer.Option(help="The positive class; by default the later in sorted order.", metavar="CLASS"),
    ] = None,
    flags: Flags,
) -> None:
    """Estimate a model's error on rows that have no labels yet."""
    from dredist.api.performance import run_performance

    with flags.running():
        result = run_performance(
            *flags.pair(reference, current),
            label=label,
            prediction=prediction,
            metric=metric,
            positive=positive,
            **flags.job_options,
        )
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(performance)
