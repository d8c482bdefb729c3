"""Requests past docs/limits.md are refused cheaply, by an error that names the cause."""

import resource
from contextlib import contextmanager

import grpc
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pymilvus.grpc_gen import milvus_pb2

from support.common import FIELDS, INT_KEY, TAG, rows
from support.encodings import Field, counted
from support.limits import CPU_SECONDS, GIB, MIB, gzipped, nested
from support.paths import MTABLE, SANITIZED
from support.peers import SERVICE, fetch, rest
from support.processes import cpu_seconds
from support.rest import declared, schema_of
from support.server import Server
from support.snapshots import Bucket
from support.texts import TEXT, term_counts

MATCHED = Field(104, "text", "VarChar", params=TEXT.params | {"enable_match": "true"})
TERMS = Field(105, "terms", "SparseFloatVector", extra={"is_function_output": True})
TIME = Field(106, "time", "Timestamptz")
LATE = Field(108, "late", "FloatVector", nullable=True, params={"dim": 32768})
ROWS = 20_000


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    bucket = Bucket(tmp_path_factory.mktemp("limits"), [*FIELDS, MATCHED, TERMS, TIME, LATE])
    ends = {"input_field_names": ["text"], "output_field_names": ["terms"]}
    bucket.functions = [{"name": "bm25", "type": "BM25", **ends}]
    more = {"text": ["a" * 60 + "!"] * ROWS, "terms": [term_counts("a")] * ROWS}
    bucket.add_segment(rows(range(ROWS)) | more | {"time": np.arange(ROWS)})
    return bucket.snapshot()


@contextmanager
def capped_server(source, threads=2):
    """Gives the address of a server that may be kept busy for only so long."""
    with Server(MTABLE, source, "--threads", threads, "--memory", "256M") as server:
        if not SANITIZED:
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (GIB, GIB))
        before = cpu_seconds(server.process.pid)
        yield server.address
        used = cpu_seconds(server.process.pid) - before
    print(f"CPU {used:.2f} s")
    assert used < CPU_SECONDS


@pytest.fixture
def address(source):
    with capped_server(source) as found:
        yield found


def refusal(address, route, **body):
    named = {"collectionName": "docs"} if route.startswith(("entities", "jobs")) else {}
    return rest(address, route, named | body)["message"]


def numbered(count):
    return {f"k{number}": "" for number in range(count)}


ONE = [[0, 0, 0, 0]]
NEAR = {"data": ONE, "annsField": "vec"}
BOOST = {"name": "b", "type": "Rerank", "params": {"reranker": "boost", "weight": 2}}
COUNT = {"op": "count", "fieldName": "*"}


def buckets(*fields, **options):
    inner = {"subAggregation": buckets(*fields[1:], **options)} if fields[1:] else {}
    return {"fields": [fields[0]], "size": 1} | options | inner


def aggregation(*fields, **options):
    return "entities/search", NEAR | {"searchAggregation": buckets(*fields, **options)}


REQUESTS = {
    "must be in range [1, 16384]": ("entities/search", NEAR | {"limit": 16385}),
    "group_size must be in range": (
        "entities/search",
        NEAR | {"groupingField": "id", "groupSize": 16385},
    ),
    "16384": ("entities/search", NEAR | {"data": ONE * 16385}),
    "at most 16777216 hits": ("entities/search", NEAR | {"data": ONE * 1025, "limit": 16384}),
    "at most 1024 searches": ("entities/hybrid_search", {"search": [NEAR | {"limit": 1}] * 1025}),
    "at most 64 rankers": (
        "entities/search",
        NEAR | {"functionScore": {"functions": [BOOST] * 65}},
    ),
    "at most 8192 output fields": ("entities/query", {"outputFields": ["id"] * 8193}),
    "at most 1024 output fields": ("entities/query", {"outputFields": ["count(*)"] * 1025}),
    "more than 4096 groups": (
        "entities/query",
        {"outputFields": ["count(*)"] * 1024, "groupByFields": ["id"], "limit": 4097},
    ),
    "at most 32 fields": ("entities/query", {"orderByFields": ["id"] * 33}),
    "larger than 1 GiB": (
        "entities/query",
        {"filter": "id >= 0", "limit": 0, "outputFields": ["late"]},
    ),
    "at most 4 levels": aggregation("id", "tag", "text", "time", "id"),
    "at most 64 metrics": aggregation("id", metrics=dict.fromkeys(numbered(65), COUNT)),
    "product of the sizes": aggregation("id", "tag", size=129),
    "top_hits, are at most 16384": aggregation("id", topHits={"size": 16385}),
    "nesting too deep": ("entities/query", {"exprParams": nested(128)}),
    "512": ("databases/create", {"dbName": "d", "properties": numbered(513)}),
    "1 to 255 letters": ("databases/create", {"dbName": "d" * 256}),
    "longer than 1 MiB": (
        "jobs/external_collection/refresh",
        {"externalSource": "/a.json", "externalSpec": " " * MIB + "{}"},
    ),
}


@pytest.mark.parametrize("cause", REQUESTS)
def test_requests(address, cause):
    route, body = REQUESTS[cause]
    assert cause in refusal(address, route, **body)


@pytest.mark.parametrize("route", ["search", "hybrid_search"])
def test_one_query_too_many_of_a_usual_length(address, route):
    vectors = b",".join([str([0.12345678] * 768).encode()] * 16385)
    search = b'"data": [%b]' % vectors
    if route == "hybrid_search":
        search = b'"search": [{"data": [[1, 2]]}, {%b}]' % search
    body = b'{"collectionName": "docs", %b}' % search
    assert "[1, 16384], not 16385" in fetch(address, f"/v2/vectordb/entities/{route}", body)[1]


