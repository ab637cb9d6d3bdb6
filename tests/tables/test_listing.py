"""Which files a folder or a glob stands for, and in what order."""

import subprocess
import sys

import pytest

from dredist import InputError
from dredist.tables.files import list_files, locate, redact


def listed(folder, pattern=""):
    return [file.path.removeprefix(f"{folder}/") for file in list_files(*locate(folder / pattern))]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_our_own_results_and_stores_are_no_input_unless_named(tmp_path):
    data = ["a.parquet", "day/b.parquet", "results 2/c.parquet"]
    touch(tmp_path, *data, "results/.dredist", "results/summary.json", "results/scores/part-0.parquet")
    touch(tmp_path, "day/store/states/0000000004.json", "day/store/lock", "day/store/sketches/a-1.sketch")
    for pattern in ("", "*", "**", "**/*.parquet"):
        assert listed(tmp_path, pattern) == data
    for pattern in ("results/scores", "results/scores/*.parquet", "*/scores"):
        assert listed(tmp_path, pattern) == ["results/scores/part-0.parquet"]
    touch(tmp_path, "empty/results/.dredist", "empty/results/summary.json")
    with pytest.raises(InputError, match="holds no data files"):
        listed(tmp_path, "empty")


@pytest.mark.parametrize(
    "names",
    [
        ["auth.log.10.gz", "auth.log.2.gz", "auth.log.1", "auth.log", "kern.log.1", "kern.log"],
        ["syslog.3.zst", "syslog.2.zst"],
        ["messages-20231231.gz", "messages-20240107", "messages"],
        ["app.log.2024-01-31_23", "app.log.2024-02-01_00", "app.log"],
        ["0.log.20240131-235959.gz", "0.log.20240201-000100", "0.log"],
        ["events.jsonl.2", "events.jsonl.1", "events.jsonl"],
        ["part.0", "part.2", "part.10"],
        ["split.log.00", "split.log.01", "split.log.02"],
        ["part.2.parquet", "part.10.parquet"],
    ],
)
def test_files_are_listed_oldest_first(tmp_path, names):
    touch(tmp_path, *names)
    assert listed(tmp_path) == listed(tmp_path, "*") == names


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://host/t.parquet?SECRET", "https://host/t.parquet"),
        ("https://host/export?SE/CRET#more", "https://host/export"),
        ("https://host/t.csv#SECRET", "https://host/t.csv"),
        ("zip://a.csv::https://host/all?SECRET", "zip://a.csv::https://host/all"),
        ("s3://bucket/t.parquet?SE/CRET", "s3://bucket/t.parquet"),
        ("s3://my.lake/part-?.parquet", "s3://my.lake/part-?.parquet"),
    ],
)
def test_a_bare_token_is_not_shown_and_a_wildcard_is(url, shown):
    assert redact(url) == shown


def test_plain_files_need_no_extra(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['pyiceberg', 'deltalake', 's3fs']));"
        "from dredist.engine.inputs import open_table; print(open_table(sys.argv[1]).rows)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "2\n"
