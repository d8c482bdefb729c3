"""The REST routes that read, against plain-Python expectations and pymilvus over gRPC."""

import base64
import math
import struct

import numpy as np
import pyarrow as pa
import pytest
from pymilvus import (
    AnnSearchRequest,
    Function,
    FunctionType,
    RRFRanker,
    SearchAggregation,
    TopHits,
    WeightedRanker,
)

from support import shop
from support.common import FIELDS, INT_KEY, TAG, TEXT_KEY, VECTOR, bucket_with, rows
from support.encodings import Field, dense_bytes
from support.paths import MTABLE
from support.rest import Rest, declared, schema_of
from support.server import Server
from support.snapshots import PARTITION_ID, Bucket
from support.texts import TEXT, Bm25, bucket_of, prose

LOOKS = [[9.0, 1, 0, -2], [40.0, 0, 3, 3]]
TEXTS = [[1, 0.5, 0, -1], [0, 2, 1, 0.25]]


def scored(found):
    """(key, score) pairs, from REST's hits or from pymilvus's."""
    return [[(hit["id"], np.float32(hit["distance"])) for hit in hits] for hits in found]


def modelled(hits):
    return [(row["id"], score) for row, score in hits]


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.fixture
def rest(server, name):
    return Rest(server).on(name)


@pytest.fixture(scope="module")
def goods(tmp_path_factory):
    return shop.Shop(tmp_path_factory.mktemp("goods"), copies=False, rows=120)


@pytest.fixture(scope="module")
def store(server, client, goods):
    """Made over gRPC, under the name "store"."""
    shop.open_shop(client, "store", goods)
    return Rest(server).on("store")


def as_row(row):
    """A row of the shop as REST gives it, but for the field with inexact floats."""
    words = {str(index): value for index, value in row["words"].items()}
    whole = row | {"added": shop.iso(row["added"]), "words": words}
    return {field.name: whole[field.name] for field in shop.FIELDS if field.name != "text"}


def test_queries(store, client, goods):
    live = shop.newest(goods.rows)
    found = store("entities/query")
    assert np.array_equal(
        np.float32([row.pop("text") for row in found]), [row["text"] for row in live[:100]]
    )
    assert found == [as_row(row) for row in live[:100]]

    def keys(**options):
        return [row["id"] for row in store("entities/query", outputFields=[], **options)]

    assert keys(limit=3, offset=5) == [row["id"] for row in live[5:8]]
    assert keys(filter="id > 0", limit=0) == [row["id"] for row in live]
    templates = {"brands": ["a\0b", "漢"], "least": 2.5, "sold": True}
    expression = "brand in {brands} and weight > {least} and sold == {sold}"
    assert keys(filter=expression, exprParams=templates) == [
        row["id"]
        for row in live
        if row["brand"] in ("a\0b", "漢") and row["weight"] > 2.5 and row["sold"]
    ]
    specs = [("shelf", True, True), ("price", False, False)]
    assert keys(orderByFields=["shelf:desc", "price"], limit=20) == [
        row["id"] for row in shop.ordered(live, specs)[:20]
    ]
    totals = {"count(*)": len(live), "sum(weight)": sum(row["weight"] for row in live)}
    assert store("entities/query", outputFields=list(totals)) == [totals]
    fields = ["shelf", "count(*)", "max(price)"]
    assert store("entities/query", outputFields=fields, groupByFields=["shelf"]) == list(
        client.query("store", "", fields, group_by_fields=["shelf"], limit=100)
    )
    dated = next(row for row in live if row["added"] is not None)
    for route, which in [
        ("get", {"id": dated["id"]}),
        ("query", {"filter": f"id == {dated['id']}"}),
    ]:
        (row,) = store(f"entities/{route}", timezone="Asia/Tokyo", **which)
        assert row["added"] == shop.iso(dated["added"])[:11] + "09:00:00+09:00"


@pytest.mark.parametrize(
    ("field", "queries"),
    [("look", LOOKS), ("text", TEXTS), ("words", [{7: 0.5, 2: 1.0}, {99: 1.0}])],
)
def test_searches(store, client, goods, field, queries):
    options = {"filter": "id > {least}", "limit": 7, "offset": 2}
    found = store.hits(
        data=queries,
        annsField=field,
        exprParams={"least": 30},
        outputFields=["id", "brand"],
        **options,
    )
    twin = client.search("store", queries, anns_field=field, filter_params={"least": 30}, **options)
    assert scored(found) == scored(twin)
    kept = [row for row in goods.rows if row["id"] > 30]
    for query, hits in zip(queries, found, strict=True):
        assert hits == [
            {"id": row["id"], "distance": pytest.approx(score, abs=1e-6), "brand": row["brand"]}
            for row, score in shop.nearest(kept, field, query)[2:9]
        ]


