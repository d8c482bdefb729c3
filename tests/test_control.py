"""Databases, aliases, renaming, load state, indexes, added fields, and the refusal of writes."""

import pytest
from pymilvus import DataType
from pymilvus.client.types import LoadState
from pymilvus.grpc_gen import milvus_pb2

from support.common import FIELDS, bucket_with, contents, count, own_files, refused, rows, stub
from support.encodings import Field
from support.server import open_collection, refresh, schema_for, try_refresh
from support.snapshots import at


@pytest.fixture
def source(tmp_path):
    bucket = bucket_with(tmp_path / "three", [1, 2, 3, 4])
    bucket.add_l0([(4, at(1))])
    return bucket.snapshot()


def test_databases(serve, source, tmp_path):
    server = serve()
    client = server.client()
    client.create_database("sales", {"a": "1", "b": "2"})
    client.alter_database_properties("sales", {"a": "3"})
    client.drop_database_properties("sales", ["b"])
    in_sales = server.client(db_name="sales")
    open_collection(in_sales, "docs", source, FIELDS)
    open_collection(client, "docs", bucket_with(tmp_path / "one", [9]).snapshot(), FIELDS)
    assert len(in_sales.list_refresh_external_collection_jobs()) == 1
    for code, fragment, call in [
        (1100, "already exists", lambda: client.create_database("sales")),
        (802, "invalid database name", lambda: client.create_database("9 lives")),
        (800, "database not found", lambda: client.describe_database("nope")),
        (1100, "not empty", lambda: client.drop_database("sales")),
        (1100, "default database", lambda: client.drop_database("default")),
    ]:
        with refused(code, fragment):
            call()
    server.stop()

    client = serve().client()
    assert client.list_databases() == ["default", "sales"]
    assert client.describe_database("sales") == {"name": "sales", "a": "3"}
    assert count(client, "docs") == 1
    client.use_database("sales")
    assert count(client, "docs") == 3
    client.drop_collection("docs")
    client.drop_database("sales")
    assert client.list_databases() == ["default"]


def test_aliases(serve, source, tmp_path):
    server = serve()
    client = server.client()
    open_collection(client, "blue", source, FIELDS)
    open_collection(client, "green", bucket_with(tmp_path / "one", [9]).snapshot(), FIELDS)
    for _ in range(2):
        client.create_alias("blue", "live")
    assert count(client, "live") == 3
    assert client.describe_collection("live")["aliases"] == ["live"]
    for code, call in [
        (1602, lambda: client.create_alias("green", "live")),
        (1601, lambda: client.create_alias("blue", "green")),
        (1601, lambda: client.create_collection("live", schema=schema_for(source, FIELDS))),
        (1600, lambda: client.alter_alias("blue", "nope")),
        (1600, lambda: client.describe_alias("nope")),
        (100, lambda: client.create_alias("nope", "x")),
        (1100, lambda: client.drop_collection("live")),
        (1100, lambda: client.drop_collection("blue")),
    ]:
        with refused(code):
            call()
    client.alter_alias("green", "live")
    server.stop()

    client = serve().client()
    assert client.search("live", [[0, 0, 0, 0]])[0][0]["id"] == 9
    assert client.describe_alias("live")["collection_name"] == "green"
    assert [client.list_aliases(name)["aliases"] for name in ("blue", "green", "")] == [
        [],
        ["live"],
        ["live"],
    ]
    client.drop_alias("live")
    assert not client.has_collection("live")


def test_rename_keeps_the_id_and_the_load(serve, source):
    server = serve()
    client = server.client()
    client.create_database("other")
    for name in ("a", "taken"):
        open_collection(client, name, source, FIELDS)
    before = client.describe_collection("a")["collection_id"]
    with refused(1100, "already exists"):
        client.rename_collection("a", "taken")
    client.rename_collection("a", "b")
    assert client.list_collections() == ["b", "taken"]
    assert (client.describe_collection("b")["collection_id"], count(client, "b")) == (before, 3)
    client.rename_collection("b", "taken", target_db="other")
    assert count(server.client(db_name="other"), "taken") == 3


def test_repeating_a_create(client, name, source):
    for _ in range(2):
        client.create_collection(name, schema=schema_for(source, FIELDS))
    with refused(1100, "already exists"):
        client.create_collection(name, schema=schema_for(source, FIELDS[:2]))


def test_drop_removes_the_files(serve, source, data_dir, virtual):
    client = serve().client()
    open_collection(client, "docs", source, FIELDS, virtual)
    assert own_files(data_dir)
    for _ in range(2):
        client.drop_collection("docs")
    assert list((data_dir / "collections").iterdir()) == []


def test_load_state_and_statistics(serve, faults, source):
    server = serve(env=faults.env)
    client = server.client()

    def state():
        return client.get_load_state("docs")["state"]

    assert state() == LoadState.NotExist
    open_collection(client, "docs", source, FIELDS)
    assert state() == LoadState.Loaded
    client.refresh_load("docs")
    client.release_collection("docs")
    server.stop()

    client = serve(env=faults.env).client()
    assert state() == LoadState.NotLoad
    assert client.get_collection_stats("docs") == {"row_count": 4}
    assert client.list_partitions("docs") == ["_default"] and client.has_partition(
        "docs", "_default"
    )
    with refused(101):
        count(client, "docs")
    faults.close_gate()
    client.load_collection("docs", _async=True)
    assert state() == LoadState.Loading
    faults.open_gate()
    assert count(client, "docs") == 3 and state() == LoadState.Loaded


