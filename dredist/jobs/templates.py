"""A log's templates with their counts and typical values, and how two logs' templates differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dredist.engine.inputs import open_table, open_tables
from dredist.engine.passes import reduce_blocks
from dredist.errors import InputError
from dredist.findings.counts import Bound, Counts
from dredist.findings.noise import split_evidence, usual_ratio
from dredist.findings.select import FALSE_ALARMS, needed
from dredist.jobs.result import Result, input_summary
from dredist.tables.names import find_name, listing, require_name
from dredist.tables.source import Source
from dredist.tables.table import Block, Table
from dredist.tables.templates.forms import FORM_COLUMN, MAX_FORMS, FormCounts, masked
from dredist.tables.templates.frozen import BOUND_MET, Templates
from dredist.tables.values import as_text
from dredist.tables.where import quote_name, quote_text

_TYPICAL_COLUMNS = ("ip", "user")
_KEYS = ["column", "template", "value"]
_BOUND = Bound(_KEYS[:1], _KEYS[1:], "count", 50_000)
_LEAST_CHANGE = 2.0
_TYPICAL_SHARE = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class TemplatesResult(Result):
    kind = "template_counts"

    tables: dict[str, Table]
    templates: pd.DataFrame
    """``template``, ``count``, ``typical`` and ``where``.

    With two logs, also ``before``, ``expected`` and ``change``.
    """
    is_cut: bool
    top: int = 50
    """How many a terminal shows."""

    def summary(self) -> dict[str, Any]:
        summary = input_summary(self.tables)
        notes = list(dict.fromkeys([*summary["notes"], *[BOUND_MET] * self.is_cut]))
        return {**summary, "notes": notes, "templates": self.templates}


@dataclass(frozen=True)
class _Counting:
    column: str
    templates: Templates | None
    """For a column of messages. A raw log's blocks give their templates themselves."""
    typical: Sequence[str]


def count_templates(
    first: Source, second: Source | None = None, column: str | None = None
) -> TemplatesResult:
    """``column`` holds the messages of a table that is no raw log."""
    tables = (
        {"log": open_table(first)}
        if second is None
        else dict(zip(("reference", "log"), open_tables(reference=first, log=second), strict=True))
    )
    logs = list(tables.values())
    templates = None
    if column is not None or any(log.templates is None for log in logs):
        column = _message_column(logs, column)
        forms = [reduce_blocks(log, _count_forms, column, label="Learning templates") for log in logs]
        templates = Templates.learn(sum(forms[1:], forms[0]))
    wanted = [*(name for name, _ in first.text.fields), *_TYPICAL_COLUMNS]
    typical = list(dict.fromkeys(filter(None, (find_name(name, logs[-1].columns) for name in wanted))))
    counting = _Counting(column or FORM_COLUMN, templates, typical)
    tallies = [reduce_blocks(log, _tally, counting, label="Counting templates") for log in logs]
    frame = _counted(tallies[0]).reset_index() if second is None else _compared(*map(_counted, tallies))
    frame["typical"] = _typical_values(frame, tallies)
    word = "fits" if templates else "="
    frame["where"] = [
        f"{quote_name(counting.column)} {word} {quote_text(text)}" for text in frame["template"]
    ]
    is_cut = any(tally.lost for tally in tallies) or bool(templates and templates.is_cut)
    return TemplatesResult(tables, frame, is_cut)


def _message_column(logs: Sequence[Table], column: str | None) -> str:
    column = column or next(
        (name for name in ("message", "msg", "log") if find_name(name, logs[0].columns)), None
    )
    if column is None:
        raise InputError(
            f"{logs[0].name} has no column of messages; it has {listing(logs[0].columns, 8)}. "
            "Name one with --column, or read its lines as they are with --format log."
        )
    return [require_name(column, log.columns, log.name, "--column") for log in logs][-1]


def _count_forms(block: Block, column: str) -> FormCounts:
    forms = (FormCounts.of(masked(as_text(batch.data.column(0)))) for batch in block.batches([column]))
    return sum(forms, FormCounts.none())


def _tally(block: Block, counting: _Counting) -> Counts:
    """By template, and by template and each typical column's value. A template's own count has no column."""
    nothing = pa.nulls(0, pa.string())
    total = _values(nothing, {"": nothing})
    for batch in block.batches(list(dict.fromkeys([counting.column, *counting.typical]))):
        texts = as_text(batch.data.column(0))
        texts = as_text(counting.templates.of_messages(texts)) if counting.templates else texts
        typical = {name: as_text(batch.data.column(name)) for name in counting.typical}
        total += _values(texts, {"": pa.repeat("", len(texts)), **typical})
    return total


def _values(templates: pa.Array, columns: dict[str, pa.Array]) -> Counts:
    ones = np.ones(len(templates), np.int64)
    tables = [
        pa.table([pa.repeat(name, len(own)), templates, own, ones], [*_KEYS, "count"]).drop_null()
        for name, own in columns.items()
    ]
    return Counts.of(tables, _KEYS, _BOUND)


def _counted(tally: Counts) -> pd.Series:
    own = (
        tally.table.to_pandas()
        .query("column == ''")
        .sort_values(["count", "template"], ascending=[False, True])
    )
    return own.set_index("template")["count"]


def _compared(before: pd.Series, after: pd.Series) -> pd.DataFrame:
    """Gravest change first. Counts are expected to scale as the typical template's does."""
    frame = (
        pd.DataFrame({"before": before, "count": after})
        .fillna(0)
        .astype(np.int64)
        .rename_axis("template")
        .reset_index()
    )
    old, new = frame["before"].to_numpy(), frame["count"].to_numpy()
    scale = usual_ratio(old, new)
    deviance = split_evidence(new, old, scale / (1 + scale))
    is_large = np.maximum(new, scale * old) >= _LEAST_CHANGE * np.minimum(new, scale * old)
    is_real = is_large & (deviance >= needed(FALSE_ALARMS, 1 / max(len(frame), 1)))
    frame["expected"] = (scale * old).round(1)
    changes = [old == 0, new == 0, is_real & (new > scale * old), is_real]
    frame["change"] = np.select(changes, ["new", "gone", "more", "fewer"], "")
    return frame.iloc[np.lexsort([-deviance, frame["change"] == ""])].reset_index(drop=True)[:MAX_FORMS]


def _typical_values(frame: pd.DataFrame, tallies: Sequence[Counts]) -> list[dict[str, dict[str, Any]]]:
    """For each template and column, the commonest value if it is common. A vanished one's come from the reference."""
    commonest: dict[str, dict[str, dict[str, Any]]] = {}
    for tally in tallies:
        totals = _counted(tally).to_dict()
        commonest |= {template: {} for template in totals}
        top = (
            tally.table.to_pandas().query("column != ''").sort_values("count", ascending=False, kind="stable")
        )
        top = top.drop_duplicates(["template", "column"])
        for template, column, value, count in top[["template", "column", "value", "count"]].to_numpy():
            if template in totals and count >= _TYPICAL_SHARE * totals[template]:
                commonest[template][column] = {"value": value, "count": int(count)}
    return [commonest[template] for template in frame["template"]]
