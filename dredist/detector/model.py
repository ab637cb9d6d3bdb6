"""The fitted detector as users hold, save and reuse it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dredist.detector.arrays import scorer_from_stored, scorer_to_stored
from dredist.detector.layout import Layout
from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.encoding.encoder import Encoder
from dredist.engine.per_row import RowMap, kept_columns, map_rows
from dredist.fitting.pair import open_for
from dredist.store.stored import Stored, write_stored
from dredist.tables.redaction import Redaction
from dredist.types import Location, Names, PerRow, TableLike


@dataclass(frozen=True, eq=False, repr=False)
class OutlierModel:
    """A frozen detector: a row's score never depends on the rows beside it.

    It is the ``model`` of a result of ``dredist.outliers``, and what ``dredist.load`` gives for a saved one.

    Examples
    --------
    >>> import numpy as np, dredist
    >>> reference, data = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> model = dredist.outliers(reference, data).model
    >>> (model.score(np.array([[0.0, 0.0], [9.0, 9.0]]))["p_value"] < 0.01).tolist()
    [False, True]
    """

    method: str
    scoring: Scoring
    copies: float = 1.0
    """How many times over the reference held its rows."""
    is_dirty: bool = False
    """The reference had more outliers than the data."""

    @property
    def has_reference(self) -> bool:
        """False if it was fitted on a table judged against itself."""
        return self.scoring.has_reference

    @property
    def encoder(self) -> Encoder:
        """How the columns become numbers."""
        return self.measures.encoder

    @property
    def redaction(self) -> Redaction:
        """What it masks. One from before masking spares the columns in which it knows secrets."""
        return self.encoder.redaction

    @property
    def measures(self) -> Layout:
        """What tells how a row departs from the reference."""
        return self.scoring.scorers[0].layout

    def score(self, data: TableLike, *, keep: Names | None = None) -> PerRow:
        """Score each row, without fitting again.

        Parameters
        ----------
        data
            A table with the model's columns.
        keep
            Columns to copy beside each row's score.

        Returns
        -------
        DataFrame
            ``score``, ``p_value`` and ``ratio``: pandas for a table in memory, else lazy Dask.
        """
        table = open_for(self.encoder, data)
        job = RowMap(self.scoring, self.scoring.columns, OUTPUTS, kept_columns(table, keep, list(OUTPUTS)))
        return map_rows(table, job)[0]

    def save(self, path: Location) -> None:
        """Write the model as Zarr. ``dredist.load`` opens it.

        Parameters
        ----------
        path
            A folder, local or remote. An earlier model there is replaced.
        """
        write_stored(self.to_stored(), path)

    def __repr__(self) -> str:
        return f"<OutlierModel: method {self.method!r}, {len(self.encoder.names)} columns>"

    def to_stored(self) -> Stored:
        """The arrays and metadata that ``save`` writes."""
        (scorer,) = self.scoring.scorers
        stored = scorer_to_stored(scorer)
        arrays = {**stored.arrays, "calibration": (("score_bin",), self.scoring.calibration)}
        meta = {
            **stored.meta,
            "method": self.method,
            "has_reference": self.has_reference,
            "surprise": self.scoring.surprise,
            "reference": {"copies": self.copies, "is_dirty": self.is_dirty},
        }
        return replace(stored, arrays=arrays, meta=meta)


def from_stored(stored: Stored) -> OutlierModel:
    meta = stored.meta
    scoring = Scoring(
        [scorer_from_stored(stored)],
        stored["calibration"],
        has_reference=meta.get("has_reference", True),
        surprise=meta.get("surprise"),
    )
    return OutlierModel(meta["method"], scoring, **meta.get("reference", {}))