def test_indexes(client, name, source):
    client.create_collection(name, schema=schema_for(source, FIELDS))
    refresh(client, name)

    def create(field, **options):
        params = client.prepare_index_params()
        params.add_index(field, **options)
        client.create_index(name, params, sync=False)

    assert client.list_indexes(name) == []
    for _ in range(2):
        create("vec", index_type="IVF_FLAT", index_name="near", params={"nlist": 4})
    create("tag", index_type="AUTOINDEX", metric_type="L2")
    assert client.list_indexes(name) == ["near", "tag"]
    assert client.describe_index(name, "near") == {
        "index_type": "IVF_FLAT",
        "metric_type": "COSINE",
        "nlist": "4",
        "field_name": "vec",
        "index_name": "near",
        "total_rows": 4,
        "indexed_rows": 4,
        "pending_index_rows": 0,
        "state": "Finished",
    }
    for fragment, field, options in [
        ("already exists", "vec", {"index_type": "FLAT"}),
        ("not supported", "vec", {"index_type": "BIN_FLAT"}),
        ("use L2, IP or COSINE", "vec", {"metric_type": "HAMMING"}),
        ("not exist", "nope", {}),
    ]:
        with refused(1100, fragment):
            create(field, **options)
    with refused(702):
        client.drop_index(name, "")
    client.load_collection(name)
    with refused(1100, "release it first"):
        client.drop_index(name, "near")
    client.drop_index(name, "tag")
    client.release_collection(name)
    client.drop_index(name, "near")
    assert client.describe_index(name, "near") is None


def test_a_source_that_gains_a_field(serve, tmp_path, virtual):
    bucket = bucket_with(tmp_path, [1])
    server = serve()
    client = server.client()
    open_collection(client, "docs", bucket.snapshot(), FIELDS, virtual)
    bucket.fields.append(Field(108, "score", "Int32", nullable=True))
    bucket.add_segment({**rows([2]), "score": [7]})
    source = bucket.snapshot()

    def add(kind=DataType.INT32, **options):
        client.add_collection_field(
            "docs", "points", kind, **{"nullable": True, "external_field": "score", **options}
        )

    assert "mtable.allow_added_fields" in try_refresh(client, "docs", source).reason
    with refused(1100, "mtable.allow_added_fields"):
        add()
    client.alter_collection_properties("docs", {"mtable.allow_added_fields": True})
    with refused(1100, "refresh to a snapshot that has the field"):
        add()
    refresh(client, "docs", source)
    for fragment, options in [
        ("mismatch", {"kind": DataType.INT64}),
        ("nullable", {"nullable": False}),
        ("needs an external_field", {"external_field": ""}),
        ("same external_field", {"external_field": "tag"}),
    ]:
        with refused(1100, fragment):
            add(**options)
    add()
    assert contents(client, "docs", ["id", "points"]) == [(1, None), (2, 7)]
    assert client.describe_collection("docs")["fields"][-1]["field_id"] == 108

    bucket.fields[-1].type = "Int64"  # Nothing lets a mapped field change.
    assert (
        "field score: the type is Int32" in try_refresh(client, "docs", bucket.snapshot([])).reason
    )
    server.stop()
    assert count(serve().client(), "docs", "points == 7") == 1


def test_properties(client, name, source):
    open_collection(client, name, source, FIELDS, properties={"a": "1"})
    client.alter_collection_properties(name, {"b": "2"})
    client.drop_collection_properties(name, ["a"])
    for key in (
        "collection.external_source",
        "collection.external_spec",
        "preserve_field_ids",
        "collection.ttl.seconds",
    ):
        with refused(1100, key):
            client.alter_collection_properties(name, {key: "5"})
    assert client.describe_collection(name)["properties"] == {
        "preserve_field_ids": "true",
        "b": "2",
    }


def test_every_write_is_refused(client, name, source):
    open_collection(client, name, source, FIELDS)
    row = {"id": 9, "tag": "x", "vec": [0.0] * 4}
    for call in [
        lambda: client.insert(name, row),
        lambda: client.upsert(name, row),
        lambda: client.delete(name, ids=[1]),
        lambda: client.delete(name, filter="id > 0"),
        lambda: client.truncate_collection(name),
        lambda: client.flush(name),
        lambda: client.compact(name),
        lambda: client.create_partition(name, "p"),
        lambda: client.drop_partition(name, "_default"),
        lambda: client.drop_collection_field(name, "tag"),
        lambda: client.alter_collection_field(name, "tag", {"max_length": 9}),
    ]:
        with refused(1100, "not supported for external collection", "read-only"):
            call()
    assert (
        "read-only"
        in stub(client).Import(milvus_pb2.ImportRequest(collection_name=name)).status.reason
    )
    assert contents(client, name) == [(1, "v1"), (2, "v1"), (3, "v1")]
