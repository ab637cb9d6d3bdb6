import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist.findings.families import families_of
from dredist.findings.finding import Finding
from dredist.findings.grid import Bins, Cut, Grid
from dredist.findings.recount import Request, tally
from dredist.findings.slices import OneOf, Range, Slice
from dredist.findings.wording import roundest
from dredist.tables.where import parse_where

QUICK = settings(max_examples=40, deadline=None, derandomize=True)
TEXT = st.text(st.sampled_from("ab'\"`\\%_ \n\x1b()=é"), max_size=5) | st.sampled_from(
    ["null", "and", "1", "e"]
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@QUICK
@given(TEXT.filter(str.strip), st.lists(TEXT | st.none(), min_size=1, max_size=8), st.booleans())
def test_any_name_and_value_make_a_filter_that_selects_just_those_rows(name, values, negated):
    inside = Slice((OneOf(name, tuple(values[:2]), negated),))
    expected = [(value in values[:2]) != negated for value in values]
    array = pa.array(values, pa.string())
    assert parse_where(inside.where, [name], "t").mask(pa.record_batch({name: array})).tolist() == expected
    repeated = pa.record_batch({name: pa.concat_arrays([array, array]).dictionary_encode()})
    assert inside.mask(repeated).tolist() == expected * 2


@QUICK
@given(FLOATS, FLOATS)
def test_the_roundest_number_lies_in_the_gap(first, second):
    low, high = sorted([first, second])
    assert low == high or low < roundest(low, high) <= high


def test_round_numbers_are_preferred():
    gaps = [(695, 1200), (16, 17), (-3, 4), (0.1234, 0.1291)]
    assert [roundest(*gap) for gap in gaps] == [1000, 17, 0, 0.125]


@QUICK
@given(
    st.lists(st.floats(width=32) | st.none(), min_size=2, max_size=30),
    st.sampled_from(["float32", "float64"]),
)
def test_each_bin_of_the_grid_holds_the_rows_of_its_filter(values, kind):
    table = pa.table({"x": pa.array(values, kind)})
    grid = Grid.of(table, {"x": "number"})
    for axis in grid.axes:
        assert isinstance(axis, Bins)
        for code in range(axis.missing + 1) if axis.edges else [axis.missing]:
            cuts = [Cut(0, (code,))]
            assert grid.slice(cuts).mask(table).tolist() == grid.mask(cuts).tolist()


def test_a_familys_condition_selects_its_members_alone():
    texts = [
        "/a_b/x?1",
        "/a_b/x?2",
        "/aXb/x?3",
        "/a_b",
        "/100%/y",
        "/100/y",
        "x.evil.com",
        "y.z.evil.com",
        "xevil.com",
    ]
    addresses = ["10.0.1.7", "10.0.1.250", "10.0.11.7", "::1"]
    for kind, values in (("text", texts), ("ip", addresses)):
        for family in families_of(kind, None):
            parts = family.parts(pa.array(values)).to_pylist()
            assert any(parts)
            for part in filter(None, parts):
                inside = Slice((family.term("c", part),)).mask(pa.table({"c": values}))
                assert inside.tolist() == [other == part for other in parts]


def test_counts_add_over_batches_and_match_numpy():
    rng = np.random.default_rng(0)
    x, k = rng.normal(size=500), rng.choice(list("abc"), 500)
    first = Slice((OneOf("k", ("a",)), Range("x", 0.5)))
    request = Request([first, Slice((Range("x", -1, 1),), (first,))])
    total = sum(tally(batch, 0, request).rows[:2] for batch in pa.table({"x": x, "k": k}).to_batches(77))
    inside = (k == "a") & (x >= 0.5)
    assert total.tolist() == [inside.sum(), ((x >= -1) & (x < 1) & ~inside).sum()]


def test_an_id_depends_on_kind_columns_and_categories_and_not_on_cuts():
    def id_of(*terms, kind="higher"):
        return Finding(kind, "x", Slice(terms), 1, 0, "").id

    place = OneOf("k", ("a",))
    assert id_of(place, Range("x", 5)) == id_of(Range("x", 7, 9), place) == id_of(place)
    others = [id_of(OneOf("k", ("b",))), id_of(place, kind="lower"), id_of(place, Range("y", 1))]
    assert len({id_of(place), *others}) == 4
