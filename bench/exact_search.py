"""Exact top-10 on 200,000 x 768 float32, beside faiss's IndexFlat."""

import os
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from datasets import Clusters, kept, vector_bucket
from driver import Driver
from support.snapshots import at

ROWS, DIM, SEGMENTS, ROUNDS = 200_000, 768, 8, 5
CALLS = {1: 20, 100: 2}  # For each number of queries in a call, the calls in a round.
TARGET = 1.0


def write(folder: Path) -> Path:
    """The snapshot has 5% of its rows deleted, and the peer gets only the live ones."""
    clusters, bucket = Clusters(DIM), vector_bucket(folder, DIM)
    vectors, keys = clusters.draw(ROWS), np.arange(ROWS)
    for part in np.array_split(keys, SEGMENTS):
        bucket.add_segment({"id": part, "vec": vectors[part]})
    deleted = clusters.random.choice(ROWS, ROWS // 20, replace=False)
    bucket.add_l0([(int(key), at(1)) for key in deleted], "multi")
    np.save(folder / "live_keys.npy", np.delete(keys, deleted))
    np.save(folder / "live_vectors.npy", np.delete(vectors, deleted, axis=0))
    clusters.draw(1000).tofile(folder / "queries.f32")
    return bucket.snapshot()


def ask(process: Driver, metric: str, size: int, folder: Path) -> tuple[float, list[int]]:
    """Queries a second, and the hits' keys."""
    time.sleep(0.1)  # The other side's threads may still be spinning.
    seconds, keys = process.ask("search", metric, size, CALLS[size], folder / "queries.f32")
    return size * CALLS[size] / seconds, keys


def blas_kernels() -> list[dict[str, str]]:
    """The OpenBLAS in faiss's wheel does not know new processors, so also name its best kernel."""
    has_avx512 = "avx512vl" in Path("/proc/cpuinfo").read_text()
    return [{}, {"OPENBLAS_CORETYPE": "SkylakeX"}] if has_avx512 else [{}]


def compare(
    ours: Driver, peers: list[Driver], metric: str, size: int, folder: Path
) -> tuple[float, float, float]:
    """Medians over alternating rounds: our rate, the best peer's, and their ratio."""
    rates: list[list[float]] = [[] for _ in [ours, *peers]]
    for _ in range(1 + ROUNDS):
        answers = [ask(process, metric, size, folder) for process in [ours, *peers]]
        for rate, (per_second, keys) in zip(rates, answers, strict=True):
            rate.append(per_second)
            if len(set(keys) & set(answers[0][1])) < 0.99 * len(set(answers[0][1])):
                sys.exit(f"mtable and faiss disagree under {metric}")
    mine, *others = (rate[1:] for rate in rates)
    best = max(others, key=statistics.median)
    ratios = [a / b for a, b in zip(mine, best, strict=True)]
    return statistics.median(mine), statistics.median(best), statistics.median(ratios)


def run(build: Path, data: Path) -> bool:
    folder = data / "exact"
    source, met = kept(folder, write), True
    plain = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS")}
    huge_pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # mtable asks for them too.
    print("| Threads | Queries a call | Metric | mtable, queries/s | faiss, queries/s | Ratio |")
    print("|---|---|---|---|---|---|")
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        with ExitStack() as stack:
            ours = stack.enter_context(Driver.of_mtable(build, source, threads))
            peer = Path(__file__).with_name("faiss_peer.py")
            limit = {"OMP_NUM_THREADS": str(threads)}
            peers = [
                stack.enter_context(
                    Driver(
                        sys.executable,
                        peer,
                        folder,
                        threads,
                        env=plain | huge_pages | limit | kernel,
                    )
                )
                for kernel in blas_kernels()
            ]
            for size in CALLS:
                for metric in ("L2", "IP", "COSINE"):
                    mine, theirs, ratio = compare(ours, peers, metric, size, folder)
                    met &= ratio >= TARGET
                    print(
                        f"| {threads} | {size} | {metric} |",
                        f"{mine:.0f} | {theirs:.0f} | {ratio:.2f} |",
                        flush=True,
                    )
    return met
