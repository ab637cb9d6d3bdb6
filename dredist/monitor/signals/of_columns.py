"""The signals of a column's values: missing, invalid and default ones, their distribution and their range."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dredist.encoding.wording import spell
from dredist.findings.slices import OneOf, literal
from dredist.findings.wording import share_in_words, times_in_words
from dredist.monitor.signals.bands import median
from dredist.monitor.signals.calendar import DAY, HOUR
from dredist.monitor.signals.kind import (
    ARCSINE,
    ARCSINH,
    SWITCH,
    Departure,
    Describe,
    Description,
    Kind,
    Series,
    Severity,
)
from dredist.monitor.signals.phrases import duration, in_share, number
from dredist.monitor.signals.plan import FIRST_BIN, FOREIGN, MISSING, NEGATIVE, ZERO, ColumnPlan
from dredist.monitor.signals.roles import columns_with, has_no_level
from dredist.monitor.signals.tallies import Tallies
from dredist.monitor.signals.window import Window
from dredist.tables.where import quote_name, quote_text
from dredist.types import Floats

_MEASURED = ("value", "items", "length", "norm")
_SUBJECTS = {"items": "the number of items in {}", "length": "the length of {}", "norm": "the norm of {}"}
_DEFECT_FLOOR, _DRIFT_FLOOR = 0.012, 0.035
_RARE = 0.1


def _chosen(window: Window, test: Callable[[ColumnPlan], bool]) -> tuple[list[int], list[tuple[str, str]]]:
    places = [k for k, column in enumerate(window.plan.columns) if test(column)]
    return places, [(window.plan.columns[k].name, "") for k in places]


def _level(window: Window, views: tuple[str, ...] = _MEASURED) -> Callable[[ColumnPlan], bool]:
    """Whether a column's values stay about where they are. Those that rise are judged by their steps."""
    return lambda column: column.view in views and not has_no_level(window, column.name)


def _column(found: Departure, window: Window) -> ColumnPlan:
    return window.plan.columns[window.plan.positions[found.column]]


def _slot_reader(slot: int, test: Callable[[ColumnPlan], bool]) -> Callable[[Window], Series]:
    def read(window: Window) -> Series:
        places, names = _chosen(window, test)
        return Series.of_shares(names, window.stacked("counts")[:, :, places, slot], window.sizes[:, :, None])

    return read


def _describe_missing(found: Departure, window: Window) -> Description:
    severity = Severity.DEFECT if found.first.score > 0 else Severity.DRIFT
    return in_share(found, window, "is missing", "is null", severity)._replace(
        terms=[OneOf(found.column, (None,))]
    )


def _describe_invalid(found: Departure, window: Window) -> Description:
    column, name = _column(found, window), quote_name(found.column)
    if column.view == "norm":
        words = in_share(found, window, f"is not {column.items:,} finite numbers", "")
        length = f"length({name}) < {column.items} or length({name}) > {column.items}"
        return words._replace(condition=f"({length} or nonfinite({name}) > 0)")
    noun = "a time" if column.view == "time" else "a finite number"
    return in_share(found, window, f"is not {noun}", "")


def _read_negatives(window: Window) -> Series:
    """Where they are rare, as refunds are among sales."""
    shares = _slot_reader(NEGATIVE, lambda column: column.view == "value")(window)
    kept = np.flatnonzero(median(shares.values[:-1, 0]) < _RARE).tolist()
    return replace(shares, names=[shares.names[k] for k in kept], values=shares.values[..., kept])


def _describe_negative(found: Departure, window: Window) -> Description | None:
    return in_share(found, window, "is negative", "< 0") if _is_spike(found) else None


def _describe_zeros(found: Departure, window: Window) -> Description | None:
    if not _is_spike(found):
        return None
    if (view := _column(found, window).view) == "norm":
        return in_share(found, window, "is all zero", "")._replace(
            condition=f"norm({quote_name(found.column)}) = 0"
        )
    words = {"value": ("is 0", "= 0"), "length": ("is empty", "= ''"), "items": ("is empty", "")}
    return in_share(found, window, *words[view])


