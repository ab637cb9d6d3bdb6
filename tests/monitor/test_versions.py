import sys

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

import dredist
from dredist import InputError
from tests.monitor.helpers import configure, day, field, rows, run, stored_sketch
from tests.tables.lake_writers import delete_by_vector

ICEBERG = 'catalog = "catalog.db"\ntable = "shop.orders"'


def orders(number, count=200, **options):
    ids = pa.array(range(1000 * number, 1000 * number + count))
    table = rows(number, count, **options).append_column("id", ids)
    return table.append_column("loaded", pa.repeat(day(number), count))


def corrections():
    """Thirty rows of the first load with new values, and twenty new rows."""
    return pa.concat_tables([orders(0, 30, move=5), orders(9, 20, move=5)])


def delta_history(path):
    for number in range(3):
        write_deltalake(path, orders(number), mode="append", partition_by=["kind"])
    table = DeltaTable(path)
    table.optimize.compact()
    table.delete("id >= 2100")
    merge = table.merge(corrections(), "s.id = t.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    write_deltalake(path, orders(4, 150), mode="overwrite")


def iceberg_table(folder, warehouse=None, **properties):
    catalog = SqlCatalog(
        "lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=warehouse or f"file://{folder}/lake",
        **{"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"},
    )  # fmt: skip
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", orders(0).schema, properties=properties)
    for number in range(3):
        table.append(orders(number))
    return table


def test_a_delta_version_is_the_rows_that_it_added(tmp_path, files_read):
    delta_history(tmp_path / "lake")
    config = configure(tmp_path, "[alert]", "threshold = 0.1")
    summary = run(config)
    assert field(summary, "rows") == {"0": 200, "1": 200, "2": 200, "5": 50, "6": 150}
    assert summary["alerts"] == ["5"]
    merged = stored_sketch(config, "5")
    assert merged.sums == pytest.approx(dredist.sketch(corrections(), like=merged).sums, abs=1e-3)
    files_read.clear()
    assert (run(config)["sketched"], files_read) == ([], [])


def test_a_delta_version_as_the_whole_table(tmp_path):
    delta_history(tmp_path / "lake")
    config = configure(tmp_path, 'rows = "all"')
    found = field(run(config), "rows")
    assert found == {
        v: DeltaTable(tmp_path / "lake", version=int(v)).to_pyarrow_dataset().count_rows() for v in "012456"
    }
    write_deltalake(tmp_path / "lake", orders(5), mode="append")
    summary = run(config)
    assert (summary["latest"]["rows"], summary["rows"]["read"]) == (350, 200)


def test_a_delta_table_by_period_has_no_overwritten_rows(tmp_path):
    delta_history(tmp_path / "lake")
    assert field(run(configure(tmp_path, 'time = "loaded"')), "rows") == {day(4): 150}


def test_vacuumed_versions_are_passed_over_and_a_replaced_table_is_noticed(tmp_path):
    delta_history(tmp_path / "lake")
    DeltaTable(tmp_path / "lake").vacuum(0, dry_run=False, enforce_retention_duration=False)
    summary = run(configure(tmp_path))
    assert field(summary, "rows") == {"6": 150}
    assert "Version 0 cannot be read any more" in summary["notes"][0]
    (tmp_path / "lake").rename(tmp_path / "old")
    write_deltalake(tmp_path / "lake", orders(0))
    with pytest.raises(InputError, match="new folder"):
        run(configure(tmp_path))


def test_a_delete_by_deletion_vector_adds_no_rows_and_shrinks_the_whole_table(tmp_path):
    write_deltalake(tmp_path / "lake", orders(0), configuration={"delta.enableDeletionVectors": "true"})
    delete_by_vector(tmp_path / "lake", [3, 5])
    write_deltalake(tmp_path / "lake", orders(1), mode="append")
    assert field(run(configure(tmp_path)), "rows") == {"0": 200, "2": 200}
    whole = configure(tmp_path, 'rows = "all"', top='store = "whole"')
    assert field(run(whole), "rows") == {"0": 200, "1": 198, "2": 398}


def test_an_iceberg_snapshot_is_the_rows_that_it_added(tmp_path, files_read):
    table = iceberg_table(tmp_path)
    table.delete("id >= 2100")
    table.overwrite(orders(4, 150, move=2))
    config = configure(tmp_path, "[alert]", "threshold = 0.1", source=ICEBERG)
    summary = run(config)
    assert field(summary, "rows") == {"1": 200, "2": 200, "3": 200, "6": 150}
    assert summary["alerts"] == ["6"]
    files_read.clear()
    assert (run(config)["sketched"], files_read) == ([], [])


def test_an_iceberg_snapshot_as_the_whole_table(tmp_path):
    table = iceberg_table(tmp_path, **{"format-version": "1"})
    table.delete("id >= 2100")
    config = configure(tmp_path, 'rows = "all"', source=ICEBERG)
    assert list(field(run(config), "rows").values()) == [200, 400, 600, len(table.scan().to_arrow())]
    table.update_schema().rename_column("x", "price").commit()
    table.append(orders(5).rename_columns({"x": "price"}))
    assert (run(config)["latest"]["rows"], run(config)["alerts"]) == (700, [])


def test_a_renamed_column_is_no_shift_for_a_running_store_or_a_new_one(tmp_path):
    table = iceberg_table(tmp_path)
    run(running := configure(tmp_path, "[alert]", "threshold = 0.1", source=ICEBERG))
    table.update_schema().rename_column("x", "price").commit()
    table.append(orders(3).rename_columns({"x": "price"}))
    table.append(orders(4, move=5).rename_columns({"x": "price"}))
    assert run(running)["alerts"] == ["5"]
    new = configure(tmp_path, "[alert]", "threshold = 0.1", top='store = "new"', source=ICEBERG)
    assert run(new)["alerts"] == ["5"]


def test_iceberg_mistakes(tmp_path):
    with pytest.raises(InputError, match="cannot be read as an Iceberg catalogue"):
        run(configure(tmp_path, source=ICEBERG))
    assert not (tmp_path / "catalog.db").exists()
    iceberg_table(tmp_path)
    with pytest.raises(InputError, match=r"no table shop\.order\. Its tables: shop\.orders"):
        run(configure(tmp_path, source=ICEBERG.replace("orders", "order")))


@pytest.mark.parametrize(
    ("module", "source", "extra"),
    [("deltalake", 'path = "lake"', "delta"), ("pyiceberg.exceptions", ICEBERG, "iceberg")],
)
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, module, source, extra):
    (tmp_path / "lake" / "_delta_log").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install 'dredist\[{extra}\]'"):
        run(configure(tmp_path, source=source))
