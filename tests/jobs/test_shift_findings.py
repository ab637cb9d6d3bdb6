import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.jobs.shift import reading
from dredist.report import render
from dredist.sketches import learning
from tests.jobs.commands import run


def trips(seed, rows=2000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "city": rng.choice(["Oslo", "Rome", "Lima"], rows),
            "firm": rng.choice(list("abcd"), rows),
            "minutes": rng.uniform(20, 40, rows),
            "fare": rng.normal(size=rows),
        }
    )


def spoilt(seed=1, rows=2000):
    current = trips(seed, rows)
    inside = (current.city == "Rome") & (current.firm == "b")
    return current.assign(minutes=current.minutes.mask(inside, current.minutes * 60)), inside


def test_a_change_in_a_slice_is_named_with_its_rows_worst_first():
    current, inside = spoilt()
    current.index += 7000
    result = pickle.loads(pickle.dumps(dredist.shift(trips(0), current)))
    first = result.findings.iloc[0]
    assert (first["column"], first["rows"], first["expected"]) == ("minutes", inside.sum(), 0)
    worst_first = current[inside.to_numpy()].sort_values("minutes", ascending=False)
    assert list(result.rows_of(first["id"], top=None).index) == list(worst_first.index)
    assert result.plot("fare").axes[0].get_title("left") == "fare"


@pytest.mark.parametrize("is_kept", [True, False])
def test_counts_are_exact_beyond_the_samples(monkeypatch, is_kept):
    for module in (learning, reading):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(reading, "_WHOLE_CELLS", 10**6 * is_kept)
    reference, (current, inside) = trips(0, 6000), spoilt(rows=6000)
    current.loc[current.index[~inside][:25], "firm"] = "new"
    kept = (current.city != "Lima") | (current.firm != "a")

    result = dredist.shift(*(dd.from_pandas(each, npartitions=2) for each in (reference, current[kept])))
    found = result.findings.set_index("kind")
    assert found.rows["higher"] == inside.sum() and found.rows["new"] == (current[kept].firm == "new").sum()
    gone = reference.query("city == 'Lima' and firm == 'a'")
    assert found.expected["vanished"] == pytest.approx(len(gone) * kept.sum() / 6000)
    assert list(result.rows_of(found.id["vanished"], top=None).index) == list(gone.index)


def test_a_finding_is_shown_and_then_ignored(tmp_path, capsys):
    current, inside = spoilt()
    paths = [tmp_path / "before.csv", tmp_path / "now.csv"]
    for frame, path in zip((trips(0), current), paths, strict=True):
        frame.to_csv(path, index=False)
    out, rules = tmp_path / "out", tmp_path / "known.toml"
    assert run(capsys, "shift", *paths, "--by", "city,firm", "--out", out, "--fail-on-alert")[0] == 3
    worst = current.minutes.idxmax()
    line = paths[1].read_text().splitlines()[worst + 1]
    assert f"now.csv:{worst + 2}: {line}" in run(capsys, "show", out, "1")[1]
    assert run(capsys, "ignore", out, "1", "--rules", rules)[0] == 0
    code, printed, *_ = run(
        capsys, "shift", *paths, "--by", "city,firm", "--ignore", rules, "--fail-on-alert", "--json"
    )
    summary = json.loads(printed)
    assert (code, summary["findings"], summary["n_ignored"]) == (0, [], inside.sum())


def test_segments_of_two_columns_and_one_that_vanished():
    reference, current = trips(0), trips(1).query("city != 'Lima' or firm != 'd'")
    reference.loc[:1, "firm"] = "too small to miss"
    result = dredist.shift(reference, current, by=["city", "firm"], threshold=0.5)
    segments = result.segments
    assert result.alert and list(segments.segment[segments.alert]) == [segments.segment[0]] == [("Lima", "d")]
    sizes = dict(zip(segments.segment, segments.reference_rows, strict=True))
    assert sizes == reference.groupby(["city", "firm"]).size().to_dict()


