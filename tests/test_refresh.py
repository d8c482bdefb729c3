"""A refresh pays only for what changed, and switches versions as a whole."""

import os
import shutil
import sqlite3
import threading
import time

import pytest

from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    VECTOR,
    bucket_with,
    changes,
    contents,
    count,
    own_files,
    refused,
    rows,
)
from support.encodings import Field
from support.processes import wait_until
from support.server import (
    SPEC,
    index_and_load,
    open_collection,
    refresh,
    schema_for,
    try_refresh,
    wait_for,
)
from support.snapshots import PARTITION_ID, Bucket, at


def keys(client, name="docs"):
    return [key for key, _ in contents(client, name)]


def hit_ids(client):
    """For each source key, its key in the collection."""
    (hits,) = client.search("docs", [[0, 0, 0, 0]], limit=1000, output_fields=["id"])
    return {hit["entity"]["id"]: hit.id for hit in hits}


def test_the_three_rows_of_the_plan(serve, faults, tmp_path, data_dir, virtual):
    bucket = bucket_with(tmp_path, [1, 2], [3, 4], [5, 6])
    _, updated, dropped = bucket.segments
    server = serve(env=faults.env)
    client = server.client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS, virtual)
    ids_before, files_before = hit_ids(client), own_files(data_dir)
    index_before = client.describe_index("docs", "vec")

    bucket.add_deletes(updated, [(3, at(1))])
    bucket.segments.remove(dropped)
    added = bucket.add_segment(rows([5, 7]))
    faults.take_reads()
    assert changes(client, refresh(client, "docs", bucket.snapshot())) == (1, 1, 1, 1)
    assert "1 segments kept, 1 updated, 1 added, 1 dropped" in server.log()

    ids = hit_ids(client)
    assert sorted(ids) == [1, 2, 4, 5, 7]
    assert [ids[key] for key in (1, 2, 4)] == [ids_before[key] for key in (1, 2, 4)]
    assert (ids[5] != ids_before[5]) == virtual
    assert client.describe_index("docs", "vec") == index_before
    # Vectors that were loaded stay loaded.
    assert {path for path, _, column in faults.take_chunks_read() if column == "107"} == {
        added.data_files[2]
    }

    files = own_files(data_dir)
    untouched, *gone = sorted(files_before, key=lambda file: int(file.split("/")[2]))
    assert files.pop(untouched) == files_before[untouched]
    assert files.pop(gone[0].replace("manifest-1", "manifest-2"))
    assert sorted(file.split("/")[3] for file in files) == ["_delta"] * virtual + ["_metadata"]
    assert not any((data_dir / file).exists() for file in gone)


def test_the_same_snapshot_again_writes_no_file(serve, tmp_path, data_dir, virtual):
    bucket = bucket_with(tmp_path, [1, 2], [3, 4])
    bucket.add_deletes(bucket.segments[0], [(1, at(1))])
    bucket.add_l0([(3, at(1))])
    client = serve().client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS, virtual)
    before = own_files(data_dir), hit_ids(client)
    bucket.commit(bucket.segments[1])  # A new manifest version that lists the same files.
    for source in ("", bucket.snapshot(bucket.segments[::-1])):
        assert changes(client, refresh(client, "docs", source)) == (2, 0, 0, 0)
        assert (own_files(data_dir), hit_ids(client)) == before


def test_an_absent_delete_brings_its_row_back(serve, tmp_path, data_dir, virtual):
    bucket = bucket_with(tmp_path, [1, 2], [3, 4])
    bucket.add_segment(rows([3, 5]), partition=PARTITION_ID + 2)
    before = bucket.snapshot()
    bucket.add_l0([(3, at(1))], partition=PARTITION_ID)
    bucket.add_deletes(bucket.segments[0], [(1, at(1))])
    client = serve().client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS, virtual)
    assert count(client, "docs") == 4
    # The segments in scope share one copy of an overlay; translation gives each a log.
    assert sum("_delta" in file for file in own_files(data_dir)) == (2 if virtual else 1)
    assert changes(client, refresh(client, "docs", before)) == (1, 2, 0, 0)
    assert count(client, "docs") == 6
    assert not any("_delta" in file for file in own_files(data_dir))


def test_ttl_and_commit_time_update_a_segment(client, name, tmp_path, virtual):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.properties["collection.ttl.seconds"] = 10
    segment = bucket.add_segment(rows([1, 2]), [at(1000), at(5000)])
    open_collection(client, name, bucket.snapshot(created=at(6000)), FIELDS, virtual)
    assert changes(client, refresh(client, name, bucket.snapshot(created=at(12_000)))) == (
        0,
        1,
        0,
        0,
    )
    assert keys(client, name) == [2]
    segment.descriptor["commit_timestamp"] = at(9000)
    assert changes(client, refresh(client, name, bucket.snapshot(created=at(12_000)))) == (
        0,
        1,
        0,
        0,
    )
    assert keys(client, name) == [1, 2]


