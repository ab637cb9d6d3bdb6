"""A vector's direction as a few coordinates: a projection learnt on the sample, and what that leaves out."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.encoding.coders import NOVEL, Coder, NumberCoder
from dredist.encoding.views import Views
from dredist.errors import InputError
from dredist.solve.regions import Pooled
from dredist.tables.vectors import MOST_ITEMS, directions, unit_vectors, usual_length
from dredist.types import Floats

_COMPONENTS, _ROWS_PER_COMPONENT = 16, 10
_MOST_STORED = 2**16
_MOST_LEARNT_ROWS = 6000
_REGIONS, _REGION_EVIDENCE = 3, 8.0
# So that the components together weigh as much as four columns, however many they are.
_TOTAL_WEIGHT = 2.0
_LEAST_SCALE, _LEAST_RELATIVE_SCALE = 1e-6, 0.02


@dataclass(frozen=True)
class DirectionCoder:
    """Of the vector scaled to a norm of 1: its distance from the principal subspace, its place in that subspace,
    and how far it lies toward each region in which the data outnumbered the reference."""

    view: str
    length: int
    components: int
    axes: str
    """The mean, the principal components and the regions' directions: little-endian float32 in base 64."""
    centers: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return len(self._axes)

    @cached_property
    def _axes(self) -> Floats:
        axes = np.frombuffer(base64.b64decode(self.axes), "<f4").reshape(-1, self.length).astype(np.float64)
        # Orthonormal to the last digit, or a small remainder would be lost in rounding.
        basis, triangle = np.linalg.qr(axes[1 : 1 + self.components].T)
        axes[1 : 1 + self.components] = (basis * np.sign(triangle.diagonal())).T
        return axes

    def measure(self, x: Floats) -> Floats:
        """The coordinates of unit vectors before scaling, (width, rows).

        In float64, so that a row's float32 result does not depend on its place in a batch.
        """
        mean, found = self._axes[0], self._axes @ x.T
        whole = 1 - 2 * found[0] + mean @ mean
        found[1:] -= (self._axes[1:] @ mean)[:, None]
        remainder = whole - np.square(found[1 : 1 + self.components]).sum(axis=0)
        found[0] = np.sqrt(np.maximum(remainder, _LEAST_SCALE**2))
        return found

    def encode(self, views: Views, out: np.ndarray) -> None:
        out[0], out[1:] = NOVEL, 0
        centers, scales = np.array(self.centers)[:, None], np.array(self.scales)[:, None]
        for rows, x in directions(views.array, self.length):
            out[:, rows] = np.arcsinh((self.measure(x) - centers) / scales)
        out[1 : 1 + self.components] *= np.float32(min(_TOTAL_WEIGHT / max(self.components, 1) ** 0.5, 1))

    def decode(self, coordinates: np.ndarray) -> None:
        return None


def vector_coders(name: str, views: Views, other: pa.Array | None) -> tuple[list[Coder], str]:
    """The coders, and the encoding in words. ``other`` has rows of the table that this one is to be compared with."""
    if not 1 <= (length := usual_length(views.array)) <= MOST_ITEMS:
        raise InputError(
            f"Column {name!r} cannot be a vector: it must hold lists of 1 to {MOST_ITEMS:,} numbers, and it holds "
            f"{f'lists of {length:,}' if length else views.array.type}. Give it another kind, or exclude it."
        )
    own = unit_vectors(views.array, length)[1]
    direction = _learn_direction(own, own[:0] if other is None else unit_vectors(other, length)[1])
    norm = NumberCoder.learn(f"norm {length}", views.numbers(f"norm {length}"))
    words = (
        f"{length:,} numbers: by their norm, {direction.components} principal components and the remainder"
    )
    if regions := direction.width - direction.components - 1:
        words += f", and {regions} more toward where the data has grown"
    return [norm, direction], words  # type: ignore[list-item]


def _learn_direction(own: Floats, other: Floats) -> DirectionCoder:
    length = own.shape[1]
    # Rows lie nearer to a subspace that they taught, so both tables teach alike.
    step = -(-(len(own) + len(other) + 1) // _MOST_LEARNT_ROWS)
    x = np.concatenate([own[::step], other[::step]]) if len(own) else np.zeros((1, length), np.float32)
    mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
    count = min(_COMPONENTS, length, len(x) // _ROWS_PER_COMPONENT, _MOST_STORED // length)
    components, regions = _principal_components(x - mean, count), []
    if len(own) and len(other) and length > count:
        pooled = Pooled.of(own, other)
        grown = pooled.changed_neighbourhoods(_REGIONS, sign=1)
        regions = [pooled.refined(rows) for evidence, rows in grown if evidence > _REGION_EVIDENCE]
    axes = base64.b64encode(np.vstack([mean, *components, *regions]).astype("<f4").tobytes()).decode()
    coder = DirectionCoder("direction", length, len(components), axes)
    some = (own[::step] if len(own) else np.eye(1, length)).astype(np.float64)
    measured = coder.measure(some / np.linalg.norm(some, axis=1, keepdims=True))
    spreads = measured.std(axis=1)
    scales = np.maximum(spreads, max(_LEAST_RELATIVE_SCALE * spreads.max(), _LEAST_SCALE))
    return replace(coder, centers=tuple(measured.mean(axis=1).tolist()), scales=tuple(scales.tolist()))


def _principal_components(x: Floats, count: int) -> Floats:
    """Those of the first ``count`` along which centred rows vary."""
    from sklearn.utils.extmath import randomized_svd

    if not count:
        return x[:0]
    _, values, components = randomized_svd(x, count, n_iter=3, random_state=0)
    return components[values > _LEAST_SCALE * np.sqrt(len(x))]
