"""The parts of the score, each against a plain computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from dredist.detector.cell_ratio import Shares, cell_ratios
from dredist.detector.distinct import once_for_each
from dredist.detector.ferns import Ferns
from dredist.detector.values import Values
from dredist.kernel.moments import Moments
from dredist.solve.discovery import at_or_above, counted_once, histogram
from dredist.solve.evidence import changed_share


@given(st.integers(0, 10**6), st.integers(0, 1200))
def test_the_compiled_ferns_count_and_look_up_the_cells_that_their_cuts_define(seed, rows):
    rng = np.random.default_rng(seed)
    columns = rng.integers(-2, 3, size=(40, rows)).astype(np.float32)
    features, cuts = rng.integers(40, size=(8, 10)), rng.integers(-2, 3, size=(8, 10))
    ferns = Ferns(features, (2048 * cuts).astype(np.int16))
    cells = 2 ** np.arange(10) @ (columns[features] > cuts[..., None])
    counts = ferns.add(ferns.zeros(), columns[:30].T, columns[30:])
    np.testing.assert_array_equal(counts, [np.bincount(each, minlength=1024) for each in cells])
    table = rng.random(counts.shape, np.float32)
    expected = np.take_along_axis(table, cells, axis=1).mean(axis=0)
    np.testing.assert_allclose(ferns.mean(table, columns[:30].T, columns[30:]), expected, rtol=1e-6)


def test_a_screen_gives_the_full_mean_only_where_it_matters():
    rng = np.random.default_rng(0)
    x, more = rng.normal(size=(500, 4)).astype(np.float32), rng.normal(size=(1, 500)).astype(np.float32)
    ferns = Ferns.around_suspects(x, more, 1, np.ones(x.shape[1]), rng)
    table = rng.random(ferns.zeros().shape, np.float32)
    rough = Ferns(ferns.features[:16], ferns.cuts[:16]).mean(table[:16], x, more)
    for cut in (0, 0.5, 1):
        found = ferns.screened_mean(table, lambda means, cut=cut: means > cut, x, more)
        np.testing.assert_allclose(found, np.where(rough > cut, ferns.mean(table, x, more), rough), rtol=1e-6)


def test_the_counts_give_what_ulsif_gives_when_it_is_refitted_without_each_row():
    rng = np.random.default_rng(0)
    cells = [rng.integers(6, size=40), rng.integers(3, 8, size=15)]
    counts = [np.bincount(each, minlength=8)[None] for each in cells]
    for table in (0, 1):
        shares = [Shares.of(each, less_one=number == table) for number, each in enumerate(counts)]
        for row, cell in enumerate(cells[table]):
            kept = [np.delete(each, row) if number == table else each for number, each in enumerate(cells)]
            reference, data = (Moments.of(np.eye(8)[each]) for each in kept)
            lam = 2 / data.n
            theta = np.linalg.solve(reference.s2 / reference.n + lam * np.eye(8), data.mean + lam)
            assert cell_ratios(*shares)[0, cell] == pytest.approx(theta[cell], rel=1e-5)


def test_the_ferns_recover_a_known_ratio_between_tables_of_unequal_size():
    rng = np.random.default_rng(0)
    reference, data, fresh = (rng.random((rows, 2), np.float32) for rows in (24_000, 8000, 5000))
    # A fifth of the data is in a box that holds a twenty-fifth of the reference.
    data[:1600] /= 5
    pooled = np.vstack([reference, data])
    ferns = Ferns.around_suspects(pooled, -pooled.max(axis=1)[None], 1, np.ones(pooled.shape[1]), rng)
    shares = (Shares.of(ferns.add(ferns.zeros(), x, -x.max(axis=1)[None])) for x in (reference, data))
    found = ferns.mean(cell_ratios(*shares), fresh, -fresh.max(axis=1)[None])
    assert np.median(found[(fresh < 0.1).all(axis=1)]) == pytest.approx(0.2 * 25 + 0.8, rel=0.2)
    assert np.median(found[(fresh > 0.4).all(axis=1)]) == pytest.approx(0.8, rel=0.1)


@pytest.mark.parametrize(("distinct", "most_measured"), [(50, 50), (10**6, 5000)])
def test_rows_that_repeat_are_measured_once(distinct, most_measured):
    numbers = np.random.default_rng(0).integers(distinct, size=5000)
    x, measured = np.array([numbers % 7, numbers // 7], np.float32).T, []

    def function(x):
        measured.append(len(x))
        return np.array([x[:, 0] + 7 * x[:, 1]])

    assert once_for_each(function, x).tolist() == [numbers.tolist()] and measured == [most_measured]


def test_exact_values_are_told_apart_and_survive_rounding():
    known = np.array([0, -1.5, 0.25, 0.26, 2], np.float32)
    values = Values(np.array([1]), known, np.array([5]), np.arange(5, dtype=np.float32)[:, None])
    column = np.array([-1.5, 0.25, 0.25 + 1e-6, 0.26 - 1e-6, 0.255, 7, -7], np.float32)
    assert values.total(np.column_stack([np.zeros_like(column), column])).tolist() == [1, 2, 2, 3, 0, 0, 0]


def test_the_changed_share_is_a_kolmogorov_smirnov_distance():
    base, other = np.random.default_rng(0).random((2, 1000))
    distance = ks_2samp(base, other + 0.3, "greater").statistic
    assert changed_share(base, other + 0.3) == pytest.approx(distance - 1.22 * np.sqrt(2e-3), abs=2e-3)


def test_copies_count_once():
    scores = np.random.default_rng(0).exponential(size=300)
    once = counted_once(histogram(np.repeat(scores, 7)), 7)
    np.testing.assert_array_equal(at_or_above(once), at_or_above(histogram(scores)))
