"""The REST routes that make, load and change collections."""

import json
from dataclasses import replace

import pytest

from support.common import INT_KEY, TAG, VECTOR, bucket_with, rows
from support.processes import wait_until
from support.rest import JOBS, Rest, declared, schema_of
from support.server import SPEC
from support.snapshots import at


@pytest.fixture
def rest(server, name):
    return Rest(server).on(name)


def test_the_life_of_a_collection(rest, client, name, tmp_path, virtual):
    tag = replace(TAG, nullable=True)
    bucket = bucket_with(tmp_path, range(10), range(10, 20), fields=[INT_KEY, tag, VECTOR])
    bucket.add_l0([(3, at(1)), (12, at(1))])
    source = bucket.snapshot()
    assert rest("collections/has") == {"has": False}
    options = {"properties": {"owner": "me", "rank": 2}, "params": {"consistencyLevel": "Strong"}}
    schema = schema_of(source, [INT_KEY, VECTOR], virtual)
    assert rest("collections/create", schema=schema, description="mine", **options) == {}
    assert rest("collections/has") == {"has": True}
    assert name in Rest(rest.server)("collections/list")
    assert rest("collections/get_load_state") == {"loadState": "LoadStateNotLoad"}

    job = rest.refresh()
    assert job.pop("startTime") <= job.pop("endTime")
    assert json.loads(job.pop("externalSpec")) == json.loads(SPEC)
    assert job == {
        "jobId": client.list_refresh_external_collection_jobs(name)[0].job_id,
        "collectionName": name,
        "state": "RefreshCompleted",
        "progress": 100,
        "externalSource": str(source),
    }
    assert rest("collections/get_stats") == {"rowCount": 20}
    rest.refuses(101, "not loaded", "entities/query")
    rest.refuses(700, "index", "collections/load")
    index = {"fieldName": "vec", "indexName": "near", "metricType": "L2"}
    rest("indexes/create", indexParams=[index | {"params": {"index_type": "FLAT"}}])
    rest.load()
    assert rest("collections/get_load_state") == {
        "loadState": "LoadStateLoaded",
        "loadProgress": 100,
    }
    assert rest("indexes/list") == ["near"]
    wait_until(lambda: rest("indexes/describe", indexName="near")[0]["indexState"] == "Finished")
    (described,) = rest("indexes/describe", indexName="near")
    counts = {"totalRows": 20, "indexedRows": 20, "pendingRows": 0}
    assert (index | counts | {"indexType": "FLAT", "failReason": ""}).items() <= described.items()
    rest.refuses(700, "index not found", "indexes/describe", indexName="far")

    described, twin = rest("collections/describe"), client.describe_collection(name)
    key = "__virtual_pk__" if virtual else "id"
    assert [(f["name"], f["id"], f["primaryKey"]) for f in described["fields"]] == [
        (f["name"], f["field_id"], f["name"] == key) for f in twin["fields"]
    ]
    assert {
        "name": "vec",
        "id": 107,
        "type": "FloatVector",
        "description": "",
        "externalField": "vec",
        "params": [{"key": "dim", "value": "4"}],
    } | dict.fromkeys(
        ["primaryKey", "partitionKey", "clusteringKey", "autoId", "nullable"], False
    ) in described["fields"]
    assert {pair["key"]: pair["value"] for pair in described["properties"]} == twin["properties"]
    assert twin["properties"]["rank"] == "2"
    assert {
        "collectionName": name,
        "collectionID": twin["collection_id"],
        "description": "mine",
        "indexes": [index],
        "load": "LoadStateLoaded",
        "consistencyLevel": "Strong",
        "externalSource": str(source),
        "partitionsNum": 1,
    }.items() <= described.items()

    found = rest("entities/query", outputFields=["id"])
    assert [row["id"] for row in found] == [k for k in range(20) if k not in (3, 12)]
    assert found == list(client.query(name, "id >= 0", ["id"]))
    assert rest("entities/get", id=found[5][key]) == [found[5] | {"vec": [6, 1, 0, -1]}]
    assert rest.hits(data=[[3.25, 1, 0, -1]], limit=1) == [
        [{key: found[3][key], "distance": 0.5625}]
    ]

    rest("collections/alter_properties", properties={"mtable.allow_added_fields": True})
    rest("collections/fields/add", schema=declared(tag))
    bucket.add_segment(rows([20], "v2"))
    later = bucket.snapshot()
    assert rest.refresh(externalSource=str(later), externalSpec=SPEC)["state"] == "RefreshCompleted"
    rest("collections/refresh_load")
    assert [row["tag"] for row in rest("entities/query", filter="id > 18")] == ["v1", "v2"]
    failed = rest.refresh(externalSource=str(later.with_name("absent.json")), externalSpec=SPEC)
    assert failed["state"] == "RefreshFailed" and "absent.json" in failed["reason"]
    records = rest(f"{JOBS}/list")["records"]
    assert len(records) == 3 and records[0] == failed
    assert failed in Rest(rest.server)(f"{JOBS}/list")["records"]

    rest("collections/alter_properties", properties={"owner": "you"})
    rest("collections/drop_properties", propertyKeys=["rank"])
    properties = client.describe_collection(name)["properties"]
    assert properties["owner"] == "you" and "rank" not in properties
    rest("collections/release")
    rest("indexes/drop", indexName="near")
    assert rest("indexes/list") == []
    rest("collections/rename", newCollectionName=f"{name}_new")
    rest.refuses(100, "not found", "collections/get_load_state")
    rest.on(f"{name}_new")("collections/drop")
    assert not client.has_collection(f"{name}_new")


