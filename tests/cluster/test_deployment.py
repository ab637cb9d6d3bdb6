"""The deployment files that need an engine which tests lack: checked against schemas, or against a stand-in."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pandas as pd
import pytest
import typer
import yaml

from dredist.cli.app import build_app

ROOT = Path(__file__).parents[2]
KUBERNETES = {
    item["kind"]: item for item in yaml.safe_load_all((ROOT / "cluster/kubernetes.yaml").read_text())
}


def test_kubernetes_objects_fit_their_schemas():
    spec, metadata = KUBERNETES["DaskCluster"]["spec"], {"name": "dredist"}
    # What the operator makes of the DaskCluster.
    made = [
        ("Pod", spec["scheduler"]["spec"]),
        ("Pod", spec["worker"]["spec"]),
        ("Service", spec["scheduler"]["service"]),
    ]
    for item in [{"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": own} for kind, own in made]:
        kubernetes_validate.validate(item, "1.33", strict=True)
    for kind in ("NetworkPolicy", "CronJob"):
        kubernetes_validate.validate(KUBERNETES[kind], "1.33", strict=True)


def test_the_cron_jobs_command_parses():
    (container,) = KUBERNETES["CronJob"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    _, group, name, *arguments = container["args"]
    command = typer.main.get_command(build_app()).commands[group].commands[name]
    assert command.make_context(name, arguments).params["scheduler"] == "tcp://dredist-scheduler:8786"


def test_no_container_is_exposed():
    compose = yaml.safe_load((ROOT / "cluster/compose.yaml").read_text())
    assert not any({"ports", "network_mode"} & set(service) for service in compose["services"].values())
    assert all(network["internal"] for network in compose["networks"].values())
    assert KUBERNETES["DaskCluster"]["spec"]["scheduler"]["service"]["type"] == "ClusterIP"


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_shell_scripts_pass_shellcheck():
    scripts = [*ROOT.glob("cluster/*.sh"), *ROOT.glob("workflows/score_logs/*.sh")]
    subprocess.run(["shellcheck", *scripts], check=True)


def test_shell_scripts_use_nothing_that_bash_3_lacks():
    newer = r"\$\{\w+(\^|,|@)|wait -n|mapfile|readarray|(declare|local) -[a-z]*[Agn]|&>>|\|&|;&|\[\[ -v|\[-\d"
    for script in ROOT.glob("cluster/*.sh"):
        assert not re.search(newer, script.read_text()), script.name


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_the_slurm_script_runs_a_job_through_a_stand_in_for_sbatch(tmp_path):
    stand_ins = {
        "sbatch": 'cp "$1" job.sh; setsid bash job.sh >job.log 2>&1 & echo "Submitted batch job $!"',
        "scancel": 'kill -- "-$1" || true',
    }
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o700)
    pd.DataFrame({"x": range(50)}).mod(7).to_parquet(tmp_path / "a.parquet")
    options = ["--interface", "lo", "--jobs", "1", "--cores", "1", "--wait", "300"]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "cluster/slurm.py", *options, "--", "inspect", "a.parquet", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
    )
    assert json.loads(printed)["rows"] == {"data": 50}
    assert "#SBATCH --cpus-per-task=1" in (tmp_path / "job.sh").read_text()
    log = (tmp_path / "job.log").read_text()
    assert "Start worker at:      tls://127.0.0.1" in log
    assert "Run preload setup: dredist.engine.tls" in log
