"""`dredist weights`."""

from typing import Annotated

import typer

from dredist.cli.shared import JOB, SIDES, Flags, split_names, with_flags


@with_flags(*JOB, *SIDES, "keep", "fail_on_alert")
def weights(
    train: Annotated[str, typer.Argument(help="The rows to weigh: a file, folder, glob or URL.")],
    target: Annotated[str | None, typer.Argument(help="The rows that they should resemble.")] = None,
    flatten: Annotated[
        float, typer.Option(help="Raise the weights to this power, 0 to 1.", metavar="POWER")
    ] = 1.0,
    clip: Annotated[float | None, typer.Option(help="The largest weight allowed.", metavar="WEIGHT")] = None,
    *,
    flags: Flags,
) -> None:
    """Weigh training rows so that they resemble a target."""
    from dredist.api.weights import run_weights

    with flags.running():
        result = run_weights(
            *flags.pair(train, target),
            flatten=flatten,
            clip=clip,
            keep=split_names(flags.keep),
            **flags.job_options,
        )
    flags.conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(weights)