def test_search_options(store, goods):
    every = shop.nearest(goods.rows, "look", LOOKS[0])

    def search(**options):
        return scored(store.hits(**{"data": LOOKS[:1], "annsField": "look"} | options))[0]

    assert search() == modelled(every[:100])
    bounds = {"radius": 30, "range_filter": 10}
    for params in (bounds, {"metricType": "L2", "params": bounds}, bounds | {"params": {"ef": 9}}):
        assert search(searchParams=params) == modelled(hit for hit in every if 10 <= hit[1] < 30)
    assert search(groupingField="shelf", groupSize=2, strictGroupSize=True, limit=3) == modelled(
        shop.flat(shop.groups_of(every, ["shelf"], 2)[:3])
    )
    assert search(orderByFields=["weight:desc"], limit=9) == modelled(
        shop.ordered(every[:9], [("weight", True, True)], lambda hit: hit[0])
    )
    row = goods.rows[0]
    assert search(data=None, ids=[row["id"]], limit=5) == modelled(
        shop.nearest(goods.rows, "look", row["look"])[:5]
    )
    sparse = {"indices": [7, 2], "values": [0.5, 1]}
    assert search(data=[sparse], annsField="words", limit=5) == modelled(
        shop.nearest(goods.rows, "words", {7: 0.5, 2: 1})[:5]
    )
    rounded = search(data=TEXTS[:1], annsField="text", searchParams={"round_decimal": 1}, limit=30)
    assert all(score == np.float32(round(float(score), 1)) for _, score in rounded)
    boost = {"name": "b", "type": "Rerank", "params": {"reranker": "boost", "weight": 2}}
    assert search(functionScore={"functions": [boost]}, limit=5) == [
        (key, 2 * score) for key, score in modelled(every[:5])
    ]


def test_hybrid_searches(store, client, goods):
    legs = [
        {"data": LOOKS, "annsField": "look", "limit": 20, "params": {"nprobe": 4}},
        {
            "data": TEXTS,
            "annsField": "text",
            "limit": 30,
            "filter": "id > {n}",
            "exprParams": {"n": 9},
        },
    ]
    requests = [
        AnnSearchRequest(LOOKS, "look", {}, 20),
        AnnSearchRequest(TEXTS, "text", {}, 30, "id > 9"),
    ]
    weighted = {"weights": [0.2, 0.9], "norm_score": True}
    decay = {"reranker": "decay", "function": "exp", "origin": 3, "scale": 2}
    function = {"name": "d", "type": "Rerank", "inputFieldNames": ["weight"], "params": decay}
    for keys, ranker, options in [
        ({}, RRFRanker(), {}),
        (
            {"rerank": {"strategy": "rrf", "params": {"k": 5}}, "offset": 2},
            RRFRanker(5),
            {"offset": 2},
        ),
        ({"rerank": {"strategy": "weighted", "params": weighted}}, WeightedRanker(0.2, 0.9), {}),
        (
            {"groupingField": "shelf", "groupSize": 2},
            RRFRanker(),
            {"group_by_field": "shelf", "group_size": 2},
        ),
        (
            {"functionScore": {"functions": [function]}},
            Function("d", FunctionType.RERANK, ["weight"], params=decay),
            {},
        ),
    ]:
        found = store.hits("entities/hybrid_search", search=legs, limit=6, **keys)
        assert scored(found) == scored(
            client.hybrid_search("store", requests, ranker, 6, **options)
        )

    later = [row for row in goods.rows if row["id"] > 9]
    lists = (
        shop.nearest(goods.rows, "look", LOOKS[0])[:20],
        shop.nearest(later, "text", TEXTS[0])[:30],
    )
    fused = {}
    for hits in lists:
        for rank, (row, _) in enumerate(hits, 1):
            fused[row["id"]] = fused.get(row["id"], 0) + 1 / (60 + rank)
    hits = store.hits("entities/advanced_search", search=legs)[0]
    assert {hit["id"]: hit["distance"] for hit in hits} == pytest.approx(fused)