def _is_spike(found: Departure) -> bool:
    """A milder rise is a matter for the column's distribution."""
    return found.first.value > min(2 * found.first.high, 0.5 + found.first.high / 2)


def _commonest_rows(window: Window) -> Floats:
    def rows(tallies: Tallies) -> Floats:
        return np.array(
            [max(tallies.values.get(name, {}).values(), default=0) for name in window.plan.positions]
        )

    return window.derived("commonest", rows)


def _read_commonest(window: Window) -> Series:
    places, names = _chosen(window, lambda column: column.view in ("value", "length"))
    return Series.of_shares(names, _commonest_rows(window)[:, None, places], window.sizes[:, :1, None])


def _describe_commonest(found: Departure, window: Window) -> Description | None:
    counts = window.now.values.get(found.column)
    if not counts or not _is_spike(found):
        return None
    value = max(counts, key=counts.__getitem__)
    quoted = value if _column(found, window).view == "value" else quote_text(value)
    words = in_share(found, window, f"is {spell(quoted)}", f"= {quoted}")
    text = f"{words.text.rpartition(', usually')[0]}; usually no value has over {share_in_words(found.first.high)}"
    return words._replace(text=text)


def _read_sentinels(window: Window) -> Series:
    """The rows at a least or greatest value that is out of range, as a stand-in such as 9999 or -1 would be."""
    places, names = _chosen(window, _level(window, ("value",)))

    def rows(tallies: Tallies) -> Floats:
        return np.array(
            [[_sentinel(tallies, column, k)[0] for k, column in enumerate(window.plan.columns)]], float
        )

    return Series.of_shares(names, window.derived("sentinels", rows)[:, :, places], window.sizes[:, :1, None])


def _sentinel(tallies: Tallies, column: ColumnPlan, place: int) -> tuple[int, str]:
    ends = [
        literal(end) for end in tallies.ends[place].tolist() if np.isfinite(end) and column.is_outside(end)
    ]
    return max(((tallies.values.get(column.name, {}).get(end, 0), end) for end in ends), default=(0, ""))


def _describe_sentinels(found: Departure, window: Window) -> Description | None:
    value = _sentinel(window.now, _column(found, window), window.plan.positions[found.column])[1]
    return in_share(found, window, f"is {value}", f"= {value}") if _is_spike(found) else None


def _present(window: Window, places: list[int]) -> Floats:
    return window.derived("present", lambda each: each.counts[:, :, FIRST_BIN:ZERO].sum(axis=2))[:, :, places]


def _read_quantiles(window: Window) -> Series:
    columns, places = window.plan.columns, _chosen(window, lambda c: c.view in _MEASURED and not c.is_code)[0]
    cuts = [(place, rank) for place in places for rank in range(len(columns[place].cuts))]
    owners, ranks = np.array(cuts, int).reshape(-1, 2).T
    names = [(columns[place].name, literal(columns[place].cuts[rank])) for place, rank in cuts]

    def shares(tallies: Tallies) -> Floats:
        below = tallies.counts[:, :, FIRST_BIN:ZERO].cumsum(axis=2)
        one = Series.of_shares(names, below[:, owners, -1] - below[:, owners, ranks], below[:, owners, -1])
        return np.array([one.values, one.noise])

    both = window.derived("above the cuts", shares)
    is_level = _level(window)
    kept = [k for k, (place, _) in enumerate(cuts) if is_level(columns[place])]
    both = both if len(kept) == len(cuts) else both[..., kept]
    return Series([names[k] for k in kept], both[:, 0], both[:, 1], ARCSINE)


def _read_means(window: Window) -> Series:
    is_level = _level(window)
    places, names = _chosen(window, lambda c: is_level(c) and not (c.is_identifier and c.view == "value"))
    center, scale = (
        np.array([getattr(window.plan.columns[k], a) for k in places]) for a in ("center", "scale")
    )
    sizes = np.where((sizes := _present(window, places)) >= 10, sizes, np.nan)
    mean, square = np.moveaxis(window.stacked("sums")[:, :, places], 3, 0) / sizes
    mean[:, 1:, [window.plan.columns[place].is_code for place in places]] = np.nan
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    # A few huge values widen the error as much as they move the mean, so they are left to the range.
    deviation = np.fmax(deviation, np.sqrt(np.mean(np.nan_to_num(deviation[-8:]) ** 2, axis=0))) / scale
    return Series(
        names,
        mean + center,
        np.hypot(deviation / np.sqrt(sizes), 0.03 * deviation),
        origin=center,
        unit=scale,
    )


