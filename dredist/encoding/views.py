"""The aspects of a column that are encoded: its value, its network, its length, its time of day.

A stored model names its views, so a view's meaning must never change. The views of a time are in
UTC, unless the name ends in a zone: ``hour@Europe/Berlin``. ``hour 2009 2039`` is infinite outside those years,
and ``norm 384`` for whatever is not a list of 384 finite numbers.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.schema import is_sequence
from dredist.tables.strings import Strings, stretches
from dredist.tables.values import as_instants, as_numbers, as_seconds, as_text, decoded, is_missing
from dredist.tables.vectors import checked_norms

DAY = 86_400
_YEAR = 365.2425 * DAY
WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # From 1970-01-01.
_WEEKDAY_NAMES = pa.array([*WEEKDAYS, None])
# A text file's reader has resolved these already; a frame that holds the same words must agree with it.
_SYNONYMS = {
    **dict.fromkeys(("", "N/A", "n/a", "NULL", "null")),
    **{spelling: word for word in ("true", "false") for spelling in (word.title(), word.upper())},
}
_REWRITES = {
    # A /24 and a /16; for IPv6, a /64 and a /32.
    "subnet": (r"^(\d+\.\d+\.\d+)\.\d+$|^((?:[[:xdigit:]]*:){1,4}).*$", r"\1\2"),
    "network": (r"^(\d+\.\d+)\.\d+\.\d+$|^((?:[[:xdigit:]]*:){1,2}).*$", r"\1\2"),
}
_OCTETS_CUT = {"subnet": 1, "network": 2}


class Views:
    """One column of one batch. Work that several views share is done once."""

    def __init__(self, array: pa.Array, zone: str = "") -> None:
        self.array = array
        self._zone = zone
        self._in_zones: dict[str, Views] = {}

    def _in_zone(self, view: str) -> tuple[Views, str]:
        view, _, zone = view.partition("@")
        return self._in_zones.setdefault(zone, Views(self.array, zone)), view

    def text(self, view: str) -> pa.Array:
        if "@" in view:
            return Views.text(*self._in_zone(view))
        if view == "weekday":
            return _WEEKDAY_NAMES.take(self._weekdays)
        if view in _OCTETS_CUT and self._are_ipv4:
            (data, bounds), is_known = Strings.of(self._text), ~is_missing(self._text)
            dots, ends = (
                np.flatnonzero(data[bounds[0] : bounds[-1]] == ord(".")) + bounds[0],
                bounds[:-1].copy(),
            )
            if len(dots) == 3 * is_known.sum():
                ends[is_known] = dots[3 - _OCTETS_CUT[view] :: 3]
                return stretches(data, bounds[:-1], ends).to_arrow(is_known)
        return pc.replace_substring_regex(self._text, *_REWRITES[view]) if view in _REWRITES else self._text

    @cached_property
    def _are_ipv4(self) -> bool:
        """Then they are cut at a dot, which is several times as quick as rewriting them."""
        return pc.match_substring_regex(self._text, r"^\d+\.\d+\.\d+\.\d+$").false_count == 0

    def places_in(self, view: str, levels: pa.Array) -> np.ndarray:
        """Each value's position among the levels, or their count if it is none of them."""
        if "@" in view:
            return Views.places_in(*self._in_zone(view), levels)
        text = _WEEKDAY_NAMES if view == "weekday" else self.text(view)
        if len(levels) <= 3 and set(levels.to_pylist()) <= {"true", "false", None}:
            text = pc.if_else(pc.equal(text, "1"), "true", pc.if_else(pc.equal(text, "0"), "false", text))
        places = pc.index_in(text, value_set=levels, skip_nulls=False).fill_null(len(levels)).to_numpy()
        return places.take(self._weekdays) if view == "weekday" else places

    @cached_property
    def _weekdays(self) -> np.ndarray:
        """Positions in ``_WEEKDAY_NAMES``."""
        return np.fmin(self._days - 7 * np.floor(self._days / 7), 7).astype(np.intp)

    @cached_property
    def _text(self) -> pa.Array:
        text = as_text(self.array)
        found = pc.index_in(text, value_set=pa.array(list(_SYNONYMS)))
        if found.null_count == len(found):
            return text
        return pc.if_else(found.is_valid(), pa.array(_SYNONYMS.values(), pa.string()).take(found), text)

    def numbers(self, view: str) -> np.ndarray:
        """NaN where missing. A word where a number belongs is infinite: as strange as a value can be."""
        if "@" in view:
            return Views.numbers(*self._in_zone(view))
        if view.startswith("hour "):
            (low, high), years = map(float, view.split()[1:]), self.numbers("year")
            return np.where((years < low) | (years > high), np.inf, self.numbers("hour"))
        if view.startswith("norm "):
            return checked_norms(self.array, int(view.split()[1]))
        match view:
            case "hour":
                return self._seconds % DAY / 3600
            case "year":
                return 1970 + self._seconds / _YEAR
            case "value":
                values, foreign = as_numbers(self.array)
                return values if foreign is None else np.where(foreign, np.inf, values)
            case "present":
                return 1.0 - is_missing(self.array)
            case "items":
                return self._items()
            case "day_sine" | "day_cosine":
                return np.sin(self._day_angle) if view == "day_sine" else np.cos(self._day_angle)
        return self._shapes[view]

    def _items(self) -> np.ndarray:
        array = decoded(self.array)
        if pa.types.is_map(array.type):
            return np.where(is_missing(array), np.nan, np.diff(array.offsets.to_numpy()))
        is_list = is_sequence(array.type)
        return as_numbers(pc.list_value_length(array) if is_list else pc.utf8_length(as_text(array)))[0]

    @cached_property
    def _seconds(self) -> np.ndarray:
        if not self._zone:
            return as_seconds(self.array)
        return as_seconds(pc.local_timestamp(as_instants(self.array).cast(pa.timestamp("us", self._zone))))

    @cached_property
    def _days(self) -> np.ndarray:
        # NumPy's // and % are not vectorised for floats.
        return np.floor(self._seconds / DAY)

    @cached_property
    def _day_angle(self) -> np.ndarray:
        return ((self._seconds - DAY * self._days) * (2 * np.pi / DAY)).astype(np.float32)

    @cached_property
    def _bytes(self) -> tuple[np.ndarray, np.ndarray]:
        """The text as UTF-8, and where each string starts."""
        text = self.text("value").fill_null("")
        _, offsets, content = text.buffers()
        bounds = np.frombuffer(offsets, np.int32)[text.offset : text.offset + len(text) + 1]
        return np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]].copy(), bounds - bounds[0]

    @cached_property
    def _shapes(self) -> dict[str, np.ndarray]:
        from dredist.kernel.shapes import SHAPES, measure_shapes

        measures = np.empty((len(SHAPES), len(self.array)))
        measure_shapes(*self._bytes, measures)
        return dict(zip(SHAPES, measures, strict=True))

    def letter_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every string's pairs of neighbouring letters, as codes, and where each string starts."""
        from dredist.kernel.shapes import letter_pairs

        content, bounds = self._bytes
        pairs = np.empty(len(content), np.uint16)
        letter_pairs(content, bounds, pairs)
        return pairs, bounds
