import datetime
import tomllib

import pandas as pd
import pytest

import dredist
from dredist.engine.inputs import open_table
from dredist.findings.rules import Rule, Rules, add_rule

TABLE = open_table(pd.DataFrame({"host": ["a", "b"]}))


def test_adding_rules_keeps_comments_and_updates_a_known_filter(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text("# Mine.\n[[ignore]]\nwhere = \"host = 'a'\" # Noisy.\nwhy = 'old'\nuntil = 2001-01-01\n")
    hostile = Rule("host = e'\\x1b\"\\n'", 'a "quote"\n[[ignore]]', datetime.date(2999, 1, 2))
    assert add_rule(str(path), hostile) and not add_rule(str(path), Rule("host = 'a'", finding="f1"))
    assert "# Mine." in path.read_text() and "# Noisy." in path.read_text()
    assert len(tomllib.loads(path.read_text())["ignore"]) == 2
    assert Rules.read(path, TABLE).active == (Rule("host = 'a'", "old", None, "f1"), hostile)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rule_holds_through_its_last_day_however_the_file_was_saved(tmp_path, encoding):
    days = [datetime.date.today() - datetime.timedelta(days) for days in (0, 1)]
    text = "".join(f'[[ignore]]\r\nwhere = "host = \'a\'"\r\nuntil = "{day}"\r\n' for day in days)
    (tmp_path / "r").write_bytes(text.encode(encoding))
    rules = Rules.read(tmp_path / "r", TABLE)
    assert [rule.until for rule in (*rules.active, *rules.expired)] == days and len(rules.expired) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "does not exist"),
        ("[[ignore]\n", "not valid TOML"),
        ("[[ignored]]\nwhere = 'host = 1'", "'ignored', which is not a rule"),
        ("[[ignore]]\nwhere = ' '", "rule 1 has no filter"),
        ("[[ignore]]\nwhere = 'host = 1'\nuntill = 2020-01-01", "unknown key 'untill'"),
        ("[[ignore]]\nwhere = 'host = 1'\nuntil = 'May'", "must be a date"),
        ("[[ignore]]\nwhere = 'hots = 1'", "rule 1: .*Did you mean 'host'"),
    ],
)
def test_a_bad_rules_file_is_named_with_its_fault(tmp_path, text, message):
    if text:
        (tmp_path / "known.toml").write_text(text)
    with pytest.raises(dredist.InputError, match=f"known.toml.*{message}"):
        Rules.read(tmp_path / "known.toml", TABLE)
