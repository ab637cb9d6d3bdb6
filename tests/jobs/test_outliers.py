import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client
from sklearn.metrics import roc_auc_score

import dredist
from benchmarks.outlier_logs import with_tunnels
from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows


def table(rows, seed):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    columns = {"b": a + 0.2 * rng.normal(size=rows), "size": rng.lognormal(size=rows), "constant": 1.5}
    return pd.DataFrame({"a": a, **columns, "kind": rng.choice(list("xyz"), rows), "empty": np.nan})


REFERENCE, CLEAN = table(3000, 0), table(1000, 1)
DATA = CLEAN.assign(size=np.where(CLEAN.index < 30, 1e6, CLEAN["size"]))


@pytest.fixture(scope="module")
def result():
    return dredist.outliers(REFERENCE, DATA, keep=["kind"])


@pytest.fixture(params=["a layout for each fold", "one layout"])
def either_size(request, monkeypatch):
    if request.param == "one layout":
        monkeypatch.setattr("dredist.detector.fit.OWN_LAYOUTS_UP_TO", 0)


def test_strong_anomalies_are_flagged_and_explained(result):
    assert list(result.scores) == ["score", "p_value", "ratio", "kind"]
    assert set(range(30)) <= set(result.flagged.index)
    assert len(result.flagged) == result.n_flagged == (result.scores["score"] >= result.threshold).sum() < 38
    assert result.flagged["score"].is_monotonic_decreasing
    assert (result.flagged.loc[range(30), "top_column"] == "size").all()
    assert result.flagged.loc[0, "reason"].startswith("size = 1,000,000 (usually 0.")
    assert result.alert and (result.findings["column"][0], result.findings["rows"][0]) == ("size", 30)
    assert result.scores["ratio"][:30].mean() < 0.7 < 0.9 < result.scores["ratio"][30:].mean() < 1.1


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        ({"kind": "never seen"}, {"kind"}),
        ({"constant": 1.6}, {"constant"}),
        ({"empty": 4.0}, {"empty"}),
        ({"size": np.nan}, {"size"}),
        ({"size": np.inf}, {"size"}),
        ({"a": 1.0, "b": -1.0}, {"a", "b"}),
    ],
)
def test_each_sort_of_oddity_is_found_and_named(change, columns):
    found = dredist.outliers(REFERENCE, pd.concat([CLEAN[:25].assign(**change), CLEAN[25:]])).flagged
    assert found.index.isin(range(25)).sum() >= 23
    assert found[found.index < 25]["top_column"].isin(columns).mean() > 0.9


def test_a_group_inside_the_references_range_is_found():
    rng = np.random.default_rng(0)
    reference, data = rng.normal(size=(2, 4000, 4))
    data[:160] = rng.normal([1.2, -1.2, 1, 0], 0.1, (160, 4))
    assert roc_auc_score(np.arange(4000) < 160, dredist.outliers(reference, data).scores["score"]) > 0.97


def test_anomalies_that_are_commoner_in_the_reference_still_rank_high():
    reference, data = np.random.default_rng(0).normal(size=(2, 3000, 4))
    reference[:150, 0] += 6
    data[:30, 0] += 6
    assert roc_auc_score(np.arange(3000) < 30, dredist.outliers(reference, data).scores["score"]) > 0.8


@pytest.mark.parametrize("method", ["combined", "ulsif"])
def test_p_values_are_honest_in_the_fit_and_on_new_rows(method, either_size):
    fits = [dredist.outliers(table(1500, s), table(1500, 100 + s), method=method) for s in range(8)]
    in_fit = np.concatenate([fit.scores["p_value"] for fit in fits])
    on_new = np.concatenate([fit.model.score(table(1500, 200 + s))["p_value"] for s, fit in enumerate(fits)])
    for p in (in_fit, on_new):
        for level in (0.01, 0.05):
            assert 0.4 * level < np.mean(p <= level) < level + 3 * np.sqrt(3 * level / len(p))


def test_chunking_files_and_workers_change_nothing(either_size, tmp_path, monkeypatch):
    expected = dredist.outliers(REFERENCE, DATA)
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 170)
    DATA.to_parquet(tmp_path / "data.parquet", row_group_size=85)
    with Client(n_workers=2, processes=False, dashboard_address=None) as client:
        other = dredist.outliers(
            dd.from_pandas(REFERENCE, npartitions=7), tmp_path / "data.parquet", out=tmp_path / "o"
        )
        assert client.status == "running"
        scores = other.scores.compute()
    pd.testing.assert_frame_equal(scores[["score", "ratio"]], expected.scores[["score", "ratio"]], atol=2e-3)
    assert set(other.flagged.index) == set(expected.flagged.index)
    written = pd.read_parquet(tmp_path / "o" / "scores")
    assert len(list((tmp_path / "o" / "scores").iterdir())) > 3
    assert written["source_row"].tolist() == list(range(1000)) and written["score"].equals(scores["score"])


