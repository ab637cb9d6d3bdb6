import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.engine.inputs import open_table
from dredist.sketches.sketch import Sketch
from dredist.sketches.summing import sketch_groups, sketch_table, sketch_together

FIXTURES = Path(__file__).parents[1] / "fixtures"


def events(rows, start=0):
    """Made by arithmetic, so that the stored fixture's rows can be made again on any version of NumPy."""
    k = np.arange(start, start + rows)
    return pd.DataFrame(
        {
            "size": np.where(k % 17 == 0, np.nan, k * 37 % 101 + k * 7 % 13 / 16),
            "load": k * 53 % 211 / 8,
            "site": np.array(["north", "south", "east"])[k * k % 7 % 3],
            "tag": [f"t{n}" for n in k * 11 % 47],
        }
    )


@pytest.fixture(scope="module")
def table():
    return events(900)


@pytest.fixture(scope="module")
def whole(table):
    return dredist.sketch(table)


def assert_same(first, second):
    np.testing.assert_allclose(first.sums, second.sums, rtol=1e-4, atol=1e-3)
    assert (first.present, first.others) == (second.present, second.others)
    if len(first.distinct.hashes) and len(second.distinct.hashes):
        np.testing.assert_array_equal(first.distinct.hashes, second.distinct.hashes)
        np.testing.assert_array_equal(first.distinct.copies, second.distinct.copies)


@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, 899), max_size=4), seed=st.integers(0, 99))
def test_any_cutting_and_order_of_the_rows_adds_up_to_the_same_sketch(table, whole, cuts, seed):
    parts = np.split(np.random.default_rng(seed).permutation(900), sorted(cuts))
    assert_same(sum(dredist.sketch(table.iloc[part], like=whole) for part in parts), whole)


def test_the_sums_are_those_of_the_encoded_rows(whole):
    fresh = events(200, 5000).assign(load=lambda frame: frame.load + 0.01)
    basis, sketch = whole.basis, dredist.sketch(fresh, like=whole)
    design = basis.kernels(1).design(
        basis.encoder.encode(next(open_table(fresh).blocks[0].batches(basis.names)).data)
    )
    np.testing.assert_allclose(sketch.kernel_moments(1).s2, design.T @ design, atol=1e-3)
    assert sketch.value_counts("tag") == (fresh.tag.value_counts().to_dict(), True)
    assert sketch.to_xarray().column_counts.sel(column="size", slot=0) == fresh["size"].isna().sum()


def test_groups_are_the_sketches_of_their_rows(table):
    table = table.assign(site=table.site.mask(table.index < 9))
    groups = dredist.sketch(dd.from_pandas(table, npartitions=3), by="site")
    assert list(groups) == ["east", "north", "south", None]
    assert groups[None].rows == 9 and "site" not in groups[None].basis.names
    assert_same(groups["east"], dredist.sketch(table[table.site == "east"], like=groups["east"]))


def test_periods_of_a_time_column(table, whole):
    times = pd.Timestamp("2024-03-01 00:30", tz="Europe/Paris") + pd.to_timedelta(table.index * 5, "min")
    days = sketch_groups(open_table(table.assign(at=times)), whole.basis, "at", every=pd.Timedelta("1D"))
    assert {day: s.rows for day, s in days.items()} == times.tz_convert("UTC").floor(
        "D"
    ).value_counts().to_dict()


