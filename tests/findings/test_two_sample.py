import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chi2_contingency

from dredist.findings.counting import SliceCounter
from dredist.findings.leads import conclude
from dredist.findings.pair import slice_evidence
from dredist.findings.two_sample import search_changes

KINDS = {"site": "category", "team": "category", "ms": "number", "size": "number"}


def table(seed, rows=4000):
    rng = np.random.default_rng(seed)
    labels = {"site": rng.choice(list("abc"), rows), "team": rng.choice(list("pqrst"), rows)}
    return pd.DataFrame({**labels, "ms": rng.uniform(20, 100, rows), "size": rng.normal(size=rows)})


def findings(reference, current, **options):
    before, now = (pa.Table.from_pandas(side) for side in (reference, current))
    leads = search_changes(before, now, KINDS, **options)
    counter = SliceCounter.of(leads)
    return conclude(leads, counter, counter(before), counter(now), len(before), len(now))


def rows_in(finding, frame):
    return finding.slice.mask(pa.Table.from_pandas(frame))


def planted(frame):
    return ((frame["site"] == "a") & (frame["team"] == "q")).to_numpy()


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda t: t.assign(ms=t["ms"].mask(planted(t), t["ms"] * 60)), "higher", "ms is about 60 times its"),
        (
            lambda t: t.assign(ms=t["ms"].mask(planted(t), t["ms"] / 1000)),
            "lower",
            "ms is about 1/1000 of its",
        ),
        (lambda t: t.assign(size=t["size"] + 2 * planted(t)), "higher", "size is about 2 higher than"),
        (lambda t: t.assign(ms=t["ms"].mask(planted(t))), "missing", "ms is missing in 100% of rows where"),
        (lambda t: t.assign(ms=t["ms"].mask(planted(t), 0)), "lower", "ms is 0 where"),
        (lambda t: pd.concat([t, table(5, 12_000).loc[planted]]), "grown", " grew: "),
        (lambda t: t[~planted(t)], "vanished", " vanished: 0 rows"),
    ],
)
def test_one_change_gives_one_finding_with_its_rows(change, kind, words):
    reference, current = table(0), change(table(1))
    (found,) = findings(reference, current)
    side = reference if kind == "vanished" else current
    assert (found.kind, words in found.text) == (kind, True), found.text
    assert (rows_in(found, side) == planted(side)).all()
    assert found.rows == planted(current).sum()
    assert found.expected == pytest.approx(rows_in(found, reference).mean() * len(current))


def test_words_and_infinities_among_numbers_are_told_apart_from_them():
    for value, kind in (("n.a.", str), (np.inf, float)):
        current = table(1).astype({"ms": kind})
        current.loc[:39, "ms"] = value
        (found,) = findings(table(0), current)
        assert (found.column, found.rows, found.expected) == ("ms", 40, 0)


def test_a_renamed_category_is_one_finding():
    (found,) = findings(table(0), table(1).replace({"team": {"q": "Q"}}))
    assert found.text.startswith("team is 'Q' in place of 'q'") and found.where == "team = 'Q'"


def test_a_fault_in_part_of_a_place_names_the_place_and_holds_only_the_faulty_rows():
    current = table(1)
    spoilt = (current["site"] == "b") & (np.arange(len(current)) % 10 == 0)
    (found,) = findings(table(0), current.assign(ms=current["ms"].mask(spoilt, current["ms"] * 60)))
    assert (
        "where site = 'b'" in found.text
        and (rows_in(found, current.assign(ms=current["ms"] * 60)) >= spoilt).all()
    )
    assert found.rows == spoilt.sum()


def test_two_changes_that_cross_give_findings_that_share_no_row():
    current = table(1)
    current["ms"] *= np.where(current["site"] == "a", 60, 1)
    current["size"] = current["size"].mask(current["team"] == "q")
    found = findings(table(0), current)
    assert {each.column for each in found} == {"ms", "size"}
    assert sum(rows_in(each, current).astype(int) for each in found).max() == 1


def test_faults_of_two_whole_columns_are_both_told():
    current = table(1).assign(ms=lambda t: t["ms"] * 1000, size=np.nan)
    assert {(each.column, each.kind) for each in findings(table(0), current)} == {
        ("ms", "higher"),
        ("size", "missing"),
    }


def test_samples_of_one_table_give_nothing_even_in_copies():
    assert not any(findings(table(seed, 600), table(100 + seed, 600)) for seed in range(15))
    assert not findings(pd.concat([table(0, 250)] * 20), table(1))


def test_a_private_search_names_no_new_value():
    current = table(1)
    current.loc[:200, ["team", "ms"]] = "secret", 987_654.0
    found = findings(table(0), current, private=True)
    assert found and not any(word in str(each.record()) for each in found for word in ("secret", "987"))


def test_the_evidence_is_half_of_scipys_g_statistic():
    g = chi2_contingency([[30, 970], [12, 1988]], correction=False, lambda_="log-likelihood").statistic
    assert slice_evidence(np.array([1000.0, 2000]), np.array([30.0, 12])) == pytest.approx(g / 2)
