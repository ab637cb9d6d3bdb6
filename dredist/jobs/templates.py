"""A log's templates with their counts and typical values, and how two logs' templates differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtr, xlogy

from dredist.engine.inputs import open_table, open_tables
from dredist.engine.passes import reduce_blocks
from dredist.errors import InputError
from dredist.jobs.result import Result, input_summary
from dredist.tables.names import find_name, listing, require_name
from dredist.tables.source import Source
from dredist.tables.table import Block, Table
from dredist.tables.templates.forms import FORM_COLUMN, MAX_FORMS, FormCounts, masked
from dredist.tables.templates.frozen import BOUND_MET, Templates
from dredist.tables.values import as_text
from dredist.tables.where import quote_name, quote_text
from dredist.types import Floats

_TYPICAL_COLUMNS = ("ip", "user")
_MOST_VALUES = 50_000
_LEAST_CHANGE, _CHANCE = 2.0, 0.001
_TYPICAL_SHARE = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class TemplateCounts(Result):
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


@dataclass(frozen=True, eq=False)
class _Tally:
    templates: FormCounts
    values: pa.Table
    """The commonest combinations of ``template``, ``column`` and ``value``, with their ``count``."""

    def __add__(self, other: _Tally) -> _Tally:
        return _Tally(
            self.templates + other.templates, _summed(pa.concat_tables([self.values, other.values]))
        )


def count_templates(first: Source, second: Source | None = None, column: str | None = None) -> TemplateCounts:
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
    frame = _listed(tallies[0]) if second is None else _compared(*tallies)
    frame["typical"] = _typical_values(frame, tallies)
    word = "fits" if templates else "="
    frame["where"] = [
        f"{quote_name(counting.column)} {word} {quote_text(text)}" for text in frame["template"]
    ]
    is_cut = any(tally.templates.is_cut for tally in tallies) or bool(templates and templates.is_cut)
    return TemplateCounts(tables, frame, is_cut)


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


def _tally(block: Block, counting: _Counting) -> _Tally:
    nothing = pa.nulls(0, pa.string())
    total = _Tally(FormCounts.none(), _values(nothing, "", nothing))
    for batch in block.batches(list(dict.fromkeys([counting.column, *counting.typical]))):
        texts = as_text(batch.data.column(0))
        texts = as_text(counting.templates.of_messages(texts)) if counting.templates else texts
        values = [_values(texts, name, as_text(batch.data.column(name))) for name in counting.typical]
        total += _Tally(FormCounts.of(texts), pa.concat_tables([total.values[:0], *values]))
    return total


def _values(templates: pa.Array, column: str, values: pa.Array) -> pa.Table:
    rows = {"template": templates, "column": pa.repeat(column, len(values)), "value": values}
    return _summed(pa.table(rows | {"count": np.ones(len(values), np.int64)}).drop_null())


def _summed(values: pa.Table) -> pa.Table:
    keys = ["template", "column", "value"]
    sums = values.group_by(keys, use_threads=False).aggregate([("count", "sum")])
    return sums.rename_columns({"count_sum": "count"}).sort_by([("count", "descending")])[:_MOST_VALUES]


def _listed(tally: _Tally) -> pd.DataFrame:
    return pd.DataFrame(list(tally.templates.to_dict().items()), columns=["template", "count"])


def _compared(before: _Tally, after: _Tally) -> pd.DataFrame:
    """Gravest change first. Counts are expected to scale as the typical template's does."""
    counts = {"before": before.templates.to_dict(), "count": after.templates.to_dict()}
    frame = pd.DataFrame(counts).fillna(0).astype(np.int64).rename_axis("template").reset_index()
    old, new = frame["before"].to_numpy(), frame["count"].to_numpy()
    scale = _usual_ratio(old, new)
    share, both = scale / (1 + scale), old + new
    chance = np.minimum(bdtr(new, both, share), bdtr(old, both, 1 - share))
    is_real = chance * len(frame) < _CHANCE
    conditions = [
        old == 0,
        new == 0,
        is_real & (new >= _LEAST_CHANGE * scale * old),
        is_real & (_LEAST_CHANGE * new <= scale * old),
    ]
    frame["expected"] = (scale * old).round(1)
    frame["change"] = np.select(conditions, ["new", "gone", "more", "fewer"], "")
    deviance = xlogy(new, new / (both * share)) + xlogy(old, old / (both * (1 - share)))
    return frame.iloc[np.lexsort([-deviance, frame["change"] == ""])].reset_index(drop=True)[:MAX_FORMS]


def _usual_ratio(old: Floats, new: Floats) -> float:
    """A weighted median, so that one surge does not make every other template seem to shrink."""
    shared = (old > 0) & (new > 0)
    if shared.sum() < 3:
        return float(max(new.sum(), 1) / max(old.sum(), 1))
    ratios, weights = new[shared] / old[shared], np.sqrt(np.minimum(old, new)[shared])
    return float(np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf"))


def _typical_values(frame: pd.DataFrame, tallies: Sequence[_Tally]) -> list[dict[str, dict[str, Any]]]:
    """For each template and column, the commonest value if it is common. A vanished one's come from the reference."""
    commonest: dict[str, dict[str, dict[str, Any]]] = {}
    for tally in tallies:
        totals = tally.templates.to_dict()
        commonest |= {template: {} for template in totals}
        top = tally.values.to_pandas().drop_duplicates(["template", "column"])
        for template, column, value, count in top[["template", "column", "value", "count"]].to_numpy():
            if template in totals and count >= _TYPICAL_SHARE * totals[template]:
                commonest[template][column] = {"value": value, "count": int(count)}
    return [commonest[template] for template in frame["template"]]
