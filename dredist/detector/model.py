"""The fitted detector as users hold, save and reuse it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from dredist.detector.layout import Landmarks, Layout
from dredist.detector.scorer import PARTS, Measures, Scorer
from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.detector.tuning import TuningRecord
from dredist.encoding.encoder import Encoder
from dredist.engine.per_row import RowMap, kept_columns, map_rows
from dredist.fitting.pair import open_for
from dredist.kernel.basis import Basis
from dredist.solve.tails import Tails
from dredist.store.stored import Stored, write_stored

FORMAT_VERSION = 1
_DIMENSIONS = {
    "landmarks": ("landmark", "coordinate"),
    "landmark_offsets": ("landmark",),
    "noise": ("coordinate",),
    "whitening": ("coordinate", "whitened"),
    "whitened_landmarks": ("whitened_landmark", "whitened"),
    "whitened_landmark_scales": ("whitened_landmark",),
    "centers": ("center", "whitened"),
    "reach": ("center",),
    "theta": ("center",),
    "rarity": ("coordinate", "bin"),
    "excess": ("coordinate", "bin"),
    "tail_limits": ("part", "limit"),
    "tail_tables": ("part", "knot"),
    "weights": ("part",),
    "calibration": ("score_bin",),
    "sigma": ("sigma",),
    "lam": ("lam",),
    "loocv": ("sigma", "lam"),
}


@dataclass(frozen=True, eq=False, repr=False)
class OutlierModel:
    """A frozen detector: a row's score never depends on the rows beside it."""

    method: str
    scoring: Scoring
    tuning: TuningRecord
    has_reference: bool = True

    @property
    def encoder(self) -> Encoder:
        return self.scoring.scorers[0].layout.encoder

    @property
    def measures(self) -> Measures:
        return self.scoring.scorers[0].measures

    @property
    def part_weights(self) -> dict[str, float]:
        """Each part's share of the score, by name."""
        weights = self.scoring.scorers[0].weights
        return {
            part.name: float(w) for part, w in zip(PARTS[self.method], weights / weights.sum(), strict=True)
        }

    _encoder = encoder
    _scoring = property(lambda self: self.scoring)
    _tuning = property(lambda self: self.tuning)

    def score(self, data: Any, *, keep: Any = None) -> Any:
        """``score``, ``p_value`` and ``ratio`` for each row: pandas for a table in memory, else lazy Dask."""
        table = open_for(self.encoder, data)
        job = RowMap(self.scoring, self.scoring.columns, OUTPUTS, kept_columns(table, keep, list(OUTPUTS)))
        return map_rows(table, job)[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as Zarr. ``dredist.load`` opens it."""
        write_stored(self.to_stored(), path)

    def __repr__(self) -> str:
        return f"<OutlierModel: method {self.method!r}, {len(self.encoder.names)} columns>"

    def to_stored(self) -> Stored:
        (scorer,), tuning = self.scoring.scorers, self.tuning
        layout, measures, white = scorer.layout, scorer.measures, scorer.layout.whitened_landmarks
        values = {
            "landmarks": layout.landmarks.centers,
            "landmark_offsets": layout.landmarks.offsets,
            "noise": layout.noise,
            "whitening": layout.whitening,
            "whitened_landmarks": white.centers if white else None,
            "whitened_landmark_scales": white.scales if white else None,
            "centers": layout.basis.centers,
            "reach": layout.basis.reach,
            "theta": measures.theta,
            "rarity": measures.rarity,
            "excess": measures.excess,
            "tail_limits": scorer.tails.limits,
            "tail_tables": scorer.tails.tables,
            "weights": scorer.weights,
            "calibration": self.scoring.calibration,
            "sigma": tuning.sigmas,
            "lam": tuning.lams,
            "loocv": tuning.losses,
        }
        arrays = {
            name: (_DIMENSIONS[name], np.asarray(value))
            for name, value in values.items()
            if value is not None
        }
        meta = {
            "method": self.method,
            "encoder": layout.encoder.to_dict(),
            "sigma": tuning.sigma,
            "lam": tuning.lam,
            "intercept": measures.intercept,
            "has_reference": self.has_reference,
        }
        return Stored("outliers", FORMAT_VERSION, arrays, meta)

    _to_stored = to_stored


def from_stored(stored: Stored) -> OutlierModel:
    stored.require_version(FORMAT_VERSION)
    meta, landmarks, white = stored.meta, stored["landmarks"], None
    if "whitened_landmarks" in stored.arrays:
        scales = stored["whitened_landmark_scales"]
        white = Landmarks(stored["whitened_landmarks"], scales, np.zeros_like(scales))
    layout = Layout(
        Encoder.from_dict(meta["encoder"]),
        Landmarks(landmarks, np.ones(len(landmarks)), stored["landmark_offsets"]),
        stored["noise"],
        Basis(stored["centers"], meta["sigma"], stored["reach"]),
        stored["whitening"] if "whitening" in stored.arrays else None,
        white,
    )
    measures = Measures(layout, stored["theta"], meta["intercept"], stored["rarity"], stored["excess"])
    scorer = Scorer(measures, Tails(stored["tail_limits"], stored["tail_tables"]), stored["weights"])
    tuning = TuningRecord(stored["sigma"], stored["lam"], stored["loocv"], meta["sigma"], meta["lam"])
    return OutlierModel(
        meta["method"], Scoring([scorer], stored["calibration"]), tuning, meta.get("has_reference", True)
    )
