import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from dredist.solve.discovery import benjamini_hochberg, histogram, p_values, score_bins
from dredist.solve.tails import Part, Tails


@given(st.integers(0, 10**6), st.integers(0, 80), st.sampled_from([0.011, 0.053, 0.21]))
def test_flags_from_histograms_are_those_of_scipy(seed, anomalies, fdr):
    rng = np.random.default_rng(seed)
    reference = rng.exponential(size=2000).astype(np.float32)
    scores = np.r_[rng.exponential(size=500), 5 + rng.exponential(3, anomalies)].astype(np.float32)
    by_bin = p_values(histogram(reference))
    p = by_bin[score_bins(scores)]
    ranks = ((reference >= scores[:, None]).sum(axis=1) + 1) / 2001
    assert np.all(p >= ranks) and np.all(p <= ranks + 0.03)
    threshold, count = benjamini_hochberg(histogram(scores), by_bin, fdr)
    np.testing.assert_array_equal(scores >= threshold, false_discovery_control(p) <= fdr)
    assert count == np.sum(scores >= threshold)


def test_tails_are_log_survival_and_keep_extremes_apart():
    tails = Tails.learn(np.random.default_rng(0).exponential(2, (1, 200_000)), [Part("distance")])
    values = tails(np.array([[1, 4, 9, 12, 1e3, 1e6]], np.float32))[0]
    np.testing.assert_allclose(values[:4], [0.5, 2, 4.5, 6], atol=0.1)
    assert values[3] < values[4] < values[5] < 200
