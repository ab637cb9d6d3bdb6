"""Secrets stay out of what jobs print and store, and still count and match. Every secret is made up."""

import json
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dredist
from dredist.cli.app import main
from dredist.engine.inputs import open_table
from dredist.monitor.config import read_config
from dredist.monitor.migration import open_history
from dredist.store.output import OutputFolder

CARDS = [5555555555554444, 378282246310005, 4111111111111111]
MARKS = ["hunter", "EXAMPLEKEY", *map(str, CARDS)]


def table(seed, odd=0):
    rng = np.random.default_rng(seed)
    kinds = np.where(np.arange(600) < odd, 2, rng.integers(2, size=600))
    return pd.DataFrame(
        {
            "url": [f"/{['a', 'b', 'new'][k]}?password=hunter{i % 3}" for i, k in enumerate(kinds)],
            "key": [f"AKIAEXAMPLEKEY00000{k}" for k in kinds],
            "number": np.array(CARDS)[kinds],
            "password": [f'hunter,"{k}' for k in rng.integers(5, size=600)],
            "ms": rng.normal(20, 2, 600).round(3),
        }
    )


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("a.csv", index=False)
    table(1, odd=200).to_csv("b.csv", index=False)
    return "a.csv", "b.csv"


def leaks(*texts, folder=None, marks=MARKS):
    for path in (path for path in Path(folder).rglob("*") if path.is_file()) if folder else ():
        is_table = path.suffix == ".parquet"
        texts += (pd.read_parquet(path).to_csv() if is_table else path.read_bytes().decode("latin1"),)
    return [mark for mark in marks if any(mark in text for text in texts)]


def printed(capsys, *arguments):
    with pytest.raises(SystemExit):
        main(list(arguments))
    return "".join(capsys.readouterr())


@pytest.mark.parametrize("column", ["url", "key", "number"])
def test_a_masked_value_alerts_and_its_filter_selects_the_original_rows(files, column, capsys):
    result = dredist.shift(*files, columns=[column, "ms"], out="o")
    finding = result.findings.query("rows == 200").iloc[0]
    assert result.alert
    assert not leaks(printed(capsys, "show", "o", finding["id"]), folder="o")
    selected = dredist.read(dredist.source("b.csv", where=finding["where"])).compute()
    rows = result.rows_of(finding["id"], top=None).sort_index()
    for name in ("url", "key", "number", "password"):
        assert selected[name].tolist() == rows[name].tolist() == table(1, odd=200)[name][:200].tolist()
    assert rows["raw"].tolist() == Path("b.csv").read_text().splitlines()[1:201]


def test_filters_and_rules_may_spell_a_secret_out(files):
    where = "url = '/new?password=hunter1'"
    for each, rows in ((where, 67), (f"number = {CARDS[2]}", 200), ("url contains 'hunter2'", 200)):
        assert len(dredist.read(dredist.source("b.csv", where=each))) == rows
    Path("rules.toml").write_text(f'[[ignore]]\nwhere = "{where}"\n')
    for job in (dredist.shift, dredist.outliers):
        assert job(*files, ignore="rules.toml", out=job.__name__).summary()["n_ignored"] == 67
        assert not leaks(folder=job.__name__)


def test_only_kept_columns_are_written_as_they_are(files):
    result = dredist.outliers(*files, keep="key", out="o")
    assert leaks(folder="o") == ["EXAMPLEKEY"]
    assert result.scores["key"].compute().tolist() == table(1, odd=200)["key"].tolist()


def test_malformed_lines_are_set_aside_without_secrets(files):
    Path("b.csv").write_text(Path("b.csv").read_text() + "/a,k,1,hunter9,2,3\n")
    dredist.shift("a.csv", dredist.source("b.csv", on_bad_rows="skip"), out="o")
    assert json.loads(Path("o/bad_rows.jsonl").read_text())["line"] == 602
    assert not leaks(folder="o")


def test_a_secret_is_a_value_in_a_template(tmp_path):
    def log(name, odd):
        said = ["INFO served"] * (600 - odd) + [
            f"ERROR refused password: hunter{'ab'[k % 2]}" for k in range(odd)
        ]
        times = pd.date_range("2024-01-02", periods=600, freq="s")
        (tmp_path / name).write_text("".join(f"{t:%FT%T}Z {s}\n" for t, s in zip(times, said, strict=True)))
        return tmp_path / name

    dredist.outliers(log("a.log", 0), log("b.log", 40), out=tmp_path / "o")
    assert not leaks(folder=tmp_path / "o")
    rows = dredist.read(
        dredist.source(tmp_path / "b.log", where="template = 'refused password: <*>'")
    ).compute()
    assert rows["message"].value_counts().to_dict() == {f"refused password: hunter{c}": 20 for c in "ab"}
    assert set(rows["template"]) == {"refused password: <*>"}


