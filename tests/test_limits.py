"""Input past docs/limits.md is refused cheaply, within 1 GiB, by an error that names the cause.

tests/unit/filter/test_filter_limits.c has the limits of filters.
"""

import io
import json
import os
import resource
import struct
import subprocess
import zlib
from pathlib import Path

import fastavro
import grpc
import pyarrow as pa
import pytest
from pymilvus.grpc_gen import milvus_pb2

from support import iceberg
from support.common import bucket_with, output
from support.crafted_parquet import (
    BYTE_ARRAY,
    FIXED,
    GZIP,
    I64,
    REQUIRED,
    RLE_DICTIONARY,
    SNAPPY,
    UTF8,
    ZSTD,
    Encoded,
    dictionary,
    group,
    ints,
    leaf,
    page,
    parquet,
    thrift,
)
from support.encodings import counted, varint
from support.paths import MTABLE, SANITIZED
from support.peers import SERVICE, fetch
from support.server import Server
from support.snapshots import at

MIB, GIB = 2**20, 2**30
CPU_SECONDS = 30 if SANITIZED else 3  # The aim is one; a busy machine must not fail the test.


def assert_refused(cause, *arguments, memory=GIB):
    cap = [] if SANITIZED else [f"--data={memory}"]  # A sanitizer reserves terabytes.
    command = [
        "prlimit",
        f"--cpu={CPU_SECONDS}",
        *cap,
        MTABLE,
        *map(str, arguments),
        "--threads",
        "2",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    print(f"CPU {usage.ru_utime + usage.ru_stime:.2f} s")
    assert os.waitstatus_to_exitcode(status) == 2, message
    assert cause in message


def deflated(unit, mebibytes, head=b"", tail=b""):
    """One MiB is compressed, and repeated."""
    packer = zlib.compressobj(wbits=-15)
    start = packer.compress(head) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(unit * (MIB // len(unit))) + packer.flush(zlib.Z_FULL_FLUSH)
    return start + block * mebibytes + packer.compress(tail) + packer.flush()


def gzipped(unit, mebibytes, head=b"", tail=b""):
    checksum, block = zlib.crc32(head), unit * (MIB // len(unit))
    for _ in range(mebibytes):
        checksum = zlib.crc32(block, checksum)
    size = len(head) + len(block) * mebibytes + len(tail)
    trailer = struct.pack("<II", zlib.crc32(tail, checksum), size)
    return b"\x1f\x8b\x08" + bytes(7) + deflated(unit, mebibytes, head, tail) + trailer


def zstd_zeros(mebibytes):
    return pa.compress(bytes(MIB), "zstd", asbytes=True) * mebibytes


def run_of(count, value=b"\0"):
    return varint(2 * count) + value


def repeats(count):
    """A page of that many times the first value of the dictionary."""
    return page(b"\1" + run_of(count), count, RLE_DICTIONARY)


def sparse_file(path, size, end=b""):
    with path.open("wb") as out:
        out.seek(size - len(end))
        out.write(end)
        out.truncate(size)


def groups_of(count, rows, names=(b"x",), pages=None):
    """Each row group has that many rows in each of its Int64 columns."""
    pages = pages or dictionary(bytes(8), 1) + repeats(2**28) * -(-rows // 2**28)
    size = I64(len(pages))
    chunk = {
        2: I64(0),
        3: {1: 2, 2: [0], 3: [b"x"], 4: 0, 5: I64(rows), 6: size, 7: size, 9: I64(4)},
    }
    one = Encoded(thrift({1: [chunk] * len(names), 2: size, 3: I64(rows)}))
    schema = [{4: b"schema", 5: len(names)}, *(leaf(name=name, kind=2) for name in names)]
    footer = thrift({1: 1, 2: schema, 3: I64(count * rows), 4: [one] * count})[1]
    return b"PAR1" + pages * count * len(names) + footer + ints(len(footer)) + b"PAR1"


TEXT = [leaf(kind=BYTE_ARRAY) | UTF8]
LONG_TEXT = dictionary(ints(2**16) + b"a" * 2**16, 1)


def deltas(first, step, count):
    return varint(2**30) + varint(1) + varint(count) + varint(2 * first) + varint(2 * step) + b"\0"


PARQUET = {
    "page size": (
        "a page of 2146435072 bytes is over the limit",
        lambda: parquet(page(zstd_zeros(2047), 2, size=2047 * MIB), chunk={4: ZSTD}),
    ),
    "page far larger than its values": (
        "too large for its 2 values",
        lambda: parquet(page(zstd_zeros(900), 2, size=900 * MIB), chunk={4: ZSTD}),
    ),
    "dictionary far larger than its values": (
        "too large for its 1 values",
        lambda: parquet(
            thrift({1: 2, 2: 900 * MIB, 3: len(zstd_zeros(900)), 7: {1: 1, 2: 0}})[1]
            + zstd_zeros(900)
            + repeats(2),
            chunk={4: ZSTD},
        ),
    ),
    "zstd page that understates": (
        "does not hold the 8 bytes claimed",
        lambda: parquet(page(zstd_zeros(4096), 2, size=8), chunk={4: ZSTD}),
    ),
    "gzip page that understates": (
        "does not hold the 8 bytes claimed",
        lambda: parquet(page(gzipped(b"\0", 1) * 4096, 2, size=8), chunk={4: GZIP}),
    ),
    "snappy page that overstates": (
        "cannot hold the 1000000000 claimed",
        lambda: parquet(page(ints(1), 2, size=10**9), TEXT, chunk={4: SNAPPY}),
    ),
    "values in a page": (
        "a page of 268435457 values is over the limit",
        lambda: parquet(dictionary(ints(1), 1) + repeats(2**28 + 1), rows=2**28 + 1),
    ),
    "values in a chunk": ("values is over the limit", lambda: parquet(rows=2**31)),
    "run of a long string": (
        "values take more than the limit",
        lambda: parquet(LONG_TEXT + repeats(10**6), TEXT, rows=10**6),
    ),
    "prefixes that grow": (
        "values take more than the limit",
        lambda: parquet(
            page(deltas(0, 1, 10**6) + deltas(1, 0, 10**6) + b"a" * 10**6, 10**6, 7),
            TEXT,
            rows=10**6,
        ),
    ),
    "run past its page": (
        "more values than the footer says",
        lambda: parquet(dictionary(ints(1), 1) + repeats(2**28)),
    ),
    "rows that are not there": ("ends before its last value", lambda: parquet(rows=10**8)),
    "string that is not there": (
        "PLAIN values are damaged or too few",
        lambda: parquet(page(ints(2**31 - 1, 0), 2), TEXT),
    ),
    "rows in a table": ("more than 274877906944 rows", lambda: groups_of(1000, 2**31 - 1)),
    "row groups that are not there": (
        "footer is garbled",
        lambda: parquet(footer={4: Encoded((9, b"\xfc" + varint(2**31 - 1)))}),
    ),
    "value width": (
        "a width of 16777217",
        lambda: parquet(nodes=[leaf(kind=FIXED) | {2: 2**24 + 1}]),
    ),
    "schema depth": (
        "nested deeper than the limit of 100",
        lambda: parquet(nodes=[group(REQUIRED, b"s")] * 100 + [leaf()]),
    ),
    "schema nodes": (
        "1048577 nodes is over the limit",
        lambda: parquet(footer={2: Encoded((9, b"\xfc" + varint(2**20 + 1) + bytes(2**20 + 1)))}),
    ),
    "Thrift depth": (
        "nests more than 32 deep",
        lambda: parquet(footer={99: Encoded((12, b"\x1c" * 10**6))}),
    ),
    "page header": (
        "longer than the limit",
        lambda: parquet(page(ints(1, 2), 2, extra={99: bytes(16 * MIB)})),
    ),
    "columns": (
        "more than 4095 columns",
        lambda: groups_of(1, 2, [b"c%d" % i for i in range(4096)], page(bytes(16), 2)),
    ),
}


@pytest.mark.parametrize("case", PARQUET)
def test_parquet(tmp_path, case):
    cause, content = PARQUET[case]
    (tmp_path / "a.parquet").write_bytes(content())
    assert_refused(cause, "count", tmp_path / "a.parquet", "--filter", "x is null")


@pytest.mark.skipif(SANITIZED, reason="it needs the cap")
@pytest.mark.parametrize(
    "content",
    [
        lambda: parquet(page(zstd_zeros(1024), 2, size=GIB), TEXT, chunk={4: ZSTD}),
        lambda: parquet(LONG_TEXT + repeats(10**5), TEXT, rows=10**5),
        lambda: groups_of(1, 2**28),
    ],
    ids=["page", "run of strings", "run of numbers"],
)
def test_a_bomb_within_the_limits_but_past_the_memory(tmp_path, content):
    (tmp_path / "a.parquet").write_bytes(content())
    assert_refused("out of memory", "query", tmp_path / "a.parquet", "--limit", 1, memory=128 * MIB)


def container(schema, *blocks, codec="null"):
    """Each block is a number of records and their stored bytes."""
    out, sync = io.BytesIO(), bytes(range(16))
    header = {"avro.schema": json.dumps(schema).encode(), "avro.codec": codec.encode()}
    fastavro.schemaless_writer(out, {"type": "map", "values": "bytes"}, header)
    stored = (varint(2 * count) + varint(2 * len(data)) + data + sync for count, data in blocks)
    return b"Obj\1" + out.getvalue() + sync + b"".join(stored)


def record(name, *kinds):
    fields = [{"name": f"f{i}", "type": kind} for i, kind in enumerate(kinds)]
    return {"type": "record", "name": name, "fields": fields}


def doubling(depth):
    return (
        record(f"r{depth}", doubling(depth - 1), f"r{depth - 1}") if depth else record("r0", "null")
    )


AVRO = {
    "deflate block": (
        "deflate data holds more than 134217728",
        lambda: container("bytes", (1, deflated(b"\0", 4096)), codec="deflate"),
    ),
    "zstd block": (
        "zstd data holds more than 134217728",
        lambda: container("bytes", (1, zstd_zeros(4096)), codec="zstandard"),
    ),
    "snappy block": (
        "snappy data holds more than 134217728",
        lambda: container("bytes", (1, varint(2**31) + bytes(8)), codec="snappy"),
    ),
    "many blocks": (
        "takes more than the limit of 512 MiB",
        lambda: container(
            {"type": "fixed", "name": "f", "size": 8 * MIB},
            *[(1, zstd_zeros(8))] * 999,
            codec="zstandard",
        ),
    ),
    "many values": (
        "takes more than the limit of 512 MiB",
        lambda: container(
            {"type": "array", "items": "long"},
            (1, pa.compress(varint(32 * MIB), "zstd", asbytes=True) + zstd_zeros(17)),
            codec="zstandard",
        ),
    ),
    "many records": (
        "more than 1048576 records",
        lambda: container("long", (5 * MIB, zstd_zeros(5)), codec="zstandard"),
    ),
    "records without bytes": (
        "takes more than the limit of 512 MiB",
        lambda: container(doubling(30), (1, b"\0")),
    ),
    "records that are not there": (
        "truncated or garbled",
        lambda: container("null", (2**60, b"\0")),
    ),
    "items that are not there": (
        "truncated or garbled",
        lambda: container({"type": "array", "items": "null"}, (1, varint(2**61))),
    ),
    "depth": (
        "nests more than 64 deep",
        lambda: container(record("r", ["null", "r"]), (1, b"\2" * 10**6 + b"\0")),
    ),
    "named types": (
        "more than 1024 named types",
        lambda: container([record(f"r{i}") for i in range(1025)]),
    ),
}


@pytest.mark.parametrize("case", AVRO)
def test_avro(tmp_path, case):
    if SANITIZED and case == "records without bytes":
        pytest.skip("ASan makes each of its millions of records an allocation")
    cause, content = AVRO[case]
    source = bucket_with(tmp_path, range(3)).snapshot()
    next(tmp_path.rglob("manifest-1.avro")).write_bytes(content())
    assert_refused(cause, "count", source)


def small_table(folder, **overrides):
    table = iceberg.Table(folder, {"id": "long"})
    data = table.data({"id": [1, 2]})
    data.overrides = overrides
    return table, data


@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("holds more than 268435456 bytes", lambda: gzipped(b" ", 257)),
        ("too many values", lambda: gzipped(b"{},", 32, b"[", b"{}]")),
        ("nesting too deep", lambda: gzipped(b"[", 1)),
    ],
    ids=["size", "values", "depth"],
)
def test_gzipped_iceberg_metadata(tmp_path, cause, content):
    table, data = small_table(tmp_path)
    (source := table.commit(data)).write_bytes(content())
    assert_refused(cause, "count", source)


@pytest.mark.skipif(SANITIZED, reason="it needs the cap")
def test_json_within_the_limits_but_past_the_memory(tmp_path):
    table, data = small_table(tmp_path)
    (source := table.commit(data)).write_bytes(gzipped(b"{},", 4, b"[", b"{}]"))
    assert_refused("out of memory", "count", source, memory=128 * MIB)


@pytest.mark.parametrize("rows", [10**10, 2**62])
def test_an_iceberg_row_count_that_lies(tmp_path, rows):
    table, data = small_table(tmp_path, record_count=rows)
    assert_refused("the file has 2 rows", "count", table.commit(data))


def rewrite_entries(folder, extra, value, copies):
    """Gives the manifest's entry one more field, and puts copies that are deleted before it."""
    (path,) = folder.glob("metadata/m*.avro")
    with path.open("rb") as content:
        reader = fastavro.reader(content)
        (entry,), schema = reader, reader.writer_schema
    parts = [io.BytesIO(), io.BytesIO()]
    for part, status in zip(parts, [iceberg.DELETED, iceberg.ADDED], strict=True):
        fastavro.schemaless_writer(part, schema, entry | {"status": status})
    deleted, added = (part.getvalue() + value for part in parts)
    schema["fields"].append({"name": "more", "type": extra})
    path.write_bytes(container(schema, (copies + 1, deleted * copies + added)))


def test_an_iceberg_manifest_of_a_wide_table_is_within_the_limits(tmp_path):
    """As many statistics as 7,000 files with 100 columns have."""
    table, data = small_table(tmp_path)
    source = table.commit(data)
    statistics = {"type": "array", "items": record("pair", "int", "long")}
    rewrite_entries(tmp_path, statistics, varint(2 * 500) + b"\2\2" * 500 + b"\0", 7000)
    assert output("count", source) == "2\n"


def test_iceberg_entries_of_values_without_bytes(tmp_path):
    table, data = small_table(tmp_path)
    source = table.commit(data)
    rewrite_entries(tmp_path, record("wide", *["null"] * 10_000), b"", 10_000)
    assert_refused("too many values for its size", "count", source)


@pytest.mark.parametrize(
    ("rows", "cause"), [(2**32, "more than 4294967295 rows"), (2**32 - 1, "the file has 3 rows")]
)
def test_a_snapshot_row_count_that_lies(tmp_path, rows, cause):
    bucket = bucket_with(tmp_path, range(3))
    (segment,) = bucket.segments
    segment.descriptor["num_of_rows"] = rows
    for column_group in segment.manifest["column_groups"]:
        column_group["files"][0]["end_index"] = rows
    bucket.commit(segment)
    assert_refused(cause, "count", bucket.snapshot())


def test_deletes_in_a_few_runs(tmp_path):
    bucket = bucket_with(tmp_path, range(3))
    bucket.add_deletes(bucket.segments[0], [(1, at(1))]).write_bytes(
        groups_of(5, 2**28, [b"", b""])
    )
    assert_refused("more than 1073741824 deletes", "count", bucket.snapshot())


@pytest.mark.parametrize(
    ("pattern", "limit"),
    [
        ("metadata/*.json", 256 * MIB),
        ("manifests/*/*.avro", 64 * MIB),
        ("manifest-2.avro", 64 * MIB),
        ("_delta/*", 4 * GIB),
    ],
)
def test_large_files_of_a_snapshot(tmp_path, pattern, limit):
    bucket = bucket_with(tmp_path, range(3))
    bucket.add_deletes(bucket.segments[0], [(1, at(1))])
    source = bucket.snapshot()
    os.truncate(next(tmp_path.rglob(pattern)), limit + 1)
    assert_refused(
        f"over the limit of {limit}", "count", source, "--spec", '{"format":"milvus-table"}'
    )


def test_other_large_files(tmp_path):
    sparse_file(tmp_path / "a.parquet", GIB, ints(256 * MIB + 1) + b"PAR1")
    assert_refused("a footer of 268435457 bytes is over the limit", "count", tmp_path / "a.parquet")
    sparse_file(tmp_path / "queries.npy", GIB + 1)
    source = bucket_with(tmp_path / "bucket", range(3)).snapshot()
    assert_refused("larger than the limit", "search", source, "--vectors", tmp_path / "queries.npy")


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


METADATA = {
    "more than 4096 fields": lambda c: c["schema"]["fields"].extend([{}] * 4096),
    "more than 512 properties": lambda c: c.update(
        properties=[{"key": f"k{i}", "value": ""} for i in range(513)]
    ),
    "262144": lambda c: c["schema"]["fields"][2].update(
        type_params=[{"key": "dim", "value": "262145"}]
    ),
    "nesting too deep": lambda c: c.update(x=nested(128)),
}


@pytest.mark.parametrize("cause", METADATA)
def test_snapshot_metadata(tmp_path, cause):
    source = bucket_with(tmp_path, range(3)).snapshot()
    metadata = json.loads(source.read_text())
    METADATA[cause](metadata["collection"])
    source.write_text(json.dumps(metadata))
    assert_refused(cause, "count", source)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    source = bucket_with(folder / "bucket", range(3)).snapshot()
    with Server(MTABLE, source, "--data-dir", folder / "data", "--threads", 2) as server:
        if not SANITIZED:
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (GIB, GIB))
        yield server


@pytest.fixture
def address(capped):
    """Of a server that the test may keep busy for only so long."""

    def used():
        fields = Path(f"/proc/{capped.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    before = used()
    yield capped.address
    print(f"CPU {used() - before:.2f} s")
    assert used() - before < CPU_SECONDS


ONE = [[0, 0, 0, 0]]
LEG = {"data": ONE, "annsField": "vec", "limit": 1}
REQUESTS = {
    "must be in range [1, 16384]": ("entities/search", {"data": ONE, "limit": 16385}),
    "16384": ("entities/search", {"data": ONE * 16385}),
    "at most 16777216 hits": ("entities/search", {"data": ONE * 1025, "limit": 16384}),
    "at most 1024 searches": (
        "entities/hybrid_search",
        {"search": [LEG] * 1025, "rerank": {"strategy": "rrf"}},
    ),
    "at most 8192 output fields": ("entities/query", {"outputFields": ["id"] * 8193}),
    "at most 1024 output fields": ("entities/query", {"outputFields": ["count(*)"] * 1025}),
    "at most 32 fields": ("entities/query", {"orderByFields": ["id"] * 33}),
    "nests more than 256 deep": ("entities/query", {"filter": "(" * 10**6}),
    "nesting too deep": ("entities/query", {"exprParams": nested(128)}),
    "512": ("databases/create", {"dbName": "d", "properties": dict.fromkeys(range(513), "")}),
    "1 to 255 letters": ("databases/create", {"dbName": "d" * 256}),
    "longer than 1 MiB": (
        "jobs/external_collection/refresh",
        {"collectionName": "docs", "externalSource": "/a.json", "externalSpec": " " * MIB + "{}"},
    ),
}


@pytest.mark.parametrize("cause", REQUESTS)
def test_requests(address, cause):
    route, body = REQUESTS[cause]
    named = {"collectionName": "docs"} if route.startswith("entities") else {}
    assert cause in json.loads(fetch(address, f"/v2/vectordb/{route}", named | body)[1])["message"]


@pytest.mark.parametrize(
    ("status", "cause", "content"),
    [
        (413, "256 MiB", lambda: gzipped(b" ", 257)),
        (200, "too many values", lambda: gzipped(b"{},", 8, b"[", b"0]")),
    ],
    ids=["size", "values"],
)
def test_gzipped_requests(address, status, cause, content):
    found = fetch(address, "/v2/vectordb/entities/search", content(), Content_Encoding="gzip")
    assert found[0] == status
    assert cause in found[1]


def test_long_headers(address):
    assert "header" in fetch(address, "/healthz", X_Filler="a" * 81 * 1024)[1]


def test_a_request_that_overstates_its_length(address):
    path = "/v2/vectordb/entities/search"
    assert "256 MiB" in fetch(address, path, b"{}", Content_Length=str(2**40))[1]


def test_a_grpc_request_of_empty_messages(address):
    with grpc.insecure_channel(address) as channel:
        reply = channel.unary_unary(SERVICE + "HybridSearch")(counted(5, b"") * 20 * MIB)
    assert "too many values" in milvus_pb2.SearchResults.FromString(reply).status.reason
