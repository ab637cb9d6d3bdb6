"""`--dry-run` on a terminal."""

from __future__ import annotations

from rich.filesize import decimal as format_bytes

from dredist.jobs.outliers.plan import Plan
from dredist.report.overview import Overview


def overview(result: Plan) -> Overview:
    passes = result.passes
    details = [
        f"Memory per task: up to {format_bytes(result.task_bytes)}. A worker runs one task per thread."
    ]
    details.append("Passes after scoring read only the columns that they need.")
    if result.output_bytes:
        details.append(f"Disk for the scores: about {format_bytes(result.output_bytes)}.")
    return Overview(
        f"Dry run: {len(passes)} passes would read at most {format_bytes(passes['bytes'].sum())}. Nothing was written.",
        details=details,
        table=passes.assign(bytes=passes["bytes"].map(format_bytes)),
        notes=result.inputs["notes"],
    )
