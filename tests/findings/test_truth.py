"""What a finding says is recounted in pandas, from its filter and from its sentence."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dredist

PLACES = {"shop": list("abcdef"), "city": ["Oslo", "Rome", "Lima", "Kiev", "Bern"]}
NUMBERS = ["price", "weight", "minutes"]
OPERATORS = {"<": pd.Series.lt, "<=": pd.Series.le, ">": pd.Series.gt, ">=": pd.Series.ge, "=": pd.Series.eq}


def orders(rng, rows=2500):
    places = {name: rng.choice(values, rows) for name, values in PLACES.items()}
    return pd.DataFrame(places | {name: rng.uniform(20, 50, rows).round(2) for name in NUMBERS})


def spoilt(table, fault, inside, column):
    if fault == "gone":
        return table[~inside]
    if fault == "more":
        return pd.concat([table, *[table[inside].sample(frac=1, random_state=k) for k in range(2)]])
    values = {"missing": np.nan, "scaled": table[column] * 60, "negative": -table[column]}[fault]
    return table.assign(**{column: table[column].mask(inside, values)})


def passing(table, where):
    inside = pd.Series(True, table.index)
    for condition in filter(None, where.split(" and ")):
        name, verb, value = re.fullmatch(
            r"(\w+) (is not|is|not in|in|!=|[<>]?=|[<>]) (.+)", condition
        ).groups()
        if verb.startswith("is"):
            own = table[name].isna()
        elif verb.endswith("in"):
            own = table[name].isin(ast.literal_eval(f"[{value[1:-1]}]"))
        else:
            own = OPERATORS[verb.lstrip("!")](table[name], ast.literal_eval(value))
        inside &= ~own if "not" in verb or verb == "!=" else own
    return inside


def number(text):
    return float(text.replace(",", ""))


def check(finding, result, reference, current):
    now, before = (passing(table, finding.where) for table in (current, reference))
    assert finding.rows == now.sum()
    assert finding.expected == pytest.approx(before.mean() * len(current))
    told = re.search(r"([\d,]+) rows?(?:, ([\d,.]+) expected)?", finding.text)
    assert number(told[1]) == finding.rows and (not told[2] or abs(number(told[2]) - finding.expected) <= 0.5)
    is_more = {"new": True, "grown": True, "shrunk": False, "vanished": False}.get(finding.kind)
    assert is_more in (None, now.mean() > before.mean())
    assert (finding.kind != "new" or not before.any()) and (finding.kind != "vanished" or not now.any())
    if share := re.search(r"missing in ([\d.]+)% of rows(?: where (.+?))?, usually", finding.text):
        there = current[passing(current, share[2] or "")]
        assert 100 * there[finding.column].isna().mean() == pytest.approx(float(share[1]), abs=0.51)
    if finding.kind in ("higher", "lower"):
        assert (current[finding.column][now].median() > 35) == (finding.kind == "higher")
    assert passing(result.rows_of(finding.id, top=5), finding.where).all()


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.sampled_from(["shift", "outliers"]),
    st.lists(st.sampled_from(["gone", "more", "missing", "scaled", "negative"]), min_size=1, max_size=3),
    st.integers(0, 10**6),
)
def test_each_planted_fault_has_a_finding_and_each_finding_is_true(job, faults, seed):
    rng = np.random.default_rng(seed)
    reference, current = orders(rng), orders(rng)
    planted = list(zip(faults, rng.permutation(PLACES["shop"]), rng.permutation(NUMBERS), strict=False))
    for fault, shop, column in planted:
        current = spoilt(current, fault, current["shop"] == shop, column).reset_index(drop=True)
    result = getattr(dredist, job)(reference, current)
    assert result.alert == result.findings["alert"].any() == True  # noqa: E712
    assert result.findings["alert"].is_monotonic_decreasing
    for finding in result.findings.itertuples():
        check(finding, result, reference, current)
    for fault, shop, column in planted:
        own = result.findings[result.findings["text"].str.contains(f"'{shop}'")]
        assert len(own) and (fault in ("gone", "more") or column in set(own["column"])), (fault, shop, column)
    assert result.findings["alert"].sum() <= len(planted)
