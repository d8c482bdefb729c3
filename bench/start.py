"""From the start of the process to the first exact answer, beside pyarrow and faiss's IndexFlat."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from contest import THREADS, Table, refresh_free_memory, take_turns
from vector_sets import TOP_K, VectorSet, recall, vector_sets

ROUNDS = 5
COLD_TARGETS, WARM_TARGET = {"zstd": 0.9, "none": 0.7}, 0.1


class Contest:
    """Each method gives the seconds that it took."""

    def __init__(self, program: Path, data: VectorSet, threads: int, cache: Path) -> None:
        self.program, self.data, self.threads, self.cache = program, data, threads, cache
        self.query, self.touched = data.queries()[:1], 4 * data.rows * data.dim
        self.exits: list[float] = []  # The seconds until each of our processes ended.
        self.truth = data.truth(self.query)
        self.deleted = np.setdiff1d(np.arange(data.rows), data.live("id"))
        self.segments = [
            (next(folder.glob("100_*")), next(folder.glob("101_*")))
            for folder in data.folder.rglob("_data")
        ]

    def checked(self, start: float, keys: Any) -> float:
        seconds = time.perf_counter() - start
        if recall(self.truth, keys) < 0.9:  # The later snapshot may lack one.
            raise SystemExit(f"wrong hits in {self.data.name}")
        return seconds

    def mtable(self, source: Path) -> float:
        options = "--vectors=-", "--metric=IP", "--fields=id", "--format=jsonl", "--threads"
        command = [str(self.program), "search", str(source), *options, str(self.threads)]
        env = {**os.environ, "MTABLE_CACHE_DIR": str(self.cache)}
        refresh_free_memory(self.touched)
        start = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as p:
            assert p.stdin and p.stdout
            with p.stdin:
                p.stdin.write(json.dumps(self.query[0].tolist()).encode())
            seconds = self.checked(start, [json.loads(next(p.stdout))["id"] for _ in range(TOP_K)])
        self.exits.append(time.perf_counter() - start)
        return seconds

    def cold(self) -> float:
        shutil.rmtree(self.cache, ignore_errors=True)
        return self.mtable(self.data.source)

    def search_segment(self, batch_rows: int, files: tuple[Path, Path]) -> tuple[Any, Any]:
        faiss.omp_set_num_threads(1)
        keys = pq.ParquetFile(files[0]).read(["100"], use_threads=False)[0].to_numpy()
        index = faiss.IndexFlatIP(self.data.dim)
        index.codes.resize(len(keys) * index.code_size)  # So that it never moves.
        index.codes.resize(0)
        file = pq.ParquetFile(files[1], memory_map=True, pre_buffer=False)
        for batch in file.iter_batches(batch_rows, use_threads=False):
            floats = np.frombuffer(batch[0].buffers()[1], np.float32, len(batch) * index.d)
            index.add(floats.reshape(-1, index.d))
        live = np.packbits(~np.isin(keys, self.deleted, kind="table"), bitorder="little")
        parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(live))
        scores, rows = index.search(self.query, TOP_K, params=parameters)
        return scores[0], keys[rows[0]]

    def peer(self, batch_bytes: int) -> float:
        """It is told the files and the deleted keys. Each thread takes a segment at a time."""
        pa.default_memory_pool().release_unused()
        refresh_free_memory(self.touched)
        start = time.perf_counter()
        with ThreadPoolExecutor(self.threads) as pool:
            search = partial(self.search_segment, batch_bytes // (4 * self.data.dim))
            scores, keys = map(np.hstack, zip(*pool.map(search, self.segments), strict=True))
        return self.checked(start, keys[np.argsort(-scores)[:TOP_K]])


def compare(contest: Contest, compression: str, table: Table) -> None:
    data = contest.data
    tasks = {f"Empty cache, {compression}": (contest.cold, COLD_TARGETS[compression])}
    if compression == "zstd":
        later = data.source.with_name("later.json")
        tasks["Warm cache"] = partial(contest.mtable, data.source), WARM_TARGET
        tasks["Warm cache, more deletes"] = partial(contest.mtable, later), WARM_TARGET
    peers = [partial(contest.peer, size) for size in (1 << 18, 1 << 20, 1 << 23)]
    peer = min(peers, key=lambda task: min(task(), task()))
    for label, (task, target) in tasks.items():
        os.sync()
        contest.exits.clear()
        result = take_turns(task, [peer], ROUNDS, warm_up=0)
        times = result.ours, statistics.median(contest.exits), result.theirs
        cells = data.name, label, contest.threads, *(f"{seconds:.3f}" for seconds in times)
        table.add(*cells, result=result.share, met=result.share <= target)


def run(build: Path, data: Path) -> bool:
    table = Table("Set", "Start", "Threads", "mtable, s", "To its exit, s", "Peer, s", "Share")
    for compression in COLD_TARGETS:
        for vectors in vector_sets(data, compression):
            for threads in THREADS:
                with tempfile.TemporaryDirectory(dir=build) as scratch:
                    contest = Contest(build / "mtable", vectors, threads, Path(scratch) / "cache")
                    compare(contest, compression, table)
    return table.show()
