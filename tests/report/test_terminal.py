import io
import subprocess
import sys

from rich.console import Console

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


def test_no_report_needs_matplotlib():
    kinds = "outliers shift explain monitor monitor_index monitor_explain changes weights priors performance render"
    imports = ", ".join(f"dredist.report.{kind}" for kind in kinds.split())
    subprocess.run(
        [sys.executable, "-c", f"import sys, {imports}; assert 'matplotlib' not in sys.modules"], check=True
    )
