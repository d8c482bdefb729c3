"""faiss's IndexFlat, speaking the protocol of driver.c.

    faiss_peer.py FOLDER THREADS

It runs in a process of its own, since its BLAS kernel is chosen when the library loads. Before the
first timing of each kind of call, it tries faiss's settings and keeps the fastest.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

TOP_K, NEVER, ALWAYS = 10, 2**30, 0
HELPERS = ThreadPoolExecutor(os.cpu_count())


def build(vectors: Any, metric: str, shards: int) -> list[Any]:
    parts = []
    for part in np.array_split(vectors, shards):
        parts.append(
            faiss.IndexFlat(
                vectors.shape[1], faiss.METRIC_L2 if metric == "L2" else faiss.METRIC_INNER_PRODUCT
            )
        )
        parts[-1].add(part)
    return parts


class Setting(NamedTuple):
    shards: list[Any]
    threads: int  # In each shard.
    blas_threshold: int
    blas_block: int

    def search_shard(self, shard: Any, queries: Any) -> Any:
        faiss.omp_set_num_threads(self.threads)  # faiss's own IndexShards cannot set this.
        return shard.search(queries, TOP_K)

    def search(self, queries: Any) -> Any:
        others = [HELPERS.submit(self.search_shard, shard, queries) for shard in self.shards[1:]]
        found = [self.search_shard(self.shards[0], queries), *(other.result() for other in others)]
        starts = np.cumsum([0, *(shard.ntotal for shard in self.shards[:-1])])
        scores, rows = (np.stack(part) for part in zip(*found, strict=True))
        largest_first = self.shards[0].metric_type == faiss.METRIC_INNER_PRODUCT
        return faiss.merge_knn_results(scores, rows + starts[:, None, None], largest_first)[1]

    def timed(self, queries: Any, size: int, calls: int) -> tuple[float, Any]:
        faiss.cvar.distance_compute_blas_threshold = self.blas_threshold
        faiss.cvar.distance_compute_blas_database_bs = self.blas_block
        start = time.perf_counter()
        rows = [self.search(queries[call * size : (call + 1) * size]) for call in range(calls)]
        return time.perf_counter() - start, np.concatenate(rows)


def tune(vectors: Any, metric: str, threads: int, queries: Any, size: int) -> Setting:
    """Threads work inside one index, or each on a shard, which also spreads a single query."""
    modes = (
        [(NEVER, 1024), (ALWAYS, 1024)]
        if size == 1
        else [(ALWAYS, 256), (ALWAYS, 1024), (ALWAYS, 8192)]
    )
    indexes = {shards: build(vectors, metric, shards) for shards in {1, threads}}
    settings = [
        Setting(parts, threads // n, *mode) for n, parts in indexes.items() for mode in modes
    ]
    return min(settings, key=lambda s: min(s.timed(queries, size, 1)[0] for _ in range(3)))


def main() -> None:
    folder, threads = Path(sys.argv[1]), int(sys.argv[2])
    keys, vectors = np.load(folder / "live_id.npy"), np.load(folder / "live_vec.npy", "r")
    queries = np.fromfile(folder / "queries.f32", np.float32).reshape(-1, vectors.shape[1])
    best: dict[tuple[str, int], Setting] = {}
    for line in sys.stdin:
        metric, size, calls = line.split()[1], *map(int, line.split()[2:4])
        if (metric, size) not in best:
            best = {(metric, size): tune(vectors, metric, threads, queries, size)}
        seconds, rows = best[metric, size].timed(queries, size, calls)
        print(seconds, *keys[rows].ravel(), flush=True)


if __name__ == "__main__":
    main()
