"""`dredist changes`."""

from typing import Annotated

import typer

from dredist.cli.shared import JOB, Flags, with_flags


@with_flags(*JOB, "fail_on_alert")
def changes(
    data: Annotated[str, typer.Argument(help="A series or a table of events: a file, folder, glob or URL.")],
    *,
    time: Annotated[
        str | None, typer.Option(help="The column that orders the rows.", metavar="COLUMN")
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(
            help="Compare periods of 15min, 6h, 1d, 1w, 1mo or the like, not rows.", metavar="PERIOD"
        ),
    ] = None,
    score: Annotated[str, typer.Option(help="l2 or pearson.", metavar="NAME")] = "l2",
    flags: Flags,
) -> None:
    """Find when the data changed and stayed changed."""
    from dredist.api.changes import changes as find_changes

    with flags.running():
        result = find_changes(flags.source(data), time, every, score=score, **flags.job_options)
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(changes)
