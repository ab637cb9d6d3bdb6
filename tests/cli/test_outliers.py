import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from dredist.cli.app import main

HOSTILE = "<script>x</script>=1+1 $\\frac$ \x1b[31m [bold]"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", HOSTILE]).assign(tag="plain")
    frame["ts"] = pd.date_range("2024-01-01", periods=2000, freq="s")
    frame.loc[1970:, HOSTILE], frame.loc[1970:, "tag"] = 40, HOSTILE
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "400")
    for name, rows in {"all": frame, "ref": frame[:1500], "data": frame[1500:], "none": frame[:0]}.items():
        rows.to_parquet(f"{name}.parquet")

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
            raise SystemExit(0)
        return stop.value.code, *capsys.readouterr()

    return run


def test_outliers_then_score(run, tmp_path):
    code, printed, _ = run("outliers ref.parquet data.parquet --out o --keep a,tag --json --fail-on-alert")
    summary = json.loads(printed)
    assert code == 3 and summary == json.loads((tmp_path / "o/summary.json").read_text())
    assert summary["rows"] == {"reference": 1500, "data": 500} and 30 <= summary["n_flagged"] < 36
    scores, flagged = pd.read_parquet("o/scores"), pd.read_parquet("o/flagged.parquet")
    assert list(scores) == ["score", "p_value", "ratio", "a", "tag", "source_file", "source_row"]
    assert set(flagged["source_row"]) == set(scores.index[scores["score"] >= summary["threshold"]])
    assert run("score o/model.zarr data.parquet --out s")[0] == 0
    assert set(range(470, 500)) <= set(pd.read_parquet("s/flagged.parquet")["source_row"])


def test_a_split_equals_two_tables(run):
    run("outliers ref.parquet data.parquet --out two")
    run("outliers all.parquet --time ts --split 2024-01-01T00:25 --out one")
    one, two = pd.read_parquet("one/scores"), pd.read_parquet("two/scores")
    np.testing.assert_allclose(one["score"], two["score"], atol=1e-4)
    assert one["source_row"].tolist() == list(range(1500, 2000))


def test_users_text_stays_text_and_the_report_loads_nothing(run, tmp_path):
    printed = run("outliers ref.parquet data.parquet --out o --keep tag")[1] + run("inspect data.parquet")[1]
    assert "\x1b" not in printed and "\\x1b[31m [bold]" in printed
    page, tags, parser = (tmp_path / "o/report.html").read_text(), [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert "&lt;script&gt;" in page and [tag for tag, _ in tags].count("script") == 1 and len(page) < 1e6
    assert all(
        (attributes.get("src") or attributes.get("href") or "#").startswith(("data:", "#"))
        for _, attributes in tags
    )


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ref.parquet nowhere --out new", "nowhere does not exist"),
        ("ref.parquet none.parquet --out new", "none.parquet has no rows"),
        ("ref.parquet other.parquet --out new", "no columns in common"),
        ("ref.parquet cut.parquet --out old --overwrite", "cut.parquet.*truncated"),
        ("ref.parquet holed.parquet --out old --overwrite", "holed.parquet.*damaged"),
        ("ref.parquet data.parquet --out . --overwrite", "did not write"),
        ("ref.parquet data.parquet --out old", "--overwrite"),
        ("old/scores old/scores --out old --overwrite", "lies in the output folder"),
        ("ref.parquet data.parquet --out ref.parquet", "is a file"),
        ("ref.parquet --reference-where a>0 --out new", "second table"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_changes_nothing(run, tmp_path, arguments, message):
    content = (tmp_path / "data.parquet").read_bytes()
    (tmp_path / "cut.parquet").write_bytes(content[:-50])
    (tmp_path / "holed.parquet").write_bytes(content[:4] + bytes(200) + content[204:])
    pd.DataFrame({"z": [1.0, 2.0]}).to_parquet("other.parquet")
    if "old" in arguments:
        run("outliers ref.parquet data.parquet --out old")
    before = snapshot(tmp_path)
    code, printed, error = run(f"outliers {arguments}")
    assert (code, printed, error.count("\n")) == (2, "", 1) and re.search(message, error)
    assert snapshot(tmp_path) == before


def test_overwrite_keeps_the_users_own_files(run, tmp_path):
    run("outliers ref.parquet data.parquet --out o")
    (tmp_path / "o/notes.txt").write_text("mine")
    assert run("outliers ref.parquet ref.parquet --out o --overwrite --fail-on-alert")[0] == 0
    assert (tmp_path / "o/notes.txt").read_text() == "mine" and len(pd.read_parquet("o/scores")) == 1500


def test_help_loads_no_heavy_library():
    script = "import sys; from dredist.cli.app import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pyarrow", "dask", "rich"} & set(loaded)
