"""What a kind of signal must provide. A new kind is one ``Kind``, listed in ``kinds.KINDS``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dredist.findings.slices import Term
from dredist.monitor.signals.changes import Step
from dredist.monitor.signals.window import Window
from dredist.types import Floats


class Scale(NamedTuple):
    """A transform under which a signal's noise is about the same at every level, and its inverse."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]


ARCSINE = Scale(lambda p: 2 * np.arcsin(np.sqrt(p)), lambda x: np.sin(np.clip(x, 0, np.pi) / 2) ** 2)
LOG = Scale(np.log1p, lambda x: np.expm1(np.clip(x, 0, 50)))
ARCSINH = Scale(np.arcsinh, lambda x: np.sinh(np.clip(x, -400, 400)))
ROOT = Scale(lambda n: 2 * np.sqrt(n), lambda x: np.maximum(x, 0) ** 2 / 4)
LINEAR = Scale(np.positive, np.positive)
SWITCH = 0.05
"""The floor of signals that are 0 or 1: any change alerts, unless the history has both values."""


@dataclass(frozen=True, eq=False)
class Series:
    """A kind's signals over a window, by snapshot, segment and signal. NaN stands for not known.

    A kind that is not counted within segments has only the first, which is the whole snapshot.
    """

    names: Sequence[tuple[str, str]]
    """Each signal's column, and what tells it from the column's other signals of this kind."""
    values: Floats
    noise: Floats | float
    """The standard error from sampling alone, on the scale. It broadcasts against the values."""
    scale: Scale = LINEAR
    origin: Floats | float = 0.0
    unit: Floats | float = 1.0
    """By signal. The scale applies to ``(values - origin) / unit``."""

    @property
    def is_share(self) -> bool:
        return self.scale is ARCSINE

    @classmethod
    def of_shares(cls, names: Sequence[tuple[str, str]], counts: Floats, sizes: Floats) -> Series:
        sizes = np.where(sizes > 0, sizes, np.nan)
        return cls(names, np.minimum(counts / sizes, 1), sizes**-0.5, ARCSINE)


class Reading(NamedTuple):
    """One signal on the snapshot that is being judged, in the signal's own units."""

    detail: str
    value: float
    usual: float
    low: float
    high: float
    """The range that holds most of its history."""
    least: float
    most: float
    """The band: it alerts beyond these."""
    score: float
    """How far it lies above the range of its history, or below if negative. It is 1 at the band's edge."""

    def times(self, factor: float) -> Reading:
        return Reading(self.detail, *np.multiply(self[1:-1], factor).tolist(), self.score)  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False)
class Departure:
    """One column's signals of one kind that left their bands."""

    kind: Kind
    column: str
    readings: list[Reading]
    """Those of the first segment, furthest first."""
    segments: list[int]
    """Where it happened: segments of one column, or the whole snapshot."""
    deciding: int
    """The segment whose signal left its band: the first of those, unless only a quieter one showed it."""
    scores: Floats
    """The highest in each segment."""
    evidence: float
    is_further: bool = False
    """Its column alerted on the snapshot before, but hardly in this signal and place."""
    without: Callable[[Sequence[int]], Departure | None] | None = None
    """Gives the same, less some of its segments."""

    @property
    def first(self) -> Reading:
        return self.readings[0]


class Severity(IntEnum):
    """The earlier ones are graver, and may explain the later."""

    TABLE = 0
    """A rule, the schema or the load as a whole is broken."""
    DEFECT = 1
    """Some values are plainly wrong."""
    MEMBERSHIP = 2
    """Categories came or went."""
    VOLUME = 3
    DRIFT = 4
    """A distribution moved, which many other faults also bring about."""


class Description(NamedTuple):
    severity: Severity
    text: str
    """A sentence without its place or its full stop."""
    rows: float
    expected: float
    condition: str = ""
    """A filter for the rows, within the place."""
    terms: Sequence[Term] = ()
    """What tells it from other findings of its kind and column."""
    is_stark: bool = False
    """Too large to be passed off as a side effect, whatever its score."""
    kind: str = ""
    """The finding's, where other jobs have a name for the same fault."""
    renamed_to: str = ""
    steps: Sequence[Step] = ()
    """What stays wrong in a keyed table, though the next snapshot will not show it."""
    segments: Sequence[int] = ()
    """Its place, if the signal is not counted within segments."""


Describe = Callable[[Departure, Window], Description | None]


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    """What ``alert.mute`` takes, and the findings' kind unless their words give one. Kinds may share a name."""
    measure: str
    """What is measured, as a chart's title with ``{column}`` and ``{detail}``. Stores name the kind by it."""
    read: Callable[[Window], Series | None]
    describe: Describe
    """None if the departure is of no interest after all."""
    floor: float
    """The least standard error, on the scale. It keeps trifles in huge snapshots from alerting."""
    rises_only: bool = False
    must_be_zero: bool = False
    """It needs no history: any value above zero alerts."""
    pooled: bool = False
    """A column's signals move together, so those that have been still take the error of those that have not."""
    is_sampled: bool = False
    """Its noise is that of independent rows, and so grows where rows come in clumps."""
    is_step: bool = False
    """It measures a step from an earlier snapshot, so an accepted value widens its band and does not move it."""
    is_extreme: bool = False
    """One row sets it, so its band holds all of its history and not just most."""
    clumps_like: Kind | None = None
    """The kind whose signals show better how the same column's rows clump."""
    has_long_tails: bool = True
    """False for counts of the whole snapshot's rows, or of a rare sort of them, which their scale makes near normal."""