def test_buckets(store, client):
    inner = {
        "fields": ["sold"],
        "size": 2,
        "topHits": {"size": 3, "sort": [{"fieldName": "weight", "direction": "asc"}]},
    }
    outer = {
        "fields": ["shelf"],
        "size": 3,
        "metrics": {
            "mass": {"op": "sum", "fieldName": "weight"},
            "n": {"op": "count", "fieldName": "*"},
        },
        "order": [{"key": "mass", "direction": "asc"}],
        "subAggregation": inner,
    }
    aggregation = SearchAggregation(
        ["shelf"],
        3,
        {"mass": {"sum": "weight"}, "n": {"count": "*"}},
        [{"mass": "asc"}],
        sub_aggregation=SearchAggregation(["sold"], 2, top_hits=TopHits(3, [{"weight": "asc"}])),
    )

    def converted(bucket):
        return {
            "key": [
                {
                    "fieldName": part["field_name"],
                    "fieldId": part["field_id"],
                    "value": part["value"],
                }
                for part in bucket.key
            ],
            "count": bucket.count,
            "metrics": bucket.metrics,
            "hits": [{"id": hit.pk, "distance": hit.score, **hit.fields} for hit in bucket.hits],
            "subGroups": [converted(child) for child in bucket.sub_groups],
        }

    twin = client.search(
        "store", LOOKS, anns_field="look", output_fields=["weight"], search_aggregation=aggregation
    ).agg_buckets
    assert twin[0][0].sub_groups[0].hits
    assert store.reply(
        "entities/search",
        data=LOOKS,
        annsField="look",
        outputFields=["weight"],
        searchAggregation=outer,
    ) == {
        "code": 0,
        "data": [{"buckets": [converted(bucket) for bucket in buckets]} for buckets in twin],
        "aggTopks": [len(buckets) for buckets in twin],
    }


def test_every_scalar_type(rest, name, tmp_path):
    keys = [-(2**63), 2**53 + 1, 2**63 - 1]
    # Each field, what it stores, and what REST gives if that differs.
    cases = [
        (Field(101, "flag", "Bool"), [True, False, None], None),
        (Field(102, "tiny", "Int8"), [-128, 127, None], None),
        (Field(103, "short", "Int16"), [-(2**15), 0, None], None),
        (Field(104, "whole", "Int32"), [2**31 - 1, -1, None], None),
        (Field(105, "single", "Float"), [0.1, math.nan, None], [0.1, "NaN", None]),
        (
            Field(106, "wide", "Double"),
            [1e-300, math.inf, -math.inf],
            [1e-300, "Infinity", "-Infinity"],
        ),
        (Field(107, "word", "VarChar", params={"max_length": 9}), ['"\\\n\0', "漢", None], None),
        (Field(108, "prose", "Text"), ["long", "", None], None),
        (Field(109, "doc", "JSON"), [{"a": [2**63 - 1, None]}, "x", None], None),
        (
            Field(110, "longs", "Array", element="Int64", params={"max_capacity": 3}),
            [keys, [], None],
            None,
        ),
        (
            Field(111, "seen", "Timestamptz"),
            [0, shop.DAY, None],
            [shop.iso(0), shop.iso(shop.DAY), None],
        ),
        (
            Field(112, "place", "Geometry"),
            [struct.pack("<BIdd", 1, 1, 4, 2), None, None],
            ["POINT (4 2)", None, None],
        ),
    ]
    for field, _, _ in cases:
        field.nullable = True
    count = Field(113, "count", "Int64", extra={"default_value": {"long_data": str(2**63 - 1)}})
    fields = [INT_KEY, *(field for field, _, _ in cases)]
    bucket = Bucket(tmp_path, [*fields, count])
    bucket.add_segment({"id": keys} | {field.name: stored for field, stored, _ in cases})
    schema = schema_of(bucket.snapshot(), fields)
    schema["fields"].append(declared(count) | {"defaultValue": 2**63 - 1})
    rest.open(schema, {})
    expected = [
        {"id": key, "count": 2**63 - 1}
        | {f.name: (given or stored)[i] for f, stored, given in cases}
        for i, key in enumerate(keys)
    ]
    assert rest("entities/query") == rest("entities/get", id=[*keys, 2**53]) == expected
    assert rest("entities/get", id=str(keys[2])) == expected[2:]
    assert rest("entities/query", filter="id == {k}", exprParams={"k": keys[1]}) == expected[1:2]
    for beyond in (2**63, -(2**63) - 1):
        rest.refuses(1801, "id[0] must be a 64-bit integer", "entities/get", id=[beyond])
        keys_beyond = {"filter": "id == {k}", "exprParams": {"k": beyond}}
        rest.refuses(1100, "exprParams.k is out of range", "entities/query", **keys_beyond)
    as_text = rest.on(name, **{"Accept-Type-Allow-Int64": "false"})
    texts = {"id": str(keys[0]), "count": str(2**63 - 1), "longs": [str(key) for key in keys]}
    assert as_text("entities/get", id=keys[0]) == [expected[0] | texts]
    described = {field["name"]: field for field in rest("collections/describe")["fields"]}
    assert described["longs"]["elementType"] == "Int64"
    assert described["count"]["defaultValue"] == 2**63 - 1


