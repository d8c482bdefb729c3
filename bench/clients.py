"""One client that asks one query at a time, at a recall of 0.95, beside Milvus Lite and LanceDB."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import HnswSq, IvfRq, IvfSq
from pymilvus import DataType

from contest import Candidate, Table, finalists, take_turns
from datasets import kept
from support.lite import milvus_lite
from support.server import Server, create_index
from vector_sets import TOP_K, VectorSet, vector_sets

QUERIES, RECALL, ROUNDS, TARGET = 100, 0.95, 3, 3.0
MOST_ROWS = 200_000  # The peers take long to take in and index more.
LITE_GRAPH: Any = {"M": 32, "efConstruction": 100}  # Its inverted file is no faster.


def ask_each(search: Callable[[int, Any], Any], queries: Any, effort: int) -> tuple[float, Any]:
    start = time.perf_counter()
    keys = [key for query in queries for key in search(effort, query)]
    return time.perf_counter() - start, keys


def through_pymilvus(client: Any, collection: str, knob: str, effort: int, query: Any) -> Any:
    parameters = {"metric_type": "IP", "params": {knob: effort}}
    return [
        hit["id"]
        for hit in client.search(collection, [query], limit=TOP_K, search_params=parameters)[0]
    ]


def fill_milvus_lite(data: VectorSet, folder: Path) -> None:
    keys, vectors = data.live("id"), data.live("vec")
    with milvus_lite(folder) as client:
        schema = client.create_schema().add_field("id", DataType.INT64, is_primary=True)
        schema.add_field("vec", DataType.FLOAT_VECTOR, dim=data.dim)
        client.create_collection("HNSW", schema=schema)
        for part in np.array_split(np.arange(len(keys)), len(keys) // 5000):
            client.insert("HNSW", [{"id": int(keys[i]), "vec": vectors[i].tolist()} for i in part])
        client.flush("HNSW")
        client.compact("HNSW")
        create_index(client, "HNSW", "vec", "HNSW", "IP", wait=True, **LITE_GRAPH)
        client.load_collection("HNSW")


def lite_candidates(client: Any, queries: Any) -> Iterator[Candidate]:
    client.load_collection("HNSW")
    search = partial(ask_each, partial(through_pymilvus, client, "HNSW", "ef"), queries)
    yield Candidate("Milvus Lite", "HNSW", search, TOP_K, 512)


def fill_lancedb(data: VectorSet, folder: Path) -> None:
    vectors = pa.FixedSizeListArray.from_arrays(np.ravel(data.live("vec")), data.dim)
    rows, lists = pa.table({"id": data.live("id"), "vec": vectors}), round(data.rows**0.5)
    configs = HnswSq("dot", m=32, ef_construction=100), IvfRq("dot", lists), IvfSq("dot", lists)
    for config in configs:
        table = lancedb.connect(folder).create_table(type(config).__name__, rows)
        table.create_index("vec", config=config)


def through_lancedb(table: Any, refine: int, effort: int, query: Any) -> Any:
    search = table.search(query).distance_type("dot").limit(TOP_K).select(["id", "_distance"])
    search = search.ef(effort) if "Hnsw" in table.name else search.nprobes(effort)
    return (search.refine_factor(refine) if refine else search).to_arrow()["id"].to_pylist()


def lance_candidates(folder: Path, queries: Any) -> Iterator[Candidate]:
    for name, refine in (("HnswSq", 0), ("HnswSq", 2), ("IvfSq", 0), ("IvfRq", 4), ("IvfRq", 10)):
        table = lancedb.connect(folder).open_table(name)
        table.prewarm_index("vec_idx")
        search = partial(ask_each, partial(through_lancedb, table, refine), queries)
        least = TOP_K * max(refine, 1) if "Hnsw" in name else 2
        search(least)  # Rows to refine with are not warm yet.
        yield Candidate(
            "LanceDB", f"{name}, refined x {refine}" if refine else name, search, least, 512
        )


def compare(build: Path, data: VectorSet, table: Table) -> None:
    kept(data.folder / "lite", partial(fill_milvus_lite, data))
    kept(data.folder / "lance", partial(fill_lancedb, data))
    truth, queries = data.truth(data.queries()[:QUERIES]), data.queries()[:QUERIES].tolist()
    with (
        tempfile.TemporaryDirectory(dir=build) as cache,
        Server(build / "mtable", data.source, env={"MTABLE_CACHE_DIR": cache}) as server,
        milvus_lite(data.folder / "lite") as lite,
    ):
        create_index(client := server.client(), "docs", "vec", metric="IP", wait=True)
        search = partial(ask_each, partial(through_pymilvus, client, "docs", "nprobe"), queries)
        (ours,) = finalists([Candidate("mtable", "mtable", search, 2, 1024)], truth, RECALL)
        for peer in (
            lite_candidates(lite, queries),
            lance_candidates(data.folder / "lance", queries),
        ):
            best = finalists(list(peer), truth, RECALL)
            result = take_turns(ours, best, ROUNDS)
            winner, ratio = best[result.peer].candidate, 1 / result.share
            rates = (f"{QUERIES / seconds:,.0f}" for seconds in result[:2])
            table.add(
                data.name,
                f"{winner.family}, {winner.name}",
                *rates,
                result=ratio,
                met=ratio >= TARGET,
            )


def run(build: Path, data: Path) -> bool:
    table = Table("Set", "Peer", "mtable, searches/s", "Peer, searches/s", "Ratio")
    for vectors in vector_sets(data):
        if vectors.rows <= MOST_ROWS:
            compare(build, vectors, table)
    return table.show()
