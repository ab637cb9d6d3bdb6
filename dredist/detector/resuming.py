"""A whole fit as stored models, so that an unfinished run can go on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dredist.detector.fit import Fit
from dredist.detector.folding import FOLDS
from dredist.detector.model import from_stored
from dredist.engine.folds import FoldRule
from dredist.store.stored import Stored


def fit_to_stored(fit: Fit) -> list[Stored]:
    """The model, then each fold's scorer as a model, with a note of the first fold that has its layout."""
    layouts = [id(scorer.layout) for scorer in fit.scoring.scorers]
    rule, model = fit.scoring.rule, fit.model.to_stored()
    # The data's folds never go by time.
    own = {"is_shift": fit.is_shift, "copies": list(rule.copies), "common": [int(key) for key in rule.common]}
    items = [replace(model, meta={**model.meta, **own})]
    for scorer in fit.scoring.scorers:
        item = replace(fit.model, scoring=replace(fit.scoring, scorers=[scorer])).to_stored()
        items.append(replace(item, meta={**item.meta, "layout_of": layouts.index(id(scorer.layout))}))
    return items


def fit_from_stored(items: Sequence[Stored]) -> Fit:
    model, *folds = map(from_stored, items)
    own = [fold.scoring.scorers[0] for fold in folds]
    # Folds that share one layout object are encoded together, which is faster.
    scorers = [
        replace(scorer, measures=replace(scorer.measures, layout=own[item.meta["layout_of"]].layout))
        for scorer, item in zip(own, items[1:], strict=True)
    ]
    meta = items[0].meta
    rule = FoldRule(FOLDS, meta.get("copies", ()), meta.get("common", ()))
    return Fit(model, replace(folds[0].scoring, scorers=scorers, rule=rule), meta.get("is_shift", False))
