"""Commits that deltalake and PyIceberg cannot write, built to the two specifications; and reading tables back."""

import json
import struct
import uuid
import zlib
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest as manifests
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record
from pyroaring import BitMap

from dredist.engine.inputs import open_table
from dredist.engine.passes import map_items
from dredist.engine.sampling import take_rows
from dredist.monitor.copies import without_copies
from dredist.tables.opening import from_files
from dredist.tables.options import TextOptions


def rows_of(source):
    table = open_table(source)
    return take_rows(table, table.columns, np.arange(table.rows), label="Reading").data.to_pandas()


def table_of(commit):
    written, replaced = (
        from_files(f, "it", TextOptions(), map_items) for f in (commit.files, commit.replaced)
    )
    return without_copies(written, replaced, map_items) if commit.replaced else written


def framed_bitmap(positions):
    """The two formats share this layout: length, magic number, 64-bit Roaring bitmap, checksum."""
    body = struct.pack("<iqi", 1681511377, 1, 0) + BitMap(positions).serialize()
    return struct.pack(">i", len(body)) + body + struct.pack(">I", zlib.crc32(body))


def actions_of(lake, version):
    return list(map(json.loads, (lake / "_delta_log" / f"{version:020}.json").read_text().splitlines()))


def commit(lake, *actions):
    version = len(list((lake / "_delta_log").glob("*.json")))
    (lake / "_delta_log" / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def delete_by_vector(lake, positions):
    """From the first file of the Delta table's first commit. Returns that file."""
    add, framed = next(a["add"] for a in actions_of(lake, 0) if "add" in a), framed_bitmap(positions)
    # Twenty zeros are the nil UUID in Z85.
    (lake / f"deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(b"\x01" + framed)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1}
    vector |= {"sizeInBytes": len(framed) - 8, "cardinality": len(positions)}
    commit(
        lake, {"remove": {"path": add["path"], "dataChange": True}}, {"add": add | {"deletionVector": vector}}
    )
    return lake / unquote(add["path"])


class _DeleteManifest(manifests.ManifestWriterV2):
    def content(self):
        return manifests.ManifestContent.DELETES


def delete_positions(table, data_file, positions):
    rows = pa.table({"file_path": [data_file.file_path] * len(positions), "pos": positions})
    _commit_deletes(table, _parquet(rows), "PARQUET", 1, data_file.partition)


def delete_by_puffin(table, data_file, positions):
    framed = framed_bitmap(positions)
    blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1, "sequence-number": -1, "offset": 4}
    blob |= {"length": len(framed), "properties": {"referenced-data-file": data_file.file_path}}
    footer = json.dumps({"blobs": [blob]}).encode()
    content = b"PFA1" + framed + b"PFA1" + footer + struct.pack("<ii", len(footer), 0) + b"PFA1"
    _commit_deletes(table, content, "PUFFIN", 1, data_file.partition)


def delete_values(table, keys, *partition):
    schema = table.schema().select(*keys)
    content, ids = _parquet(pa.table(keys, schema.as_arrow())), sorted(schema.field_ids)
    _commit_deletes(table, content, "PARQUET", 2, Record(*partition), equality_ids=ids)


def _parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink)
    return sink.getvalue().to_pybytes()


def _commit_deletes(table, content, file_format, kind, partition, **more):
    parent, number = table.current_snapshot(), table.metadata.next_sequence_number()
    stem, identity = f"{table.location()}/data/{uuid.uuid4().hex}", table.metadata.new_snapshot_id()
    with table.io.new_output(f"{stem}-deletes").create() as stream:
        stream.write(content)
    file = manifests.DataFile.from_args(
        content=manifests.DataFileContent(kind), file_path=f"{stem}-deletes", partition=partition,
        file_format=manifests.FileFormat(file_format), record_count=1, file_size_in_bytes=len(content), **more,
    )  # fmt: skip
    spec = next(spec for spec in table.specs().values() if len(spec.fields) == len(partition))
    with _DeleteManifest(
        spec, table.schema(), table.io.new_output(f"{stem}.avro"), identity, "null"
    ) as writer:
        writer.add(manifests.ManifestEntry.from_args(snapshot_id=identity, data_file=file))
    listed = table.io.new_output(f"{stem}-list.avro")
    with manifests.write_manifest_list(2, listed, identity, parent.snapshot_id, number, "null") as both:
        both.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
    snapshot = Snapshot(
        snapshot_id=identity, parent_snapshot_id=parent.snapshot_id, sequence_number=number,
        manifest_list=listed.location, summary=Summary(Operation.DELETE), schema_id=table.schema().schema_id,
    )  # fmt: skip
    moved = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=identity)
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), moved))
    table.refresh()