def test_files_replaced_under_the_same_name(client, name, tmp_path, virtual):
    bucket = Bucket(tmp_path, FIELDS)
    segment = bucket.add_segment(rows([1, 2], "aa"), compression="none")
    log = bucket.add_deletes(segment, [(1, at(1))])
    open_collection(client, name, bucket.snapshot(), FIELDS, virtual)

    def replace(path, content):
        later = path.stat().st_mtime_ns + 10**9
        path.write_bytes(content)
        os.utime(path, ns=(later, later))

    tags = segment.data_files[1]
    replace(tags, tags.read_bytes().replace(b"aa", b"bb"))
    client.release_collection(name)
    with refused(1009, str(tags), "since the collection was last refreshed"):
        client.load_collection(name)
    assert changes(client, refresh(client, name)) == (0, 0, 1, 1)
    client.load_collection(name)
    assert contents(client, name) == [(2, "bb")]

    replace(log, bucket.add_l0([(2, at(1))], "delta").data_files[0].read_bytes())
    assert changes(client, refresh(client, name)) == (0, 1, 0, 0)
    assert contents(client, name) == [(1, "bb")]


def test_refresh_reads_only_what_it_must(serve, faults, tmp_path, virtual):
    bucket = Bucket(tmp_path, FIELDS)
    for first in range(0, 5000, 1000):
        bucket.add_segment(rows(range(first, first + 1000)), row_group_size=100)
    bucket.add_segment(rows(range(1000)), partition=PARTITION_ID + 2)
    bucket.add_l0([(250, at(1)), (3999, at(1)), (10**6, at(1))], partition=PARTITION_ID)
    client = serve(env=faults.env).client()
    client.create_collection(
        "docs", schema=schema_for(bucket.snapshot(), [INT_KEY, VECTOR], virtual)
    )
    refresh(client, "docs")
    first, fourth = (bucket.segments[i].data_files[0] for i in (0, 3))
    needed = {(first, 2, "100"), (first, 2, "1"), (fourth, 9, "100"), (fourth, 9, "1")}
    assert faults.take_chunks_read() == (needed if virtual else set())

    client.create_collection("sampled", schema=schema_for(bucket.snapshot(), FIELDS))
    refresh(client, "sampled")
    sampled = faults.take_chunks_read()
    assert {column for *_, column in sampled} == {"103"} and len(
        {path for path, *_ in sampled}
    ) == 3


def test_every_request_sees_one_whole_version(serve, tmp_path, virtual):
    bucket = Bucket(tmp_path, FIELDS)
    sources, sizes = {}, {"old": 400, "new": 300}
    for tag, size in sizes.items():
        segments = [bucket.add_segment(rows(range(i, size, 4), tag)) for i in range(4)]
        sources[tag] = bucket.snapshot(segments)
    server = serve()
    client = server.client()
    open_collection(client, "docs", sources["old"], FIELDS, virtual)
    seen, done = [], threading.Event()

    def read(reader):
        while not done.is_set():
            try:
                (hits,) = reader.search("docs", [[0, 0, 0, 0]], limit=1000, output_fields=["tag"])
                seen.append((*{hit["entity"]["tag"] for hit in hits}, len(hits)))
            except Exception as error:
                seen.append((error,))

    readers = [threading.Thread(target=read, args=[server.client()]) for _ in range(3)]
    for reader in readers:
        reader.start()
    try:
        for tag in ["new", "old"] * 10:
            refresh(client, "docs", sources[tag])
            assert count(client, "docs") == sizes[tag]
    finally:
        done.set()
        for reader in readers:
            reader.join()
    assert set(seen) == set(sizes.items())


def other_snapshot(folder, *fields):
    return Bucket(folder, fields).snapshot()


def v2_snapshot(folder):
    bucket = Bucket(folder, FIELDS)
    bucket.add_segment(rows([9]), storage_version=2)
    return bucket.snapshot()


def stray_log_snapshot(folder):
    bucket = bucket_with(folder, [9])
    log = bucket.add_deletes(bucket.segments[0], [(9, at(1))])
    shutil.move(log, log.parents[1] / "_data/log")
    bucket.segments[0].manifest["delta_logs"][0]["path"] = "../_data/log"
    bucket.commit(bucket.segments[0])
    return bucket.snapshot()


def garbled_page_snapshot(folder):
    bucket = bucket_with(folder, [8], [9])
    path = bucket.segments[1].data_files[2]
    path.write_bytes(b"PAR1" + b"\xff" * 8 + path.read_bytes()[12:])
    return bucket.snapshot()


