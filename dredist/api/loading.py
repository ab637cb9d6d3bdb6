"""Opening whatever dredist saved."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from dredist.detector import model as detector
from dredist.errors import InputError
from dredist.models import (
    baselines,
    conditional,
    least_squares,
    lsdd,
    lsif,
    outlier_detector,
    ulsif,
    weighted,
)
from dredist.sketches import basis, sketch
from dredist.store.stored import Stored, read_stored

# The keys are written into users' files, so they never change.
READERS: dict[str, Callable[[Stored], Any]] = {
    "baselines": baselines.from_stored,
    "conditional": conditional.from_stored,
    "least_squares": least_squares.from_stored,
    "lsdd": lsdd.from_stored,
    "lsif": lsif.from_stored,
    "outlier_detector": outlier_detector.from_stored,
    "outliers": detector.from_stored,
    "sketch": sketch.from_stored,
    "sketch_basis": basis.from_stored,
    "ulsif": ulsif.from_stored,
    "weighted": weighted.from_stored,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model or sketch, or the model in a job's output folder."""
    stored = read_stored(path)
    if stored.kind not in READERS:
        raise InputError(
            f"{stored.name} holds a {stored.kind!r}, which this dredist does not know. Upgrade dredist."
        )
    return READERS[stored.kind](stored)
