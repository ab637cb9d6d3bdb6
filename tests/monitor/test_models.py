"""Embeddings and a model's performance as signals."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dredist
from dredist import InputError
from tests.monitor.helpers import command, configure, day, field, gauges, run, write

CENTERS = np.random.default_rng(0).normal(size=(5, 48))
TURN = np.linalg.qr(np.random.default_rng(1).normal(size=(48, 48)))[0]
BREAKS = {
    10: (lambda v: 0 * v, "v is all zero in 100% of rows"),
    12: (lambda v: v[:20], "v is not 48 finite numbers in 100% of rows"),
    14: (lambda v: 3 * v, "the norm of v averages 3, usually 1"),
    16: (lambda v: TURN @ v, "the rows differ from the baseline, most in v"),
}


def land(folder, number, frame):
    write(folder / "lake" / f"date={day(number)}" / "part-0.parquet", pa.Table.from_pandas(frame))


def test_broken_embeddings_alert_by_name(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(18):
        x = CENTERS[rng.integers(5, size=300)] + rng.normal(size=(300, 48))
        change = BREAKS.get(number, [np.positive])[0]
        land(
            tmp_path,
            number,
            pd.DataFrame({"v": [change(v / np.linalg.norm(v)) for v in x], "n": rng.random(300)}),
        )
    config = configure(tmp_path)
    findings = field(run(config), "findings")
    assert [name for name in findings if findings[name]] == list(map(day, BREAKS))
    for number, (_, words) in BREAKS.items():
        assert [words in each["text"] for each in findings[day(number)]] == [True], findings[day(number)]
    for number in (10, 12):
        assert len(dredist.Monitor(config).explain(day(number)).rows_of(1, top=None)) == 300
    assert "lies apart" in dredist.Monitor(config).explain(day(16)).findings["text"][0]


def predictions(rng, rows, hard_share):
    """The error is 1 in easy rows and 10 in hard ones."""
    is_hard = rng.random(rows) < hard_share
    frame = pd.DataFrame({"kind": np.where(is_hard, "hard", "easy"), "guess": rng.normal(size=rows)})
    return frame.assign(y=frame["guess"] + rng.choice([-1, 1], rows) * np.where(is_hard, 10, 1))


def test_a_worse_estimate_alerts_and_a_better_one_does_not(tmp_path):
    rng = np.random.default_rng(0)
    predictions(rng, 1000, 0.3).to_parquet(tmp_path / "holdout.parquet")
    for number, share in enumerate([*[0.3] * 9, 0.8, 0.02]):
        land(tmp_path, number, predictions(rng, 400, share).drop(columns="y"))
    section = ["[performance]", 'reference = "holdout.parquet"', 'label = "y"', 'prediction = "guess"']
    config = configure(tmp_path, "[alert]", 'mute = ["categories", "effect"]', *section)
    summary = run(config)
    assert summary["alerts"] == [day(9)] and field(summary, "findings")[day(9)][0]["kind"] == "performance"
    assert field(summary, "performance")[day(9)]["estimate"] == pytest.approx(1 + 9 * 0.8, rel=0.07)
    assert gauges(tmp_path)["performance"] == dredist.Monitor(config).history["performance"].iloc[-1]

    land(tmp_path, 11, predictions(rng, 400, 0.3).assign(guess=np.nan))
    assert command("run", config) == 2
    with pytest.raises(InputError, match=r"performance\.prediction is missing"):
        run(configure(tmp_path, *section[:-1]))
