"""`dredist templates`."""

from typing import Annotated

import typer

from dredist.cli.shared import READING, RUNNING, SIDES, Flags, with_flags


@with_flags(*READING, *SIDES, *RUNNING, "fail_on_alert")
def templates(
    log: Annotated[str, typer.Argument(help="A file, folder, glob or URL.")],
    flags: Flags,
    later: Annotated[
        str | None, typer.Argument(help="A log to compare with the first.", metavar="[LOG]")
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="The column of messages, if the table is no raw log.", metavar="NAME")
    ] = None,
    top: Annotated[int, typer.Option(help="How many templates to show.", metavar="N", min=1)] = 50,
) -> None:
    """Count a log's templates; with two logs, show what is new, gone and changed."""
    from dataclasses import replace

    from dredist.jobs.templates import count_templates

    is_pair = later or flags.split or flags.time or flags.reference_where or flags.data_where
    first, second = flags.pair(log, later) if is_pair else (flags.source(log), None)
    with flags.running():
        result = count_templates(first, second, column)
    flags.conclude(replace(result, top=top))


def register(app: typer.Typer) -> None:
    app.command()(templates)
