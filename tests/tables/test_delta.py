import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, WriterProperties, write_deltalake

import dredist
from dredist import InputError
from dredist.engine.inputs import open_table
from dredist.engine.sampling import take_rows
from dredist.tables.formats.delta import DeltaLog
from tests.tables.lake_writers import actions_of, commit, delete_by_vector, rows_of, table_of


def table(start):
    return pa.table(
        {
            "x": [start, start + 1, start + 2],
            "code": ["01", "a b/%é", None],
            "day": [date(2024, 1, 1)] * 3,
            "at": [datetime(2024, 1, 1, 3, tzinfo=UTC)] * 3,
            "flag": [True, False, None],
        }
    )


def test_rows_are_those_that_deltalake_reads(tmp_path):
    for start, mode in ((0, "append"), (10, "overwrite"), (20, "append")):
        write_deltalake(tmp_path, table(start), mode=mode, partition_by=["code", "day", "at", "flag"])
    DeltaTable(tmp_path).delete("x = 20")
    opened = open_table(tmp_path)
    read = [
        row for b in opened.blocks for batch in b.batches(opened.columns) for row in batch.data.to_pylist()
    ]
    expected = DeltaTable(tmp_path).to_pyarrow_dataset().to_table().sort_by("x").to_pylist()
    assert sorted(read, key=lambda row: row["x"]) == expected


def test_a_commits_partition_values_have_the_tables_types(tmp_path):
    write_deltalake(tmp_path, table(0), partition_by=["code", "day", "at", "flag"])
    logged = DeltaLog(tmp_path).versions(whole=False)[0].load().files
    assert {f.name: f.partition for f in logged} == {f.name: f.partition for f in DeltaLog(tmp_path).files()}


def numbered(start, count):
    ids = range(start, start + count)
    return pa.table({"id": ids, "part": [f"p {i % 2}" for i in ids], "s": [{"u": -i} for i in ids]})


def added_ids(path, version):
    commit = DeltaLog(path).versions(whole=False)[version].load()
    return sorted(rows_of(table_of(commit))["id"])


def test_a_folder_or_glob_inside_or_around_a_table_has_no_deleted_rows(tmp_path):
    lake = tmp_path / "lake" / "orders"
    write_deltalake(lake, numbered(0, 100), partition_by=["part"])
    write_deltalake(lake, numbered(100, 10), mode="overwrite")
    (tmp_path / "link").symlink_to(lake / "part=p%200")
    even, every = list(range(100, 110, 2)), list(range(100, 110))
    for place in ("orders/part=p%200", "orders/part=p%200/*.parquet", "orders/*=p%200", "../link"):
        assert sorted(rows_of(lake.parent / place)["id"]) == even
    for place in ("", "*", "orders/*", "*/*/*.parquet", "**/*.parquet"):
        assert sorted(rows_of(lake.parent / place)["id"]) == every
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "orders").symlink_to(lake)
    (tmp_path / "to links").symlink_to(tmp_path / "links")
    for place in ("", "*"):
        assert sorted(rows_of(tmp_path / "to links" / place)["id"]) == every
    assert "part" not in rows_of(lake / "part=p%200")
    DeltaTable(lake).delete("part = 'p 1'")
    with pytest.raises(InputError, match="is in the current version of the table"):
        open_table(lake / "part=p%201")
    assert sorted(rows_of(DeltaTable(lake, version=0))["id"]) == list(range(100))


@pytest.mark.parametrize("place", ["", "day=1", "day=1/*.parquet", ".."])
def test_a_hudi_table_is_refused_by_name(tmp_path, place):
    for folder in ("t/.hoodie", "t/day=1"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "t/.hoodie/hoodie.properties").touch()
    pq.write_table(numbered(0, 5), tmp_path / "t/day=1/a.parquet")
    with pytest.raises(InputError, match="is a Hudi table"):
        open_table(tmp_path / "t" / place)


def test_deletion_vectors_leave_the_rows_that_deltalake_reads(tmp_path, monkeypatch):
    monkeypatch.setattr("dredist.tables.table.BLOCK_ROWS", 20)
    lake, groups = tmp_path / "a lake%", WriterProperties(max_row_group_size=16)
    write_deltalake(
        lake, numbered(0, 200), partition_by=["part"], writer_properties=groups,
        configuration={"delta.enableDeletionVectors": "true"},
    )  # fmt: skip
    before = open_table(lake).token
    file = delete_by_vector(lake, [0, 7, *range(16, 32), 40])
    expected = pa.table(QueryBuilder().register("t", DeltaTable(lake)).execute("select id from t").read_all())
    opened = open_table(dredist.source(lake, where="id >= 0"))
    sample = take_rows(opened, ["id"], np.arange(opened.rows), label="")
    assert sorted(sample.data["id"].to_pylist()) == sorted(expected["id"].to_pylist())
    assert (opened.rows, open_table(lake).token != before) == (181, True)
    # source_row is the row's place in its file, where deleted rows count.
    own = pc.equal(sample.origins["source_file"], str(file))
    stored = pq.ParquetFile(file).read()["id"].take(sample.origins["source_row"].filter(own))
    assert stored.to_pylist() == sample.data["id"].filter(own).to_pylist() != []


