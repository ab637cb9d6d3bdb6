"""A result's findings, with their rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pandas as pd

from dredist.errors import InputError
from dredist.findings.finding import Chart, Finding, findings_frame
from dredist.findings.rows import Rows, Scorer, fetch_rows
from dredist.tables.table import Table

KEPT_ROWS = 1000
"""For each finding, in a result and in its folder."""


@dataclass(frozen=True, eq=False)
class RowSource:
    """Reads a finding's rows from the tables again."""

    current: Table
    reference: Table | None = None
    scorer: Scorer | None = None
    reads: Sequence[str] = ()
    """The columns that ``scorer`` needs."""

    def __call__(self, finding: Finding, top: int | None) -> Rows:
        if finding.kind == "vanished" and self.reference is not None:
            return fetch_rows(self.reference, finding.slice, top)
        return fetch_rows(self.current, finding.slice, top, self.scorer, self.reads)


@dataclass(frozen=True, eq=False)
class Findings:
    items: Sequence[Finding] = ()
    """Gravest first."""
    examples: Mapping[str, Rows] = field(default_factory=dict)
    """By id, up to ``KEPT_ROWS`` rows: what reports show and folders keep."""
    source: Callable[[Finding, int | None], Rows] | None = None
    """For more rows than those."""
    worst: Rows | None = None
    """The table's worst rows, whether or not a finding holds them."""
    are_examples_worst: bool = False
    """The examples are whole rows, and the first that ``source`` would give."""
    is_private: bool = False
    """No row may be shown."""
    surely_worst: Mapping[str, int] = field(default_factory=dict)
    """By id, where only some of the examples are the first that ``source`` would give: how many."""
    timeline: Chart | None = None
    """All rows by period, if the table has times."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.items)

    @property
    def frame(self) -> pd.DataFrame:
        return findings_frame(self.items)

    def records(self) -> list[dict[str, Any]]:
        """For summary.json."""
        return [finding.record() for finding in self.items]

    def rows_of(self, id: str | int, top: int | None = 20) -> pd.DataFrame:
        if top is not None and (not isinstance(top, Integral) or top < 0):
            raise InputError(f"`top` must be a whole number from 0, or None for all rows; got {top!r}.")
        if self.is_private:
            raise InputError("This result was made with sample=False, so it gives no rows. Run it without.")
        finding = self.items[place_of(id, [each.id for each in self.items])]
        kept = self.examples.get(finding.id)
        wanted = finding.rows if top is None else min(top, finding.rows)
        at_hand = self.surely_worst.get(finding.id, len(kept)) if kept and self.are_examples_worst else -1
        if self.source is None or (finding.rows and at_hand >= wanted):
            return kept.worst(top).frame() if kept else pd.DataFrame()
        return self.source(finding, top).frame()


def place_of(given: str | int, ids: Sequence[str]) -> int:
    """Where the finding with this id, or this rank from 1, stands."""
    for place, each in enumerate(ids):
        if str(given).strip().lower() in (each, str(place + 1)):
            return place
    cure = f"Give one of {', '.join(ids)}, or its rank from 1." if ids else "This result has no findings."
    raise InputError(f"There is no finding {str(given)[:40]!r}. {cure}")


class HasFindings:
    """For a result that has the field ``_findings``."""

    _findings: Findings

    @property
    def findings(self) -> pd.DataFrame:
        """What happened and where, gravest first: id, kind, column, where, rows, expected and text."""
        return self._findings.frame

    def rows_of(self, id: str | int, top: int | None = 20) -> pd.DataFrame:
        """The rows of one finding, worst first.

        Parameters
        ----------
        id : str or int
            The finding's ``id``, or its rank from 1.
        top : int or None
            How many rows at most. None gives all, which may take a pass over the table.

        Returns
        -------
        pandas.DataFrame
            The second table's rows, or the reference's if the slice vanished, indexed like the input or by
            position. It has all columns, ``source_file`` and ``source_row``, and for text files
            ``source_line`` and ``raw``.

        Examples
        --------
        >>> import numpy as np, pandas as pd, dredist
        >>> table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=600)})
        >>> table.loc[500, "x"] = 80
        >>> result = dredist.outliers(table[:300], table[300:])
        >>> result.rows_of(result.findings["id"][0])["x"].to_dict()
        {500: 80.0}
        """
        return self._findings.rows_of(id, top)


def findings_of(result: object) -> Findings | None:
    return result._findings if isinstance(result, HasFindings) else None
