"""LSIF, and the methods that the papers compare with."""

from contextlib import nullcontext

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import nnls
from sklearn.metrics.pairwise import rbf_kernel

import dredist

RNG = np.random.default_rng(0)
P, Q = RNG.normal(0.5, 0.7, (300, 1)), RNG.normal(size=(300, 1))
TRUTH = stats.norm.pdf(Q[:, 0], 0.5, 0.7) / stats.norm.pdf(Q[:, 0])


@pytest.mark.parametrize("name", ["LSIF", "KLIEP", "LogisticRatio", "KDERatio"])
def test_recovers_a_known_ratio(name):
    ratio = getattr(dredist, name)().fit(P, Q).ratio(Q)
    assert ratio.min() >= 0
    assert np.sqrt(np.mean((ratio - TRUTH) ** 2)) < 0.45 * TRUTH.std()


def test_kmm_matches_the_mean_and_treats_repeated_rows_alike():
    q = np.vstack([Q, Q[:50]])
    weights = dredist.KMM().fit(P, q).ratio(q)
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert np.average(q[:, 0], weights=weights) == pytest.approx(P.mean(), abs=0.02)
    np.testing.assert_array_equal(weights[300:], weights[:50])


def test_kde_difference_is_in_the_inputs_units():
    model, (grid, step) = (
        dredist.KDEDifference().fit(50 * P, 50 * Q),
        np.linspace(-400, 400, 801, retstep=True),
    )
    difference = model.difference(grid)
    truth = stats.norm.pdf(grid, 25, 35) - stats.norm.pdf(grid, 0, 50)
    assert model.l2_ == pytest.approx(np.square(difference).sum() * step, rel=1e-4)
    assert np.abs(difference - truth).sum() < 0.5 * np.abs(truth).sum()


def test_lsif_in_blocks_solves_the_published_programme():
    centers = np.linspace(-2, 2, 6)[:, None]
    blocks = [da.from_array(side, chunks=(70, 1)) for side in (P, Q)]
    model = dredist.LSIF(sigma=0.5, lam=0.03, centers=centers, standardize=False).fit(*blocks)
    p, q = (rbf_kernel(side, centers, gamma=2) for side in (P, Q))
    root = np.linalg.cholesky(q.T @ q / len(q))
    expected = nnls(root.T, np.linalg.solve(root, p.mean(axis=0) - 0.03))[0]
    assert 0 < np.count_nonzero(expected) < 6
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)
    np.testing.assert_allclose(model.path_.interp(lam=0.03), expected, atol=1e-7)
    np.testing.assert_allclose(model.ratio(Q), q @ expected, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("KLIEP", 20_000),
        ("LogisticRatio", 20_000),
        ("KMM", 5000),
        ("KDERatio", 10_000),
        ("KDEDifference", 10_000),
    ],
)
def test_refuses_above_its_limit_without_reading_a_row(name, limit):
    unreadable = da.zeros((limit + 1, 1)).map_blocks(lambda _: 1 / 0, meta=np.empty((0, 1)))
    with pytest.raises(dredist.InputError, match=f"{name} takes 5 to {limit:,} rows a side"):
        getattr(dredist, name)().fit(P, unreadable)


@pytest.mark.parametrize("name", ["LSIF", "KLIEP", "LogisticRatio", "KDERatio", "KMM"])
@pytest.mark.parametrize("p", [P[:30] + 1e4, np.zeros((30, 1))], ids=["disjoint", "constant"])
def test_awkward_samples_give_finite_ratios(name, p):
    with pytest.warns(UserWarning, match="do not overlap") if p.any() else nullcontext():
        ratio = getattr(dredist, name)().fit(p, Q[:30]).ratio(np.vstack([p, Q]))
    assert np.isfinite(ratio).all()
    assert ratio.min() >= 0


def test_weights_on_x_and_y_pick_out_the_tasks_that_are_alike():
    rng = np.random.default_rng(0)
    slopes, x = np.repeat([1, 1, -1], [60, 600, 600]), rng.normal(size=1260)
    pooled = pd.DataFrame({"x": x, "y": slopes * x + rng.normal(0, 0.3, 1260)})
    weights = dredist.LogisticRatio().fit(pooled[:60], pooled).ratio(pooled)
    assert np.polyfit(x, pooled["y"], 1, w=np.sqrt(weights))[0] == pytest.approx(1, abs=0.2)
