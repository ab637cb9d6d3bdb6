import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

import dredist
from dredist.solve.regression import cross_validate, weighted_sums

RNG = np.random.default_rng(0)
CENTERS = np.linspace(-2, 2, 7)[:, None]


def curve(rows, mean=0.0, spread=1.0):
    x = RNG.normal(mean, spread, rows)
    return pd.DataFrame({"x": x, "y": np.sin(2 * x) + RNG.normal(0, 0.1, rows), "w": RNG.random(rows)})


@pytest.mark.parametrize("rows", [200, 21_000])
def test_in_blocks_it_is_weighted_ridge_regression_on_the_kernels(rows):
    table = curve(rows).assign(y=lambda rows: rows["y"] + 1e9)
    model = dredist.KernelRegressor(sigma=0.5, lam=0.01, centers=CENTERS, standardize=False)
    model.fit(dd.from_pandas(table, 3), "y", "w")
    design = rbf_kernel(table[["x"]], CENTERS, gamma=2)
    peer = Ridge(alpha=0.01 * table["w"].sum()).fit(design, table["y"] - 1e9, table["w"])
    np.testing.assert_allclose(model.predict(table) - 1e9, peer.predict(design), atol=1e-5)
    beside = model.fit(dd.from_pandas(table[["x"]], 3), table["y"], table["w"].to_numpy())
    np.testing.assert_allclose(
        beside.predict(dd.from_pandas(table, 2)).compute() - 1e9, peer.predict(design), atol=1e-5
    )


def test_weighted_cross_validation_matches_refits():
    table, expected = curve(60), 0
    design, y, w = rbf_kernel(table[["x"]], CENTERS), table["y"].to_numpy(), table["w"].to_numpy()
    folds = [np.arange(60) % 3 == fold for fold in range(3)]
    for held in folds:
        peer = Ridge(alpha=0.1 * w[~held].sum()).fit(design[~held], y[~held], w[~held])
        expected += w[held] @ np.square(peer.predict(design[held]) - y[held]) / w.sum()
    sums = np.array([weighted_sums(design[held], y[held], w[held]) for held in folds])
    assert cross_validate(sums, 7, np.array([0.1]))[0] == pytest.approx(expected)


def test_a_target_helps_a_model_that_is_too_simple():
    train, test = curve(1500)[["x", "y"]], curve(500, 0.8, 0.3)
    errors = [
        np.mean(
            (dredist.KernelRegressor(target=target, centers=3).fit(train, "y").predict(test) - test["y"]) ** 2
        )
        for target in (test[["x"]], None)
    ]
    assert errors[0] < 0.6 * errors[1]


def test_a_loaded_model_is_not_refitted_without_its_target(tmp_path):
    train = curve(100)
    dredist.KernelRegressor(target=train[["x"]], centers=4).fit(train, "y").save(tmp_path / "model")
    with pytest.raises(dredist.InputError, match="Set it again"):
        dredist.load(tmp_path / "model").fit(train, "y")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.nan}, "'y' of X has values that are missing"),
        ({"w": -1.0}, "negative"),
        ({"w": 0.0}, "zero"),
    ],
)
def test_bad_outputs_and_weights_are_named(change, message):
    with pytest.raises(dredist.InputError, match=message):
        dredist.KernelRegressor(centers=4).fit(curve(30).assign(**change), "y", "w")


def two_classes(rows, share):
    positive = RNG.random(rows) < share
    return pd.DataFrame({"x": RNG.normal(size=rows) + 1.5 * positive, "y": np.where(positive, "yes", "no")})


def test_the_classifier_nears_the_bayes_rule_of_the_target():
    train, test = two_classes(1000, 0.5), two_classes(2000, 0.9)
    model = dredist.KernelClassifier(target=test[["x"]], centers=16).fit(train, "y")
    bayes = np.mean((test["x"] > 0.75 - np.log(9) / 1.5) == (test["y"] == "yes"))
    assert model.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(model.priors_, [0.1, 0.9], atol=0.06)
    assert model.score(test, test["y"]) > bayes - 0.015
    assert dredist.KernelClassifier(centers=16).fit(train, "y").score(test, test["y"]) < bayes - 0.08
    lazy = dd.from_pandas(test, 2)
    assert model.predict(lazy).compute().tolist() == model.predict(test).tolist()
    np.testing.assert_allclose(model.predict_proba(lazy).compute(), model.predict_proba(test))


def test_kernels_too_narrow_to_reach_a_row_are_not_tried():
    x, centers = RNG.random((100, 8)), RNG.random((50, 8))
    y = rbf_kernel(x, centers[:1], gamma=30)[:, 0]
    model = dredist.KernelRegressor(centers=centers, standardize=False).fit(x, y / y.max())
    assert np.abs(model.predict(centers)).max() < 10


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_priors_are_matched_by_label(kind, tmp_path):
    x, y = np.arange(40.0)[:, None] % 7, ["a", "b"] * 20
    dredist.KernelClassifier(priors=kind({"b": 0.9, "a": 0.1})).fit(x, y).save(tmp_path / "model")
    np.testing.assert_allclose(dredist.load(tmp_path / "model").fit(x, y).priors_, [0.1, 0.9])
    with pytest.raises(dredist.InputError, match="one share for each"):
        dredist.KernelClassifier(priors=kind({"b": 0.9, "c": 0.1})).fit(x, y)


def test_an_array_of_labels_goes_with_a_folder_of_tiny_files(tmp_path):
    table = curve(200)[["x"]]
    for start in range(0, 200, 50):
        table[start : start + 50].to_parquet(tmp_path / f"{start}.parquet", index=False)
    labels = np.where(table["x"] > 0, "high", "low")
    from_files, from_frame = (dredist.KernelClassifier().fit(rows, labels) for rows in (tmp_path, table))
    np.testing.assert_allclose(from_files.predict_proba(table), from_frame.predict_proba(table), atol=1e-6)
