"""LangChain's and LlamaIndex's stores, on mirrors of collections laid out as they lay them out."""

import json
from collections import Counter

import numpy as np
import pytest

from clients import drivers
from clients.drivers import ClientError
from support.encodings import Field
from support.paths import MTABLE
from support.server import Server
from support.snapshots import Bucket, at, pairs
from support.texts import Bm25, term_counts

ROWS = range(40)
LIVE = [n for n in ROWS if n % 7]
TOPICS = ["tides", "bees", "glass"]
# The texts on a topic differ in length, so that no two have the same BM25 score.
TEXTS = [f"größe {TOPICS[n % 3]}" + " and" * n for n in ROWS]
KEYS = [f"doc-{n:02}" for n in ROWS]
METADATA = [{"year": 2000 + n, "topic": TOPICS[n % 3]} for n in ROWS]
VECTORS = np.random.default_rng(5).normal(size=(len(ROWS), 8)).astype("f4")
QUESTION = "bees"
TARGET = VECTORS[14] + 0.125  # Its nearest row is deleted.
EMBEDDINGS = {QUESTION: TARGET.tolist()}
L2 = ((VECTORS - TARGET) ** 2).sum(axis=1).tolist()
IP = (VECTORS @ TARGET).tolist()
BM25 = Bm25(TEXTS).scores(QUESTION)
META = Field(110, "$meta", "JSON", extra={"is_dynamic": True})


def best(scores, k, among=LIVE, largest=False):
    return sorted(among, key=lambda n: scores[n], reverse=largest)[:k]


def best_texts(k):
    return best(BM25, k, [n for n in LIVE if n in BM25], largest=True)


def fused(k, *rankings):
    scores = Counter()
    for ranking in rankings:
        scores.update({n: 1 / (60 + rank) for rank, n in enumerate(ranking, 1)})
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0]))[:k])


def text_field(number, name, primary=False, **params):
    return Field(number, name, "VarChar", primary, params={"max_length": 65535, **params})


def snapshot_of(folder, name, columns, metric):
    """Takes (field, values) pairs. A sparse field is the BM25 output of `text`."""
    bucket, indexes = Bucket(folder / name, [field for field, _ in columns], name), []
    bucket.more_schema["enable_dynamic_field"] = META in bucket.fields
    for field in [field for field in bucket.fields if "Vector" in field.type]:
        params = {"index_type": "AUTOINDEX", "metric_type": metric}
        if field.type == "SparseFloatVector":
            params["metric_type"] = "BM25"
            ends = {"input_field_names": ["text"], "output_field_names": [field.name]}
            bucket.functions = [{"name": "bm25", "id": "100", "type": "BM25", **ends}]
        indexes.append(
            {"fieldID": str(field.id), "index_name": field.name, "index_params": pairs(params)}
        )
    for part in (slice(25), slice(25, None)):
        bucket.add_segment({field.name: values[part] for field, values in columns})
    bucket.add_l0([(KEYS[n], at(1)) for n in ROWS if n not in LIVE])
    return bucket.snapshot(indexes=indexes)


def node_keys(n):
    """LlamaIndex keeps each node, without its text, among the dynamic keys."""
    node = {"id_": KEYS[n], "metadata": METADATA[n], "text": "", "class_name": "TextNode"}
    return METADATA[n] | {"_node_content": json.dumps(node), "_node_type": "TextNode"}


@pytest.fixture(scope="module")
def mirrors(tmp_path_factory):
    def dense(name):
        return Field(102, name, "FloatVector", params={"dim": 8}), VECTORS

    def sparse(name):
        field = Field(103, name, "SparseFloatVector", extra={"is_function_output": True})
        return field, list(map(term_counts, TEXTS))

    text = text_field(100, "text", enable_analyzer="true"), TEXTS
    langchain = [text, (text_field(101, "pk", primary=True), KEYS), dense("vector")]
    own_fields = [
        (Field(104, "year", "Int64"), [one["year"] for one in METADATA]),
        (text_field(105, "topic"), [one["topic"] for one in METADATA]),
    ]
    llama = [
        (text_field(101, "id", primary=True), KEYS),
        (text_field(104, "doc_id"), KEYS),
        text,
        dense("embedding"),
        sparse("sparse_embedding"),
        (META, list(map(node_keys, ROWS))),
    ]
    folder = tmp_path_factory.mktemp("frameworks")
    sources = [
        snapshot_of(folder, "fields", [*langchain, *own_fields], "L2"),
        snapshot_of(folder, "dynamic", [*langchain, (META, METADATA)], "L2"),
        snapshot_of(folder, "hybrid", [*langchain, sparse("sparse"), *own_fields], "L2"),
        snapshot_of(folder, "llama", llama, "IP"),
    ]
    with Server(MTABLE, *sources) as running:
        yield {"address": running.address, "embeddings": EMBEDDINGS}


