"""Running a monitor, with its report."""

from __future__ import annotations

import os

from dredist.api.results import publish
from dredist.api.shift import ShiftResult
from dredist.monitor import compare, run
from dredist.monitor.result import MonitorResult
from dredist.store.output import output_folder


def run_monitor(path: str | os.PathLike[str], *, new_basis: str | None = None) -> MonitorResult:
    return run.run_monitor(path, publish, new_basis=new_basis)


def report_monitor(path: str | os.PathLike[str], *, out: str | None = None) -> MonitorResult:
    return run.report_monitor(path, publish, out=out)


def compare_ranges(
    path: str | os.PathLike[str],
    reference: str,
    current: str,
    *,
    out: str | None = None,
    overwrite: bool = False,
) -> ShiftResult:
    with output_folder(out, overwrite) as folder:
        result = compare.compare_ranges(path, reference, current, folder)
        publish(result, folder)
    return ShiftResult.showing(result)
