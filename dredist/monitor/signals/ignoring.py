"""Ignore rules, which the monitor applies without the rows: to the filter that selects a finding's."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa

from dredist.errors import InputError
from dredist.monitor.signals.window import Window
from dredist.tables.conditions import Combination, Comparison, Condition
from dredist.tables.where import parse_where


def is_ignored(where: str, rules: Mapping[str, str | None], window: Window) -> bool:
    """Every row that passes ``where`` passes a rule that held on the snapshot's day."""
    if not (where and rules):
        return False
    time, columns = window.times[-1], [*window.plan.positions, *window.plan.segment_places]
    day = (date.today() if np.isnan(time) else datetime.fromtimestamp(time, UTC).date()).isoformat()
    for rule, until in rules.items():
        # A filter on a column that is not counted says nothing about the rest.
        with suppress(InputError):
            if day <= (until or day) and _implies(
                *(parse_where(each, columns, "") for each in (where, rule))
            ):
                return True
    return False


def _implies(given: Condition, rule: Condition) -> bool:
    if isinstance(rule, Combination) and rule.word == "and":
        return all(_implies(given, term) for term in rule.terms)
    if isinstance(given, Combination) and given.word != "not":
        return (any if given.word == "and" else all)(_implies(term, rule) for term in given.terms)
    if (
        isinstance(rule, Combination)
        and rule.word == "or"
        and any(_implies(given, term) for term in rule.terms)
    ):
        return True
    if isinstance(given, Comparison) and given.symbol == "=" and set(rule.columns) == {given.column}:
        return bool(rule.mask(pa.record_batch({given.column: pa.array(given.values)})).all())
    return given == rule
