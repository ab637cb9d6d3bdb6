"""`dredist monitor init|run|report|compare|explain|ack`."""

import dataclasses
import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from dredist.cli.shared import OUTPUT, RUNNING, Flags, with_flags
from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.api.monitor import LakeResult, MonitorResult

Config = Annotated[str, typer.Argument(metavar="CONFIG.toml", help="The monitor's configuration.")]
Table = Annotated[str | None, typer.Option(metavar="NAME", help="In a lake, the table that is meant.")]
_RANGE = "snapshots: a name, the start of names (2024-02), FIRST..LAST, `latest`, or several with commas."


def init(
    config: Config = "monitor.toml",
    data: Annotated[str | None, typer.Option(metavar="PATH", help="A table, or a lake's root.")] = None,
) -> None:
    """Write a commented configuration."""
    from dredist.monitor.starter import write_starter
    from dredist.report.text import inert

    for sentence in write_starter(config, data):
        print(inert(sentence))
    print(f"Wrote {config}. Check its [source], then: dredist monitor run {config}")


@with_flags(*RUNNING, "fail_on_alert")
def run(
    config: Annotated[list[str], typer.Argument(metavar="CONFIG.toml...", help="One or more monitors.")],
    flags: Flags,
    new_basis: Annotated[
        str | None,
        typer.Option(
            metavar="SNAPSHOT", help="The data has moved for good: start afresh from this snapshot."
        ),
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="In a lake, the table that --new-basis is for.")
    ] = None,
    index: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Folder for index.html; by default `monitors`, beside several configs."
        ),
    ] = None,
) -> None:
    """Read the new snapshots, judge them and write the report."""
    from dredist.api.monitor import run_monitor

    if len(config) > 1 or index:
        raise SystemExit(_run_many(config, flags, table, new_basis, index))
    with flags.running():
        result = run_monitor(config[0], table=table, new_basis=new_basis)
    raise SystemExit(_conclude(result, flags))


def _show(result: "MonitorResult | LakeResult", flags: Flags) -> None:
    from dredist.api.monitor import LakeResult
    from dredist.monitor.folder import INDEX
    from dredist.report.text import inert
    from dredist.tables.files import redact

    is_lake = isinstance(result, LakeResult)
    dataclasses.replace(flags, fail_on_alert=False, out=None).conclude(
        result, None if is_lake else result.out
    )
    if is_lake and not flags.json:
        print(inert(f"Index: {redact(result.out)}/{INDEX}"))


def _conclude(result: "MonitorResult | LakeResult", flags: Flags, *, is_quiet: bool = False) -> int:
    """Print one monitor's outcome, and return its exit code."""
    from dredist.report.text import inert

    for problem in result.problems:
        print(f"Error: {inert(problem)}", file=sys.stderr)
    if not is_quiet:
        _show(result, flags)
    return (
        3 if flags.fail_on_alert and result.alert else 2 if result.problems else int(result.delivery_failed)
    )


def _run_many(
    configs: list[str], flags: Flags, table: str | None, new_basis: str | None, index: str | None
) -> int:
    """One that fails stops no other. The exit code is the gravest of theirs."""
    from dredist.api.monitor import run_monitor, write_index
    from dredist.monitor.folder import INDEX, ReportFolder
    from dredist.monitor.run import reason_for
    from dredist.report.text import inert
    from dredist.store.output import to_json

    above = os.path.commonpath([os.path.dirname(os.path.abspath(config)) for config in configs])
    outcomes: dict[str, MonitorResult | LakeResult | str] = {}
    codes = []
    with flags.running():
        for config in dict.fromkeys(configs):
            try:
                outcomes[config] = result = run_monitor(config, table=table, new_basis=new_basis)
            except Exception as error:
                outcomes[config] = reason = reason_for(error)
                print(inert(f"Error: {'' if config in reason else f'{config}: '}{reason}"), file=sys.stderr)
                codes.append(2 if isinstance(error, InputError) else 1)
            else:
                codes.append(_conclude(result, flags, is_quiet=flags.json))
            print(end="" if flags.json else "\n")
    write_index(outcomes, folder := ReportFolder(index or os.path.join(above, "monitors"), is_index=True))
    if flags.json:
        each = [
            {"config": c, **({"error": r} if isinstance(r, str) else r.summary())}
            for c, r in outcomes.items()
        ]
        print(to_json({"monitors": each}))
    else:
        print(inert(f"Index: {folder.name}/{INDEX}"))
    return max(codes)


@with_flags("out", "json", "fail_on_alert")
def report(config: Config, flags: Flags, table: Table = None) -> None:
    """Write the report again, from the store alone."""
    from dredist.api.monitor import report_monitor

    _show(result := report_monitor(config, table=table, out=flags.out), flags)
    if flags.fail_on_alert and result.alert:
        raise SystemExit(3)


@with_flags(*OUTPUT, "json", "fail_on_alert")
def compare(
    config: Config,
    reference: Annotated[str, typer.Argument(help=f"The earlier {_RANGE}")],
    current: Annotated[str, typer.Argument(help=f"The later {_RANGE}")],
    flags: Flags,
    table: Table = None,
) -> None:
    """Set one range of snapshots against another, from the store alone."""
    from dredist.api.monitor import compare_ranges

    flags.conclude(
        compare_ranges(config, reference, current, table=table, out=flags.out, overwrite=flags.overwrite)
    )


@with_flags(*OUTPUT, *RUNNING)
def explain(
    config: Config,
    snapshot: Annotated[str, typer.Argument(help="Its name, or `latest`.")],
    flags: Flags,
    table: Table = None,
) -> None:
    """Search one snapshot for the slices that changed, and write their rows."""
    from dredist.api.monitor import Monitor, explanation_folder

    out = flags.out or explanation_folder(config, table, snapshot)
    with flags.running():
        result = Monitor(config, table=table).explain(
            snapshot, out=out, overwrite=flags.overwrite or not flags.out
        )
    flags.conclude(result, out)


def ack(
    config: Config,
    incident: Annotated[str, typer.Argument(help="Its id, a snapshot that it holds, or `latest`.")],
    expected: Annotated[bool, typer.Option("--expected", help="Also make it the new normal.")] = False,
    table: Table = None,
) -> None:
    """Stop an incident from paging."""
    from dredist.api.monitor import Monitor
    from dredist.report.text import inert

    found = Monitor(config, table=table).acknowledge(incident, expected=expected)
    outcome = "is expected, and counts as normal" if found["status"] == "expected" else "is acknowledged"
    print(inert(f"Incident {found['id']} {outcome}: {found['text']}."))


def register(app: typer.Typer) -> None:
    group = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
    for command in (init, run, report, compare, explain, ack):
        group.command()(command)
    app.add_typer(group, name="monitor", help="Watch a lake or a table on a schedule.")
