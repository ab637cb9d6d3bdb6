"""A whole fit as stored models, so that an unfinished run can go on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from dredist.detector.arrays import scorer_from_stored
from dredist.detector.fit import Fit
from dredist.detector.folding import FOLDS
from dredist.detector.model import from_stored
from dredist.detector.scorer import Scorer
from dredist.engine.folds import FoldRule
from dredist.store.stored import Stored


def fit_to_stored(fit: Fit) -> list[Stored]:
    """The model, then each fold's scorer as a model, with a note of the first fold that has its layout."""
    layouts = [id(scorer.layout) for scorer in fit.scoring.scorers]
    rule, model = fit.scoring.rule, fit.model.to_stored()
    # The data's folds never go by time.
    own = {"is_shift": fit.is_shift, "copies": list(rule.copies), "common": [int(key) for key in rule.common]}
    items = [replace(model, meta={**model.meta, **own, "sampled_from": fit.scoring.sampled_from})]
    for scorer in fit.scoring.scorers:
        item = replace(fit.model, scoring=replace(fit.scoring, scorers=[scorer])).to_stored()
        items.append(replace(item, meta={**item.meta, "layout_of": layouts.index(id(scorer.layout))}))
    return items


def fit_from_stored(items: Sequence[Stored]) -> Fit:
    model, meta = from_stored(items[0]), items[0].meta
    scorers: list[Scorer] = []
    for number, item in enumerate(items[1:]):
        # Folds that share one layout object are encoded together, which is faster.
        first = item.meta["layout_of"]
        scorers.append(scorer_from_stored(item, scorers[first].layout if first < number else None))
    rule = FoldRule(FOLDS, meta["copies"], meta["common"])
    scoring = replace(model.scoring, scorers=scorers, rule=rule, sampled_from=meta["sampled_from"])
    return Fit(model, scoring, meta["is_shift"])
