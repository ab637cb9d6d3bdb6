"""The parts of the score, each against a plain computation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from dredist.detector.boxes import Boxes
from dredist.detector.core import Ellipsoid
from dredist.detector.parts import COMBINED, Evidence
from dredist.detector.values import Values
from dredist.solve.discovery import at_or_above, counted_once, histogram
from dredist.solve.evidence import changed_share, top_excess
from dredist.solve.tails import Tails


@given(st.integers(0, 10**6), st.integers(0, 600))
def test_the_compiled_trees_give_what_a_walk_gives(seed, rows):
    rng = np.random.default_rng(seed)
    columns = rng.integers(4, size=(5, rows)).astype(np.float32)
    edges, leaves = rng.integers(4, size=(3, 7)).astype(np.float32), rng.random((3, 8), np.float32)
    boxes, expected = Boxes(rng.integers(5, size=(3, 7)), edges, leaves), np.zeros(rows)
    for tree in range(3):
        node = np.zeros(rows, int)
        for _ in range(3):
            node = 2 * node + 1 + (columns[boxes.features[tree, node], np.arange(rows)] > edges[tree, node])
        expected += leaves[tree, node - 7]
    np.testing.assert_allclose(boxes(columns[:3].T, columns[3:]), expected, rtol=1e-6)


def test_boxes_recover_a_known_log_ratio_between_tables_of_unequal_size():
    rng = np.random.default_rng(0)
    columns, is_data = rng.random((4, 16_000), np.float32), np.arange(16_000) < 4000
    # A fifth of the data is in a box that holds a twenty-fifth of the reference.
    columns[:2, :800] /= 5
    boxes = Boxes.grow(columns, np.arange(4), is_data, rng)
    fresh = rng.random((5000, 4), np.float32)
    found, inside = boxes(fresh, np.empty((0, 5000), np.float32)), (fresh[:, :2] < 0.2).all(axis=1)
    assert np.median(found[inside]) == pytest.approx(np.log(0.2 * 25 + 0.8), abs=0.2)
    assert np.median(found[~inside]) == pytest.approx(np.log(0.8), abs=0.1)


@pytest.mark.parametrize("width", [3, 40])
def test_the_core_distance_is_mahalanobis_and_anomalies_do_not_stretch_it(width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, width)).astype(np.float32)
    x[:, 1] += 2 * x[:, 0]
    x[:200, 2] += 15
    core = Ellipsoid.of_core(x, rng)
    precision, steps = np.eye(width) / core.thinnest - core.axes @ core.axes.T, x - core.center
    expected = np.sqrt(np.einsum("ij,jk,ik->i", steps, precision, steps))
    np.testing.assert_allclose(core.distance(x), expected, rtol=1e-3, atol=1e-2)
    assert expected[:200].min() > expected[200:].max()
    assert np.linalg.inv(precision)[0, 1] > 1


def test_exact_values_are_counted_and_survive_rounding():
    known = np.array([0, -1.5, 0.25, 0.26, 2], np.float32)
    values = Values(np.array([1]), known, np.array([5]))
    column = np.array([-1.5, 0.25, 0.25 + 1e-6, 0.26 - 1e-6, 0.255, 7, -7], np.float32)
    x = np.column_stack([np.zeros_like(column), column])
    assert values.count(x).tolist() == [3, 1, 2, 1, 0]
    table = values.table(np.array([0, 500, 499, 1, 0]), np.array([0, 500, 400, 100, 0]))
    (novelty, excess), frequency = values.read(x, table)
    np.testing.assert_allclose(novelty, [0, 0, 0, 0, *[np.log(1000.5 / 1.5)] * 3], rtol=1e-6)
    assert excess[3] == pytest.approx(np.log(104 / 5)) and frequency[0].tolist() == [
        1000,
        899,
        899,
        101,
        0,
        0,
        0,
    ]


def test_evidence_has_its_closed_forms():
    base, other = np.random.default_rng(0).random((2, 1000))
    assert top_excess(base, base) == 0
    assert top_excess(base, np.r_[base[9:], np.arange(2, 11)]) == pytest.approx(np.sqrt(2 * 9 * np.log(2)))
    distance = ks_2samp(base, other + 0.3, "greater").statistic
    assert changed_share(base, other + 0.3) == pytest.approx(distance - 1.22 * np.sqrt(2e-3), abs=2e-3)


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 0.2), (0.03, 0.6, 1), (0.3, 0, 0)])
def test_the_boxes_gain_weight_for_a_small_group_and_lose_it_under_a_shift(share, least, most):
    reference, data = np.random.default_rng(0).normal(0, 0.1, (2, len(COMBINED), 5000)).astype(np.float32)
    boxes = [part.name for part in COMBINED].index("box ratio")
    data[boxes, : int(share * 5000)] += 2
    weights = Evidence.of(reference, data, Tails.learn(reference, COMBINED)).weights()
    assert weights.sum() == pytest.approx(2) and least <= weights[boxes] / 2 <= most


def test_copies_count_once():
    scores = np.random.default_rng(0).exponential(size=300)
    once = counted_once(histogram(np.repeat(scores, 7)), 7)
    np.testing.assert_array_equal(at_or_above(once), at_or_above(histogram(scores)))
