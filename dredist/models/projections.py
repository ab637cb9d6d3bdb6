"""Linear projections: where two samples differ, what X says about y, and independent components."""

from __future__ import annotations

from functools import partial
from typing import ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from dredist.encoding.encoder import Encoder
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.sampling import random_generator
from dredist.fitting.pair import encode_pair
from dredist.fitting.projection_fit import (
    Projection,
    fit_shift_directions,
    fit_sources,
    fit_sufficient_directions,
    origins_of,
    project,
)
from dredist.fitting.supervised import (
    FEATURE_FIELDS,
    Beside,
    Values,
    as_matrix,
    encode_features,
    features_of,
    note_features,
    open_fitted,
    predictions,
)
from dredist.store.estimators import Saveable
from dredist.store.fields import by_type
from dredist.tables.table import Table
from dredist.types import PerRow, Seed, TableLike


class _Projector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Saveable):
    _kind = "projection"
    _fields: ClassVar = by_type("components_", "mean_") | FEATURE_FIELDS

    def transform(self, X: TableLike) -> PerRow:
        """Project the rows: ``(X - mean_) @ components_.T``.

        Parameters
        ----------
        X : table
            Rows with the columns of the fit.

        Returns
        -------
        ndarray or Dask DataFrame
            A column for each component. It is lazy unless the table is in memory.
        """
        table = open_fitted(self, X)
        function = partial(project, self.encoder_, self.mean_, self.components_)
        outputs = dict.fromkeys(self.get_feature_names_out(), np.float64)
        return predictions(table, function, self.encoder_.names, outputs, always_2d=True)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _adopt(self, table: Table, encoder: Encoder, projection: Projection, *, orthonormal: bool) -> None:
        note_features(self, table, encoder.names)
        self.mean_, components = origins_of(encoder) + projection.mean, projection.matrix.T
        if orthonormal:
            components = np.linalg.qr(components.T)[0].T
        largest = components[np.arange(len(components)), np.abs(components).argmax(axis=1)]
        self.encoder_, self.components_ = encoder, components * np.sign(largest)[:, None]


class ShiftDirections(_Projector):
    """The directions in which two samples differ, even where their means and covariances agree.

    It maximises the relative Pearson divergence between the projected samples, as uLSIF estimates it (least-squares
    hetero-distributional subspace search). The tables may be of any size. Their columns must be numbers.

    Parameters
    ----------
    n_components : int, default 2
        How many directions to find, at most 10.
    random_state : int, Generator or None, default 0
        The seed for sampling and for the search's starting points.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, columns)
        Orthonormal rows in the input's units, in the order in which they were found.
    mean_ : ndarray of shape (columns,)
        The midpoint of the two samples' means.
    divergence_ : float
        The divergence within the subspace, on rows that did not shape it: from 0 to 0.5 for no overlap. Near 0,
        the directions mean nothing.

    Examples
    --------
    The third column has two peaks in p and one in q, with the same mean and variance.

    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> p, q = rng.normal(size=(2, 1000, 4))
    >>> p[:, 2] = 0.95 * np.sign(p[:, 2]) + rng.normal(0, 0.3, 1000)
    >>> np.abs(dredist.ShiftDirections(n_components=1).fit(p, q).components_).round()
    array([[0., 0., 1., 0.]])
    """

    _fields: ClassVar = _Projector._fields | by_type("divergence_")

    def __init__(self, n_components: int = 2, *, random_state: Seed = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, p: TableLike, q: TableLike) -> ShiftDirections:
        """Find the directions.

        Parameters
        ----------
        p, q : table
            The two samples. Columns are matched by name, or in arrays by position.

        Returns
        -------
        self
            The fitted estimator.
        """
        rng = random_generator(self.random_state)
        tables = open_tables(**{"first table": p, "second table": q})
        # The last table sets the order of the columns, which should be p's.
        pair = encode_pair(tables[::-1], "none", rng)
        projection = fit_shift_directions(pair, self.n_components, rng)
        self._adopt(
            tables[1] if tables[0].nameless else tables[0], pair.encoder, projection, orthonormal=True
        )
        self.divergence_ = projection.strength
        return self


class SufficientReduction(_Projector):
    """The directions of X that hold what it says about y, whether in y's mean, its spread or its shape.

    It maximises the squared-loss mutual information between the projection and y (least-squares dimension reduction).
    The table may be of any size. The columns of X must be numbers.

    Parameters
    ----------
    n_components : int, default 2
        How many directions to find, at most 10.
    random_state : int, Generator or None, default 0
        The seed for sampling and for the search's starting points.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, columns)
        Orthonormal rows in the input's units, in the order in which they were found.
    mean_ : ndarray of shape (columns,)
        The mean of X.
    information_ : float
        The mutual information of the projection with y, on rows that did not shape it. Near 0, the directions mean
        nothing.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 4))
    >>> y = X[:, 1] ** 2 + rng.normal(0, 0.3, 500)
    >>> np.abs(dredist.SufficientReduction(n_components=1).fit(X, y).components_).round()
    array([[0., 1., 0., 0.]])
    """

    _fields: ClassVar = _Projector._fields | by_type("information_")

    def __init__(self, n_components: int = 2, *, random_state: Seed = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: TableLike, y: Values) -> SufficientReduction:
        """Find the directions.

        Parameters
        ----------
        X : table
            The features.
        y : array or str
            A number or a class for each row, or the name of their column in ``X``.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, rng = open_table(as_matrix(X, numeric=True), "X"), random_generator(self.random_state)
        outcome = Beside.of(table, y, "y")
        encoder, sample = encode_features(table, features_of(table, outcome), rng, standardize=False)
        projection = fit_sufficient_directions(table, encoder, sample, outcome, self.n_components, rng)
        self._adopt(table, encoder, projection, orthonormal=True)
        self.information_ = projection.strength
        return self


class LSICA(_Projector):
    """Least-squares independent component analysis, which assumes no shape for the sources' distributions.

    It minimises the squared-loss mutual information between every pair of components. The table may be of any size.
    Its columns must be numbers.

    Parameters
    ----------
    n_components : int, optional
        How many sources to find, at most 100, among the leading principal components of the standardised columns.
        By default, as many as the columns have independent directions.
    random_state : int, Generator or None, default 0
        The seed for sampling and for the starting point.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, columns)
        The unmixing matrix, least Gaussian source first. Each source has unit variance.
    mean_ : ndarray of shape (columns,)
        The mean of X.
    information_ : float
        The mutual information that remains, summed over the pairs of sources: near 0 if they are independent.

    Examples
    --------
    >>> import numpy as np
    >>> import dredist
    >>> rng = np.random.default_rng(0)
    >>> sources = np.column_stack([rng.uniform(size=1000), rng.laplace(size=1000)])
    >>> found = dredist.LSICA().fit_transform(sources @ [[3, 1], [1, 2]])
    >>> np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    _fields: ClassVar = _Projector._fields | by_type("information_")

    def __init__(self, n_components: int | None = None, *, random_state: Seed = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: TableLike, y: object = None) -> LSICA:
        """Find the sources.

        Parameters
        ----------
        X : table
            The mixtures.
        y : ignored
            For scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, rng = open_table(as_matrix(X, numeric=True), "X"), random_generator(self.random_state)
        encoder, sample = encode_features(table, table.columns, rng, standardize=False)
        projection = fit_sources(table, encoder, sample, self.n_components, rng)
        self._adopt(table, encoder, projection, orthonormal=False)
        self.information_ = projection.strength
        return self
