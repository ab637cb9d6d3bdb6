import json
import os
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dredist.tables.formats.columnar import ParquetPiece


@pytest.fixture(autouse=True)
def blank_report(request, monkeypatch):
    """Drawing takes longer than all the rest of a small run, so only tests that ask for it have it."""
    if "drawn_report" not in request.fixturenames:
        monkeypatch.setattr("dredist.report.render.page", lambda result: "<title>dredist: monitor")


@pytest.fixture
def drawn_report():
    pass


@pytest.fixture
def files_read(monkeypatch):
    """The Parquet files whose rows are read, once for each reading."""
    seen, read = [], ParquetPiece.read

    def watched(piece, columns):
        seen.append(piece.source)
        return read(piece, columns)

    monkeypatch.setattr(ParquetPiece, "read", watched)
    return seen


@pytest.fixture
def receiver(monkeypatch):
    """A webhook on loopback. It answers with ``status``, and keeps what it ``accepted``."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.headers, body))
            if server.status == 200:
                server.accepted.append(body)
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.requests, server.accepted = 200, [], []
    server.url = f"http://127.0.0.1:{server.server_port}/hook-secret"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("dredist.monitor.webhook._PAUSES", (0, 0))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def s3_endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"AWS_EC2_METADATA_DISABLED": "true"},
    )
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def s3(s3_endpoint, monkeypatch, tmp_path):
    """A file system for the server, and the name of a new bucket. No client looks anywhere else."""
    import s3fs

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": s3_endpoint,
        "AWS_ACCESS_KEY_ID": "dummy-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": s3_endpoint,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": s3_endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    fs, bucket = s3fs.S3FileSystem(), f"lake-{time.time_ns()}"
    fs.mkdir(bucket)
    yield fs, bucket
    s3fs.S3FileSystem.clear_instance_cache()
