"""Whatever can be fitted can be saved, though JSON cannot hold every parameter."""

import numpy as np
import pandas as pd
import pytest

import dredist

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["a", "b"])
GAPPY = ROWS.mask(ROWS > 1)
DATED = ROWS.assign(b=RNG.permutation(pd.date_range("2020", periods=60, freq="7h")))


def reloaded(model, folder):
    model.save(folder / "model.zarr")
    return dredist.load(folder / "model.zarr")


@pytest.mark.parametrize("name", ["ULSIF", "LSIF"])
@pytest.mark.parametrize(
    ("table", "centers"),
    [(ROWS, ROWS[:20]), (GAPPY, GAPPY[:20].to_numpy()), (DATED, DATED[:20].to_numpy())],
    ids=["table", "missing", "dates"],
)
def test_centres_that_json_cannot_hold_are_saved_as_their_count(name, table, centers, tmp_path):
    model = getattr(dredist, name)(centers=centers).fit(table[:40], table)
    loaded = reloaded(model, tmp_path)
    assert loaded.centers == 20
    np.testing.assert_array_equal(loaded.ratio(table), model.ratio(table))


@pytest.mark.parametrize(
    "option", [{"clip": np.inf}, {"random_state": np.random.SeedSequence(1)}], ids=["clip", "seed"]
)
def test_no_limit_and_a_source_of_seeds_are_saved_as_none(option, tmp_path):
    model = dredist.KernelRegressor(centers=4, **option).fit(ROWS, "b")
    (name,) = option
    assert getattr(reloaded(model, tmp_path), name) is None


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_infinite_distance_is_saved(tmp_path):
    model = dredist.KDEDifference().fit(*RNG.normal(0, 1e-3, (2, 30, 150)))
    assert reloaded(model, tmp_path).l2_ == model.l2_ == np.inf


def test_a_loaded_model_is_not_refitted_without_its_target(tmp_path):
    loaded = reloaded(dredist.KernelRegressor(target=ROWS[["a"]], centers=4).fit(ROWS, "b"), tmp_path)
    with pytest.raises(dredist.InputError, match="target is not saved"):
        loaded.fit(ROWS, "b")
    loaded.set_params(target=ROWS[["a"]]).fit(ROWS, "b")


def test_what_a_user_hangs_on_a_model_is_not_saved(tmp_path):
    model = dredist.KMM().fit(ROWS, ROWS)
    model.secret = object()
    assert not hasattr(reloaded(model, tmp_path), "secret")
