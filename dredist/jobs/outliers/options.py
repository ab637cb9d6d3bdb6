"""The options of an outlier job. ``dredist.outliers`` documents them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dredist.errors import InputError
from dredist.findings.select import check_false_alarms
from dredist.types import Location, Names, Seed


@dataclass(frozen=True)
class Options:
    false_alarms: float
    fdr: float
    keep: Names | None
    method: str
    columns: Names | None
    exclude: Names | None
    entity: str | None
    every: str | None
    time: str | None
    ignore: Location | None
    sample: bool
    flagged_only: bool
    random_state: Seed

    def __post_init__(self) -> None:
        check_false_alarms(self.false_alarms)
        check_fdr(self.fdr)

    @property
    def is_narrowed(self) -> bool:
        return self.columns is not None or self.exclude is not None


def check_fdr(fdr: object) -> None:
    if not isinstance(fdr, int | float | np.number) or not 0 < fdr < 1:
        raise InputError(f"`fdr` must lie between 0 and 1, as in 0.05; got {fdr!r}.")
