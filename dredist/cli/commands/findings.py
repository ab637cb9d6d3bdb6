"""`dredist show` and `dredist ignore`: from a finding to its rows, and to a rule."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.findings.folder import SavedFindings
    from dredist.findings.rows import Rows
    from dredist.tables.source import Source

Results = Annotated[
    str, typer.Argument(help="The --out folder of outliers, shift or explain.", metavar="DIR")
]
_TOP = 20
_FINDING = "A finding's id, or its rank from 1."


def show(
    folder: Results,
    finding: Annotated[str | None, typer.Argument(help=f"{_FINDING} Without it, an outline.")] = None,
    top: Annotated[
        int | None, typer.Option(help="How many rows to print: 20, or all with --follow.", metavar="N", min=1)
    ] = None,
    context: Annotated[
        int, typer.Option(help="Also print so many of the source's lines around each.", metavar="N", min=0)
    ] = 0,
    follow: Annotated[
        str | None,
        typer.Option(
            help="Print every line that shares the finding's trace id, address or user.", metavar="COLUMN"
        ),
    ] = None,
) -> None:
    """Print a finding's worst rows as file:line. A log's lines come in time order."""
    from dredist.findings.folder import WORST, SavedFindings
    from dredist.report.findings import row_lines
    from dredist.report.text import inert

    saved = SavedFindings.open(folder)
    if finding is None and (context or follow):
        raise InputError("--context and --follow are about one finding. Give its id, or its rank from 1.")
    if finding is not None:
        record = saved.find(finding)
        # Only rows go to the standard output, so that it can be piped.
        print(inert(record["text"]), file=sys.stderr)
        _print_rows(saved, record, top, context, follow)
        return
    worst = saved.rows(WORST)
    for rank, record in enumerate(saved.records, 1):
        print(inert(f"{rank}. {record['text']}  [{record['id']}]"))
        if worst is None:
            _print_rows(saved, record, top)
    if worst is not None:
        print("\n" * bool(saved.records) + "The worst rows:", *row_lines(worst.worst(top or _TOP)), sep="\n")
    elif not saved.records:
        print("There are no findings, and the run kept no rows.")


def _print_rows(
    saved: "SavedFindings",
    record: dict[str, Any],
    top: int | None,
    context: int = 0,
    follow: str | None = None,
) -> None:
    import numpy as np

    from dredist.findings.surroundings import followed, in_time_order
    from dredist.report.findings import is_log, row_lines
    from dredist.report.text import inert

    if not (kept := saved.rows(record["id"])):
        print("The run kept none of its rows, as with --no-sample.", file=sys.stderr)
        return
    if follow:
        rows = followed(kept, saved.source(record["id"]), follow)
        rows = rows.take(np.arange(len(rows))[:top])
    else:
        rows = kept.worst(top := top or _TOP)
        rows = in_time_order(rows) if is_log(rows) or record.get("start") else rows
    lines = (
        _in_context(rows, saved.source(record["id"]), context)
        if context
        else row_lines(rows, [record["column"]])
    )
    print(*lines, sep="\n")
    if len(kept) < record["rows"] and (follow or len(kept) < (top or 0)):
        rest = f" This filter selects them all: {record['where']}" if record["where"] else ""
        print(inert(f"The folder holds {len(kept):,} of its {record['rows']:,} rows.{rest}"), file=sys.stderr)


def _in_context(rows: "Rows", source: "Source", count: int) -> Iterator[str]:
    """As grep prints them: ``file:line:`` for the finding's own, ``file:line-`` for the others, ``--`` at a break."""
    from dredist.findings.surroundings import around
    from dredist.report.findings import places, row_lines
    from dredist.report.text import inert

    last = None
    for number, (near, own) in enumerate(around(rows, source, count)):
        assert near.positions is not None
        for position, place, line in zip(near.positions, places(near), row_lines(near), strict=True):
            if last not in (None, (number, position - 1)):
                yield "--"
            last = number, position
            yield line if position in own else line.replace(f"{inert(place)}:", f"{inert(place)}-", 1)


def ignore(
    folder: Results,
    finding: Annotated[str, typer.Argument(help=_FINDING)],
    rules: Annotated[str, typer.Option(help="The TOML file to make or add to.", metavar="FILE")],
    until: Annotated[str | None, typer.Option(help="The rule's last day.", metavar="DATE")] = None,
    why: Annotated[str, typer.Option(help="The reason, for whoever reads the file.", metavar="TEXT")] = "",
) -> None:
    """Write a rule for a finding's rows. With --ignore FILE, they raise no alert."""
    from dredist.findings.folder import SavedFindings
    from dredist.findings.rules import Rule, add_rule, as_date
    from dredist.report.text import inert
    from dredist.tables.files import redact

    record = SavedFindings.open(folder).find(finding)
    if not record["where"]:
        raise InputError(
            f"Finding {record['id']} is about the whole table, so a rule would ignore every row. "
            "Leave its column out with --exclude."
        )
    last_day = None if until is None else as_date(until, "--until")
    rule = Rule(record.get("rule", record["where"]), inert(why), last_day, record["id"])
    done = "Added to" if add_rule(rules, rule) else "Updated in"
    what = f"rows where {rule.where}" if rule.where else f"the finding {rule.finding}, whenever it recurs"
    print(inert(f"{done} {redact(rules)}: ignore {what}" + f", until {last_day}" * bool(until)))
    if rule.where:
        print(
            "Every row that it matches is ignored, whatever else is odd about it. You may narrow its `where`."
        )
    if rule.is_expired:
        print(f"Warning: {last_day} has passed, so the rule has no effect.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(show)
    app.command()(ignore)
