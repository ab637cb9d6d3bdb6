"""A finding before its rows are counted, and what the tests have to go by."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dredist.findings.finding import Finding
from dredist.findings.slices import Slice
from dredist.types import Floats, Integers

if TYPE_CHECKING:
    from dredist.findings.pair import Pair
    from dredist.findings.series import Events
    from dredist.sketches.comparison import Comparison

COUNTED = "counted"
"""The kind of a candidate whose exact counts will say whether it is new, grown, shrunk or vanished."""
FAULTS = ("higher", "lower", "missing", "invalid", "replaced")
"""The kinds whose column is at fault, and not merely a name for the rows."""


@dataclass(frozen=True)
class Candidate(Finding):
    claim: str = ""
    """What is wrong and where, if its kind and slice do not say it."""
    aside: str = ""
    """A second sentence."""
    price: float | None = None
    """The log of the number of slices that it was chosen from. With this, the recount tests it."""
    weight: float = 1.0
    """Its gravity is then that test's evidence times this. That of a source is its rows times this."""
    witness: Slice | None = None
    """The slice to test in that way, if it is not the candidate's own."""
    context: Slice | None = None
    """The rows that it is a part of: where the column is missing, or the requests that lack it."""
    deviance: float | None = None
    """Its evidence if rows were independent. With this, its evidence falls if they come from few units."""
    counted: tuple[int, int] | None = None
    """Its rows in the reference and in the data, if sketches have them."""
    speaks_for: Sequence[str] = ()
    """It only tells that these columns changed. A candidate that says how takes its verdict, and its place."""
    is_failure: bool = False
    is_fatal: bool = False
    is_of_schema: bool = False
    """These two are never put down to another finding."""
    is_extreme: bool = False
    """Its rows are extreme together, whatever each one scores."""

    @property
    def slices(self) -> list[Slice]:
        """What must be counted."""
        return [each for each in (self.selection, self.slice, self.witness, self.context) if each is not None]


@dataclass(frozen=True, eq=False)
class Scored:
    histogram: Integers
    calibration: Integers | None
    """Those of the data's scores and of the reference's."""
    odd_from: float
    """The score from which a row is flagged or extreme."""
    extreme_from: float
    scores: Floats
    stands_for: Floats
    """By row of the pair: how many of the data's rows it stands for, or predicts."""
    blame: Callable[[Integers], list[list[str]]]
    """For some of the odd rows, the columns that make each so, the likeliest first."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A test yields nothing where what it needs is None."""

    pair: Pair | None = None
    """Samples of the reference, or of the data's ordinary rows, and of the data."""
    has_reference: bool = True
    events: Events | None = None
    scored: Scored | None = None
    comparison: Comparison | None = None
    threshold: float = 0.0
    """The effect from which a shift of the whole is large enough to matter."""
    known_templates: Collection[str] | None = None
    """Those of a saved model's reference."""
    is_clumped: bool = False
    """The rows are not independent, so only a count that allows for their units can alert."""
