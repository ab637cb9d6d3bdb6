"""`dredist show` and `dredist ignore`: from a finding to its rows, and to a rule."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.findings.folder import SavedFindings

Results = Annotated[
    str, typer.Argument(help="The --out folder of outliers, shift or explain.", metavar="DIR")
]
_FINDING = "A finding's id, or its rank from 1."


def show(
    folder: Results,
    finding: Annotated[str | None, typer.Argument(help=f"{_FINDING} Without it, an outline.")] = None,
    top: Annotated[int, typer.Option(help="How many rows to print.", metavar="N", min=1)] = 20,
) -> None:
    """Print a finding's rows or raw lines, worst first, as file:line."""
    from dredist.findings.folder import WORST, SavedFindings
    from dredist.report.findings import row_lines
    from dredist.report.text import inert

    saved = SavedFindings.open(folder)
    if finding is not None:
        record = saved.find(finding)
        # Only rows go to the standard output, so that it can be piped.
        print(inert(record["text"]), file=sys.stderr)
        _print_rows(saved, record, top)
        return
    worst = saved.rows(WORST)
    for rank, record in enumerate(saved.records, 1):
        print(inert(f"{rank}. {record['text']}  [{record['id']}]"))
        if worst is None:
            _print_rows(saved, record, top)
    if worst is not None:
        print("\n" * bool(saved.records) + "The worst rows:", *row_lines(worst.worst(top)), sep="\n")
    elif not saved.records:
        print("There are no findings, and the run kept no rows.")


def _print_rows(saved: "SavedFindings", record: dict[str, Any], top: int) -> None:
    from dredist.report.findings import row_lines
    from dredist.report.text import inert

    rows = saved.rows(record["id"])
    for line in row_lines(rows.worst(top), [record["column"]]) if rows else ():
        print(line)
    if not rows:
        print("The run kept none of its rows, as with --no-sample.", file=sys.stderr)
    elif len(rows) < min(top, record["rows"]):
        rest = f" This filter selects them all: {record['where']}" if record["where"] else ""
        print(inert(f"The folder holds {len(rows):,} of its {record['rows']:,} rows.{rest}"), file=sys.stderr)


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
    rule = Rule(record["where"], inert(why), last_day, record["id"])
    done = "Added to" if add_rule(rules, rule) else "Updated in"
    print(
        inert(
            f"{done} {redact(rules)}: ignore rows where {rule.where}" + (f", until {last_day}" * bool(until))
        )
    )
    print(
        f"It matched {record['rows']:,} row(s) here. Every later row that it matches is ignored too, whatever else is "
        "odd about it, so narrow its `where` if that is too much."
    )
    if rule.is_expired:
        print(f"Warning: {last_day} has passed, so the rule has no effect.", file=sys.stderr)


def register(app: typer.Typer) -> None:
    app.command()(show)
    app.command()(ignore)