class Moments(NamedTuple):
    rows: float
    mean: float
    deviation: float


def before_and_after(window: Window, column: str, segments: list[int]) -> tuple[Moments, Moments]:
    """A column's values in some segments: on the normal snapshots, and on the one that is being judged."""
    place = window.plan.positions[column]
    sizes = _present(window, [place])[:, segments, 0].sum(axis=1)
    sums = window.stacked("sums")[:, segments, place].sum(axis=1)

    def moments(snapshots: np.ndarray | list[int]) -> Moments:
        rows = sizes[snapshots].sum()
        mean, square = sums[snapshots].sum(axis=0) / max(rows, 1)
        return Moments(rows, mean + window.plan.columns[place].center, max(square - mean**2, 0) ** 0.5)

    return moments(window.normal(column)[-28:]), moments([-1])


def _describe_values(found: Departure, window: Window) -> Description:
    return _plainly(found, window)._replace(kind="higher" if found.first.score > 0 else "lower")


def _plainly(found: Departure, window: Window) -> Description:
    """In the plainest terms that fit: stuck, multiplied, more rows on one side of a cut, or another mean."""
    view, first = _column(found, window).view, found.first
    subject, name = _SUBJECTS.get(view, "{}").format(found.column), quote_name(found.column)
    before, after = before_and_after(window, found.column, found.segments)
    factor = after.mean / before.mean if before.mean else 0.0
    averages = f"averages {number(after.mean)}, usually {number(before.mean)}"
    if view == "norm" and factor > 0 and not 0.87 < factor < 1.15:
        return Description(Severity.DEFECT, f"{subject} {averages}", after.rows, 0)
    if after.rows >= 10 and after.deviation < 1e-5 * before.deviation:
        return Description(Severity.DEFECT, f"{subject} is stuck at {number(after.mean)}", after.rows, 0)
    spread_factor = after.deviation / before.deviation if before.deviation else factor
    is_scaled = view == "value" and abs(before.mean) > before.deviation / 2 and not 0.87 < factor < 1.15
    if is_scaled and factor > 0 and abs(np.log(spread_factor / factor)) < min(0.4, abs(np.log(factor)) / 2):
        times = times_in_words(float(f"{factor:.2g}"))
        return Description(
            Severity.DRIFT,
            f"{subject} is {times} (it {averages})",
            after.rows,
            0,
            is_stark=not 0.67 < factor < 1.5,
        )
    if not first.detail:
        return Description(Severity.DRIFT, f"{subject} {averages}", after.rows, 0)
    side, symbol, share, usual = "above", ">", first.value, first.usual
    if first.score < 0:
        side, symbol, share, usual = "at most", "<=", 1 - share, 1 - usual
    text = f"{subject} is {side} {first.detail} in {share_in_words(share)} of rows, usually {share_in_words(usual)}"
    condition = f"{name} {symbol} {first.detail}" if view == "value" else ""
    return Description(Severity.DRIFT, text, share * after.rows, usual * after.rows, condition)


def _read_ends(window: Window) -> Series:
    places, names = _chosen(window, _level(window))
    ends = window.stacked("ends")[:, places].reshape(len(window.snapshots), 1, -1)
    center, scale = (
        np.repeat([getattr(window.plan.columns[k], a) for k in places], 2) for a in ("center", "scale")
    )
    names = [(name, end) for name, _ in names for end in ("least", "greatest")]
    return Series(names, np.where(np.isfinite(ends), ends, np.nan), 0.0, ARCSINH, center, scale)


