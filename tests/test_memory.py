"""Snapshots larger than --memory."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.common import INT_KEY, TAG, VECTOR, count, records, rows
from support.encodings import Field
from support.paths import MTABLE, SANITIZED, tool
from support.processes import resident_bytes, wait_until
from support.proxy import Proxy
from support.remote import Remote
from support.server import Server, open_collection, refresh
from support.snapshots import Bucket, at
from support.texts import bucket_of, open_texts, schema_with

BUDGET, DIM, ROWS = 64 << 20, 1024, 168_000
measures_memory = pytest.mark.skipif(SANITIZED, reason="sanitizers take memory")


def reads_the_source(client, name, faults):
    faults.take_reads()
    assert client.search(name, [[7, 1, 0, -1]], limit=1)[0][0]["id"] == 7
    return bool(faults.take_reads())


def peak_memory(process):
    peak = resident_bytes(process.pid, peak=True)
    assert peak, "the process has ended"
    return peak


def watch_memory(process):
    peak = 0
    while process.poll() is None:
        peak = max(peak, resident_bytes(process.pid, peak=True))
    return peak


@measures_memory
def test_a_snapshot_ten_times_the_budget(minio, tmp_path):
    random = np.random.default_rng(1)
    vectors = random.random((ROWS, DIM), np.float32)
    assert vectors.nbytes > 10 * BUDGET
    fields = [INT_KEY, TAG, Field(107, "vec", "FloatVector", params={"dim": DIM})]
    bucket = Bucket(tmp_path / "bucket", fields)
    for keys in np.split(np.arange(ROWS), 32):  # Small enough that some fit, and fill the budget.
        columns = {"id": keys, "tag": [f"t{key % 7}" for key in keys], "vec": vectors[keys]}
        bucket.add_segment(columns, compression="none")
    bucket.add_l0([(key, at(1)) for key in range(0, ROWS, 10)])
    live = np.arange(ROWS) % 10 != 0
    lengths = np.einsum("ij,ij->i", vectors, vectors)

    def check(client, number):
        chosen = live & (np.arange(ROWS) % 7 == number)
        assert count(client, "docs", f'tag == "t{number}"') == chosen.sum()
        query = vectors[number * 1001]
        (hits,) = client.search(
            "docs", [query], f'tag == "t{number}"', 5, ["vec"], {"metric_type": "L2"}
        )
        nearest = np.argsort(np.where(chosen, lengths - 2 * (vectors @ query), np.inf))[:5]
        assert [hit["id"] for hit in hits] == nearest.tolist()
        assert np.array_equal([hit["entity"]["vec"] for hit in hits], vectors[nearest])

    with Proxy(minio.port) as proxy:
        snapshot = bucket.snapshot()
        remote = Remote(minio, proxy, tmp_path / "cache", bucket, snapshot)
        for source in (snapshot, remote.source):
            with Server(MTABLE, source, "--memory", BUDGET, env=remote.env()) as server:
                client = server.client()
                assert count(client, "docs") == live.sum()
                with ThreadPoolExecutor(4) as threads:
                    list(threads.map(check, [client] * 4, range(4)))
                print(f"peak memory: {peak_memory(server.process) / BUDGET:.2f} of the budget")
                assert peak_memory(server.process) < 1.25 * BUDGET


@pytest.mark.parametrize("group_rows", [1, 63, 100, 1000])
@pytest.mark.parametrize("kind", ["FloatVector", "nullable", "SparseFloatVector"])
def test_streamed_blocks_cover_each_row_once(tmp_path, kind, group_rows):
    """With wide rows, blocks end at row groups, which end inside a word of the bitsets."""
    size, dim, sparse = 700, 2048, kind == "SparseFloatVector"
    values = np.random.default_rng(2).random((size, dim), np.float32) + 1
    null = [kind == "nullable" and key % 5 == 0 for key in range(size)]
    field = Field(
        107,
        "vec",
        kind if sparse else "FloatVector",
        nullable=kind == "nullable",
        params={} if sparse else {"dim": dim},
    )
    stored = [
        dict(enumerate(v.tolist())) if sparse else None if n else v.tolist()
        for v, n in zip(values, null, strict=True)
    ]
    bucket = Bucket(tmp_path, [INT_KEY, field])
    bucket.add_segment({"id": range(size), "vec": stored}, row_group_size=group_rows)
    (tmp_path / "q.json").write_text(json.dumps({"0": 1} if sparse else [1] + [0] * (dim - 1)))
    hits = records(
        "search",
        bucket.snapshot(),
        "--vectors",
        tmp_path / "q.json",
        "--metric",
        "IP",
        "--limit",
        1000,
        "--memory",
        "8M",
        "--filter",
        "id % 3 != 0",
    )
    expected = [key for key in range(size) if key % 3 and not null[key]]
    assert [hit["id"] for hit in hits] == sorted(expected, key=lambda key: -values[key, 0])


def test_columns_make_way_for_keys_and_come_back(serve, faults, tmp_path):
    first, second = Bucket(tmp_path / "1", [INT_KEY, VECTOR]), Bucket(tmp_path / "2", [INT_KEY])
    first.add_segment(rows(range(10_000)))
    second.add_segment({"id": range(30_000)})
    client = serve("--memory", "1200K", env=faults.env).client()
    open_collection(client, "first", first.snapshot(), first.fields)
    assert not reads_the_source(client, "first", faults)
    open_collection(client, "second", second.snapshot(), second.fields)
    assert reads_the_source(client, "first", faults)
    client.release_collection("second")
    wait_until(lambda: not reads_the_source(client, "first", faults))


def test_the_next_version_takes_over_the_memory_of_the_last(serve, faults, tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, VECTOR])
    old, new = (bucket.snapshot([bucket.add_segment(rows(range(10_000)))]) for _ in range(2))
    client = serve("--memory", "900K", env=faults.env).client()
    open_collection(client, "docs", old, bucket.fields)
    refresh(client, "docs", new)
    wait_until(lambda: not reads_the_source(client, "docs", faults))


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 5000, "memory.max": 9000}),
        ("5:cpu:/x\n4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 5000}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 5000}),
    ],
)
def test_the_default_follows_the_control_group(tmp_path, group, files):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, content in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert subprocess.check_output([tool("memory_available"), tmp_path]) == b"5000\n"


@measures_memory
@pytest.mark.parametrize("distinct", [2, 16_000])
def test_a_command_filters_long_text_within_the_budget(minio, proxy, tmp_path, distinct):
    text = Field(103, "tag", "VarChar", params={"max_length": 65535})
    bucket = Bucket(tmp_path / "bucket", [INT_KEY, text])
    tags = [f"{key % distinct:08}" * 2048 for key in range(16_000)]
    bucket.add_segment({"id": range(16_000), "tag": tags})
    remote = Remote(minio, proxy, tmp_path / "cache", bucket, bucket.snapshot())
    command = [
        MTABLE,
        "count",
        remote.source,
        "--memory",
        str(BUDGET),
        "--filter",
        'tag like "00000001%"',
    ]
    with subprocess.Popen(command, env=remote.env(), stdout=subprocess.PIPE) as process:
        peak = watch_memory(process)
        assert int(process.stdout.read()) == 16_000 // distinct
    assert 0 < peak < 1.25 * BUDGET


@measures_memory
def test_functions_stream_their_text(serve, tmp_path):
    texts = [f"w{key} {'longword' * 500} " * 4 for key in range(16_000)]
    assert sum(map(len, texts)) > 3 * BUDGET
    server = serve("--memory", BUDGET)
    client = server.client()
    open_texts(client, "c", schema_with(bucket_of(tmp_path, texts, 1, group_rows=64).snapshot()))
    assert [hit["id"] for hit in client.search("c", ["w777"])[0]] == [777]
    assert peak_memory(server.process) < 1.25 * BUDGET


@measures_memory
def test_audits_stream_within_the_budget(tmp_path):
    random, field = np.random.default_rng(2), Field(107, "vec", "FloatVector", params={"dim": DIM})
    bucket, vectors = Bucket(tmp_path, [INT_KEY, field]), random.random((60_000, DIM), np.float32)
    old, new = (
        bucket.snapshot(
            [bucket.add_segment({"id": keys, "vec": vectors[keys]}, compression="none")]
        )
        for keys in (np.arange(60_000), np.arange(60_000)[::-1])
    )
    assert vectors.nbytes > 3 * BUDGET
    for command in (["verify", old], ["diff", old, new], ["export", new, tmp_path / "out.parquet"]):
        with subprocess.Popen([MTABLE, *command, "--memory", str(BUDGET)]) as process:
            peak = watch_memory(process)
        assert process.returncode == 0 and 0 < peak < 1.25 * BUDGET
