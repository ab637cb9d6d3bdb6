"""Tallies against pandas, and signals judged on tallies alone."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dredist.monitor.signals.calendar import DAY, HOUR
from dredist.monitor.signals.causes import find_causes
from dredist.monitor.signals.counting import Counting, column_types
from dredist.monitor.signals.departures import Tuning
from dredist.monitor.signals.plan import FIRST_BIN, MISSING, ZERO, learn_plan
from dredist.monitor.signals.tallies import Tallies
from dredist.monitor.signals.window import Observation, Window
from dredist.tables.where import parse_where

KINDS = {"amount": "number", "weight": "number", "country": "category", "note": "text", "at": "time"}
COUNTRIES = ["DE", "FR", "NL", "PL", "SE"]
MONDAY = pd.Timestamp("2024-01-01").timestamp()


def orders(number, count=1000, step=DAY):
    rng = np.random.default_rng(number)
    return pd.DataFrame(
        {
            "id": number * 10**6 + np.arange(count),
            "amount": rng.lognormal(3, 0.5, count).round(2),
            "weight": rng.normal(500, 50, count),
            "country": rng.choice(COUNTRIES, count, p=[0.4, 0.25, 0.2, 0.1, 0.05]),
            "note": [f"note {k}" for k in rng.integers(1000, 9999, count)],
            "at": pd.to_datetime(MONDAY + step * (number + rng.random(count)), unit="s"),
        }
    )


def batch(frame):
    return pa.Table.from_pandas(frame, preserve_index=False).combine_chunks().to_batches()[0]


PLAN = learn_plan(pa.table(batch(orders(0, 3000))), KINDS, ["id"], None, None)


def tallied(frame, plan=PLAN):
    tallies = Counting(plan, {})(batch(frame.reindex(columns=list(plan.positions))), None)
    tallies.types = column_types(batch(frame).schema)
    return tallies


def seen(number, frame, step=DAY):
    return Observation(str(number), MONDAY + number * step, tallied(frame))


@cache
def month():
    return [seen(number, orders(number)) for number in range(28)]


def findings(frame, **tuning):
    return find_causes(Window(PLAN, [*month(), seen(28, frame)]), Tuning(**tuning))


def put(column, value, rows):
    return lambda d: d.assign(**{column: d[column].mask(rows(d), value(d) if callable(value) else value)})


def first(count):
    return lambda d: d.index < count


@settings(max_examples=10)
@given(st.lists(st.integers(1, 2999), max_size=3, unique=True))
def test_tallies_match_pandas_however_the_rows_are_cut(cuts):
    frame = put("amount", np.nan, lambda d: d.index % 7 == 0)(
        pd.concat([orders(1, 2500), orders(1, 2500)[:500]])
    )
    frame = put("country", "XX", first(30))(frame)
    ends = [0, *sorted(cuts), 3000]
    parts = [tallied(frame[a:b]) for a, b in pairwise(ends)]
    total, whole = Tallies.from_bytes(sum(parts[1:], parts[0]).to_bytes(), PLAN), tallied(frame)
    place = PLAN.positions["amount"]
    column = PLAN.columns[place]
    for segment, counts, sums in zip(
        PLAN.segments, total.counts[:, place], total.sums[:, place], strict=True
    ):
        values = (frame[frame.country == segment[1]] if segment else frame).amount
        binned = pd.cut(values, [-np.inf, *column.cuts, np.inf]).value_counts(sort=False).tolist()
        assert (counts[MISSING], counts[FIRST_BIN:ZERO][: len(binned)].tolist()) == (
            values.isna().sum(),
            binned,
        )
        assert sums[0] == pytest.approx((values - column.center).sum())
    assert total.values["country"] == frame.country.value_counts().to_dict()
    assert total.ends[place].tolist() == [frame.amount.min(), frame.amount.max()]
    for ours, theirs in zip(total.copies, whole.copies, strict=True):
        assert np.array_equal([ours.hashes, ours.copies], [theirs.hashes, theirs.copies])
    assert np.array_equal(total.fingerprints, whole.fingerprints)
    counts = total.copies[0].copies
    assert 1 - len(counts) / counts.sum() == pytest.approx(frame.duplicated().mean(), abs=0.03)


BREAKS = {
    "480 rows, expected": (lambda d: d[:480], "rows", None),
    "50% of rows are duplicates": (lambda d: pd.concat([d, d]), "duplicates", None),
    "repeat another row's id": (put("id", lambda d: d.id + 500, first(100)), "keys", "id"),
    "the rows are the same as those of 27": (lambda d: orders(27), "repeats", None),
    "weight has the same values as in 27": (lambda d: d.assign(weight=orders(27).weight), "repeats", "weight"),
    "the column weight is gone": (lambda d: d.drop(columns="weight"), "schema", "weight"),
    "holds text, and held numbers": (lambda d: d.astype({"amount": str}), "schema", "amount"),
    "amount is missing in 20% of rows, usually 0%": (put("amount", np.nan, first(200)), "missing", "amount"),
    "id is missing in 5% of rows": (put("id", np.nan, first(50)), "missing", "id"),
    "weight is 0 in 3% of rows": (put("weight", 0, first(30)), "default", "weight"),
    "weight is 512.5 in 100% of rows": (lambda d: d.assign(weight=512.5), "default", "weight"),
    "amount is 9999 in 2% of rows": (put("amount", 9999, first(20)), "default", "amount"),
    "note is 'n/a' in 5% of rows": (put("note", "n/a", first(50)), "default", "note"),
    "not a finite number in 4%": (put("amount", np.inf, first(40)), "invalid", "amount"),
    "amount is negative in 4% of rows": (put("amount", lambda d: -d.amount, first(40)), "range", "amount"),
    "weight reaches 1,000,000": (put("weight", 1e6, first(1)), "range", "weight"),
    "country SE is gone (": (lambda d: d[d.country != "SE"], "categories", "country"),
    "country DE is gone (": (lambda d: d[d.country != "DE"], "categories", "country"),
    "country NL is gone, and NLD is new": (lambda d: d.replace("NL", "NLD"), "categories", "country"),
    "more are new (6% of rows)": (put("country", lambda d: d.note, first(60)), "categories", "country"),
    "where country = 'FR', amount is about 100 times": (
        put("amount", lambda d: 100 * d.amount, lambda d: d.country == "FR"), "values", "amount",
    ),
    "where country = 'PL', weight is missing in 100%": (
        put("weight", np.nan, lambda d: d.country == "PL"), "missing", "weight",
    ),
    "look swapped": (lambda d: d.assign(amount=d.weight, weight=d.amount), "values", "weight"),
    "the length of note is": (lambda d: d.assign(note=d.note.str[:8]), "values", "note"),
    "at is 3 days earlier than usual": (lambda d: d.assign(at=d["at"] - pd.Timedelta(days=3)), "freshness", "at"),
}  # fmt: skip


@pytest.mark.parametrize("text", BREAKS)
def test_one_cause_gives_one_finding_whose_filter_selects_its_rows(text):
    change, kind, column = BREAKS[text]
    frame = change(orders(28))
    (found,) = findings(frame)
    assert (found.test, text in found.text) == (kind, True), found.text
    assert column in (found.columns or (None,))
    if found.where and "more are new" not in text:
        assert parse_where(found.where, list(frame), "").mask(batch(frame)).sum() == found.rows


def test_two_causes_give_two_findings_unless_one_is_muted():
    frame = put("amount", np.nan, first(200))(orders(28)).replace("NL", "NLD")
    assert {found.column for found in findings(frame)} == {"amount", "country"}
    for mute in ("missing", "missing:AMOUNT", "*:amount"):
        assert [found.column for found in findings(frame, mute=[mute])] == ["country"]


def test_sensitivity_moves_the_limit():
    assert [len(findings(orders(28, 860), sensitivity=each)) for each in (1, 2)] == [0, 1]
    assert findings(orders(28, 600), sensitivity=0.25) == []


@pytest.mark.parametrize(("step", "cycle", "quiet"), [(DAY, 7, {5, 6}), (HOUR, 24, set(range(7)))])
def test_a_quiet_weekend_or_night_is_normal_only_in_its_place(step, cycle, quiet):
    def volume(number, count):
        return Observation(str(number), MONDAY + number * step, Tallies.blank(PLAN, count))

    rng = np.random.default_rng(0)
    past = [volume(n, rng.poisson(300 if n % cycle in quiet else 1000)) for n in range(4 * cycle)]
    for end in range(1, len(past)):
        assert find_causes(Window(PLAN, past[:end]), Tuning()) == []
    busy = next(n for n in range(3 * cycle, 4 * cycle) if n % cycle not in quiet)
    (found,) = find_causes(Window(PLAN, [*past[:busy], volume(busy, 300)]), Tuning())
    assert found.expected == pytest.approx(1000, abs=60)


def test_many_columns_are_no_noisier_than_few():
    rng, names = np.random.default_rng(0), [f"c{k}" for k in range(150)]

    def noise():
        draws = [rng.normal(size=(300, 50)), rng.lognormal(size=(300, 50)), rng.poisson(0.05, (300, 50))]
        return pd.DataFrame(np.hstack(draws), columns=names)

    plan = learn_plan(pa.table(batch(noise())), dict.fromkeys(names, "number"), [], None, None)
    past = [Observation(str(n), MONDAY + n * DAY, tallied(noise(), plan)) for n in range(22)]
    assert not any(find_causes(Window(plan, past[:end]), Tuning()) for end in range(8, 23))


def test_a_peak_on_the_first_of_the_month_is_usual_from_the_third():
    days, rng = pd.date_range("2024-01-02", "2024-04-01"), np.random.default_rng(0)
    past, alerts = [], []
    for day in days:
        now = Observation(
            str(day), day.timestamp(), Tallies.blank(PLAN, rng.poisson(900 if day.day == 1 else 300))
        )
        if day.day == 1 and find_causes(Window(PLAN, [*past, now]), Tuning()):
            now, alerts = replace(now, broken={""}), [*alerts, day.month]
        past.append(now)
    assert alerts == [2, 3]