@pytest.mark.parametrize("kind", ["Float16Vector", "BFloat16Vector", "Int8Vector", "BinaryVector"])
def test_packed_vectors(rest, tmp_path, kind):
    binary = kind == "BinaryVector"
    vectors = [[255, 1], [254, 7], [0, 0]] if binary else [[1, -2], [3, 4], [-7, 9]]
    stored = [dense_bytes(kind, vector) for vector in vectors]
    fields = [INT_KEY, Field(101, "vec", kind, nullable=True, params={"dim": 16 if binary else 2})]
    bucket = Bucket(tmp_path, fields)
    bucket.add_segment({"id": range(4), "vec": [*stored, None]})
    rest.open(schema_of(bucket.snapshot(), fields), {"vec": "HAMMING" if binary else "L2"})
    assert [row["vec"] for row in rest("entities/query")] == [*map(encoded, stored), None]
    for query in (vectors[0], encoded(stored[0])):
        assert scored(rest.hits(data=[query])) == [
            list(enumerate([0, 3, 9] if binary else [0, 40, 185]))
        ]
    rest.refuses(1100, "dimension", "entities/search", data=[encoded(stored[0] * 2)])
    rest.refuses(1801, "data[0] must be base64", "entities/search", data=["?"])
    if binary:
        rest.refuses(1801, "bytes", "entities/search", data=[[256, 0]])


def test_text_keys_are_never_read_as_a_filter(rest, tmp_path):
    keys, fields = ['a"] or id != ["', "b\\", "{keys}", "plain"], [TEXT_KEY, TAG, VECTOR]
    rest.open(
        schema_of(bucket_with(tmp_path, keys, fields=fields).snapshot(), fields), {"vec": "L2"}
    )
    for key in keys:
        assert rest("entities/get", id=key, outputFields=["id"]) == [{"id": key}]
        assert rest.hits(ids=[key], limit=1) == [[{"id": key, "distance": 0}]]
    assert rest("entities/get", id=[]) == []
    rest.refuses(1801, "id must be a string", "entities/get", id=1)


def test_text_queries(rest, tmp_path):
    texts = prose(60)
    schema = schema_of(bucket_of(tmp_path, texts).snapshot(), [INT_KEY, TEXT])
    analysis = {"enable_analyzer": True, "analyzer_params": {"type": "standard"}}
    schema["fields"][1]["elementTypeParams"] = TEXT.params | analysis
    schema["fields"].append({"fieldName": "terms", "dataType": "SparseFloatVector"})
    function = {"name": "bm25", "inputFieldNames": ["text"], "outputFieldNames": ["terms"]}
    rest.open(schema | {"functions": [function | {"type": "BM25"}]}, {"terms": "BM25"})
    (hits,) = rest.hits(data=["w3 Größe"])
    assert {hit["id"]: hit["distance"] for hit in hits} == pytest.approx(
        dict(Bm25(texts).scores("w3 Größe")), rel=1e-5
    )
    (described,) = rest("collections/describe")["functions"]
    assert (function | {"type": 1}).items() <= described.items()


def test_a_reply_of_many_batches(rest, tmp_path):
    rest.open(schema_of(bucket_with(tmp_path, range(9000)).snapshot()), {"vec": "L2"})
    found = rest("entities/query", filter="id >= 0", limit=0, outputFields=["id"])
    assert found == [{"id": key} for key in range(9000)]
    (hits,) = scored(rest.hits(data=[[0, 1, 0, -1]], limit=9000))
    assert hits == [(key, np.float32(key * key)) for key in range(9000)]


