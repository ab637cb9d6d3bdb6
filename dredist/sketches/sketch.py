"""A table's sketch: sums over its rows that are small, add up, and stand in for it in a comparison."""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.kernel.moments import Moments
from dredist.sketches import basis as sketch_basis
from dredist.sketches.basis import PLAIN, REPEATED, SketchBasis
from dredist.sketches.bins import LISTED, NAMED, CategoryBins
from dredist.sketches.copies import DistinctRows
from dredist.sketches.row_sample import ROW, RowSample
from dredist.store.stored import Stored, write_stored

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
# As the stored format names them: "teacher" marks training rows, and "tickets" holds the priorities.
_ROLES = ("plain", "repeated", "teacher")
_DIMENSIONS = {
    "rows": ("role",),
    "kernel_sums": ("stratum", "width", "center"),
    "kernel_products": ("stratum", "width", "center_pair"),
    "feature_sums": ("stratum", "related_feature"),
    "feature_products": ("stratum", "feature_pair"),
    "column_counts": ("column", "slot"),
    "derived_counts": ("stratum", "derived", "slot"),
}
_MAGIC = b"DRSK"
# Magic, format, CRC-32 of all that follows, length of the JSON header.
_PREFIX = struct.Struct("<4sIII")


@dataclass(eq=False, repr=False)
class Sketch:
    """What ``dredist.sketch`` returns. Sketches on one basis add with ``+`` and compare with ``dredist.shift``."""

    basis: SketchBasis
    sums: np.ndarray
    """Flat, as ``basis.layout`` says."""
    sample: RowSample
    present: dict[str, int] = field(default_factory=dict)
    """How many of the rows came from a table that had each column, watched or not."""
    others: dict[str, dict[str, int]] = field(default_factory=dict)
    """By column, the counts of the commonest categories that share a slot."""
    distinct: DistinctRows = field(default_factory=DistinctRows.empty)

    @classmethod
    def empty(cls, basis: SketchBasis) -> Sketch:
        return cls(basis, np.zeros(basis.size), RowSample.empty(basis.encoder.width))

    @property
    def rows(self) -> int:
        return round(float(self.part("rows").sum()))

    def __repr__(self) -> str:
        return f"<Sketch of {self.rows:,} rows and {len(self.basis.names)} columns, on basis {self.basis.id}>"

    def __add__(self, other: Sketch) -> Sketch:
        return Sketch.total([self, other]) if isinstance(other, Sketch) else NotImplemented

    def __radd__(self, other: int) -> Sketch:
        """``sum`` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @classmethod
    def total(cls, sketches: Iterable[Sketch]) -> Sketch:
        """The sum of one or more sketches, which is quicker than adding them in pairs."""
        first, *rest = sketches = list(sketches)
        sums, present = first.sums.copy(), Counter(first.present)
        others = {name: Counter(counts) for name, counts in first.others.items()}
        for sketch in rest:
            first.require_same_basis(sketch)
            sums += sketch.sums
            present.update(sketch.present)
            for name, counts in sketch.others.items():
                others.setdefault(name, Counter()).update(counts)
        sample = RowSample.merged([sketch.sample for sketch in sketches], first.basis.kept_rows)
        listed = {name: dict(counts.most_common(LISTED)) for name, counts in others.items()}
        distinct = DistinctRows.merged([sketch.distinct for sketch in sketches if sketch.rows])
        return cls(first.basis, sums, sample, dict(present), listed, distinct)

    def thinned(self, factor: float) -> Sketch:
        """With every sum divided by about ``factor``, as if there were that many times fewer rows."""
        if factor == 1:
            return self
        share = round(self.rows / factor) / self.rows
        return replace(
            self, sums=self.sums * share, present={k: round(n * share) for k, n in self.present.items()}
        )

    def require_same_basis(self, other: Sketch) -> None:
        if self.basis is not other.basis and self.basis.id != other.basis.id:
            raise InputError(
                f"These sketches are on different bases ({self.basis.id} and {other.basis.id}), so they cannot be "
                "added or compared. Make the second with dredist.sketch(table, like=first)."
            )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Zarr group, on disk or at any fsspec URL. ``dredist.load`` reads it back."""
        write_stored(self._to_stored(), path)

    def to_xarray(self) -> xr.Dataset:
        """What ``save`` writes, with the columns' names as a coordinate."""
        dataset = self._to_stored().to_xarray().assign_coords(column=self.basis.names, role=list(_ROLES))
        return dataset.assign_attrs(rows=self.rows, basis=self.basis.id)

    def _to_stored(self) -> Stored:
        basis, sample = self.basis.to_stored(), self.sample
        arrays = {
            **{name: (dimensions, self.part(name)) for name, dimensions in _DIMENSIONS.items()},
            "tickets": (("kept_row",), sample.priorities),
            "kept_features": (("kept_row", "feature"), sample.features),
            "distinct_hashes": (("distinct_row",), self.distinct.hashes),
            "distinct_copies": (("distinct_row",), self.distinct.copies),
        }
        meta = {**basis.meta, "present": self.present, "others": self.others, "kept_rows_text": sample.lines}
        return Stored("sketch", FORMAT_VERSION, {**basis.arrays, **arrays}, meta)

    def part(self, name: str) -> np.ndarray:
        """A view of one of the sums."""
        place, shape = self.basis.layout[name]
        return self.sums[place].reshape(shape)

    def fair(self, name: str) -> np.ndarray:
        """One of the sums that leave out the training rows, with the repeated rows thinned to match."""
        part = self.part(name)
        return part[PLAIN] if len(part) == 1 else part[PLAIN] + self._thinning * part[REPEATED]

    @property
    def _thinning(self) -> float:
        plain, repeated, training = self.part("rows")
        return round(repeated * (plain + 1) / (plain + training + 1)) / max(repeated, 1)

    def kernel_moments(self, width: int) -> Moments:
        return self._moments(self.fair("kernel_sums")[width], self.fair("kernel_products")[width])

    @property
    def feature_moments(self) -> Moments:
        return self._moments(self.fair("feature_sums"), self.fair("feature_products"))

    def _moments(self, sums: np.ndarray, triangle: np.ndarray) -> Moments:
        products, lower = np.empty((len(sums), len(sums))), np.tri(len(sums), dtype=bool)
        products[lower] = products.T[lower] = triangle
        plain, repeated, _ = self.part("rows")
        return Moments(round(plain + self._thinning * repeated), sums, products)

    def value_counts(self, name: str) -> tuple[dict[str, int], bool]:
        """The known counts of a categorical column's values, and whether those are all of its values."""
        position = self.basis.names.index(name)
        bins, counts = self.basis.bins[position], self.part("column_counts")[position]
        assert isinstance(bins, CategoryBins)
        named = {value: int(rows) for value, rows in zip(bins.names, counts[1:], strict=False) if rows}
        others = self.others.get(name, {})
        return {**others, **named}, sum(others.values()) == counts[1 + NAMED :].sum()

    def kept_text(self) -> pa.Table:
        """The rows that it kept, each cell as text and cut short."""
        cells = np.array([self.sample.cells(row) for row in range(len(self.sample.lines))], object)
        columns = cells.reshape(-1, len(self.basis.names)).T
        return pa.table([pa.array(column, pa.string()) for column in columns], names=self.basis.names)

    def to_bytes(self) -> bytes:
        """The compact form, for stores that keep many sketches and their basis once."""
        sample = self.sample
        header = json.dumps(
            {
                "basis": self.basis.id,
                "kept": len(sample.lines),
                "distinct": len(self.distinct.hashes),
                "present": self.present,
                "others": self.others,
            }
        ).encode()
        arrays = (
            self.sums.astype("<f8"), sample.priorities.astype("<u8"), sample.features.astype("<f2"),
            self.distinct.hashes.astype("<u8"), self.distinct.copies.astype("<i8"),
        )  # fmt: skip
        body = b"".join([header, *(array.tobytes() for array in arrays), ROW.join(sample.lines).encode()])
        return _PREFIX.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(body), len(header)) + body

    @classmethod
    def from_bytes(cls, blob: bytes, basis: SketchBasis, name: str = "A sketch") -> Sketch:
        magic, version, checksum, length = _PREFIX.unpack(bytes(blob[: _PREFIX.size]).ljust(_PREFIX.size))
        body = memoryview(blob)[_PREFIX.size :]
        if magic == _MAGIC and FORMAT_VERSION < version < 256:
            raise InputError(f"{name} has sketch format {version}, from a newer dredist. Upgrade to read it.")
        is_framed = magic == _MAGIC and 1 <= version <= FORMAT_VERSION and 0 < length < len(body)
        if not is_framed or checksum != zlib.crc32(body):
            raise InputError(f"{name} is damaged: its checksum does not match. Sketch those rows again.")
        try:
            header = json.loads(bytes(body[:length]))
        except ValueError:
            raise InputError(
                f"{name} is damaged: its header is unreadable. Sketch those rows again."
            ) from None
        if header["basis"] != basis.id:
            raise InputError(
                f"{name} is on basis {header['basis']}, not {basis.id}. Sketch those rows again."
            )
        kept, width, arrays = header["kept"], basis.encoder.width, []
        distinct = header.get("distinct", 0)
        counts = basis.size, kept, kept * width, distinct, distinct
        for kind, count in zip(("<f8", "<u8", "<f2", "<u8", "<i8"), counts, strict=True):
            arrays.append(np.frombuffer(body, kind, count, length))
            length += arrays[-1].nbytes
        lines = str(body[length:], "utf-8").split(ROW) if kept else []
        sample = RowSample(arrays[1], arrays[2].reshape(kept, width), lines)
        distinct_rows = DistinctRows(arrays[3], arrays[4])
        return cls(basis, arrays[0], sample, header["present"], header["others"], distinct_rows)


def from_stored(stored: Stored) -> Sketch:
    stored.require_version(FORMAT_VERSION)
    basis, meta = sketch_basis.within(stored), stored.meta
    sums = np.concatenate([stored[name].ravel() for name in basis.layout])
    sample = RowSample(stored["tickets"], stored["kept_features"], meta["kept_rows_text"])
    sketch = Sketch(basis, sums, sample, meta["present"], meta["others"])
    if stored.version > 1:
        sketch.distinct = DistinctRows(stored["distinct_hashes"], stored["distinct_copies"])
    return sketch
