"""The same reads against Milvus Lite, which holds the same rows."""

import math
import random

import pytest
from pymilvus import (
    AnnSearchRequest,
    Function,
    FunctionScore,
    FunctionType,
    MilvusClient,
    MilvusException,
    RRFRanker,
    WeightedRanker,
)

from support.common import INT_KEY
from support.encodings import Field
from support.lite import milvus_lite
from support.server import create_index, data_type, refresh, schema_for
from support.shop import DAY, iso
from support.snapshots import Bucket

FIELDS = [
    INT_KEY,
    Field(101, "n", "Int8", nullable=True),
    Field(102, "f", "Float"),
    Field(103, "x", "Double", nullable=True),
    Field(104, "s", "VarChar", nullable=True, params={"max_length": 16}),
    Field(105, "b", "Bool"),
    Field(106, "a", "Array", nullable=True, element="Int64", params={"max_capacity": 4}),
    Field(107, "j", "JSON"),
    Field(108, "t", "Timestamptz", nullable=True),
    Field(109, "g", "Int32"),
    Field(110, "L2", "FloatVector", params={"dim": 4}),
    Field(111, "IP", "FloatVector", params={"dim": 4}),
    Field(112, "COSINE", "FloatVector", params={"dim": 4}),
]
METRICS = ["L2", "IP", "COSINE"]
QUERIES = [[0.3, -1.1, 0.7, 0.2], [1.5, 0.1, -0.4, 0.9]]


def make_row(noise, key):
    def maybe(value):
        return None if noise.random() < 0.2 else value

    return {
        "id": key,
        "n": maybe(noise.randrange(-9, 9)),
        "f": noise.randrange(-40, 40) / 4,
        "x": maybe(noise.random() * 50),
        "s": maybe(noise.choice(["ab", "a%b", "Abc", "", "é漢", "b"])),
        "b": noise.random() < 0.5,
        "a": maybe(noise.sample(range(5), noise.randrange(4))),
        "j": {
            "k": noise.choice([1, 2.0, "1", None, True]),
            "l": [key % 3, "x"],
            "big": 2**53 + key % 2,
        },
        "t": maybe(DAY * noise.randrange(20089, 20150)),
        "g": noise.randrange(12),
        **{metric: [noise.gauss(0, 1) for _ in range(4)] for metric in METRICS},
    }


@pytest.fixture(scope="module")
def both(client, tmp_path_factory):
    noise = random.Random(3)
    rows = [make_row(noise, key) for key in range(200)]
    bucket = Bucket(tmp_path_factory.mktemp("bucket"), FIELDS)
    bucket.add_segment({field.name: [row[field.name] for row in rows] for field in FIELDS})
    client.create_collection("twin", schema=schema_for(bucket.snapshot(), FIELDS))
    refresh(client, "twin")

    schema = MilvusClient.create_schema()
    for field in FIELDS:
        element = {"element_type": data_type(field.element)} if field.element else {}
        schema.add_field(
            field.name,
            data_type(field.type),
            is_primary=field.primary,
            nullable=field.nullable,
            **field.params,
            **element,
        )
    with milvus_lite(tmp_path_factory.mktemp("lite")) as lite:
        lite.create_collection("twin", schema=schema)
        lite.insert("twin", [row | {"t": iso(row["t"])} for row in rows])
        for side in (client, lite):
            for metric in METRICS:
                create_index(side, "twin", metric, "FLAT", metric)
            side.load_collection("twin")
        yield client, lite


def matching(text, **options):
    return lambda client: sorted(row["id"] for row in client.query("twin", text, ["id"], **options))


def query(text, fields, **options):
    return lambda client: [dict(row) for row in client.query("twin", text, fields, **options)]


def listed(found):
    return [[(hit["id"], hit["distance"]) for hit in hits] for hits in found]


def search(metric, **options):
    data = {} if "ids" in options else {"data": QUERIES}
    return lambda client: listed(client.search("twin", anns_field=metric, **data, **options))


def hybrid(rank, metrics=("IP", "COSINE"), **options):
    legs = [AnnSearchRequest(QUERIES, m, {"metric_type": m}, 60, "g != 3") for m in metrics]
    return lambda client: listed(client.hybrid_search("twin", legs, rank, **options))


