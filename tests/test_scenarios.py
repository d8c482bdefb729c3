"""The scenarios that Milvus's own tests of milvus-table go through, with renamed fields."""

import struct

import numpy as np
import pytest
from pymilvus import DataType

from support.common import (
    FIELDS,
    INT_KEY,
    TAG,
    TEXT_KEY,
    VECTOR,
    bucket_with,
    contents,
    count,
    refused,
    rows,
)
from support.encodings import Field, dense_bytes
from support.server import open_collection, refresh, schema_for, try_refresh
from support.snapshots import Bucket, at


def nearest(client, name, x, **options):
    (hits,) = client.search(
        name, [[x, 1, 0, -1]], limit=3, output_fields=["t_id", "t_tag"], **options
    )
    return [(hit.id, hit["entity"]["t_id"], hit["entity"]["t_tag"]) for hit in hits]


def live(client, name):
    return contents(client, name, ["t_id", "t_tag"])


def test_a_hundred_of_three_thousand_deleted(client, name, tmp_path, virtual):
    bucket = bucket_with(tmp_path, range(1500), range(1500, 3000))
    bucket.add_l0([(key, at(1)) for key in range(100)])
    open_collection(client, name, bucket.snapshot(), FIELDS, virtual, "t_")
    assert count(client, name) == 2900
    assert [row["t_id"] for row in client.query(name, "t_id < 103")] == [100, 101, 102]
    hits = nearest(client, name, 0, filter="t_id != 101")
    assert [key for _, key, _ in hits] == [100, 102, 103]
    assert all((hit_id != key) == virtual for hit_id, key, _ in hits)
    assert [row["t_id"] for row in client.get(name, [hit_id for hit_id, *_ in hits] + [5])] == [
        100,
        102,
        103,
    ]
    ids = [field["field_id"] for field in client.describe_collection(name)["fields"]]
    assert ids == [1_000_000] * virtual + [100, 103, 107]


def test_changes_before_and_after_a_snapshot(client, name, tmp_path, virtual):
    bucket = bucket_with(tmp_path, range(6))
    bucket.add_l0([(0, at(1)), (1, at(2)), (2, at(3))])
    bucket.add_segment(rows([1, 2], "v2"), [at(2), at(4)])  # An upsert, and a later insert.
    first = bucket.snapshot()
    bucket.add_l0([(3, at(5)), (4, at(6))])
    bucket.add_segment(rows([4, 6], "v3"), at(6))
    open_collection(client, name, first, FIELDS, virtual, "t_")
    assert live(client, name) == [(1, "v2"), (2, "v2"), (3, "v1"), (4, "v1"), (5, "v1")]
    assert count(client, name) == 5

    later = bucket.snapshot()
    refresh(client, name, later)
    assert client.describe_collection(name)["external_source"] == str(later)
    assert live(client, name) == [(1, "v2"), (2, "v2"), (4, "v3"), (5, "v1"), (6, "v3")]
    hits = nearest(client, name, 3.9)
    assert [hit[1:] for hit in hits] == [(4, "v3"), (5, "v1"), (2, "v2")]
    refresh(client, name, later)
    client.release_collection(name)
    client.load_collection(name)
    assert (nearest(client, name, 3.9), count(client, name)) == (hits, 5)


def test_a_varchar_key(client, name, tmp_path):
    bucket = bucket_with(tmp_path, ["a", "bb", "ccc"], fields=[TEXT_KEY, TAG, VECTOR])
    bucket.add_l0([("a", at(1))])
    open_collection(client, name, bucket.snapshot(), bucket.fields, prefix="t_")
    assert [hit_id for hit_id, *_ in nearest(client, name, 0)] == ["bb", "ccc"]


def test_a_prefix_or_an_external_collections_snapshot(client, name, tmp_path):
    source = bucket_with(tmp_path / "a", [1]).snapshot()
    external = Field(
        103, "tag", "VarChar", params={"max_length": 64}, extra={"external_field": "t"}
    )
    chained = Bucket(tmp_path / "b", [INT_KEY, external, VECTOR]).snapshot()
    bad = {
        f"{source.parent}/": "snapshot metadata JSON path",
        chained: "external collection snapshot as source",
    }
    for path, cause in bad.items():
        with refused(1100, cause):
            client.create_collection(name, schema=schema_for(path, FIELDS))
    open_collection(client, name, source, FIELDS, prefix="t_")
    for path, cause in bad.items():
        assert cause in try_refresh(client, name, path).reason
    assert live(client, name) == [(1, "v1")]


def point(x, y):
    return struct.pack("<BIdd", 1, 1, x, y)


