"""A scorer as the named arrays of a stored model, and back."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from dredist.detector.ferns import Ferns
from dredist.detector.isolation import Isolation
from dredist.detector.layout import Landmarks, Layout
from dredist.detector.legacy import LegacyScorer
from dredist.detector.published import KernelScorer
from dredist.detector.scorer import CellScorer, Scorer, SurpriseScorer, Weights
from dredist.detector.values import Values
from dredist.encoding.encoder import Encoder
from dredist.kernel.basis import Basis
from dredist.solve.tails import Tails
from dredist.store.stored import Stored

FORMAT_VERSION = 3
_Arrays = dict[str, tuple[tuple[str, ...], np.ndarray]]


def scorer_to_stored(scorer: Scorer) -> Stored:
    if isinstance(scorer, LegacyScorer):
        return replace(scorer.stored, kind="outliers")
    layout = scorer.layout
    meta: dict[str, Any] = {"encoder": layout.encoder.to_dict()}
    arrays = _layout_arrays(layout)
    if isinstance(scorer, CellScorer):
        meta["weights"] = scorer.weights._asdict()
        arrays |= _fern_arrays("ratio", scorer.ferns, scorer.squared_ratios)
    elif isinstance(scorer, KernelScorer):
        meta["sigma"] = scorer.basis.sigma
        arrays |= _tail_arrays(scorer.tails) | {
            "centers": (("center", "coordinate"), scorer.basis.centers),
            "reach": (("center",), np.asarray(scorer.basis.reach)),
            "theta": (("center",), scorer.theta),
        }
    return Stored("outliers", FORMAT_VERSION, arrays, meta)


def scorer_from_stored(stored: Stored, layout: Layout | None = None) -> Scorer:
    """``layout`` is its own, if that has been read already."""
    stored.require_version(FORMAT_VERSION)
    layout = layout or _layout(stored)
    if stored.meta["method"] == "ulsif":
        basis = Basis(stored["centers"], stored.meta["sigma"], stored["reach"])
        return KernelScorer(layout, basis, stored["theta"], _tails(stored))
    if stored.version < 3:
        return LegacyScorer(layout, stored)
    if "weights" not in stored.meta:
        return SurpriseScorer(layout)
    return CellScorer(layout, *_ferns("ratio", stored), Weights(**stored.meta["weights"]))


def _layout_arrays(layout: Layout) -> _Arrays:
    arrays: _Arrays = {
        "landmarks": (("landmark", "coordinate"), layout.landmarks.centers),
        "landmark_offsets": (("landmark",), layout.landmarks.offsets),
        "noise": (("coordinate",), layout.noise),
        "rarity": (("coordinate", "bin"), layout.rarity),
        "excess": (("coordinate", "bin"), layout.excess),
    }
    if layout.whitening is not None:
        arrays["whitening"] = ("coordinate", "whitened"), layout.whitening
    if white := layout.whitened_landmarks:
        arrays["whitened_landmarks"] = ("whitened_landmark", "whitened"), white.centers
        arrays["whitened_landmark_scales"] = ("whitened_landmark",), white.scales
    if values := layout.values:
        arrays["value_coordinates"] = ("value_coordinate",), values.coordinates
        arrays["value_sizes"] = ("value_coordinate",), values.sizes
        arrays["values"] = ("value",), values.known
        arrays["value_table"] = ("value", "value_measure"), values.table
    if isolation := layout.isolation:
        arrays |= _fern_arrays("isolation", isolation.ferns, isolation.table)
    return arrays | (_tail_arrays(layout.tails) if layout.tails else {})


def _layout(stored: Stored) -> Layout:
    centers, offsets = stored["landmarks"], stored["landmark_offsets"]
    layout = Layout(
        Encoder.from_dict(stored.meta["encoder"]),
        Landmarks(centers, np.ones(len(centers)), offsets),
        stored["noise"],
        # Formats 1 and 2 hold its fourth power.
        stored["rarity"] if stored.version >= 3 else np.sqrt(np.sqrt(stored["rarity"])),
        stored["excess"],
        whitening=stored["whitening"] if "whitening" in stored.arrays else None,
        tails=None if stored.meta["method"] == "ulsif" else _tails(stored),
    )
    if "values" in stored.arrays:
        names = "value_coordinates", "values", "value_sizes", "value_table"
        layout = replace(layout, values=Values(*(stored[name] for name in names)))
    if "whitened_landmarks" in stored.arrays:
        scales = stored["whitened_landmark_scales"]
        white = Landmarks(stored["whitened_landmarks"], scales, 0 * scales)
        layout = replace(layout, whitened_landmarks=white)
    if "isolation_table" in stored.arrays:
        layout = replace(layout, isolation=Isolation(*_ferns("isolation", stored)))
    return layout


def _fern_arrays(name: str, ferns: Ferns, table: np.ndarray) -> _Arrays:
    return {
        f"{name}_features": ((f"{name}_fern", "cut"), ferns.features),
        f"{name}_cuts": ((f"{name}_fern", "cut"), ferns.cuts),
        f"{name}_table": ((f"{name}_fern", "cell"), table),
    }


def _ferns(name: str, stored: Stored) -> tuple[Ferns, np.ndarray]:
    return Ferns(stored[f"{name}_features"], stored[f"{name}_cuts"]), stored[f"{name}_table"]


def _tail_arrays(tails: Tails) -> _Arrays:
    return {"tail_limits": (("part", "limit"), tails.limits), "tail_tables": (("part", "knot"), tails.tables)}


def _tails(stored: Stored) -> Tails:
    return Tails(stored["tail_limits"], stored["tail_tables"])
