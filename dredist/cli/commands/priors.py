"""`dredist priors`."""

from typing import Annotated

import typer

from dredist.cli.shared import JOB, SIDES, Flags, with_flags


@with_flags(*JOB, *SIDES, "fail_on_alert")
def priors(
    train: Annotated[str, typer.Argument(help="Labelled rows: a file, folder, glob or URL.")],
    target: Annotated[str | None, typer.Argument(help="The rows whose class balance is wanted.")] = None,
    *,
    label: Annotated[str, typer.Option(help="The column that holds the classes.", metavar="COLUMN")],
    flags: Flags,
) -> None:
    """Estimate each class's share of a table that has no labels."""
    from dredist.api.priors import run_priors

    with flags.running():
        result = run_priors(*flags.pair(train, target), label=label, **flags.job_options)
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(priors)
