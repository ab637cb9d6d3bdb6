"""Saving an estimator as its parameters and the fitted attributes that it declares, with no pickle."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dredist.errors import InputError
from dredist.store.fields import Contents, Field
from dredist.store.stored import Stored, write_stored
from dredist.types import Location

FORMAT_VERSION = 2
NOT_SAVED = "(not saved with the model)"
"""Stands for a table among a loaded model's parameters, so that the model is not refitted without it."""

_RANDOM_SOURCES = (np.random.Generator, np.random.RandomState, np.random.SeedSequence, np.random.BitGenerator)
# Only a model that was fitted on named columns has these.
_OPTIONAL = ("feature_names_in_",)


class Saveable(BaseEstimator):
    """An estimator that declares what is stored of it."""

    _kind: ClassVar[str]
    """A key of ``api.loading.READERS``."""
    _fields: ClassVar[Mapping[str, Field]]
    """Where each fitted attribute is stored. An attribute may be renamed; its field may not."""

    def save(self, path: Location) -> None:
        """Write the fitted model as Zarr, which ``dredist.load`` opens.

        Parameters
        ----------
        path : str or path
            A local path or a URL. An earlier model there is replaced; anything else is refused.
        """
        check_is_fitted(self)
        parameters = saved_parameters(self._parameters(), len(getattr(self, "_centers", ())))
        contents = Contents(meta={"class": type(self).__name__, "parameters": parameters})
        for attribute, field in self._fields.items():
            if attribute not in _OPTIONAL or hasattr(self, attribute):
                field.write(getattr(self, attribute), contents)
        write_stored(Stored(self._kind, FORMAT_VERSION, contents.arrays, contents.meta), path)

    def _parameters(self) -> dict[str, Any]:
        """The parameters to store."""
        return _without_target(self.get_params(deep=False))

    def _derive(self) -> None:
        """Set the attributes that follow from the stored ones."""


def restore(classes: Sequence[type[Saveable]], stored: Stored) -> Saveable:
    """The estimator that was stored, which is of one of the classes that share its kind."""
    stored.require_version(FORMAT_VERSION)
    name = stored.meta["class"] if len(classes) > 1 else classes[0].__name__
    kind = next((kind for kind in classes if kind.__name__ == name), None)
    if kind is None:
        raise InputError(
            f"{stored.name} holds a {name!r}, which this dredist does not know. Upgrade dredist."
        )
    model = kind(**_without_target(stored.meta["parameters"]))
    for attribute, field in kind._fields.items():
        try:
            setattr(model, attribute, field.read(stored))
        except KeyError:
            if attribute not in _OPTIONAL:
                raise InputError(f"{stored.name} lacks its {attribute!r}. Fit the model again.") from None
    model._derive()
    return model


def require_saved(table: object, parameter: str) -> None:
    """Refuse to refit a loaded model whose table parameter was not set again."""
    if isinstance(table, str) and table == NOT_SAVED:
        raise InputError(
            f"The {parameter} is not saved with a model. Set it again to refit: `model.set_params({parameter}=...)`."
        )


def _without_target(parameters: dict[str, Any]) -> dict[str, Any]:
    return parameters if parameters.get("target") is None else parameters | {"target": NOT_SAVED}


def saved_parameters(parameters: dict[str, Any], center_count: int = 0) -> dict[str, Any]:
    """An estimator's parameters as JSON can hold them. Centres that it cannot hold are saved as their count."""
    if not _centers_fit_json(parameters.get("centers", center_count)):
        parameters = parameters | {"centers": center_count}
    if parameters.get("clip") == np.inf:
        parameters = parameters | {"clip": None}
    return {name: _plain(value) for name, value in parameters.items()}


def _centers_fit_json(centers: object) -> bool:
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
