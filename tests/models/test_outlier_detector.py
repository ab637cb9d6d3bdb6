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
