"""Lazy results beside a Dask DataFrame whose labels start again in every partition."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.engine.inputs import open_table
from dredist.engine.per_row import RowMap, map_rows


def positions(data, offset):
    return {"position": offset + np.arange(len(data))}


def with_positions(data):
    return map_rows(open_table(data), RowMap(positions, ["x"], {"position": np.int64}))[0]


@pytest.fixture
def folder(tmp_path):
    for file in range(12):
        rows = pd.DataFrame({"x": np.arange(10) + 10 * file}).assign(a=1.0, b=2.0, c=3.0)
        rows.to_parquet(tmp_path / f"{file:02d}.parquet", index=False)
    return tmp_path


# Dask merges the partitions of a frame that reads few of its files' columns.
@pytest.mark.parametrize("columns", [None, ["x"]])
def test_each_row_gets_its_own_result_without_a_shuffle(folder, columns):
    frame = dd.read_parquet(folder, columns=columns)
    joined = frame.assign(position=with_positions(frame)["position"])
    assert "shuffle" not in joined.optimize(fuse=False).expr.tree_repr().lower()
    rows = joined.compute()
    assert rows["position"].tolist() == rows["x"].tolist() == list(range(120))
    assert (joined["position"] != joined["x"]).sum().compute() == 0
    assert joined[joined["x"] > 100]["position"].compute().tolist() == list(range(101, 120))
    assert joined.head(3)["position"].tolist() == [0, 1, 2]


JOINS = {
    "assign": lambda frame, results: frame.assign(position=results["position"]),
    "filter": lambda frame, results: frame[results["position"] >= 0].assign(position=lambda rows: rows["x"]),
    "some rows": lambda frame, results: frame[frame["x"] == 55].assign(position=results["position"]).dropna(),
    "join": lambda frame, results: frame.join(results),
}


@pytest.mark.parametrize("join", JOINS)
def test_a_paths_results_are_not_matched_to_labels_that_start_again(folder, join):
    with pytest.raises(dredist.InputError, match="indexed by row position"):
        JOINS[join](dd.read_parquet(folder), with_positions(folder)).compute()


def test_nor_to_those_of_text_files(folder, tmp_path_factory):
    texts = tmp_path_factory.mktemp("texts")
    dd.read_parquet(folder).to_csv(texts / "*.csv", index=False)
    with pytest.raises(dredist.InputError, match="indexed by row position"):
        JOINS["assign"](dd.read_csv(texts / "*.csv"), with_positions(texts)).compute()


@pytest.mark.parametrize("join", ["assign", "join"])
def test_a_paths_results_join_labels_that_are_positions(folder, tmp_path_factory, join):
    numbered = tmp_path_factory.mktemp("numbered")
    dd.from_pandas(pd.DataFrame({"x": range(120)}), npartitions=4).to_parquet(numbered)
    by_key = dd.read_parquet(folder).set_index("x", drop=False, divisions=[0, 50, 119]).rename_axis(None)
    for frame, path in ((dd.read_parquet(numbered), numbered), (by_key, folder)):
        rows = JOINS[join](frame, with_positions(path)).compute().sort_values("x")
        assert rows["position"].tolist() == rows["x"].tolist() == list(range(120))


def test_one_partition_alone_keeps_its_place(folder):
    results = with_positions(dd.read_parquet(folder))
    assert results.partitions[3].compute()["position"].tolist() == list(range(30, 40))


def test_empty_partitions_and_filters(folder):
    frame = dd.read_parquet(folder)
    frame = frame[(frame["x"] < 15) | (frame["x"] >= 95)]
    rows = frame.assign(position=with_positions(dredist.source(frame, where="x >= 10"))["position"]).compute()
    assert rows["position"].fillna(-1).tolist() == [-1] * 10 + list(range(30))


@pytest.fixture(scope="module")
def rows():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=600), "c": ["p", "q"] * 300})
    frame["id"] = pd.array([None, *(2**60 + i for i in range(599))], "Int64")
    frame.loc[[0, 1, 2, 400, 401, 402, 403, 404], "x"] += 50
    return frame.set_axis(pd.RangeIndex(600) * 7 + 3)


@pytest.fixture(scope="module")
def model(rows):
    return dredist.outliers(
        pd.DataFrame({"x": np.random.default_rng(1).normal(size=3000)}), rows[["x"]]
    ).model


@pytest.mark.parametrize("is_lazy", [False, True])
def test_flagged_rows_have_the_inputs_labels_and_exact_identifiers(rows, model, is_lazy):
    result = dredist.outliers(
        model, dd.from_pandas(rows, npartitions=3) if is_lazy else rows, keep=["id", "x"]
    )
    assert set(result.flagged.index) >= set(rows.index[rows["x"] > 20])
    for frame in (result.flagged, result.scores.compute() if is_lazy else result.scores):
        pd.testing.assert_frame_equal(
            frame[["id", "x"]], rows.loc[frame.index, ["id", "x"]], check_exact=True
        )


def test_a_kept_column_of_unknown_categories_keeps_its_values(rows, model):
    frame = dd.from_pandas(rows, npartitions=3).astype({"c": "category"})
    assert model.score(frame, keep="c").compute()["c"].tolist() == rows["c"].tolist()


@pytest.mark.parametrize("seed", [-1, "seven", 0.5])
def test_a_bad_seed_is_bad_input(rows, seed):
    with pytest.raises(dredist.InputError, match="random_state"):
        dredist.outliers(rows, rows, random_state=seed)


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        ([1, 2], [np.nan, 0.5], [1, 2, None, 0.5]),
        ([1, 2], ["a", None], ["1", "2", "a", None]),
        (["a", "b"], [np.nan, np.nan], ["a", "b", None, None]),
        ([True, False], [None, True], [True, False, None, True]),
        ([True, False], [np.nan, np.nan], [True, False, None, None]),
    ],
)
def test_partitions_whose_types_drift_make_one_column(model, first, second, values):
    parts = [pd.DataFrame({"x": 0.0, "n": column}) for column in (first, second)]
    frame = dd.from_map(lambda k: parts[k], [0, 1], meta=parts[0][:0], enforce_metadata=False)
    for rows in (dredist.read(frame), model.score(frame, keep="n")):
        assert [None if pd.isna(value) else value for value in rows.compute()["n"]] == values
