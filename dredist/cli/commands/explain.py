"""`dredist explain`."""

from typing import Annotated

import typer

from dredist.cli.commands.outliers import Ignore, Sample
from dredist.cli.shared import ALERTING, JOB, SIDES, Flags, with_flags


@with_flags(*JOB, *SIDES, *ALERTING)
def explain(
    reference: Annotated[str, typer.Argument(help="The usual data: a file, folder, glob or URL.")],
    metric: Annotated[str, typer.Option(help="The column whose mean moved.", metavar="COLUMN")],
    flags: Flags,
    current: Annotated[
        str | None, typer.Argument(help="The data in which it moved.", show_default=False)
    ] = None,
    weight: Annotated[str | None, typer.Option(help="Weigh each row by this.", metavar="COLUMN")] = None,
    ignore: Ignore = None,
    sample: Sample = True,
) -> None:
    """Say which slices of the rows moved a column's mean."""
    from dredist.api import explain as job

    with flags.running():
        sides = flags.pair(reference, current)
        result = job.explain(
            *sides,
            metric=metric,
            weight=weight,
            false_alarms=flags.false_alarms,
            ignore=ignore,
            sample=sample,
            **flags.job_options,
        )
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(explain)
