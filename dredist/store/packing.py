"""A scikit-learn estimator as bytes, with no pickle.

skops leaves trees to its caller, because prediction follows their indices without checking them. So they are
checked here. Gradient boosting hands more than its trees to unchecked code, and stays refused.
"""

from __future__ import annotations

import gc
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from dredist.errors import InputError
from dredist.store.fields import ByType, Contents
from dredist.store.stored import Stored

_TREE = "sklearn.tree._tree.Tree"


@dataclass(frozen=True)
class Packed:
    """The field of an attribute that is a scikit-learn estimator."""

    name: str

    def write(self, value: BaseEstimator, contents: Contents) -> None:
        ByType(self.name).write(np.frombuffer(pack(value), np.uint8), contents)

    def read(self, stored: Stored) -> BaseEstimator:
        return unpack(np.asarray(ByType(self.name).read(stored)).tobytes(), stored.name)


def pack(estimator: BaseEstimator) -> bytes:
    packed = _skops().dumps(estimator)
    if doubtful := _doubtful_types(packed) or _doubtful_trees(estimator):
        raise InputError(
            f"The estimator holds {', '.join(doubtful)}, which cannot be loaded safely from a stranger's file, so "
            "dredist does not store it. Use joblib or pickle, and open only files that you trust."
        )
    return packed


def unpack(packed: bytes, name: str) -> BaseEstimator:
    if not (doubtful := _doubtful_types(packed)):
        estimator = _skops().loads(packed, trusted=[_TREE])
        if not (doubtful := _doubtful_trees(estimator)):
            return estimator
    raise InputError(f"{name} holds {', '.join(doubtful)}, which is not safe to load. Fit the model again.")


def _doubtful_types(packed: bytes) -> list[str]:
    return [name for name in _skops().get_untrusted_types(data=packed) if name != _TREE]


def _doubtful_trees(estimator: BaseEstimator) -> list[str]:
    """Visits everything that the estimator holds, with the number of columns that is sure to reach it."""
    from sklearn.ensemble import BaseEnsemble, GradientBoostingClassifier, GradientBoostingRegressor
    from sklearn.tree import BaseDecisionTree

    waiting: list[tuple[Any, float]] = [(estimator, np.inf)]
    seen: dict[tuple[int, float], Any] = {}
    while waiting:
        item, width = waiting.pop()
        if isinstance(item, type | ModuleType | FunctionType) or (id(item), width) in seen:
            continue
        seen[id(item), width] = item
        if isinstance(item, GradientBoostingClassifier | GradientBoostingRegressor):
            return [type(item).__name__]
        if f"{type(item).__module__}.{type(item).__name__}" == _TREE:
            if not _is_sound(item, width):
                return ["a tree whose indices are out of range"]
            continue
        # An ensemble checks the width of X once, for all its trees.
        if isinstance(item, BaseEnsemble | BaseDecisionTree):
            width = min(width, getattr(item, "n_features_in_", 0))
        is_boxed = isinstance(item, np.ndarray) and item.dtype == object
        waiting += [(part, width) for part in (item.flat if is_boxed else gc.get_referents(item))]
    return []


def _is_sound(tree: Any, width: float) -> bool:
    """Every split reads a column that exists, and leads on to later nodes."""
    if not (0 < tree.node_count == tree.capacity and width < np.inf):
        return False
    splits = np.flatnonzero(tree.children_left != -1)
    children, features = np.array([tree.children_left, tree.children_right])[:, splits], tree.feature[splits]
    return bool(
        np.all((splits < children) & (children < tree.node_count) & (features >= 0) & (features < width))
    )


def _skops() -> ModuleType:
    try:
        import skops.io
    except ImportError:
        raise InputError(
            "Storing a scikit-learn estimator without pickle needs skops: install dredist[skops]."
        ) from None
    return skops.io
