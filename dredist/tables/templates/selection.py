"""Filters that choose lines by a template, whatever other templates the log has."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from dredist.tables.conditions import Combination, Comparison, Condition
from dredist.tables.strings import as_mask
from dredist.tables.templates.forms import FORM_COLUMN, masked
from dredist.tables.templates.frozen import Templates
from dredist.tables.values import as_text
from dredist.types import Mask


@dataclass(frozen=True)
class Fits:
    """A column of messages against any of some templates."""

    column: str
    templates: tuple[str, ...]
    is_masked: bool = False
    """The column holds forms already."""

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def mask(self, data: pa.RecordBatch) -> Mask:
        text = as_text(data.column(self.column))
        return as_mask(self._patterns.fit_forms(text if self.is_masked else masked(text)))

    @cached_property
    def _patterns(self) -> Templates:
        return Templates(self.templates)


def by_pattern(condition: Condition) -> Condition:
    """The condition for a raw log's forms: ``template = '…'`` passes those that fit that template."""
    if isinstance(condition, Combination):
        return replace(condition, terms=tuple(map(by_pattern, condition.terms)))
    if isinstance(condition, Comparison) and (condition.column, condition.symbol) == (FORM_COLUMN, "="):
        return Fits(FORM_COLUMN, tuple(str(value) for value in condition.values if value is not None), True)
    return condition
