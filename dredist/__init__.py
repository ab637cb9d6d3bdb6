"""Which rows are strange, and has the data shifted? Direct density-ratio estimation on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dredist._version import __version__
from dredist.errors import InputError

if TYPE_CHECKING:
    from dredist.api.changes import changes
    from dredist.api.explain import explain
    from dredist.api.loading import load
    from dredist.api.monitor import Monitor
    from dredist.api.outliers import outliers
    from dredist.api.performance import performance
    from dredist.api.priors import class_priors
    from dredist.api.reading import read
    from dredist.api.shift import shift
    from dredist.api.templates import templates
    from dredist.api.weights import importance_weights
    from dredist.jobs.dependence import mutual_information, rank_features
    from dredist.jobs.divergence import divergence
    from dredist.jobs.sketch import sketch
    from dredist.jobs.weighted_scorer import weighted_scorer
    from dredist.models.baselines import KLIEP, KMM, KDEDifference, KDERatio, LogisticRatio
    from dredist.models.conditional import ConditionalDensity
    from dredist.models.least_squares import KernelClassifier, KernelRegressor
    from dredist.models.lsdd import LSDD
    from dredist.models.lsif import LSIF
    from dredist.models.outlier_detector import OutlierDetector
    from dredist.models.projections import LSICA, ShiftDirections, SufficientReduction
    from dredist.models.ulsif import ULSIF
    from dredist.models.weighted import ImportanceWeighted
    from dredist.tables.source import source

# Loaded on first use, so that `dredist --help` does not wait for Dask and scikit-learn.
_HOMES = {
    "outliers": "api.outliers",
    "Monitor": "api.monitor",
    "shift": "api.shift",
    "explain": "api.explain",
    "sketch": "jobs.sketch",
    "changes": "api.changes",
    "importance_weights": "api.weights",
    "class_priors": "api.priors",
    "performance": "api.performance",
    "divergence": "jobs.divergence",
    "mutual_information": "jobs.dependence",
    "rank_features": "jobs.dependence",
    "read": "api.reading",
    "templates": "api.templates",
    "source": "tables.source",
    "load": "api.loading",
    "ULSIF": "models.ulsif",
    "LSDD": "models.lsdd",
    "LSIF": "models.lsif",
    "OutlierDetector": "models.outlier_detector",
    "ImportanceWeighted": "models.weighted",
    "weighted_scorer": "jobs.weighted_scorer",
    "KernelRegressor": "models.least_squares",
    "KernelClassifier": "models.least_squares",
    "ConditionalDensity": "models.conditional",
    "ShiftDirections": "models.projections",
    "SufficientReduction": "models.projections",
    "LSICA": "models.projections",
    "KLIEP": "models.baselines",
    "KMM": "models.baselines",
    "LogisticRatio": "models.baselines",
    "KDERatio": "models.baselines",
    "KDEDifference": "models.baselines",
}

__all__ = [
    "KLIEP",
    "KMM",
    "LSDD",
    "LSICA",
    "LSIF",
    "ULSIF",
    "ConditionalDensity",
    "ImportanceWeighted",
    "InputError",
    "KDEDifference",
    "KDERatio",
    "KernelClassifier",
    "KernelRegressor",
    "LogisticRatio",
    "Monitor",
    "OutlierDetector",
    "ShiftDirections",
    "SufficientReduction",
    "__version__",
    "changes",
    "class_priors",
    "divergence",
    "explain",
    "importance_weights",
    "load",
    "mutual_information",
    "outliers",
    "performance",
    "rank_features",
    "read",
    "shift",
    "sketch",
    "source",
    "templates",
    "weighted_scorer",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dredist' has no attribute {name!r}")
    return getattr(import_module(f"dredist.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
