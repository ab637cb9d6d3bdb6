"""Opening whatever dredist saved."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from dredist.detector import model as detector
from dredist.errors import InputError
from dredist.jobs.entities import model as entities
from dredist.models import outlier_detector
from dredist.models.baselines import KLIEP, KMM, KDEDifference, KDERatio, LogisticRatio
from dredist.models.conditional import ConditionalDensity
from dredist.models.least_squares import KernelClassifier, KernelRegressor
from dredist.models.lsdd import LSDD
from dredist.models.lsif import LSIF
from dredist.models.projections import LSICA, ShiftDirections, SufficientReduction
from dredist.models.ulsif import ULSIF
from dredist.models.weighted import ImportanceWeighted
from dredist.sketches import basis, sketch
from dredist.store.estimators import restore
from dredist.store.stored import Stored, read_stored
from dredist.types import Location

# The keys are written into users' files, so they never change.
READERS: dict[str, Callable[[Stored], object]] = {
    "baselines": partial(restore, [KLIEP, LogisticRatio, KMM, KDERatio, KDEDifference]),
    "conditional": partial(restore, [ConditionalDensity]),
    "entities": entities.from_stored,
    "least_squares": partial(restore, [KernelRegressor, KernelClassifier]),
    "lsdd": partial(restore, [LSDD]),
    "lsif": partial(restore, [LSIF]),
    "outlier_detector": outlier_detector.from_stored,
    "outliers": detector.from_stored,
    "projection": partial(restore, [ShiftDirections, SufficientReduction, LSICA]),
    "sketch": sketch.from_stored,
    "sketch_basis": basis.from_stored,
    "ulsif": partial(restore, [ULSIF]),
    "weighted": partial(restore, [ImportanceWeighted]),
}


def load(path: Location) -> Any:
    """Open a saved model or sketch, from this release or any earlier one.

    Parameters
    ----------
    path : str or path
        What ``save`` wrote, or a job's output folder that holds a ``model.zarr``. It may be a URL.

    Returns
    -------
    estimator, OutlierModel or Sketch
        An object of the class that was saved.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> model = dredist.ULSIF(centers=8).fit(*rng.normal(size=(2, 100, 1)))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.zarr")
    ...     dredist.load(folder)
    ULSIF(centers=8)
    """
    stored = read_stored(path)
    if stored.kind not in READERS:
        raise InputError(
            f"{stored.name} holds a {stored.kind!r}, which this dredist does not know. Upgrade dredist."
        )
    return READERS[stored.kind](stored)
