"""The signals of a snapshot as a whole: rules, schema, repeated loads, duplicates and volume."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import ArrayLike

from dredist.findings.slices import OneOf
from dredist.findings.wording import share_in_words
from dredist.monitor.signals.bands import median
from dredist.monitor.signals.kind import LOG, SWITCH, Departure, Description, Kind, Series, Severity
from dredist.monitor.signals.phrases import expected_range, rows_in_words
from dredist.monitor.signals.window import TABLE, Window
from dredist.types import Floats


def _whole(lines: Sequence[ArrayLike] | Floats) -> Floats:
    return np.array(lines, float).reshape(len(lines), 1, -1)


def _read_rules(window: Window) -> Series:
    rules = list(window.now.breaches)
    counts = [[each.breaches.get(rule, np.nan) for rule in rules] for each in window.tallies]
    return Series([(rule, "") for rule in rules], _whole(counts), 0.0)


def _describe_rule(found: Departure, window: Window) -> Description:
    rows, rule = found.first.value, found.column
    count = "1 row fails" if rows == 1 else f"{rows:,.0f} rows fail"
    return Description(
        Severity.TABLE, f"{count} the rule {rule}", rows, 0, f"not ({rule})", [OneOf("", (rule,))]
    )


def _read_schema(window: Window) -> Series:
    held = [each.types for each in window.tallies]
    names = sorted({pair for types in held for pair in types.items() if pair[1] != "nothing"})
    # A column with no values has no type, and may be of any.
    lines = [
        [
            np.nan if not types or types.get(name) == "nothing" else types.get(name) == word
            for name, word in names
        ]
        for types in held
    ]
    # An added column has a history only from when it came.
    has_come = np.cumsum([[name in types for name, _ in names] for types in held], axis=0) > 0
    return Series(names, _whole(np.where(has_come, lines, np.nan)), 0.0)


def _describe_schema(found: Departure, window: Window) -> Description | None:
    name, types = found.column, window.now.types
    if name not in types and (successor := _other_name(window, name, types)):
        text = f"the column {name} is now called {successor}"
        return Description(Severity.TABLE, text, window.now.rows, 0, renamed_to=successor)
    if name not in types:
        return _came_or_went(name, "is gone", "vanished", window)
    normal = np.flatnonzero(~window.broken([name], of_schema=True)[:, 0])[::-1]
    before = (window.tallies[k].types.get(name, "nothing") for k in normal if k >= window.since(name))
    if word := next((each for each in before if each not in (types[name], "nothing")), None):
        return Description(
            Severity.TABLE, f"the column {name} holds {types[name]}, and held {word}", window.now.rows, 0
        )
    return _came_or_went(name, "is back", "new", window)


def _other_name(window: Window, name: str, among: Container[str]) -> str | None:
    """What the same column was called before or after a renaming."""
    return next((other for other in window.plan.names_of(name)[1:] if other in among), None)


def _came_or_went(name: str, what: str, kind: str, window: Window) -> Description:
    terms = [OneOf(name, (None,), negated=True)]
    return Description(
        Severity.TABLE, f"the column {name} {what}", window.now.rows, 0, terms=terms, kind=kind
    )


def _read_additions(window: Window) -> Series:
    """Nothing that reads the table breaks on a further column, so that is told once."""
    held = [each.types for each in window.tallies]
    names = [name for name in held[-1] if not any(name in types for types in held[:-1])]
    lines = [[name in types if types else np.nan for name in names] for types in held]
    return Series([(name, "") for name in names], np.array(lines, float)[:, None], 0.0)


def _describe_addition(found: Departure, window: Window) -> Description | None:
    is_renamed = _other_name(window, found.column, window.plan.positions)
    return None if is_renamed else _came_or_went(found.column, "is new", "new", window)


def _read_repeats(window: Window) -> Series:
    """Whether a column, or every column, has the very values that it had in the snapshot before."""
    prints, columns = window.stacked("fingerprints"), window.plan.columns
    same = np.vstack([np.full(len(columns), np.nan), prints[1:] == prints[:-1]])
    same[~(window.sizes[:, 0] >= 20)] = np.nan
    varied = window.stacked("ends")[:, :, 0] < window.stacked("ends")[:, :, 1]
    own = [k for k, column in enumerate(columns) if column.continuous and column.view == "value"]
    content = [k for k, column in enumerate(columns) if column.view not in ("time", "presence")]
    # A few categories may have the same counts twice by chance.
    telling = varied[:, content].any(axis=1) & (
        (window.stacked("counts")[:, 0, content] > 0).sum(axis=(1, 2)) > 12
    )
    lines = np.column_stack([same[:, content].prod(axis=1) * telling, (same * varied)[:, own]])
    return Series([(TABLE, ""), *((columns[k].name, "") for k in own)], _whole(lines), 0.0)


def _describe_repeats(found: Departure, window: Window) -> Description:
    what = (
        f"{found.column} has the same values as in" if found.column else "the rows are the same as those of"
    )
    return Description(Severity.TABLE, f"{what} {window.snapshots[-2].name}", window.now.rows, 0)


def _read_copies(window: Window, keys: slice) -> Series:
    names = [(TABLE, ""), *((key[0], ", ".join(key)) for key in window.plan.keys)][keys]
    repeated = [[np.count_nonzero(key.copies > 1) for key in each.copies[keys]] for each in window.tallies]
    sampled = [[len(key.copies) for key in each.copies[keys]] for each in window.tallies]
    return Series.of_shares(names, _whole(repeated), _whole(sampled))


def _describe_copies(found: Departure, window: Window) -> Description:
    key = found.first.detail
    index = 1 + [", ".join(each) for each in window.plan.keys].index(key) if key else 0
    counts = [each.copies[index].copies for each in window.tallies]
    shares = np.array([1 - len(each) / each.sum() if len(each) else np.nan for each in counts])
    usual = float(np.nan_to_num(median(shares[window.normal(found.column), None])[0]))
    what = f"repeat another row's {key}" if key else "are duplicates"
    text = f"{share_in_words(shares[-1])} of rows {what}, usually {share_in_words(usual)}"
    # Where rows repeat by nature, they repeat more whenever there are more of them or they vary less.
    severity = Severity.TABLE if found.first.usual < 0.05 or found.first.value > 0.98 else Severity.DRIFT
    return Description(severity, text, shares[-1] * window.now.rows, usual * window.now.rows)


def _read_rows(window: Window) -> Series:
    rows = _whole(window.stacked("rows"))
    level = rows[np.append(window.normal(TABLE), -1)[-28:]]
    return Series([(TABLE, "")], rows, float(np.median(level) + 1) ** -0.5, LOG)


def _describe_rows(found: Departure, window: Window) -> Description:
    rows, first = window.now.rows, found.first
    return Description(
        Severity.VOLUME,
        f"{rows_in_words(rows) if rows else 'no rows'}, {expected_range(first)}",
        rows,
        first.usual,
    )


RULES = Kind("rule", "Rows that fail {column}", _read_rules, _describe_rule, 0, must_be_zero=True)
SCHEMA = Kind("schema", "Whether {column} holds {detail}", _read_schema, _describe_schema, SWITCH)
ADDITIONS = Kind("schema", "Whether {column} is there", _read_additions, _describe_addition, SWITCH)
REPEATS = Kind(
    "repeats", "Whether {column} repeats the snapshot before", _read_repeats, _describe_repeats, SWITCH, True
)
DUPLICATES = Kind(
    "duplicates", "Share of distinct rows that occur more than once",
    lambda window: _read_copies(window, slice(1)), _describe_copies, 0.01, True, is_sampled=True,
)  # fmt: skip
KEYS = Kind(
    "keys", "Share of the values of {detail} that occur more than once",
    lambda window: _read_copies(window, slice(1, None)), _describe_copies, 0.01, True, is_sampled=True,
)  # fmt: skip
ROWS = Kind("rows", "Rows", _read_rows, _describe_rows, 0.04, has_long_tails=False)