def test_calendar_columns_do_not_make_each_day_look_new(table):
    days = dredist.sketch(table.assign(month=3, day=table.index // 300, date=table.index // 300), by="date")
    assert dredist.shift(days[0], days[2]).effect < 0.02


def test_too_many_groups_are_refused():
    with pytest.raises(dredist.InputError, match="more than 5,000 groups"):
        dredist.sketch(events(6000).assign(key=range(6000)), by="key")


def test_sketches_stand_in_for_tables(table, whole):
    current = events(500, 2000).assign(load=lambda frame: frame.load * 1.2)
    direct = dredist.shift(table, current)
    for sides in ((whole, current), (whole, dredist.sketch(current, like=whole))):
        result = dredist.shift(*sides)
        assert (result.effect, result.p_value) == (direct.effect, direct.p_value)
    assert direct.alert and direct.columns.name[0] == "load"


def test_sketches_of_tables_with_other_columns_add_and_compare(table, whole):
    later = dredist.sketch(table.drop(columns="tag").assign(extra=1), like=whole)
    assert dredist.shift(whole, later).columns.set_index("name").change[["tag", "extra"]].tolist() == [
        "dropped",
        "added",
    ]
    # Half the rows against none: 0.25 / 3 + 0.25 / 1.
    assert dredist.shift(whole, whole + later).columns.set_index("name").effect["extra"] == pytest.approx(
        1 / 3, abs=0.01
    )


def test_different_bases_refuse_to_combine(table, whole):
    other = dredist.sketch(table, random_state=1)
    for combine in (Sketch.__add__, dredist.shift):
        with pytest.raises(dredist.InputError, match="different bases"):
            combine(whole, other)
    with pytest.raises(dredist.InputError, match="day 3 is on basis"):
        Sketch.from_bytes(whole.to_bytes(), other.basis, "day 3")


@pytest.mark.parametrize("keep", [True, False])
def test_saved_sketches_come_back_whole(table, keep):
    sketch = dredist.sketch(table, sample=keep)
    sketch.save(f"memory://sketches/{keep}.zarr")
    for loaded in (
        dredist.load(f"memory://sketches/{keep}.zarr"),
        Sketch.from_bytes(sketch.to_bytes(), sketch.basis),
    ):
        assert_same(loaded + sketch, dredist.sketch(pd.concat([table, table]), like=loaded))
        assert loaded.sample.lines == sketch.sample.lines and len(loaded.sample.lines) == 256 * keep


def test_damage_is_named_and_never_read_as_zeros(whole, tmp_path):
    whole.save(tmp_path / "monday.zarr")
    shutil.rmtree(tmp_path / "monday.zarr" / "column_counts" / "c")
    with pytest.raises(dredist.InputError, match=r"monday.zarr is damaged"):
        dredist.shift(tmp_path / "monday.zarr", whole)
    blob = whole.to_bytes()
    for damaged in (
        b"",
        blob[:-1],
        bytes(len(blob)),
        *(blob[:k] + bytes([blob[k] ^ 1]) + blob[k + 1 :] for k in (9, 12, 5000)),
    ):
        with pytest.raises(dredist.InputError, match="tuesday is damaged"):
            Sketch.from_bytes(damaged, whole.basis, "tuesday")


def test_the_first_format_opens_and_new_rows_are_sketched_as_they_were():
    stored = dredist.load(FIXTURES / "sketch-v1.zarr")
    assert_same(dredist.sketch(events(60), like=stored), stored)
    assert_same(Sketch.from_bytes((FIXTURES / "sketch-v1.bin").read_bytes(), stored.basis), stored)


def test_the_second_format_keeps_its_distinct_rows_and_the_first_has_none():
    stored, first = (dredist.load(FIXTURES / f"sketch-v{version}.zarr") for version in (2, 1))
    again = dredist.sketch(pd.concat([events(60)] * 3), like=stored)
    for sketch in (stored, Sketch.from_bytes((FIXTURES / "sketch-v2.bin").read_bytes(), stored.basis)):
        assert_same(again, sketch)
        assert sketch.distinct.copies.tolist() == [3] * 60
    assert len((first + dredist.sketch(events(60), like=first)).distinct.hashes) == 0


def test_like_takes_the_path_of_a_saved_sketch(tmp_path):
    first = dredist.sketch(events(400))
    first.save(tmp_path / "first.zarr")
    assert (first + dredist.sketch(events(100, 400), like=tmp_path / "first.zarr")).rows == 500


@pytest.mark.parametrize("partitions", [3, 11])
def test_tables_sketched_together_equal_those_sketched_apart(partitions):
    basis = dredist.sketch(events(400)).basis
    frames = dd.from_pandas(events(900), npartitions=partitions), events(300, 900)
    tables = [open_table(frame) for frame in frames]
    for table, (groups, _) in zip(tables, sketch_together([(t, None) for t in tables], basis), strict=True):
        assert groups[None].to_bytes() == sketch_table(table, basis).to_bytes()
