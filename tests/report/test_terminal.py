import io
import subprocess
import sys
from contextlib import suppress

from rich.console import Console

import dredist
from dredist.cli.app import main
from dredist.report import render
from tests.report import made


def shown(result):
    render.show(result, Console(file=(text := io.StringIO()), width=80), "my out")
    return text.getvalue()


def test_the_order_is_the_pages():
    result = made.log_result()
    text, first = " ".join(shown(result).split()), result.findings["id"][0]
    parts = [
        "has shifted",
        "1. status = '401'",
        "user=ann",
        "3. Hint: ",
        "Note: ",
        f"dredist show 'my out' {first}",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places) and text.count("Then one login succeeded.") == 1


def test_long_and_hostile_text_fits_80_columns_and_is_inert():
    text = shown(made.hostile_result())
    assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text and "\\x1b[31m" in text


def test_only_notes_that_ask_for_action_are_printed(tmp_path, capsys):
    lines = [
        f"2026-03-11 10:{k // 60:02}:{k % 60:02} INFO served password=x{k} in {k % 7} ms" for k in range(300)
    ]
    (log := tmp_path / "web.log").write_text("\n".join(lines))
    result, zone = dredist.outliers(log), "times name no zone"
    text = " ".join(shown(result).split())
    assert "masked as secrets" in text and zone not in text
    assert zone in " ".join(result.summary()["notes"]) and zone in render.page(result)
    with suppress(SystemExit):
        main(["inspect", str(log)])
    assert zone in " ".join(capsys.readouterr().out.split())


def test_no_report_needs_matplotlib():
    kinds = "outliers shift explain monitor monitor_index monitor_explain changes weights priors performance render"
    imports = ", ".join(f"dredist.report.{kind}" for kind in kinds.split())
    subprocess.run(
        [sys.executable, "-c", f"import sys, {imports}; assert 'matplotlib' not in sys.modules"], check=True
    )
