"""The metrics, and how each reads a row's label and prediction."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import entr

from dredist.errors import InputError
from dredist.solve import performance
from dredist.solve.bins import bin_codes, choose_edges, even_quantiles
from dredist.tables.names import listing
from dredist.tables.values import as_numbers, as_text, decoded, is_missing
from dredist.types import Floats, Integers

_SCORE_BINS = 400
# As in scikit-learn, so that a confident mistake has a finite loss.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)

Rows: TypeAlias = pa.RecordBatch | pa.Table


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    formula: performance.Formula
    is_error: bool
    """An error is 0 at best, and unbounded. The other metrics go from 0 to 1, at best."""

    def shortfall(self, value: float) -> float:
        """How far a value is from the best possible."""
        return value if self.is_error else 1 - value


METRICS = {
    metric.name: metric
    for metric in (
        Metric("mae", "MAE", performance.mean_outcome, True),
        Metric("rmse", "RMSE", performance.root_mean_outcome, True),
        Metric("accuracy", "accuracy", performance.mean_outcome, False),
        Metric("f1", "F1", performance.f1, False),
        Metric("log_loss", "log loss", performance.mean_outcome, True),
        Metric("auc", "AUC", performance.auc, False),
    )
}


def find_metric(name: str) -> Metric:
    key = str(name).lower().replace("-", "_").replace(" ", "_")
    key = {"logloss": "log_loss", "roc_auc": "auc"}.get(key, key)
    if key not in METRICS:
        raise InputError(f"`metric` cannot be {name!r}. Choose one of: {', '.join(METRICS)}.")
    return METRICS[key]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each row's outcome and group, as ``solve.performance`` defines them."""

    metric: Metric
    label: str
    prediction: str
    classes: tuple[str, ...] = ()
    """Empty for a regression. Of two, the positive one is last."""
    is_score: bool = False
    """Whether the prediction is the positive class's probability, or for AUC any score, and not a class."""
    edges: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def group_count(self) -> int:
        return {"f1": 2, "auc": len(self.edges) + 1}.get(self.metric.name, 1)

    def groups(self, data: Rows) -> Integers:
        if self.metric.name == "auc":
            return bin_codes(self._scores(data), self.edges)
        return (
            (self._scores(data) > 0.5).astype(np.intp)
            if self.metric.name == "f1"
            else np.zeros(len(data), np.intp)
        )

    def __call__(self, data: Rows) -> Floats:
        """The rows must all have a label."""
        name = self.metric.name
        if not self.classes:
            errors = np.abs(_numbers(data, self.label) - _numbers(data, self.prediction))
            return errors**2 if name == "rmse" else errors
        labels = spelled_classes(data[self.label])
        if name == "accuracy" and not self.is_score:
            return (
                pc.equal(labels, spelled_classes(data[self.prediction]))
                .to_numpy(zero_copy_only=False)
                .astype(float)
            )
        positive, scores = _is(labels, self.classes[-1]), self._scores(data)
        if name == "log_loss":
            return -np.log(np.where(positive, scores, 1 - scores).clip(_LEAST_PROBABILITY))
        return (positive == (scores > 0.5) if name == "accuracy" else positive).astype(float)

    def is_reversed(self, data: Rows) -> bool:
        """Whether the scores are lower for the positive class, as if they were the other one's."""
        if not self.is_score:
            return False
        positive, scores = _is(spelled_classes(data[self.label]), self.classes[-1]), self._scores(data)
        return bool(0 < positive.mean() < 1 and scores[positive].mean() < scores[~positive].mean())

    def own_expectation(self, data: Rows) -> Floats:
        """The outcome that the judged model itself expects, if it gives probabilities; else zeros."""
        if not self.is_score or np.any((self.edges < 0) | (self.edges > 1)):
            return np.zeros(len(data))
        p = self._scores(data).clip(0, 1)
        return {"accuracy": np.maximum(p, 1 - p), "log_loss": entr(p) + entr(1 - p)}.get(self.metric.name, p)

    def _scores(self, data: Rows) -> Floats:
        if not self.is_score:
            return _is(spelled_classes(data[self.prediction]), self.classes[-1]).astype(float)
        scores = _numbers(data, self.prediction)
        if self.metric.name != "auc" and len(wrong := scores[(scores < 0) | (scores > 1)]):
            raise InputError(
                f"Column {self.prediction!r} holds {wrong[0]:g}, which is neither one of the classes "
                f"({listing(self.classes)}) nor a probability. Give a class, or the positive one's probability."
            )
        return scores


def learn_outcomes(
    metric: Metric, label: str, prediction: str, classes: list[str], positive: object, predictions: pa.Array
) -> Outcomes:
    """``classes`` are the reference's, sorted, and ``predictions`` is a sample from both tables."""
    outcomes = Outcomes(metric, label, prediction)
    if not classes:
        return outcomes
    classes = spelled_classes(pa.array(classes)).to_pylist()
    is_class = pc.is_in(spelled_classes(predictions), pa.array(classes)).to_numpy(zero_copy_only=False)
    numbers, words = as_numbers(predictions)
    is_binary = len(classes) == 2
    is_score = words is None and not is_class.all() and (is_binary or is_class.mean() < 0.5)
    if not is_binary and (is_score or metric.name != "accuracy"):
        raise InputError(
            f"Column {label!r} has {len(classes)} classes. With more than two, only accuracy can be estimated, and "
            f"{prediction!r} must hold the predicted class."
        )
    if not is_score and is_class.mean() < 0.5:
        raise InputError(
            f"Column {prediction!r} holds {as_text(predictions)[int(is_class.argmin())].as_py()[:40]!r}, but the "
            f"classes in {label!r} are {listing(classes)}. Spell them alike."
        )
    if metric.name == "log_loss" and not is_score:
        raise InputError(
            f"Log loss needs probabilities, and {prediction!r} holds classes. Name the column of probabilities."
        )
    if positive is not None:
        (wanted,) = spelled_classes(pa.array([positive])).to_pylist()
        if wanted not in classes:
            raise InputError(
                f"`positive` is {positive!r}, but the classes in {label!r} are {listing(classes)}."
            )
        classes.sort(key=lambda name: name == wanted)
    edges = choose_edges(numbers, even_quantiles(_SCORE_BINS)) if is_score else np.array([0.5])
    return replace(outcomes, classes=tuple(classes), is_score=is_score, edges=edges)


def spelled_classes(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """As text in which 1, 1.0 and true are one class."""
    text = as_text(decoded(array))
    lower = pc.utf8_lower(text)
    return pc.if_else(pc.equal(lower, "true"), "1", pc.if_else(pc.equal(lower, "false"), "0", text))


def _is(classes: pa.Array, name: str) -> np.ndarray:
    return pc.equal(classes, name).to_numpy(zero_copy_only=False)


def _numbers(data: Rows, column: str) -> Floats:
    array = decoded(data[column])
    values = as_numbers(array)[0].astype(np.float64)
    if len(wrong := np.flatnonzero(~np.isfinite(values) & ~is_missing(array))):
        raise InputError(
            f"Column {column!r} holds {as_text(array)[int(wrong[0])].as_py()[:40]!r}, which is not a finite number. "
            "Filter such rows out or, for classes, choose a metric such as accuracy."
        )
    return values
