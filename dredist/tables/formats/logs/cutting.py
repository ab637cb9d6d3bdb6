"""The headers of many lines at once: each distinct shape is parsed once, and compiled loops do the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.formats.logs.headers import MOST_WORDS, Header, Span, Style, parse_header
from dredist.tables.strings import Strings, stretches
from dredist.tables.values.time_grammar import Stamp
from dredist.tables.values.times import POSIX_LAST_YEAR
from dredist.types import Integers, Mask

TIME = pa.timestamp("us", "UTC")


class Calendar(NamedTuple):
    """What completes the times that a log writes in part."""

    order: str = ""
    """``dmy``, ``mdy`` or ``ymd``, for dates in which any number could be the day."""
    latest: int = 0
    """In microseconds since 1970. A missing year or date is the last one that is not after this."""


@dataclass(frozen=True)
class Lines:
    """Stretches of some bytes, each with the header that it starts with."""

    data: Integers
    starts: Integers
    ends: Integers
    codes: Integers
    """Each line's position in ``shapes`` and ``headers``."""
    shapes: list[str]
    headers: list[Header]

    @classmethod
    def parse(
        cls, text: Strings, style: Style, words: int = MOST_WORDS, expected: frozenset[str] = frozenset()
    ) -> Lines:
        """Look at so many words of each line, and further in the lines that lack an ``expected`` part."""
        starts, ends = text.bounds[:-1].astype(np.int64), text.bounds[1:].astype(np.int64)
        codes, shapes = _shapes(text.data, starts, ends, words)
        headers = [parse_header(shape, style) for shape in shapes]
        is_short = [
            not (expected <= header.parts or is_indented(shape)) and len(shape.split()) >= words
            for shape, header in zip(shapes, headers, strict=True)
        ]
        if words < MOST_WORDS and any(is_short):
            again = np.flatnonzero(np.array(is_short)[codes])
            more_codes, more = _shapes(text.data, starts[again], ends[again], MOST_WORDS)
            codes[again] = more_codes + len(shapes)
            shapes, headers = shapes + more, headers + [parse_header(shape, style) for shape in more]
        return cls(text.data, starts, ends, codes, shapes, headers)

    def each(self, function: Callable[[str, Header], int]) -> Integers:
        return np.array(list(map(function, self.shapes, self.headers)), np.int8)[self.codes]

    def where(self, test: Callable[[str, Header], object]) -> Mask:
        return self.each(lambda shape, header: bool(test(shape, header))).view(bool)

    def joined(self, first: Integers, last: Integers) -> Lines:
        """Records, each from its first line to its last."""
        return Lines(
            self.data, self.starts[first], self.ends[last], self.codes[first], self.shapes, self.headers
        )

    def used_headers(self) -> list[Header]:
        return [self.headers[code] for code in np.flatnonzero(np.bincount(self.codes))]

    def times(self, calendar: Calendar) -> pa.TimestampArray:
        from dredist.kernel.lines import NO_TIME, TIME_CONSTANTS, TIME_PARTS, read_times

        recipes = np.zeros((len(self.headers), 2 * len(TIME_PARTS) + len(TIME_CONSTANTS)), np.int64)
        for recipe, header in zip(recipes, self.headers, strict=True):
            if header.stamp:
                recipe[:] = _recipe(header.stamp, calendar.order)
        out, years = np.empty(len(self.starts), np.int64), (year_of(calendar.latest), POSIX_LAST_YEAR)
        read_times(self.data, self.starts, self.codes, recipes, calendar.latest, *years, out)
        times = pa.array(out, mask=out == NO_TIME).cast(TIME)
        regions = [h.stamp and not h.stamp.part("sign") and h.stamp.part("region") for h in self.headers]
        for region in set(filter(None, regions)):
            is_there = np.array([each == region for each in regions])[self.codes]
            times = pc.if_else(is_there, _in_region(times, str(region)), times)
        return times

    def part(self, name: str) -> pa.StringArray:
        return self._cut([[header.spans.get(name, (0, 0))] for header in self.headers]).to_arrow_or_null()

    def messages(self) -> pa.StringArray:
        most = max(len(header.leftovers) for header in self.headers)
        spans = [[*h.leftovers, *[(0, 0)] * (most - len(h.leftovers)), (h.end, -1)] for h in self.headers]
        return self._cut(spans).to_arrow()

    def _cut(self, spans: list[list[Span]]) -> Strings:
        return cut(self.data, self.starts, self.ends, self.codes, np.array(spans, np.int64))


def cut(data: Integers, starts: Integers, ends: Integers, codes: Integers, spans: Integers) -> Strings:
    """For each row, the text in ``spans[codes[row]]``, counted from the row's start."""
    from dredist.kernel.lines import cut_out

    if spans[..., 1].min(initial=0) < 0:
        room = int((ends - starts).sum()) + spans.shape[1] * len(starts)
    else:
        room = int((spans[..., 1] - spans[..., 0] + 1).sum(axis=1)[codes].sum())
    out = Strings.empty(len(starts), room)
    cut_out(data, starts, ends, codes, spans, *out)
    return out


_recipe = lru_cache(maxsize=2**12)(Stamp.recipe)


def _in_region(times: pa.TimestampArray, region: str) -> pa.TimestampArray:
    try:
        return pc.assume_timezone(
            times.cast(pa.timestamp("us")), region, ambiguous="earliest", nonexistent="latest"
        ).cast(TIME)
    except pa.ArrowInvalid:
        return pa.nulls(len(times), TIME)


def between(data: Integers, starts: Integers, ends: Integers) -> Strings:
    """Without outer spaces."""
    from dredist.kernel.lines import trim

    starts, ends = starts.astype(np.int32), ends.astype(np.int32)
    trim(data, starts, ends)
    return stretches(data, starts, ends)


def times_in(column: pa.Array, calendar: Calendar = Calendar()) -> pa.TimestampArray:  # noqa: B008
    """The times in values that hold nothing else."""
    if pa.types.is_floating(column.type):
        column = pc.round(pc.multiply(column, 1e6)).cast(pa.int64(), safe=False)
    text = Strings.of(column.cast(pa.string()).fill_null(""))
    return Lines.parse(text, Style(doubtful="epoch", has_level=False)).times(calendar)


def _shapes(data: Integers, starts: Integers, ends: Integers, words: int) -> tuple[Integers, list[str]]:
    from dredist.kernel.lines import LONGEST_SHAPE, line_shapes

    out = Strings.empty(len(starts), int(np.minimum(ends - starts, LONGEST_SHAPE).sum()))
    places = np.empty(len(starts), np.int64)
    count = line_shapes(data, starts, ends, words, *out, places)
    coded = Strings(out.data, out.bounds[: count + 1]).to_arrow().dictionary_encode()
    return coded.indices.to_numpy().astype(np.int64)[places], coded.dictionary.to_pylist()


def is_indented(shape: str) -> bool:
    """One space is not enough, as some logs pad their levels with it."""
    return shape.startswith(("\t", "  "))


def year_of(microseconds: int) -> int:
    return int(np.datetime64(microseconds, "us").astype("datetime64[Y]").astype(int)) + 1970
