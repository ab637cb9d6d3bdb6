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
    """Find odd flights, then monitor a year of them day by day."""
    from dredist.api.monitor import run_monitor
    from dredist.api.outliers import outliers
    from dredist.jobs.demo import read_flights
    from dredist.monitor.demo import configure_flights
    from dredist.store.output import Folder, OutputFolder

    if "://" in out:
        raise InputError("The demo writes to a local folder. Give --out a path.")
    path, table = os.path.join(out, "flights.parquet"), read_flights()
    with OutputFolder(out, overwrite=flags.overwrite or os.path.exists(path)).claimed() as folder:
        folder.begin()
        # Unrecorded, as it is the input of the runs that follow.
        Folder(out).write_table("flights.parquet", table)
    flags = dataclasses.replace(flags, out=out, overwrite=True, columns=[_COLUMNS])
    with flags.running():
        command = ["dredist", "outliers", path, "--reference-where", _REFERENCE, "--data-where", _DATA]
        _announce(
            "Which July flights are unlike January's?", [*command, "--columns", _COLUMNS, "--keep", _KEEP]
        )
        tables = flags.source(path, _REFERENCE), flags.source(path, _DATA)
        flags.conclude(outliers(*tables, keep=_KEEP.split(","), **flags.job_options))
        watched = os.path.join(out, "monitor")
        command = ["dredist", "monitor", "run", os.path.join(watched, "flights.toml")]
        _announce("\nWhich days of 2013 broke? The last five were broken for this demo.", command)
        year = run_monitor(configure_flights(path, watched, broken_days=5))
    if not flags.json:
        flags.conclude(year, watched)


def _announce(question: str, command: list[str]) -> None:
    print(f"{question}\n$ {shlex.join(command)}\n", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(demo)
