"""A result's findings, with their rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import pandas as pd

from dredist.errors import InputError
from dredist.findings.finding import LOSSES, Chart, Finding, findings_frame
from dredist.findings.rows import Rows


@dataclass(frozen=True, eq=False)
class Findings:
    items: Sequence[Finding] = ()
    """Gravest first."""
    examples: Mapping[str, Rows] = field(default_factory=dict)
    """By id, up to 1,000 rows: what reports show and folders keep."""
    source: Callable[[Finding, int | None], Rows] | None = None
    """For more rows than those."""
    worst: Rows | None = None
    """The table's worst rows, whether or not a finding holds them."""
    is_private: bool = False
    """No row may be shown."""
    surely_worst: Mapping[str, int] = field(default_factory=dict)
    """By id, how many of the examples are the first that ``source`` would give."""
    timeline: Chart | None = None
    """All rows by period, if the table has times."""
    follow: str | None = None
    """The column that ties a log's lines together: a trace, or else a source or a user."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.items)

    @property
    def frame(self) -> pd.DataFrame:
        return findings_frame(self.items)

    @property
    def alert(self) -> bool:
        return any(finding.alert for finding in self.items)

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
        every = math.inf if finding.kind in LOSSES else finding.rows
        wanted = every if top is None else min(top, every)
        if self.source is None or (kept and self.surely_worst.get(finding.id, -1) >= wanted):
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
        """What happened and where: id, kind, column, where, rows, expected, text, alert, start and end.

        Alerts come first, gravest first, and then hints.
        """
        return self._findings.frame

    @property
    def alert(self) -> bool:
        """Whether any finding alerts."""
        return self._findings.alert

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
            The second table's rows, indexed like the input or by position. For what shrank, vanished or fell
            silent they are the reference's, or with no reference those just before the gap. It has
            all columns, ``source_file`` and ``source_row``, and for text files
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