def _describe_ends(found: Departure, window: Window) -> Description | None:
    outward = [each for each in found.readings if (each.score > 0) == (each.detail == "greatest")]
    if not outward:
        return None
    first, view = outward[0], _column(found, window).view
    side, symbol, bound = ("at most", ">", first.high) if first.score > 0 else ("at least", "<", first.low)
    subject = _SUBJECTS.get(view, "{}").format(found.column)
    limit = first.most if first.score > 0 else first.least
    text = f"{subject} reaches {number(first.value)}, expected {side} {number(limit)}"
    scale = _column(found, window).scale
    cut = literal(round(bound + np.sign(first.score) * scale, 2 - int(np.floor(np.log10(scale)))))
    return Description(
        Severity.DRIFT, text, 1, 0, f"{quote_name(found.column)} {symbol} {cut}" if view == "value" else ""
    )


def _read_steps(window: Window) -> Series | None:
    """How far a rising column starts from where it last ended, and how far it then runs."""
    names, lines, units = [], [], []
    for name in columns_with("rising", window):
        ends, normal = window.stacked("ends")[:, window.plan.positions[name]], window.normal(name, ever=True)
        ends = np.where(np.isfinite(ends), ends, np.nan)
        normal, places = normal[np.isfinite(ends[normal, 0])], np.arange(len(ends))
        if len(normal) < 2 or not (step := float(np.median(np.diff(ends[normal, 1])))) > 0:
            continue
        before = normal[(np.searchsorted(normal, places) - 1).clip(0)]
        gaps = np.where(before < places, ends[:, 0] - ends[before, 1], np.nan)
        # Snapshots that are broken or absent have used up numbers too.
        skipped = np.fmax(places - before, (window.times - window.times[before]) / window.step) - 1
        gaps -= np.clip(gaps, 0, 3 * step * skipped.clip(0))
        names += [(name, "gap"), (name, "span")]
        lines += [gaps, ends[:, 1] - ends[:, 0]]
        units += [step, step]
    return Series(names, np.array(lines).T[:, None], 0.0, ARCSINH, unit=np.array(units)) if names else None


def _describe_steps(found: Departure, window: Window) -> Description | None:
    ends = window.stacked("ends")[:, window.plan.positions[found.column]]
    (least, greatest), rows = map(literal, ends[-1].tolist()), window.now.rows
    if any(each.detail == "gap" for each in found.readings):
        last = next(k for k in window.normal(found.column, ever=True)[::-1] if np.isfinite(ends[k, 1]))
        verb = "jumps ahead to" if ends[-1, 0] > ends[last, 1] else "goes back to"
        text = f"{found.column} {verb} {least}; it had reached {literal(float(ends[last, 1]))}"
        return Description(Severity.DEFECT, f"{text} in {window.snapshots[last].name}", rows, 0)
    text = f"{found.column} runs from {least} to {greatest}, and usually spans {number(found.first.usual)}"
    return Description(Severity.DRIFT, text, rows, 0)


def _throughout(window: Window, rows: Floats) -> Series:
    """Whether these rows, by snapshot and column, are all. No clump of rows fills a snapshot of ordinary size."""
    names, sizes = list(window.plan.positions), window.sizes[:, :1]
    shares = np.where(sizes >= max(20, np.nan_to_num(median(sizes[:-1]))[0] / 3), rows / sizes, np.nan)
    # Where most rows are alike at times, all of them may be by chance.
    is_varied = np.fmax.reduce(np.where(window.broken(names), np.nan, shares[:-1]), initial=np.nan) < 0.9
    return Series([(name, "") for name in names], np.where(is_varied, np.floor(shares), np.nan)[:, None], 0.0)


def _read_empty(window: Window) -> Series:
    return _throughout(window, window.stacked("counts")[:, 0, :, MISSING])


def _read_constant(window: Window) -> Series:
    return _throughout(window, _commonest_rows(window))


def _describe_empty(found: Departure, window: Window) -> Description:
    missing = (
        window.stacked("counts")[:, 0, window.plan.positions[found.column], MISSING] / window.sizes[:, 0]
    )
    usual, rows = float(median(missing[window.normal(found.column), None])[0]), window.now.rows
    term = OneOf(found.column, (None,))
    text = f"{found.column} is missing in 100% of rows, usually {share_in_words(usual)}"
    return Description(Severity.DEFECT, text, rows, usual * rows, term.where, [term])


