"""TextEmbedding against a service on loopback: what is sent, checked and paid for."""

import email.utils
import importlib
import os
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from pymilvus import Function, FunctionType

from support.common import INT_KEY, changes, count, error_of, own_files, records, refused
from support.embedder import Embedder
from support.encodings import Field
from support.processes import wait_until
from support.server import refresh, try_refresh
from support.snapshots import Bucket, at
from support.texts import TEXT, bucket_of, open_texts, schema_with

DIM, KEY = 24, "sk-Zq7Secret9Xw2Lp"
TEXTS = [f'text {i} "é\0漢\n' for i in range(700)]


def embed(texts):
    return [
        np.random.default_rng(zlib.crc32(text.encode())).normal(size=DIM).astype(np.float32)
        for text in texts
    ]


@pytest.fixture
def service():
    with Embedder(embed) as running:
        yield running


@pytest.fixture
def start(serve, service, tmp_path):
    env = {"MTABLE_CACHE_DIR": str(tmp_path / "cache"), "MTABLE_EMBEDDING_KEY": "the-servers-key"}
    return lambda *more: serve("--allow", service.url, *more, env=env)


def schema(source, service, provider="openai", **params):
    params = (
        {"provider": provider, "endpoint": service.url}
        | ({"model_name": "m"} if provider == "openai" else {})
        | params
    )
    function = Function("embed", FunctionType.TEXTEMBEDDING, "text", "vec", params=params)
    return schema_with(source, function, "FLOAT_VECTOR", DIM)


def nearest(client, text):
    hit = client.search("c", [text], limit=1)[0][0]
    return hit["id"], round(hit["distance"], 5)


@pytest.mark.parametrize("provider", ["openai", "TEI"])
def test_rows_and_queries_are_embedded(start, service, tmp_path, provider):
    client, texts = start().client(), [*TEXTS, None, ""]
    open_texts(
        client,
        "c",
        schema(bucket_of(tmp_path, texts).snapshot(), service, provider, credential=KEY),
    )
    assert sorted(service.answered) == sorted(TEXTS)
    path, key, size = (
        ("/v1/embeddings", "input", 128) if provider == "openai" else ("/embed", "inputs", 32)
    )
    assert {request[:2] for request in service.requests} == {(path, f"Bearer {KEY}")}
    assert max(len(asked[key]) for _, _, asked in service.requests) == size

    found = [row["vec"] for row in client.query("c", "id >= 0", output_fields=["vec"])]
    assert found[700:] == [None, None]
    np.testing.assert_array_equal(found[:700], embed(TEXTS))
    assert [hits[0]["id"] for hits in client.search("c", TEXTS[:300], limit=1)] == list(range(300))
    assert len(client.search("c", embed(["other"]), limit=999)[0]) == 700
    with refused(1100, "text 0 is empty"):
        client.search("c", [""])


def test_options_and_prompts_are_sent(start, service, tmp_path):
    client, source = start().client(), bucket_of(tmp_path, ["a"]).snapshot()
    prompts = {"ingestion_prompt": "passage: ", "search_prompt": "query: "}
    open_texts(
        client,
        "c",
        schema(source, service, "tei", truncate=True, truncation_direction="Left", **prompts),
    )
    nearest(client, "b")
    open_texts(
        client, "d", schema(source, service, endpoint=f"{service.url}/api/v2/", dim=DIM, user="me")
    )
    options = {"truncate": True, "truncation_direction": "Left"}
    assert service.requests == [
        ("/embed", None, options | {"inputs": ["passage: a"]}),
        ("/embed", None, options | {"inputs": ["query: b"]}),
        (
            "/api/v2/embeddings",
            None,
            {
                "model": "m",
                "user": "me",
                "encoding_format": "float",
                "dimensions": DIM,
                "input": ["a"],
            },
        ),
    ]


