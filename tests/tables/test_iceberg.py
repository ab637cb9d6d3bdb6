import gzip
import json
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType

import dredist
from dredist import InputError
from dredist.engine.inputs import open_table
from dredist.tables.formats.iceberg import IcebergLog
from tests.tables.lake_writers import delete_by_puffin, delete_positions, delete_values, rows_of, table_of


def numbered(start, count):
    ids = np.arange(start, start + count)
    return pa.table({
        "id": ids.astype(np.int32), "day": [date(2024, 1, 1 + i % 2) for i in ids],
        "tag": [[None, "a", "b"][i % 3] for i in ids], "s": [{"u": np.sin(i)} for i in ids],
    })  # fmt: skip


def create(folder, warehouse=None, **settings):
    settings["py-io-impl"] = "pyiceberg.io.fsspec.FsspecFileIO"
    catalog = SqlCatalog(
        "lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=warehouse or f"file://{folder}", **settings
    )
    catalog.create_namespace_if_not_exists("shop")
    table = catalog.create_table("shop.orders", numbered(0, 3).schema)
    table.update_spec().add_identity("day").commit()
    return table


@pytest.fixture
def table(tmp_path):
    created = create(tmp_path)
    created.append(numbered(0, 60))
    return created


def assert_reads_as_pyiceberg(source, table):
    expected = table.scan().to_arrow().flatten().to_pandas()
    ours, theirs = (rows.sort_values("id", ignore_index=True) for rows in (rows_of(source), expected))
    pd.testing.assert_frame_equal(ours, theirs, check_like=True)


def test_every_way_to_name_a_table_gives_its_current_rows(tmp_path, table):
    table.delete("id < 20")
    table.append(numbered(100, 10))
    folder = tmp_path / "shop" / "orders"
    for source in (folder, table, table.metadata_location, f"iceberg:{tmp_path}/catalog.db/shop.orders"):
        assert_reads_as_pyiceberg(source, table)
    for part in (folder.parent, folder / "data", folder / "data/*/*.parquet"):
        assert_reads_as_pyiceberg(part, table)
    even = [*range(20, 60, 2), *range(100, 110, 2)]
    assert rows_of(folder / "data/day=2024-01-01")["id"].tolist() == even
    folder.rename(tmp_path / "moved")
    assert open_table(tmp_path / "moved").rows == 50


def test_columns_are_matched_by_field_id(tmp_path, table):
    table.update_schema().rename_column("tag", "label").rename_column("s.u", "v").commit()
    table.update_schema().update_column("id", LongType()).add_column("tag", LongType()).commit()
    later = numbered(60, 9).rename_columns({"tag": "label"}).drop_columns("s")
    table.append(later.append_column("tag", pa.array(range(9))))
    assert_reads_as_pyiceberg(table, table)
    log = IcebergLog(tmp_path / "catalog.db", "shop.orders")
    assert list(rows_of(table_of(log.versions(whole=False)[0].load()))) == ["id", "day", "label", "s.v"]
    assert log.keep_names(["id", "s.u"]) == {"s.u": "s.v"}
    assert "s.u" in rows_of(table_of(log.versions(whole=True)[1].load()))


def test_an_imported_file_has_no_ids_and_no_partition_column(tmp_path, table):
    path = tmp_path / "imported.parquet"
    pq.write_table(numbered(60, 6).drop_columns("day"), path)
    file = DataFile.from_args(
        content=DataFileContent.DATA, file_path=str(path), file_format=FileFormat.PARQUET,
        partition=Record(19_800), record_count=6, file_size_in_bytes=path.stat().st_size,
    )  # fmt: skip
    file.spec_id = table.spec().spec_id
    with table.transaction() as transaction:
        transaction.set_properties(
            {"schema.name-mapping.default": table.schema().name_mapping.model_dump_json()}
        )
        with transaction.update_snapshot().fast_append() as append:
            append.append_data_file(file)
    table.update_schema().rename_column("tag", "label").commit()
    imported = rows_of(table).query("id >= 60")
    assert set(imported["day"]) == {date(2024, 3, 18)}
    assert imported["label"].fillna("").tolist() == ["", "a", "b"] * 2


@pytest.mark.parametrize("delete", [delete_positions, delete_by_puffin])
def test_rows_deleted_by_position(table, delete):
    table.append(numbered(60, 20))
    first = min((task.file for task in table.scan().plan_files()), key=lambda file: file.record_count)
    delete(table, first, [0, 4, 9])
    assert open_table(table).rows == 77
    assert_reads_as_pyiceberg(table, table)