def test_sketches_give_the_findings_that_their_counts_allow():
    reference, (current, _) = trips(0), spoilt()
    current = current.assign(fare=current.fare.mask(current.index % 5 == 0)).query("firm != 'd'")
    before = dredist.sketch(reference)
    result = dredist.shift(before, dredist.sketch(current, like=before))
    found = result.findings.set_index("column")
    assert set(found.index) == {"firm", "fare", "minutes"} and found.kind["firm"] == "vanished"
    for name in ("fare", "minutes"):
        query = found["where"][name].replace(" is null", ".isna()")
        assert found.rows[name] == len(current.query(query))
        assert found.expected[name] == pytest.approx(
            len(reference.query(query)) * len(current) / len(reference)
        )
    assert set(result.rows_of(found.id["firm"]).firm) == {"d"}
    assert set(result.rows_of(found.id["minutes"]).minutes) < set(current.minutes[current.minutes > 40])


def test_without_the_sample_no_rows_value_is_shown_or_kept(tmp_path):
    reference, (current, _) = trips(0), spoilt()
    reference["who"] = [f"secret{k % 700}@example.org" for k in range(2000)]
    current["who"] = ["secret-burst"] * 500 + list(reference.who[:1500])
    reference.loc[:2, "firm"] = "secret firm"
    result = dredist.shift(reference, current, sample=False, out=tmp_path)
    assert "minutes" in list(result.findings["column"]) and "secret" not in result._repr_html_()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]
    assert "secret" not in json.dumps(dredist.load(tmp_path).to_xarray().attrs)
    with pytest.raises(dredist.InputError, match="sample=False"):
        result.rows_of(1)


def test_a_correlation_is_shown_only_if_it_is_pandas_own():
    rng = np.random.default_rng(0)
    before, after = (
        pd.DataFrame(np.exp(rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 3000))) for r in (0.9, 0.3)
    )
    old, new = (frame[0].corr(frame[1]) for frame in (before, after))
    assert f"(correlation {old:.2f} → {new:.2f})" in render.page(dredist.shift(before, after))
    assert "correlation" not in render.page(dredist.shift(dredist.sketch(before), after))


def test_copies_of_a_row_are_no_further_evidence_but_natural_ties_are():
    rng = np.random.default_rng(0)
    for _ in range(3):
        result = dredist.shift(np.repeat(rng.normal(size=(500, 4)), 20, axis=0), rng.normal(size=(5000, 4)))
        assert not result.alert and result.findings.empty and result.p_value > 0.01
    dice = rng.integers(6, size=(2, 10_000, 3))
    dice[1, :600, 0] = 5
    assert dredist.shift(*dice).p_value < 1e-6


def test_only_the_scaled_column_is_blamed(data_dir):
    flights = pd.read_parquet(data_dir / "flights" / "flights.parquet")
    for seed in range(2):
        rows = flights.sample(4000, random_state=seed)
        current = rows[2000:].assign(air_time=lambda f: f.air_time.mask(f.origin == "LGA", f.air_time * 60))
        result = dredist.shift(rows[:2000], current, by="origin", random_state=seed)
        assert list(result.columns.name[result.columns.effect > 0.02]) == ["air_time"]
        assert result.segments.loc[0, ["segment", "column"]].tolist() == ["LGA", "air_time"]
        assert "60 times its usual value where origin = 'LGA'" in result.findings.text[0]


def test_two_logs_differ_by_new_gone_and_surging_templates(tmp_path):
    def write(name, counts):
        messages = [form.format(k) for form, count in counts.items() for k in range(count)]
        (tmp_path / name).write_text("".join(f"2024-03-01 10:00:00 INFO {message}\n" for message in messages))
        return tmp_path / name

    steady = {"job {} started": 200, "job {} finished cleanly": 200}
    retry, backup, full = (
        "retrying request {} after timeout",
        "backup {} written",
        "disk {} is full " + "really " * 12,
    )
    before, now = (
        write("a.log", {**steady, retry: 10, backup: 60}),
        write("b.log", {**steady, retry: 3000, full: 25}),
    )
    sketch = dredist.sketch(before)
    for result in (dredist.shift(before, now), dredist.shift(sketch, dredist.sketch(now, like=sketch))):
        found = result.findings.query("column == 'template'")
        named = {(row.kind, row.text.split()[0][1:], row.rows) for row in found.itertuples()}
        assert named == {("grown", "retrying", 3000), ("vanished", "backup", 0), ("new", "disk", 25)}
