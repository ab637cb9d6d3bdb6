"""cluster/start.sh for real, with the log recipe and the notebooks run against it."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

from benchmarks.cluster_rig import wait_until

ROOT = Path(__file__).parents[2]
SECRET = "dummy-secret-that-must-not-be-written"
pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("openssl"), reason="needs bash 4, openssl"
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The script's folder and process, and the environment of a client that has sourced client.env."""
    folder = tmp_path_factory.mktemp("tls cluster")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_EC2_METADATA_DISABLED": "true"}
    settings = {"HOST": "", "PORT": "0", "DASHBOARD_PORT": "0", "WORKERS": "1"}
    with subprocess.Popen([ROOT / "cluster" / "start.sh", folder], env=env | settings) as script:
        try:
            wait_until(lambda: (folder / "client.env").exists() or script.poll() is not None)
            wait_until(lambda: "Registered to" in (folder / "workers.log").read_text(), 180)
            started = psutil.Process(script.pid).children(recursive=True)
            shown = subprocess.check_output(
                ["bash", "-c", 'source "$0" && env -0', folder / "client.env"], env=env
            )
            yield folder, started, dict(line.split("=", 1) for line in shown.decode().split("\0") if line)
        finally:
            script.terminate()
    assert not [p for p in psutil.wait_procs(started, 30)[1] if p.status() != psutil.STATUS_ZOMBIE]


def listening(processes):
    pids = {process.pid for process in processes}
    return [c.laddr for c in psutil.net_connections() if c.pid in pids and c.status == psutil.CONN_LISTEN]


def test_nothing_listens_beyond_loopback(cluster):
    assert {address.ip for address in listening(cluster[1])} == {"127.0.0.1"}


def test_a_second_start_leaves_the_running_cluster_alone(cluster):
    second = subprocess.run([ROOT / "cluster" / "start.sh", cluster[0]], capture_output=True, text=True)
    assert second.returncode == 2 and "already running" in second.stderr
    assert (cluster[0] / "client.env").exists()


def greeted(port, certificates):
    """Dask speaks first, but only to a client that it has accepted."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificates:
        context.load_cert_chain(certificates / "client.pem", certificates / "client.key")
    try:
        with context.wrap_socket(socket.create_connection(("127.0.0.1", port), 60)) as connection:
            return bool(connection.recv(1))
    except (ssl.SSLError, ConnectionError):
        return False


def test_scheduler_and_worker_accept_only_their_own_authoritys_clients(cluster, tmp_path):
    folder = cluster[0]
    subprocess.run([ROOT / "cluster" / "certificates.sh", tmp_path], check=True, capture_output=True)
    ports = set(re.findall(r"tls://127.0.0.1:(\d+)", (folder / "workers.log").read_text()))
    assert len(ports) == 3, "the scheduler, the nanny and the worker"
    for port in ports:
        assert [greeted(int(port), held) for held in (folder, None, tmp_path)] == [True, False, False]


def test_the_log_recipe_finds_the_brute_force_once(cluster, tmp_path, data_dir):
    folder, _, env = cluster
    log = shutil.copy(data_dir / "logs" / "auth.log.gz", tmp_path)
    os.utime(log, (datetime(2017, 4, 21).timestamp(),) * 2)
    env = env | {"PAUSE": "0", "DAYS": "2017-03-30"}
    command = [ROOT / "workflows" / "score_logs" / "score_logs.sh", log, "out"]
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 3, run.stderr
    findings = json.loads((tmp_path / "out" / "2017-03-30" / "summary.json").read_text())["findings"]
    assert findings[0]["rows"] == 147 and re.search("24.151.103.17.*Accepted.*16:01:36", findings[0]["text"])
    assert subprocess.run(command, cwd=tmp_path, env=env).returncode == 0
    files = [path for place in (tmp_path / "out", folder) for path in place.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


@pytest.fixture(scope="module")
def notebooks(cluster, tmp_path_factory):
    """Each notebook's outputs. They share one kernel, to save its imports, and it is emptied between them."""
    folder, book = ROOT / "workflows" / "notebooks", nbformat.v4.new_notebook()
    cells = {path.stem: nbformat.read(path, 4).cells for path in folder.glob("*.ipynb")}
    for own in cells.values():
        book.cells += [*own, nbformat.v4.new_code_cell("client.close()\n%reset -f")]
    env = cluster[2] | {"FLIGHTS_FOLDER": str(tmp_path_factory.mktemp("notebooks") / "flights")}
    NotebookClient(book, timeout=600, startup_timeout=300, kernel_name="python3").execute(cwd=folder, env=env)
    return {name: [out for cell in own for out in cell.get("outputs", [])] for name, own in cells.items()}


def shown(outputs, kind):
    return "".join(out.get("data", {}).get(kind, "") for out in outputs)


def numbers_printed(outputs):
    printed = "".join(out.text for out in outputs if out.get("name") == "stdout")
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", printed)]


def test_the_outlier_notebook_shows_findings_progress_and_a_join(notebooks):
    outputs = notebooks["outliers"]
    html = shown(outputs, "text/html")
    assert (
        html.count("<progress") == 1 and 'class="plot' in html and "<svg" in shown(outputs, "image/svg+xml")
    )
    assert "472 rows" in html and "ERROR Cancelled" in html and "times its usual value" in html
    joined, counted = numbers_printed(outputs)
    assert joined == counted > 0


def test_the_shift_notebook_sees_the_storm_and_the_incident(notebooks):
    assert numbers_printed(notebooks["shift"])[0] > 0.2
    assert 'class="plot' in shown(notebooks["shift"], "text/html")
    assert re.search(r"open +2013-04-28 +2013-04-30", shown(notebooks["shift"], "text/plain"))


def test_the_adaptation_notebook_removes_most_of_the_bias(notebooks):
    true, unweighted, weighted = numbers_printed(notebooks["adaptation"])
    assert abs(weighted - true) < abs(unweighted - true) / 2
