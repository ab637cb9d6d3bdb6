"""The fitted detector as users hold, save and reuse it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

from dredist.detector.arrays import scorer_from_stored, scorer_to_arrays
from dredist.detector.parts import parts_of
from dredist.detector.scorer import Measures
from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.detector.tuning import TuningRecord
from dredist.encoding.encoder import Encoder
from dredist.engine.per_row import RowMap, kept_columns, map_rows
from dredist.fitting.pair import open_for
from dredist.store.stored import Stored, write_stored
from dredist.tables.redaction import Redaction
from dredist.types import Location, Names, PerRow, TableLike

FORMAT_VERSION = 2


@dataclass(frozen=True)
class ReferenceFacts:
    """What the fit found out about the reference, for the cautions."""

    copies: float = 1.0
    is_dirty: bool = False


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
    tuning: TuningRecord
    reference: ReferenceFacts = field(default_factory=ReferenceFacts)

    @property
    def has_reference(self) -> bool:
        """False if it was fitted on a table judged against itself."""
        return self.scoring.has_reference

    @property
    def encoder(self) -> Encoder:
        """How the columns become numbers."""
        return self.measures.layout.encoder

    @property
    def redaction(self) -> Redaction:
        """What it masks. One from before masking spares the columns in which it knows secrets."""
        return self.encoder.redaction

    @property
    def measures(self) -> Measures:
        """The parts of the score, before they are weighted."""
        return self.scoring.scorers[0].measures

    @property
    def part_weights(self) -> dict[str, float]:
        """The share of the score that each part has, by name, for the parts that have one."""
        weights, parts = self.scoring.scorers[0].weights, parts_of(self.measures.layout)
        return {part.name: float(w) for part, w in zip(parts, weights / weights.sum(), strict=True) if w}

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
        (scorer,), tuning = self.scoring.scorers, self.tuning
        arrays, meta = scorer_to_arrays(scorer)
        arrays |= {
            "calibration": (("score_bin",), self.scoring.calibration),
            "sigma": (("sigma",), tuning.sigmas),
            "lam": (("lam",), tuning.lams),
            "loocv": (("sigma", "lam"), tuning.losses),
        }
        meta |= {
            "surprise": self.scoring.surprise,
            "method": self.method,
            "lam": tuning.lam,
            "has_reference": self.has_reference,
        }
        return Stored("outliers", FORMAT_VERSION, arrays, meta | {"reference": asdict(self.reference)})


def from_stored(stored: Stored) -> OutlierModel:
    stored.require_version(FORMAT_VERSION)
    meta = stored.meta
    scoring = Scoring(
        [scorer_from_stored(stored)],
        stored["calibration"],
        has_reference=meta.get("has_reference", True),
        surprise=meta.get("surprise"),
    )
    tuning = TuningRecord(stored["sigma"], stored["lam"], stored["loocv"], meta["sigma"], meta["lam"])
    return OutlierModel(meta["method"], scoring, tuning, ReferenceFacts(**meta.get("reference", {})))