def test_requests_run_side_by_side_up_to_the_limit(start, service, tmp_path):
    together, under_way, most = threading.Barrier(3, timeout=30), [], []

    def hold(_):
        under_way.append(1)
        most.append(len(under_way))
        if len(most) <= 3:
            together.wait()
        time.sleep(0.01)
        under_way.pop()

    service.fault = hold
    open_texts(
        start().client(),
        "c",
        schema(bucket_of(tmp_path, TEXTS, 2).snapshot(), service, "TEI", concurrency=3),
    )
    assert max(most) == 3


def test_no_text_is_paid_for_twice(start, service, tmp_path):
    bucket, server = bucket_of(tmp_path, TEXTS[:400], 2), start("--cache-size", 0)
    client = server.client()
    open_texts(client, "c", schema(bucket.snapshot(), service))
    bucket.add_l0([(1, at(1))])
    assert changes(client, refresh(client, "c", bucket.snapshot())) == (0, 2, 0, 0)
    server.stop()
    client = start("--cache-size", 0).client()
    bucket.add_segment({"id": range(400, 700), "text": TEXTS[400:]})
    assert changes(client, refresh(client, "c", bucket.snapshot())) == (2, 0, 1, 0)
    assert sorted(service.answered) == sorted(TEXTS)
    assert [nearest(client, TEXTS[key]) for key in (0, 399, 699)] == [(0, 1), (399, 1), (699, 1)]
    assert nearest(client, TEXTS[1])[0] != 1


def test_a_job_that_failed_is_taken_up_where_it_stopped(start, service, tmp_path):
    client = start().client()
    client.create_collection(
        "c", schema=schema(bucket_of(tmp_path, TEXTS).snapshot(), service, "TEI")
    )
    service.fault = lambda _: (
        (400, {}, {"error": "out of credit"}) if len(service.answered) > 300 else None
    )
    assert "out of credit" in try_refresh(client, "c").reason
    service.fault = lambda _: None
    refresh(client, "c")
    assert sorted(service.answered) == sorted(TEXTS)


def altered(change):
    def fault(answer):
        change(answer["data"])
        return 200, {}, answer

    return fault


FAULTS = {
    "HTTP 401: Incorrect API key: ": lambda _: (
        401,
        {},
        {"error": {"message": f"Incorrect API key: {KEY}, or {KEY[:9]}..."}},
    ),
    "HTTP 413: too long": lambda _: (413, {}, b"too long\n"),
    "HTTP 307": lambda _: (307, {"Location": "/elsewhere"}, b""),
    "Retry-After: 86400": lambda _: (429, {"Retry-After": "86400"}, {"error": "tomorrow"}),
    "not valid JSON": lambda _: (200, {}, b"<html>"),
    "no list of embeddings": lambda _: (200, {}, {}),
    "2 embeddings for 3 texts": altered(lambda data: data.pop()),
    "order is unknown": altered(lambda data: data[0].update(index=0)),
    "23 dimensions, but the field has 24": altered(lambda data: data[1]["embedding"].pop()),
    "finite number": altered(lambda data: data[1].update(embedding=[1e60] * DIM)),
    "no list of numbers": altered(lambda data: data[1].update(embedding="AAAA")),
}


def test_a_bad_reply_fails_the_job_and_the_last_version_serves_on(
    start, service, tmp_path, data_dir
):
    bucket, server = bucket_of(tmp_path, TEXTS[:10]), start()
    client = server.client()
    open_texts(client, "c", schema(bucket.snapshot(), service, api_key=KEY))
    before, said = own_files(data_dir), []
    bucket.add_segment({"id": [10, 11, 12], "text": TEXTS[10:13]})
    later = bucket.snapshot()
    for reason, service.fault in FAULTS.items():
        service.requests.clear()
        said.append(job := try_refresh(client, "c", later))
        assert job.state == "RefreshFailed"
        assert "function embed" in job.reason and reason in job.reason
        assert (len(service.requests), count(client, "c"), own_files(data_dir)) == (1, 10, before)
    service.fault = FAULTS["HTTP 401: Incorrect API key: "]
    with pytest.raises(Exception, match="Incorrect API key") as caught:
        nearest(client, "a")
    said += [caught.value, client.describe_collection("c"), server.log()]
    server.stop()
    kept = [
        path
        for folder in (data_dir, tmp_path / "cache")
        for path in folder.rglob("*")
        if path.is_file()
    ]
    assert KEY[3:9] not in str(said)
    assert [path.name for path in kept if KEY.encode() in path.read_bytes()] == ["catalog.db"]


