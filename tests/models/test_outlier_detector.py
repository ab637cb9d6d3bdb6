import warnings

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dredist

REFERENCE, DATA = np.random.default_rng(0).normal(50, 1, (2, 400, 2))
DATA[:20] += 8


def test_it_flags_the_rows_that_the_job_flags():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        flags = dredist.OutlierDetector(reference=REFERENCE).fit_predict(DATA)
    assert (flags[:20] == -1).all()
    # The job scores each row without its fold, so a row at the threshold may fall on either side.
    assert (flags == -1).sum() == pytest.approx(dredist.outliers(REFERENCE, DATA).n_flagged, abs=2)


def test_a_reference_that_missed_the_preparation_is_pointed_out():
    with pytest.warns(UserWarning, match="prepared as X was"):
        make_pipeline(StandardScaler(), dredist.OutlierDetector(reference=REFERENCE)).fit(DATA)


@pytest.mark.parametrize("option", [{"contamination": "auto"}, {"fdr": None}])
def test_an_option_that_is_no_number_is_refused(option):
    with pytest.raises(dredist.InputError, match=next(iter(option))):
        dredist.OutlierDetector(**option).fit(DATA)


def test_a_loaded_detector_asks_for_its_reference_before_refitting(tmp_path):
    dredist.OutlierDetector(reference=REFERENCE).fit(DATA).save(tmp_path / "with")
    loaded = dredist.load(tmp_path / "with")
    with pytest.raises(dredist.InputError, match="reference is not saved"):
        loaded.fit(DATA)
    assert (loaded.set_params(reference=REFERENCE).fit_predict(DATA)[:20] == -1).all()
    dredist.OutlierDetector().fit(DATA).save(tmp_path / "without")
    assert dredist.load(tmp_path / "without").reference is None
