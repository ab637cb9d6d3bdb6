import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import dredist
from dredist.store.packing import unpack

RNG = np.random.default_rng(0)
X, TARGET = pd.DataFrame({"x": RNG.normal(100, 10, 600)}), pd.DataFrame({"x": RNG.normal(110, 4, 600)})
Y, TARGET_Y = (np.square(rows["x"] / 10 - 10) + RNG.normal(0, 0.1, 600) for rows in (X, TARGET))


def error(model):
    return np.mean(np.square(model.predict(TARGET) - TARGET_Y))


def test_it_is_the_estimator_fitted_with_the_weights():
    weights, own = dredist.importance_weights(X, TARGET, flatten=0.8), RNG.random(600)
    model = dredist.ImportanceWeighted(Ridge(), TARGET, flatten=0.8).fit(X, Y, own)
    np.testing.assert_allclose(model.predict(TARGET), Ridge().fit(X, Y, weights * own).predict(TARGET))
    assert model.effective_sample_size_ == pytest.approx(
        (weights @ own) ** 2 / np.square(weights * own).sum()
    )


def test_around_a_pipeline_and_inside_one():
    plain = error(LinearRegression().fit(X, Y))
    around = dredist.ImportanceWeighted(make_pipeline(StandardScaler(), LinearRegression()), TARGET).fit(X, Y)
    assert error(around) < 0.35 * plain
    with sklearn.config_context(enable_metadata_routing=True):
        last = dredist.ImportanceWeighted(LinearRegression(), None).set_fit_request(target=True)
        inside = Pipeline([("scale", StandardScaler()), ("model", last)], transform_input=["target"])
        assert error(inside.fit(X, Y, target=TARGET)) == pytest.approx(error(around), rel=1e-3)


def test_a_target_that_missed_the_preparation_is_refused():
    pipeline = make_pipeline(StandardScaler(), dredist.ImportanceWeighted(Ridge(), TARGET))
    with pytest.raises(dredist.InputError, match="preparation"):
        pipeline.fit(X, Y)


def test_weighted_cross_validation_estimates_the_error_on_the_target():
    scorer = dredist.weighted_scorer(X, TARGET, scoring="neg_mean_squared_error")
    estimate = -cross_val_score(LinearRegression(), X, Y, scoring=scorer).mean()
    truth = error(LinearRegression().fit(X, Y))
    assert estimate == pytest.approx(truth, rel=0.3)
    assert -cross_val_score(LinearRegression(), X, Y, scoring="neg_mean_squared_error").mean() > 1.5 * truth
    search = GridSearchCV(
        dredist.ImportanceWeighted(Ridge(), TARGET), {"flatten": [0, 1]}, scoring=scorer, cv=2
    )
    assert search.fit(X, Y).best_params_ == {"flatten": 1}


@pytest.mark.parametrize(
    "estimator", [KNeighborsRegressor(), make_pipeline(StandardScaler(), KNeighborsRegressor())]
)
def test_an_estimator_that_takes_no_weights_is_named(estimator):
    with pytest.raises(dredist.InputError, match="KNeighborsRegressor takes no `sample_weight`"):
        dredist.ImportanceWeighted(estimator, TARGET).fit(X, Y)


def test_what_could_not_be_loaded_safely_is_not_saved(tmp_path):
    model = dredist.ImportanceWeighted(DecisionTreeRegressor(), None).fit(X, Y)
    model.estimator_.hook_ = error
    with pytest.raises(dredist.InputError, match="cannot be loaded safely"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_forest_is_saved_and_loaded(tmp_path):
    model = dredist.ImportanceWeighted(make_pipeline(StandardScaler(), RandomForestRegressor(3)), TARGET)
    model.fit(X, Y).save(tmp_path / "model")
    np.testing.assert_array_equal(dredist.load(tmp_path / "model").predict(TARGET), model.predict(TARGET))


@pytest.mark.parametrize(
    ("field", "value"), [("children_left", 0), ("children_right", 99), ("feature", 1), ("feature", -1)]
)
def test_a_damaged_tree_is_not_loaded(field, value):
    forest = RandomForestRegressor(2, max_depth=2).fit(X, Y)
    getattr(forest.estimators_[1].tree_, field)[0] = value
    with pytest.raises(dredist.InputError, match="out of range"):
        unpack(skops.io.dumps(forest), "model")


def test_gradient_boosting_is_refused_when_saved_not_when_loaded(tmp_path):
    model = dredist.ImportanceWeighted(GradientBoostingRegressor(n_estimators=2), None).fit(X, Y)
    with pytest.raises(dredist.InputError, match="joblib"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("target", [None, TARGET], ids=["plain", "weighted"])
def test_one_weight_for_all_rows_leaves_the_effective_sample_size(target):
    model = dredist.ImportanceWeighted(Ridge(), target)
    expected = model.fit(X, Y).effective_sample_size_
    assert model.fit(X, Y, 2.0).effective_sample_size_ == pytest.approx(expected)