def test_only_queries_are_counted_as_queries(address):
    many = {"filter": "id in {data}", "exprParams": {"data": list(range(16385))}, "limit": 1}
    most = many | {"data": ONE * 16384, "annsField": "vec", "exprParams": {"data": [7]}}
    for route, body, hits in [
        ("search", NEAR | many, 1),
        ("hybrid_search", {"search": [NEAR | many], "limit": 1}, 1),
        ("search", most, 16384),
    ]:
        found = rest(address, f"entities/{route}", body | {"collectionName": "docs"})
        assert len(found["data"]) == hits


@pytest.mark.parametrize(("aggregates", "threads"), [(1, 2), (4, 2), (64, 16)])
def test_groups_spread_over_threads(tmp_path, aggregates, threads):
    for part in range(16):
        keys = pa.table({"n": np.arange(part, 5_000_000, 16)})
        pq.write_table(keys, tmp_path / f"{part}.parquet", use_dictionary=False)
    grouped = {"outputFields": ["max(n)"] * aggregates, "groupByFields": ["n"], "limit": 0}
    with capped_server(f"docs={tmp_path}", threads) as address:
        assert f"more than {min(2**20, 2**22 // aggregates)} groups" in refusal(
            address, "entities/query", **grouped
        )


FILTERS = {
    "longer than 128 MiB": lambda: " " * 128 * MIB + "true",
    "4000000 values": lambda: f"id in [{'1,' * 4_000_000}]",
    "250000 tests": lambda: "true" + "||true" * 250_000,
    "nests more than 256 deep": lambda: "(" * 10**6,
    "1000 regexes": lambda: "true" + " or tag =~ 'a'" * 1001,
    "16384 bytes": lambda: f"tag like '{'a' * 16385}'",
    "1000": lambda: "tag =~ '(a{50}){50}'",
    "more than 200 deep": lambda: f"tag =~ '{'(' * 201}{')' * 201}'",
    "backtracks too much": lambda: "text =~ '^(a+)+$'",
    "more than 4096 terms": lambda: f"text_match(text, '{'a ' * 16 * MIB}')",
    "10,000 years": lambda: "time + INTERVAL 'P10001Y' > ISO '2025-01-01T00:00:00Z'",
}


@pytest.mark.parametrize("cause", FILTERS)
def test_filters(address, cause):
    assert cause in refusal(address, "entities/query", filter=FILTERS[cause]())


def function(kind, **params):
    ends = {"inputFieldNames": ["text"], "outputFieldNames": ["out"]}
    return {"name": "f", "type": kind, "params": params, **ends}


def with_output(kind, **params):
    return [{"fieldName": "out", "dataType": kind, "elementTypeParams": params}]


TEI = {"provider": "TEI", "endpoint": "http://127.0.0.1:1"}
FLOATS, BITS = with_output("FloatVector", dim=4), with_output("BinaryVector", dim=32)
MANY_FILTERS = {"analyzer_params": {"tokenizer": "standard", "filter": ["lowercase"] * 33}}
SCHEMAS = {
    "1 to 4095 fields": ([declared(TAG)] * 4094, []),
    "at most 64 functions": (with_output("SparseFloatVector"), [function("BM25")] * 65),
    "at most 32 filters": (
        [
            declared(TAG)
            | {
                "elementTypeParams": TAG.params
                | {"enable_analyzer": True, "enable_match": True}
                | MANY_FILTERS
            }
        ],
        [],
    ),
    "max_client_batch_size is at most 2048": (
        FLOATS,
        [function("TextEmbedding", **TEI, max_client_batch_size=2049)],
    ),
    "concurrency 64": (FLOATS, [function("TextEmbedding", **TEI, concurrency=65)]),
    "shingle_size is at most 1024": (BITS, [function("MinHash", shingle_size=1025)]),
}


@pytest.mark.parametrize("cause", SCHEMAS)
def test_schemas(address, source, cause):
    schema, (fields, functions) = schema_of(source, [INT_KEY, MATCHED]), SCHEMAS[cause]
    schema |= {"fields": schema["fields"] + fields, "functions": functions}
    assert cause in refusal(address, "collections/create", collectionName="new", schema=schema)


def call(address, method, request):
    with grpc.insecure_channel(address) as channel:
        reply = channel.unary_unary(SERVICE + method)(request)
    return milvus_pb2.BoolResponse.FromString(reply).status.reason  # Each reply starts with one.


def test_a_long_filter_over_grpc(address):
    request = milvus_pb2.QueryRequest(collection_name="docs", expr=" " * 128 * MIB + "true")
    assert "longer than 134217728 bytes" in call(address, "Query", request.SerializeToString())


def test_a_filter_made_long_by_its_templates(address):
    repeated = {"filter": " or ".join(["tag == {t}"] * 129), "exprParams": {"t": "a" * MIB}}
    assert "longer than 134217728 bytes" in refusal(address, "entities/query", **repeated)


def test_tokens(address):
    text = "a " * 16 * MIB
    request = milvus_pb2.RunAnalyzerRequest(placeholder=[text.encode()]).SerializeToString()
    assert "more than 4194304 tokens" in call(address, "RunAnalyzer", request)


def test_tokens_of_a_search(address):
    near = {"annsField": "terms", "data": ["a " * 16 * MIB]}
    assert "more than 4194304 tokens" in refusal(address, "entities/search", **near)


def test_nested_messages(address):
    array = b""
    for _ in range(200):
        array = counted(5, counted(1, array))
    template = counted(13, counted(1, b"x") + counted(2, counted(5, array)))
    assert "nests more than 64" in call(address, "Query", template)


def test_a_grpc_request_of_empty_messages(address):
    assert "too many values" in call(address, "HybridSearch", counted(5, b"") * 20 * MIB)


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
