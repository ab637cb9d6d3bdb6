"""`--dry-run` on a terminal."""

from __future__ import annotations

from rich.filesize import decimal as format_bytes

from dredist.jobs.outliers.plan import FETCHED, Plan
from dredist.report.overview import Overview


def overview(result: Plan) -> Overview:
    passes = result.passes
    whole = passes[passes["reads"] != FETCHED]
    details = [
        f"Memory per task: up to {format_bytes(result.task_bytes)}. A worker runs one task per thread."
    ]
    details.append("Passes after scoring read only the columns that they need.")
    if result.output_bytes:
        details.append(f"Disk for the scores: about {format_bytes(result.output_bytes)}.")
    return Overview(
        f"Dry run: {len(whole)} passes would read at most {format_bytes(whole['bytes'].sum())}, and a few more would "
        "fetch the rows to show. Nothing was written.",
        details=details,
        table=passes.assign(bytes=passes["bytes"].map(format_bytes)),
        notes=result.inputs["notes"],
    )