def ranker(*inputs, **params):
    return Function("ranker", FunctionType.RERANK, list(inputs), params=params)


def decay(curve, field="f"):
    return ranker(field, reranker="decay", function=curve, origin=2, scale=4, offset=1, decay=0.4)


def drain(iterator):
    return [row["id"] for page in iter(lambda: list(iterator.next()), []) for row in page]


BOOSTS = [
    ranker(reranker="boost", filter="b == true", weight=0.5),
    ranker(reranker="boost", filter="g > 6", weight=3),
]
FILTERS = [
    "n > 0",
    "not (n > 0)",
    "n != 1",
    "n > 0 or id == 3",
    "not (n > 0 and id < 50)",
    "n is null",
    "n not in [1]",
    "id in []",
    "id not in []",
    "n in [1, null]",
    "n > 0.5",
    "n < 1000",
    "not n > 0",
    "id == 010 - 0x6",
    "f == 2",
    "n > f",
    "0 < n <= 7",
    "7 > n >= -7",
    "5 < n < 5",
    "2 * n == 14",
    "n / 2 == -3",
    "n % 2 == -1",
    "8 - n == 1",
    "n + id == 2",
    "n / 0 == 1",
    "(id & 1) == 1",
    "x * 2 > 50",
    's like "a%"',
    's like "a\\\\%b"',
    's like "_b%"',
    's like "é_"',
    's > "a"',
    's in ["", "b"]',
    "b == true",
    's =~ "(?i)^ab"',
    's !~ "b$"',
    'j["k"] == 1',
    'j["k"] != 1',
    'not (j["z"] == 1)',
    'j["k"] in [2, "1"]',
    'j["k"] is null',
    'exists j["k"]',
    'j["l"][1] == "x"',
    'json_contains(j["l"], 2)',
    'j["k"] > 1',
    'j["big"] == 9007199254740993',
    "array_contains(a, 2)",
    "not array_contains(a, 2)",
    'array_contains(a, "2")',
    "array_contains_all(a, [2, 3])",
    "array_contains_any(a, [])",
    "array_length(a) == 0",
    "a[0] == 2",
    "a == [1, 2]",
    "t == ISO '2025-01-05T08:00:00+08:00'",
    "t + INTERVAL 'P1M' <= ISO '2025-02-10T00:00:00Z'",
]
READS = {
    **{text: matching(text) for text in FILTERS},
    "templates": matching("id in {ids} and f > {f}", filter_params={"ids": [1, 2, 3, 4], "f": 0.5}),
    "values": query("id < 30", ["*"]),
    "time zone": query("id < 9", ["t"], timezone="Asia/Shanghai"),
    "page": query("g > 2", ["g"], limit=7, offset=5),
    "no filter or limit": query("", ["id"]),
    "count": query("g > 2", ["count(*)"]),
    "aggregates": query("g > 2", ["count(n)", "sum(n)", "avg(x)", "min(f)", "max(s)"]),
    "grouped aggregates": query("", ["g", "count(*)", "sum(f)"], group_by_fields=["g"]),
    "query order": query("", ["x", "g"], limit=50, order_by=["g:desc", "x:asc", "id"]),
    "get": lambda client: sorted(row["id"] for row in client.get("twin", [5, 999, 7])),
    "query iterator": lambda client: drain(client.query_iterator("twin", 17, filter="g > 2")),
    "search iterator": lambda client: drain(
        client.search_iterator(
            "twin", QUERIES[:1], 17, anns_field="L2", search_params={"metric_type": "L2"}
        )
    ),
    **{f"search {metric}": search(metric, filter="n > 0", offset=3) for metric in METRICS},
    "range L2": search("L2", limit=99, search_params={"radius": 2, "range_filter": 1}),
    "range IP": search("IP", limit=99, search_params={"radius": 1, "range_filter": 2}),
    "range COSINE": search("COSINE", limit=99, search_params={"radius": 0.5, "range_filter": 0.9}),
    "rounding": search("IP", round_decimal=2),
    "by ID": search("L2", ids=[7, 3]),
    "groups": search("IP", group_by_field="g", limit=4),
    "full groups": search("IP", group_by_field="g", limit=4, group_size=3, strict_group_size=True),
    "null group": search("IP", group_by_field="s", limit=7),
    "search order": search(
        "IP", order_by_fields=[{"field": "f", "order": "desc"}, {"field": "id"}]
    ),
    **{f"boost {metric}": search(metric, ranker=FunctionScore(BOOSTS)) for metric in METRICS},
    "boost of all rows": search("IP", limit=200, ranker=FunctionScore(BOOSTS)),
    "boost sums": search(
        "IP", limit=200, ranker=FunctionScore(BOOSTS, {"boost_mode": "Sum", "function_mode": "Sum"})
    ),
    "decay of all rows": search("IP", limit=200, ranker=decay("exp")),
    "search decay": search("IP", ranker=decay("exp")),
    "rrf": hybrid(RRFRanker(20), offset=2),
    "weighted": hybrid(WeightedRanker(0.7, 0.2)),
    "weighted L2": hybrid(WeightedRanker(0.7, 0.2), ["L2", "IP"]),
    "weighted as is": hybrid(WeightedRanker(0.7, 0.2, norm_score=False)),
    "weighted L2 as is": hybrid(WeightedRanker(0.7, 0.2, norm_score=False), ["L2", "IP"]),
    **{f"decay {curve}": hybrid(decay(curve)) for curve in ("gauss", "exp", "linear")},
    "decay L2": hybrid(decay("exp"), ["L2", "IP"]),
    "decay of nulls": hybrid(decay("exp", "n")),
    "hybrid boost": hybrid(BOOSTS[1]),
    "hybrid groups": hybrid(WeightedRanker(0.7, 0.2), group_by_field="g", limit=4),
}