def test_what_only_a_mirror_has(tmp_path):
    meta = Field(120, "$meta", "JSON", extra={"is_dynamic": True})
    size = Field(110, "parts[size]", "Array", element="Int64", params={"max_capacity": 4})
    point = Field(
        111,
        "parts[point]",
        "ArrayOfVector",
        element="FloatVector",
        params={"dim": 1, "max_capacity": 4},
    )
    bucket = Bucket(tmp_path, [*FIELDS, meta, size, point])
    bucket.more_schema["enable_dynamic_field"] = True
    bucket.partitions["north"] = PARTITION_ID + 1
    metas = [{"colour": "red", "a b": [0.1, {"x": 2**63 - 1}]}, {"colour": None, "distance": 5}, {}]
    for key, dynamic in enumerate(metas):
        points = pa.array([[np.float32(key).tobytes()]], pa.list_(pa.binary(4)))
        bucket.add_segment(
            rows([key]) | {"$meta": [dynamic], size.name: [[key]], point.name: points},
            partition=PARTITION_ID + key % 2,
        )
    with Server(MTABLE, bucket.snapshot()) as server:
        rest = Rest(server).on("docs")
        assert rest("entities/query") == [
            {
                "id": key,
                "tag": "v1",
                "vec": [key, 1, 0, -1],
                "parts": [{"size": key, "point": [key]}],
            }
            | dynamic
            for key, dynamic in enumerate(metas)
        ]
        colours = [{"id": 0, "colour": "red"}, {"id": 1, "colour": None}, {"id": 2}]
        assert rest("entities/query", outputFields=["colour"]) == colours
        (hits,) = rest.hits(
            data=[[0, 1, 0, -1]],
            outputFields=["colour", "$meta"],
            searchParams={"metric_type": "L2"},
        )
        assert hits == [metas[key] | {"id": key, "distance": key * key} for key in range(3)]

        assert rest("partitions/list") == ["_default", "north"]
        assert rest("partitions/has", partitionName="north") == {"has": True}
        assert rest("partitions/has", partitionName="west") == {"has": False}
        assert rest("partitions/get_stats", partitionName="_default") == {"rowCount": 2}
        rest.refuses(200, "west", "partitions/get_stats", partitionName="west")
        for route, keys in [
            ("query", {"partitionNames": ["north"]}),
            ("get", {"id": [0, 1], "partitionName": "north"}),
            ("search", {"ids": [1], "partitionNames": ["north"]}),
        ]:
            assert [row["id"] for row in rest(f"entities/{route}", **keys)] == [1]
        described = rest("collections/describe")
        assert described["enableDynamicField"]
        assert [field["name"] for field in described["fields"]] == ["id", "tag", "vec"]
        (parts,) = described["structFields"]
        assert [field["name"] for field in parts["fields"]] == ["size", "point"]


LOOK = {"data": LOOKS, "annsField": "look"}
LEG = LOOK | {"limit": 5}


