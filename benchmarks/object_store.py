"""Bytes that an S3 server sends for a pass and for a whole job, against the bytes of the columns needed.

The server is moto, on loopback. It counts the bodies of its own answers.
"""

from __future__ import annotations

import logging
import os
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import s3fs
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import dredist
from benchmarks.common import numeric_table, parser, target
from dredist.engine.inputs import open_table
from dredist.engine.passes import reduce_blocks
from dredist.tables.table import Block

JOB_FILE_ROWS = 200_000


@contextmanager
def counting_server() -> Iterator[Counter[str]]:
    """Yields the running totals of "bytes" and "requests". No client looks beyond this server meanwhile."""
    sent, lock, moto = Counter[str](), threading.Lock(), DomainDispatcherApplication(create_backend_app)

    def counted(request, respond):
        body = b"".join(moto(request, respond))
        with lock:
            sent.update(bytes=len(body), requests=1)
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, counted, threaded=True)
    settings = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull, "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1",
    }  # fmt: skip
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with patch.dict(os.environ, settings, clear=True):
            s3fs.S3FileSystem.clear_instance_cache()
            yield sent
    finally:
        server.shutdown()
        s3fs.S3FileSystem.clear_instance_cache()


def stored_bytes(path: Path, columns: Sequence[str]) -> int:
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(index) for group in groups for index in range(group.num_columns))
    return sum(chunk.total_compressed_size for chunk in chunks if chunk.path_in_schema in columns)


def count_rows(block: Block, columns: Sequence[str]) -> int:
    return sum(len(batch.data) for batch in block.batches(columns))


def one_pass(url: str, columns: Sequence[str], needed: int, sent: Counter[str], name: str) -> bool:
    """With the opening: that is when a text file is fetched, as its parsed rows are kept on disk."""
    sent.clear()
    table = open_table(url)
    assert reduce_blocks(table, count_rows, columns, label="Reading") == table.rows
    words = f"{name}, {len(columns)} columns, {needed / 1e6:.1f} MB in {sent['requests']} requests"
    return target(f"{words}: fetched / needed", sent["bytes"] / needed, at_least=1, at_most=1.2)


def job_reads(file_rows: int) -> dict[str, float]:
    """The bytes that each job fetches of a table of 64 files, over its size. A block is a file, as in a huge table."""
    with counting_server() as sent, tempfile.TemporaryDirectory() as folder:
        data, fs = Path(folder, "data"), s3fs.S3FileSystem()
        fs.mkdirs("jobs", exist_ok=True)
        for index in range(64):
            numeric_table(data / str(index), file_rows, seed=index + 1, anomalies=0.001, distinct=True)
            fs.put_file(str(data / str(index) / "part-000000.parquet"), f"jobs/data/{index:02d}.parquet")
        reference, reads = numeric_table(Path(folder, "reference"), file_rows), {}
        with patch("dredist.tables.table.BLOCK_ROWS", file_rows):
            for job in ("outliers", "score"):
                sent.clear()
                reference = dredist.outliers(reference, "s3://jobs/data", out=Path(folder, job)).model
                reads[job] = sent["bytes"] / fs.du("jobs/data")
    print("Reads of the whole table:", {job: round(count, 2) for job, count in reads.items()})
    return reads


def main() -> None:
    rows, met = 100_000 if parser(__doc__).parse_args().quick else 2_000_000, []
    values = np.random.default_rng(0).standard_normal((10, rows), dtype=np.float32)
    table = pa.table({f"x{j}": column for j, column in enumerate(values)})
    with counting_server() as sent, tempfile.TemporaryDirectory() as folder:
        fs, path, url = s3fs.S3FileSystem(), Path(folder, "table"), "s3://lake/table"
        fs.mkdir("lake")
        pyarrow.csv.write_csv(table.slice(0, rows // 3), path)
        fs.put_file(str(path), f"{url}.csv")
        met.append(one_pass(f"{url}.csv", table.column_names, path.stat().st_size, sent, "CSV"))
        for group_rows in (rows // 16, rows // 2):
            pq.write_table(table, path, row_group_size=group_rows)
            fs.put_file(str(path), url)
            for columns in (table.column_names, ["x1", "x4", "x8"]):
                name = f"Parquet in groups of {group_rows:,} rows"
                met.append(one_pass(url, columns, stored_bytes(path, columns), sent, name))
    reads = job_reads(min(rows // 10, JOB_FILE_ROWS))
    met += [
        target(f"reads by {job}", reads[job], at_most=most)
        for job, most in (("outliers", 2.3), ("score", 1.3))
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
