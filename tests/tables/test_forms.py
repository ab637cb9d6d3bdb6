"""The same data gives no shift, however it is spelt and whatever holds it. Different data does."""

import json
import uuid
from datetime import date, datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dredist
from dredist.encoding.encoder import Encoder
from dredist.encoding.learn import choose_kinds, learn_encoder, select_columns
from dredist.engine.inputs import open_table, open_tables
from dredist.engine.sampling import take_rows
from dredist.tables.values import as_instants, as_seconds

N = 240
draws = np.random.default_rng(3)
AMOUNTS = draws.integers(50, 900_000, N) / 100
DAYS = pd.Timestamp("2023-01-01") + pd.to_timedelta(draws.integers(0, 365, N), "D")
FLAGS = draws.random(N) < 0.4
HOSTS = [f"203.0.113.{n}" for n in draws.integers(1, 9, N)]


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def rows(table):
    return take_rows(table, table.columns, np.arange(table.rows), label="Reading").data


def learnt(data):
    table = open_table(data)
    sample = rows(table)
    encoder = learn_encoder(choose_kinds(table, select_columns([table], table.columns), sample), sample)
    return Encoder.from_dict(json.loads(json.dumps(encoder.to_dict())))


@pytest.fixture
def csv(tmp_path):
    def write(**columns):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def awkward(csv):
    return csv(
        price=[f"${amount:,.2f}" for amount in AMOUNTS],
        german=[f"{amount:.2f}".replace(".", ",") for amount in AMOUNTS],
        day=DAYS.strftime("%m/%d/%Y"),
        gaps=["?" if flag else str(amount) for flag, amount in zip(FLAGS, AMOUNTS, strict=True)],
        padded=np.where(FLAGS, " left", "right "),
        zip=np.where(FLAGS, "00501", "90210"),
        version=np.where(FLAGS, "2.10", "2.9"),
        flag=np.where(FLAGS, "TRUE", "false"),
    )


def as_parquet(path):
    pd.read_csv(path, dtype=str).astype({"padded": "category"}).to_parquet(path.with_suffix(".parquet"))
    return path.with_suffix(".parquet")


@pytest.mark.parametrize(
    "holder", [pd.read_csv, lambda path: dd.from_pandas(pd.read_csv(path), 2), as_parquet]
)
def test_a_file_and_a_table_of_it_have_the_same_values(awkward, holder):
    held = holder(awkward)
    for first, second in ((awkward, held), (held, awkward)):
        one, other = (rows(table).to_pydict() for table in open_tables(first=first, second=second))
        assert one == other
        assert one["price"] == one["german"] == AMOUNTS.tolist()
        assert one["day"] == DAYS.tolist()


def test_a_sketch_of_a_file_sees_no_shift_in_a_frame_of_it(awkward):
    frame = pd.read_csv(awkward, dtype={"zip": str, "version": str})
    assert dredist.shift(dredist.sketch(awkward), frame).effect < 0.01


def test_a_frame_keeps_its_text_where_the_user_sees_it():
    frame = pd.DataFrame({"price": [f"${a:,.2f}" for a in AMOUNTS], "size": np.where(FLAGS, "1 kg", "2 kg")})
    result = dredist.outliers(
        frame, dredist.source(frame, where="size = '1 kg' and price > 10"), keep=["price"]
    )
    assert result.scores["price"].tolist() == frame["price"][FLAGS & (AMOUNTS > 10)].tolist()
    assert dredist.KernelClassifier(centers=4).fit(frame, "size").classes_.tolist() == ["1 kg", "2 kg"]


