"""The signal of a model's estimated performance."""

from __future__ import annotations

import numpy as np

from dredist.jobs.performance.metrics import METRICS
from dredist.monitor.signals.kind import Departure, Description, Kind, Series, Severity
from dredist.monitor.signals.phrases import number
from dredist.monitor.signals.window import Window


def _read(window: Window) -> Series | None:
    if (now := window.snapshots[-1].performance) is None:
        return None
    alike = [own if (own := each.performance) and own.key == now.key else None for each in window.snapshots]
    values = np.array([own.value if own else np.nan for own in alike])
    metric = METRICS[now.metric]
    # The unit's sign makes a worse value a rise. An estimate's interval is mostly the reference's error, which all
    # snapshots share, so only the history says how far estimates scatter.
    unit = max(metric.shortfall(now.reference), 1e-9) * (1 if metric.is_error else -1)
    return Series([(now.label, metric.title)], values[:, None, None], 0.0, origin=now.reference, unit=unit)


def _describe(found: Departure, window: Window) -> Description:
    first, rows = found.first, window.now.rows
    now = window.snapshots[-1].performance
    what = "estimated " * bool(now and now.actual is None) + first.detail
    text = f"the {what} for {found.column} is {number(first.value)}, usually {number(first.usual)}"
    return Description(Severity.DEFECT, text, rows, rows)


PERFORMANCE = Kind("performance", "The {detail} for {column}", _read, _describe, 0.02, True)
