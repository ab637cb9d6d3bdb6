"""The two tables as the fit sees them, and the layouts that their samples place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from dredist.detector.folding import FOLDS
from dredist.detector.layout import PARTS, Layout, place_layout
from dredist.detector.wild import without_wild_rows
from dredist.encoding.learn import Selection, learn_encoder
from dredist.engine.folds import FoldRule
from dredist.engine.sampling import Sample
from dredist.solve.tails import Part, Tails
from dredist.tables.table import Table
from dredist.types import Integers, Mask

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Side:
    """The reference or the data."""

    table: Table
    rule: FoldRule
    sample: Sample
    is_free: Mask
    """The sampled rows that place no layout for their own fold."""
    wanted: Integers | None = None
    """If the sample is a skim, whose rows come in clusters, the positions of a uniform one."""

    @cached_property
    def folds(self) -> Integers:
        """Of the sampled rows."""
        return self.rule.of_sample(self.sample.data, self.sample.positions)

    @property
    def is_grouped(self) -> bool:
        """Rows depend on others of their fold, so leaving out one is not enough."""
        return bool(self.rule.columns)

    def free_rows(self, fold: int | None = None) -> pa.Table:
        return self.sample.data.filter(self.is_free if fold is None else self.is_free & (self.folds == fold))

    def placing_rows(self, fold: int) -> pa.Table:
        return self.sample.data.filter(self.folds != fold if self.is_free.all() else ~self.is_free)


def place_layouts(
    method: str, selection: Selection, sides: Sequence[Side], rng: np.random.Generator
) -> list[Layout]:
    """One for each fold, from the other folds' rows; or one for all, from the rows that are not free."""

    is_shared = not sides[0].is_free.all()

    def place(fold: int) -> Layout:
        reference, *data = (side.placing_rows(fold) for side in sides)
        reference = reference if data else without_wild_rows(selection, reference)
        encoder = learn_encoder(selection, reference, data[0] if data else reference[:0])
        return place_layout(
            method,
            encoder,
            encoder.encode(reference),
            encoder.encode(*data) if data else None,
            rng,
            is_shared=is_shared,
        )

    layouts = [place(fold) for fold in range(1 if is_shared else FOLDS)]
    if method == "ulsif":
        return layouts
    own = for_each_fold(layouts)
    tails = learn_tails(
        sides[0], layouts, lambda fold, x: own[fold].measure(x), PARTS, all_resist=len(sides) == 1
    )
    return [replace(layout, tails=each) for layout, each in zip(layouts, tails, strict=True)]


def for_each_fold(items: Sequence[Item]) -> list[Item]:
    """From one for each layout."""
    return [items[fold % len(items)] for fold in range(FOLDS)]


def learn_tails(
    reference: Side,
    layouts: Sequence[Layout],
    measure: Callable[[int, np.ndarray], np.ndarray],
    parts: Sequence[Part],
    *,
    all_resist: bool = False,
) -> list[Tails]:
    """For each layout, from the free rows that it will not score. ``measure`` gets a fold and its encoded rows."""
    measured = [
        measure(fold, layout.encoder.encode(reference.free_rows(fold)))
        for fold, layout in enumerate(for_each_fold(layouts))
    ]

    def without(fold: int) -> np.ndarray:
        others = np.hstack(measured[:fold] + measured[fold + 1 :])
        # A tiny reference may have no rows outside this fold.
        return others if len(layouts) > 1 and others.shape[1] >= 2 else np.hstack(measured)

    return [Tails.learn(without(fold), parts, all_resist=all_resist) for fold in range(len(layouts))]
