import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from dredist import InputError
from dredist.engine.inputs import open_table
from dredist.tables.formats.delta import DeltaLog, delta_files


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
    assert {f.name: f.partition for f in logged} == {f.name: f.partition for f in delta_files(tmp_path)}


def test_column_mapping_is_refused_by_name(tmp_path):
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    schema = {
        "type": "struct",
        "fields": [{"name": "x", "type": "long", "nullable": True, "metadata": mapping}],
    }
    metadata = {
        "id": "1", "format": {"provider": "parquet", "options": {}}, "schemaString": json.dumps(schema),
        "partitionColumns": [], "configuration": {"delta.columnMapping.mode": "name"},
    }  # fmt: skip
    actions = [{"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}, {"metaData": metadata}]
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match="uses column mapping"):
        delta_files(tmp_path)


def test_an_emptied_table_and_a_broken_log(tmp_path):
    write_deltalake(tmp_path, table(0))
    DeltaTable(tmp_path).delete()
    with pytest.raises(InputError, match="holds no rows"):
        delta_files(tmp_path)
    (tmp_path / "_delta_log" / f"{0:020}.json").write_text("{")
    with pytest.raises(InputError, match="cannot be read as a Delta table"):
        delta_files(tmp_path)
