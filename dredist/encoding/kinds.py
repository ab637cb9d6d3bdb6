"""What each column means, judged from its type, its name and a sample of its values."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.views import DAY
from dredist.tables.schema import is_instant, is_number, is_sequence, is_text
from dredist.tables.values import as_numbers, as_seconds, as_text, is_missing
from dredist.tables.values.spelling import names_a_version, version_among, words_of
from dredist.tables.vectors import holds_vectors

MANY_LEVELS = 64
_CODE = re.compile(
    r"(^|_)(port|[sd]port|srcport|dstport|(orig|resp)_p|status|[qr]?(code|type|class)|zip|zipcode|postcode)$"
)
_IDENTIFIER = re.compile(r"(^|_)(id|uid|uuid|guid)$|^(index|idx|row|rowid|key|unnamed_0)$")
_PROCESS = re.compile(r"((process|syslog)_)?(p?pid|tid)|(process_)?thread_?id|process_?id")
_MESSAGES = ("message", "msg")
_CLOCK = re.compile(r"(^|_)(ts|time|timestamp|epoch|date|datetime|at)(_(s|ms|us|ns))?$")
# The whole name, or after one of a few words: `cost_per_day` is a measurement.
_CALENDAR = re.compile(
    r"^((event|log|snapshot|partition|report|load|fiscal|calendar|year)_)?"
    r"(year|quarter|month|week|day|date|dt|ds|snapshot|period|partition)$"
)
_ADDRESS = r"^(\d{1,3}(\.\d{1,3}){3}|[[:xdigit:]]{0,4}(:[[:xdigit:]]{0,4}){0,6}::[[:xdigit:]:.]*|([[:xdigit:]]{1,4}:){7}[[:xdigit:]]{1,4})$"  # noqa: E501
_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_ISO_DATE = r"^\d{4}-\d\d-\d\d($|[T ]\d\d)"
LEFT_OUT_OF_LOGS = {
    "identifier": "an identifier",
    "message": "judged by its template and by the values cut from it",
    "split": "judged by its parts, which are columns of their own",
}


@dataclass(frozen=True)
class LeftOut:
    reason: str


def choose_kind(field: pa.Field, array: pa.Array, rows: int, *, wanted: bool) -> str | LeftOut:
    """``array`` is a sample of ``rows``, in input order. A column that the user ``wanted`` is never left out."""
    array = array.filter(~is_missing(array))
    kind, name = array.type, words_of(field.name)
    if len(array) == 0:
        return "empty"
    if is_sequence(kind):
        return "vector" if holds_vectors(array) else "length"
    if pa.types.is_time(kind):
        return "time"
    if is_instant(kind) or _holds_times(name, array):
        if np.ptp(np.nan_to_num(as_seconds(array), nan=np.nanmin(as_seconds(array)))) >= 0.95 * DAY or wanted:
            return "time"
        return LeftOut("a running clock that covers less than a day")
    if _holds_times_of_day(array):
        seconds = as_seconds(array)
        is_clock = is_running(seconds) and np.nanmax(seconds) - np.nanmin(seconds) < 0.95 * DAY
        return LeftOut("a running clock that covers less than a day") if is_clock and not wanted else "time"
    hint = (field.metadata or {}).get(b"dredist.kind", b"").decode()
    if hint in LEFT_OUT_OF_LOGS and not wanted:
        return LeftOut(LEFT_OUT_OF_LOGS[hint])
    if hint and hint not in LEFT_OUT_OF_LOGS:
        return "category" if hint == "template" else hint
    if is_number(kind) or pa.types.is_duration(kind) or _holds_numbers(name, array):
        return _numeric_kind(name, as_numbers(array)[0], rows, wanted)
    return _textual_kind(name, as_text(array), wanted)


def names_a_period(name: str) -> bool:
    return bool(_CALENDAR.search(words_of(name)))


def names_an_id(name: str) -> bool:
    return bool(re.search(r"(^|_)(id|no|number|uuid|key)$", words_of(name)))


def names_a_process(name: str, columns: Collection[str]) -> bool:
    """Only beside a log's messages: elsewhere ``pid`` may be a product or a patient."""
    return bool(_PROCESS.fullmatch(words_of(name))) and any(words_of(c) in _MESSAGES for c in columns)


