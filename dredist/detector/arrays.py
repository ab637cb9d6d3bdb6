"""A scorer as the named arrays of a stored model. Those that format 1 lacks are optional."""

from __future__ import annotations

from typing import Any

import numpy as np

from dredist.detector.boxes import Boxes
from dredist.detector.core import Ellipsoid
from dredist.detector.layout import Landmarks, Layout
from dredist.detector.scorer import Measures, Scorer
from dredist.detector.screen import Screen
from dredist.detector.values import Values
from dredist.encoding.encoder import Encoder
from dredist.kernel.basis import Basis
from dredist.solve.tails import Tails
from dredist.store.stored import Stored

Arrays = dict[str, tuple[tuple[str, ...], np.ndarray]]


def scorer_to_arrays(scorer: Scorer) -> tuple[Arrays, dict[str, Any]]:
    """The arrays, each with its dimensions, and the metadata."""
    layout, measures = scorer.layout, scorer.measures
    meta = {"encoder": layout.encoder.to_dict(), "sigma": layout.basis.sigma, "intercept": measures.intercept}
    arrays: Arrays = {
        "landmarks": (("landmark", "coordinate"), layout.landmarks.centers),
        "landmark_offsets": (("landmark",), layout.landmarks.offsets),
        "noise": (("coordinate",), layout.noise),
        "centers": (("center", "whitened"), layout.basis.centers),
        "reach": (("center",), np.asarray(layout.basis.reach)),
        "theta": (("center",), measures.theta),
        "rarity": (("coordinate", "bin"), measures.rarity),
        "excess": (("coordinate", "bin"), measures.excess),
        "tail_limits": (("part", "limit"), scorer.tails.limits),
        "tail_tables": (("part", "knot"), scorer.tails.tables),
        "weights": (("part",), scorer.weights),
    }
    if layout.whitening is not None:
        arrays["whitening"] = ("coordinate", "whitened"), layout.whitening
    if white := layout.whitened_landmarks:
        arrays["whitened_landmarks"] = ("whitened_landmark", "whitened"), white.centers
        arrays["whitened_landmark_scales"] = ("whitened_landmark",), white.scales
    if (
        layout.regions
        and layout.core
        and layout.values
        and measures.boxes
        and measures.value_table is not None
    ):
        meta |= {"core_thinnest": layout.core.thinnest}
        arrays |= {
            "regions": (("region", "coordinate"), layout.regions.centers),
            "region_offsets": (("region",), layout.regions.offsets),
            "core_center": (("coordinate",), layout.core.center),
            "core_axes": (("coordinate", "axis"), layout.core.axes),
            "value_coordinates": (("value_coordinate",), layout.values.coordinates),
            "value_sizes": (("value_coordinate",), layout.values.sizes),
            "values": (("value",), layout.values.known),
            "value_table": (("value", "value_measure"), measures.value_table),
            "tree_features": (("tree", "split"), measures.boxes.features),
            "tree_edges": (("tree", "split"), measures.boxes.edges),
            "tree_leaves": (("tree", "leaf"), measures.boxes.leaves),
        }
    if screen := scorer.screen:
        arrays["screen_weights"] = ("cheap_part",), screen.weights
        meta |= {"screen_base": screen.base, "screen_cut": screen.cut}
    return arrays, meta


def scorer_from_stored(stored: Stored) -> Scorer:
    table = boxes = screen = None
    if "screen_weights" in stored.arrays:
        screen = Screen(stored["screen_weights"], stored.meta["screen_base"], stored.meta["screen_cut"])
    if "tree_leaves" in stored.arrays:
        table = stored["value_table"]
        boxes = Boxes(stored["tree_features"], stored["tree_edges"], stored["tree_leaves"])
    measures = Measures(
        _layout(stored),
        stored["theta"],
        stored.meta["intercept"],
        stored["rarity"],
        stored["excess"],
        table,
        boxes,
    )
    tails = Tails(stored["tail_limits"], stored["tail_tables"])
    return Scorer(measures, tails, stored["weights"], screen)


def _layout(stored: Stored) -> Layout:
    def unscaled(centers: str, offsets: str) -> Landmarks:
        return Landmarks(stored[centers], np.ones(len(stored[centers])), stored[offsets])

    white = regions = core = values = None
    if "whitened_landmarks" in stored.arrays:
        scales = stored["whitened_landmark_scales"]
        white = Landmarks(stored["whitened_landmarks"], scales, np.zeros_like(scales))
    if "regions" in stored.arrays:
        regions = unscaled("regions", "region_offsets")
        core = Ellipsoid(stored["core_center"], stored["core_axes"], stored.meta["core_thinnest"])
        values = Values(stored["value_coordinates"], stored["values"], stored["value_sizes"])
    return Layout(
        Encoder.from_dict(stored.meta["encoder"]),
        unscaled("landmarks", "landmark_offsets"),
        stored["noise"],
        Basis(stored["centers"], stored.meta["sigma"], stored["reach"]),
        stored["whitening"] if "whitening" in stored.arrays else None,
        white,
        regions,
        core,
        values,
    )