WIDER = Field(107, "vec", "FloatVector", params={"dim": 8})
MOVED = Field(104, "tag", "VarChar", params={"max_length": 64})
EXTRA = Field(110, "extra", "Int64", nullable=True)
EXTERNAL = Field(103, "tag", "VarChar", params={"max_length": 64}, extra={"external_field": "t"})
NEEDS_V3 = "StorageV3 (common.storage.useLoonFFI=true); `mtable serve SOURCE` also reads StorageV2"

FAILURES = {
    "snapshot metadata JSON path": lambda folder: folder,
    NEEDS_V3: v2_snapshot,
    "neither under _delta/ nor a legacy delta_log/": stray_log_snapshot,
    "schema mismatch: field vec: the dimension (dim) is 4 in the old snapshot but 8": lambda f: (
        other_snapshot(f, INT_KEY, TAG, WIDER)
    ),
    "field tag has the ID 104 in the new snapshot, not 103": lambda f: other_snapshot(
        f, INT_KEY, MOVED, VECTOR
    ),
    "lacks field tag": lambda f: other_snapshot(f, INT_KEY, VECTOR),
    "adds field extra": lambda f: other_snapshot(f, *FIELDS, EXTRA),
    "external collection snapshot as source": lambda f: other_snapshot(
        f, INT_KEY, EXTERNAL, VECTOR
    ),
    "field vec: ": garbled_page_snapshot,
}


@pytest.mark.parametrize("reason", FAILURES)
def test_a_failed_refresh_changes_nothing(serve, tmp_path, data_dir, virtual, reason):
    client = serve().client()
    open_collection(client, "docs", bucket_with(tmp_path / "a", [1, 2]).snapshot(), FIELDS, virtual)
    before = client.describe_collection("docs"), own_files(data_dir), hit_ids(client)
    job = try_refresh(client, "docs", FAILURES[reason](tmp_path / "b"))
    assert job.state == "RefreshFailed" and reason in job.reason and job.progress < 100
    assert (client.describe_collection("docs"), own_files(data_dir), hit_ids(client)) == before


def test_running_out_of_ids(serve, tmp_path, data_dir, virtual):
    bucket = bucket_with(tmp_path, [1, 2])
    with serve() as server:
        open_collection(server.client(), "docs", bucket.snapshot(), FIELDS, virtual)
    catalog = sqlite3.connect(data_dir / "catalog.db", isolation_level=None)
    catalog.execute("UPDATE counter SET next_id = ?", [2**63 - 2])  # One is left, for the job.
    catalog.close()
    bucket.add_l0([(1, at(1))])
    client = serve().client()
    reason = try_refresh(client, "docs", bucket.snapshot()).reason
    assert "no ID left" in reason and "target delete log" in reason
    assert keys(client) == [1, 2]


def test_metadata_cut_at_any_length(client, name, tmp_path):
    bucket = bucket_with(tmp_path, [1, 2])
    open_collection(client, name, bucket.snapshot(), FIELDS)
    bucket.add_l0([(1, at(1))])
    source = bucket.snapshot()
    whole = b"".join(line.strip() for line in source.read_bytes().splitlines())
    for length in range(len(whole)):
        source.write_bytes(whole[:length])
        job = try_refresh(client, name, source)
        assert f"{source}: invalid JSON" in job.reason, length
    assert keys(client, name) == [1, 2]


def test_a_malformed_source_or_spec_fails_the_call(client, name, tmp_path):
    source = str(bucket_with(tmp_path, [1]).snapshot())
    client.create_collection(name, schema=schema_for(source, FIELDS))
    for arguments in [
        (source, ""),
        ("", SPEC),
        (source, "{"),
        (source, "[]"),
        ("ftp://x/y.json", SPEC),
    ]:
        with refused(1100):
            client.refresh_external_collection(name, *arguments)
    assert client.list_refresh_external_collection_jobs(name) == []


