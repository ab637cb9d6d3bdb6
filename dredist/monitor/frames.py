"""The timeline and the incidents, for a notebook."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dredist.monitor.incidents import incident_record
from dredist.monitor.state import Incident, State
from dredist.monitor.verdicts import Verdict, verdicts

if TYPE_CHECKING:
    import xarray as xr

_FIGURES = ["effect", "threshold", "p_value", "performance"]
_HISTORY = ["snapshot", "status", "alert", "rows", *_FIGURES, "incident", "finding"]
_INCIDENTS = [
    "id",
    "status",
    "opened",
    "last",
    "resolved",
    "snapshots",
    "acknowledged",
    "kind",
    "column",
    "where",
    "text",
]


def history_frame(state: State) -> pd.DataFrame:
    records = [
        v.record()
        | {"finding": v.findings[0].text if v.findings else None}
        | {"performance": v.entry.performance and v.entry.performance.value}
        for v in verdicts(state)
    ]
    return (
        pd.DataFrame(records, columns=_HISTORY).astype(dict.fromkeys(_FIGURES, float)).set_index("snapshot")
    )


def history_dataset(state: State) -> xr.Dataset:
    import xarray as xr

    frame, names = (
        history_frame(state),
        list(dict.fromkeys(name for generation in state.generations for name in generation.columns)),
    )
    variables = {name: ("snapshot", frame[name].to_numpy()) for name in frame}
    effects = (("watched", "snapshot"), column_effects(names, verdicts(state)))
    return xr.Dataset(
        {**variables, "column_effect": effects}, {"snapshot": frame.index.to_list(), "watched": names}
    )


def column_effects(names: list[str], timeline: list[Verdict]) -> np.ndarray:
    """By column and snapshot; NaN where there is no measurement."""
    measured = [verdict.entry.measurement for verdict in timeline]
    return np.array([[each.columns.get(name, 0) if each else np.nan for each in measured] for name in names])


def incidents_frame(incidents: Iterable[Incident]) -> pd.DataFrame:
    return pd.DataFrame([incident_record(each) for each in incidents if not each.mended], columns=_INCIDENTS)
