"""Files past docs/limits.md are refused cheaply, by an error that names the cause."""

import io
import json
import os

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import iceberg
from support.common import INT_KEY, bucket_with, output, run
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
    whole_file,
)
from support.encodings import Field, key_stats, varint
from support.limits import GIB, MIB, assert_refused, deflated, gzipped, nested, sparse_file
from support.paths import SANITIZED
from support.snapshots import Bucket, at


def zstd_zeros(mebibytes):
    return pa.compress(bytes(MIB), "zstd", asbytes=True) * mebibytes


def run_of(count, value=b"\0"):
    return varint(2 * count) + value


def repeats(count):
    """A page of that many times the first value of the dictionary."""
    return page(b"\1" + run_of(count), count, RLE_DICTIONARY)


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
    footer = {2: schema, 3: I64(count * rows), 4: [one] * count}
    return whole_file(pages * count * len(names), footer)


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
    "decimal's bytes": (
        "decimal(70, 0): a value is out of range",
        lambda: parquet(page(bytes(66), 2), [leaf(kind=FIXED) | {2: 33, 6: 5, 7: 0, 8: 70}]),
    ),
    "decimal's scale": (
        "field x not exist",
        lambda: parquet(page(bytes(64), 2), [leaf(kind=FIXED) | {2: 32, 6: 5, 7: 77, 8: 77}]),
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


def long_string(mebibytes):
    size = mebibytes * MIB
    stored = pa.compress(ints(size), "zstd", asbytes=True) + zstd_zeros(mebibytes)
    return parquet(page(stored, 1, size=size + 4), TEXT, rows=1, chunk={4: ZSTD})


def test_a_large_row_to_export(tmp_path):
    source, out = tmp_path / "a.parquet", tmp_path / "out.parquet"
    source.write_bytes(long_string(257))
    assert_refused("a row is over the limit of 268435456", "export", source, out)
    strings = pa.DictionaryArray.from_arrays([0] * 4097, ["a" * 2**16])
    lists = pa.table({"x": pa.ListArray.from_arrays([0, 4097], strings)})
    pq.write_table(lists, source, store_schema=False)
    assert_refused("a row is over the limit of 268435456", "export", source, out)
    assert not out.exists()


def test_a_regex_that_needs_much_memory(tmp_path):
    pq.write_table(pa.table({"x": ["a" * 900_000]}), source := tmp_path / "a.parquet")
    assert_refused("heap limit", "count", source, "--filter", "x =~ '^(a|bc)*$'")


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
        ("longer than 128 MiB", lambda: gzipped(b"a", 128, b'"a', b'"')),
    ],
    ids=["size", "values", "depth", "string"],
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


def columns(first, count):
    numbers = range(first, first + count)
    fields = [{"id": n, "name": f"c{n}", "type": "int", "required": False} for n in numbers]
    return {"type": "struct", "schema-id": first, "fields": fields}


def test_iceberg_columns(tmp_path):
    table, data = small_table(tmp_path)
    table.commit(data)
    past = [columns(first, 4000) for first in (10, 5000, 10_000)]
    assert_refused("8192 columns", "count", table.publish(schemas=table.schemas + past))
    wide = table.publish(schemas=[columns(1, 4096)], current_schema_id=1)
    assert_refused("4095 columns", "count", wide)


def test_an_equality_delete_on_many_columns(tmp_path):
    table, data = small_table(tmp_path)
    table.commit(data)
    deletes = table.equality({"id": [1]})
    deletes.equality_ids = [1] * 4097
    assert_refused("more than 4096 columns", "count", table.commit(deletes))


def test_a_long_version_hint(tmp_path):
    table, data = small_table(tmp_path)
    table.commit(data)
    (tmp_path / "metadata/version-hint.text").write_text("1".ljust(1025))
    assert_refused("over the limit of 1024", "count", tmp_path)


@pytest.mark.parametrize("rows", [10**10, 2**62])
def test_an_iceberg_row_count_that_lies(tmp_path, rows):
    table, data = small_table(tmp_path, record_count=rows)
    assert_refused("the file has 2 rows", "count", table.commit(data))


def rewrite_entries(folder, extra, value, copies, state=iceberg.DELETED):
    """Gives the manifest's entry one more field, and puts copies in that state before it."""
    (path,) = folder.glob("metadata/m*.avro")
    with path.open("rb") as content:
        reader = fastavro.reader(content)
        (entry,), schema = reader, reader.writer_schema
    parts = [io.BytesIO(), io.BytesIO()]
    for part, status in zip(parts, [state, iceberg.ADDED], strict=True):
        fastavro.schemaless_writer(part, schema, entry | {"status": status})
    copy, added = (part.getvalue() + value for part in parts)
    schema["fields"].append({"name": "more", "type": extra})
    block = pa.compress(copy * copies + added, "zstd", asbytes=True)
    path.write_bytes(container(schema, (copies + 1, block), codec="zstandard"))


@pytest.mark.parametrize("claimed", [250_000, 1], ids=["admitted", "understated"])
def test_an_iceberg_table_of_many_files(tmp_path, claimed):
    table, data = small_table(tmp_path, file_path="/a.parquet")
    source = table.commit(data)
    rewrite_entries(tmp_path, "null", b"", 249_999, iceberg.ADDED)
    (path,) = tmp_path.glob("metadata/snap*.avro")
    with path.open("rb") as content:
        (listed,) = reader = fastavro.reader(content)
    with path.open("wb") as out:
        fastavro.writer(out, reader.writer_schema, [listed | {"added_files_count": claimed}] * 999)
    assert_refused("the table has more than 500000 files", "count", source)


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


def test_a_large_footer(tmp_path):
    sparse_file(tmp_path / "a.parquet", GIB, ints(256 * MIB + 1) + b"PAR1")
    assert_refused("a footer of 268435457 bytes is over the limit", "count", tmp_path / "a.parquet")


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


def test_arrays_in_arrays(tmp_path):
    kind = {"leaf_type": "Int64"}
    for _ in range(10):
        kind = {"array_element": kind}
    field = Field(101, "x", "Array", element="Array", extra={"type_schema": kind})
    assert_refused("more than 8", "query", Bucket(tmp_path, [INT_KEY, field]).snapshot())


def test_collections_in_a_geometry(tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "x", "Geometry")])
    bucket.add_segment({"id": [1], "x": [(b"\1" + ints(7, 1)) * 10**6 + b"\1" + ints(7, 0)]})
    assert_refused("more than 32", "query", bucket.snapshot())


@pytest.mark.parametrize("excess", ["size", "probes"])
def test_a_bloom_filter_is_left_unused(tmp_path, excess):
    bucket, stats = bucket_with(tmp_path, range(3)), key_stats([7])
    stats["bf"]["k"] = 1025 if excess == "probes" else stats["bf"]["k"]
    (path,) = bucket.add_key_stats(bucket.segments[0], {"1": stats})
    if excess == "size":
        os.truncate(path, 256 * MIB + 1)
    assert output("count", bucket.snapshot(), "--filter", "id == 1") == "1\n"
    assert str(path) in run("verify", bucket.snapshot()).stdout