def outcome(read, client):
    try:
        return read(client)
    except MilvusException as error:
        return error


def agree(a, b):
    if isinstance(a, Exception) or isinstance(b, Exception):
        return isinstance(a, Exception) and isinstance(b, Exception)
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(agree(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return b is not None and len(a) == len(b) and all(map(agree, a, b))
    return math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-6) if type(a) is type(b) is float else a == b


# Where Milvus Lite departs from Milvus, mtable follows Milvus; see docs/compatibility.md.
LITE_REFUSES = {
    "id == 010 - 0x6",
    "0 < n <= 7",
    "7 > n >= -7",
    "n % 2 == -1",
    "(id & 1) == 1",
    "a == [1, 2]",
    's =~ "(?i)^ab"',
    's !~ "b$"',
    'j["k"] in [2, "1"]',
    FILTERS[-1],
    "templates",
    "by ID",
}
MTABLE_REFUSES = {
    "n > 0.5",
    "not n > 0",
    "8 - n == 1",
    "n + id == 2",
    "n / 0 == 1",
    'array_contains(a, "2")',
    "no filter or limit",
}
WHY_LITE_DIFFERS = {
    "it matches nulls": ["n not in [1]", "not array_contains(a, 2)", "array_length(a) == 0"],
    "it converts between types": ['j["k"] == 1', 'j["k"] != 1', "n / 2 == -3"],
    "it ignores the option": ["time zone", "aggregates", "grouped aggregates"],
    "it ignores the order": ["query order", "search order"],
    "it ranks more hits than the limit": [
        "boost IP",
        "boost COSINE",
        "search decay",
        "hybrid boost",
    ],
    "it divides distances": ["boost L2"],
    "it groups a fixed number of plain hits": ["full groups", "hybrid groups"],
}
ANSWERS_DIFFER = set().union(*WHY_LITE_DIFFERS.values())


@pytest.mark.parametrize("name", READS, ids=lambda name: name)
def test_a_read(both, name):
    ours, theirs = (outcome(READS[name], side) for side in both)
    refusals = [isinstance(answer, Exception) for answer in (ours, theirs)]
    if name in LITE_REFUSES | MTABLE_REFUSES | ANSWERS_DIFFER:
        assert refusals == [name in MTABLE_REFUSES, name in LITE_REFUSES]
        assert not agree(ours, theirs)
    else:
        assert agree(ours, theirs), (ours, theirs)
        assert any(refusals) == (name in ("n in [1, null]", "5 < n < 5"))
