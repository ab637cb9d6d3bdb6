"""The whole detector on the kinds of table that mislead simpler ones."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score

import dredist
from dredist.detector.cautions import cautions, guarantee_holds
from dredist.detector.fit import Fit, fit_detector
from dredist.detector.resuming import fit_from_stored, fit_to_stored
from dredist.engine.inputs import open_table, open_tables
from dredist.solve.discovery import benjamini_hochberg, histogram


class Judged:
    def __init__(self, reference, data):
        data = pd.DataFrame(data).rename(columns=str)
        tables = (None, open_table(data))
        if reference is not None:
            tables = open_tables(reference=pd.DataFrame(reference).rename(columns=str), data=data)
        self.fit, self.rows = fit_detector(*tables, "combined"), pa.RecordBatch.from_pandas(data)
        outputs = self.fit.scoring(self.rows, 0)
        self.score, self.p, self.histogram = outputs["score"], outputs["p_value"], histogram(outputs["score"])
        self.flagged = self.score >= benjamini_hochberg(self.histogram, self.fit.scoring.p_by_bin, 0.05)[0]
        self.extreme = np.flatnonzero(self.score >= self.fit.scoring.extreme_threshold(len(data))).tolist()
        self.cautions = " ".join(cautions(self.fit, self.histogram, 0.05))
        self.is_guaranteed = guarantee_holds(self.fit, self.histogram)

    def precision(self, planted):
        return average_precision_score(np.arange(len(self.score)) < planted, self.score)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def counts(rng, rows):
    """Like entities: most rows are one of a few patterns, and some columns are all zero."""
    return np.column_stack(
        [3 + rng.poisson(0.1, (rows, 3)), rng.poisson(0.3, rows), np.zeros((rows, 4), int)]
    )


def test_a_spike_on_an_ordinary_value_is_found(rng):
    reference, data = rng.normal(size=(2, 2000, 5)).round(2)
    data[:80, 3] = 0.37
    assert Judged(reference, data).precision(80) > 0.8


@pytest.mark.parametrize("has_reference", [True, False])
def test_three_equal_far_values_are_extreme_and_nothing_else_is(has_reference, rng):
    reference, data = rng.normal(size=(2, 1500, 12))
    data[:3, 4] = 40
    judged = Judged(reference if has_reference else None, data)
    assert judged.extreme == [0, 1, 2] and judged.flagged.sum() <= 3
    assert judged.is_guaranteed == has_reference == ("no reference" not in judged.cautions)


def test_a_group_stands_out_with_no_reference(rng):
    data = rng.normal(size=(2000, 8))
    assert dredist.outliers(data).findings.empty
    data[:30, 3:6] += 60
    assert sorted(dredist.outliers(data).rows_of(1, top=None).index) == list(range(30))
    # Where rare counts are ordinary, the group ranks first, and those are not flagged with it.
    data = counts(rng, 2000)
    data[:30, 3:6] = 25
    judged = Judged(None, data)
    assert judged.precision(30) > 0.9 and judged.flagged[30:].sum() < 10


def test_a_far_number_is_extreme_though_another_column_has_wild_values(rng):
    reference, data = np.stack([rng.standard_cauchy((2, 3000)) ** 2, rng.uniform(size=(2, 3000))], axis=2)
    reference[0, 0] = 1e12
    data[:3, 1] = 9, 12, -8
    assert sorted(dredist.outliers(reference, data).extreme.index) == [0, 1, 2]


def test_copies_in_the_reference_flag_nothing(rng):
    judged = Judged(
        rng.permutation(np.repeat(rng.normal(size=(200, 4)), 20, axis=0)), rng.normal(size=(2000, 4))
    )
    assert not judged.flagged.any() and np.mean(judged.p <= 0.05) < 0.09
    assert judged.p.min() >= 1 / 202 and "about 20 times over" in judged.cautions


def test_copies_in_the_data_are_not_outliers_and_their_folds_are_restored(rng):
    judged = Judged(rng.normal(size=(2000, 3)), np.repeat(rng.normal(size=(100, 3)), 20, axis=0))
    assert np.mean(judged.p <= 0.05) < 0.12 and len(np.unique(judged.score)) == 100
    restored = fit_from_stored(fit_to_stored(judged.fit)).scoring
    np.testing.assert_array_equal(restored(judged.rows, 0)["score"], judged.score)


def test_natural_ties_are_not_copies_and_a_new_count_scores_high(rng):
    reference, data = counts(rng, 3000), counts(rng, 3000)
    data[:30, 5], data[30:60, 0] = 1, 2
    judged = Judged(reference, data)
    assert judged.is_guaranteed and judged.fit.scoring.calibration.sum() == 3000
    assert (
        judged.flagged[:60].all() and judged.flagged[60:].sum() < 10 and np.mean(judged.p[60:] <= 0.01) < 0.02
    )


def test_anomalies_in_the_reference_do_not_shelter_their_like(rng):
    reference, data = rng.normal(size=(2, 2000, 6))
    reference[:100, :2] += 5
    data[:20, :2] += 5
    judged = Judged(reference, data)
    assert judged.precision(20) > 0.9 and "outliers of its own" in judged.cautions


def test_drift_from_day_to_day_counts_as_ordinary(rng):
    def days(first, count):
        # Each day has a mean of its own, so its rows are close only to each other.
        x = np.repeat(rng.normal(size=(count, 4)), 100, axis=0) + rng.normal(0, 0.1, (100 * count, 4))
        times = pd.Timestamp("2024-01-01") + pd.to_timedelta(first + np.arange(len(x)) / 100, "D")
        return pd.DataFrame(x).assign(at=times)

    judged = Judged(days(0, 28), days(28, 14))
    assert not judged.flagged.any() and np.median(judged.p) > 0.15
    assert not judged.is_guaranteed and "drift" in judged.cautions


def test_a_saved_model_notices_drift(rng):
    reference, data = rng.normal(size=(2, 1500, 3))
    judged = Judged(reference, data)
    saved, moved = Fit.of(judged.fit.model), judged.fit.model.score(1.5 * data)["score"]
    assert guarantee_holds(saved, judged.histogram) and not guarantee_holds(saved, histogram(moved))


def test_rounded_values_look_no_commoner_in_the_data_when_one_layout_serves_all_folds(rng, monkeypatch):
    monkeypatch.setattr("dredist.detector.fit.OWN_LAYOUTS_UP_TO", 0)
    assert np.mean(Judged(*rng.normal(0, 1.5, (2, 1000, 20)).round(2)).p <= 0.05) < 0.09