# A field, its stored values, what pymilvus gives for them, and a filter that keeps the first.
SCALARS = [
    (Field(101, "flag", "Bool"), [True, False], None, "t_flag == true"),
    (Field(102, "tiny", "Int8"), [-128, 127], None, "t_tiny < 0"),
    (Field(103, "small", "Int16"), [-32768, 5], None, "t_small in [-32768]"),
    (Field(104, "big", "Int64"), [2**63 - 1, 2**63 - 2], None, f"t_big == {2**63 - 1}"),
    (Field(105, "single", "Float"), [0.5, -2.0], None, "0 < t_single <= 0.5"),
    (Field(106, "real", "Double"), [1e300, 0.1], None, "t_real > 1"),
    (Field(107, "text", "VarChar", params={"max_length": 9}), ["é1", ""], None, 't_text like "é%"'),
    (Field(108, "doc", "JSON"), [{"a": [1]}, {"a": "x"}], None, 't_doc["a"][0] == 1'),
    (
        Field(109, "list", "Array", element="Int16", params={"max_capacity": 4}),
        [[-1, 2], []],
        None,
        "array_contains(t_list, -1)",
    ),
    (
        Field(110, "time", "Timestamptz"),
        [86_400_500_000, 0],
        ["1970-01-02T00:00:00.5Z", "1970-01-01T00:00:00Z"],
        "t_time > ISO '1970-01-01T09:00:00+08:00'",
    ),
    (
        Field(111, "place", "Geometry"),
        [point(42, 42), point(1.5, 2)],
        ["POINT (42 42)", "POINT (1.5 2)"],
        "ST_EQUALS(t_place, 'POINT (42 42)')",
    ),
    (Field(112, "body", "Text"), ["long text", ""], None, "t_body is not null and t_id == 0"),
]


def test_nullable_scalars_round_trip_and_filter(client, name, tmp_path, virtual):
    for field, *_ in SCALARS:
        field.nullable = True
    bucket = Bucket(tmp_path, [INT_KEY, *(field for field, *_ in SCALARS)])
    bucket.add_segment({"id": [0, 1, 2], **{f.name: [a, None, b] for f, (a, b), *_ in SCALARS}})
    open_collection(client, name, bucket.snapshot(), bucket.fields, virtual, "t_")
    found = list(client.query(name, "", limit=9))
    for field, stored, shown, expression in SCALARS:
        first, last = shown or stored
        assert [row[f"t_{field.name}"] for row in found] == [first, None, last]
        assert [row["t_id"] for row in client.query(name, expression)] == [0]
        assert [row["t_id"] for row in client.query(name, f"t_{field.name} is null")] == [1]
    (row,) = client.query(name, "t_id == 0", ["t_time"], timezone="Asia/Shanghai")
    assert row["t_time"] == "1970-01-02T08:00:00.5+08:00"


def test_arrays_with_null_elements(client, name, tmp_path):
    field = Field(
        101,
        "list",
        "Array",
        element="Int8",
        params={"max_capacity": 4},
        extra={"element_nullable": True},
    )
    bucket = Bucket(tmp_path, [INT_KEY, field])
    bucket.add_segment({"id": [0, 1], "list": [[-1, None, 3], []]})
    schema = schema_for(bucket.snapshot(), [INT_KEY])
    schema.add_field(
        "list",
        DataType.ARRAY,
        element_type=DataType.INT8,
        max_capacity=4,
        element_nullable=True,
        external_field="list",
    )
    client.create_collection(name, schema=schema)
    refresh(client, name)
    client.load_collection(name)
    assert [list(row["list"]) for row in client.get(name, [0, 1])] == [[-1, None, 3], []]


@pytest.mark.parametrize("nullable", [False, True])
@pytest.mark.parametrize(
    "kind", ["FloatVector", "Float16Vector", "BFloat16Vector", "Int8Vector", "BinaryVector"]
)
def test_each_vector_finds_itself(client, name, tmp_path, kind, nullable):
    vectors = np.random.default_rng(0).integers(0, 128, (20, 8)).tolist()
    field = Field(
        101, "vec", kind, nullable=nullable, params={"dim": 64 if kind == "BinaryVector" else 8}
    )
    present = [i for i in range(20) if not nullable or i % 3]
    bucket = Bucket(tmp_path, [INT_KEY, field])
    bucket.add_segment(
        {"id": range(20), "vec": [v if i in present else None for i, v in enumerate(vectors)]}
    )
    open_collection(client, name, bucket.snapshot(), bucket.fields)
    queries = [
        vectors[i] if kind == "FloatVector" else dense_bytes(kind, vectors[i]) for i in present
    ]
    found = client.search(name, queries, anns_field="vec", limit=1, output_fields=["vec"])
    assert [(hits[0]["id"], hits[0]["distance"], hits[0]["entity"]["vec"]) for hits in found] == [
        (i, 0, query) for i, query in zip(present, queries, strict=True)
    ]
