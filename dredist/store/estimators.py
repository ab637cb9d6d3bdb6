"""Saving an estimator as its parameters and its fitted attributes, with no pickle."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dredist.encoding.encoder import Encoder
from dredist.errors import InputError
from dredist.store.stored import Stored, write_stored

FORMAT_VERSION = 1
# Reading this as a path fails, so a loaded model is never refitted without its target by accident.
_NOT_SAVED = "The target of a loaded model (set it again to refit)"
_RANDOM_SOURCES = (np.random.Generator, np.random.RandomState, np.random.SeedSequence, np.random.BitGenerator)
_SCIKIT_LEARNS_OWN = ("_metadata_request", "_sklearn", "_skl_", "_parent_callback")


class Saveable(BaseEstimator):
    """Fitted attributes are arrays, encoders or JSON values. Their names are part of the stored format."""

    _kind: ClassVar[str]
    """The module that reads it back."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as Zarr. ``dredist.load`` opens it."""
        check_is_fitted(self)
        parameters, state = self._contents()
        if parameters.get("target") is not None:
            parameters["target"] = _NOT_SAVED
        parameters = saved_parameters(parameters, len(state.get("_centers", ())))
        meta: dict[str, Any] = {"class": type(self).__name__, "parameters": parameters}
        arrays: dict[str, tuple[tuple[str, ...], np.ndarray]] = {}
        encoders, texts, values = {}, {}, {}
        for name, value in state.items():
            if isinstance(value, float) and not np.isfinite(value):
                # JSON has no infinity, which a density in many dimensions can reach.
                arrays[f"fitted_{name}"] = ((), np.array(value))
            elif isinstance(value, Encoder):
                encoders[name] = value.to_dict()
            elif not isinstance(value, np.ndarray):
                values[name] = value.item() if isinstance(value, np.generic) else value
            elif value.dtype.kind in "biuf":
                arrays[f"fitted_{name}"] = (tuple(f"{name}_axis{k}" for k in range(value.ndim)), value)
            else:
                texts[name] = [str(item) for item in value]
        meta |= {"encoders": encoders, "texts": texts, "values": values}
        write_stored(Stored(self._kind, FORMAT_VERSION, arrays, meta), path)

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any]]:
        parameters = self.get_params(deep=False)
        ours = {name: value for name, value in vars(self).items() if name not in parameters}
        return parameters, {
            name: value for name, value in ours.items() if not name.startswith(_SCIKIT_LEARNS_OWN)
        }


def saved_parameters(parameters: dict[str, Any], center_count: int = 0) -> dict[str, Any]:
    """An estimator's parameters as JSON can hold them. Centres that it cannot hold are saved as their count."""
    if not _centers_fit_json(parameters.get("centers", center_count)):
        parameters = parameters | {"centers": center_count}
    if parameters.get("clip") == np.inf:
        parameters = parameters | {"clip": None}
    return {name: _plain(value) for name, value in parameters.items()}


def _centers_fit_json(centers: Any) -> bool:
    if not (np.isscalar(centers) or isinstance(centers, np.ndarray | list)):
        return False
    try:
        json.dumps(_plain(centers), allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def _plain(value: Any) -> Any:
    if isinstance(value, _RANDOM_SOURCES):
        return None
    return np.dtype(value).name if isinstance(value, type | np.dtype) else np.asarray(value).tolist()


def restore(stored: Stored, classes: Iterable[type[Saveable]]) -> Any:
    stored.require_version(FORMAT_VERSION)
    meta = stored.meta
    kind = next((kind for kind in classes if kind.__name__ == meta["class"]), None)
    if kind is None:
        raise InputError(
            f"{stored.name} holds a {meta['class']!r}, which this dredist does not know. Upgrade dredist."
        )
    model: Any = kind(**meta["parameters"])
    vars(model).update(meta["values"])
    for name, (dimensions, array) in stored.arrays.items():
        vars(model)[name.removeprefix("fitted_")] = array if dimensions else array.item()
    vars(model).update({name: np.array(items, dtype=object) for name, items in meta["texts"].items()})
    vars(model).update({name: Encoder.from_dict(content) for name, content in meta["encoders"].items()})
    return model