@pytest.mark.parametrize("mode", ["name", "id"])
def test_mapped_columns_are_read_under_their_current_names(tmp_path, mode):
    mapping = {"delta.columnMapping.mode": mode}
    write_deltalake(tmp_path, numbered(0, 6), partition_by=["part"], configuration=mapping)
    metadata = next(action["metaData"] for action in actions_of(tmp_path, 0) if "metaData" in action)
    schema = json.loads(metadata["schemaString"])
    number, part, nested = schema["fields"]
    number["name"], part["name"], nested["type"]["fields"][0]["name"] = "part", "side", "v"
    commit(
        tmp_path, {"metaData": metadata | {"schemaString": json.dumps(schema), "partitionColumns": ["side"]}}
    )
    expected = [{"part": i, "s.v": -i, "side": f"p {i % 2}"} for i in range(6)]
    first = DeltaLog(tmp_path).versions(whole=False)[0].load()
    for source in (tmp_path, DeltaTable(tmp_path, version=0), table_of(first)):
        assert rows_of(source).sort_values("part").to_dict("records") == expected
    log = DeltaLog(tmp_path)
    assert log.keep_names(["s.u", "never"]) == {"s.u": "s.v"}
    assert "s.u" in rows_of(table_of(log.versions(whole=True)[0].load()))


@pytest.mark.parametrize("partition_by", [None, ["part"]])
@pytest.mark.parametrize(("predicate", "sign"), [("id >= 90", 1), ("id >= 90", -1), ("id + 1 > 90", -1)])
def test_an_overwrite_with_a_predicate_adds_only_its_own_rows(tmp_path, partition_by, predicate, sign):
    write_deltalake(tmp_path, numbered(0, 100), partition_by=partition_by)
    again = numbered(90, 10).set_column(2, "s", pa.array({"u": -sign * i} for i in range(90, 100)))
    write_deltalake(tmp_path, again, mode="overwrite", predicate=predicate)
    assert added_ids(tmp_path, 1) == list(range(90, 100))


def test_decimal_partitions_of_different_lengths(tmp_path):
    prices = [Decimal("1.50"), Decimal("100.50")]
    write_deltalake(tmp_path, pa.table({"x": [0, 1], "price": prices}), partition_by=["price"])
    assert rows_of(tmp_path).sort_values("x")["price"].tolist() == prices


@pytest.mark.parametrize("feature", ["typeWidening-preview", "variantType-preview"])
def test_a_features_preview_name_is_the_same_feature(tmp_path, feature):
    write_deltalake(tmp_path, numbered(0, 5))
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    assert open_table(tmp_path).rows == 5


def test_an_emptied_table_and_a_broken_log(tmp_path):
    write_deltalake(tmp_path, table(0))
    DeltaTable(tmp_path).delete()
    with pytest.raises(InputError, match="holds no rows"):
        open_table(tmp_path)
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("{")
    with pytest.raises(InputError, match="cannot be read as a Delta table"):
        open_table(tmp_path)


def rewrite_file(lake, change):
    add = next(action["add"] for action in actions_of(lake, 0) if "add" in action)
    pq.write_table(change(pq.read_table(lake / add["path"])), lake / add["path"])


def test_only_the_schemas_columns_are_data_in_whatever_case_a_file_spells_them(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1, 2]}))
    rewrite_file(tmp_path, lambda rows: pa.table({"ID": rows["id"], "_row-id-col-a1": [7, 8]}))
    assert rows_of(tmp_path).to_dict("list") == {"id": [1, 2]}
    assert table_of(DeltaLog(tmp_path).versions(whole=False)[0].load()).columns == ["id"]


def test_an_earlier_commit_keeps_the_columns_of_its_time(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1], "old": [2]}))
    write_deltalake(tmp_path, pa.table({"id": [3]}), mode="overwrite", schema_mode="overwrite")
    commits = (version.load() for version in DeltaLog(tmp_path).versions(whole=False))
    assert [table_of(each).columns for each in commits] == [["id", "old"], ["id"]]


def test_a_variant_is_left_out_with_a_note(tmp_path):
    write_deltalake(tmp_path, pa.table({"id": [1]}))
    rewrite_file(tmp_path, lambda rows: rows.append_column("v", [[{"value": b"\x0c", "metadata": b"\x01"}]]))
    metadata = next(action["metaData"] for action in actions_of(tmp_path, 0) if "metaData" in action)
    schema = json.loads(metadata["schemaString"])
    schema["fields"].append({"name": "v", "type": "variant", "nullable": True, "metadata": {}})
    features = {"readerFeatures": ["variantType"], "writerFeatures": ["variantType"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    commit(tmp_path, {"protocol": protocol}, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    opened = open_table(tmp_path)
    assert opened.columns == ["id"]
    assert "Column 'v'" in opened.notes[0]


@pytest.mark.parametrize("is_nested", [False, True])
def test_the_log_is_read_from_fsspecs_endpoint(tmp_path, s3, s3_endpoint, monkeypatch, is_nested):
    write_deltalake(tmp_path, numbered(0, 5))
    s3[0].put(str(tmp_path), f"{s3[1]}/t", recursive=True)
    # The same server, where it has no such table.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"{s3_endpoint}/elsewhere")
    setting = {"endpoint_url": s3_endpoint}
    monkeypatch.setitem(fsspec.config.conf, "s3", {"client_kwargs": setting} if is_nested else setting)
    assert open_table(f"s3://{s3[1]}/t").rows == 5
