"""BM25 and the sparse index, against Python models and Milvus Lite."""

import math
import random
from dataclasses import replace

import pytest
from pymilvus import AnnSearchRequest, DataType, WeightedRanker

from support.common import INT_KEY, error_of, records, refused
from support.encodings import Field
from support.lite import milvus_lite
from support.server import create_index, index_and_load, open_collection, refresh, schema_for
from support.snapshots import Bucket, at
from support.texts import (
    BM25,
    TEXT,
    Bm25,
    assert_best,
    bucket_of,
    open_texts,
    prose,
    schema_with,
    term_counts,
)

TEXTS = [*prose(7000), None, "", "?!", "w0 " * 3000]
QUERIES = [*prose(30, seed=1), "W399", "größe 漢字", "absent", "", "w0 w0 w1"]
MODEL = Bm25(TEXTS)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    bucket = bucket_of(tmp_path_factory.mktemp("texts"), TEXTS, segments=2)
    bucket.add_l0([(key, at(1)) for key in range(0, 7000, 7)], "multi")
    return bucket.snapshot()


def live_scores(query, model=MODEL, kept=lambda _: True):
    return {
        key: score
        for key, score in model.scores(query).items()
        if (key % 7 or key >= 7000) and kept(key)
    }


def pairs(found):
    return [[(hit["id"], hit["distance"]) for hit in hits] for hits in found]


def test_the_index_a_scan_and_the_command_agree_with_the_model(client, name, serve, source):
    streaming = serve("--allow", source.parents[4], "--memory", 250_000).client()
    for one in (client, streaming):
        open_texts(one, name, schema_with(source), "SPARSE_INVERTED_INDEX", "BM25")
    for limit, expression, kept in [
        (10, "", lambda _: True),
        (1, "", lambda _: True),
        (300, "id % 3 == 1", lambda key: key % 3 == 1),
        (10, "id > 6980", lambda key: key > 6980),
    ]:
        found = client.search(name, QUERIES, expression, limit)
        for query, hits in zip(QUERIES, found, strict=True):
            assert_best(hits, live_scores(query, kept=kept), limit)
        assert pairs(streaming.search(name, QUERIES, expression, limit)) == pairs(found)
    assert_best(records("search", source, "--text", QUERIES[0]), live_scores(QUERIES[0]), 10)


def test_parameters_ranges_iterators_and_groups(client, name, source):
    open_texts(client, name, schema_with(source), "SPARSE_WAND", "BM25", bm25_k1=2.5, bm25_b=0.1)
    scores = live_scores("w9 w77", Bm25(TEXTS, 2.5, 0.1))
    assert_best(client.search(name, ["w9 w77"], limit=20)[0], scores, 20)
    within = {key: score for key, score in scores.items() if 2 < score <= 4}
    (hits,) = client.search(
        name, ["w9 w77"], limit=9999, search_params={"params": {"radius": 2, "range_filter": 4}}
    )
    assert within
    assert_best(hits, within, 9999)
    iterator, pages = client.search_iterator(name, ["w9 w77"], batch_size=211), []
    while page := iterator.next():
        pages += page
    assert_best(pages, scores, 9999)
    (groups,) = client.search(name, ["w9 w77"], limit=5, group_by_field="text")
    assert len({TEXTS[hit["id"]] for hit in groups}) == 5
    assert math.isclose(groups[0]["distance"], max(scores.values()), rel_tol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_inner_products_of_any_sign_and_size(client, name, tmp_path, seed):
    noise = random.Random(seed)

    def vector(most):
        indexes = {
            int(300 * noise.random() ** 3) * 14_000_000 for _ in range(noise.randint(1, most))
        }
        return {
            index: noise.randint(-8 * seed, 40) / 2 ** noise.randint(0, 4 * seed) or 1.0
            for index in indexes
        }

    rows, queries = [vector(20) for _ in range(9000)], [vector(12) for _ in range(25)]
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "vec", "SparseFloatVector")])
    for first in (0, 4500):
        bucket.add_segment({"id": range(first, first + 4500), "vec": rows[first : first + 4500]})
    open_collection(client, name, bucket.snapshot(), bucket.fields)
    for query, hits in zip(queries, client.search(name, queries, limit=15), strict=True):
        scores = {
            key: sum(value * row.get(index, 0) for index, value in query.items())
            for key, row in enumerate(rows)
            if row.keys() & query.keys()
        }
        assert_best(hits, scores, 15)


