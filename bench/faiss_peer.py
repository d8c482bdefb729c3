"""faiss's IndexFlat, speaking the protocol of search_driver.c.

    faiss_peer.py FOLDER THREADS

It runs in a process of its own, since its BLAS kernel is chosen when the library loads. Before the
first timing of each kind of call, it tries faiss's settings and keeps the fastest.
"""

import sys
import time
from pathlib import Path
from typing import Any

import faiss
import numpy as np

TOP_K, NEVER, ALWAYS = 10, 2**30, 0


def build(vectors: Any, metric: str, shards: int) -> Any:
    parts = []
    for part in np.array_split(vectors, shards):
        parts.append(
            faiss.IndexFlat(
                vectors.shape[1], faiss.METRIC_L2 if metric == "L2" else faiss.METRIC_INNER_PRODUCT
            )
        )
        parts[-1].add(part)
        if metric == "COSINE":
            faiss.normalize_L2(
                faiss.rev_swig_ptr(parts[-1].get_xb(), part.size).reshape(part.shape)
            )
    if shards == 1:
        return parts[0]
    index = faiss.IndexShards(vectors.shape[1], True, True)
    for part in parts:
        index.add_shard(part)
    return index


def timed(setting: tuple[Any, int, int], queries: Any, size: int, calls: int) -> tuple[float, Any]:
    (
        index,
        faiss.cvar.distance_compute_blas_threshold,
        faiss.cvar.distance_compute_blas_database_bs,
    ) = setting
    start = time.perf_counter()
    for call in range(calls):
        _, rows = index.search(queries[call * size : (call + 1) * size], TOP_K)
    return time.perf_counter() - start, rows


def main() -> None:
    folder, threads = Path(sys.argv[1]), int(sys.argv[2])
    keys, vectors = np.load(folder / "live_keys.npy"), np.load(folder / "live_vectors.npy", "r")
    queries = np.fromfile(folder / "queries.f32", np.float32).reshape(-1, vectors.shape[1])
    faiss.omp_set_num_threads(threads)
    tuned_for, best = None, (None, 0, 0)
    for line in sys.stdin:
        metric, size, calls = line.split()[0], *map(int, line.split()[1:])
        if tuned_for != (metric, size):
            # Shards are how faiss spreads a single query over threads.
            indexes = [
                build(vectors, metric, shards) for shards in {1, threads if size == 1 else 1}
            ]
            modes = [(NEVER, 1024), (ALWAYS, 256), (ALWAYS, 1024), (ALWAYS, 4096), (ALWAYS, 16384)]
            settings = [(index, *mode) for index in indexes for mode in modes]
            trials = 1 if size > 1 else 4
            best = min(
                settings, key=lambda s: min(timed(s, queries, size, trials)[0] for _ in range(2))
            )
            tuned_for = metric, size
        seconds, rows = timed(best, queries, size, calls)
        print(seconds, *keys[rows].ravel(), flush=True)


if __name__ == "__main__":
    main()
