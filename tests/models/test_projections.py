import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from sklearn.decomposition import FastICA

import dredist
from benchmarks.projections import SHAPES, amari, cosine
from dredist.fitting import pair, supervised
from dredist.kernel.basis import Basis
from dredist.solve.subspace import Rows, SubspaceFit


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_gradient_is_that_of_the_loss(rng):
    rows = Rows(rng.normal(size=(50, 4)), rng.normal(size=(50, 3)), rng.dirichlet(np.ones(50)))
    fit, _ = SubspaceFit.solve(rows, np.eye(4)[:, :2], Basis(rng.normal(size=(5, 2)), 0.8))
    move = 1e-6 * rng.normal(size=(4, 2))
    loss, descent = fit.loss_and_descent(rows)
    moved, _ = SubspaceFit(fit.directions + move, fit.basis, fit.theta).loss_and_descent(rows)
    assert moved - loss == pytest.approx(-2 * np.vdot(descent, move), rel=1e-3)


def test_shift_directions_finds_a_change_of_shape_in_the_inputs_units(rng):
    (p, q), mixing = (
        rng.normal(size=(2, 2000, 8)),
        ortho_group.rvs(8, random_state=0) * np.geomspace(1, 1e3, 8),
    )
    p[:, :2] = SHAPES["two peaks"](rng, (2000, 2))
    p, q = (pd.DataFrame(side @ mixing + 1e6, columns=list("abcdefgh")) for side in (p, q))
    model = dredist.ShiftDirections().fit(p, q.iloc[:, ::-1])
    assert cosine(model.components_ @ mixing.T, np.eye(8)[:2]) > 0.98
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(2), atol=1e-9)
    np.testing.assert_allclose(
        model.transform(q.iloc[:, ::-1]), (q - model.mean_) @ model.components_.T, atol=1e-6
    )
    assert model.divergence_ > 0.03


def test_equal_samples_have_no_divergence_and_apart_ones_the_most(rng):
    p, q = rng.normal(size=(2, 500, 6))
    assert dredist.ShiftDirections().fit(p, q).divergence_ < 0.01
    named = pd.DataFrame(q + 10, columns=list("abcdef"))
    apart = dredist.ShiftDirections(1).fit(p, named)
    assert apart.divergence_ == pytest.approx(0.5, abs=0.02)
    assert apart.transform(p).shape == apart.transform(named).shape == (500, 1)


@pytest.mark.parametrize(
    "link",
    [
        lambda z, e: z**2 + 0.3 * e,
        lambda z, e: z * e,
        lambda z, e: np.where(abs(z + 0.2 * e) > 0.7, "far", "near"),
    ],
    ids=["square", "spread", "classes"],
)
def test_sufficient_reduction_sees_what_a_correlation_cannot(link, rng):
    table = pd.DataFrame(rng.normal(size=(800, 6)), columns=list("abcdef"))
    table.insert(2, "y", link((table["a"] - table["d"]) / 2**0.5, rng.normal(size=800)))
    model = dredist.SufficientReduction(1).fit(table, "y")
    assert cosine(model.components_, np.array([[1, 0, 0, -1, 0, 0]])) > 0.98


def test_the_information_of_gaussians_is_the_closed_form(rng):
    x = rng.normal(size=(5000, 3))
    model = dredist.SufficientReduction(1).fit(x, 0.5 * x[:, 0] + 0.75**0.5 * rng.normal(size=5000))
    assert model.information_ == pytest.approx(0.25 / (2 * 0.75), abs=0.04)


@pytest.mark.parametrize(
    "shapes", [["uniform", "Laplace", "two peaks"], ["exponential"] * 3, ["three peaks"] * 3]
)
def test_lsica_unmixes_better_than_fastica(shapes, rng):
    mixing = rng.normal(size=(3, 3))
    x = np.hstack([SHAPES[shape](rng, (2000, 1)) for shape in shapes]) @ mixing.T
    model = dredist.LSICA().fit(x)
    assert amari(model.components_ @ mixing) < amari(FastICA(random_state=0).fit(x).components_ @ mixing)
    np.testing.assert_allclose(model.transform(x).std(axis=0), 1)
    assert model.information_ < 0.01


def test_every_row_of_a_large_table_refines_the_sample_s_answer(rng, monkeypatch):
    for module in (pair, supervised):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 400)
    p, q = rng.laplace(size=(2, 30_000, 5))
    y, truth = np.abs(p[:, 0]) + rng.normal(size=len(p)), np.eye(5)[:1]
    lazy = da.from_array(p, (7000, 5))
    assert cosine(dredist.SufficientReduction(1).fit(lazy, y).components_, truth) > 0.9995
    assert cosine(dredist.ShiftDirections(1).fit(lazy, q + truth).components_, truth) > 0.998
    model = dredist.LSICA().fit(lazy)
    assert amari(model.components_) < 0.012
    np.testing.assert_allclose(model.transform(lazy).compute(), model.transform(p))


def test_a_ratio_in_one_direction_sees_what_all_columns_hide(rng, tmp_path):
    p, q = rng.normal(size=(2, 1500, 15))
    p[:, :1] = SHAPES["two peaks"](rng, (1500, 1))
    dredist.ULSIF(n_directions=1).fit(p, q).save(tmp_path / "model")
    trough, peak = dredist.load(tmp_path / "model").ratio(np.outer([0, 0.9], np.eye(15)[0]))
    assert (trough, peak) == pytest.approx((0.27, 1.72), abs=0.3)


@pytest.mark.parametrize(
    ("fit", "words"),
    [
        (lambda x: dredist.ShiftDirections(0).fit(x, x), "from 1 to 10"),
        (lambda x: dredist.LSICA(3).fit(x.assign(c=x["a"] - x["b"], d=1)), "2 independent"),
        (lambda x: dredist.LSICA().fit(x.assign(c="word")), "'c' holds 'word'"),
        (lambda x: dredist.LSICA().fit(x.mask(x > 1)), "'a' has values that are missing"),
        (lambda x: dredist.SufficientReduction().fit(x, np.ones(50)), "only one class or value"),
        (lambda x: dredist.SufficientReduction().fit(x, ["u", None] * 24 + ["v"] * 2), "missing"),
    ],
)
def test_bad_input_is_named(fit, words, rng):
    with pytest.raises(dredist.InputError, match=words):
        fit(pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"]))