def test_the_model_settles_what_one_row_leaves_open():
    encoder = learnt(pd.DataFrame({"day": DAYS.strftime("%m/%d/%Y"), "x": ["0,5", "2,25"] * (N // 2)}))
    found = rows(open_table(pd.DataFrame({"day": ["01/02/2023"], "x": ["1.234"]}), like=encoder))
    assert found.to_pydict() == {"day": [datetime(2023, 1, 2)], "x": [1234]}


def test_a_frame_with_two_readings_stays_text_and_says_so():
    frame = pd.DataFrame({"day": ["01/02/2024", "03/04/2024"]})
    assert rows(open_table(frame))["day"][0].as_py() == "01/02/2024"
    assert "--date-order" in open_table(frame).notes[0]
    assert rows(open_table(dredist.source(frame, date_order="dmy")))["day"][0].as_py() == datetime(2024, 2, 1)


def test_a_model_of_version_1_gets_the_values_that_it_was_fitted_on(csv):
    columns = {"version": ["3.10", "3.9"], "wait": ["5 ms", "2 s"], "born": ["31/01/47", "31/01/80"]}
    stored = learnt(pd.DataFrame({"version": [1, 2]})).to_dict()
    del stored["reading_version"], stored["forms"]
    path, like = csv(**columns), Encoder.from_dict(stored)
    expected = columns | {"version": [3.1, 3.9], "born": [datetime(2047, 1, 31), datetime(1980, 1, 31)]}
    for given, values in ((path, expected), (pd.DataFrame(columns), columns)):
        assert rows(open_table(given, like=like)).to_pydict() == values
        assert rows(open_table(open_table(given), like=like)).to_pydict() == values


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["12 ms", "7 ms"], ["12 s", "7 s"], [12_000, 7_000]),
        (["1 GB", "2 GB"], ["500 MB", "3 GB"], [0.5, 3]),
        (["$1", "$2"], ["USD 3", "USD 4"], [3, 4]),
        (["$1", "$2"], ["1 €", "2 €"], ["1 €", "2 €"]),
        (["true", "false"], ["0", "1"], [False, True]),
        (["true", "false"], ["Yes", "no"], [True, False]),
        (["true", "false"], ["no", "maybe"], ["no", "maybe"]),
        (["007", "A1"], ["1.50", "2.0"], ["1.50", "2.0"]),
        (["10.0.0.1", "::1"], ["10.0.0.1:5000", "[::1]:80"], ["10.0.0.1", "::1"]),
    ],
)
def test_a_table_takes_the_form_of_its_reference(csv, first, second, expected):
    for data in (csv(x=second), pd.DataFrame({"x": second})):
        for table in (open_tables(a=csv(x=first), b=data)[1], open_table(data, like=learnt(csv(x=first)))):
            found = rows(table)["x"].to_pylist()
            assert found == expected
            assert isinstance(found[0], bool) == isinstance(expected[0], bool)


def test_other_units_are_a_shift_and_are_named(rng, csv):
    waits = rng.integers(5, 90, N)
    sketch = dredist.sketch(csv(wait=[f"{wait} ms" for wait in waits]))
    assert not dredist.shift(sketch, csv(wait=[f"{wait / 1000} s" for wait in waits])).alert
    for unit in ("s", "kg"):
        result = dredist.shift(sketch, csv(wait=[f"{wait} {unit}" for wait in waits]))
        assert result.alert
        assert f"unit {unit} in" in " ".join(result.summary()["notes"])


def test_other_spellings_are_no_shift(rng, csv, tmp_path):
    ported = [f"{host}:{port}" for host, port in zip(HOSTS, rng.integers(2000, 60000, N), strict=True)]
    frame = pd.DataFrame({"on": FLAGS.astype(int), "peer": ported}).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "indexed.csv")
    plain = pd.DataFrame({"on": FLAGS, "peer": HOSTS})
    assert not dredist.shift(tmp_path / "indexed.csv", plain).alert
    assert not dredist.shift(plain, pd.read_csv(tmp_path / "indexed.csv")).alert


def test_versions_keep_their_spelling(csv):
    values = ["3.9", "3.10", "3.1"] * 20
    assert learnt(pd.DataFrame({"python": values})).columns[0].kind == "category"
    assert rows(open_table(csv(appVersion=values)))["appVersion"].to_pylist() == values
    assert "3.10 is 3.1" in open_table(csv(python=values)).notes[0]
    assert rows(open_table(dredist.source(csv(x=values), kinds={"x": "category"})))["x"].to_pylist() == values
    assert open_table(csv(price=["3.90", "3.10"] * 20, conversion=["0.5", "0.25"] * 20)).notes == ()


@pytest.mark.parametrize(
    ("name", "first", "last"), [("hired", -85, -30), ("expires", -2, 9), ("due", 1, 30), ("dob", -95, -80)]
)
def test_two_digit_years_get_the_likely_century(csv, name, first, last):
    years = [date.today().year + offset for offset in range(first, last)]
    table = open_table(csv(**{name: [f"31/01/{year % 100:02}" for year in years]}))
    assert [time.year for time in rows(table)[name].to_pylist()] == years
    assert "century" in table.notes[0]


