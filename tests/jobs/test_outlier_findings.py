import json
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.cli.app import main
from dredist.report import render

HOSTILE = "<script>'\"\x1b[31m"


def table(seed, rows=2000):
    rng = np.random.default_rng(seed)
    columns = {"ms": rng.uniform(20, 100, rows).round(2), "score": rng.normal(size=rows).round(3)}
    return pd.DataFrame({"site": rng.choice([*"abcdefgh", HOSTILE], rows), **columns, "raw": "x"})


REFERENCE, CLEAN = table(0), table(1).set_axis(range(7000, 9000))
SPOILT = (CLEAN["site"] == HOSTILE) & (CLEAN["score"] > 0)
DATA = CLEAN.assign(ms=CLEAN["ms"].mask(SPOILT, CLEAN["ms"] * 60))


@pytest.fixture(scope="module")
def result():
    return dredist.outliers(REFERENCE, DATA)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main(list(words))
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_first_finding_holds_the_spoilt_rows_worst_first(result):
    first = result.findings.iloc[0]
    assert list(result.findings) == [
        "id",
        "kind",
        "column",
        "where",
        "rows",
        "expected",
        "text",
        "alert",
        "start",
        "end",
    ]
    assert first["text"].startswith("ms is about 60 times its usual value where") and first["expected"] == 0
    rows = result.rows_of(first["id"], top=None)
    assert len(rows) == first["rows"] and len(rows.index.symmetric_difference(DATA.index[SPOILT])) <= 2
    pd.testing.assert_frame_equal(rows[list(DATA)], DATA.loc[rows.index])
    np.testing.assert_allclose(rows["dredist_score"], result.scores["score"][rows.index], rtol=1e-5)
    assert rows["dredist_score"].is_monotonic_decreasing and result.rows_of(1, 3).index.equals(rows.index[:3])
    assert (
        result.plot("ms").axes[0].get_xlabel() == "ms" and result.plot("site").axes[0].get_ylabel() == "site"
    )
    with pytest.raises(dredist.InputError, match=first["id"]):
        result.rows_of("nothing")


def test_no_usual_value_is_quoted_as_odd(result):
    assert (result.flagged["top_column"][DATA.index[SPOILT]] == "ms").all()
    reasons = "; ".join(result._worst["reason"])
    quoted = re.findall(r"(ms|score) = (-?[\d.]+) \(usually (-?[\d.]+) to (-?[\d.]+)\)", reasons)
    assert quoted and not any(float(low) <= float(value) <= float(high) for _, value, low, high in quoted)
    assert not re.search(r"site = [^;]* \(usually", reasons)


def test_counts_are_exact_beyond_the_sample(result, monkeypatch):
    monkeypatch.setattr("dredist.jobs.outliers.tally._SEARCHED_ROWS", 500)
    monkeypatch.setattr("dredist.jobs.outliers.tally._SEARCHED_WORST", 30)
    monkeypatch.setattr("dredist.findings.examples.KEPT_ROWS", 25)
    found = dredist.outliers(result.model, dd.from_pandas(DATA, npartitions=3))
    assert len(found._samples.data) < 1000
    first = found.findings.iloc[0]
    passing = dredist.read(dredist.source(DATA, where=first["where"])).compute()
    assert first["rows"] == len(passing) >= 0.9 * SPOILT.sum() and np.isnan(first["expected"])
    rows = found.rows_of(1, top=None)
    assert sorted(rows["ms"]) == sorted(passing["ms"]) and rows.index[:25].equals(found.rows_of(1, 25).index)


def test_three_far_rows_alert_and_are_a_finding_with_or_without_a_reference(result):
    data = CLEAN.assign(score=CLEAN["score"].mask(CLEAN.index < 7003, 40))
    for found in (dredist.outliers(result.model, data), dredist.outliers(data)):
        assert sorted(found.extreme.index) == sorted(found.rows_of(1).index) == [7000, 7001, 7002]
        assert render.overview(found).alert and found.findings["column"][0] == "score"


