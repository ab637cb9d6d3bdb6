import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from dredist.kernel.basis import Basis, columns_of, least_distance, transform
from dredist.kernel.centers import place_centers, typical_distance
from dredist.kernel.lookups import BINS, count_bins, sum_table
from dredist.kernel.moments import Moments
from dredist.kernel.squash import squash

shapes = st.tuples(st.integers(0, 1700), st.integers(1, 23), st.integers(1, 70))


def draw(shape, dtype):
    rows, columns, centers = shape
    rng = np.random.default_rng(shape)
    x, c = rng.normal(size=(rows, columns)).astype(dtype), rng.normal(size=(centers, columns))
    basis = Basis(c, np.sqrt(columns), rng.uniform(0.5, 2, centers))
    return x, basis, np.exp(-cdist(x, c, "sqeuclidean") / (2 * (basis.sigma * basis.reach) ** 2))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@given(shapes)
def test_tile_loops_match_the_plain_formulas(dtype, tolerance, shape):
    x, basis, phi = draw(shape, dtype)
    moments, theta = basis.moments(x), np.linspace(0.1, 1, len(basis.centers))
    assert moments.n == len(x)
    np.testing.assert_allclose(moments.s1, phi.sum(axis=0), tolerance, tolerance)
    np.testing.assert_allclose(moments.s2, phi.T @ phi, tolerance, tolerance)
    np.testing.assert_allclose(basis.project(x, theta), phi @ theta, tolerance, tolerance)
    least = (cdist(x, basis.centers, "sqeuclidean") * theta + theta[::-1]).min(axis=1)
    np.testing.assert_allclose(
        least_distance(x, basis.centers, theta, theta[::-1]), least, tolerance, tolerance
    )
    least = cdist(x, basis.centers, "sqeuclidean").min(axis=1)
    np.testing.assert_allclose(least_distance(x, basis.centers), least, tolerance, tolerance)
    np.testing.assert_allclose(transform(x, basis.centers.T), x @ basis.centers.T, atol=2e-5)


@given(shapes, st.lists(st.integers(0, 1700), max_size=5))
def test_any_chunking_gives_the_same_sums_and_exactly_the_same_rows(shape, cuts):
    x, basis, _ = draw(shape, np.float32)
    chunks, theta = np.split(x, sorted(cuts)), np.linspace(-1, 1, len(basis.centers))
    total = sum(map(basis.moments, reversed(chunks)), Moments.zeros(len(theta)))
    np.testing.assert_allclose(total.s2, basis.moments(x).s2, rtol=1e-5)
    np.testing.assert_array_equal(
        np.concatenate([basis.project(c, theta) for c in chunks]), basis.project(x, theta)
    )


@given(shapes, st.floats(0, 0.4))
def test_skipping_zeros_changes_no_bit(shape, density):
    x, basis, _ = draw(shape, np.float32)
    x *= np.random.default_rng(0).random(x.shape) < density

    def results():
        scales = np.linspace(1, 2, len(basis.centers))
        distances = (least_distance(x, basis.centers, scale) for scale in (1.0, scales))
        return [basis.moments(x).s2, transform(x, basis.centers.T), *distances]

    skipping = results()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dredist.kernel.basis._room_to_skip", lambda x: None)
        for ours, plain in zip(skipping, results(), strict=True):
            np.testing.assert_array_equal(ours, plain)


@given(shapes)
def test_look_ups_match_numpy(shape):
    x = 4 * draw(shape, np.float32)[0]
    table = np.random.default_rng(0).random((x.shape[1], BINS), np.float32)
    bins = np.clip(x * np.float64(5) + BINS / 2, 0, BINS - 1).astype(int)
    # Values on a bin's edge may round either way.
    x = ((bins + 0.5 - BINS / 2) / 5).astype(np.float32)
    sums, counts = np.empty(len(x), np.float32), np.zeros((x.shape[1], BINS), np.int64)
    sum_table(columns_of(x), table, sums)
    count_bins(columns_of(x), counts)
    np.testing.assert_allclose(sums, table[np.arange(x.shape[1]), bins].sum(axis=1), rtol=1e-5)
    np.testing.assert_array_equal(counts, [np.bincount(column, minlength=BINS) for column in bins.T])


def test_far_rows_give_zero_and_never_a_subnormal_number():
    x = np.linspace(0, 200, 20_000, dtype=np.float32)[:, None]
    values = Basis(np.zeros((1, 1)), 1.0).project(x, np.ones(1))
    assert values[-1] == 0
    assert values[values > 0].min() ** 2 >= np.finfo(np.float32).tiny


@given(st.lists(st.floats(-1e15, 1e15) | st.just(np.nan), max_size=70), st.booleans())
def test_squash_is_asinh(values, skewed):
    values, out = np.array(values, dtype=float), np.empty(len(values), np.float32)
    squash(values, 3.0, 2.0, skewed, 0.5, 1.5, -7.0, out)
    inner = np.arcsinh((values - 3) / 2) if skewed else (values - 3) / 2
    np.testing.assert_allclose(out, np.nan_to_num(np.arcsinh((inner - 0.5) / 1.5), nan=-7), 1e-5, 1e-6)


def test_centres_find_separate_clusters_and_never_repeat():
    means = np.array([[0.0, 0], [10, 0], [0, 10]])
    rng = np.random.default_rng(0)
    found = place_centers(np.repeat(means, 200, axis=0) + rng.normal(0, 0.1, (600, 2)), 3, rng)
    assert cdist(means, found).min(axis=1).max() < 0.1
    assert len(place_centers(np.repeat(means, 200, axis=0), 128, rng)) == 3


def test_width_is_positive_when_most_rows_are_identical():
    x = np.r_[np.zeros((95, 2)), np.full((5, 2), 3.0)]
    assert typical_distance(x, x[:10]) == pytest.approx(np.sqrt(18))
