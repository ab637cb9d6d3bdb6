"""Where one attribute of an estimator goes in its stored form. The names here are in users' files."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dredist.encoding.encoder import Encoder
from dredist.store.stored import Stored


@dataclass
class Contents:
    """A stored form while it is being filled."""

    arrays: dict[str, tuple[tuple[str, ...], np.ndarray]] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)


class Field(Protocol):
    def write(self, value: Any, contents: Contents) -> None: ...

    def read(self, stored: Stored) -> Any:
        """Raises KeyError if the field was not stored."""


@dataclass(frozen=True)
class Array:
    name: str
    dimensions: tuple[str, ...]
    optional: bool = False
    """Whether the attribute may be None, which is stored as no array."""

    def write(self, value: np.ndarray | None, contents: Contents) -> None:
        if value is not None:
            contents.arrays[self.name] = (self.dimensions, value)

    def read(self, stored: Stored) -> np.ndarray | None:
        return None if self.optional and self.name not in stored.arrays else stored[self.name]


@dataclass(frozen=True)
class Number:
    """A finite one, in the metadata."""

    key: str

    def write(self, value: float, contents: Contents) -> None:
        contents.meta[self.key] = float(value)

    def read(self, stored: Stored) -> float:
        return stored.meta[self.key]


@dataclass(frozen=True)
class Encoding:
    key: str

    def write(self, value: Encoder, contents: Contents) -> None:
        contents.meta[self.key] = value.to_dict()

    def read(self, stored: Stored) -> Encoder:
        return Encoder.from_dict(stored.meta[self.key])


@dataclass(frozen=True)
class ByType:
    """Numeric arrays go in ``fitted_NAME``; all else in the metadata's ``encoders``, ``texts`` or ``values``."""

    name: str

    def write(self, value: Encoder | np.ndarray | float, contents: Contents) -> None:
        if isinstance(value, Encoder):
            contents.meta.setdefault("encoders", {})[self.name] = value.to_dict()
            return
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            contents.meta.setdefault("texts", {})[self.name] = [str(item) for item in array]
        # JSON has no infinity, which a density in many dimensions can reach.
        elif array.ndim == 0 and np.isfinite(array):
            contents.meta.setdefault("values", {})[self.name] = array.item()
        else:
            dimensions = tuple(f"{self.name}_axis{k}" for k in range(array.ndim))
            contents.arrays[f"fitted_{self.name}"] = (dimensions, array)

    def read(self, stored: Stored) -> Encoder | np.ndarray | float:
        if self.name in (encoders := stored.meta.get("encoders", {})):
            return Encoder.from_dict(encoders[self.name])
        if self.name in (texts := stored.meta.get("texts", {})):
            return np.array(texts[self.name], dtype=object)
        if self.name in (values := stored.meta.get("values", {})):
            return values[self.name]
        array = stored[f"fitted_{self.name}"]
        return array if array.ndim else array.item()


def by_type(*names: str, **renamed: str) -> dict[str, Field]:
    """Fields for these attributes. One whose stored name differs is given as ``attribute="stored name"``."""
    return {name: ByType(name) for name in names} | {key: ByType(name) for key, name in renamed.items()}
