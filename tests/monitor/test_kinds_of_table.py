"""What the monitor learns of a table, and how it follows one that changes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist
from dredist.engine.inputs import open_table
from dredist.monitor import joining
from tests.monitor.helpers import configure, day, field, rows, run, write


def land(folder, frames, start=0):
    for number, frame in enumerate(frames, start):
        if frame is not None:
            write(
                folder / "lake" / f"{day(number)}.parquet", pa.Table.from_pandas(frame, preserve_index=False)
            )


def opened(summary):
    return [(each["opened"], each["text"]) for each in summary["incidents"]]


PAIRS = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=15)


@settings(max_examples=15)
@given(PAIRS, PAIRS, st.sampled_from([40, 10**6]))
def test_a_comparison_by_key_matches_pandas(first, second, cells):
    before, now = (pd.DataFrame(each, columns=["id", "n"]) for each in (first, second))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joining, "_CELLS_IN_A_TASK", cells)
        patch.setattr(joining, "_CELLS_IN_A_PASS", 2 * cells)
        found = joining.compare_by_key(
            open_table(now), open_table(before), ["id"], {"n": True}, {}, keep_examples=True
        )
    both = pd.merge(*(each.drop_duplicates("id", keep=False) for each in (before, now)), on="id")
    steps, added, lost = both.n_y - both.n_x, {*now.id} - {*before.id}, {*before.id} - {*now.id}
    assert (found.repeated.count, found.added.count, found.lost.count) == (
        now.id.duplicated().sum(),
        len(added),
        len(lost),
    )
    assert {int(key) for (key,) in found.lost.examples} <= lost
    assert (found.of("n").changed.count, found.of("n").falls.total) == (
        (steps != 0).sum(),
        -steps[steps < 0].sum(),
    )


def test_a_table_that_is_dumped_whole_is_compared_by_key(tmp_path):
    rng = np.random.default_rng(0)
    totals = 1000 + rng.poisson(20, (14, 200)).cumsum(axis=0)
    shops = pd.DataFrame({"shop": [f"S{k}" for k in range(200)], "plan": rng.choice(list("abc"), 200)})
    days = [shops.assign(total=each) for each in totals]
    days[9].loc[3, "total"] = totals[8, 3] - 2
    days[10] = pd.concat([days[10], days[10][:1]])
    days[12].loc[7, "total"] = totals[11, 7] - 400
    days[13] = days[13][10:]
    land(tmp_path, days)
    summary = run(configure(tmp_path))
    assert summary["learnt"][0].startswith("A keyed table")
    assert [(name, text.partition(", expected")[0]) for name, text in opened(summary)] == [
        (day(10), "1 row repeats another row's shop (S0)"),
        (day(12), f"the running total total fell by 400 in 1 row since {day(11)}"),
        (day(13), f"10 rows were lost since {day(12)} (such as S0, S1 and S2)"),
    ]
    assert day(12) not in run(configure(tmp_path, top='table_kind = "events"'))["alerts"]


def test_totals_may_grow_ever_faster_but_not_leap(tmp_path):
    rng, shops = np.random.default_rng(0), [f"S{k}" for k in range(50)]
    rates = np.exp(0.2 * np.arange(-10, 18).clip(0))[:, None] * rng.uniform(5, 50, 50)
    totals = rng.integers(100, 5000, 50) + rng.poisson(rates).cumsum(axis=0)
    totals[-1] *= 100
    land(tmp_path, [pd.DataFrame({"shop": shops, "total": each}) for each in totals])
    assert run(configure(tmp_path))["alerts"] == [day(27)]


def test_rising_numbers_and_new_customers_are_ordinary_but_still_watched(tmp_path):
    def orders(number):
        rng, order = np.random.default_rng(number), 15 * number + np.arange(300) // 20
        customers = np.repeat(rng.integers(0, 40 + 5 * number, 15), 20)
        return pd.DataFrame(
            {"order": order, "customer": [f"C{k}" for k in customers], "x": rng.normal(size=300)}
        )

    land(tmp_path, [*map(orders, range(12)), orders(12).assign(order=orders(0).order)])
    summary = run(configure(tmp_path))
    assert opened(summary) == [(day(12), f"order goes back to 0; it had reached 179 in {day(11)}")]
    assert any("New values are ordinary" in text and "customer" in text for text in summary["learnt"])


def test_renamed_and_added_columns_and_new_segments_are_watched_on(tmp_path):
    def table(number):
        frame = rows(number).to_pandas()
        if number >= 9:
            frame = frame.rename(columns={"x": "z"}).assign(fee=50 + rows(number + 99).to_pandas().x)
            frame.loc[:49, "kind"] = "d"
        return frame

    config = configure(tmp_path)
    land(tmp_path, map(table, range(10)))
    assert opened(run(config))[0][1].startswith("the column x is now called z")
    dredist.Monitor(config).acknowledge("latest", expected=True)
    broken = table(19).assign(fee=lambda d: d.fee.mask(d.kind == "d", 100 * d.fee))
    land(tmp_path, [table(10), table(11).assign(z=np.nan), *map(table, range(12, 19)), broken], 10)
    summary = run(config)
    assert summary["alerts"] == [day(9), day(11), day(19)]
    assert [(each["column"], each["where"]) for each in summary["incidents"][-2:]] == [
        ("z", "z is null"),
        ("fee", "kind = 'd'"),
    ]


def test_the_first_weekend_and_holidays_do_not_alert(tmp_path):
    """15 January 2024 is a holiday in the United States, and 1 January is one everywhere."""
    land(tmp_path, [None if n == 14 else rows(n, 100 if n % 7 > 4 else 300).to_pandas() for n in range(16)])
    assert run(configure(tmp_path))["alerts"] == [day(14)]
    summary = run(configure(tmp_path, 'holidays = "US"'))
    assert (summary["alerts"], field(summary, "holiday")[day(14)]) == ([], "Martin Luther King Jr. Day")


def test_a_source_that_had_stopped_is_one_open_incident(tmp_path):
    land(tmp_path, [rows(number, 60).to_pandas() for number in range(6)])
    summary = run(configure(tmp_path, late_after=None))
    assert [(each["status"], each["opened"]) for each in summary["incidents"]] == [("open", day(6))]
    assert summary["alert"]


FAULTS = {
    "missing": lambda d: d.assign(y=d.y.mask(d.index < 100)),
    "missing in one place": lambda d: d.assign(y=d.y.mask(d.kind == "b")),
    "higher": lambda d: d.assign(x=d.x + 3),
    "higher in one place": lambda d: d.assign(y=d.y.mask(d.kind == "b", 60 * d.y)),
    "vanished": lambda d: d[d.kind != "b"],
    "new": lambda d: d.assign(kind=d.kind.mask(d.index < 60, "d")),
    "replaced": lambda d: d.replace("b", "B"),
    "dropped": lambda d: d.drop(columns="y"),
}


def test_a_fault_has_the_kind_and_id_that_shift_gives_it(tmp_path):
    sound = [rows(number, 400).to_pandas() for number in range(8)]
    broken = [fault(rows(20 + k, 400).to_pandas()) for k, fault in enumerate(FAULTS.values())]
    land(
        tmp_path,
        [
            *sound,
            *(
                each
                for frame, k in zip(broken, range(8), strict=True)
                for each in (frame, rows(40 + k, 400).to_pandas())
            ),
        ],
    )
    found = field(run(configure(tmp_path)), "findings")
    ours = {name: found[day(8 + 2 * k)][0] for k, name in enumerate(FAULTS)}
    theirs = {
        name: dredist.shift(pd.concat(sound[:3]), frame).findings.iloc[0]
        for name, frame in zip(FAULTS, broken, strict=True)
    }
    assert {n: (f["kind"], f["id"]) for n, f in ours.items()} == {
        n: (f["kind"], f["id"]) for n, f in theirs.items()
    }


def test_ignore_rules_hold_for_their_rows_until_their_day(tmp_path):
    def wrong(number, kind):
        return rows(number).to_pandas().assign(y=lambda d: d.y.mask(d.kind == kind, 60 * d.y))

    (tmp_path / "ignore.toml").write_text(f"[[ignore]]\nwhere = \"kind in ('b', 'e')\"\nuntil = {day(9)}")
    blank = rows(10).to_pandas().assign(x=lambda d: d.x.mask(d.kind == "b"))
    land(tmp_path, [*(rows(number).to_pandas() for number in range(8)), wrong(8, "c"), wrong(9, "b"), blank])
    assert run(configure(tmp_path))["alerts"] == [day(8), day(9), day(10)]
    assert run(configure(tmp_path, top='ignore = "ignore.toml"'))["alerts"] == [day(8), day(10)]
