import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dredist.engine.folds import FoldRule, copied_share, folds_of, row_keys

DAY = 86_400


@given(st.integers(0, 10**12), st.integers(0, 50), st.integers(2, 6))
def test_a_batch_has_the_folds_of_its_positions(offset, rows, count):
    batch = pa.record_batch({"x": np.zeros(rows)})
    expected = folds_of(offset + np.arange(rows), count)
    np.testing.assert_array_equal(FoldRule(count).of_batch(batch, offset), expected)


def test_a_key_follows_the_values_and_not_their_types():
    plain = pa.table({"n": [1, 2, 1, None, 2], "s": ["a", "b", "a", None, "a"]})
    other = pa.table({"n": plain["n"].cast(pa.float32()), "s": plain["s"].dictionary_encode()})
    keys = row_keys(plain)
    np.testing.assert_array_equal(row_keys(other), keys)
    assert keys[0] == keys[2] and len(set(keys)) == 4


def test_copies_are_told_from_natural_ties():
    rng = np.random.default_rng(0)
    assert copied_share(*rng.zipf(1.5, (2, 5000))) == 0
    assert copied_share(np.repeat(rng.random(250), 20), rng.random(5000)) > 0.99


def test_copies_share_a_fold_but_a_common_row_is_in_all():
    table = pa.table({"x": np.r_[np.tile(np.arange(1, 201), 5), np.zeros(500)]})
    rule = FoldRule.of_copies(4, ["x"], row_keys(table), np.zeros(1, np.uint64))
    folds = rule.of_sample(table, np.arange(1500))
    assert (folds[:1000].reshape(5, 200) == folds[:200]).all()
    assert np.bincount(folds[:200]).min() > 30 and np.bincount(folds[1000:]).tolist() == [125] * 4


def test_four_weeks_become_four_folds_and_one_day_keeps_its_hours_apart():
    for days, changes in ((28, 3), (2, 14)):
        seconds = 1.7e9 + np.linspace(0, days * DAY, 2000)
        rule = FoldRule.of_time(4, "t", seconds, is_cyclic=True)
        folds = rule.of_sample(pa.table({"t": seconds}), np.arange(2000))
        assert changes <= np.count_nonzero(np.diff(folds)) <= changes * 1.4
        np.testing.assert_allclose(np.bincount(folds), 500, atol=5)
    assert FoldRule.of_time(4, "t", np.repeat([0.0, DAY], 100), is_cyclic=False) is None
