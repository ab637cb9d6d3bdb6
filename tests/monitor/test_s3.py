"""Against a real S3 server on loopback."""

import pytest
from deltalake import write_deltalake

from dredist import InputError
from dredist.api.monitor import compare_ranges
from dredist.store.history import HistoryStore, Overtaken
from tests.monitor.helpers import configure, day, field, run, write_days
from tests.monitor.test_versions import ICEBERG, iceberg_table, orders


def test_lake_store_and_report_in_a_bucket(tmp_path, s3, files_read):
    fs, bucket = s3
    top = f'store = "s3://{bucket}/store"\nout = "s3://{bucket}/out"'
    config = configure(tmp_path, "[alert]", "threshold = 0.1", top=top, source=f'path = "s3://{bucket}/lake"')

    def upload(numbers, **options):
        write_days(tmp_path, numbers, **options)
        for name in (f"lake/date={day(number)}/part-0.parquet" for number in numbers):
            fs.put_file(str(tmp_path / name), f"{bucket}/{name}")

    upload(range(3))
    assert run(config)["alerts"] == []
    upload([2], moved=[2])
    files_read.clear()
    assert run(config)["alerts"] == [day(2)]
    assert files_read == [f"s3://{bucket}/lake/date={day(2)}/part-0.parquet"]
    assert compare_ranges(config, day(0), day(2)).alert
    fs.invalidate_cache()
    written = fs.cat(fs.find(f"{bucket}/store") + fs.find(f"{bucket}/out"))
    assert f"{bucket}/out/report.html" in written
    assert not any(b"dummy-" in content for content in written.values())
    fs.rm(f"{bucket}/store/sketches", recursive=True)
    with pytest.raises(InputError, match=f"sketch of {day(0)} is damaged or missing"):
        compare_ranges(config, day(0), day(2))
    assert run(config)["sketched"] == [day(0), day(1), day(2)]


def test_the_bucket_refuses_the_second_of_two_commits(s3, monkeypatch):
    first, second = (HistoryStore(f"s3://{s3[1]}/store") for _ in range(2))
    first.commit(0, {"by": "first"})
    # The second run looked just before the first one wrote.
    monkeypatch.setattr(second, "newest", lambda: 0)
    with pytest.raises(Overtaken):
        second.commit(0, {"by": "second"})
    assert first.read() == (1, {"by": "first"})


def test_a_delta_table_in_a_bucket(tmp_path, s3):
    url = f"s3://{s3[1]}/orders"
    for number in range(2):
        write_deltalake(url, orders(number), mode="append", storage_options={"allow_http": "true"})
    assert field(run(configure(tmp_path, source=f'path = "{url}"')), "rows") == {"0": 200, "1": 200}


def test_an_iceberg_table_in_a_bucket(tmp_path, s3):
    iceberg_table(tmp_path, f"s3://{s3[1]}/warehouse")
    assert field(run(configure(tmp_path, source=ICEBERG)), "rows") == {"1": 200, "2": 200, "3": 200}
