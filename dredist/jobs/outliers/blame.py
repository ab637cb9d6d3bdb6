"""Which columns make a row strange. Only the model is needed, not the reference."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dredist.detector.layout import Layout
from dredist.encoding.coders import LevelCoder
from dredist.encoding.encoder import ColumnEncoding
from dredist.encoding.views import Views
from dredist.encoding.wording import spell
from dredist.tables.values import decoded
from dredist.types import Floats, Integers, Mask

_FAR_DIRECTION = float(np.arcsinh(2.5))


@dataclass(frozen=True, eq=False)
class Departures:
    """How some rows depart from the reference."""

    rows: pa.Table
    columns: tuple[ColumnEncoding, ...]
    starts: Integers
    """Each column's first coordinate."""
    blame: Floats
    """By row and column."""
    encoded: Floats
    nearest: Floats
    """Each row's nearest reference landmark."""

    @classmethod
    def of(cls, layout: Layout, rows: pa.Table) -> Departures:
        """Blame is the step from the nearest landmark, in usual steps, plus the value's rarity and excess."""
        from dredist.kernel.lookups import look_up

        columns, x = layout.encoder.columns, layout.encoder.encode(rows)
        starts = np.array([part.start for part in layout.encoder.slices.values()])
        nearest = layout.landmarks.nearest(x).astype(np.float32)
        widths = np.array([column.width for column in columns])
        noise = np.add.reduceat(layout.noise, starts)
        by_column = np.add.reduceat(np.square(x - nearest), starts, axis=1) + 1e-9
        # On a log scale, so that a rare value is not drowned by the sparse landmarks around it.
        steps = 2 * np.log1p(by_column / (noise + noise.mean()))
        surprise = look_up(x, np.square(layout.rarity) / 5 + 2 * np.maximum(layout.excess, 0))
        blame = steps + np.add.reduceat(surprise, starts, axis=1) * np.minimum(np.sqrt(2 / widths), 1)
        return cls(rows, columns, starts, blame, x, nearest)

    def in_rows_like_it(self, row: int, j: int) -> str | None:
        """An ordinary value can be odd only beside the rest of its row. This is what the rest would suggest."""
        column, coder = self.columns[j], self.columns[j].coders[0]
        span = slice(self.starts[j], self.starts[j] + coder.width)
        own, near = self.encoded[row, span], self.nearest[row, span]
        if column.kind == "number" and abs(own[0] - near[0]) > 0.5:
            expected = coder.decode(near)
            if isinstance(expected, float) and coder.decode(own) is not None:
                return f"about {spell(float(f'{expected:.3g}'))}"
        if column.kind == "category" and own[:-1].any() and near[:-1].max() > 0.5 > near[own[:-1].argmax()]:
            return spell(coder.decode(near))
        return None

    def points_away(self, j: int) -> Mask:
        """Which rows' vectors have a sound norm and a direction that few of the reference's have."""
        if (column := self.columns[j]).kind != "vector":
            return np.zeros(len(self.rows), bool)
        start = self.starts[j] + column.coders[0].width
        is_far = np.abs(self.encoded[:, start : self.starts[j] + column.width]).max(axis=1) > _FAR_DIRECTION
        return is_far & (np.abs(self.encoded[:, self.starts[j] : start]).max(axis=1) < _FAR_DIRECTION)

    def is_new(self, j: int) -> Mask:
        """Which rows hold a value that the column's encoding does not know."""
        column = self.columns[j]
        by_value = (
            coder for coder in column.coders if isinstance(coder, LevelCoder) and coder.view == "value"
        )
        if (coder := next(by_value, None)) is None:
            return np.zeros(len(self.rows), bool)
        return coder.codes(Views(decoded(self.rows[column.name]))) == len(coder.levels)
