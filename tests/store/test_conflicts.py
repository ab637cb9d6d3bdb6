"""S3 answers a conditional write with 409 while another is under way, and says to try again."""

import errno

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from dredist.store.history import HistoryStore


@pytest.mark.parametrize("conflicts", [3, 100])
def test_a_conflict_is_tried_again_but_not_for_ever(tmp_path, monkeypatch, conflicts):
    left, write = [conflicts], MemoryFileSystem.pipe_file

    def pipe_file(fs, *arguments, **options):
        left[0] -= 1
        if left[0] >= 0:
            raise OSError(errno.EIO, "ConditionalRequestConflict")
        write(fs, *arguments, **options)

    monkeypatch.setattr(MemoryFileSystem, "pipe_file", pipe_file)
    monkeypatch.setattr("dredist.store.history._PAUSES", [0] * 7)
    store = HistoryStore(f"memory://{tmp_path.name}")
    if conflicts < 8:
        assert store.commit(0, {"a": 1}) == 1
        assert store.read() == (1, {"a": 1})
    else:
        with pytest.raises(OSError, match="Conflict"):
            store.commit(0, {"a": 1})
