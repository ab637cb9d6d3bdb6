import numpy as np
import pandas as pd
import pytest

from dredist.engine.inputs import open_table
from dredist.sketches.learning import learn_basis
from dredist.sketches.summing import sketch_and_tally


class Totals:
    columns = ("unwatched",)

    def __call__(self, data, positions):
        return np.array([data.column("unwatched").to_numpy().sum(), positions.sum()])


def test_tallies_match_pandas(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=900), "unwatched": rng.random(900), "g": rng.integers(3, size=900)}
    )
    for k in range(3):
        frame[300 * k : 300 * k + 300].to_parquet(tmp_path / f"{k}.parquet")
    table = open_table(tmp_path)
    basis = learn_basis(table, columns=["x"])
    groups = sketch_and_tally(table, basis, Totals(), lambda data: data.column("g"), reads=["g"])
    for key, rows in frame.groupby("g"):
        assert groups[key].sketch.rows == len(rows)
        assert groups[key].tally == pytest.approx([rows.unwatched.sum(), sum(rows.index)])
    whole = sketch_and_tally(table, basis, Totals())[None]
    assert whole.tally == pytest.approx([frame.unwatched.sum(), sum(frame.index)])