@pytest.mark.parametrize(
    "message",
    [
        "password: hunterx",
        "set s3.secret = hunterx",
        "got Authorization=Basic hunterx== ok",
        "got Cookie: theme=dark; sid=hunterx",
        "run /usr/bin/mysql -u ann -phunterx",
        "hunterx" + "Q7rT2mXv9" * 6 + "LpT",
    ],
)
def test_nothing_that_is_cut_from_a_line_holds_its_secret(tmp_path, message):
    (path := tmp_path / "a.log").write_text(f"2024-01-02T00:00:00Z INFO {message}\n" * 30)
    table = open_table(path)
    assert not leaks(str(next(table.blocks[0].batches(table.columns)).data.to_pylist()))
    assert set(dredist.read(path)["message"].compute()) == {message}


def test_a_secret_that_a_field_cuts_out_is_masked(tmp_path):
    (path := tmp_path / "a.log").write_text(
        "2024-01-02T00:00:00Z INFO ann used api_key=hunterQ7rT2mXv9LpT\n" * 30
    )
    rows = dredist.read(dredist.source(path, fields={"k": r"key=(\w+)", "who": r"(\w+) used"})).compute()
    assert (set(rows["k"]), set(rows["who"])) == ({"***9LpT"}, {"ann"})


@pytest.fixture
def released(tmp_path, monkeypatch):
    """What the last release without masking stored of ``table``."""
    monkeypatch.chdir(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "unmasked-v2.tar.xz") as archive:
        archive.extractall(filter="data")


@pytest.mark.usefixtures("released")
def test_a_model_that_knows_secrets_scores_as_it_did():
    scores = dredist.load("model.zarr").score(table(1, odd=40)[:60])["score"]
    np.testing.assert_allclose(scores, json.loads(Path("scores.json").read_text()), rtol=1e-4, atol=1e-4)


@pytest.mark.usefixtures("released")
def test_a_model_that_knows_secrets_gives_none_away(capsys):
    table(1, odd=200).to_parquet("b.parquet")
    assert not leaks(printed(capsys, "score", "model.zarr", "b.parquet", "--out", "o"), folder="o")
    result = dredist.outliers(dredist.load("model.zarr"), "b.parquet")
    finding = result.findings.iloc[0]
    assert result.alert
    assert not leaks(result.findings.to_csv(), str(result.summary()), *result.flagged["reason"])
    assert len(dredist.read(dredist.source("b.parquet", where=finding["where"]))) == finding["rows"] == 200
    assert set(result.rows_of(finding["id"], top=None)["number"]) == {CARDS[2]}


@pytest.mark.usefixtures("released")
def test_an_old_store_is_reported_masked_and_left_as_it_is(capsys):
    before = sorted(Path("watch-store").rglob("*"))
    assert not leaks(printed(capsys, "monitor", "report", "watch.toml"), folder="watch-report")
    assert Path("watch-report/report.html").exists()
    assert sorted(Path("watch-store").rglob("*")) == before


@pytest.mark.usefixtures("released")
def test_an_old_folder_is_shown_masked(capsys):
    assert leaks(folder="results") == MARKS
    shown = printed(capsys, "show", "results")
    assert "password = '***' is new" in shown
    assert not leaks(shown)


@pytest.mark.usefixtures("released")
def test_an_old_store_is_cleaned_and_goes_on():
    assert leaks(folder="watch-store")
    for day in range(3):
        Path(f"lake/date=2024-01-0{day + 1}").mkdir(parents=True)
        table(day).to_parquet(f"lake/date=2024-01-0{day + 1}/0.parquet")
    result = dredist.Monitor("watch.toml").run()
    assert (len(result.summary()["snapshots"]), result.new_alerts) == (3, [])
    tallies = [zlib.decompress(path.read_bytes()).decode("latin1") for path in Path().rglob("*.tallies")]
    assert not leaks(*tallies, folder="watch-store") + leaks(folder="watch-report")
    history = open_history(read_config("watch.toml"))
    first = history.state.generations[0]
    assert history.total(first, first.names()).value_counts("key")[0].keys() == {"***0000", "***0001"}


@pytest.mark.parametrize("job", [dredist.outliers, dredist.shift])
def test_without_samples_no_address_is_kept(tmp_path, job):
    tables = [pd.DataFrame({"to": [f"ann{k % n}@example.com" for k in range(600)]}) for n in (3, 5)]
    result = job(*(each.assign(ms=table(0)["ms"]) for each in tables), sample=False, out=tmp_path)
    assert result.alert
    assert not leaks(folder=tmp_path, marks=[f"ann{k}@" for k in range(5)])


def test_without_samples_a_saved_model_and_malformed_lines_give_no_address_away(tmp_path):
    a, b = (table(n)[["ms"]].assign(to=[f"ann{k % n}@example.com" for k in range(600)]) for n in (3, 5))
    (path := tmp_path / "b.csv").write_text(b.to_csv(index=False) + "1,ann1@example.com,2\n")
    data = dredist.source(path, on_bad_rows="skip")
    assert dredist.outliers(dredist.outliers(a, a).model, data, sample=False, out=tmp_path / "o").n_flagged
    assert not leaks(folder=tmp_path / "o", marks=[f"ann{k}@" for k in range(5)])


def test_a_checkpoint_holds_no_secret(files, monkeypatch):
    monkeypatch.setattr(OutputFolder, "drop_unfinished", lambda _: None)
    dredist.outliers(*files, out="o")
    assert any(Path("o/.unfinished").rglob("*.json"))
    assert not leaks(folder="o")
