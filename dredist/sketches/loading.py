"""Opening a saved sketch or basis, for the rooms that can use no other stored kind."""

from __future__ import annotations

import os

from dredist.sketches import basis, sketch
from dredist.store.stored import read_stored


def load_sketch(path: str | os.PathLike[str]) -> sketch.Sketch | basis.SketchBasis | None:
    """None if the path holds a model of another kind."""
    stored = read_stored(path)
    if stored.kind == "sketch":
        return sketch.from_stored(stored)
    return basis.from_stored(stored) if stored.kind == "sketch_basis" else None
