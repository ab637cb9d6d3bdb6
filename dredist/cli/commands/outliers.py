"""`dredist outliers` and `dredist score`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dredist.cli.shared import ALERTING, JOB, OUTPUT, READING, RUNNING, SIDES, Flags, split_names, with_flags
from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.tables.source import Source

Fdr = Annotated[
    float, typer.Option(help="The share of flagged rows that may be false alarms.", metavar="RATE")
]
FlaggedOnly = Annotated[
    bool, typer.Option("--flagged-only", help="Write the scores of flagged rows alone, to flagged_scores/.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the passes, blocks, bytes and memory per task, and stop.")
]
Ignore = Annotated[
    str | None,
    typer.Option(help="Rules from `dredist ignore`: rows that match raise no alert.", metavar="FILE"),
]
Sample = Annotated[bool, typer.Option("--sample/--no-sample", help="Show and keep some rows' values.")]


@with_flags(*JOB, *SIDES, "keep", *ALERTING)
def outliers(
    flags: Flags,
    reference: Annotated[
        str, typer.Argument(help="Ordinary rows, or the only table: a file, folder, glob or URL.")
    ],
    data: Annotated[
        str | None, typer.Argument(help="The rows to examine, if they are a second table.")
    ] = None,
    fdr: Fdr = 0.05,
    method: Annotated[str, typer.Option(help="combined, or ulsif for the published detector.")] = "combined",
    entity: Annotated[
        str | None, typer.Option(help="Judge each value of this column by all its rows.", metavar="COLUMN")
    ] = None,
    every: Annotated[
        str | None, typer.Option(help="With --entity: judge each window apart, as in 1h.", metavar="LENGTH")
    ] = None,
    flagged_only: FlaggedOnly = False,
    ignore: Ignore = None,
    sample: Sample = True,
    dry_run: DryRun = False,
) -> None:
    """Flag the strange rows, and say what happened and where. One table is judged against itself."""
    judging: dict[str, object] = {"method": method, "ignore": ignore, "sample": sample, "time": flags.time}
    judging |= {"entity": entity, "every": every}
    _run(flags, _tables(flags, reference, data), dry_run, judging, fdr=fdr, flagged_only=flagged_only)


def _tables(flags: Flags, first: str, second: str | None) -> tuple["Source | None", "Source"]:
    if second is None and flags.split is None and not flags.reference_where:
        return None, flags.source(first, flags.data_where)
    return (flags if flags.split else replace(flags, time=None)).pair(first, second)


@with_flags(*OUTPUT, *READING, *RUNNING, "keep", *ALERTING)
def score(
    flags: Flags,
    model: Annotated[str, typer.Argument(help="A model.zarr that `dredist outliers` wrote.")],
    data: Annotated[str, typer.Argument(help="The rows to examine.")],
    fdr: Fdr = 0.05,
    flagged_only: FlaggedOnly = False,
    ignore: Ignore = None,
    sample: Sample = True,
    dry_run: DryRun = False,
) -> None:
    """Score and flag new rows with a saved outlier model."""
    from dredist.api.loading import load
    from dredist.detector.model import OutlierModel
    from dredist.tables.files import redact

    fitted = load(model)
    fitted = getattr(fitted, "model_", fitted)
    if not isinstance(fitted, OutlierModel):
        raise InputError(
            f"{redact(model)} holds a {type(fitted).__name__}. Give the model.zarr of `dredist outliers`."
        )
    judging = {"method": fitted.method, "ignore": ignore, "sample": sample}
    _run(flags, (fitted, flags.source(data)), dry_run, judging, fdr=fdr, flagged_only=flagged_only)


def _run(
    flags: Flags, inputs: tuple[Any, Any], dry_run: bool, judging: dict[str, Any], **options: Any
) -> None:
    from dredist.api.outliers import outliers as job
    from dredist.jobs.entities.model import EntityModel
    from dredist.jobs.outliers.plan import plan_outliers

    if dry_run and (judging.get("entity") or isinstance(inputs[0], EntityModel)):
        raise InputError("--dry-run cannot size a job on entities, as their number is unknown. Drop it.")
    options |= {"keep": split_names(flags.keep), **flags.job_options}
    with flags.running():
        result = (
            plan_outliers(*inputs, **options)
            if dry_run
            else job(*inputs, false_alarms=flags.false_alarms, **judging | options)
        )
    (replace(flags, out=None) if dry_run else flags).conclude(result)


def register(app: typer.Typer) -> None:
    app.command()(outliers)
    app.command()(score)
