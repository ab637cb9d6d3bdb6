import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from dredist.solve.bins import bin_codes, choose_edges, even_quantiles

VALUES = st.lists(st.floats(-1e6, 1e6, width=32) | st.sampled_from([0.0, 7.0, np.nan, np.inf]), max_size=200)


@given(VALUES.map(np.array), st.sampled_from([2, 10, 100]))
def test_edges_touch_no_value_and_codes_agree_with_pandas(values, bins):
    edges = choose_edges(values, even_quantiles(bins))
    assert len(edges) < bins and not np.isin(edges, values).any()
    expected = pd.cut(values, [-np.inf, *edges, np.inf], labels=False)
    np.testing.assert_array_equal(bin_codes(values, edges), np.nan_to_num(expected, nan=len(edges) + 1))


def test_bins_hold_equal_shares_and_few_values_get_one_each():
    values = np.random.default_rng(0).exponential(size=1000)
    assert np.ptp(np.bincount(bin_codes(values, choose_edges(values, even_quantiles(10))))) <= 2
    rare = np.repeat([1.0, 2.0, 4.0], [1, 998, 1])
    assert choose_edges(rare, even_quantiles(10)).tolist() == [1.5, 3]
