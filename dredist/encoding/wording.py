"""Values in words, for explanations and reports."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.views import DAY, Views
from dredist.tables.schema import is_instant, is_sequence
from dredist.tables.values import as_instants, as_numbers, as_seconds, as_text, decoded, is_missing
from dredist.tables.values.form import Form
from dredist.tables.vectors import checked_norms, holds_number_lists, lengths, norms, usual_length


def spell(value: object, most: int = 60) -> str:
    """A short spelling of one cell."""
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        return "missing"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 10_000 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    text = str(value) or '""'
    return text if len(text) <= most else text[: most - 1] + "…"


def spell_column(array: pa.Array | pa.ChunkedArray) -> list[str]:
    array = decoded(array)
    if holds_number_lists(array.type) and pa.types.is_floating(array.type.value_type):
        return list(map(_spell_vector, lengths(array), norms(array)))
    if is_sequence(array.type):
        return [
            "missing" if np.isnan(count) else f"{count:.0f} items" for count in Views(array).numbers("items")
        ]
    if pa.types.is_duration(array.type):
        array = pa.array(as_numbers(array)[0])
    if is_instant(array.type):
        seconds = pa.timestamp("s", Form().with_type(array.type).zone or "UTC")
        array = pc.strftime(as_instants(array).cast(seconds, safe=False), "%a %Y-%m-%d %H:%M:%S %Z")
    return [
        spell(value) for value in (array if pa.types.is_floating(array.type) else as_text(array)).to_pylist()
    ]


def _spell_vector(length: float, norm: float) -> str:
    if not length > 0:
        return "0 items" if length == 0 else "missing"
    return f"{length:.0f} items" + (
        ", not all finite" if np.isnan(norm) else f" of norm {spell(norm)}" if norm else ", all zero"
    )


def _usual_vectors(array: pa.Array) -> str:
    length = usual_length(array)
    own = checked_norms(array, length)
    if not len(own := own[np.isfinite(own)]):
        return "not finite numbers"
    return f"{length} items of norm {_span(map(spell, np.quantile(own, [0.05, 0.95], method='nearest')))}"


def usual_values(kind: str, views: Views, zone: str = "") -> str:
    """The commonest levels, or the middle 90% of numbers, of times of day and of years."""
    missing = is_missing(views.array).mean()
    if missing > 0.95:
        return "missing"
    if kind == "vector":
        return _usual_vectors(views.array) + (" or missing" if missing > 0.1 else "")
    if kind in ("number", "length"):
        values = views.numbers("items" if kind == "length" else "value")
    else:
        values = views.numbers(f"hour@{zone}") if kind == "time" else np.empty(0)
    if len(values := values[np.isfinite(values)]) == 0:
        return _commonest(views.text("value"))
    ends = np.quantile(values, [0.05, 0.95], method="nearest")
    usual = _usual_times(ends, views, zone) if kind == "time" else _span(_spell_ends(ends))
    return usual + (" items" if kind == "length" else "") + (" or missing" if missing > 0.1 else "")


def _span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


def _usual_times(hours: np.ndarray, views: Views, zone: str) -> str:
    clock = _span(f"{minutes // 60:02.0f}:{minutes % 60:02.0f}" for minutes in np.floor(hours * 60 + 1e-6))
    ends = np.nanquantile(as_seconds(views.array), [0.05, 0.95], method="nearest")
    if 0 <= ends[0] <= ends[1] < DAY:
        return clock
    years = _span(np.datetime_as_string(ends.astype("datetime64[s]"), "Y"))
    return f"dates in {years}" if clock == "00:00" else f"{clock} {zone or 'UTC'}, in {years}"


def _spell_ends(ends: np.ndarray) -> list[str]:
    """A narrow range gets the digits that tell its ends apart."""
    is_narrow = ends[0] != ends[1] and np.ptp(ends) < 1e-2 * np.abs(ends).max()
    return [f"{end:.12g}" if is_narrow else spell(end) for end in ends]


def _commonest(text: pa.Array) -> str:
    tally = pa.Table.from_struct_array(pc.value_counts(text))
    top = tally.sort_by([("counts", "descending"), ("values", "ascending")])[:3].to_pylist()
    shown = [level for level in top if level["counts"] >= 0.02 * top[0]["counts"]]
    covered = sum(level["counts"] for level in shown) / len(text)
    return ", ".join(spell(level["values"], 40) for level in shown) + (", …" if covered < 0.95 else "")
