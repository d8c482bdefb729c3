"""Mistakes in reading the format that would return wrong rows without any error.

Vector index files are never read, so nothing here is about their labels or slices. The tests of
bloom filters, which have traps of their own, are in test_key_stats.py.
"""

import io
import json

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import encodings
from support.avro_schemas import descriptor_schema, filled, record
from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    TEXT_KEY,
    VECTOR,
    bucket_with,
    contents,
    count,
    error_of,
    keys_in,
    output,
    records,
    rows,
)
from support.encodings import Field
from support.server import open_collection
from support.snapshots import PARTITION_ID, Bucket, at


@pytest.fixture
def live(client, name, virtual):
    """The (key, tag) pairs of a snapshot, through a declared collection in each key mode."""

    def read(bucket, source=None):
        open_collection(client, name, source or bucket.snapshot(), bucket.fields[:3], virtual)
        found = contents(client, name)
        assert count(client, name) == len(found)
        return found

    return read


def keys(pairs):
    return [key for key, _ in pairs]


def test_level_0_holds_rows_and_level_1_deletes(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    for level in (0, 2, 3):
        bucket.add_segment(rows([level, 10 + level]), level=level)
    bucket.add_l0([(10, at(1)), (13, at(1))])
    assert keys(live(bucket)) == [0, 2, 3, 12]


def test_segments_without_a_manifest_count_too(tmp_path):
    bucket = bucket_with(tmp_path, [1, 2])
    old = bucket.add_segment(rows([3, 4, 5, 6]), storage_version=2, cuts=[[1], [3]])
    bucket.add_deletes(old, [(5, at(1))], "multi")
    bucket.add_l0([(2, at(1)), (3, at(1))])
    assert [(row["id"], row["vec"][0]) for row in records("query", bucket.snapshot())] == [
        (1, 1),
        (4, 4),
        (6, 6),
    ]


def test_only_the_pinned_manifest_counts(live, tmp_path):
    bucket = bucket_with(tmp_path, [1, 2, 3])
    segment = bucket.segments[0]
    bucket.add_deletes(segment, [(1, at(1))])
    source = bucket.snapshot()
    bucket.add_deletes(segment, [(2, at(2))])
    bucket.put(f"{segment.base}/_data/0_later.parquet", segment.data_files[0].read_bytes())
    assert keys(live(bucket, source)) == [2, 3]


def test_a_manifest_overrules_its_descriptor(live, tmp_path):
    bucket = bucket_with(tmp_path, [1, 2, 3])
    stale = bucket.add_l0([(1, at(1))])
    bucket.segments.remove(stale)
    bucket.segments[0].descriptor["deltalog_files"] = stale.descriptor["deltalog_files"]
    with_manifest = bucket.add_l0([(2, at(1))], "delta")
    with_manifest.descriptor["deltalog_files"] = [{"binlogs": [{"log_path": "files/never"}]}]
    assert keys(live(bucket)) == [1, 3]


def test_a_delete_hides_only_strictly_older_rows(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows([1, 2, 3], "old"), at(1))
    bucket.add_segment(rows([1, 2, 3], "new"), [at(5, 0), at(5, 1), at(5, 2)])
    bucket.add_l0([(key, at(5, 1)) for key in (1, 2, 3)])
    assert live(bucket) == [(2, "new"), (3, "new")]


def test_l0_deletes_keep_their_partition_and_channel(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows([1, 2, 3, 4], "a"))
    bucket.add_segment(rows([1, 2], "b"), partition=PARTITION_ID + 2)
    bucket.add_segment(rows([2, 3], "c"), channel="other")
    bucket.add_l0([(1, at(1))], partition=PARTITION_ID)
    bucket.add_l0([(2, at(1)), (3, at(1))])
    bucket.add_l0([(4, at(1))], channel="other")
    assert live(bucket) == [(1, "b"), (2, "c"), (3, "c"), (4, "a")]


def test_the_largest_delete_timestamp_counts(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    segment = bucket.add_segment(rows([1, 2, 3, 4, 5]), at(5))
    bucket.add_deletes(segment, [(1, at(9)), (1, at(2)), (2, at(2)), (2, at(9)), (5, at(2))])
    bucket.add_l0([(3, at(9)), (4, at(2))])
    bucket.add_l0([(3, at(2)), (4, at(9)), (5, at(3))])
    assert keys(live(bucket)) == [5]


def test_a_commit_time_replaces_the_rows_timestamps(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.properties["collection.ttl.seconds"] = 10
    bucket.add_segment(rows([1, 2, 3]), [at(0), at(99_000), at(0)]).descriptor[
        "commit_timestamp"
    ] = at(15_000)
    bucket.add_segment(rows([4]), at(19_000)).descriptor["commit_timestamp"] = at(1)
    bucket.add_l0([(1, at(14_000)), (2, at(16_000))])
    assert keys(live(bucket, bucket.snapshot(created=at(20_000)))) == [1, 3]


def test_collection_ttl_is_judged_at_the_snapshots_time(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.properties["collection.ttl.seconds"] = 10
    bucket.add_segment(rows([1, 2, 3]), [at(9_999), at(10_000, 2**18 - 1), at(10_001)])
    assert keys(live(bucket, bucket.snapshot(created=at(20_000, 7)))) == [3]


def test_entity_ttl_needs_no_mapping(live, tmp_path):
    bucket = Bucket(tmp_path, [*FIELDS, Field(108, "until", "Timestamptz", nullable=True)])
    bucket.properties["ttl_field"] = "until"
    now = (at(20_000) >> 18) * 1000
    bucket.add_segment({**rows(range(5)), "until": [now, now + 1, None, -1, 0]})
    bucket.add_segment(rows([5]))
    assert keys(live(bucket, bucket.snapshot(created=at(20_000)))) == [1, 2, 3, 5]


def test_rows_and_deletes_after_create_ts_count(live, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows([1, 2]), [at(1), at(900)])
    bucket.add_l0([(1, at(901))])
    assert keys(live(bucket, bucket.snapshot(created=at(500)))) == [2]


def test_no_number_passes_through_a_double(live, tmp_path):
    big = [2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63), 1 - 2**63]
    bucket = Bucket(tmp_path, FIELDS)
    bucket.add_segment(rows(big), at(1, 1))
    bucket.add_l0([(key, at(1, 2)) for key in big[::2]] + [(big[1], at(1, 1))])
    assert keys(live(bucket)) == sorted(big[1::2])


def test_string_keys_in_json_logs_are_unescaped(live, tmp_path):
    gone = ['q"q', "b\\s", "é😀", "n\nl", "z\0z", "12", "/"]
    kept = ['q\\"q', "\\u00e9", "z", "n\\nl"]
    bucket = bucket_with(tmp_path, gone + kept, fields=[TEXT_KEY, TAG, VECTOR])
    bucket.add_l0([(key, at(1)) for key in gone])
    assert keys(live(bucket)) == sorted(kept)


def test_delete_columns_go_by_position_and_real_type(live, tmp_path):
    bucket = bucket_with(tmp_path, ["a", "b", "c"], fields=[TEXT_KEY, TAG, VECTOR])
    log = bucket.add_deletes(bucket.segments[0], [("a", at(1))])
    assert pq.ParquetFile(log).schema.names == ["", ""]
    bucket.add_l0([("b", at(1))], "multi")  # Its descriptor says Int64.
    assert keys(live(bucket)) == ["c"]


def test_groups_align_by_position_and_ranges_are_file_local(client, name, virtual, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    columns = {**rows(range(40)), "tag": [f"t{i}" for i in range(40)]}
    segment = bucket.add_segment(columns, cuts=[[20], [], [7, 20, 30]], row_group_size=6)
    key_files, tag_files, vector_files = (g["files"] for g in segment.manifest["column_groups"])
    # Every group keeps rows 3..14 and 22..38, through differently cut files.
    key_files[0].update(start_index=3, end_index=15)
    key_files[1].update(start_index=2, end_index=19)
    tag_files[:] = [
        {**tag_files[0], "start_index": a, "end_index": b} for a, b in [(3, 15), (22, 39)]
    ]
    for file, (start, end) in zip(vector_files, [(3, 7), (0, 8), (2, 10), (0, 9)], strict=True):
        file.update(start_index=start, end_index=end)
    segment.descriptor["num_of_rows"] = 29
    bucket.add_deletes(segment, [(4, at(1)), (23, at(1))])
    source = bucket.snapshot()
    expected = [
        (i, f"t{i}", [i, 1, 0, -1]) for i in [*range(3, 15), *range(22, 39)] if i not in (4, 23)
    ]
    open_collection(client, name, source, FIELDS, virtual)
    assert contents(client, name, ("id", "tag", "vec")) == expected
    assert [tuple(row.values()) for row in records("query", source)] == expected


def test_dictionary_pages_and_nullable_vectors(client, name, tmp_path):
    maybe = Field(108, "maybe", "FloatVector", nullable=True, params={"dim": 2})
    bucket = Bucket(tmp_path, [INT_KEY, VECTOR, maybe])
    repeated = [[i % 3, 0, 0, 0] for i in (2, 2, 0, 1, 2, 0, 0, 1)]
    sparse = [None, [1, 1], None, None, [4, 4], [5, 5], None, [7, 7]]
    segment = bucket.add_segment(
        {"id": range(8), "vec": repeated, "maybe": sparse}, cuts=[[], [], [3]], row_group_size=4
    )
    assert pq.ParquetFile(segment.data_files[1]).metadata.row_group(0).column(0).has_dictionary_page
    open_collection(client, name, bucket.snapshot(), bucket.fields)
    assert contents(client, name, ("id", "vec", "maybe")) == list(
        zip(range(8), repeated, sparse, strict=True)
    )
    hits = client.search(name, [[0, 0]], anns_field="maybe", limit=8, output_fields=["maybe"])[0]
    assert [(hit["id"], hit["entity"]["maybe"]) for hit in hits] == [
        (i, [i, i]) for i in (1, 4, 5, 7)
    ]


def test_columns_go_by_field_id_and_added_fields_have_defaults(client, name, virtual, tmp_path):
    a, b = Field(101, "a", "Int64"), Field(102, "b", "Int64")
    bucket = Bucket(tmp_path, [INT_KEY, b, Field(104, "c", "Int64"), a])
    bucket.add_segment({"id": [1], "a": [10], "b": [20], "c": [30]})
    added = [
        Field(105, "c", "Int64", extra={"default_value": {"long_data": "0"}}),
        Field(
            106,
            "d",
            "VarChar",
            nullable=True,
            params={"max_length": 9},
            extra={"default_value": {"string_data": "none"}},
        ),
        Field(108, "e", "Double", nullable=True),
    ]
    bucket.fields = [INT_KEY, a, b, *added]  # c was dropped and added again.
    open_collection(client, name, bucket.snapshot(), bucket.fields, virtual, prefix="x_")
    names = [f"x_{field.name}" for field in bucket.fields]
    assert contents(client, name, names) == [(1, 10, 20, 0, "none", None)]
    assert count(client, name, 'x_d == "none" and x_e is null') == 1

    bucket.fields.append(Field(109, "required", "Int64"))
    assert "field required" in error_of("query", bucket.snapshot())


def test_text_loses_its_tag_and_a_reference_is_refused(tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "body", "Text")])
    bucket.add_segment({"id": [1, 2], "body": ["hello", ""]})
    bucket.add_segment({"id": [3], "body": pa.array(["\0untagged"])})
    assert [row["body"] for row in records("query", bucket.snapshot())] == [
        "hello",
        "",
        "\0untagged",
    ]
    bucket.add_segment({"id": [4], "body": [b"\x01" + b"a" * 23]})
    source = bucket.snapshot()
    assert "field body" in (message := error_of("query", source)) and "out of line" in message
    assert keys_in(source) == [1, 2, 3, 4]


def test_keys_may_repeat_in_any_order(client, name, tmp_path):
    bucket = Bucket(tmp_path, FIELDS)
    vectors = [[x, 0, 0, 0] for x in (1, 2, 3, 4, 5, 6)]
    tags = ["middle", "x", "newest", "x", "oldest", "x"]
    times = [at(5), at(1), at(9), at(1), at(2), at(1)]
    bucket.add_segment({"id": [7, 3, 7, 3, 7, 5], "tag": tags, "vec": vectors}, times)
    bucket.add_l0([(3, at(2))])
    source = bucket.snapshot()
    open_collection(client, name, source, FIELDS)
    assert count(client, name) == int(output("count", source)) == 4
    assert contents(client, name) == [(5, "x"), (7, "newest")]
    hits = client.search(name, [[0, 0, 0, 0]], limit=2, output_fields=["tag"])[0]
    assert [(hit["id"], hit["entity"]["tag"]) for hit in hits] == [(7, "middle"), (5, "x")]


def test_a_container_is_read_by_its_own_schema(live, tmp_path):
    bucket = bucket_with(tmp_path, [1, 2], format_version=9)
    bucket.add_l0([(1, at(1))])
    source = bucket.snapshot()
    unknown = record(
        "Future",
        choice=["null", "double", {"type": "fixed", "name": "Four", "size": 4}],
        colour={"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]},
        ratio="float",
    )
    base = descriptor_schema(6)
    kept = [f for f in base["fields"] if f["name"] != "commit_timestamp"]
    schema = {**base, "fields": [{"name": "future", "type": unknown}, *kept[4::-1], *kept[5:]]}
    future = {"choice": b"abcd", "colour": "BLUE", "ratio": 0.5}
    for segment, key in zip(
        bucket.segments, json.loads(source.read_text())["manifest_list"], strict=True
    ):
        out = io.BytesIO()
        fastavro.writer(
            out, schema, [{**filled(base, segment.descriptor), "future": future}], "deflate"
        )
        bucket.put(key, out.getvalue())
    assert keys(live(bucket, source)) == [2]


def test_negative_avro_block_counts(live, tmp_path):
    bucket = bucket_with(tmp_path, [1, 2, 3], manifest_revision=3)
    segment = bucket.segments[0]
    bucket.add_deletes(segment, [(1, at(1))])
    bucket.add_deletes(segment, [(2, at(1))])
    path = bucket.commit(segment)
    first, second = (
        encodings.varint(2 * len(log["path"])) + log["path"].encode() + b"\0\2"
        for log in segment.manifest["delta_logs"]
    )
    one_block = b"\4" + first + second
    assert one_block in path.read_bytes()
    two_blocks = b"\1" + encodings.varint(2 * len(first)) + first + b"\2" + second
    path.write_bytes(path.read_bytes().replace(one_block, two_blocks))
    assert keys(live(bucket)) == [3]
