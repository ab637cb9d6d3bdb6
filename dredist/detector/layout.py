"""What a sample of the reference places: the encoding, and the measures of how surprising a row is."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.detector.isolation import Isolation
from dredist.detector.values import Values
from dredist.detector.wild import few_of
from dredist.encoding.encoder import Encoder
from dredist.kernel.basis import columns_of, least_distance, squared_distances, transform
from dredist.kernel.centers import place_centers
from dredist.solve.spectrum import decompose
from dredist.solve.tails import Part, Tails

PARTS = (
    Part("distance", unit=0.02),
    Part("rarity", unit=0.2, resists=True),
    Part("novelty", unit=1),
    Part("whitened distance", unit=0.02),
)
_LANDMARKS, _WHITENED_LANDMARKS = 126, 66
_ROUNDS = 4
_BULK_SHARE = 0.8
_COMPANY, _OFFSET_WEIGHT = 0.02, 0.1
_RIDGE = 0.1
# Whitening costs the square of the width for each row.
_WIDEST_WHITENED = 256
_PSEUDO_ROWS = 10
_PER_BIN_BEYOND = 4.0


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

    def distance(self, x: np.ndarray) -> np.ndarray:
        # The constant drowns float32's rounding where a row sits on a centre.
        return np.sqrt(least_distance(x, self.centers, self.scales, self.offsets + 1e-3))

    def nearest(self, x: np.ndarray) -> np.ndarray:
        return self.centers[squared_distances(x, self.centers).argmin(axis=1)]


@dataclass(frozen=True, eq=False)
class Layout:
    """The published method has only the first five fields, with which it tells why a row is strange."""

    encoder: Encoder
    landmarks: Landmarks
    noise: np.ndarray
    """Each coordinate's variance around the nearest landmark."""
    rarity: np.ndarray
    """By coordinate and bin: the log of how much rarer the bin is than the reference's commonest."""
    excess: np.ndarray
    """By coordinate and bin: the log of the bin's share in the data over its share in the reference."""
    values: Values | None = None
    whitening: np.ndarray | None = None
    whitened_landmarks: Landmarks | None = None
    isolation: Isolation | None = None
    tails: Tails | None = None

    @property
    def growth(self) -> np.ndarray:
        """By coordinate, the Pearson divergence of its histograms, over the bins that are fuller in the data."""
        shares = np.exp(-self.rarity.astype(float))
        return np.average(np.square(np.expm1(self.excess).clip(0)), axis=1, weights=shares)

    def whiten(self, x: np.ndarray) -> np.ndarray:
        return x if self.whitening is None else transform(x, self.whitening)

    def measure(self, x: np.ndarray) -> np.ndarray:
        """The ``PARTS`` of encoded rows, each in its own units: (parts, rows)."""
        assert self.values and self.whitened_landmarks
        whitened = self.whitened_landmarks.distance(self.whiten(x))
        return np.array(
            [self.landmarks.distance(x), table_sums(x, self.rarity), self.values.total(x), whitened]
        )

    def surprises(self, x: np.ndarray) -> np.ndarray:
        """The same, as minus the log of the share of reference rows that measure as much."""
        assert self.tails
        return self.tails(self.measure(x))

    def derived(self, x: np.ndarray, surprises: np.ndarray) -> np.ndarray:
        """What ferns cut besides the coordinates: the surprises, then how often each repeating value occurs."""
        assert self.values
        return np.vstack([surprises, *self.values.entries(x, 1)]) if len(self.values.sizes) else surprises


def table_sums(x: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For a table by coordinate and bin, each row's sum over its coordinates."""
    from dredist.kernel.lookups import sum_table

    out = np.empty(len(x), np.float32)
    sum_table(columns_of(x), table, out)
    return out


def place_layout(
    method: str,
    encoder: Encoder,
    reference: np.ndarray,
    data: np.ndarray | None,
    rng: np.random.Generator,
    *,
    is_shared: bool,
) -> Layout:
    """From encoded rows. ``data`` is None for a table that is its own reference. The tails are learnt later."""
    isolation, bulk = None if method == "ulsif" else Isolation.learn(reference, rng), reference
    if isolation and data is None:
        # Or its outliers would get landmarks of their own.
        isolated = isolation(reference)
        bulk = reference[isolated <= np.quantile(isolated, _BULK_SHARE)]
    landmarks = Landmarks.resistant(bulk, _LANDMARKS, rng)
    some = bulk[:: max(1, len(bulk) // 8000)]
    residuals = some - landmarks.nearest(some)
    # Rows that sit exactly on their landmarks still need a scale.
    noise = np.square(residuals).mean(axis=0) + 1e-3 * reference.var(axis=0).mean() + 1e-6
    bins = _histograms(reference)
    rarity = _rarity(bins, few_of(len(reference)) if data is None else 0)
    layout = Layout(encoder, landmarks, noise, rarity, _excess(bins, data))
    if method == "ulsif":
        return layout
    layout = replace(layout, whitening=_whitening(residuals, float(noise.mean())))
    return replace(
        layout,
        values=Values.learn(encoder, reference, reference[:0] if data is None else data, is_shared=is_shared),
        whitened_landmarks=Landmarks.local(layout.whiten(bulk), _WHITENED_LANDMARKS, rng),
        isolation=isolation,
    )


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


def _histograms(x: np.ndarray) -> np.ndarray:
    from dredist.kernel.lookups import BINS, count_bins

    counts = np.zeros((x.shape[1], BINS), np.int64)
    count_bins(columns_of(x), counts)
    return counts


def _rarity(counts: np.ndarray, spare: int) -> np.ndarray:
    """It goes on rising past the reference's range, so that far outside counts for more than just outside.

    The range leaves out ``spare`` rows at each end, and is then given more room.
    """
    steps = np.arange(counts.shape[1])
    first, from_end = (
        (side.cumsum(axis=1) > spare).argmax(axis=1)[:, None] for side in (counts, counts[:, ::-1])
    )
    beyond = np.maximum(np.maximum(first - steps, steps - (steps[-1] - from_end)) - (3 if spare else 1), 0)
    rarity = np.log((counts.max(axis=1, keepdims=True) + 0.3) / (counts + 0.3)) + _PER_BIN_BEYOND * beyond
    return rarity.astype(np.float32)


def _excess(counts: np.ndarray, data: np.ndarray | None) -> np.ndarray:
    if data is None or not len(data):
        return np.zeros(counts.shape, np.float32)
    rows = counts[0].sum()
    prior = _PSEUDO_ROWS / min(rows, len(data))
    return np.log((_histograms(data) / len(data) + prior) / (counts / rows + prior), dtype=np.float32)
