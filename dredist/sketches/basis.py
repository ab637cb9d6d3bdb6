"""What sketches must share in order to add and compare: an encoding, kernels, bins and a linear model."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from dredist.encoding.coders import LevelCoder
from dredist.encoding.encoder import ColumnEncoding, Encoder
from dredist.encoding.learn import Selection, learn_encoder
from dredist.encoding.vectors import DirectionCoder
from dredist.encoding.views import Views
from dredist.kernel.basis import Basis, least_distance
from dredist.kernel.centers import place_centers, typical_distance
from dredist.sketches.bins import (
    COMMON,
    LONGEST_VALUE,
    SLOTS,
    Bins,
    CategoryBins,
    NumberBins,
    learn_bins,
    sketch_edges,
)
from dredist.sketches.copies import FEWEST_DISTINCT
from dredist.solve.lsdd import Overlap
from dredist.solve.relations import precision
from dredist.store.stored import Stored, write_stored
from dredist.tables.values import decoded

FORMAT_VERSION = 2
CENTERS = 64
KEPT_ROWS = 256
PLAIN, REPEATED, TRAINING = range(3)
_WIDTHS = np.array([0.6, 0.25])
_MOST_TRAINING_ROWS = 3000
_ROWS_PER_CENTER = 4
_MOST_RELATED = 256
_EDGE_ROWS = 5000
_REPEATED_FROM = 10
_LONGEST_TEMPLATE = 600
_FILTER_SIZE = 2**18
_FITTED = (LevelCoder, DirectionCoder)
_ARRAYS = {
    "centers": ("center", "feature"),
    "sigmas": ("width",),
    "related": ("related_feature",),
    "origin": ("related_feature",),
    "precision": ("related_feature", "related_feature_2"),
    "edges": ("derived", "edge"),
    "hashes": ("marked_row",),
    "roles": ("marked_row",),
}


@dataclass(frozen=True, eq=False)
class SketchBasis:
    """Learnt once, on a sample of the reference.

    A part of that sample, the training rows, places the centres, fits the linear model and ranks the categories.
    Those rows would look more ordinary than any new row, so every sketch recognises them by their hash and
    counts them only in the columns' own histograms.

    A row that the reference repeats many times gains little from being trained on, and to leave it out would
    lose all its copies. Such rows are summed apart, and later thinned as much as the others were.
    """

    encoder: Encoder
    bins: tuple[Bins, ...]
    """One for each of the encoder's columns."""
    centers: np.ndarray
    sigmas: np.ndarray
    related: np.ndarray
    """The encoded features whose relations are watched: all of them, unless the table is very wide."""
    origin: np.ndarray
    precision: np.ndarray
    """The training rows' mean and inverse covariance over those features."""
    edges: np.ndarray
    """For each of the ``derive``d values, padded with infinity."""
    hashes: np.ndarray
    roles: np.ndarray
    """The sorted hashes of the rows that are not ``PLAIN``, and what each one is."""
    ignored: tuple[str, ...] | None
    """Columns whose coming and going is no news. None stands for all that are not watched."""
    kept_rows: int
    id: str = ""
    """A digest of all the rest."""

    @property
    def names(self) -> list[str]:
        return self.encoder.names

    @property
    def left_out(self) -> Mapping[str, str]:
        return self.encoder.left_out

    @cached_property
    def owners(self) -> np.ndarray:
        """The position of each encoded feature's column."""
        return np.repeat(np.arange(len(self.bins)), [column.width for column in self.encoder.columns])

    @cached_property
    def shapes(self) -> np.ndarray:
        """The features of free text, addresses and vectors. They seldom repeat, so counts by value miss much."""
        kinds = np.array([column.kind for column in self.encoder.columns])
        return np.flatnonzero(np.isin(kinds[self.owners], ("text", "ip", "vector")))

    @cached_property
    def layout(self) -> dict[str, tuple[slice, tuple[int, ...]]]:
        """Where each of a sketch's sums lies in one flat vector. Symmetric matrices keep their lower triangle."""
        w, b, r = len(self.sigmas), len(self.centers), len(self.related)
        s = 2 if REPEATED in self.roles else 1
        shapes: dict[str, tuple[int, ...]] = {
            "rows": (3,),
            "kernel_sums": (s, w, b),
            "kernel_products": (s, w, b * (b + 1) // 2),
            "feature_sums": (s, r),
            "feature_products": (s, r * (r + 1) // 2),
            "column_counts": (len(self.bins), SLOTS),
            "derived_counts": (s, len(self.edges), SLOTS),
        }
        ends = np.cumsum([0, *(np.prod(shape) for shape in shapes.values())]).tolist()
        return {name: (slice(*ends[k : k + 2]), shape) for k, (name, shape) in enumerate(shapes.items())}

    @property
    def size(self) -> int:
        return self.layout["derived_counts"][0].stop

    @cached_property
    def used_edges(self) -> list[np.ndarray]:
        return [row[np.isfinite(row)] for row in self.edges]

    @cached_property
    def overlap(self) -> Overlap:
        """Of the widest kernels, on which L2 is measured."""
        return Overlap.of(self.kernels(0))

    def kernels(self, width: int) -> Basis:
        return Basis(self.centers, float(self.sigmas[width]))

    def centered(self, features: np.ndarray) -> np.ndarray:
        """The related features less their origin. Here and below, rows run along the last axis."""
        related = features if len(self.related) == len(features) else features[self.related]
        return related - self.origin[:, None]

    def derive(self, features: np.ndarray, centered: np.ndarray) -> list[np.ndarray]:
        """Each related feature's residual, the Mahalanobis distance, the distance to the centres, and ``shapes``."""
        residuals = self.precision @ centered
        nearest = least_distance(features.T, self.centers)
        return [*residuals, np.einsum("ij,ij->j", residuals, centered), nearest, *features[self.shapes]]

    def roles_of(self, hashes: np.ndarray) -> np.ndarray:
        roles = self._filter[hashes.view(np.int64) & (_FILTER_SIZE - 1)]
        suspects = np.flatnonzero(roles)
        places = np.searchsorted(self.hashes, hashes[suspects]).clip(max=len(self.hashes) - 1)
        roles[suspects] = np.where(self.hashes[places] == hashes[suspects], self.roles[places], PLAIN)
        return roles

    @cached_property
    def _filter(self) -> np.ndarray:
        marks = np.zeros(_FILTER_SIZE, np.uint8)
        marks[self.hashes.view(np.int64) & (_FILTER_SIZE - 1)] = 1
        return marks

    def save(self, path: str | os.PathLike[str]) -> None:
        write_stored(self.to_stored(), path)

    def to_stored(self) -> Stored:
        meta = {
            "encoder": self.encoder.to_dict(),
            "bins": [asdict(bins) for bins in self.bins],
            "ignored": self.ignored,
            "kept_rows": self.kept_rows,
            "id": self.id,
        }
        arrays = {name: (dimensions, getattr(self, name)) for name, dimensions in _ARRAYS.items()}
        return Stored("sketch_basis", FORMAT_VERSION, arrays, meta)


def from_stored(stored: Stored) -> SketchBasis:
    stored.require_version(FORMAT_VERSION)
    return within(stored)


def within(stored: Stored) -> SketchBasis:
    """The basis that a stored basis or sketch holds."""
    meta = stored.meta
    bins = tuple(
        NumberBins(item["view"], tuple(item["edges"]))
        if "edges" in item
        else CategoryBins(tuple(item["names"]), item.get("longest", LONGEST_VALUE))
        for item in meta["bins"]
    )
    return SketchBasis(
        Encoder.from_dict(meta["encoder"]), bins, **{name: stored[name] for name in _ARRAYS},
        ignored=None if meta["ignored"] is None else tuple(meta["ignored"]), kept_rows=meta["kept_rows"], id=meta["id"],
    )  # fmt: skip


def row_hashes(features: np.ndarray) -> np.ndarray:
    from dredist.kernel.counting import hash_rows

    return hash_rows(np.ascontiguousarray(features).view(np.uint32))


def fit_basis(
    selection: Selection,
    sample: pa.Table,
    rows: int,
    rng: np.random.Generator,
    *,
    ignored: tuple[str, ...] | None,
    keep_rows: bool,
) -> SketchBasis:
    """The basis for a table of ``rows`` rows, from a uniform sample of it."""
    order = rng.permutation(len(sample))
    trained = order[: max(1, min(len(sample) // 4, _MOST_TRAINING_ROWS))]
    encoder = _fair_encoder(selection, sample, sample.take(trained))
    if not keep_rows:
        encoder = replace(encoder, columns=tuple(_discreet(each, sample) for each in encoder.columns))
    x = encoder.encode(sample)
    hashes = row_hashes(x.T)
    if len(single := _without_copies(x, hashes)) < len(sample):
        fewer = rows * len(single) // len(sample)
        return fit_basis(selection, sample.take(single), fewer, rng, ignored=ignored, keep_rows=keep_rows)
    encoded = x[trained].astype(np.float64)
    centers = place_centers(encoded, min(CENTERS, max(2, len(trained) // _ROWS_PER_CENTER)), rng, rounds=4)
    related = _related_features(encoder)
    values, copies = np.unique(hashes, return_counts=True)
    repeated = 1 + (copies - 1) * rows / len(sample) >= _REPEATED_FROM
    marked = repeated | np.isin(values, hashes[trained])
    basis = SketchBasis(
        encoder,
        tuple(_column_bins(column, sample, keep_rows) for column in encoder.columns),
        centers,
        _WIDTHS * max(typical_distance(x[order[:1000]], centers), 0.5),
        related,
        encoded[:, related].mean(axis=0).astype(np.float32),
        precision(encoded[:, related]).astype(np.float32),
        np.empty((0, 0)),
        values[marked],
        np.where(repeated[marked], REPEATED, TRAINING).astype(np.uint8),
        ignored,
        KEPT_ROWS if keep_rows else 0,
    )
    fair = order[basis.roles_of(hashes[order]) != TRAINING][:_EDGE_ROWS]
    basis = replace(basis, edges=_derived_edges(basis, np.ascontiguousarray(x[fair].T)))
    return replace(basis, id=_digest(basis.to_stored()))


def _without_copies(x: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """One of each row if the table is made of copies, and otherwise all. Copies would make every row a training row.

    Rows that tie by chance have few values in every column, which tells the two cases apart.
    """
    _, firsts, copies = np.unique(hashes, return_index=True, return_counts=True)
    if len(firsts) >= FEWEST_DISTINCT and np.median(copies) >= 2:
        finest = max(len(np.unique(feature)) for feature in x[firsts].T)
        if finest > len(firsts) / 2:
            return np.sort(firsts)
    return np.arange(len(x))


def _digest(stored: Stored) -> str:
    digest = hashlib.sha256(json.dumps(stored.meta).encode())
    for name in stored.arrays:
        digest.update(stored[name].tobytes())
    return digest.hexdigest()[:16]


def _fair_encoder(selection: Selection, sample: pa.Table, training: pa.Table) -> Encoder:
    """Scales come from the whole sample, but categories and projections from the training rows alone."""
    encoder = learn_encoder(selection, sample)
    by_level = [c.name for c in encoder.columns if any(isinstance(each, _FITTED) for each in c.coders)]
    trained = {c.name: c for c in learn_encoder(replace(selection, names=by_level), training).columns}

    def fair(column: ColumnEncoding) -> ColumnEncoding:
        if column.kind == "time":
            # A day's snapshot has one weekday, so it would always differ from a longer baseline.
            coders = tuple(coder for coder in column.coders if not isinstance(coder, LevelCoder))
            return replace(
                column, coders=coders, description=column.description.replace(" and day of the week", "")
            )
        return replace(column, coders=trained[column.name].coders) if column.name in trained else column

    return replace(encoder, columns=tuple(map(fair, encoder.columns)))


def _discreet(column: ColumnEncoding, sample: pa.Table) -> ColumnEncoding:
    """Without the values that few rows hold."""

    def without_rare(coder: LevelCoder) -> LevelCoder:
        counts = np.bincount(coder.codes(Views(decoded(sample[column.name]))), minlength=len(coder.rarities))
        kept = [k for k, level in enumerate(coder.levels) if level is None or counts[k] >= COMMON]
        levels, rarities = tuple(coder.levels[k] for k in kept), tuple(coder.rarities[k] for k in [*kept, -1])
        return replace(coder, levels=levels, rarities=rarities, common=sum(k < coder.common for k in kept))

    coders = (without_rare(coder) if isinstance(coder, LevelCoder) else coder for coder in column.coders)
    return replace(column, coders=tuple(coders), usual="")


def _column_bins(column: ColumnEncoding, sample: pa.Table, keep_rows: bool) -> Bins:
    longest = _LONGEST_TEMPLATE if column.name == "template" else LONGEST_VALUE
    return learn_bins(column.axis, decoded(sample[column.name]), longest if keep_rows else 0)


def _related_features(encoder: Encoder) -> np.ndarray:
    """Every column's first feature, then every column's second, and so on while there is room."""
    depth = np.concatenate([np.arange(column.width) for column in encoder.columns])
    return np.sort(np.argsort(depth, kind="stable")[:_MOST_RELATED])


def _derived_edges(basis: SketchBasis, features: np.ndarray) -> np.ndarray:
    derived = basis.derive(features, basis.centered(features))
    edges = np.full((len(derived), SLOTS - 2), np.inf, np.float32)
    for row, values in zip(edges, derived, strict=True):
        # BLAS rounds a row's result differently by its place in a batch.
        chosen = sketch_edges(values, blur=1e-5 * (1 + float(np.abs(values).max(initial=0))))
        row[: len(chosen)] = chosen
    return edges