def test_a_collection_that_comes_with_indexes_is_loaded_or_not_made(rest, small):
    schema, index = schema_of(small[1]), {"fieldName": "vec", "metricType": "L2"}
    wrong = [index | {"indexType": "TRIE"}]
    rest.refuses(1100, "TRIE", "collections/create", schema=schema, indexParams=wrong)
    assert rest("collections/has") == {"has": False}
    rest("collections/create", schema=schema, indexParams=[index])
    rest.refuses(1100, "TRIE", "collections/create", schema=schema, indexParams=wrong)
    wait_until(lambda: rest("collections/get_load_state")["loadState"] == "LoadStateLoaded")
    assert rest("entities/query") == []
    rest.refresh()
    assert rest("entities/query", outputFields=["count(*)"]) == [{"count(*)": 18}]


def test_declarations_that_are_refused(rest, small):
    schema = schema_of(small[1])

    def with_field(**keys):
        return schema | {"fields": [declared(INT_KEY), declared(VECTOR) | keys]}

    for code, fragment, keys in [
        (1802, "schema is required", {"dimension": 4}),
        (1100, "must be set under schema", {"schema": schema, "externalSource": "/a.json"}),
        (1801, "externalSpec must be a string", {"schema": schema | {"externalSpec": {"a": 1}}}),
        (1100, "dynamic field", {"schema": schema | {"enableDynamicField": True}}),
        (1100, "auto ID", {"schema": schema | {"autoID": True}}),
        (1100, "fields[1].dataType", {"schema": with_field(dataType="floatvector")}),
        (1802, "fields[1].fieldName", {"schema": with_field(fieldName=None)}),
        (1100, "schema mismatch", {"schema": with_field(elementTypeParams={"dim": "8"})}),
        (1100, "params.ttlSeconds", {"schema": schema, "params": {"ttlSeconds": 5}}),
    ]:
        rest.refuses(code, fragment, "collections/create", **keys)
    assert rest("collections/has") == {"has": False}


def test_databases_and_aliases(server, name, small):
    rest, schema = Rest(server, dbName=name), schema_of(small[1])
    rest("databases/create", properties={"a": 1})
    rest("databases/alter", properties={"b": True})
    rest("databases/alter_properties", properties={"c": "x"})
    rest("databases/drop_properties", propertyKeys=["a"])
    described = rest("databases/describe")
    assert described["dbName"] == name and described["dbID"] > 0
    assert described["properties"] == [{"key": "b", "value": "true"}, {"key": "c", "value": "x"}]
    assert {"default", name} <= set(Rest(server)("databases/list"))

    by_header = Rest(server, {"DB-Name": name})
    for collection in ("one", "two"):
        by_header("collections/create", collectionName=collection, schema=schema)
    assert rest("collections/list") == ["one", "two"]
    assert "one" not in by_header("collections/list", dbName="default")
    by_header.refuses(1802, "dbName", "databases/drop", dbName="")

    rest("aliases/create", collectionName="one", aliasName="live")
    assert rest("collections/describe", collectionName="live")["aliases"] == ["live"]
    rest("aliases/alter", collectionName="two", aliasName="live")
    alias = {"dbName": name, "collectionName": "two", "aliasName": "live"}
    assert rest("aliases/describe", aliasName="live") == alias
    assert rest("aliases/list") == rest("aliases/list", collectionName="two") == ["live"]
    assert rest("aliases/list", collectionName="one") == []
    rest("aliases/drop", aliasName="live")
    rest.refuses(1600, "alias not found", "aliases/describe", aliasName="live")

    rest("collections/rename", collectionName="one", newCollectionName=name, newDbName="default")
    assert Rest(server).on(name)("collections/has") == {"has": True}
    rest("collections/drop", collectionName="two")
    rest("databases/drop")
    rest.refuses(800, "database not found", "collections/list")


def test_a_reader_loads_only_what_is_loaded(serve, small, tmp_path):
    for token in ("writer", "reader"):
        (tmp_path / token).write_text(f"the-token-of-a-{token}")
    server = serve("--token-file", tmp_path / "writer", "--read-token-file", tmp_path / "reader")
    writer, reader = (
        Rest(server, {"Authorization": f"Bearer the-token-of-a-{token}"}).on("docs")
        for token in ("writer", "reader")
    )
    writer.open(schema_of(small[1]), {"vec": "L2"})
    assert reader("collections/load") == reader("collections/refresh_load") == {}
    assert len(reader("entities/query")) == 18
    for route in ("collections/release", "collections/drop", f"{JOBS}/refresh", "entities/insert"):
        assert reader.reply(route)["code"] == 1401
    writer("collections/release")
    for route in ("collections/load", "collections/refresh_load"):
        reader.refuses(1401, "read-only", route)
    assert reader("collections/get_load_state") == {"loadState": "LoadStateNotLoad"}