@pytest.fixture(scope="module")
def langchain():
    with drivers.langchain() as driver:
        yield driver


@pytest.fixture(scope="module")
def llama(mirrors):
    with drivers.llama_index() as driver:
        driver("open", collection="llama", **mirrors)
        yield driver


def with_scores(expected, rows, scores):
    if scores is None:
        return expected
    close = [pytest.approx(scores[n], rel=1e-5, abs=1e-5) for n in rows]
    return [one | {"score": score} for one, score in zip(expected, close, strict=True)]


def documents(rows, scores=None):
    expected = [{"text": TEXTS[n], "metadata": METADATA[n] | {"pk": KEYS[n]}} for n in rows]
    return with_scores(expected, rows, scores)


def nodes(rows, scores=None):
    expected = [{"id": KEYS[n], "text": TEXTS[n], "metadata": METADATA[n]} for n in rows]
    return with_scores(expected, rows, scores)


@pytest.mark.parametrize("layout", ["fields", "dynamic"])
def test_langchain_retrieves(langchain, mirrors, layout):
    langchain("open", collection=layout, dynamic=layout == "dynamic", **mirrors)
    nearest = best(L2, 5)
    assert langchain("search", text=QUESTION, k=5) == documents(nearest, L2)
    assert langchain("retrieve", text=QUESTION, search_type="similarity", k=5) == documents(nearest)
    assert langchain("retrieve_async", text=QUESTION, k=5) == documents(nearest)

    expr = "year >= 2010 and topic == 'glass'"
    kept = [n for n in LIVE if n >= 10 and n % 3 == 2]
    assert langchain("search", text=QUESTION, k=3, expr=expr) == documents(best(L2, 3, kept), L2)
    assert langchain("keys", expr=expr) == [KEYS[n] for n in kept]

    # With no weight on variety, MMR orders the fetched vectors by their cosine.
    cosines = IP / np.linalg.norm(VECTORS, axis=1)
    found = langchain("retrieve", text=QUESTION, search_type="mmr", k=4, fetch_k=9, lambda_mult=1)
    assert found == documents(best(cosines, 4, best(L2, 9), largest=True))


def test_langchain_fuses_vectors_and_bm25(langchain, mirrors):
    langchain("open", collection="hybrid", dynamic=False, hybrid=True, **mirrors)
    scores = fused(6, best(L2, 6), best_texts(6))
    found = langchain("search", text=QUESTION, k=6, fetch_k=6, ranker_type="rrf")
    assert found == documents(scores, scores)


def test_langchain_cannot_add(langchain, mirrors):
    langchain("open", collection="dynamic", dynamic=True, **mirrors)
    with pytest.raises(ClientError, match="not supported for external collection"):
        langchain("add", text=QUESTION)


def test_llama_index_retrieves(llama):
    expected = nodes(best(IP, 5, largest=True), IP)
    assert llama("retrieve", text=QUESTION, k=5) == expected
    assert llama("retrieve_async", text=QUESTION, k=5) == expected

    filters = [("year", ">=", 2010), ("topic", "in", ["glass", "tides"])]
    kept = best(IP, 3, [n for n in LIVE if n >= 10 and n % 3 != 1], largest=True)
    assert llama("retrieve", text=QUESTION, k=3, filters=filters) == nodes(kept, IP)
    assert llama("get", ids=KEYS[6:9]) == nodes([6, 8])


def test_llama_index_searches_text_alone_and_fused(llama):
    assert llama("retrieve", text=QUESTION, k=4, mode="sparse") == nodes(best_texts(4), BM25)
    scores = fused(6, best(IP, 6, largest=True), best_texts(6))
    assert llama("retrieve", text=QUESTION, k=6, mode="hybrid") == nodes(scores, scores)


def test_llama_index_cannot_delete(llama):
    with pytest.raises(ClientError, match="not supported for external collection"):
        llama("delete", ids=KEYS[1:2])
