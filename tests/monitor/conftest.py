import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dredist.monitor.webhook import RETRY
from dredist.tables.formats.columnar import ParquetPiece


@pytest.fixture(autouse=True)
def blank_report(request, monkeypatch):
    """Drawing takes longer than all the rest of a small run, so only tests that ask for it have it."""
    if "drawn_report" not in request.fixturenames:
        monkeypatch.setattr("dredist.report.render.page", lambda *_: "<title>dredist: monitor")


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
            for name, value in {"Location": "/elsewhere", **server.headers}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.requests, server.accepted = 200, [], []
    server.headers = {}
    server.url = f"http://127.0.0.1:{server.server_port}/hook-secret"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(RETRY, "backoff_factor", 0)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
