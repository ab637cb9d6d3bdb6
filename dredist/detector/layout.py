"""Everything in the detector that individual rows place: the encoding, centres, widths and whitening."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.detector.core import Ellipsoid
from dredist.detector.values import Values
from dredist.encoding.encoder import Encoder
from dredist.kernel.basis import Basis, least_distance, squared_distances, transform
from dredist.kernel.centers import place_centers, typical_distance
from dredist.solve.spectrum import decompose

_LANDMARKS = 256
_REGIONS = 30
_REGION_SHARE = 0.05
_REFERENCE_CENTERS = _DATA_CENTERS = 64
_PUBLISHED_CENTERS = 128
_ROUNDS = 4
_SUSPECT_SHARE = 0.08
_RIDGE = 0.1
_NEIGHBOURS = 10
_COMPANY = 0.02
_OFFSET_WEIGHT = 0.1
# Whitening costs the square of the width for each row.
_WIDEST_WHITENED = 256


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Centres of the reference's clusters, each with a scale and an offset for the squared distance to it."""

    centers: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray

    @classmethod
    def resistant(cls, x: np.ndarray, count: int, rng: np.random.Generator) -> Landmarks:
        """A centre with few rows around it starts at a distance, so anomalies in the reference shelter less."""
        centers, distances = _clusters(x, count, rng)
        return cls(centers, np.ones(len(centers)), _OFFSET_WEIGHT * np.quantile(distances, _COMPANY, axis=0))

    @classmethod
    def local(cls, x: np.ndarray, count: int, rng: np.random.Generator) -> Landmarks:
        """A step away from a tight cluster counts for more."""
        centers, distances = _clusters(x, count, rng)
        owner, least = distances.argmin(axis=1), distances.min(axis=1)
        sizes, totals = np.bincount(owner, minlength=len(centers)), np.bincount(owner, least, len(centers))
        radii = np.sqrt((totals + 1.5 * least.mean() + 1e-6) / (sizes + 2))
        return cls(centers, radii.mean() / radii, np.zeros(len(centers)))

    @classmethod
    def regional(cls, x: np.ndarray, count: int, rng: np.random.Generator) -> Landmarks:
        """Each centre stands for its nearest twentieth of the rows, so no smaller group has one of its own.

        The distance to it is the root mean square of the distances to those rows.
        """
        x = x[rng.permutation(len(x))[:2000]].astype(np.float64)
        centers, size = place_centers(x, count, rng, rounds=2), max(int(_REGION_SHARE * len(x)), 2)
        members = x[np.argsort(squared_distances(x, centers), axis=0, kind="stable")[:size]]
        return cls(members.mean(axis=0), np.ones(len(centers)), members.var(axis=0).sum(axis=1))

    def distance(self, x: np.ndarray) -> np.ndarray:
        # The constant drowns float32's rounding where a row sits on a centre.
        return np.sqrt(least_distance(x, self.centers, self.scales, self.offsets + 1e-3))

    def nearest(self, x: np.ndarray) -> np.ndarray:
        return self.centers[squared_distances(x, self.centers).argmin(axis=1)]


@dataclass(frozen=True, eq=False)
class Layout:
    encoder: Encoder
    landmarks: Landmarks
    noise: np.ndarray
    """Each coordinate's variance around the nearest landmark."""
    basis: Basis
    """The ratio's kernels, in whitened units."""
    whitening: np.ndarray | None = None
    whitened_landmarks: Landmarks | None = None
    """None for the published detector, which has only the ratio."""
    regions: Landmarks | None = None
    core: Ellipsoid | None = None
    values: Values | None = None
    """These three are None for the published detector, and in a model of format 1."""

    def whiten(self, x: np.ndarray) -> np.ndarray:
        return x if self.whitening is None else transform(x, self.whitening)

    def with_width(self, sigma: float) -> Layout:
        return replace(self, basis=replace(self.basis, sigma=sigma))


def place_layout(
    method: str, encoder: Encoder, reference: np.ndarray, data: np.ndarray, rng: np.random.Generator
) -> Layout:
    """From encoded rows. The basis has sigma 1, and its reach carries the scale."""
    landmarks = Landmarks.resistant(reference, _LANDMARKS, rng)
    some = reference[:: max(1, len(reference) // 8000)]
    residuals = some - landmarks.nearest(some)
    # Rows that sit exactly on their landmarks still need a scale.
    noise = np.square(residuals).mean(axis=0) + 1e-3 * reference.var(axis=0).mean() + 1e-6
    if method == "ulsif":
        centers = place_centers(reference, _PUBLISHED_CENTERS, rng)
        reach = np.full(len(centers), typical_distance(reference, centers))
        return Layout(encoder, landmarks, noise, Basis(centers, 1.0, reach))
    whitening = _whitening(residuals, float(noise.mean()))
    white_reference, white_data = (
        x if whitening is None else transform(x, whitening) for x in (reference, data)
    )
    white_landmarks = Landmarks.local(white_reference, _REFERENCE_CENTERS, rng)
    centers = white_landmarks.centers
    if len(data):
        farness = _ranks(landmarks.distance(data)) + _ranks(white_landmarks.distance(white_data))
        suspects = white_data[np.argsort(-farness, kind="stable")[: int(_SUSPECT_SHARE * len(data)) + 1]]
        centers = np.vstack([centers, place_centers(suspects, _DATA_CENTERS, rng, rounds=_ROUNDS)])
    basis = Basis(centers, 1.0, _reach(centers, white_reference, white_data))
    regions, core = Landmarks.regional(reference, _REGIONS, rng), Ellipsoid.of_core(some, rng)
    values = Values.learn(encoder, reference, data)
    return Layout(encoder, landmarks, noise, basis, whitening, white_landmarks, regions, core, values)


def _clusters(x: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """k-means centres, and the squared distances to them from some of the rows."""
    centers = place_centers(x, min(count, max(len(x) // 3, 1)), rng, rounds=_ROUNDS)
    return centers, squared_distances(x[:: max(1, len(x) // 3000)], centers)


def _whitening(residuals: np.ndarray, typical: float) -> np.ndarray | None:
    """Stretches the directions in which the reference's clusters are thin, so that broken relations show."""
    if residuals.shape[1] > _WIDEST_WHITENED:
        return None
    variances, directions = decompose(residuals.T @ residuals / len(residuals))
    # The symmetric root, which no accident of the eigenvectors' signs or order can change.
    return (directions / np.sqrt(np.maximum(variances, 0) / typical + _RIDGE)) @ directions.T


def _ranks(values: np.ndarray) -> np.ndarray:
    """Minus the log of the share of values that are at least as large."""
    return -np.log(1 - np.searchsorted(np.sort(values), values) / len(values))


def _reach(centers: np.ndarray, reference: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Each centre's distance to its tenth nearest row, so kernels are wide where rows are sparse."""
    rows = np.vstack([side[:: max(1, len(side) // 5000)] for side in (reference, data)])
    distances = squared_distances(rows, centers)
    rank = min(_NEIGHBOURS, len(rows) - 1)
    floor = 0.05 * distances.min(axis=1).mean() + 1e-3 * np.square(centers).sum(axis=1).mean() + 1e-3
    return np.sqrt(np.partition(distances, rank, axis=0)[rank] + floor)
