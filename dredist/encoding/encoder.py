"""The frozen map from a table's columns to floats."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from dredist.encoding.coders import CODERS, Coder, LinearCoder, RangeCoder
from dredist.encoding.messages import TemplateCoder
from dredist.encoding.vectors import DirectionCoder
from dredist.encoding.views import Views
from dredist.errors import InputError
from dredist.tables.reading_version import READING_VERSION
from dredist.tables.redaction import Redaction, redact_column
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import as_text, distinct
from dredist.tables.values.form import Form
from dredist.types import Floats

KINDS = ("number", "category", "text", "ip", "time", "length", "vector")
_BY_DISTINCT_VALUE = ("category", "text", "ip")
_CODERS = CODERS | {"templates": TemplateCoder, "direction": DirectionCoder}
_ENCODED_CELLS = 2**22
_SEEN_BYTES = 2**18


class _Seen(threading.local):
    """The distinct values that a thread has met, and their coordinates. Most recur in every batch."""

    values = pa.array([], pa.string())
    encoded: Floats | None = None

    def __reduce__(self) -> tuple[type[_Seen], tuple[()]]:
        return _Seen, ()


@dataclass(frozen=True)
class ColumnEncoding:
    name: str
    kind: str
    """One of ``KINDS``, or "empty" for a column that had no values."""
    coders: tuple[Coder, ...]
    description: str
    """How it is encoded, in words."""
    usual: str = ""
    """The sample's usual values, in words."""

    @property
    def width(self) -> int:
        return sum(coder.width for coder in self.coders)

    @property
    def axis(self) -> str | None:
        """The view along which the values are ordered, for histograms. Categories and text have none."""
        if self.kind == "vector":
            return self.coders[0].view
        if self.kind != "time":
            return {"number": "value", "length": "items"}.get(self.kind)
        hour = self.coders[0].view.replace("day_sine", "hour")
        year = next((coder for coder in self.coders if coder.view == "year"), None)
        if isinstance(year, RangeCoder):
            return hour.replace("hour", f"hour {year.low:.3f} {year.high:.3f}", 1)
        return "year" if year else hour

    @property
    def templates(self) -> Templates | None:
        """Those of free text that is encoded by its templates."""
        return next((coder.frozen for coder in self.coders if isinstance(coder, TemplateCoder)), None)

    @cached_property
    def masks(self) -> list[tuple[str, str]]:
        """The secrets among the values that it names, each with its mask. Only old models have any."""
        levels = [level for coder in self.coders for level in getattr(coder, "levels", ())]
        typical = [getattr(coder, "origin", getattr(coder, "value", 0.0)) for coder in self.coders]
        own = pa.array([*levels, self.usual], pa.string()), pa.array(typical, pa.float64())
        spelt = ((as_text(each), as_text(redact_column(self.name, each))) for each in own)
        pairs = (pair for both in spelt for pair in zip(*(each.to_pylist() for each in both), strict=True))
        return [(value, mask) for value, mask in pairs if value != mask]

    def encode(self, array: pa.Array, out: np.ndarray) -> None:
        """Fill ``out``, of shape (width, rows)."""
        if self.kind not in _BY_DISTINCT_VALUE:
            self._encode_each(array, out)
            return
        from dredist.kernel.lookups import pick

        values, positions = distinct(array)
        pick(self._encode_distinct(values, len(array)), (positions,), (out,))

    def _encode_distinct(self, values: pa.Array, rows: int) -> Floats:
        seen = self._seen
        if seen.encoded is not None and seen.values.equals(values):
            return seen.encoded
        encoded = np.empty((self.width, len(values)), np.float32)
        # What is kept stays about as small as a batch.
        is_large = len(seen.values) > rows or max(values.nbytes, seen.values.nbytes) > _SEEN_BYTES
        if seen.encoded is None or is_large:
            self._encode_each(values, encoded)
            seen.values, seen.encoded = values, encoded
            return encoded
        places = pc.index_in(values, value_set=seen.values, skip_nulls=False).fill_null(-1).to_numpy().copy()
        if len(new := np.flatnonzero(places < 0)):
            fresh = np.empty((self.width, len(new)), np.float32)
            self._encode_each(values.take(new), fresh)
            places[new] = len(seen.values) + np.arange(len(new))
            seen.values, seen.encoded = (
                pa.concat_arrays([seen.values, values.take(new)]),
                np.hstack([seen.encoded, fresh]),
            )
        return seen.encoded.take(places, axis=1, out=encoded)

    @cached_property
    def _seen(self) -> _Seen:
        return _Seen()

    def _encode_each(self, array: pa.Array, out: np.ndarray) -> None:
        views, start = Views(array), 0
        for coder in self.coders:
            coder.encode(views, out[start : start + coder.width])
            start += coder.width


