"""Signed links, on a loopback server that checks the signature."""

import io
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import dredist

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
FILES = {"/rows.parquet": FRAME.to_parquet(), "/rows.csv": FRAME.to_csv(index=False).encode()}
GOOD, EXPIRED = "dummy-good", "dummy-expired"


class Handler(BaseHTTPRequestHandler):
    def send_head(self):
        path, _, query = self.path.partition("?")
        content, status = FILES[path], 200
        if query not in (f"Signature={GOOD}", GOOD, "no-ranges"):
            content, status = b"", 403
        elif query != "no-ranges" and (wanted := self.headers["Range"]):
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            content, status = content[first : last + 1], 206
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return io.BytesIO(content)

    do_HEAD = send_head

    def do_GET(self):
        self.wfile.write(self.send_head().read())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("job", [dredist.shift, dredist.outliers])
def test_a_signed_link_is_read_and_its_signature_not_kept(site, name, job):
    summary = job(FRAME, f"{site}{name}?Signature={GOOD}").summary()
    assert list(summary["rows"].values()) == [300, 300]
    assert GOOD not in repr(summary)


def test_a_bare_token_is_in_no_output(site, tmp_path):
    dredist.outliers(FRAME * 0.1, f"{site}/rows.parquet?{GOOD}", out=tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    tables = [pd.read_parquet(path).to_csv().encode() for path in files if path.suffix == ".parquet"]
    written = b"".join([*tables, *(path.read_bytes() for path in files)])
    assert b"/rows.parquet" in written
    assert GOOD.encode() not in written


@pytest.mark.parametrize("name", FILES)
def test_a_server_that_ignores_ranges_serves_small_files(site, name, monkeypatch):
    assert dredist.read(f"{site}{name}?no-ranges").compute()["a"].tolist() == pytest.approx(
        FRAME["a"].tolist()
    )
    monkeypatch.setattr("dredist.tables.files._SMALL_DOWNLOAD", 100)
    with pytest.raises(dredist.InputError, match="Download it first"):
        dredist.read(f"{site}{name}?no-ranges").compute()


@pytest.mark.parametrize("job", [dredist.shift, dredist.outliers, lambda _, url: dredist.load(url)])
def test_a_refused_link_is_bad_input_and_its_signature_is_in_no_traceback(site, job):
    with pytest.raises(dredist.InputError, match=r"rows\.parquet") as caught:
        job(FRAME, f"{site}/rows.parquet?Signature={EXPIRED}")
    assert EXPIRED not in "".join(traceback.format_exception(caught.value))