def test_milvus_lite_gives_the_same_scores(client, name, tmp_path):
    texts = prose(500, seed=5)
    open_texts(client, name, schema_with(bucket_of(tmp_path, texts).snapshot()), bm25_k1=1.5)
    with milvus_lite(tmp_path) as lite:
        schema = lite.create_schema().add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("text", DataType.VARCHAR, max_length=999, enable_analyzer=True)
        schema.add_field("terms", DataType.SPARSE_FLOAT_VECTOR).add_function(BM25)
        lite.create_collection("c", schema=schema)
        lite.insert("c", [{"id": key, "text": text} for key, text in enumerate(texts)])
        lite.flush("c")
        create_index(lite, "c", "terms", "SPARSE_INVERTED_INDEX", "BM25")
        lite.load_collection("c")
        for query in ("w3", "w10 w50 w200", "größe w0"):
            (theirs,) = lite.search("c", [query], limit=500, anns_field="terms")
            scores = {hit["id"]: abs(hit["distance"]) for hit in theirs}
            assert_best(client.search(name, [query], limit=20)[0], scores, 20, tolerance=1e-5)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A source that has a BM25 function of its own, and dense vectors."""
    output = Field(105, "terms", "SparseFloatVector", extra={"is_function_output": True})
    vector = Field(106, "vec", "FloatVector", params={"dim": 2})
    bucket = Bucket(tmp_path_factory.mktemp("stored"), [INT_KEY, TEXT, output, vector])
    bucket.functions = [
        {
            "name": "theirs",
            "id": "100",
            "type": "BM25",
            "input_field_names": ["text"],
            "output_field_names": ["terms"],
        }
    ]
    texts = TEXTS[:600]
    bucket.add_segment(
        {
            "id": range(600),
            "text": texts,
            "terms": list(map(term_counts, texts)),
            "vec": [[key / 600, 1] for key in range(600)],
        }
    )
    return bucket, bucket.snapshot(), Bm25(texts)


def test_a_sources_own_terms_are_searched_with_text(client, name, serve, stored):
    bucket, source, model = stored
    scores = model.scores(QUERIES[1])
    mirror = serve(source).client()
    assert_best(mirror.search("docs", [QUERIES[1]])[0], scores, 10)
    assert [f["name"] for f in mirror.describe_collection("docs")["functions"]] == ["theirs"]
    for field in ([], ["--field", "text"], ["--field", "terms"]):
        assert_best(records("search", source, "--text", QUERIES[1], *field), scores, 10)
    assert "no function's output" in error_of("search", source, "--text", "a", "--field", "vec")

    client.create_collection(
        name, schema=schema_for(source, [INT_KEY, bucket.fields[2]], prefix="my_")
    )
    refresh(client, name)
    index_and_load(client, name, my_terms="BM25")
    (hits,) = client.search(name, [QUERIES[1]])
    assert_best([{"id": hit["my_id"], "distance": hit["distance"]} for hit in hits], scores, 10)


def test_an_output_is_computed_and_never_read_from_the_source(client, name, stored):
    _, source, _ = stored
    open_texts(
        client,
        name,
        schema_with(source, analyzer_params={"type": "standard", "stop_words": ["w0"]}),
    )
    rows = client.query(name, "id < 50", output_fields=["terms"])
    assert [row["terms"] for row in rows] == [
        term_counts(text.replace("w0", "")) for text in TEXTS[:50]
    ]
    assert "terms" not in client.query(name, "id == 1", output_fields=["*"])[0]


def test_hybrid_search(client, name, stored):
    _, source, model = stored
    schema = schema_with(source).add_field(
        "vec", DataType.FLOAT_VECTOR, dim=2, external_field="vec"
    )
    client.create_collection(name, schema=schema)
    refresh(client, name)
    create_index(client, name, "vec", "FLAT", "IP")
    create_index(client, name, "terms")
    client.load_collection(name)
    legs = [
        AnnSearchRequest([[1, 0]], "vec", {}, 600),
        AnnSearchRequest(["w30 w31"], "terms", {}, 600),
    ]
    (hits,) = client.hybrid_search(name, legs, WeightedRanker(0.6, 0.4), limit=10)
    words = model.scores("w30 w31")
    fused = {
        key: 0.6 * (0.5 + math.atan(key / 600) / math.pi)
        + 0.4 * 2 * math.atan(words[key]) / math.pi
        for key in range(600)
    }
    assert_best(hits, fused, 10, tolerance=1e-5)


def test_the_command_chooses_a_text_field_or_asks(tmp_path):
    other = replace(TEXT, id=105, name="title")
    bucket = Bucket(tmp_path, [INT_KEY, TEXT, other])
    bucket.add_segment({"id": [1, 2], "text": ["red fox", "dog"], "title": ["a", "fox"]})
    source = bucket.snapshot()
    assert "name one with --field" in error_of("search", source, "--text", "fox")
    (hit,) = records("search", source, "--text", "FOX", "--field", "title")
    assert (hit["id"], hit["entity"]) == (2, {"text": "dog", "title": "fox"})
    assert "not exist" in error_of("search", source, "--text", "fox", "--field", "nothing")
    assert "give one of" in error_of("search", source, "--text", "fox", "--like", "1")
    assert "not valid UTF-8" in error_of("search", source, "--text", "\udcff", "--field", "text")


def test_bad_indexes_and_queries_are_refused(client, name, source):
    client.create_collection(name, schema=schema_with(source))
    with refused(1100, "bm25_b in range"):
        create_index(client, name, "terms", bm25_b=2)
    with refused(1100, "use IP or BM25"):
        create_index(client, name, "terms", metric="L2")
    refresh(client, name)
    index_and_load(client, name, terms="IP")
    with refused(1100, "under the metric BM25, not IP"):
        client.search(name, ["w1"])
