"""`dredist inspect`."""

from typing import Annotated

import typer

from dredist.cli.shared import CHOOSING, READING, RUNNING, Flags, split_names, with_flags


@with_flags(*READING, *CHOOSING, *RUNNING)
def inspect(data: Annotated[str, typer.Argument(help="A file, folder, glob or URL.")], flags: Flags) -> None:
    """Show a few parsed rows, and how each column is encoded or why it is left out."""
    from dredist.jobs.inspect import inspect_table

    with flags.running():
        result = inspect_table(
            flags.source(data),
            columns=split_names(flags.columns),
            exclude=split_names(flags.exclude),
            random_state=flags.seed,
        )
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(inspect)