def is_running(values: np.ndarray) -> bool:
    """Whether nearly all values rise from row to row, or nearly all fall."""
    steps = np.diff(values)
    steps = steps[np.abs(steps) > 0]
    return len(steps) > 10 and abs(float(np.mean(steps > 0)) - 0.5) > 0.45


def _share(text: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(text[:: max(1, len(text) // 2000)], pattern)).as_py()


def _holds_times(name: str, array: pa.Array) -> bool:
    if is_text(array.type):
        return _share(array, _ISO_DATE) > 0.99 and bool(np.isfinite(as_seconds(array)).mean() > 0.99)
    if not (is_number(array.type) and _CLOCK.search(name)):
        return False
    # A named unit is believed: a billion nanoseconds is a duration, not a day in 2001.
    unit = _UNITS.get(name.rpartition("_")[2])
    seconds = as_numbers(array)[0] / unit if unit else as_seconds(array)
    return bool(np.all((seconds > 6e8) & (seconds < 4e9)) and seconds.max() - seconds.min() < 1e9)


def _holds_times_of_day(array: pa.Array) -> bool:
    if not is_text(array.type) or _share(array, r"^\s*\d\d?:\d\d") <= 0.99:
        return False
    return bool(np.isfinite(as_seconds(array)).mean() > 0.99)


def _holds_numbers(name: str, array: pa.Array) -> bool:
    """Text that is numbers but for a few stray words. Leading zeros mark codes, and 3.10 is a version."""
    if not is_text(array.type) or _share(array, r"^0\d") > 0 or names_a_version(name):
        return False
    foreign, values = as_numbers(array)[1], pc.unique(array)
    if len(values) <= MANY_LEVELS and version_among(values.to_pylist()):
        return False
    return foreign is None or foreign.mean() < 0.05


def _numeric_kind(name: str, values: np.ndarray, rows: int, wanted: bool) -> str | LeftOut:
    values = values[np.isfinite(values)].astype(np.float64)
    whole, count = bool(np.all(values == np.floor(values))), len(np.unique(values))
    if whole and _CODE.search(name):
        return "category"
    if whole and _IDENTIFIER.search(name):
        return LeftOut("an identifier") if count > max(0.2 * len(values), 10) and not wanted else "category"
    if not wanted and count > max(30, 0.95 * len(values)) and _runs_with_position(values, whole, rows):
        return LeftOut("a row counter or a running clock")
    return "number"


def _runs_with_position(values: np.ndarray, whole: bool, rows: int) -> bool:
    """A sorted measurement rises unevenly; a counter or a clock rises in step with the rows."""
    steps = np.diff(values)
    if not (whole or values[0] > 6e8) or np.mean(steps > 0) < 0.95:
        return False
    if np.corrcoef(values / np.abs(values).max(), np.arange(len(values)))[0, 1] < 0.998:
        return False
    # Sorted uniform prices rise evenly too. A counter spans about one value a row; a clock reads as a date.
    is_counter = np.ptp(values) <= 2 * rows or np.ptp(steps) == 0
    seconds = as_seconds(pa.array(values[[0, -1]]))
    return bool(is_counter or (seconds[0] > 6e8 and seconds[1] < 4e9))


def _textual_kind(name: str, text: pa.Array, wanted: bool) -> str | LeftOut:
    count = pc.count_distinct(text).as_py()
    if _share(text, _ADDRESS) > 0.9:
        return "ip"
    if count <= MANY_LEVELS and count <= max(0.5 * len(text), 10):
        return "category"
    lengths = pc.binary_length(text).to_numpy()
    is_token = _share(text, r"^[[:alnum:]_*-]+$") > 0.99 and np.ptp(lengths) <= 4
    if not wanted and (
        (count > 0.9 * len(text) and is_token) or (_IDENTIFIER.search(name) and count > 0.2 * len(text))
    ):
        return LeftOut("an identifier")
    return "text" if count > 4 * MANY_LEVELS or count > 0.5 * len(text) or lengths.mean() > 12 else "category"
