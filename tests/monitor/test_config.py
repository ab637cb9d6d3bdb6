import re

import pytest

from dredist import InputError
from dredist.monitor.config import KEYS, read_config
from tests.monitor.helpers import command, configure, write_days, written_summary


@pytest.mark.parametrize(
    ("top", "lines", "message"),
    [
        ('colums = ["a"]', [], "unknown key colums. Did you mean columns?"),
        ("", ["[alert]", "treshold = 0.1"], "unknown key alert.treshold. Did you mean alert.threshold?"),
        ("", ["[baseline]", "window = 7"], "Did you mean baseline.last?"),
        ("threshold = 0.1", [], "It goes under [alert]."),
        ("", ['columns = ["a"]'], "It goes above all sections."),
        ("", ["[alerts]"], "Did you mean [alert]?"),
        ("", ["zzz = 1"], "The keys here are: path, snapshots"),
        ("baseline = 7", [], "baseline is a section"),
        ("", ['snapshots = "partition"'], 'Did you mean "partitions"?'),
        ("", ["[baseline]", 'last = "7"'], 'baseline.last must be a whole number from 1, not "7".'),
        ("", ["[baseline]", "last = true"], "baseline.last must be"),
        ("", ["[baseline]", "last = 0"], "baseline.last must be"),
        ("", ["[alert]", "threshold = nan"], "alert.threshold must be a number from 0 to 1"),
        ("", ["[baseline]", "last = 7", "same_weekday = 4"], "exclude each other"),
        ("", ["[baseline]", 'range = "2024-02..2024-01"'], "Write 2024-01..2024-02"),
        ("", ["[baseline]", 'range = "2024-02.."'], "needs an end"),
        ("", ['every = "1d"'], "source.time is missing"),
        ("", ['time = "at"', 'every = "1m"'], "source.every cannot be '1m'"),
        ("", ['time = "at"', 'timezone = "Mars"'], "source.timezone 'Mars'"),
        ("", ['time = "at"', 'rows = "all"'], "source.rows applies only"),
        ("", ['table = "a.b"'], "source.catalog is missing"),
        ("", ["[alert]", 'webhook = "hooks/secret"'], "alert.webhook must be an address"),
        ('store = "lake/store"', [], "lies inside source.path"),
        ("", ['delimiter = ";"'], "Did you mean source.separator?"),
        ("", ['separator = "||"'], "source.separator cannot be '||'"),
        ("", ['decimal = "x"'], "source.decimal cannot be 'x'"),
        ("", ['kinds = { zip = "code" }'], "source.kinds gives 'zip' the kind 'code'"),
        ("", ['kinds = "zip"'], "source.kinds must be a table"),
        ("", ["[kinds]", 'zip = "category"'], "It goes under [source]."),
        ("name = orders", [], "line 1"),
    ],
)
def test_a_mistake_names_the_key_and_the_cure(tmp_path, top, lines, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read_config(configure(tmp_path, *lines, top=top))
    assert "watch.toml" in str(caught.value)
    assert "secret" not in str(caught.value)


def test_init_writes_a_config_that_runs_from_any_folder(tmp_path, monkeypatch):
    write_days(tmp_path, range(2))
    monkeypatch.chdir(tmp_path)
    assert command("init", "jobs/watch.toml", "--data", "lake") == 0
    text = (tmp_path / "jobs" / "watch.toml").read_text()
    assert command("init", "jobs/watch.toml") == 2
    assert command("report", "jobs/watch.toml") == 2
    monkeypatch.chdir(tmp_path / "lake")
    assert command("run", tmp_path / "jobs" / "watch.toml") == 0
    assert written_summary(tmp_path / "jobs")["rows"]["read"] == 600
    shown = set(re.findall(r"^(?:# )?(\w+) = ", text, re.MULTILINE))
    assert shown == {key.rpartition(".")[2] for key in KEYS} - {"seed", "webhook", "tables"}
