"""`dredist demo`."""

import dataclasses
import os
import shlex
import sys
from typing import Annotated

import typer

from dredist.cli.shared import Flags, with_flags
from dredist.errors import InputError

_COLUMNS = "dep_delay,arr_delay,air_time,distance,carrier,origin,dest"
_REFERENCE, _DATA = "month = 1", "month = 7"
_KEEP = "month,day,carrier,flight"


@with_flags("overwrite", "workers", "seed", "json")
def demo(
    flags: Flags,
    out: Annotated[str, typer.Option(help="Folder for the results.", metavar="DIR")] = "dredist-demo",
) -> None:
    """Find what happened in a raw log, odd rows in a table, and an incident in a lake."""
    from dredist.jobs.demo import departure_logs, read_flights
    from dredist.store.output import Folder, OutputFolder

    if "://" in out:
        raise InputError("The demo writes to a local folder. Give --out a path.")
    path, table = os.path.join(out, "flights.parquet"), read_flights()
    with OutputFolder(out, overwrite=flags.overwrite or os.path.exists(path)).claimed() as folder:
        folder.begin()
        # Unrecorded, as they are the inputs of the runs that follow.
        Folder(out).write_table("flights.parquet", table)
        for name, text in departure_logs(table).items():
            Folder(out).write_text(name, text)
    flags = dataclasses.replace(flags, overwrite=True)
    with flags.running():
        _search_log(dataclasses.replace(flags, out=os.path.join(out, "log")), out)
        _search_table(dataclasses.replace(flags, out=out, columns=[_COLUMNS]), path)
        _watch_lake(dataclasses.replace(flags, out=os.path.join(out, "monitor")), path)


def _search_log(flags: Flags, folder: str) -> None:
    from dredist.api.outliers import outliers

    logs = [os.path.join(folder, name) for name in ("departures.log.1", "departures.log")]
    _announce("A raw log: what happened on 8 February?", ["outliers", *logs, "--out", str(flags.out)])
    result = outliers(*logs, **flags.job_options)
    if not flags.json:
        flags.conclude(result)


def _search_table(flags: Flags, path: str) -> None:
    from dredist.api.outliers import outliers

    sides = ["--reference-where", _REFERENCE, "--data-where", _DATA]
    _announce(
        "A table: which July flights are unlike January's?",
        ["outliers", path, *sides, "--columns", _COLUMNS, "--keep", _KEEP],
    )
    tables = flags.source(path, _REFERENCE), flags.source(path, _DATA)
    flags.conclude(outliers(*tables, keep=_KEEP.split(","), **flags.job_options))


def _watch_lake(flags: Flags, path: str) -> None:
    from dredist.api.monitor import run_monitor
    from dredist.monitor.demo import configure_flights

    config = configure_flights(path, str(flags.out), broken_days=5)
    _announce(
        "A lake: which days of 2013 broke? The last five were broken for this demo.",
        ["monitor", "run", str(config)],
    )
    result = run_monitor(config)
    if not flags.json:
        flags.conclude(result)


def _announce(question: str, arguments: list[str]) -> None:
    print(f"\n{question}\n$ dredist {shlex.join(arguments)}\n", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(demo)