@pytest.mark.parametrize("as_date", [False, True])
def test_retries_wait_as_long_as_they_are_told(start, service, tmp_path, as_date):
    times = []

    def fault(_):
        times.append(time.time())
        wait = email.utils.formatdate(int(times[0]) + 2, usegmt=True) if as_date else "1"
        replies = [
            (429, {"Retry-After": wait}, {}),
            (503, {}, b""),
            (200, {"Content-Length": "999"}, b"["),
            None,
        ]
        return replies[len(times) - 1]

    service.fault = fault
    open_texts(start().client(), "c", schema(bucket_of(tmp_path, ["a"]).snapshot(), service))
    assert len(times) == 4 and times[1] >= (int(times[0]) + 2 if as_date else times[0] + 1)


def test_retries_end(start, service, tmp_path):
    client = start().client()
    open_texts(client, "c", schema(bucket_of(tmp_path, ["a"]).snapshot(), service))
    service.fault = lambda _: (500, {}, {"message": "the model fell over"})
    with refused(1001, "HTTP 500 (try 3): the model fell over"):
        nearest(client, "a")
    assert len(service.requests) == 1 + 3


def test_a_drop_ends_a_wait(start, service, tmp_path, data_dir):
    client = start().client()
    client.create_collection("c", schema=schema(bucket_of(tmp_path, ["a"]).snapshot(), service))
    service.fault = lambda _: (429, {"Retry-After": "100"}, {})
    client.refresh_external_collection("c")
    wait_until(lambda: service.requests)
    client.drop_collection("c", timeout=50)
    assert len(service.requests) == 1 and not own_files(data_dir)


def test_endpoints_obey_allow(start, serve, service, tmp_path):
    source, server = bucket_of(tmp_path, ["a"]).snapshot(), start()
    open_texts(server.client(), "c", schema(source, service))
    server.stop()
    service.requests.clear()
    client = serve("--allow", f"{service.url}/only").client()
    with refused(1005, f"--allow {service.url}/v1/embeddings would permit it"):
        nearest(client, "a")
    with refused(1005, "lies outside"):
        client.create_collection(
            "d", schema=schema(source, service, endpoint=f"{service.url}/only-not")
        )
    for path in ("/only/../v1", "/only/%2e%2e/v1", f"/only?key={KEY}"):
        with refused(1100, "endpoint"):
            client.create_collection(
                "d", schema=schema(source, service, endpoint=service.url + path)
            )
    assert not service.requests


@pytest.mark.parametrize("lent", [False, True])
def test_the_servers_key_is_used_only_if_it_is_lent(start, service, tmp_path, lent):
    client = start(*["--lend-credentials"] * lent).client()
    open_texts(client, "c", schema(bucket_of(tmp_path, ["a"]).snapshot(), service))
    assert service.requests[0][1] == ("Bearer the-servers-key" if lent else None)


def test_the_command_embeds_through_the_sources_function(service, tmp_path):
    vector = Field(
        105, "vec", "FloatVector", params={"dim": DIM}, extra={"is_function_output": True}
    )
    bucket = Bucket(tmp_path, [INT_KEY, TEXT, vector])
    params = {"provider": "TEI", "endpoint": service.url, "credential": "a-label"}
    bucket.functions = [
        {
            "name": "f",
            "type": 2,
            "input_field_names": ["text"],
            "output_field_names": ["vec"],
            "params": [{"key": key, "value": value} for key, value in params.items()],
        }
    ]
    bucket.add_segment({"id": [1, 2], "text": ["a", "b"], "vec": embed(["a", "b"])})
    command = "search", bucket.snapshot(), "--text", "b"
    assert "would permit it" in error_of(*command)
    assert records(*command, "--allow", service.url)[0]["id"] == 2
    assert service.requests == [("/embed", None, {"truncate": False, "inputs": ["b"]})]


