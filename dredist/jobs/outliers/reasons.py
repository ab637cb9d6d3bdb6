"""Why each row is strange, in words."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.encoding.wording import spell_column
from dredist.jobs.outliers.blame import Departures
from dredist.jobs.outliers.oddness import MISSING, TURNED, USUAL, oddness
from dredist.tables.redaction import Redaction, redact_table
from dredist.types import Floats, Integers, Mask

_MOST_REASONS = 3
_MINOR_SHARE, _SLIGHT_SHARE = 0.3, 0.15
_FEWEST_ORDINARY = 8
_COMBINATION = "a rare combination: "
_TURNED = " points in an unusual direction"


@dataclass(frozen=True, eq=False)
class Reasons:
    departures: Departures
    ordinary: pa.Table
    """Rows that show what is usual."""
    favoured: Integers | None = None
    """For each row, the column of the finding that holds it, or -1. If its value is odd, it is named first."""
    is_private: bool = False
    """Name columns, and no values."""
    redaction: Redaction = Redaction()  # noqa: RUF009 (a named tuple)

    @cached_property
    def _codes(self) -> Integers:
        """By row and column."""
        rows, columns = self.departures.rows, self.departures.columns
        codes = np.column_stack([oddness(c, rows[c.name], self.ordinary[c.name]) for c in columns])
        if len(self.ordinary) < _FEWEST_ORDINARY:
            # A saved model may find no row ordinary. Its own scale then tells which numbers are usual.
            is_near = np.abs(self.departures.encoded[:, self.departures.starts]) < 1.5
            codes[is_near & (codes != MISSING) & [column.kind == "number" for column in columns]] = USUAL
        for j in range(len(columns)):
            codes[self.departures.points_away(j) & (codes[:, j] == USUAL), j] = TURNED
        return codes

    @cached_property
    def leading(self) -> list[list[int]]:
        """For each row, its odd columns that bear much of the blame; failing those, its most blamed columns."""
        blame = self.departures.blame.copy()
        if self.favoured is not None:
            rows = np.flatnonzero(self.favoured >= 0)
            rows = rows[self._codes[rows, self.favoured[rows]] != USUAL]
            blame[rows, self.favoured[rows]] = 1.01 * blame[rows].max(axis=1, initial=0)
        return [_leading(*each) for each in zip(blame, self._codes != USUAL, strict=True)]

    def frame(self) -> pd.DataFrame:
        """For each row, ``top_column`` and ``reason``: its odd values beside the usual ones."""
        departures, columns, spared = self.departures, self.departures.columns, self.redaction.spared
        is_new = cache(departures.is_new)

        @cache
        def values(j: int) -> list[str]:
            name, column = columns[j].name, departures.rows[columns[j].name]
            # A secret that was cut short could no longer be told.
            return spell_column(redact_table(pa.table({name: column}))[0] if name in spared else column)

        def phrase(row: int, j: int) -> str:
            if self._codes[row, j] == TURNED:
                return columns[j].name + _TURNED
            named = f"{columns[j].name} = {values(j)[row]}"
            if self._codes[row, j] != USUAL:
                return f"{named} ({'new or very rare; ' * bool(is_new(j)[row])}usually {columns[j].usual})"
            expected = departures.in_rows_like_it(row, j)
            return f"{named} ({expected} in rows like it)" if expected else named

        reasons = [
            self._sentence(chosen, self._codes[row, chosen[0]] != USUAL, [phrase(row, j) for j in chosen])
            for row, chosen in enumerate(self.leading)
        ]
        return pd.DataFrame(
            {"top_column": [columns[each[0]].name for each in self.leading], "reason": reasons}
        )

    def _sentence(self, chosen: list[int], is_odd: bool, phrases: list[str]) -> str:
        if self.is_private:
            names = ", ".join(self.departures.columns[j].name for j in chosen)
            return f"unusual {names}" if is_odd else _COMBINATION + names
        return ("" if is_odd else _COMBINATION) + "; ".join(phrases)


def _leading(blame: Floats, is_odd: Mask) -> list[int]:
    order = np.argsort(-blame, kind="stable")[: 3 * _MOST_REASONS].tolist()
    odd = [j for j in order if is_odd[j] and blame[j] >= _SLIGHT_SHARE * blame[order[0]]]
    chosen = [j for j in odd or order if blame[j] >= _MINOR_SHARE * blame[(odd or order)[0]]][:_MOST_REASONS]
    return chosen if odd or len(chosen) > 1 else [j for j in order if not is_odd[j]][:2]
