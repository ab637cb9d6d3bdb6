"""What every estimator promises: it clones, pickles, saves, loads, and keeps scikit-learn's rules."""

import pickle
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils import estimator_checks

import dredist

FIXTURES = Path(__file__).parents[1] / "fixtures" / "estimators-v1"
STEPS = np.arange(60)
# No random generator, whose stream could change: the stored fixtures were fitted on these very rows.
FIRST = pd.DataFrame({"a": np.sin(STEPS * 1.7) + 0.4, "b": np.cos(STEPS * 0.9)})
SECOND = pd.DataFrame({"a": 1.5 * np.sin(STEPS * 2.3), "b": 1.1 * np.cos(STEPS * 1.3)})
NUMBERS = SECOND["a"] ** 2 + SECOND["b"] + 0.2 * np.sin(STEPS * 5.1)
LABELS = np.where(NUMBERS > 1, "high", "low")
PAIR = (FIRST, SECOND)

# How to make it, what to fit it on, and the method that gives a number for each row.
CASES = {
    "ULSIF": (lambda: dredist.ULSIF(centers=8), PAIR, "ratio"),
    "LSDD": (lambda: dredist.LSDD(centers=8), PAIR, "difference"),
    "LSIF": (lambda: dredist.LSIF(centers=8), PAIR, "ratio"),
    "KLIEP": (lambda: dredist.KLIEP(centers=8), PAIR, "ratio"),
    "KMM": (lambda: dredist.KMM(), PAIR, "ratio"),
    "LogisticRatio": (lambda: dredist.LogisticRatio(centers=8), PAIR, "ratio"),
    "KDERatio": (lambda: dredist.KDERatio(), PAIR, "ratio"),
    "KDEDifference": (lambda: dredist.KDEDifference(), PAIR, "difference"),
    "OutlierDetector": (lambda: dredist.OutlierDetector(reference=FIRST), (SECOND,), "score_samples"),
    "KernelRegressor": (
        lambda: dredist.KernelRegressor(target=FIRST, centers=8),
        (SECOND, NUMBERS),
        "predict",
    ),
    "KernelClassifier": (
        lambda: dredist.KernelClassifier(priors=[0.3, 0.7], centers=8),
        (SECOND, LABELS),
        "predict_proba",
    ),
    "ImportanceWeighted": (lambda: dredist.ImportanceWeighted(Ridge(), FIRST), (SECOND, NUMBERS), "predict"),
    "ShiftDirections": (lambda: dredist.ShiftDirections(1), PAIR, "transform"),
    "SufficientReduction": (lambda: dredist.SufficientReduction(1), (SECOND, NUMBERS), "transform"),
    "LSICA": (lambda: dredist.LSICA(), (SECOND,), "transform"),
    "ConditionalDensity": (lambda: dredist.ConditionalDensity(centers=8), (SECOND, NUMBERS), "density"),
}


def output(name, model):
    method = CASES[name][2]
    return np.asarray(getattr(model, method)(*([SECOND, NUMBERS] if method == "density" else [SECOND])))


@pytest.fixture(scope="module", params=CASES)
def fitted(request):
    make, arguments, _ = CASES[request.param]
    return request.param, make().fit(*arguments)


def test_every_public_estimator_has_a_case():
    public = {name: getattr(dredist, name) for name in dredist.__all__}
    assert {
        n for n, kind in public.items() if isinstance(kind, type) and issubclass(kind, BaseEstimator)
    } == set(CASES)


def test_a_clone_is_unfitted_and_refits_alike(fitted):
    name, model = fitted
    twin = clone(model)
    with pytest.raises(NotFittedError):
        output(name, twin)
    assert np.ptp(output(name, model)) > 0
    np.testing.assert_array_equal(output(name, twin.fit(*CASES[name][1])), output(name, model))


def test_pickles(fitted):
    name, model = fitted
    np.testing.assert_array_equal(output(name, pickle.loads(pickle.dumps(model))), output(name, model))


def test_saves_and_loads(fitted, tmp_path):
    name, model = fitted
    model.save(tmp_path / "model.zarr")
    loaded = dredist.load(tmp_path / "model.zarr")
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(output(name, loaded), output(name, model))
    assert vars(loaded).keys() == vars(model).keys()
    assert clone(loaded).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize(
    "name",
    [
        "LSIF",
        "KLIEP",
        "KMM",
        "LogisticRatio",
        "KDERatio",
        "KDEDifference",
        "KernelRegressor",
        "KernelClassifier",
        "ConditionalDensity",
    ],
)
def test_the_first_stored_format_still_opens(name):
    expected = pd.read_csv(FIXTURES / "outputs.csv")[name]
    found = output(name, dredist.load(FIXTURES / f"{name}.zarr")).ravel()[: len(expected)]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case[1] is PAIR])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_do_not_raise_errors_in_init_or_set_params,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_two_sample_estimators_pass_the_checks_that_fit_nothing(name, check):
    check(name, getattr(dredist, name)())


def not_applicable(estimator):
    if isinstance(estimator, dredist.KernelRegressor):
        return {"check_sample_weight_equivalence_on_dense_data": "a repeated row falls in several folds"}
    return {}


@pytest.mark.parametrize(
    "make",
    [
        lambda: dredist.KernelRegressor(centers=24),
        lambda: dredist.KernelClassifier(centers=16),
        lambda: dredist.ConditionalDensity(centers=4),
        lambda: dredist.ImportanceWeighted(Ridge(), None),
        lambda: dredist.ImportanceWeighted(LogisticRegression(), None),
        lambda: dredist.OutlierDetector(),
        lambda: dredist.SufficientReduction(1),
        lambda: dredist.LSICA(),
    ],
    ids=[
        "regressor",
        "classifier",
        "density",
        "weighted-regressor",
        "weighted-classifier",
        "detector",
        "reduction",
        "ica",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_passes_scikit_learns_checks(make):
    results = estimator_checks.check_estimator(
        make(), expected_failed_checks=not_applicable(make()), on_fail=None
    )
    assert sum(result["status"] == "passed" for result in results) > 30
    assert {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"} == {}


@pytest.fixture(scope="module")
def second_format(tmp_path_factory):
    folder = tmp_path_factory.mktemp("estimators")
    with tarfile.open(FIXTURES.with_name("estimators-v2.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "ULSIF", "LSDD", "LSIF", "KLIEP", "KMM", "LogisticRatio", "KDERatio", "KDEDifference", "KernelRegressor",
        "KernelClassifier", "ImportanceWeighted", "ConditionalDensity",
        "ShiftDirections", "SufficientReduction", "LSICA",
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_the_second_stored_format_still_opens(name, second_format):
    expected = np.load(second_format / f"{name}.npy")
    np.testing.assert_allclose(
        output(name, dredist.load(second_format / name)), expected, rtol=1e-4, atol=1e-6
    )
