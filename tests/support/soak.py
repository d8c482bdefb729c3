"""Many clients at once, some of them rude, while refreshes swap two snapshots back and forth.

Every answer must be wholly that of one snapshot or wholly that of the other."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from pymilvus.grpc_gen import common_pb2, milvus_pb2

from support.encodings import Field
from support.peers import SERVICE, Http2, connect, framed, metrics, own_channel, rest, service
from support.server import Server, create_index, refresh, schema_for
from support.snapshots import Bucket, at

ROWS, DIM, QUERIES, TOP_K = 66_000, 128, 128, 10  # Enough for shared scans and for an index.
INDEXES = {"exact": "FLAT", "approximate": "AUTOINDEX"}
FIELDS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "edition", "Int64"),
    Field(102, "vec", "FloatVector", params={"dim": DIM}),
]


def search_request(collection: str, query: Any, expression: str = "", **options: Any) -> Any:
    vectors = [vector.tobytes() for vector in np.atleast_2d(query)]
    group = common_pb2.PlaceholderGroup(placeholders=[{"type": 101, "values": vectors}])
    return milvus_pb2.SearchRequest(
        collection_name=collection,
        placeholder_group=group.SerializeToString(),
        dsl=expression,
        search_params=[{"key": "topk", "value": str(TOP_K)}],
        **options,
    )


@dataclass
class Snapshot:
    source: Path
    editions: Any  # By key; -1 for a deleted row.
    distances: Any  # By query and key.

    def rows(self, keys: Any) -> list[tuple[int, int]]:
        return [(key, self.editions[key]) for key in keys if self.editions[key] >= 0]

    def admits(self, q: int, hits: list[tuple[int, int, float]], exact: bool, step: int) -> bool:
        """Every hit is right in itself and, if the search is exact, among the nearest."""
        keys, _, distances = map(list, zip(*hits, strict=True))
        eligible = self.distances[q, ::step][self.editions[::step] >= 0]
        wanted = np.sort(np.partition(eligible, TOP_K)[:TOP_K]) if exact else sorted(distances)
        return bool(
            len(set(keys)) == TOP_K
            and all(key % step == 0 for key in keys)
            and self.rows(keys) == [hit[:2] for hit in hits]
            and np.allclose(distances, self.distances[q, keys], rtol=1e-4)
            and np.allclose(distances, wanted, rtol=1e-4)
        )


def write_snapshots(folder: Path, queries: Any) -> list[Snapshot]:
    """They share a segment, with other deletes; the other segment has other values."""
    noise, bucket, made = np.random.default_rng(5), Bucket(folder, FIELDS), []
    keys, vectors, editions = (
        np.arange(ROWS),
        np.empty((ROWS, DIM), np.float32),
        np.zeros(ROWS, int),
    )
    for edition, part in enumerate([keys[::2], keys[1::2], keys[1::2]]):
        del bucket.segments[1:]
        vectors[part], editions[part] = noise.standard_normal((len(part), DIM)), edition
        bucket.add_segment({"id": part, "edition": editions[part], "vec": vectors[part]})
        if edition:
            deleted = noise.choice(ROWS, 5000 * edition, replace=False)
            bucket.add_l0([(int(key), at(1)) for key in deleted], "multi")
            wide = vectors.astype(float)
            distances = (wide**2).sum(1) - 2 * queries @ wide.T + (queries**2).sum(1)[:, None]
            live = np.where(np.isin(keys, deleted), -1, editions)
            made.append(Snapshot(bucket.snapshot(), live, distances))
    return made


def longs(fields: Any, name: str) -> list[int]:
    return list(next(f for f in fields if f.field_name == name).scalars.long_data.data)


@dataclass
class Soak:
    server: Server
    queries: Any
    snapshots: list[Snapshot]
    stopping: threading.Event = field(default_factory=threading.Event)

    @classmethod
    def prepare(cls, server: Server, folder: Path) -> "Soak":
        queries = np.random.default_rng(6).standard_normal((QUERIES, DIM), dtype=np.float32)
        snapshots, client = write_snapshots(folder, queries.astype(float)), server.client()
        for name, kind in INDEXES.items():
            client.create_collection(name, schema=schema_for(snapshots[0].source, FIELDS))
            refresh(client, name)
            create_index(client, name, "vec", kind, "L2")
            client.load_collection(name)
        return cls(server, queries, snapshots)

    def search(self, stub: Any, name: str, noise: random.Random) -> None:
        q, step = noise.randrange(QUERIES), noise.choice([1, 1, 1, 3])
        expression = f"id % {step} == 0" if step > 1 else ""
        reply = stub.Search(
            search_request(name, self.queries[q], expression, output_fields=["edition"])
        )
        assert reply.status.code == 0, reply.status
        found = reply.results
        hits = list(
            zip(
                found.ids.int_id.data,
                longs(found.fields_data, "edition"),
                found.scores,
                strict=True,
            )
        )
        assert any(s.admits(q, hits, name == "exact", step) for s in self.snapshots), (q, hits)

    def search_by_rest(self, _: Any, name: str, noise: random.Random) -> None:
        q = noise.randrange(QUERIES)
        body = {"collectionName": name, "data": [self.queries[q].tolist()], "limit": TOP_K}
        reply = rest(self.server.address, "entities/search", body | {"outputFields": ["edition"]})
        hits = [(hit["id"], hit["edition"], hit["distance"]) for hit in reply["data"]]
        assert any(s.admits(q, hits, name == "exact", 1) for s in self.snapshots), (q, hits)

    def query(self, stub: Any, name: str, noise: random.Random) -> None:
        keys = sorted(noise.sample(range(ROWS), 100))
        request = milvus_pb2.QueryRequest(
            collection_name=name, expr=f"id in {keys}", output_fields=["edition"]
        )
        fields = stub.Query(request).fields_data
        rows = list(zip(longs(fields, "id"), longs(fields, "edition"), strict=True))
        assert rows in [s.rows(keys) for s in self.snapshots], rows

    def count(self, stub: Any, name: str, noise: random.Random) -> None:
        end = noise.randrange(ROWS)
        request = milvus_pb2.QueryRequest(
            collection_name=name, expr=f"id < {end}", output_fields=["count(*)"]
        )
        (number,) = longs(stub.Query(request).fields_data, "count(*)")
        assert number in [(s.editions[:end] >= 0).sum() for s in self.snapshots], number

    def give_up(self, stub: Any, name: str, noise: random.Random) -> None:
        with suppress(grpc.RpcError):
            stub.Search(search_request(name, self.queries[0]), timeout=noise.random() / 50)

    def disconnect(self, _: Any, name: str, noise: random.Random) -> None:
        body = framed(search_request(name, self.queries[0]).SerializeToString())
        with Http2(self.server.address) as peer:
            peer.finish(peer.begin(SERVICE + "Search"), body)
            peer.begin(SERVICE + "Search")
            time.sleep(noise.random() / 100)

    def send_noise(self, _: Any, name: str, noise: random.Random) -> None:
        frame = bytes(
            [0, 0, 40, noise.randrange(11), noise.randrange(256), 0, 0, 0, noise.randrange(2)]
        )
        with Http2(self.server.address) as peer, connect(self.server.address) as plain:
            peer.begin(SERVICE + "Query")
            peer.socket.sendall(frame + noise.randbytes(40))
            plain.sendall(b"POST /v2/vectordb/entities/get HTTP/1.1\r\n" + noise.randbytes(40))

    def be_a_client(self, seed: int) -> Counter[str]:
        noise, done = random.Random(seed), Counter[str]()
        polite = [self.search, self.search, self.search_by_rest, self.query, self.count]
        actions = 3 * polite + [self.give_up, self.disconnect, self.send_noise]
        with own_channel(self.server.address) as channel:
            stub = service(channel)
            while not self.stopping.is_set():
                (action := noise.choice(actions))(stub, noise.choice(list(INDEXES)), noise)
                done[action.__name__] += 1
        return done

    def alternate(self) -> Counter[str]:
        """Every third time the index gets the time to be built."""
        client, turns = self.server.client(), 0
        while turns < 2 or not self.stopping.is_set():
            turns += 1
            for name in INDEXES:
                refresh(client, name, self.snapshots[turns % 2].source)
            while turns % 3 == 0 and not self.stopping.wait(0.2):
                if client.describe_index("approximate", "vec")["state"] == "Finished":
                    self.stopping.wait(2)
                    break
        return Counter(refresh=turns * len(INDEXES))

    def run(self, clients: int, seconds: float) -> tuple[Counter[str], list[dict[Any, float]]]:
        """What was done, and the server's metrics at each second."""
        samples, end = [], time.monotonic() + seconds
        with ThreadPoolExecutor(clients + 1) as pool:
            tasks = [pool.submit(self.be_a_client, seed) for seed in range(clients)]
            tasks.append(pool.submit(self.alternate))
            try:
                while time.monotonic() < end and not any(task.done() for task in tasks):
                    time.sleep(1)
                    samples.append(metrics(self.server.address))
            finally:
                self.stopping.set()
        return sum((task.result() for task in tasks), Counter()), samples