def test_rows_deleted_by_value(table):
    delete_values(table, {"id": [0, 1, 2]}, (date(2024, 1, 1) - date(1970, 1, 1)).days)
    delete_values(table, {"id": [9, 10, 11, 12], "tag": [None, "a", "a", "a"]})
    table.append(numbered(9, 2).slice(0, 1))
    table.update_schema().update_column("id", LongType()).delete_column("tag").commit()
    # Row 1 is in another partition, 11 and 12 have other tags, and 9 was written again afterwards.
    assert sorted(rows_of(table)["id"]) == sorted(set(range(60)) - {0, 2, 10})


def test_a_folder_whose_current_metadata_is_in_doubt_is_refused(tmp_path, table):
    folder = tmp_path / "shop" / "orders"
    rival = shutil.copy(
        table.metadata_location.removeprefix("file://"), folder / "metadata/00002-a.metadata.json"
    )
    with pytest.raises(InputError, match="only its catalogue knows"):
        open_table(folder)
    rival.unlink()
    table.catalog.drop_table("shop.orders")
    create(tmp_path)
    with pytest.raises(InputError, match="more than one Iceberg table"):
        open_table(folder)
    for source, message in [
        ("iceberg:orders", "does not name a table"),
        ("iceberg:none/a.b", "neither a SQLite"),
    ]:
        with pytest.raises(InputError, match=message):
            open_table(source)


def test_the_catalogues_own_s3_settings_reach_the_data(tmp_path, s3, s3_endpoint, monkeypatch):
    settings = {"s3.endpoint": s3_endpoint, "s3.access-key-id": "dummy", "s3.secret-access-key": "dummy-own"}
    table = create(tmp_path, f"s3://{s3[1]}/warehouse", **settings)
    table.append(numbered(0, 300))
    assert open_table(f"s3://{s3[1]}/warehouse/shop/orders/data/day=2024-01-02").rows == 150
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    s3[0].clear_instance_cache()
    summary = dredist.shift(table, numbered(0, 300)).summary()
    assert (list(summary["rows"].values()), summary["alert"]) == ([300, 300], False)
    assert "dummy" not in repr(summary)


def metadata_path(table):
    return Path(table.metadata_location.removeprefix("file://"))


@pytest.mark.parametrize("place", ["elsewhere", "other/metadata", "shop/orders/meta"])
def test_metadata_that_lies_apart_names_its_table_and_the_folder_alone_is_refused(tmp_path, place):
    properties = {"write.metadata.path": f"file://{tmp_path}/{place}"}
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", numbered(0, 3).schema, properties=properties)
    table.append(numbered(0, 60))
    table.delete("id < 20")
    assert_reads_as_pyiceberg(metadata_path(table), table)
    with pytest.raises(InputError, match="data and metadata lie apart"):
        open_table(tmp_path / "shop/orders")
    assert open_table(tmp_path / "shop/orders/data").rows == 100


@pytest.mark.parametrize("ending", [".gz.metadata.json", ".metadata.json.gz"])
def test_compressed_metadata_in_either_spelling(table, ending):
    plain = metadata_path(table)
    packed = plain.with_name(plain.name.replace(".metadata.json", ending))
    packed.write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    assert open_table(packed).rows == open_table(packed.parent.parent).rows == 60


def test_a_default_holds_only_where_its_struct_is_not_null(tmp_path):
    table = create(tmp_path)
    rows = numbered(0, 3).drop_columns("s").append_column("s", [[{"u": 0.5}, None, {"u": None}]])
    table.append(rows)
    metadata = json.loads(metadata_path(table).read_text()) | {"format-version": 3, "next-row-id": 0}
    added = {"id": 20, "name": "b", "type": "int", "required": False, "initial-default": 7}
    struct = {"type": "struct", "fields": [added | {"id": 22}]}
    metadata["schemas"][0]["fields"][3]["type"]["fields"].append(added)
    metadata["schemas"][0]["fields"].append({"id": 21, "name": "new", "type": struct, "required": False})
    metadata_path(table).write_text(json.dumps(metadata))
    read = rows_of(metadata_path(table)).sort_values("id")
    assert read["s.b"].fillna(0).tolist() == [7, 0, 7]
    assert "new.b" not in read