def test_a_clock_may_move_on_but_not_to_an_absurd_year(rng):
    times = pd.Series(DAYS + pd.to_timedelta(rng.integers(0, 86_400, N), "s"))
    encoder = learnt(times.to_frame("ts"))
    usual = encoder.encode(pa.table({"ts": times}))
    for years, is_absurd in ((3, False), (-3, False), (-53, True), (76, True)):
        moved = encoder.encode(pa.table({"ts": times + pd.Timedelta(weeks=52 * years)}))
        assert (np.abs(moved - usual).max(axis=1) > 1).tolist() == [is_absurd] * N


@pytest.mark.parametrize(
    ("name", "span", "move"), [("birth_date", 3, 8), ("hired", 25, 20), ("cohort", 2, 40)]
)
def test_dates_that_move_by_many_years_are_a_shift(rng, name, span, move):
    dates = pd.Timestamp("1950") + pd.to_timedelta(rng.integers(0, 365 * span, N), "D")
    before, after = (
        pd.DataFrame({name: d, "x": AMOUNTS}) for d in (dates, dates + pd.Timedelta(weeks=52 * move))
    )
    result = dredist.shift(before, after)
    assert result.alert
    assert result.columns["name"].iloc[0] == name


def test_a_shift_to_an_absurd_year_is_blamed_on_the_column_alone():
    before = pd.DataFrame({"ts": DAYS, "x": AMOUNTS})
    after = before.assign(ts=DAYS.where(FLAGS, pd.Timestamp("1970-01-01")))
    assert dredist.shift(before, after).columns[["name", "change"]].iloc[0].tolist() == ["ts", "values"]


def test_local_hours_survive_a_clock_change(rng, csv):
    offsets = pd.to_timedelta(rng.integers(0, 7, N) * 24 + rng.uniform(8, 9, N), "h").round("s")
    winter, summer = (
        (pd.Timestamp(day) + offsets).tz_localize("America/New_York") for day in ("2024-01-08", "2024-07-08")
    )
    encoder = learnt(pd.DataFrame({"ts": winter}))
    for times in (summer, summer.tz_convert("Asia/Tokyo")):
        np.testing.assert_allclose(*(encoder.encode(pa.table({"ts": t})) for t in (winter, times)), atol=1e-4)
    assert "daylight" in open_tables(a=csv(ts=winter), b=csv(ts=summer))[1].notes[0]


def test_times_of_day_as_text_are_times(rng):
    found = as_seconds(pa.array(["02:41:07", "2:41 PM", "12:00:00.5", "24:10", "soon", None]))
    np.testing.assert_array_equal(found, [9667, 52860, 43200.5, np.nan, np.nan, np.nan])
    clock = (pd.Timestamp(0) + pd.to_timedelta(rng.integers(0, 9000, N), "s")).strftime("%H:%M:%S")
    assert learnt(pd.DataFrame({"opened": clock})).columns[0].axis == "hour"


def test_iso_times_agree_with_pandas():
    texts = [
        "2024",
        "2024-02",
        "20240229",
        "20240229T1015",
        "2024-02-29T10",
        "2024-02-29 10:15:20.123456789+05:30",
    ]
    texts += ["2024/2/9", "2024-02-30", "2024-13", "01/02/2024", "202402", "word"]
    expected = pd.to_datetime(pd.Series(texts), format="ISO8601", utc=True, errors="coerce").dt.floor("us")
    assert as_instants(pa.array(texts)).to_pylist() == [None if pd.isna(time) else time for time in expected]


@pytest.mark.parametrize("type", [pa.uuid(), pa.binary(16)])
def test_uuids_are_read_as_their_usual_text(rng, tmp_path, type):
    ids = [uuid.UUID(bytes=rng.bytes(16)) for _ in range(5)]
    pq.write_table(
        pa.table({"id": pa.array([None, *(each.bytes for each in ids)], type)}), tmp_path / "a.parquet"
    )
    assert rows(open_table(tmp_path / "a.parquet"))["id"].to_pylist() == [None, *map(str, ids)]
