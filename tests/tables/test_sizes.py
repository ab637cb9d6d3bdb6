"""Batches and samples are bounded in bytes, and an object store sends little more than is needed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dredist
from dredist.engine.inputs import open_table
from dredist.engine.sampling import sample_rows, skim_rows
from dredist.store.history import HistoryStore
from dredist.tables.sizes import row_bytes
from dredist.tables.values import decoded

LIMIT = 2**16
TEXTS = [f"{number:05} " + "x" * 994 for number in range(6000)]
CELLS = {
    "distinct text": (pa.array(TEXTS), {"use_dictionary": False}),
    "repeated text": (pa.array(TEXTS[:3] * 2000), {}),
    "text past its dictionary": (pa.array(TEXTS), {}),
    "vectors": (pa.array([[1.0] * 125] * 6000), {}),
    "lists of text": (pa.array([[text[:500], text[500:]] for text in TEXTS]), {}),
    "text in a struct": (pa.array([{"text": text} for text in TEXTS]), {"use_dictionary": False}),
}


@pytest.fixture
def small_batches(monkeypatch):
    for module in ("sizes", "table", "formats.parquet_reader"):
        monkeypatch.setattr(f"dredist.tables.{module}.BATCH_BYTES", LIMIT)


@given(st.lists(st.none() | st.lists(st.none() | st.text(max_size=5), max_size=4), min_size=2, max_size=8))
def test_a_rows_bytes_are_those_of_its_own_cells(lists):
    texts = [items and items[0] or None for items in lists]  # noqa: RUF021
    columns = [pa.array(lists, pa.list_(pa.string())), pa.array(texts, pa.string()).dictionary_encode()]
    expected = [
        sum(4 + len((item or "").encode()) for item in items or ()) + len((text or "").encode())
        for items, text in zip(lists, texts, strict=True)
    ]
    assert row_bytes(pa.record_batch(columns, names=["a", "b"]).slice(1)).tolist() == expected[1:]


@pytest.mark.parametrize("name", CELLS)
def test_batches_are_bounded_whatever_the_cells_hold(tmp_path, small_batches, name):
    cells, options = CELLS[name]
    pq.write_table(pa.table({"cell": cells}), tmp_path / "t.parquet", **options)
    for source in (pa.table({"cell": cells}), tmp_path / "t.parquet"):
        table = open_table(source)
        (block,) = table.blocks
        runs = [decoded(run.data[0]) for run in block.runs(table.columns)]
        assert max(run.nbytes for run in runs) <= 2 * LIMIT
        assert sum(map(len, runs)) == len(cells)
    # Not only cut up afterwards: the file's reader must not have built more either.
    built = [batch[0] for batch in block.parts[0].piece.read(table.columns)]
    assert all(isinstance(array, pa.DictionaryArray) or array.nbytes <= 2 * LIMIT for array in built)


def test_a_sample_cut_to_its_bytes_favours_no_rows_and_ignores_the_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("dredist.engine.sampling._SAMPLE_BYTES", 500_000)
    frame = pd.DataFrame({"id": range(6000), "text": ["short"] * 3000 + TEXTS[:3000]})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=500)
    whole = sample_rows(open_table(frame), ["id", "text"], 4000, np.random.default_rng(0))
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 500)
    cut = sample_rows(open_table(tmp_path / "t.parquet"), ["id", "text"], 4000, np.random.default_rng(0))
    assert whole.data["id"].to_pylist() == cut.data["id"].to_pylist() == whole.labels.tolist()
    assert 498_000 < sum(map(len, whole.data["text"].to_pylist())) <= 500_000
    assert np.mean(whole.positions < 3000) == pytest.approx(0.5, abs=0.06)


def test_a_skimmed_sample_reads_few_blocks_and_favours_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 100)
    sizes = [100, 30, 100] * 100
    with pq.ParquetWriter(tmp_path / "t.parquet", pa.schema({"size": pa.int64()})) as writer:
        for size in sizes:
            writer.write_table(pa.table({"size": [size] * size}))
    table = open_table(tmp_path / "t.parquet")
    samples = [skim_rows(table, ["size"], 500, np.random.default_rng(seed)) for seed in range(20)]
    for sample in samples:
        assert len(sample) == 500
        assert (
            len(set(np.searchsorted(np.cumsum(sizes), sample.positions, "right"))) <= len(table.blocks) // 16
        )
        assert np.diff([0, *sample.positions, table.rows]).max() <= 2 * table.rows / 18 + 200
    share = np.mean([sample.data["size"].to_numpy() == 30 for sample in samples])
    assert share == pytest.approx(30 / 230, abs=0.05)


@pytest.mark.parametrize("at_once", [2**25, 2**12])
def test_a_pass_fetches_only_its_columns(s3, tmp_path, monkeypatch, at_once):
    fs, bucket = s3
    values = np.random.default_rng(0).normal(size=(6, 100_000))
    pq.write_table(
        pa.table(list(values), list("abcdef")), tmp_path / "t", row_group_size=50_000, use_dictionary=False
    )
    fs.put_file(str(tmp_path / "t"), f"{bucket}/t")
    fetched, call = [], type(fs)._call_s3

    async def counted(self, method, *arguments, **options):
        answer = await call(self, method, *arguments, **options)
        fetched.append(answer["ContentLength"] if method == "get_object" else 0)
        return answer

    monkeypatch.setattr(type(fs), "_call_s3", counted)
    monkeypatch.setattr("dredist.tables.formats.parquet_reader._FETCHED_AT_ONCE", at_once)
    (block,) = open_table(f"s3://{bucket}/t").blocks
    read = pa.Table.from_batches(batch.data for batch in block.batches(["b", "e"]))
    assert np.array_equal(read["e"], values[4])
    assert 1 <= sum(fetched) / values[:2].nbytes <= 1.2


def test_a_mistyped_bucket_is_named_and_never_made(s3):
    fs, _ = s3
    before = fs.ls("", refresh=True)
    frame = pd.DataFrame({"x": np.sin(np.arange(300.0))})
    for write in (
        lambda: dredist.sketch(frame).save("s3://mistyped/sketch.zarr"),
        lambda: HistoryStore("s3://mistyped/store").commit(0, {}),
    ):
        with pytest.raises(dredist.InputError, match="mistyped"):
            write()
    assert fs.ls("", refresh=True) == before