@pytest.mark.parametrize(
    ("route", "keys", "code", "fragment"),
    [
        ("query", {"collectionName": None}, 1802, "collectionName is required"),
        ("query", {"collectionName": ""}, 1802, "collectionName is required"),
        ("query", {"collectionName": "absent"}, 100, "not found"),
        ("query", {"collectionName": "store\0x"}, 1100, "collectionName holds a NUL"),
        ("query", {"filtre": "id > 5"}, 1100, "filtre is not supported; did you mean filter?"),
        ("query", {"filter": 5}, 1801, "filter must be a string"),
        ("query", {"filter": "id >"}, 1100, ""),
        ("query", {"limit": 1.5}, 1801, "limit must be a 64-bit integer"),
        ("query", {"limit": 1, "Limit": 2}, 1100, "limit is given twice"),
        ("query", {"limit": 16385}, 1100, "16384"),
        ("query", {"limit": 2**63 - 1, "offset": 2**63 - 1}, 1100, "16384"),
        ("query", {"limit": 0}, 1100, "empty expression should be used with limit"),
        ("query", {"limit": 0, "offset": 1, "filter": "id > 0"}, 1100, "offset needs a limit"),
        ("query", {"offset": -1}, 1100, "offset must be at least 0"),
        ("query", {"outputFields": ["count(*)"], "offset": 1}, 1100, "pagination"),
        ("query", {"outputFields": "id"}, 1801, "outputFields must be a list"),
        ("query", {"outputFields": ["id", None]}, 1801, "outputFields[1]"),
        ("query", {"exprParams": {"a": [{}]}}, 1801, "exprParams.a[0]"),
        ("query", {"consistencyLevel": "Firm"}, 1100, "consistencyLevel must be one of"),
        ("get", {}, 1802, "id is required"),
        ("get", {"id": [1.5]}, 1801, "id[0]"),
        ("get", {"id": 1, "filter": "id > 5"}, 1100, "filter is not supported"),
        ("search", {"annsField": "look"}, 1802, "data is required"),
        ("search", {"data": LOOKS}, 1100, "anns_field"),
        ("search", LOOK | {"ids": [1]}, 1100, "both data and ids"),
        ("search", LOOK | {"data": LOOKS[0]}, 1801, "data[0] must be a list"),
        ("search", LOOK | {"data": [[1, 2, 3, "4"]]}, 1801, "data[0] must hold only numbers"),
        ("search", LOOK | {"data": [[1, 2]]}, 1100, "dimension"),
        ("search", LOOK | {"data": [[1, 2, 3, 1e300]]}, 1100, "infinity"),
        ("search", LOOK | {"data": ["words"]}, 1100, "look"),
        ("search", {"annsField": "words", "data": [{"-1": 1}]}, 1801, "indices"),
        (
            "search",
            {"annsField": "words", "data": [{"indices": [1], "values": []}]},
            1100,
            "as many",
        ),
        ("search", LOOK | {"limit": 0}, 1100, "limit must be at least 1"),
        ("search", LOOK | {"searchParams": {"radios": 1}}, 1100, "radios"),
        ("search", LOOK | {"searchParams": {"metricType": "IP"}}, 1100, "metric"),
        (
            "search",
            LOOK | {"searchParams": {"ef": 1, "params": {"ef": 2}}},
            1100,
            "two values for ef",
        ),
        (
            "search",
            LOOK | {"offset": 1, "searchParams": {"offset": 2}},
            1100,
            "two values for offset",
        ),
        ("search", LOOK | {"functionChains": [{}]}, 1100, "functionChains is not supported"),
        (
            "search",
            LOOK | {"searchAggregation": {"fields": ["shelf"]}},
            1802,
            "searchAggregation.size",
        ),
        ("hybrid_search", {"search": []}, 1802, "search is required"),
        ("hybrid_search", {"search": [LEG, LOOK]}, 1802, "search[1].limit is required"),
        (
            "hybrid_search",
            {"search": [LEG | {"offset": 1}]},
            1100,
            "search[0]: an offset of its own",
        ),
        ("hybrid_search", {"search": [LEG], "filter": "id > 5"}, 1100, "filter is not supported"),
        ("hybrid_search", {"search": [LEG], "rerank": {"strategy": "best"}}, 1100, "best"),
        ("insert", {"data": [{"id": 1}]}, 1100, "not supported for external collection"),
        ("upsert", {"data": [{"id": 1}]}, 1100, "not supported for external collection"),
        ("delete", {"filter": "id > 0"}, 1100, "not supported for external collection"),
    ],
)
def test_reads_that_are_refused(store, route, keys, code, fragment):
    store.refuses(code, fragment, f"entities/{route}", **keys)


def test_forms_of_a_body(store):
    body = b'{"collectionName": "store", "limit": 2}'
    clean = store.post("entities/query", body)
    assert len(clean["data"]) == 2
    harmless = b', "consistencyLevel": "Strong", "filter": null, "functionChains": []}'
    for same in (b"\xef\xbb\xbf" + body, body.replace(b"limit", b"LIMIT"), body[:-1] + harmless):
        assert store.post("entities/query", same) == clean
    for broken in (
        body[:-1],
        body + b"x",
        b"[]",
        b"null",
        b'{"limit": NaN}',
        b'{"a": "\xff"}',
        b"[" * 999,
    ):
        assert store.post("entities/query", broken)["code"] == 1801, broken
    assert store.post("entities/query", b"[" + b"{}," * 2_100_000 + b"{}]")["code"] == 1102
    assert "store" in store.post("collections/list", b"")["data"]