def test_a_job_from_start_to_end(serve, faults, tmp_path):
    bucket = bucket_with(tmp_path, [1])
    client = serve("--threads", 1, env=faults.env).client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS)
    client.create_collection("other", schema=schema_for(bucket.snapshot(), FIELDS))
    for key in range(2, 12):
        bucket.add_segment(rows([key]))
    source, started = bucket.snapshot(), time.time() * 1000

    faults.close_gate()
    job_id = client.refresh_external_collection("docs", str(source), SPEC)
    progress = []
    for _ in range(9):
        faults.wait_until_held()
        job = client.get_refresh_external_collection_progress(job_id)
        assert (job.state, job.end_time, job.external_source) == (
            "RefreshInProgress",
            0,
            str(source),
        )
        progress.append(job.progress)
        assert keys(client) == [1]  # The old version answers meanwhile.
        faults.close_gate(after_reads=11)
    assert progress == sorted(progress) and len(set(progress)) > 4 and progress[-1] < 100
    with refused(703, "already running"):
        client.refresh_external_collection("docs")
    other_id = client.refresh_external_collection("other")
    faults.open_gate()

    wait_for(client, job_id), wait_for(client, other_id)
    newest, job, first = client.list_refresh_external_collection_jobs()
    assert (newest.job_id, job.job_id) == (other_id, job_id)
    assert client.list_refresh_external_collection_jobs("docs") == [job, first]
    assert (job.state, job.progress, job.collection_name) == ("RefreshCompleted", 100, "docs")
    assert started - 1 <= job.start_time <= job.end_time <= time.time() * 1000
    assert keys(client) == list(range(1, 12))
    assert client.describe_collection("docs")["external_source"] == str(source)


def test_a_job_times_out_and_is_forgotten(serve, faults, tmp_path, data_dir):
    server = serve("--refresh-timeout", 0.2, "--job-retention", 1, env=faults.env)
    client = server.client()
    client.create_collection(
        "docs", schema=schema_for(bucket_with(tmp_path, [1]).snapshot(), FIELDS)
    )
    faults.close_gate()
    job_id = client.refresh_external_collection("docs")
    # The job must fail although its read never returns.
    assert "timed out" in wait_for(client, job_id).reason
    time.sleep(0.6)  # Its thread ends in a later round of housekeeping than the job did.
    faults.open_gate()
    wait_until(lambda: not client.list_refresh_external_collection_jobs())
    with refused(1100, "not found"):
        client.get_refresh_external_collection_progress(job_id)
    assert client.get_collection_stats("docs") == {"row_count": 0} and not own_files(data_dir)
    server.stop()
    assert serve().client().list_refresh_external_collection_jobs() == []


def test_a_drop_cancels_the_job(serve, faults, tmp_path, data_dir):
    client = serve(env=faults.env).client()
    client.create_collection(
        "docs", schema=schema_for(bucket_with(tmp_path, [1], [2]).snapshot(), FIELDS)
    )
    faults.close_gate(after_reads=8)
    job_id = client.refresh_external_collection("docs")
    faults.wait_until_held()
    dropping = threading.Thread(target=client.drop_collection, args=["docs"])
    dropping.start()
    wait_until(lambda: not client.has_collection("docs"))
    faults.open_gate()
    dropping.join()
    assert "dropped" in wait_for(client, job_id).reason
    assert not own_files(data_dir)


def test_load_plans_its_memory(serve, faults, tmp_path, virtual):
    bucket = Bucket(tmp_path, FIELDS)
    for first in (0, 10_000):
        # A dictionary stores the long tag once, so only a sample shows what it takes in memory.
        bucket.add_segment(rows(range(first, first + 10_000), "x" * 64), row_group_size=3000)
    bucket.add_l0([(5, at(1))])
    essential = 20_000 * (0 if virtual else 16) + 2 * 1256

    def columns_streamed(memory):
        with serve("--memory", memory, env=faults.env) as server:
            client = server.client()
            client.load_collection("docs")
            faults.take_reads()
            (hits,) = client.search("docs", [[5, 1, 0, -1]], 'tag != ""', 2, ["id"])
            assert [hit["entity"]["id"] for hit in hits] == [4, 6]
            return {column for *_, column in faults.take_chunks_read()}

    with serve() as server:
        open_collection(server.client(), "docs", bucket.snapshot(), FIELDS, virtual)
    assert columns_streamed("1G") == set()
    assert columns_streamed("1.6M") == {"103"}
    assert columns_streamed(essential) == {"103", "107"} | ({"100"} if virtual else set())
    with refused(3, "keys, timestamps and visibility"):
        columns_streamed(essential - 1)


def test_a_collection_loaded_before_its_first_refresh(client, name, tmp_path):
    client.create_collection(name, schema=schema_for(bucket_with(tmp_path, [1]).snapshot(), FIELDS))
    index_and_load(client, name)
    assert count(client, name) == 0
    refresh(client, name)
    assert count(client, name) == 1


def test_jobs_follow_their_collection_to_another_database(serve, tmp_path):
    server = serve()
    client = server.client()
    open_collection(client, "docs", bucket_with(tmp_path, [1]).snapshot(), FIELDS)
    client.create_database("other")
    client.rename_collection("docs", "docs", target_db="other")
    assert client.list_refresh_external_collection_jobs() == []
    assert len(server.client(db_name="other").list_refresh_external_collection_jobs()) == 1
