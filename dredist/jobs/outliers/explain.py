"""Why rows were flagged, and which of them are alike. Only the model is needed, not the reference."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.cluster.hierarchy import fcluster, linkage

from dredist.detector.scorer import Measures
from dredist.encoding.coders import LevelCoder
from dredist.encoding.encoder import ColumnEncoding
from dredist.encoding.views import Views
from dredist.encoding.wording import spell, spell_column, usual_values
from dredist.kernel.basis import squared_distances
from dredist.kernel.centers import place_centers
from dredist.tables.values import decoded

_MOST_REASONS = 3
_MINOR_SHARE = 0.3
_SMALL_CLUSTERS = 100
# Groups join while their directions of departure are, on average, less than 60 degrees apart.
_JOIN_BELOW = 0.5


@dataclass(frozen=True, eq=False)
class Departures:
    """How some rows depart from the reference."""

    rows: pa.Table
    columns: tuple[ColumnEncoding, ...]
    starts: np.ndarray
    """Each column's first coordinate."""
    signed: np.ndarray
    """By row and coordinate. Its squares, summed over a column's coordinates, are that column's blame."""
    encoded: np.ndarray
    nearest: np.ndarray
    """Each row's nearest reference landmark."""

    @classmethod
    def of(cls, measures: Measures, rows: pa.Table) -> Departures:
        """Blame is the step from the nearest landmark, in usual steps, plus the value's rarity and excess."""
        from dredist.kernel.lookups import look_up

        layout = measures.layout
        columns, x = layout.encoder.columns, layout.encoder.encode(rows)
        starts = np.array([part.start for part in layout.encoder.slices.values()])
        nearest = layout.landmarks.nearest(x).astype(np.float32)
        widths = np.array([column.width for column in columns])
        noise, squares = np.add.reduceat(layout.noise, starts), np.square(x - nearest)
        by_column = np.add.reduceat(squares, starts, axis=1) + 1e-9
        # On a log scale, so that a rare value is not drowned by the sparse landmarks around it.
        steps = 2 * np.log1p(by_column / (noise + noise.mean()))
        surprise = look_up(x, np.sqrt(measures.rarity) / 5 + 2 * np.maximum(measures.excess, 0))
        blame = squares * np.repeat(steps / by_column, widths, axis=1)
        blame += surprise * np.repeat(np.minimum(np.sqrt(2 / widths), 1), widths)
        side = np.sign(x - (nearest + layout.landmarks.centers.mean(axis=0)) / 2)
        return cls(rows, columns, starts, (side * np.sqrt(blame)).astype(np.float32), x, nearest)

    @property
    def blame(self) -> np.ndarray:
        """By row and column."""
        return np.add.reduceat(np.square(self.signed), self.starts, axis=1)

    def reasons(self) -> pd.DataFrame:
        """For each row, ``top_column`` and ``reason``: its values beside the usual ones."""
        leading = [_leading(blame) for blame in self.blame]
        values = {j: spell_column(self.rows[self.columns[j].name]) for j in set().union(*leading)}
        new = {j: np.where(self._is_new(j), "new or very rare; ", "") for j in values}
        reasons = [
            "; ".join(
                f"{self.columns[j].name} = {values[j][row]} ({new[j][row]}{self._usual(row, j)})"
                for j in chosen
            )
            for row, chosen in enumerate(leading)
        ]
        return pd.DataFrame(
            {"top_column": [self.columns[chosen[0]].name for chosen in leading], "reason": reasons}
        )

    def _usual(self, row: int, j: int) -> str:
        """An ordinary value can be odd only beside the rest of its row, so then say what that would suggest."""
        column, coder = self.columns[j], self.columns[j].coders[0]
        span = slice(self.starts[j], self.starts[j] + coder.width)
        own, near = self.encoded[row, span], self.nearest[row, span]
        if column.kind == "number" and abs(own[0]) < 1.5 and abs(own[0] - near[0]) > 0.5:
            expected = coder.decode(near)
            if isinstance(expected, float) and coder.decode(own) is not None:
                return f"usually {column.usual}, and about {spell(float(f'{expected:.3g}'))} in rows like it"
        if column.kind == "category" and own[:-1].any() and near[:-1].max() > 0.5 > near[own[:-1].argmax()]:
            return f"usually {spell(coder.decode(near))} in rows like it"
        return f"usually {column.usual}"

    def groups(self, stands_for: np.ndarray, total: int) -> tuple[np.ndarray, pd.DataFrame]:
        """Each row's group, from 1 for the largest, and a table of the groups."""
        directions = _unit_rows(self.signed * np.abs(self.signed))
        centers = place_centers(directions, _SMALL_CLUSTERS, np.random.default_rng(0))
        joined = np.zeros(1, int)
        if len(centers) > 1:
            tree = linkage(_unit_rows(centers), "average", "sqeuclidean")
            joined = fcluster(tree, 2 * _JOIN_BELOW, "distance")
        nearest = squared_distances(directions, centers).argmin(axis=1)
        _, labels = np.unique(joined[nearest], return_inverse=True)
        sizes = np.bincount(labels, stands_for)
        order = np.argsort(-sizes, kind="stable")
        # Rounded along the running total, so that the sizes add up.
        rows = np.diff(np.round(np.cumsum(sizes[order]) * total / sizes.sum()), prepend=0).astype(np.int64)
        described = pd.DataFrame([self._describe(labels == label) for label in order])
        described.insert(0, "group", np.arange(1, len(order) + 1))
        described.insert(1, "rows", rows)
        return np.argsort(order)[labels] + 1, described

    def _describe(self, members: np.ndarray) -> dict[str, str]:
        # The mean departure, in which whatever the members do not share cancels out.
        shared = _unit_rows(self.signed[members]).mean(axis=0)
        blame = np.add.reduceat(np.square(shared), self.starts)
        phrases = {j: self._phrase(j, members) for j in _leading(blame)}
        # A value that is among the usual ones says nothing alone; it is odd only beside the others.
        odd = [j for j, (_, is_odd) in phrases.items() if is_odd]
        reason = "; ".join(phrases[j][0] for j in sorted(phrases, key=lambda j: j not in odd))
        others = (
            j for j in np.argsort(-blame) if self.columns[j].kind in ("text", "ip") and j not in phrases
        )
        context = [f"{self.columns[j].name} {self._typical(j, members)}" for j in islice(others, 2)]
        if not odd:
            reason = f"a rare combination: {reason}"
        if context:
            reason += f". With {'; '.join(context)}"
        return {"top_column": self.columns[(odd or list(phrases))[0]].name, "reason": reason}

    def _typical(self, j: int, members: np.ndarray) -> str:
        column = self.columns[j]
        return usual_values(column.kind, Views(decoded(self.rows[column.name].filter(members))))

    def _phrase(self, j: int, members: np.ndarray) -> tuple[str, bool]:
        """A column's values in a group, and whether they are odd in themselves."""
        column, typical = self.columns[j], self._typical(j, members)
        if column.kind == "category" and typical.split(", ")[0] in column.usual.split(", "):
            return f"{column.name} = {typical}", False
        is_new = column.kind != "number" and self._is_new(j)[members].mean() > 0.5
        novelty = "new or very rare; " if is_new else ""
        return f"{column.name} = {typical} ({novelty}usually {column.usual})", True

    def _is_new(self, j: int) -> np.ndarray:
        """Which rows hold a value that the column's encoding does not know."""
        column = self.columns[j]
        by_value = (
            coder for coder in column.coders if isinstance(coder, LevelCoder) and coder.view == "value"
        )
        if (coder := next(by_value, None)) is None:
            return np.zeros(len(self.rows), bool)
        return coder.codes(Views(decoded(self.rows[column.name]))) == len(coder.levels)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)


def _leading(blame: np.ndarray) -> list[int]:
    order = np.argsort(-blame, kind="stable")[:_MOST_REASONS]
    return [int(j) for j in order if blame[j] >= _MINOR_SHARE * blame[order[0]]]
