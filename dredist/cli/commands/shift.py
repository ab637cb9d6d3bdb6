"""`dredist shift`."""

from typing import Annotated

import typer

from dredist.cli.shared import JOB, SIDES, Flags, with_flags


@with_flags(*JOB, *SIDES, "fail_on_alert")
def shift(
    reference: Annotated[
        str, typer.Argument(help="The usual data: a file, folder, glob, URL or saved sketch.")
    ],
    flags: Flags,
    current: Annotated[str | None, typer.Argument(help="The data to judge.", show_default=False)] = None,
    by: Annotated[str | None, typer.Option(help="Also compare each value's rows.", metavar="COLUMN")] = None,
    threshold: Annotated[
        float, typer.Option(help="The effect above which to alert.", metavar="EFFECT")
    ] = 0.02,
    sample: Annotated[bool, typer.Option(help="Keep typical rows for the report.")] = True,
) -> None:
    """Say whether the data has shifted, by how much, and in which columns."""
    from dredist.api import shift as job

    with flags.running():
        sides = flags.pair(reference, current)
        result = job.shift(*sides, by=by, threshold=threshold, sample=sample, **flags.job_options)
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(shift)
