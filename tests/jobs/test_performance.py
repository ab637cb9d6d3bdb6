import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import dredist
from benchmarks.performance import TRUTH
from dredist.cli.app import main
from dredist.solve.performance import GroupSums, doubly_robust, mean_outcome


def tables(metric="mae", rows=1500, move=0.8):
    """The model is worse where x is high."""
    rng, made = np.random.default_rng(0), []
    for mean in (0, move):
        x, z = rng.normal(mean, 1 - mean / 10, rows), rng.normal(size=rows)
        if metric in ("mae", "rmse"):
            y, guess = z + (0.2 + 2 * expit(2 * x)) * rng.normal(size=rows), z
        else:
            y, guess = 1 * (rng.random(rows) < expit(6 * z * expit(-2 * x))), expit(3 * z)
        made.append(pd.DataFrame({"x": x, "z": z, "guess": guess, "y": y}))
    return made


def run(reference, current, **options):
    return dredist.performance(reference, current, **{"label": "y", "prediction": "guess", **options})


@pytest.mark.parametrize("metric", TRUTH)
def test_the_estimate_follows_a_shift_of_the_inputs(metric):
    reference, current = tables(metric)
    before, truth = (TRUTH[metric](table["y"], table["guess"]) for table in (reference, current))
    result = run(reference, current, metric=metric)
    assert (result.reference, result.actual) == pytest.approx((before, truth), rel=1e-3)
    assert (
        result.interval[0] < truth < result.interval[1]
        and not result.interval[0] < before < result.interval[1]
    )
    assert abs(result.estimate - truth) < abs(before - truth) / 3
    assert result.alert and result.warnings == []


def test_the_error_is_the_textbook_one():
    rng = np.random.default_rng(0)
    modelled, residuals, weights = rng.normal(size=50), rng.normal(size=80), rng.exponential(size=80)
    residuals -= np.average(residuals, weights=weights)
    sums = (
        GroupSums.of(np.zeros(50, int), 1, modelled),
        GroupSums.of(np.zeros(80, int), 1, residuals, weights),
    )
    found = doubly_robust(mean_outcome, *sums)
    of_reference = np.sum((weights * residuals) ** 2) / weights.sum() ** 2
    of_current = (modelled.var() + np.average(residuals**2, weights=weights)) / 50
    assert (found.value, found.error**2) == pytest.approx((modelled.mean(), of_reference + of_current))


def test_labels_do_not_enter_the_estimate_but_show_a_changed_relation():
    reference, current = tables(rows=400, move=0)
    blind = run(reference, dd.from_pandas(current.drop(columns="y"), 3))
    assert (blind.actual, blind.alert) == (None, False)
    changed = current.assign(y=(current["y"] + 3).where(current.index < 200))
    with pytest.warns(UserWarning, match="relation between inputs and label has changed"):
        result = run(reference, changed)
    assert result.estimate == pytest.approx(blind.estimate)
    assert result.actual == pytest.approx((changed["y"] - changed["guess"]).abs().mean())
    assert result.explained + result.unexplained == pytest.approx(result.actual - result.reference)
    assert abs(result.explained) < 0.1 * result.unexplained


def test_tables_that_do_not_overlap_get_a_warning_and_a_wide_interval():
    reference, current = tables(rows=300)
    with pytest.warns(UserWarning, match="Poor overlap.* in 'x'"):
        result = run(reference, current.drop(columns="y").assign(x=current["x"] + 50))
    assert np.ptp(result.interval) > result.reference


def test_classes_may_be_spelt_in_any_way_and_either_may_be_positive():
    reference, current = (table.assign(guess=1.0 * (table["guess"] > 0.5)) for table in tables("f1", 150))
    plain = run(reference.astype({"y": bool}), current, metric="f1")
    assert plain.reference == pytest.approx(TRUTH["f1"](reference["y"], reference["guess"]))
    words = (
        t.assign(**{c: np.where(t[c], "bad", "good") for c in ("y", "guess")}) for t in (reference, current)
    )
    named = run(*words, metric="f1", positive="bad")
    assert (named.reference, named.actual) == pytest.approx((plain.reference, plain.actual))


def test_accuracy_takes_many_classes():
    reference, current = (
        table.assign(y=table["y"].round(), guess=table["guess"].round()) for table in tables(rows=150)
    )
    assert run(reference, current, metric="accuracy").actual == pytest.approx(
        np.mean(current["y"] == current["guess"])
    )


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({}, {"metric": "r2"}, "Choose one of"),
        ({}, {"label": "absent"}, "'absent'"),
        ({}, {"label": "guess"}, "are both"),
        ({"y": np.nan}, {}, "0 row"),
        ({"y": "yes"}, {}, "'yes', which is not a finite number"),
        ({"guess": 7.5}, {"metric": "log_loss"}, "nor a probability"),
        ({"guess": 1}, {"metric": "log_loss"}, "needs probabilities"),
        ({"guess": "maybe"}, {"metric": "f1"}, "Spell them alike"),
        ({"y": np.arange(60) % 3}, {"metric": "auc"}, "3 classes"),
        ({}, {"metric": "f1", "positive": "x"}, "`positive`"),
    ],
)
def test_bad_input_is_named(change, options, words):
    with pytest.raises(dredist.InputError, match=words):
        run(*(table.assign(**change) for table in tables("f1", 60)), **options)


def test_the_command_skips_rows_without_labels_and_says_what_it_cannot_see(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reference, current = tables(rows=500)
    reference.loc[:9, "y"] = np.nan
    reference.to_csv("a.csv", index=False)
    current.drop(columns="y").to_csv("b.csv", index=False)
    command = "performance a.csv b.csv --label y --prediction guess --out out"
    with pytest.raises(SystemExit, match="3"):
        main([*command.split(), "--fail-on-alert"])
    summary, printed = json.loads((tmp_path / "out" / "summary.json").read_text()), capsys.readouterr().out
    assert summary["reference"] == pytest.approx((reference["y"] - reference["guess"]).abs().mean())
    assert summary["rows"] == {"reference": 490, "current": 500}
    assert "Skipped 10" in printed and "only labels can show it" in printed
    assert "only labels can show it" in (tmp_path / "out" / "report.html").read_text()


def test_a_reversed_probability_and_missing_predictions_are_warned_of():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"guess": rng.random(600)})
    rows["y"] = np.where(rng.random(600) < rows["guess"], "late", "on time")
    current = rows[["guess"]].mask(np.arange(600)[:, None] % 2 == 0)
    with pytest.warns(UserWarning, match="Only 50%|name that class") as caught:
        dredist.performance(rows, current, label="y", prediction="guess", metric="auc")
    assert len(caught) == 2