@pytest.mark.parametrize("change", [lambda x: x * 1e4, lambda x: x + 1e9, lambda x: x.astype(np.float32)])
def test_units_offsets_and_types_change_nothing(change, result):
    changed = (frame.assign(a=change(frame["a"]), b=change(frame["b"])) for frame in (REFERENCE, DATA))
    moved = np.abs(dredist.outliers(*changed).scores["score"] - result.scores["score"])
    # Rounding may take a few rows across a fern's cut, or across the screen.
    assert moved.median() < 0.001 and moved.quantile(0.95) < 0.02 and moved.max() < 0.2


def test_the_same_call_gives_the_same_result(result):
    pd.testing.assert_frame_equal(
        dredist.outliers(REFERENCE, DATA, keep="kind").scores, result.scores, check_exact=True
    )


def test_the_same_table_on_both_sides_has_ratio_one_and_no_flags():
    same = dredist.outliers(REFERENCE, REFERENCE)
    assert same.n_flagged == 0 and same.flagged.empty and same.findings.empty
    # A row is left out of the data's count, while its copy stays in the reference's.
    assert same.scores["ratio"].between(1, 1.2).all() and same.scores["ratio"].median() < 1.01


def test_a_saved_model_scores_a_row_alike_alone_and_in_a_batch(result, tmp_path):
    result.model.save(tmp_path / "m")
    model, batch = dredist.load(tmp_path / "m"), result.model.score(DATA)
    for row in (0, 517, 999):
        pd.testing.assert_frame_equal(model.score(DATA.iloc[[row]]), batch.iloc[[row]], check_exact=True)
    assert set(range(30)) <= set(dredist.outliers(model, DATA).flagged.index)
    with pytest.raises(dredist.InputError, match="lacks 'size'"):
        model.score(DATA.drop(columns="size"))


@pytest.mark.parametrize(("references", "rows"), [(8, 1), (8, 50), (200, 2), (30_000, 200), (200, 30_000)])
def test_tiny_and_unequal_tables_get_valid_scores(references, rows, either_size):
    found = dredist.outliers(table(references, 5), table(rows, 6))
    assert found.n_flagged <= 1 and np.isfinite(found.scores.to_numpy()).all()
    assert (references == 8) == any("too small" in note for note in found.summary()["notes"])


def test_identical_rows_give_a_valid_result():
    data = np.r_[np.zeros((280, 3)), np.ones((20, 3))]
    assert dredist.outliers(np.zeros((900, 3)), data).flagged.index.sort_values().tolist() == list(
        range(280, 300)
    )


def test_a_period_column_is_left_out_but_a_rescaled_one_shows():
    reference, data = REFERENCE.assign(month=1), CLEAN.assign(month=2)
    assert dredist.outliers(reference, data).n_flagged == 0
    assert dredist.outliers(reference, data.assign(size=data["size"] * 1e4)).n_flagged > 950


def test_a_filter_keeps_each_rows_label():
    found = dredist.outliers(REFERENCE, dredist.source(DATA.set_axis(DATA.index + 5000), where="kind = 'x'"))
    assert found.scores.index.equals(DATA.index[DATA["kind"] == "x"] + 5000)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.assign(score=1), {"keep": ["score"]}, "cannot be kept"),
        (DATA, {"columns": ["sise"]}, "Did you mean 'size'"),
        (DATA.assign(a="word"), {}, "'a' should hold numbers"),
        (DATA[:0], {}, "no rows"),
        (DATA.add_prefix("other "), {}, "no columns in common"),
        (np.zeros((5, 2)), {}, "equally wide"),
        (DATA, {"fdr": 5}, "fdr"),
        (DATA, {"method": "knn"}, "method"),
        (7, {}, "not a table"),
    ],
)
def test_bad_input_says_what_is_wrong(data, options, message):
    with pytest.raises(dredist.InputError, match=message):
        dredist.outliers(REFERENCE, data, **options)


def test_tunnels_in_the_zeek_log_are_found_and_blamed_on_the_query(data_dir):
    log = open_table(data_dir / "zeek" / "dns.log.gz")
    rows: pa.Table = take_rows(log, log.columns, np.arange(log.rows), label="").data.cast(log.schema)
    before, after, planted = with_tunnels(rows, seed=0)
    found = dredist.outliers(before, after)
    assert roc_auc_score(planted, found.scores["score"]) > 0.99
    assert (found.flagged[planted[found.flagged.index]]["top_column"] == "query").mean() > 0.9


@pytest.mark.parametrize("planted", [200, 600])
def test_a_group_inside_the_range_is_flagged_however_large_it_is(planted):
    rng = np.random.default_rng(0)
    reference, data = rng.normal(size=(2, 2000, 6))
    data[:planted] = 0.5 + 0.1 * rng.normal(size=(planted, 6))
    result = dredist.outliers(reference, data)
    assert (result.scores["score"][:planted] >= result.threshold).mean() > 0.9


def test_a_stuck_value_that_the_reference_lacks_is_found_among_many_columns():
    rng = np.random.default_rng(0)
    reference, data = rng.normal(0, 300, size=(2, 3000, 16)).round()
    data[:60, 3] = 17.5
    result = dredist.outliers(reference, data)
    assert (result.scores["p_value"][:60] < 0.01).mean() > 0.8
