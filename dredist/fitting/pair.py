"""What the two-sample estimators share: sampling and encoding both tables, and opening others to match."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import (
    Scaling,
    check_compatible,
    choose_kinds,
    learn_encoder,
    learn_linear_encoder,
    select_columns,
)
from dredist.engine.inputs import open_table
from dredist.engine.sampling import Sample, sample_rows, stack
from dredist.errors import InputError
from dredist.tables.table import Table
from dredist.types import Names, TableLike

SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class EncodedPair:
    tables: Sequence[Table]
    samples: Sequence[Sample]
    encoder: Encoder
    x: Sequence[np.ndarray]
    """Each sample, encoded, in float64."""

    @property
    def is_whole(self) -> bool:
        return all(sample.is_whole for sample in self.samples)


def encode_pair(
    tables: Sequence[Table],
    scaling: Scaling,
    rng: np.random.Generator,
    columns: Names | None = None,
    exclude: Names | None = None,
) -> EncodedPair:
    """Sample both tables and learn one encoding from the two samples together.

    The second table, the denominator or reference, decides what each column means.
    """
    for table in tables:
        if table.rows < 2:
            raise InputError(f"{table.name} has only 1 sample (row). At least 2 are needed.")
    selection = select_columns(tables[::-1], columns, exclude)
    samples = [sample_rows(table, selection.names, SAMPLE_ROWS, rng) for table in tables]
    pooled = stack([sample.data for sample in samples])
    if scaling == "robust":
        encoder = learn_encoder(choose_kinds(tables[1], selection, samples[1].data, samples[0].data), pooled)
    else:
        encoder = learn_linear_encoder(selection, pooled, standardize=scaling == "linear")
    check_compatible(encoder, tables[0], samples[0].data)
    return EncodedPair(
        tables, samples, encoder, [encoder.encode(sample.data, np.float64) for sample in samples]
    )


def open_for(encoder: Encoder, data: TableLike, role: str = "the data") -> Table:
    """A table that a fitted model is to be applied to."""
    inputs = encoder.names if encoder.inputs is None else encoder.inputs
    table = open_table(data, role, names=inputs, like=encoder)
    if table.nameless and not inputs:
        raise InputError(
            f"{table.name} is an array, and the tables of the fit had their columns in different orders. "
            "Pass a DataFrame, whose columns are matched by name."
        )
    if table.nameless and len(table.schema) != len(inputs):
        if len(table.schema) != len(encoder.names):
            raise InputError(
                f"{table.name} has {len(table.schema)} columns, but the model was fitted on {len(inputs)}."
            )
        table = open_table(
            data, role, names=[name for name in inputs if name in encoder.slices], like=encoder
        )
    check_compatible(encoder, table)
    return table