def _describe_constant(found: Departure, window: Window) -> Description:
    counts = window.now.values[found.column]
    value = max(counts, key=counts.__getitem__)
    quoted = value if _column(found, window).view == "value" else quote_text(value)
    text = f"{found.column} is {spell(quoted)} in 100% of rows, and usually varies"
    return Description(Severity.DEFECT, text, window.now.rows, 0, f"{quote_name(found.column)} = {quoted}")


def _read_times(window: Window) -> Series | None:
    """Hours from the snapshot's own time to its newest row, and to its average row."""
    places, names = _chosen(window, lambda column: column.view == "time")
    if not places or not window.step > 0:
        return None
    sizes = np.where((sizes := _present(window, places)[:, 0]) > 0, sizes, np.nan)
    newest, mean = (
        window.stacked("ends")[:, places, 1] + 0 * sizes,
        window.stacked("sums")[:, 0, places, 0] / sizes,
    )
    # A time of day without a date counts from midnight.
    dated = np.tile(np.abs(newest) > DAY, 2)
    lags = np.where(dated, np.hstack([newest, mean]) - window.times[:, None], np.nan)
    names = [(name, detail) for detail in ("newest", "average") for name, _ in names]
    noise = np.tile(sizes, 2)[:, None] ** -0.5
    return Series(
        names, lags[:, None] / HOUR, noise, ARCSINH, np.nan_to_num(median(lags)) / HOUR, window.step / HOUR
    )


def _describe_times(found: Departure, window: Window) -> Description:
    hours = found.first.value - found.first.usual
    amount = duration(abs(hours) * HOUR)
    text = f"the {found.first.detail} {found.column} is {amount} {'later' if hours > 0 else 'earlier'} than usual"
    return Description(
        Severity.DRIFT if abs(hours) * HOUR < 0.9 * window.step else Severity.DEFECT, text, window.now.rows, 0
    )


def _defect(name: str, measure: str, read: Callable[[Window], Series], describe: Describe) -> Kind:
    return Kind(
        name, measure, read, describe, _DEFECT_FLOOR, name != "missing", is_sampled=True, has_long_tails=False
    )


_read_missing = _slot_reader(MISSING, lambda column: True)
_read_invalid = _slot_reader(FOREIGN, lambda column: column.view in ("value", "time", "norm"))
_read_zeros = _slot_reader(ZERO, lambda column: column.view in _MEASURED)

MISSING_VALUES = _defect("missing", "Share of rows with no {column}", _read_missing, _describe_missing)
INVALID = _defect("invalid", "Share of rows with an invalid {column}", _read_invalid, _describe_invalid)
# The commonest value may be one large order's, and the sizes of those have a long tail.
COMMONEST = replace(
    _defect("default", "Share of rows with the commonest {column}", _read_commonest, _describe_commonest),
    has_long_tails=True,
)
SENTINELS = _defect(
    "default", "Share of rows with one out-of-range {column}", _read_sentinels, _describe_sentinels
)
ZEROS = _defect("default", "Share of rows with a zero or empty {column}", _read_zeros, _describe_zeros)
NEGATIVES = _defect("range", "Share of rows with a negative {column}", _read_negatives, _describe_negative)
EMPTY = Kind("missing", "Whether {column} is missing throughout", _read_empty, _describe_empty, SWITCH, True)
CONSTANT = Kind("default", "Whether {column} has one value", _read_constant, _describe_constant, SWITCH, True)
QUANTILES = Kind(
    "values", "Share of {column} above {detail}", _read_quantiles, _describe_values, _DRIFT_FLOOR, pooled=True,
    is_sampled=True,
)  # fmt: skip
MEANS = Kind("values", "Mean of {column}", _read_means, _describe_values, 0.02, is_sampled=True)
ENDS = Kind("range", "The {detail} {column}", _read_ends, _describe_ends, 0.4, is_extreme=True)
STEPS = Kind("steps", "The {detail} of {column}", _read_steps, _describe_steps, 0.15, is_step=True)
TIMES = Kind(
    "freshness", "Hours from the snapshot's time to the {detail} {column}", _read_times, _describe_times, 0.12
)
