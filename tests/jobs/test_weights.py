import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist import InputError, importance_weights


def gaussians(rows, shift=0.0, seed=0):
    x = np.random.default_rng(seed).normal(size=(rows, 2))
    return pd.DataFrame({"a": x[:, 0] + shift, "b": x[:, 1]})


TRAIN, TARGET = gaussians(1000), gaussians(1000, 0.7, seed=1)


@pytest.fixture(scope="module")
def weights():
    return importance_weights(TRAIN, TARGET)


def test_weights_follow_the_true_ratio(weights):
    truth = np.exp(0.7 * TRAIN["a"] - 0.7**2 / 2)
    assert weights.mean() == pytest.approx(1)
    assert weights.min() > 0
    assert np.std(weights - truth) < 0.45 * np.std(truth)
    assert np.average(TRAIN["a"], weights=weights) == pytest.approx(0.7, abs=0.12)


def test_the_container_follows_the_input_and_the_label_is_left_out(weights):
    labelled = importance_weights(TRAIN.assign(y=1.5).set_axis(TRAIN.index[::-1]), TARGET[["b", "a"]])
    assert labelled.index.equals(TRAIN.index[::-1])
    np.testing.assert_allclose(labelled, weights)
    plain = importance_weights(TRAIN.to_numpy(), TARGET.to_numpy())
    assert isinstance(plain, np.ndarray)
    np.testing.assert_allclose(plain, weights)


def test_the_same_table_on_both_sides_gives_equal_weights():
    np.testing.assert_allclose(importance_weights(TRAIN[:200], TRAIN[:200]), 1)


@settings(max_examples=6)
@given(st.floats(0, 1), st.floats(1, 4))
def test_flattening_and_clipping_keep_the_mean_and_the_bound(weights, flatten, clip):
    tamed = importance_weights(TRAIN, TARGET, flatten=flatten, clip=clip)
    expected = weights**flatten
    for _ in range(2000):
        expected = np.minimum(np.asarray(expected) / np.mean(expected), clip)
    assert tamed.mean() == pytest.approx(1)
    assert tamed.max() <= clip + 1e-9
    np.testing.assert_allclose(tamed, expected, atol=0.05)


def test_files_give_lazy_weights_and_a_folder(tmp_path):
    train = gaussians(24_000).assign(note="kept")
    (tmp_path / "train").mkdir()
    for part in range(3):
        train[8000 * part : 8000 * (part + 1)].to_parquet(tmp_path / "train" / f"{part}.parquet")
    lazy = importance_weights(tmp_path / "train", TARGET, out=tmp_path / "out", keep="note")
    assert isinstance(lazy, dd.Series)
    found, written = lazy.compute(), pd.read_parquet(tmp_path / "out" / "scores")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert found.mean() == pytest.approx(1)
    assert np.average(train["a"], weights=found) == pytest.approx(0.7, abs=0.1)
    np.testing.assert_array_equal(written["weight"], found)
    assert (written["note"] == "kept").all()
    assert summary["rows"] == {"train": 24_000, "target": 1000}
    assert summary["effective_sample_size"] == pytest.approx(found.sum() ** 2 / np.square(found).sum())
    assert summary["max_weight"] == pytest.approx(found.max())
    # Two normals 0.7 apart differ by a total variation of 0.27.
    assert summary["columns"][0] == {
        "name": "a",
        "before": pytest.approx(0.27, abs=0.04),
        "after": pytest.approx(0, abs=0.05),
    }
    assert np.corrcoef(dredist.load(tmp_path / "out").ratio(train), found)[0, 1] > 0.999


def test_categories_and_blanks_are_weighed_by_their_shares():
    train = pd.DataFrame({"kind": ["x"] * 600 + ["y"] * 200 + [None] * 200})
    target = pd.DataFrame({"kind": ["x"] * 300 + ["y"] * 400 + [None] * 300})
    np.testing.assert_allclose(importance_weights(train, target).iloc[[0, 600, 800]], [0.5, 2, 1.5], rtol=0.1)


def test_a_target_partly_outside_is_named():
    target = TARGET[:300].assign(b=lambda rows: rows["b"] + 20 * (rows.index < 60))
    with pytest.warns(UserWarning, match=r"About 2\d% of the target lies outside the training data, in 'b'"):
        assert np.isfinite(importance_weights(TRAIN, target)).all()


def test_tables_that_do_not_overlap_are_refused():
    with pytest.raises(InputError, match="do not overlap: they differ in 'a'"):
        importance_weights(TRAIN, gaussians(300, 50))
    with pytest.raises(InputError, match="in how the columns combine"):
        importance_weights(
            TRAIN.assign(b=TRAIN["a"]), pd.DataFrame({"a": [1.0, -1.0] * 20, "b": [-1.0, 1.0] * 20})
        )


@pytest.mark.parametrize("options", [{"flatten": 2}, {"flatten": np.nan}, {"clip": 0.5}, {"clip": "3"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        importance_weights(TRAIN, TARGET, **options)


def test_fine_detail_in_one_of_many_columns_is_balanced():
    rng = np.random.default_rng(0)
    train, target = rng.normal(size=(2, 3000, 8))
    train[:, 0] = rng.integers(10, size=3000)
    target[:, 0] = rng.choice(10, 3000, p=[0.04, 0.16] * 5)
    odd = np.average(train[:, 0] % 2, weights=importance_weights(train, target))
    assert odd == pytest.approx(0.8, abs=0.1)
