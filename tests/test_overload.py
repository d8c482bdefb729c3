"""Deadlines, cancellation, full queues and shared scans."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from pymilvus.grpc_gen import milvus_pb2

from support.common import INT_KEY, TAG, count, rows
from support.encodings import Field
from support.paths import MTABLE
from support.peers import fetch, metrics, own_channel, rest, service
from support.processes import wait_until
from support.proxy import STALL
from support.server import Server
from support.snapshots import Bucket

BUSY, READERS = 4, 32
# Minutes of work, in steps that no index or statistic can skip.
ENDLESS = " or ".join(f'tag =~ "(v|w)+[0-9]+{i}x"' for i in range(1000))
SLOW = milvus_pb2.QueryRequest(collection_name="docs", expr=ENDLESS)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    vectors = np.random.default_rng(1).standard_normal((70_000, 128), dtype=np.float32)
    bucket = Bucket(
        tmp_path_factory.mktemp("large"),
        [INT_KEY, TAG, Field(107, "vec", "FloatVector", params={"dim": 128})],
    )
    for keys in np.array_split(np.arange(len(vectors)), 2):
        tags = [f"{'vw' * 20}{key}yx" for key in keys]
        bucket.add_segment({**rows(keys.tolist()), "tag": tags, "vec": vectors[keys]})
    with Server(MTABLE, bucket.snapshot(), "--max-queue", 4) as server:
        yield server, vectors


def calls_under_way(server):
    now = metrics(server.address)
    return now["mtable_requests_running"], now["mtable_requests_waiting"]


def test_a_deadline_stops_the_work(large):
    server, _ = large
    body = {"collectionName": "docs", "filter": ENDLESS}
    assert rest(server.address, "entities/query", body, Request_Timeout="0.2")["code"] == 10001
    assert calls_under_way(server) == (0, 0)
    with own_channel(server.address) as channel, pytest.raises(grpc.RpcError) as caught:
        service(channel).Query(SLOW, timeout=0.2)
    assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: calls_under_way(server) == (0, 0))


def test_a_slow_query_holds_up_no_other_and_ends_with_its_client(large):
    server, _ = large
    with own_channel(server.address) as channel:
        slow = service(channel).Query.future(SLOW)
        wait_until(lambda: calls_under_way(server) == (1, 0))
        assert count(server.client(), "docs", "id < 7") == 7
        assert not slow.done()
    wait_until(lambda: calls_under_way(server) == (0, 0))


def test_a_stalled_store_is_left_at_the_deadline(remote, serve):
    server = serve(*remote.allow, "--memory", 1000, "--cache-size", 0)
    remote.open(client := server.client(), "docs")
    remote.proxy.fault = lambda _: STALL
    body = {"collectionName": "docs", "filter": "tag != 'x'", "outputFields": ["vec"]}
    assert rest(server.address, "entities/query", body, Request_Timeout="0.2")["code"] == 10001
    remote.proxy.fault = lambda _: None
    assert count(client, "docs", "tag != 'x'") == 18
    assert metrics(server.address)["mtable_store_faults_total"] == 0


def test_a_full_queue_refuses_at_once_and_only_its_own_kind(remote, serve):
    server = serve(*remote.allow, "--memory", 1000, "--cache-size", 0, "--max-queue", 4)
    remote.open(client := server.client(), "docs")
    remote.proxy.fault = lambda _: STALL
    query = milvus_pb2.QueryRequest(collection_name="docs", expr="id > 0", output_fields=["vec"])
    with own_channel(server.address) as channel:
        stub = service(channel)
        held = [stub.Query.future(query) for _ in range(READERS + 4)]
        wait_until(lambda: calls_under_way(server) == (READERS, 4))
        status = stub.Query(query).status
        assert (status.code, status.retriable) == (BUSY, True)
        assert rest(server.address, "entities/query", {"collectionName": "docs"})["code"] == BUSY
        assert stub.CheckHealth(milvus_pb2.CheckHealthRequest()).isHealthy
        assert fetch(server.address, "/readyz")[0] == 200
        assert client.list_collections() == ["docs"]
        client.create_alias("docs", "other")
        held.pop().cancel()
        wait_until(lambda: calls_under_way(server) == (READERS, 3))
        remote.proxy.fault = lambda _: None
        for call in held:
            call.cancel()
        wait_until(lambda: calls_under_way(server) == (0, 0))
    assert count(client, "docs", "tag != 'x'") == 18


def test_searches_that_share_a_scan_get_their_own_hits(large):
    server, vectors = large
    client, queries = server.client(), vectors[:192] + 0.1
    products = queries.astype(float) @ vectors.T.astype(float)
    costs = {"IP": -products, "L2": (vectors.astype(float) ** 2).sum(1) - 2 * products}

    def agrees(q):
        metric, limit = ("IP", "L2")[q % 2], 1 + q % 13
        hits = client.search(
            "docs", [queries[q]], limit=limit, search_params={"metric_type": metric}
        )
        return [hit["id"] for hit in hits[0]] == np.argsort(costs[metric][q])[:limit].tolist()

    def some_have_shared():
        with ThreadPoolExecutor(24) as pool:
            assert all(pool.map(agrees, range(len(queries))))
        return metrics(server.address)["mtable_shared_searches_total"] > 0

    wait_until(some_have_shared)
