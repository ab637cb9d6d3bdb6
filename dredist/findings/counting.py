"""Exact counts of slices, batch by batch."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dredist.findings.slices import Slice, Term
from dredist.types import Integers, Mask

if TYPE_CHECKING:
    from dredist.findings.leads import Lead


class SliceCounter:
    """Called on a batch, it gives each slice's rows. The counts of batches add."""

    def __init__(self, slices: Iterable[Slice]) -> None:
        self.slices = tuple(dict.fromkeys(slices))

    @classmethod
    def of(cls, leads: Iterable[Lead]) -> SliceCounter:
        return cls(each for lead in leads for each in lead.slices)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.slices for name in each.columns))

    def masks(self, data: pa.RecordBatch | pa.Table) -> list[Mask]:
        known: dict[Term, Mask] = {}
        return [each.mask(data, known) for each in self.slices]

    def __call__(self, data: pa.RecordBatch | pa.Table) -> Integers:
        return np.array([np.count_nonzero(mask) for mask in self.masks(data)], np.int64)
