"""`dredist shift`."""

from typing import Annotated

import typer

from dredist.cli.commands.outliers import Ignore, Sample
from dredist.cli.shared import ALERTING, JOB, SIDES, Flags, with_flags


@with_flags(*JOB, *SIDES, *ALERTING)
def shift(
    reference: Annotated[
        str, typer.Argument(help="The usual data: a file, folder, glob, URL or saved sketch.")
    ],
    flags: Flags,
    current: Annotated[str | None, typer.Argument(help="The data to judge.", show_default=False)] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also compare the rows with each value of these.", metavar="A,B")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Alert only if the effect is above this.", metavar="EFFECT")
    ] = None,
    ignore: Ignore = None,
    sample: Sample = True,
) -> None:
    """Say whether the data has shifted, by how much, what changed and where."""
    from dredist.api import shift as job

    with flags.running():
        sides = flags.pair(reference, current)
        result = job.shift(
            *sides,
            by=by,
            false_alarms=flags.false_alarms,
            threshold=threshold,
            ignore=ignore,
            sample=sample,
            **flags.job_options,
        )
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(shift)
