"""The benchmarks keep running, at a size whose figures mean nothing."""

import runpy
import sys

import pytest

QUICK = [
    "explain_root_cause", "false_alarms", "log_incidents", "log_templates",
    "changes_simulated", "multi_task", "performance", "projections",
    "changes_tcpd", "log_entities", "monitor_cost", "outlier_accuracy", "outlier_calibration", "outlier_logs", "papers",
    "shift_l2", "shift_power", "text_throughput", "log_speed", "fuzz", "vector_accuracy",
]  # fmt: skip


@pytest.mark.parametrize("name", QUICK)
def test_a_benchmark_runs_and_reports_its_targets(name, data_dir, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, "--quick"])
    try:
        runpy.run_module(f"benchmarks.{name}", run_name="__main__")
    except SystemExit as stop:
        assert stop.code in (None, 0, 1)
    assert any(line.startswith(("met ", "MISSED ")) for line in capsys.readouterr().out.splitlines())
