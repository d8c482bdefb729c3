"""Exact top-10, beside faiss's IndexFlat."""

import os
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from contest import THREADS, Table, take_turns
from driver import Driver
from vector_sets import VectorSet, recall, vector_sets

ROUNDS, BYTES_IN_A_ROUND = 5, 10**10
TARGETS = {1: 2.5, 100: 3.0}  # For each number of queries in a call.


def ask(process: Driver, data: VectorSet, metric: str, size: int, truth: Any) -> float:
    file = data.folder / "queries.f32"
    seconds, keys = process.ask("search", metric, size, len(truth) // size, file)
    if recall(truth, keys) < 0.99:  # faiss and numpy round in single precision.
        sys.exit(f"wrong hits in {data.name} under {metric}")
    return seconds


def faiss_peers(data: VectorSet, threads: int) -> list[Driver]:
    """The OpenBLAS in faiss's wheel does not know new processors, so it may be told its kernel."""
    chosen = os.environ | {
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "OMP_NUM_THREADS": str(threads),
    }
    plain = {key: value for key, value in chosen.items() if key != "OPENBLAS_CORETYPE"}
    command = sys.executable, Path(__file__).with_name("faiss_peer.py"), data.folder, threads
    return [Driver(*command, env=env) for env in ([plain] if plain == chosen else [plain, chosen])]


def compare(build: Path, data: VectorSet, threads: int, table: Table) -> None:
    """The vectors have unit length, so every metric has the same hits."""
    single = min(100, BYTES_IN_A_ROUND // (4 * data.rows * data.dim))
    with ExitStack() as stack:
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=build)))
        sides = [Driver.of_mtable(build, data.source, threads, cache), *faiss_peers(data, threads)]
        for side in sides:
            stack.enter_context(side)
        bandwidth = threads * 2**30 / sides[0].ask("bandwidth", threads, 2**30)[0]
        for size, target in TARGETS.items():
            truth = data.truth(data.queries()[: max(size, single)])
            for metric in ("IP", "L2"):
                ours, *peers = (partial(ask, side, data, metric, size, truth) for side in sides)
                result = take_turns(ours, peers, ROUNDS)
                rates = (f"{len(truth) / seconds:,.0f}" for seconds in result[:2])
                read = len(truth) // size * len(data.live("id")) * (data.dim + 16) / result.ours
                cells = data.name, threads, size, metric, *rates, f"{read / bandwidth:.0%}"
                table.add(*cells, result=1 / result.share, met=1 / result.share >= target)
    print(f"{data.name}, {threads} threads: memory reads at {bandwidth / 1e9:.1f} GB/s")


def run(build: Path, data: Path) -> bool:
    rates = "mtable, queries/s", "faiss, queries/s", "Of memory bandwidth", "Ratio"
    table = Table("Set", "Threads", "Queries a call", "Metric", *rates)
    for vectors in vector_sets(data):
        for threads in THREADS:
            compare(build, vectors, threads, table)
    print()
    return table.show()
