"""Columns of embeddings in `shift` and `outliers`."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import dredist
from dredist.solve.regions import Pooled
from dredist.tables.where import parse_where

ITEMS, ROWS = 64, 800
CENTERS = np.random.default_rng(0).normal(0, 0.8, (7, ITEMS))


def embeddings(seed, rows=ROWS, topics=range(6)):
    rng = np.random.default_rng(seed)
    x = CENTERS[rng.choice(topics, rows)] + rng.normal(size=(rows, ITEMS))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return pd.DataFrame({"v": list(x.astype(np.float32)), "shop": rng.choice(list("abcde"), rows)})


@pytest.fixture(scope="module")
def with_new_topic():
    return pd.concat([embeddings(2), embeddings(3, 50, [6])], ignore_index=True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda v: 0 * v, "v is all zero in 100% of rows where shop = 'b'"),
        (lambda v: None, "v is missing in 100% of rows where shop = 'b'"),
        (lambda v: np.append(v[1:], np.inf), "v is not finite in 100% of rows where shop = 'b'"),
        (lambda v: v[:10], "v has fewer than 64 items in 100% of rows where shop = 'b'"),
        (lambda v: 5 * v, "the norm of v is about 5 times its usual value where shop = 'b'"),
    ],
)
def test_a_defect_is_one_finding_whose_filter_selects_its_rows(change, words):
    current = embeddings(2)
    is_broken = current["shop"] == "b"
    current["v"] = [change(v) if broken else v for v, broken in zip(current["v"], is_broken, strict=True)]
    result = dredist.shift(embeddings(1), current)
    ((text, where),) = result.findings[["text", "where"]].to_numpy()
    assert result.alert and text.startswith(words)
    assert (
        dredist.read(dredist.source(current, where=where)).compute()["shop"].tolist()
        == ["b"] * is_broken.sum()
    )


def test_a_new_topic_is_a_region_whose_nearest_rows_come_first(with_new_topic, tmp_path):
    result = dredist.shift(embeddings(1), with_new_topic, out=tmp_path)
    assert result.p_value < 0.001 and result.findings["text"][0].startswith("a region of v is new")
    rows = result.rows_of(1, top=None)
    assert len(set(rows.index) ^ set(range(ROWS, ROWS + 50))) <= 3
    nearness = np.stack(rows["v"]) @ (CENTERS[6] - CENTERS[:6].mean(axis=0))
    assert nearness[:15].mean() > nearness[-15:].mean()
    assert result.plot("v").axes[0].get_xlabel() == "toward finding 1"
    private = dredist.shift(embeddings(1), with_new_topic, sample=False)
    assert private.p_value < 0.001 and "cosine" not in json.dumps(private.summary(), default=str)


def test_a_new_topic_scores_highest_also_by_the_saved_model(with_new_topic, tmp_path):
    result = dredist.outliers(embeddings(1), with_new_topic, out=tmp_path)
    assert roc_auc_score(with_new_topic.index >= ROWS, result.scores["score"]) > 0.98
    assert (
        result.findings["column"][0] == "v"
        and result.flagged["reason"].iloc[0] == "v points in an unusual direction"
    )
    later = pd.concat([embeddings(4, 300), embeddings(5, 20, [6])], ignore_index=True)
    assert roc_auc_score(later.index >= 300, dredist.load(tmp_path).score(later)["score"]) > 0.98


def test_every_container_gives_the_same_vectors(tmp_path):
    frame = embeddings(1, 200)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    fixed = pa.table(
        {"v": pa.FixedSizeListArray.from_arrays(np.concatenate(frame["v"]), ITEMS), "shop": frame["shop"]}
    )
    turned = frame.assign(v=[v[::-1] for v in frame["v"]])
    for same in (tmp_path / "a.parquet", tmp_path / "a.jsonl", fixed):
        assert not dredist.shift(same, embeddings(2, 200)).alert and dredist.shift(same, turned).alert


def test_the_permutation_test_is_uniform_on_equal_samples():
    p_values = [
        Pooled.of(*np.random.default_rng(seed).normal(size=(2, 40, 8))).p_value() for seed in range(60)
    ]
    assert np.mean(np.array(p_values) < 0.1) < 0.2 and 0.35 < np.mean(p_values) < 0.65


@given(st.lists(st.none() | st.lists(st.integers(-9, 9).map(float), max_size=3), min_size=1, max_size=8))
def test_measures_in_a_filter_agree_with_numpy(lists):
    data = pa.record_batch({"v": pa.array(lists, pa.list_(pa.float64()))})
    expected = {
        "length(v) = 2": [v is not None and len(v) == 2 for v in lists],
        "norm(v) > 4.5": [bool(v) and np.linalg.norm(v) > 4.5 for v in lists],
        "cosine(v, [1, 0]) > 0.5": [
            bool(v) and len(v) == 2 and v[0] > 0.5 * np.linalg.norm(v) for v in lists
        ],
    }
    for text, mask in expected.items():
        assert parse_where(text, ["v"], "the table").mask(data).tolist() == mask, text
