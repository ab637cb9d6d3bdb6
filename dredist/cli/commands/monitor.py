"""`dredist monitor init|run|report|compare`."""

import sys
from typing import Annotated

import typer

from dredist.cli.shared import OUTPUT, RUNNING, Flags, with_flags

Config = Annotated[str, typer.Argument(metavar="CONFIG.toml", help="The monitor's configuration.")]
_RANGE = "snapshots: a name, the start of names (2024-02), FIRST..LAST, `latest`, or several with commas."


def init(
    config: Config = "monitor.toml",
    data: Annotated[str | None, typer.Option(metavar="PATH", help="The data to watch.")] = None,
) -> None:
    """Write a commented configuration."""
    from dredist.monitor.starter import write_starter

    write_starter(config, data)
    print(f"Wrote {config}. Check its [source], then: dredist monitor run {config}")


@with_flags(*RUNNING, "fail_on_alert")
def run(
    config: Config,
    flags: Flags,
    new_basis: Annotated[
        str | None,
        typer.Option(
            metavar="SNAPSHOT", help="The data has moved for good: start afresh from this snapshot."
        ),
    ] = None,
) -> None:
    """Read the new snapshots, judge them and write the report."""
    from dredist.api.monitor import run_monitor
    from dredist.report.text import inert

    with flags.running():
        result = run_monitor(config, new_basis=new_basis)
    for problem in result.problems:
        print(f"Error: {inert(problem)}", file=sys.stderr)
    flags.conclude(result, result.out)
    if result.problems or result.delivery_failed:
        raise SystemExit(2 if result.problems else 1)


@with_flags("out", "json", "fail_on_alert")
def report(config: Config, flags: Flags) -> None:
    """Write the report again, from the store alone."""
    from dredist.api.monitor import report_monitor

    result = report_monitor(config, out=flags.out)
    flags.conclude(result, result.out)


@with_flags(*OUTPUT, "json", "fail_on_alert")
def compare(
    config: Config,
    reference: Annotated[str, typer.Argument(help=f"The earlier {_RANGE}")],
    current: Annotated[str, typer.Argument(help=f"The later {_RANGE}")],
    flags: Flags,
) -> None:
    """Set one range of snapshots against another, from the store alone."""
    from dredist.api.monitor import compare_ranges

    flags.conclude(compare_ranges(config, reference, current, out=flags.out, overwrite=flags.overwrite))


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (init, run, report, compare):
        group.command()(command)
    app.add_typer(group, name="monitor", help="Watch a lake or a table on a schedule.")
