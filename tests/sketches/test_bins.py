import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dredist.sketches.bins import SLOTS, count_between, sketch_edges

FLOATS = st.lists(st.floats() | st.sampled_from([0.0, 0.1, 7.0]), max_size=300).map(np.array)


@given(FLOATS, FLOATS)
def test_counts_agree_with_a_binary_search(sample, values):
    edges, counts = sketch_edges(sample), np.zeros(SLOTS)
    assert np.isfinite(edges).all() and len(edges) <= SLOTS - 3
    count_between(values, edges, counts)
    slots = np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values))
    np.testing.assert_array_equal(counts, np.bincount(slots, minlength=SLOTS))


def test_a_frequent_value_has_a_bin_to_itself_in_either_precision():
    edges = sketch_edges(np.repeat([0.1, 0.2, 0.7], 100))
    exact, rounded, near = np.searchsorted(edges, [0.1, float(np.float32(0.1)), 0.1001])
    assert exact == rounded != near
