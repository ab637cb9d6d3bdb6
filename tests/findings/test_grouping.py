"""Grouping and merging, against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dredist.findings.counts import Counts, grouped, heaviest


@pytest.mark.parametrize("steps", [(1,), (1, 1), (10**6, 10**6, 10**6, 10**6), (2**58, -1)])
def test_groups_are_numbered_in_order_of_appearance(steps):
    keys = [np.random.default_rng(k).integers(-9, 9, 5000) * step for k, step in enumerate(steps)]
    groups, members = grouped(*keys)
    assert groups.tolist() == pd.MultiIndex.from_arrays(keys).factorize()[0].tolist()
    assert members.tolist() == np.unique(groups, return_index=True)[1].tolist()


def test_the_heaviest_of_each_group_are_the_earliest_among_equals():
    groups, weights = np.random.default_rng(0).integers(0, [[300], [5]], (2, 3000))
    ranks = pd.Series(weights).groupby(groups).rank(method="first", ascending=False)
    assert heaviest(groups, weights, 10).tolist() == (ranks <= 10).tolist()


def test_a_total_is_that_of_all_the_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.choice(["x", "y", "z"], 90), "b": rng.integers(4, size=90), "rows": 1})
    rows["first"] = np.where(rng.random(90) < 0.5, np.nan, rng.random(90))
    parts = [Counts.of([pa.table(dict(rows[k : k + 30].items()))], ["a", "b"]) for k in (0, 30, 60)]
    expected = rows.groupby(["a", "b"], sort=False, as_index=False).agg({"rows": "sum", "first": "min"})
    pd.testing.assert_frame_equal(Counts.total(parts).table.to_pandas(), expected)