def test_from_a_finding_to_its_lines_and_to_a_rule(result, run, tmp_path):
    result.model.save("model")
    DATA.to_csv("data.csv", index=False)
    code, printed, _ = run("score", "model", "data.csv", "--out", "o", "--fail-on-alert")
    first = json.loads((tmp_path / "o/summary.json").read_text())["findings"][0]
    assert code == 3 and first["id"] in printed and "<script>" not in (tmp_path / "o/report.html").read_text()
    lines, shown = (
        (tmp_path / "data.csv").read_text().splitlines(),
        run("show", "o", first["id"], "--top", "7")[1],
    )
    places = re.findall(r"data\.csv:(\d+): (.*)", shown)
    assert len(places) == 7 and all(lines[int(n) - 1].replace("\x1b", "\\x1b") == raw for n, raw in places)
    assert "\x1b" not in printed + shown + run("show", "o")[1]
    assert run("show", "o", "99")[0] == run("show", "nowhere")[0] == 2

    assert run("ignore", "o", "1", "--rules", "known.toml", "--why", "Known", "--until", "2999-01-01")[0] == 0
    code, printed, _ = run(
        "score", "model", "data.csv", "--ignore", "known.toml", "--json", "--fail-on-alert"
    )
    summary = json.loads(printed)
    assert summary["n_ignored"] == summary["ignored"][0]["rows"] == first["rows"]
    assert summary["n_flagged"] + summary["n_extreme"] <= 2 * (SPOILT.sum() - first["rows"])
    assert code == 3 * summary["alert"]
    run("ignore", "o", "1", "--rules", "known.toml", "--until", "2001-01-01")
    code, printed, _ = run("score", "model", "data.csv", "--ignore", "known.toml", "--fail-on-alert")
    assert code == 3 and "ended on 2001-01-01" in printed


def test_ignored_rows_are_scored_and_never_flagged(result, tmp_path):
    (tmp_path / "some").write_text('[[ignore]]\nwhere = "ms > 500"')
    (tmp_path / "all").write_text('[[ignore]]\nwhere = "ms > 0"')
    found = dredist.outliers(result.model, DATA, ignore=tmp_path / "some")
    assert (found.n_ignored, found.alert, len(found.scores)) == (SPOILT.sum(), False, len(DATA))
    assert found.findings.empty and not SPOILT[found._worst.index].any()
    found = dredist.outliers(result.model, DATA, ignore=tmp_path / "all", out=tmp_path / "o")
    assert "none was judged" in (tmp_path / "o/report.html").read_text()


def test_without_samples_no_rows_value_is_shown_or_kept(result, tmp_path):
    data = CLEAN.copy()
    data.loc[:7040, ["site", "ms"]] = "secret", 987_654.0
    found = dredist.outliers(result.model, data, sample=False, out=tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.suffix in (".json", ".html", ".parquet")]
    texts = [
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text() for path in files
    ]
    assert found.n_flagged >= 41 and len(found.findings)
    assert not re.search("secret|987,?654", " ".join([*texts, found._repr_html_()]))
    with pytest.raises(dredist.InputError, match="sample=False"):
        found.rows_of(1)


def test_a_burst_in_one_log_is_found_with_its_address_and_what_it_did(tmp_path):
    rng = np.random.default_rng(0)
    events = [(at, f"served page {at} to 10.0.0.{rng.integers(9)}") for at in rng.integers(86_400, size=900)]
    events += [
        (at, f"refused key {at} from 10.0.1.{rng.integers(9)}") for at in rng.integers(86_400, size=100)
    ]
    events += [(40_000 + 2 * k, f"refused key {k} from 10.9.9.9") for k in range(120)]
    times = pd.to_datetime([at for at, _ in sorted(events)], unit="s", origin="2024-05-01")
    lines = [f"{time} INFO {text}\n" for time, (_, text) in zip(times, sorted(events), strict=True)]
    (tmp_path / "app.log").write_text("".join(lines))
    found = dredist.outliers(tmp_path / "app.log")
    first, rows = found.findings.iloc[0], found.rows_of(1, top=None)
    assert "10.9.9.9" in first["text"] and "refused key" in first["text"] and first["rows"] == 120
    assert [lines[line - 1].strip() for line in rows["source_line"]] == rows["raw"].tolist()


def test_a_client_that_scans_alerts_though_no_single_request_is_odd():
    def requests(seed, rows):
        rng = np.random.default_rng(seed)
        columns = {"client": [f"10.0.{k}.1" for k in rng.integers(150, size=rows)]}
        columns |= {"time": pd.to_datetime(rng.integers(80_000, size=rows), unit="s", origin="2024-05-01")}
        return pd.DataFrame({**columns, "status": rng.choice([200, 404], rows, p=[0.9, 0.1])})

    data = requests(1, 600)
    data.loc[:39, ["client", "status"]] = "10.0.7.1", 404
    found = dredist.outliers(requests(0, 900), data)
    first = found.findings.iloc[0]
    assert (first["kind"], first["where"], found.alert) == (
        "excess",
        "client = '10.0.7.1' and status = 404",
        True,
    )
    assert set(found.extreme.index) == set(data.query("client == '10.0.7.1' and status == 404").index)
    assert found.n_extreme == first["rows"] == len(found.extreme)