@pytest.mark.parametrize(
    ("params", "reason"),
    [
        ({"provider": "cohere"}, "provider cohere is not supported"),
        ({"model_name": ""}, "needs a model_name"),
        ({"provider": "TEI", "endpoint": ""}, "needs an endpoint"),
        ({"dim": 8}, "its dim differs"),
        ({"temperature": 1}, "parameter temperature"),
    ],
)
def test_bad_parameters(client, name, service, tmp_path, params, reason):
    with refused(1100, "function embed", reason):
        client.create_collection(
            name, schema=schema(bucket_of(tmp_path, ["a"]).snapshot(), service, **params)
        )


@pytest.mark.skipif(not os.environ.get("MTABLE_TEST_MODEL"), reason="MTABLE_TEST_MODEL is not set")
@pytest.mark.parametrize("provider", ["openai", "TEI"])
def test_a_real_model_gives_the_samples_vectors(serve, tmp_path, monkeypatch, provider):
    root = Path(__file__).parent.parent
    monkeypatch.syspath_prepend(root / "bench")
    pages = records("query", root / "examples/sample/snapshot.json")
    source = bucket_of(tmp_path, [page["text"] for page in pages]).snapshot()
    with Embedder(importlib.import_module("vector_sets").embed) as model:
        params = {"provider": provider, "endpoint": model.url, "model_name": "all-MiniLM-L6-v2"}
        function = Function("embed", FunctionType.TEXTEMBEDDING, "text", "vec", params=params)
        client = serve("--allow", model.url).client()
        open_texts(client, "c", schema_with(source, function, "FLOAT_VECTOR", 384))
        made = [row["vec"] for row in client.query("c", "id >= 0", ["vec"])]
        assert np.allclose(made, [page["embedding"] for page in pages], atol=1e-4)
        best, _ = nearest(client, "How do I send something back?")
        assert pages[best]["topic"] == "returns"


def test_hidden_rows_are_not_sent_until_they_come_back(start, service, tmp_path, virtual):
    bucket, client = bucket_of(tmp_path, TEXTS[:9]), start().client()
    whole = bucket.snapshot()
    bucket.add_deletes(bucket.segments[0], [(1, at(1))])
    bucket.add_l0([(2, at(1))])
    open_texts(
        client,
        "c",
        schema_with(
            bucket.snapshot(),
            schema(whole, service).functions[0],
            "FLOAT_VECTOR",
            DIM,
            virtual=virtual,
        ),
    )
    assert sorted(service.answered) == TEXTS[:1] + TEXTS[3:9]
    bucket.add_l0([(0, at(1)), (5, at(1))])
    assert changes(client, refresh(client, "c", bucket.snapshot())) == (0, 3, 0, 0)
    assert len(service.answered) == 7
    assert changes(client, refresh(client, "c", whole)) == (0, 2, 1, 1)
    assert sorted(service.answered[7:]) == TEXTS[:3]
    hits = client.search("c", TEXTS[:9], limit=1, output_fields=["text"])
    assert [found[0]["entity"]["text"] for found in hits] == TEXTS[:9]


def test_an_error_in_a_reply_of_200_is_the_reason(start, service, tmp_path):
    service.fault, client = (
        lambda _: (200, {}, {"error": {"message": "over quota"}}),
        start().client(),
    )
    client.create_collection("c", schema=schema(bucket_of(tmp_path, TEXTS[:3]).snapshot(), service))
    assert "over quota" in try_refresh(client, "c").reason
