import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dredist.monitor.prometheus import GAUGES

RECIPE = Path(__file__).parents[2] / "workflows" / "monitor_lake"
PROGRAMS = Path(sys.executable).parent


def shell(line, folder):
    environment = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(line, shell=True, cwd=folder, env=environment, capture_output=True, text=True)


def installed(name, folder):
    return (
        (RECIPE / name)
        .read_text()
        .replace("/opt/dredist/bin", str(PROGRAMS))
        .replace("/srv/monitor", str(folder))
    )


def test_the_recipe_as_its_readme_gives_it_and_then_from_cron(tmp_path):
    for name in ("orders.toml", "land_orders.py"):
        shutil.copy(RECIPE / name, tmp_path)
    for line in re.search(r"```sh\n(.*?)```", (RECIPE / "README.md").read_text(), re.DOTALL)[1].splitlines():
        done, promised = shell(line, tmp_path), re.search(r"exit code (\d)", line)
        assert done.returncode == (int(promised[1]) if promised else 0), done.stderr
    summary = json.loads((tmp_path / "orders-report" / "summary.json").read_text())
    (incident,) = summary["incidents"]
    assert (summary["alerts"], incident["status"]) == (["2024-01-15", "2024-01-16"], "acknowledged")
    assert incident["text"].startswith(re.search("says `(.*?)`", (RECIPE / "README.md").read_text())[1])
    assert "amount" in (tmp_path / "incident" / "report.html").read_text()

    (tmp_path / "lake" / "orders" / "date=2024-01-14" / "part-0.parquet").write_bytes(b"PAR1")
    cron = installed("crontab", tmp_path).splitlines()[-1].split(" ", 5)[5]
    assert "2024-01-14 was not read" in shell(cron, "/").stdout
    assert re.search("ExecStart=(.*)", installed("dredist-monitor.service", tmp_path))[1] in cron


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_systemd_units_are_valid(tmp_path):
    units = [tmp_path / f"dredist-monitor.{kind}" for kind in ("service", "timer")]
    for unit in units:
        unit.write_text(installed(unit.name, tmp_path))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (done.returncode, "dredist-monitor" in done.stderr) == (0, False), done.stderr


def test_the_prometheus_rules_use_metrics_that_exist():
    used = set(re.findall(r"dredist_monitor_(\w+)", (RECIPE / "prometheus_rules.yml").read_text()))
    assert used and used <= GAUGES.keys()
