"""The selector, and that the bounds on chance hold when there is only chance."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import dredist
from dredist.findings import noise
from dredist.findings.checks import registry
from dredist.findings.counts import Bound, Counts, grouped
from dredist.findings.finding import Finding
from dredist.findings.select import select
from dredist.findings.slices import Slice


def test_each_job_spends_at_most_its_budget():
    def spent(*tests):
        return sum(test.share for test in tests if test.share < 1)

    assert spent(*registry.OF_TABLES, *registry.OF_SCORES) <= 1 + 1e-9
    assert spent(*registry.OF_TABLES, *registry.OF_SKETCHES) + registry.SEGMENTS_SHARE <= 1 + 1e-9


def test_a_candidate_alerts_within_its_share_and_alerts_come_first():
    def candidate(name, p, gravity, **fields):
        return 0.1, Finding("new", name, Slice(), text=name, evidence=-math.log(p), gravity=gravity, **fields)

    tested = [
        candidate("weak", 0.002, 9), candidate("sure", 0.0009, 1), candidate("chance", 0.1, 99),
        candidate("small", 1e-9, 5, is_large=False), candidate("effect", 1e-9, 0.5),
    ]  # fmt: skip
    found = select(tested, 0.01, cause=lambda each, graver: 0 if each.column == "effect" else None)
    assert [(each.column, each.alert) for each in found] == [
        ("sure", True),
        ("weak", False),
        ("small", False),
    ]
    assert found[0].also == ("effect",)
    assert [each.column for each in select(tested, 0.05) if each.alert] == ["weak", "sure", "effect"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.integers(0, 300), st.floats(0.01, 0.99))
def test_the_evidence_of_a_split_bounds_the_binomial_tail(inside, outside, share):
    both = inside + outside
    tail = (
        stats.binom.logsf(inside - 1, both, share)
        if inside > both * share
        else stats.binom.logcdf(inside, both, share)
    )
    assert noise.split_evidence(inside, outside, share) <= -tail + 1e-9


@pytest.mark.parametrize("draw", [stats.lognorm(1), stats.pareto(3), stats.expon()])
def test_the_largest_of_like_sizes_seldom_stands_out(draw):
    sizes = draw.rvs((1500, 300), random_state=0)
    evidence = np.array([noise.outstanding(own, np.zeros(0), 3)[0] for own in sizes])
    assert np.mean(evidence > -np.log(0.02)) <= 0.03
    assert noise.outstanding(np.append(sizes[0], [1e6] * 2), np.zeros(0), 3)[1] > -np.log(0.001)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(1, 50)), min_size=2, max_size=60), st.integers(1, 59)
)
def test_counts_merge_as_pandas_sums_and_a_bound_loses_no_more_than_it_says(pairs, cut):
    table = pa.table(
        {"group": [0] * len(pairs), "item": [k for k, _ in pairs], "rows": [float(n) for _, n in pairs]}
    )
    truth, cut = table.to_pandas().groupby("item")["rows"].sum(), min(cut, len(pairs) - 1)
    for bound in (None, Bound(["group"], ["item"], "rows", 3)):
        first, second = (Counts.of([part], ["group", "item"], bound) for part in (table[:cut], table[cut:]))
        total = first + second
        lacking = truth - pd.Series(total["rows"], total["item"]).reindex(truth.index, fill_value=0)
        assert lacking.between(0, total.lost if bound else 0).all()


def test_whole_orders_on_one_side_are_no_news():
    """Each order has one country, so its rows are far from independent."""
    rng = np.random.default_rng(0)

    def lines(first):
        order = np.repeat(np.arange(150), rng.integers(1, 40, 150))
        country, price = rng.choice(list("abcdefgh"), 150), rng.lognormal(size=150)
        return pd.DataFrame(
            {"order": first + order, "country": country[order], "price": price[order].round(2)}
        )

    assert not any(dredist.shift(lines(1000), lines(1150)).alert for _ in range(3))
    assert dredist.shift(lines(1000), lines(1150).assign(country="a")).alert


@pytest.mark.parametrize("job", [dredist.outliers, dredist.shift])
def test_numbers_that_go_on_rising_are_no_finding_but_a_jump_is(job):
    def orders(first, seed):
        return pd.DataFrame(
            {"order": first + np.arange(600) // 2, "x": np.random.default_rng(seed).normal(size=600)}
        )

    assert job(orders(1000, 0), orders(1300, 1)).findings.empty
    assert job(orders(1000, 0), orders(1000, 1).assign(order=-1)).findings["column"][0] == "order"


@pytest.mark.parametrize("false_alarms", [0, 1, "0.1"])
def test_a_budget_must_be_a_chance(false_alarms):
    with pytest.raises(dredist.InputError, match="false_alarms"):
        dredist.shift(np.eye(9), np.eye(9), false_alarms=false_alarms)


def test_a_saved_model_names_the_column_of_new_values_that_may_not_be_told(tmp_path):
    def staff(teams):
        numbers = np.arange(600) % teams
        return pd.DataFrame(
            {"team": [f"team{k}" for k in numbers], "desk": [f"desk{k}" for k in np.arange(600) % 7]}
        )

    dredist.outliers(staff(3), staff(3), sample=False).model.save(tmp_path / "model")
    found = dredist.outliers(dredist.load(tmp_path / "model"), staff(5), sample=False).findings
    assert found.query("alert")["text"].tolist() == [
        "more rows than usual are odd, mostly in team, among 600 rows"
    ]


def test_two_values_of_one_column_are_never_told_as_shared_by_the_same_rows():
    def staff(teams):
        numbers = np.arange(600) % teams
        return pd.DataFrame({"team": [f"team{k}" for k in numbers], "lead": [f"lead{k}" for k in numbers]})

    (text,) = dredist.outliers(staff(3), staff(5)).findings.query("alert")["text"]
    assert text.count("lead =") <= 1 and text.count("team =") <= 1


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(*[st.sampled_from([-(2**62), -1, 0, 7, 2**30, 2**40])] * 4), min_size=1, max_size=40)
)
def test_rows_are_grouped_by_keys_however_far_apart(rows):
    groups, members = grouped(*np.array(rows).T)
    distinct = list(dict.fromkeys(rows))
    assert groups.tolist() == [distinct.index(row) for row in rows]
    assert members.tolist() == [rows.index(row) for row in distinct]