@dataclass(frozen=True, eq=False)
class Encoder:
    columns: tuple[ColumnEncoding, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each other column is not used."""
    inputs: tuple[str, ...] | None = None
    """The input's columns in its own order, by which an array is read. Empty if the tables disagreed on it."""
    forms: Mapping[str, Form] = field(default_factory=dict)
    """The form that each column had. Other tables are brought to it when they are opened."""
    reading_version: int = READING_VERSION
    templates: tuple[str, ...] = ()
    """A raw log's, which other logs get when they are opened."""
    cut_fields: tuple[tuple[str, str], ...] = ()
    """The columns that ``--field`` cut from its messages, with their patterns. They are cut from other logs too."""
    sparse: tuple[str, ...] = ()
    """The fields that few lines had. Another file may lack them."""
    masks: str | None = "credentials"
    """What was masked in its table: "credentials", or "addresses" too. None if it is from before masking."""

    @cached_property
    def redaction(self) -> Redaction:
        """What other tables must mask, so that their values are like those that it knows."""
        if self.masks:
            return Redaction(addresses=self.masks == "addresses")
        spared = {column.name for column in self.columns if column.masks}
        templates = pa.array(self.templates, pa.string())
        if not redact_column(FORM_COLUMN, templates).equals(templates):
            spared.add(FORM_COLUMN)
        known = [pair for column in self.columns if column.name in spared for pair in column.masks]
        return Redaction(spared=frozenset(spared), known=tuple(known))

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Each column's coordinates."""
        ends = np.cumsum([column.width for column in self.columns]).tolist()
        return {
            column.name: slice(end - column.width, end)
            for column, end in zip(self.columns, ends, strict=True)
        }

    @cached_property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def slice_rows(self) -> int:
        """The most rows to encode at once."""
        return max(1024, _ENCODED_CELLS // self.width)

    @cached_property
    def is_linear(self) -> bool:
        return all(isinstance(coder, LinearCoder) for column in self.columns for coder in column.coders)

    def encode(self, data: pa.RecordBatch | pa.Table, dtype: DTypeLike = np.float32) -> np.ndarray:
        """Shape (rows, width), each coordinate contiguous, as the tile loops want it."""
        out = np.empty((self.width, len(data)), dtype if self.is_linear else np.float32)
        for column in self.columns if len(data) else ():
            array = data.column(column.name)
            array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
            column.encode(array, out[self.slices[column.name]])
        if self.is_linear and not np.isfinite(out).all():
            name = self.names[int(np.isfinite(out).all(axis=1).argmin())]
            raise InputError(
                f"Column {name!r} has values that are missing (NaN), infinite or not numbers, which this method "
                "cannot place in the input's own units. Fill or drop them, or exclude the column."
            )
        return out.astype(dtype, copy=False).T

    def encode_in_slices(self, data: pa.RecordBatch, dtype: DTypeLike = np.float32) -> Iterator[np.ndarray]:
        """The same rows a slice at a time, which bounds memory when categories make the encoding wide."""
        count = -(-len(data) // self.slice_rows)
        # Even, as a short last slice would cost as much for its distinct values as a long one.
        for start, stop in pairwise(np.linspace(0, len(data), count + 1).astype(int)):
            yield self.encode(data.slice(start, stop - start), dtype)

    def describe(self) -> pd.DataFrame:
        """A row for each column: name, used, kind, encoding (or why it is left out) and usual values."""
        shown = self.redaction.shown
        used = [(shown(c.name), True, c.kind, c.description, shown(c.usual)) for c in self.columns]
        unused = [(shown(name), False, "", reason, "") for name, reason in self.left_out.items()]
        return pd.DataFrame(used + unused, columns=["name", "used", "kind", "encoding", "usual"])

    def to_dict(self) -> dict[str, Any]:
        """JSON-ready."""
        tags = {kind: tag for tag, kind in _CODERS.items()}
        columns = [
            _fields(column)
            | {"coders": [{"type": tags[type(coder)], **_fields(coder)} for coder in column.coders]}
            for column in self.columns
        ]
        stored: dict[str, Any] = {"columns": columns, "left_out": dict(self.left_out), "inputs": self.inputs}
        stored |= {"masks": self.masks} if self.masks else {}
        if self.reading_version == 1:
            return stored
        usual = _fields(Form())
        forms = {
            name: {k: v for k, v in _fields(form).items() if v != usual[k]}
            for name, form in self.forms.items()
        }
        of_logs = {
            name: value for name in ("templates", "cut_fields", "sparse") if (value := getattr(self, name))
        }
        return stored | {"forms": forms, "reading_version": self.reading_version} | of_logs

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Encoder:
        columns = [
            ColumnEncoding(**{**column, "coders": tuple(map(_coder, column["coders"]))})
            for column in stored["columns"]
        ]
        inputs = stored.get("inputs")
        return cls(
            tuple(columns),
            stored["left_out"],
            None if inputs is None else tuple(inputs),
            {name: Form(**form) for name, form in stored.get("forms", {}).items()},
            stored.get("reading_version", 1),
            tuple(stored.get("templates", ())),
            tuple(map(tuple, stored.get("cut_fields", ()))),
            tuple(stored.get("sparse", ())),
            stored.get("masks"),
        )


def _fields(instance: Any) -> dict[str, Any]:
    return {item.name: getattr(instance, item.name) for item in fields(instance)}


def _coder(stored: Mapping[str, Any]) -> Coder:
    values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    return _CODERS[values.pop("type")](**values)
