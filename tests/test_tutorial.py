"""The tutorial's commands run in order, and give what its text says."""

import os
import re
import shlex
from pathlib import Path

from dredist.cli.app import main

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()


def printed_by(line, capsys):
    program, *words = shlex.split(line)
    if program == "cd":
        os.chdir(*words)
        return ""
    try:
        main(words)
    except SystemExit as stop:
        assert not stop.code, line
    return " ".join(capsys.readouterr().out.split())


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)).splitlines()
    printed = {line: printed_by(line, capsys) for line in lines}

    def output(start):
        return next(text for line, text in printed.items() if line.startswith(f"dredist {start}"))

    log_line, explanation = re.findall(r"```text\n(.*?)\n```", TUTORIAL, re.DOTALL)
    assert Path("departures.log").read_text().startswith(log_line)
    assert "surged from 2013-02-08 16:30" in output("outliers 'departures.log*'")
    assert "472 rows, 11 expected" in output("outliers departures.log.1")
    assert output("show storm 1 --top 1").count("departures.log:") == 5
    assert output("show storm").count("was cancelled") == 5
    assert "472 rows, 11 expected" not in output("outliers departures.log.1 departures.log --ignore")
    assert "1. air_time" in output("shift")
    assert explanation in output("explain")
    assert re.search(r"Open, 2013-12-27 to 2013-12-31", output("monitor run"))
    assert output("show broken").count("origin=LGA") == 5
