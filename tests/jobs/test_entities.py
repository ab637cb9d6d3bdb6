"""Entities judged by their behaviour, from events to findings."""

import gc
import json

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.report import render


def sessions(count, seed, **odd):
    """Each opens, reads a few times and closes. ``odd`` gives further sessions' actions."""
    rng = np.random.default_rng(seed)
    actions = {f"s{seed}-{i}": ["open", *["read"] * rng.integers(1, 6), "close"] for i in range(count)} | odd
    rows = pd.DataFrame(
        [(key, each) for key, own in actions.items() for each in own], columns=["session", "action"]
    )
    starts = rows.groupby("session")["action"].transform(lambda _: rng.integers(0, 80_000)).astype(int)
    seconds = starts + rows.groupby("session").cumcount()
    return rows.assign(ts=pd.to_datetime(1_700_006_400 + seconds, unit="s", utc=True)).sort_values(
        "ts", kind="stable"
    )


ODD = {
    "greedy": ["open", *["read"] * 300, "close"],
    "backwards": ["close", "read", "read", "open"],
    "it's new": ["open", "read", "sudo", "close"],
}
REFERENCE, DATA = sessions(600, 0), sessions(300, 1, **ODD)


@pytest.fixture(scope="module")
def result():
    return dredist.outliers(REFERENCE, DATA, entity="session", keep="events")


def test_there_is_a_score_for_each_entity(result):
    assert result.scores.set_index("session")["events"].to_dict() == DATA["session"].value_counts().to_dict()
    assert set(result.scores.nlargest(3, "score")["session"]) == set(ODD)


def test_findings_name_the_entity_and_what_it_did(result):
    told = {text.partition(":")[0].removeprefix("session "): text for text in result.findings["text"]}
    assert set(told) == set(ODD)
    assert "action read 300 times (usually 1 to 5)" in told["greedy"]
    assert "action sudo once (usually 0)" in told["it's new"]
    assert "right after" in told["backwards"]
    assert "3 of 303 entities" in render.page(result)


def test_a_findings_filter_and_rows_are_its_events(result):
    for finding in result.findings.itertuples():
        rows = result.rows_of(finding.id, top=None)
        own = DATA[DATA["session"] == rows["session"].iloc[0]]
        assert rows.index.tolist() == own.index.tolist()
        assert finding.rows == len(own) == len(dredist.read(dredist.source(DATA, where=finding.where)))


def test_many_entities_that_did_the_same_are_one_finding():
    unclosed = {f"left{i}": ["open", "read", "read"] for i in range(20)}
    found = dredist.outliers(REFERENCE, sessions(300, 1, **unclosed), entity="session")
    assert "19 more did much the same" in found.findings["text"][0]
    assert set(found.rows_of(1, top=None)["session"]) == set(unclosed)


def test_ordinary_entities_give_no_finding():
    found = dredist.outliers(REFERENCE, sessions(300, 2), entity="session")
    assert not found.alert and found.findings.empty
    assert len(render.overview(found).table) == 5


def test_windows_ignore_rules_and_missing_keys_through_a_shuffle(tmp_path, monkeypatch):
    monkeypatch.setattr("dredist.engine.grouping.BUCKET_ROWS", 1200)
    monkeypatch.setattr(render, "page", lambda *_: "")
    data = DATA.assign(session=DATA["session"].mask(DATA["session"] == "s1-0"))
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "known.toml").write_text("[[ignore]]\nwhere = \"session = 'greedy'\"\n")
    options = {"entity": "session", "every": "6h", "ignore": tmp_path / "known.toml", "out": tmp_path / "out"}
    found = dredist.outliers(REFERENCE, tmp_path / "data.csv", **options)
    judged = data[data["session"].notna() & (data["session"] != "greedy")]
    windows = set(zip(judged["session"], judged["ts"].dt.floor("6h"), strict=True))
    for scores in (found.scores.compute(), pd.read_parquet(tmp_path / "out" / "scores")):
        assert sorted(zip(scores["session"], scores["window"], strict=True)) == sorted(windows)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["n_ignored"] == 302
    assert summary["notes"][0].startswith(f"{data['session'].isna().sum()} of the")
    assert not list((tmp_path / "out").glob(".unfinished*"))


def test_a_saved_model_judges_new_events(result, tmp_path):
    result.model.save(tmp_path / "model.zarr")
    model, later = (
        dredist.load(tmp_path / "model.zarr"),
        sessions(100, 3, late=["open", *["drop"] * 9, "close"]),
    )
    pd.testing.assert_frame_equal(model.score(later), result.model.score(later))
    assert "session late: a rare action 9 times" in dredist.outliers(model, later).findings["text"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entity": "sesion"}, "Did you mean 'session'"),
        ({"every": "1h"}, "needs --entity"),
        ({"entity": "session", "every": "soon"}, "--every cannot be 'soon'"),
        ({"entity": "session", "time": "action"}, "holds no times"),
        ({"entity": "session", "every": "1h", "exclude": "nothing"}, "no column 'nothing'"),
        ({"entity": "session", "keep": "action"}, "cannot be kept"),
        ({"entity": "session", "sample": False}, "cannot go with"),
        ({"entity": "action"}, "only 3 of 'action'"),
    ],
)
def test_bad_options_say_why(options, message):
    with pytest.raises(dredist.InputError, match=message):
        dredist.outliers(REFERENCE, **options)


def test_many_entities_wait_on_disk_for_as_long_as_their_scores_do(tmp_path, monkeypatch):
    monkeypatch.setattr("dredist.engine.grouping.BUCKET_ROWS", 1200)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scores = dredist.outliers(REFERENCE, DATA, entity="session").scores
    gc.collect()
    assert list(tmp_path.glob("*/*.parquet"))
    assert sorted(scores.compute()["session"]) == sorted(set(DATA["session"]))
    del scores
    gc.collect()
    assert not list(tmp_path.iterdir())
