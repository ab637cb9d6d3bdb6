"""The flags that commands share, declared once, and what a command does with them."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.jobs.result import Result
    from dredist.tables.source import Source

Names = list[str] | None


def _flag(text: str, metavar: str | None = None, *names: str, **options: Any) -> Any:
    return Option(*names, help=text, metavar=metavar, show_default=False, **options)


@dataclass(frozen=True)
class Flags:
    out: Annotated[str | None, _flag("Folder for the results and the report.", "DIR")] = None
    overwrite: Annotated[bool, _flag("Replace earlier results in that folder.", None, "--overwrite")] = False
    keep: Annotated[Names, _flag("Columns to copy beside each row's results.", "A,B")] = None
    columns: Annotated[Names, _flag("Use only these columns.", "A,B")] = None
    exclude: Annotated[Names, _flag("Leave these columns out.", "A,B")] = None
    kind: Annotated[
        Names, _flag("Encode a column as number, category, text, ip, time or length.", "COLUMN=KIND")
    ] = None
    where: Annotated[str | None, _flag('Use only rows that pass, as in "status >= 500".', "FILTER")] = None
    reference_where: Annotated[str | None, _flag("The same, for the first table alone.", "FILTER")] = None
    data_where: Annotated[str | None, _flag("The same, for the second table alone.", "FILTER")] = None
    time: Annotated[str | None, _flag("The column with each row's time; --split cuts on it.", "COLUMN")] = (
        None
    )
    split: Annotated[
        str | None, _flag("Rows before this are the reference; the rest are judged.", "WHEN")
    ] = None
    format: Annotated[str | None, _flag("Text files are csv, jsonl, log, zeek or access.", "NAME")] = None
    field: Annotated[Names, _flag("Cut a column from each message of a log.", "NAME=REGEX")] = None
    separator: Annotated[str | None, _flag("Their field separator.", "CHAR")] = None
    decimal: Annotated[str | None, _flag("Their decimal mark.", "CHAR")] = None
    encoding: Annotated[str | None, _flag("Their character encoding.", "NAME")] = None
    header: Annotated[int | None, _flag("The line of their header; 0 for none.", "LINE")] = None
    date_order: Annotated[str | None, _flag("Their dates are dmy or mdy.", "ORDER")] = None
    on_bad_rows: Annotated[str, _flag("At a malformed line, stop (the default) or skip.", "ACTION")] = "stop"
    scheduler: Annotated[str | None, _flag("Run on this Dask scheduler.", "ADDRESS")] = None
    workers: Annotated[int | None, _flag("Run on a local cluster of this size.", "N", min=1)] = None
    seed: Annotated[int, _flag("Seed for sampling; 0 by default.", "N", min=0)] = 0
    json: Annotated[bool, _flag("Print only the summary, as JSON.", None, "--json")] = False
    false_alarms: Annotated[
        float, _flag("The chance of an alert when nothing is wrong; 0.01 by default.", "RATE")
    ] = 0.01
    fail_on_alert: Annotated[
        bool, _flag("Exit with code 3 if something is found.", None, "--fail-on-alert")
    ] = False

    @property
    def job_options(self) -> dict[str, Any]:
        """The keyword arguments that every job takes."""
        return {
            "out": self.out, "overwrite": self.overwrite, "random_state": self.seed,
            "columns": split_names(self.columns), "exclude": split_names(self.exclude),
        }  # fmt: skip

    def source(self, path: str, where: str | None = None) -> "Source":
        from dredist.tables.source import source

        kinds = [item.rpartition("=") for item in split_names(self.kind) or ()]
        if not all(name for name, _, _ in kinds):
            raise InputError("--kind takes a column and a kind, as in --kind port=category.")
        fields = [item.partition("=") for item in self.field or ()]
        if not all(name and pattern for name, _, pattern in fields):
            raise InputError("--field takes a name and a pattern, as in --field block='blk_-?\\d+'.")
        filters = [text for text in (self.where, where) if text]
        return source(
            path,
            where=f"({filters[0]}) and ({filters[1]})" if len(filters) > 1 else next(iter(filters), None),
            kinds={name: kind for name, _, kind in kinds},
            fields={name: pattern for name, _, pattern in fields},
            **{name: getattr(self, name) for name in _TEXT},
        )

    def pair(self, first: str, second: str | None) -> tuple["Source", "Source"]:
        """Two tables, or one table cut in two by --split or by a filter for each side."""
        if (self.time is None) != (self.split is None):
            raise InputError("--time and --split go together, as in --time ts --split 2024-03-01T12:00.")
        if second is None and self.split is None and not (self.reference_where and self.data_where):
            raise InputError("Give a second table, or cut this one in two with --time COLUMN --split WHEN.")
        reference = self.source(first, self.reference_where)
        data = self.source(second or first, self.data_where)
        if self.time is None or self.split is None:
            return reference, data
        return (
            dataclasses.replace(reference, split=(self.time, "<", self.split)),
            dataclasses.replace(data, split=(self.time, ">=", self.split)),
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """The cluster, and progress bars."""
        from dredist.engine.cluster import cluster
        from dredist.engine.progress import bars_on_terminal

        bars_on_terminal.set(True)
        try:
            with cluster(self.scheduler, self.workers):
                yield
        except KeyboardInterrupt:
            print(
                "Interrupted, and the work is cancelled. Run the same command again to finish.",
                file=sys.stderr,
            )
            raise SystemExit(130) from None

    def conclude(self, result: "Result", out: str | None = None) -> None:
        """Print the result, and exit with code 3 if that was asked for and it is an alert."""
        from rich.console import Console

        from dredist.report import render, text
        from dredist.store.output import to_json
        from dredist.tables.files import redact

        if self.json:
            print(to_json(result.summary()))
        else:
            folder = redact((out or self.out or "").rstrip("/"))
            render.show(result, Console(), folder)
            if folder:
                print(f"Report: {text.inert(folder)}/report.html")
        if self.fail_on_alert and render.overview(result).alert:
            raise SystemExit(3)


_TEXT = ("format", "separator", "decimal", "encoding", "header", "date_order", "on_bad_rows")
OUTPUT = ("out", "overwrite")
READING = ("where", "field", *_TEXT)
CHOOSING = ("columns", "exclude", "kind", "seed")
SIDES = ("reference_where", "data_where", "time", "split")
ALERTING = ("false_alarms", "fail_on_alert")
RUNNING = ("scheduler", "workers", "json")
JOB = (*OUTPUT, *READING, *CHOOSING, *RUNNING)


def split_names(values: list[str] | None) -> list[str] | None:
    """Comma-separated or repeated. A name that holds a comma goes in double quotes."""
    import csv

    return [name.strip() for row in csv.reader(values) for name in row if name.strip()] if values else None


def with_flags(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these fields of ``Flags`` as options. It receives them as its ``flags`` argument."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [p for p in inspect.signature(command, eval_str=True).parameters.values() if p.name != "flags"]
        shared = [
            inspect.Parameter(
                item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default, annotation=item.type
            )
            for item in dataclasses.fields(Flags)
            if item.name in names
        ]

        def run(**arguments: Any) -> None:
            command(flags=Flags(**{item.name: arguments.pop(item.name) for item in shared}), **arguments)

        functools.update_wrapper(run, command, assigned=("__name__", "__doc__"))
        run.__dict__.update(__signature__=inspect.Signature([*own, *shared]))
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
        return run

    return decorate
