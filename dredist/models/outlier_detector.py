"""The default detector as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from numbers import Real

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dredist.detector import model as outliers
from dredist.detector.fit import SAMPLE_ROWS, fit_detector
from dredist.detector.model import OutlierModel
from dredist.detector.scoring import OUTPUTS, Scoring
from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.per_row import Outputs, RowMap, map_rows, map_to_values
from dredist.engine.sampling import random_generator, sample_rows
from dredist.errors import InputError
from dredist.fitting.supervised import as_matrix, note_features, open_fitted
from dredist.solve.discovery import benjamini_hochberg, histogram
from dredist.store.estimators import NOT_SAVED, require_saved, saved_parameters
from dredist.store.stored import Stored, write_stored
from dredist.tables.table import Run, Table
from dredist.types import Location, PerRow, Seed, TableLike

_SHARE_WITHOUT_REFERENCE = 0.01
# A score is a sum of negative log tail probabilities, so few ordinary rows reach this one.
_NEARLY_ALL, _FAR_OUT = 0.9, 5.0


class OutlierDetector(OutlierMixin, BaseEstimator):
    """The detector of ``dredist.outliers``, as a scikit-learn estimator. ``fit`` takes the data to examine.

    Parameters
    ----------
    reference
        Ordinary rows. With None the data is judged against itself: then only rows that lie apart are found,
        not groups that are too frequent, and no false-discovery rate holds. It is not saved, so give it again
        before refitting a loaded detector.
    fdr
        With a reference, ``predict`` flags from the score that this false-discovery rate gave in ``fit``, and
        also extreme rows, however few they are.
    contamination
        Flag this share of the fitted data instead. Without a reference it is 0.01 unless given.
    random_state
        Seeds the sample, the centres and the cuts.

    Attributes
    ----------
    model_
        The frozen model, as in the result of ``dredist.outliers``. Its ``score`` gives p-values.
    offset_
        ``decision_function`` is ``score_samples`` less this.

    Examples
    --------
    >>> import numpy as np, dredist
    >>> reference, data = np.random.default_rng(0).normal(size=(2, 300, 2))
    >>> data[0] = 30
    >>> detector = dredist.OutlierDetector(reference=reference).fit(data)
    >>> detector.predict(data[:3]).tolist()
    [-1, 1, 1]
    """

    model_: OutlierModel
    offset_: float
    n_features_in_: object
    feature_names_in_: np.ndarray

    def __init__(
        self,
        *,
        reference: TableLike | None = None,
        fdr: float = 0.05,
        contamination: float | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.reference = reference
        self.fdr = fdr
        self.contamination = contamination
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: TableLike, y: object = None) -> OutlierDetector:
        """Fit the score to the data ``X`` and the reference, and choose the threshold. ``y`` is ignored."""
        if not (isinstance(self.fdr, Real) and 0 < float(self.fdr) < 1):
            raise InputError(f"`fdr` must lie between 0 and 1; got {self.fdr!r}.")
        share = self.contamination
        if share is not None and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise InputError(f"`contamination` must be above 0 and at most 0.5; got {self.contamination!r}.")
        X = as_matrix(X)
        require_saved(self.reference, "reference")
        reference, data = (
            (None, open_table(X)) if self.reference is None else open_tables(reference=self.reference, data=X)
        )
        fit = fit_detector(reference, data, "combined", random_state=self.random_state)
        self.model_ = fit.model
        note_features(self, data, data.columns)
        if self.reference is None or self.contamination is not None:
            self.offset_ = -self._score_at_share(data, self.contamination or _SHARE_WITHOUT_REFERENCE)
        else:
            self.offset_ = -_threshold(data, fit.scoring, self.fdr)
        if self.reference is not None and self._score_at_share(data, _NEARLY_ALL) > _FAR_OUT:
            warnings.warn(
                "Nearly every row of X is an outlier. Check that the reference was prepared as X was: the earlier "
                "steps of a Pipeline do not transform it.",
                stacklevel=2,
            )
        return self

    @property
    def encoder_(self) -> Encoder:
        """How the columns become numbers."""
        return self.model_.encoder

    def _score_at_share(self, data: Table, share: float) -> float:
        scoring = self.model_.scoring
        sample = sample_rows(data, scoring.columns, SAMPLE_ROWS, random_generator(self.random_state))
        return float(np.quantile(scoring(sample.data, 0)["score"].astype(np.float64), 1 - share))

    def score_samples(self, X: TableLike) -> PerRow:
        """Minus the outlier score: as everywhere in scikit-learn, lower is stranger."""
        table, scoring = open_fitted(self, X), self.model_.scoring
        values = map_to_values(table, partial(_negated_score, scoring), scoring.columns, "score")
        return np.asarray(values) if table.in_memory else values

    def decision_function(self, X: TableLike) -> PerRow:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: TableLike) -> PerRow:
        """-1 for an outlier, 1 for an ordinary row."""
        return 1 - 2 * (self.decision_function(X) < 0)

    def save(self, path: Location) -> None:
        """Write the fitted detector, but not its reference, as Zarr. ``dredist.load`` opens it."""
        check_is_fitted(self)
        stored = self.model_.to_stored()
        own = {
            "parameters": saved_parameters(self.get_params() | {"reference": None}),
            "offset": self.offset_,
            "n_features_in": self.n_features_in_,
            "feature_names_in": list(getattr(self, "feature_names_in_", ())),
        }
        write_stored(replace(stored, kind="outlier_detector", meta={**stored.meta, **own}), path)


def _negated_score(scoring: Scoring, data: pa.RecordBatch) -> np.ndarray:
    return -scoring(data, 0)["score"]


def _score_histogram(outputs: Outputs, _: Run) -> np.ndarray:
    return histogram(outputs["score"])


def _threshold(data: Table, scoring: Scoring, fdr: float) -> float:
    """Just below the least score that is flagged or extreme."""
    _, counts = map_rows(data, RowMap(scoring, scoring.columns, OUTPUTS, tally=_score_histogram))
    threshold, _ = benjamini_hochberg(counts, scoring.p_by_bin, fdr)
    return float(np.nextafter(min(threshold, scoring.extreme_threshold(data.rows)), 0))


def from_stored(stored: Stored) -> OutlierDetector:
    detector = OutlierDetector(**stored.meta["parameters"])
    detector.model_ = outliers.from_stored(stored)
    # Format 1 does not say whether there was a reference. Without one, no value was in excess.
    if stored.meta.get("has_reference", stored["excess"].any()):
        detector.reference = NOT_SAVED
    detector.offset_, detector.n_features_in_ = stored.meta["offset"], stored.meta["n_features_in"]
    if names := stored.meta["feature_names_in"]:
        detector.feature_names_in_ = np.array(names, dtype=object)
    return detector
