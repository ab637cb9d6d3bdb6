import dask.array as da
import numpy as np
import pandas as pd
import pytest
from densratio import densratio
from scipy.spatial.distance import cdist

import dredist

rng = np.random.default_rng(0)
P, Q = rng.normal(0.5, 1, (400, 2)), rng.normal(size=(600, 2))
PUBLISHED = {"shrink_to": 0, "standardize": False}


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize(("rows", "tolerance"), [(400, 1e-10), (30_000, 1e-4)])
def test_ratio_equals_the_formula_over_every_row(alpha, rows, tolerance):
    p, q = np.random.default_rng(1).normal(size=(2, rows, 2)) + np.array([0.5, 0])[:, None, None]
    centers = p[:20]
    kp, kq = (np.exp(-cdist(x, centers, "sqeuclidean") / (2 * 0.9**2)) for x in (p, q))
    matrix = alpha * kp.T @ kp / rows + (1 - alpha) * kq.T @ kq / rows + 0.05 * np.eye(20)
    theta = np.maximum(0, np.linalg.solve(matrix, kp.mean(axis=0)))
    model = dredist.ULSIF(alpha=alpha, sigma=0.9, lam=0.05, centers=centers, **PUBLISHED)
    model.fit(da.from_array(p, chunks=7001), q)
    np.testing.assert_allclose(model.coef_, theta, atol=tolerance)
    np.testing.assert_allclose(model.ratio(q), kq @ theta, atol=tolerance)


def test_ratio_equals_densratio_at_its_centres():
    peer = densratio(P, Q, method="RuLSIF", alpha=0.1, sigma_range=[0.7], lambda_range=[0.1], verbose=False)
    centers = np.asarray(peer.kernel_info.centers)
    model = dredist.ULSIF(alpha=0.1, sigma=0.7, lam=0.1, centers=centers, **PUBLISHED).fit(P, Q)
    np.testing.assert_allclose(model.ratio(Q), peer.compute_density_ratio(Q), atol=1e-8)


def test_defaults_recover_a_known_ratio_and_choose_inside_the_grid():
    model = dredist.ULSIF().fit(P, Q)
    truth = np.exp(0.5 * Q.sum(axis=1) - 0.25)
    assert np.mean((model.ratio(Q) - truth) ** 2) < 0.2 * truth.var()
    assert model.cv_.sel(sigma=model.sigma_, lam=model.lam_) < model.cv_.min() + 1e-8
    assert model.cv_.sigma[0] < model.sigma_


@pytest.mark.parametrize("options", [{"loocv": "auto"}, {"loocv": "exact"}, {"dtype": "float64"}])
def test_large_tables_agree_with_loocv_in_memory(options, monkeypatch):
    p, q = np.random.default_rng(2).normal(size=(2, 6000, 2)) + np.array([0.5, 0])[:, None, None]
    grid = {"sigma": [0.5, 1.0], "lam": [1e-5, 0.1], "centers": p[:30], "standardize": False, "alpha": 0.5}
    expected = dredist.ULSIF(**grid).fit(p, q)
    monkeypatch.setattr("dredist.fitting.pair.SAMPLE_ROWS", 1500)
    model = dredist.ULSIF(**grid, **options).fit(p, q)
    np.testing.assert_allclose(
        model.cv_, expected.cv_, atol=2e-6 if options.get("loocv") == "exact" else 1e-3
    )


def test_more_rows_than_the_sample_find_narrower_kernels(monkeypatch):
    q = np.random.default_rng(3).uniform(size=(90_000, 1))
    wave = 1 + 0.4 * np.sin(50 * q[:, 0])
    p = q[np.random.default_rng(4).uniform(0, 1.4, len(q)) < wave]
    monkeypatch.setattr("dredist.fitting.pair.SAMPLE_ROWS", 1500)
    assert np.mean((dredist.ULSIF().fit(p, q).ratio(q) - wave) ** 2) < 0.05 * wave.var()


def test_a_best_value_on_the_edge_of_a_given_grid_warns():
    with pytest.warns(UserWarning, match="sigma.*edge"):
        dredist.ULSIF(sigma=[0.01, 0.02, 0.03], lam=1e-3).fit(P, Q)


@pytest.mark.filterwarnings("error")
def test_the_same_sample_on_both_sides_gives_one():
    np.testing.assert_allclose(dredist.ULSIF().fit(P, P).ratio(Q), 1, atol=1e-9)


@pytest.mark.parametrize("change", [lambda x: x * 1e4, lambda x: x + 1e9, lambda x: x.astype(np.float32)])
def test_units_offsets_and_types_change_nothing(change):
    expected = dredist.ULSIF().fit(P, Q).ratio(Q)
    np.testing.assert_allclose(
        dredist.ULSIF().fit(change(P), change(Q)).ratio(change(Q)), expected, atol=2e-3
    )


def test_ratios_are_never_negative_and_survive_repeated_rows():
    p = np.r_[np.zeros((300, 2)), P[:100] + 3]
    ratio = dredist.ULSIF().fit(p, np.r_[np.zeros((400, 2)), Q]).ratio(np.r_[Q, 50 * Q])
    assert np.isfinite(ratio).all() and ratio.min() >= 0


def test_results_come_back_in_the_inputs_own_container(tmp_path):
    p, q = (pd.DataFrame(x, columns=["a", "b"], index=np.arange(len(x)) + 7) for x in (P, Q))
    q.to_parquet(tmp_path / "q.parquet")
    model = dredist.ULSIF().fit(p, q)
    expected = model.ratio(q[["b", "a"]])
    assert expected.index.equals(q.index)
    for other in (
        model.ratio(Q),
        model.ratio(da.from_array(Q)).compute(),
        model.ratio(tmp_path / "q.parquet").compute(),
    ):
        np.testing.assert_allclose(other, expected)


@pytest.mark.parametrize(
    "options", [{"alpha": 1}, {"sigma": 0}, {"lam": -1}, {"centers": 0}, {"centers": 10**6}, {"shrink_to": 2}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(dredist.InputError, match=next(iter(options))):
        dredist.ULSIF(**options).fit(P, Q)
