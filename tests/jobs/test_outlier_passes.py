"""How much of a Parquet table the outlier jobs read, and that the rows they keep meanwhile are the right ones."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.tables.formats import columnar

FILES, ROWS = 64, 1000


class CountingFile:
    def __init__(self, stream, counts):
        self.stream, self.counts = stream, counts

    def read(self, size=-1):
        found = self.stream.read(size)
        # The footer comes with the 64 kB before it, which only in files as small as these is much.
        self.counts["bytes"] += 0 if found.endswith(b"PAR1") else len(found)
        return found

    def __getattr__(self, name):
        if name == "read_buffer":
            raise AttributeError(name)
        return getattr(self.stream, name)


@pytest.fixture
def lake(tmp_path, monkeypatch):
    """A table that counts as large. Some rows are far out, and some others are merely too many."""
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", ROWS)
    monkeypatch.setattr("dredist.jobs.outliers.tally._SEARCHED_ROWS", 6000)
    monkeypatch.setattr("dredist.detector.fit.OWN_LAYOUTS_UP_TO", ROWS)
    monkeypatch.setattr("dredist.detector.fit.SAMPLE_ROWS", 3000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=((FILES + 4) * ROWS, 12))).add_prefix("x")
    frame = frame.assign(shop=rng.choice(list("abcdefgh"), len(frame)), id=np.arange(len(frame)))
    reference, data = frame[FILES * ROWS :], frame[: FILES * ROWS].copy()
    data.loc[rng.random(len(data)) < 0.015, "x0"] += 25
    data.loc[rng.random(len(data)) < 0.15, "shop"] = "a"
    for part in range(FILES):
        data[part * ROWS :][:ROWS].to_parquet(tmp_path / f"{part:02d}.parquet", index=False)
    counts, read_groups = Counter(), columnar.read_groups
    monkeypatch.setattr(
        columnar, "read_groups", lambda stream, *a, **k: read_groups(CountingFile(stream, counts), *a, **k)
    )
    return reference, data, counts


def test_fitting_reads_the_data_twice_and_a_saved_model_once(lake, tmp_path):
    reference, _, counts = lake
    whole = sum(path.stat().st_size for path in tmp_path.iterdir())
    result = dredist.outliers(reference, tmp_path)
    assert len(result.findings) and 1.7 < counts.pop("bytes") / whole < 2.2
    assert len(dredist.outliers(result.model, tmp_path).findings)
    assert 0.9 < counts.pop("bytes") / whole < 1.15


def test_the_rows_kept_while_scoring_are_those_that_another_pass_would_fetch(lake, tmp_path):
    reference, data, _ = lake
    result = dredist.outliers(reference, tmp_path, keep=["id"])
    scored = data.assign(score=result.scores["score"].compute())
    flagged = result.flagged
    assert flagged["id"].tolist() == scored.nlargest(result.n_flagged, "score")["id"].tolist()
    assert flagged["source_row"].tolist() == (flagged["id"] % ROWS).tolist()
    assert [name[-10:] for name in flagged["source_file"]] == [
        f"{k // ROWS:02d}.parquet" for k in flagged["id"]
    ]
    assert set(result.findings["column"]) >= {"x0", "shop"}
    for finding in result.findings.itertuples():
        inside = scored.loc[dredist.read(dredist.source(tmp_path, where=finding.where))["id"].compute()]
        assert finding.rows == len(inside)
        for top in (5, 900):
            pd.testing.assert_frame_equal(
                result.rows_of(finding.id, top)[scored.columns],
                inside.nlargest(top, "score"),
                check_dtype=False,
            )
