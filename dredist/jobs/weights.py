"""Weights that make training rows resemble a target."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.engine.inputs import open_tables
from dredist.engine.per_row import RowMap, as_values, kept_columns, map_rows
from dredist.engine.sampling import random_generator
from dredist.fitting.weighting import WeightFunction, Weighting, fit_weighting
from dredist.jobs.balance import Balance, balances
from dredist.jobs.result import Result, input_summary
from dredist.models.ulsif import as_estimator
from dredist.store.output import OutputFolder
from dredist.store.partitions import Partitions
from dredist.types import Names, PerRow, Seed, TableLike


@dataclass(frozen=True, repr=False, eq=False)
class WeightsResult(Result):
    kind = "weights"

    weights: PerRow
    weighting: Weighting
    clip: float | None

    @cached_property
    def sampled_weights(self) -> np.ndarray:
        return self.weighting.function(self.weighting.pair.samples[1].data)

    @cached_property
    def balances(self) -> list[Balance]:
        return balances(self.weighting.pair, self.sampled_weights)

    @property
    def columns(self) -> pd.DataFrame:
        rows = [(item.name, item.distance("before"), item.distance("after")) for item in self.balances]
        return pd.DataFrame(rows, columns=["name", "before", "after"])

    def summary(self) -> dict[str, Any]:
        weighting = self.weighting
        target, train = weighting.pair.tables
        return {
            **input_summary({"train": train, "target": target}),
            "effective_sample_size": weighting.effective_rows,
            "max_weight": weighting.largest,
            "outside_share": weighting.outside.share,
            "flatten": weighting.function.flatten,
            "clip": self.clip,
            "columns": self.columns,
            "left_out": weighting.pair.encoder.left_out,
            "alert": bool(weighting.cautions),
            "warnings": weighting.cautions,
        }


def weigh(
    train: TableLike,
    target: TableLike,
    folder: OutputFolder | None,
    *,
    clip: float | None,
    keep: Names | None,
    random_state: Seed,
    flatten: float,
    columns: Names | None,
    exclude: Names | None,
) -> WeightsResult:
    tables = open_tables(**{"training data": train, "target": target})
    kept = kept_columns(tables[0], keep, ["weight"])
    weighting = fit_weighting(
        tables, random_generator(random_state), clip=clip, flatten=flatten, columns=columns, exclude=exclude
    )
    job = RowMap(
        partial(_outputs, weighting.function), weighting.function.columns, {"weight": np.float64}, kept
    )

    def apply(partitions: Partitions | None) -> WeightsResult:
        frame, _ = map_rows(tables[0], job, partitions, label="Writing weights")
        return WeightsResult(as_values(tables[0], frame["weight"]), weighting, clip)

    if folder is None:
        return apply(None)
    folder.begin(tables)
    result = apply(folder.partitions())
    tables[0].require_unchanged()
    folder.save_model(as_estimator(weighting.ratio))
    return result


def _outputs(function: WeightFunction, data: pa.RecordBatch, _: int) -> dict[str, np.ndarray]:
    return {"weight": function(data)}
