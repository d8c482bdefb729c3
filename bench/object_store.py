"""Reading 1,000,000 x 768 in 8 segments from MinIO, with 30 ms added to each request."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import S3FileSystem

from contest import Table, refresh_free_memory
from datasets import Clusters, kept, vector_bucket
from support import stores
from support.proxy import Proxy
from support.server import Server
from support.snapshots import at

SEGMENTS, ROWS, DIM, DELAY, ROUNDS = 8, 125_000, 768, 0.03, 3
KEY, TIME, VECTOR = "100", "1", "101"


@dataclass
class Snapshot:
    key: str
    query: list[float]
    nearest: list[int]
    live_rows: int
    files: dict[str, list[str]]  # The columns that a search needs from each.
    needed_bytes: int


@dataclass
class Run:
    seconds: float
    requests: int
    bytes: int
    vector_bytes: int  # Footers aside.
    column_bytes: int


def write(folder: Path) -> Snapshot:
    clusters, bucket = Clusters(DIM), vector_bucket(folder / "bucket", DIM)
    query, distances = clusters.draw(1)[0], []
    for segment in range(SEGMENTS):
        vectors = clusters.draw(ROWS)
        distances.append(((vectors - query) ** 2).sum(axis=1))
        bucket.add_segment({"id": segment * ROWS + np.arange(ROWS), "vec": vectors})
    files, size = {}, 0
    for path in (path for segment in bucket.segments for path in segment.data_files):
        footer = pq.read_metadata(path)
        names = [name for name in footer.schema.names if name in (KEY, TIME, VECTOR)]
        files[str(path.relative_to(bucket.folder))] = names
        for group in map(footer.row_group, range(footer.num_row_groups)):
            chunks = map(group.column, range(group.num_columns))
            size += sum(c.total_compressed_size for c in chunks if c.path_in_schema in names)
    deleted = np.random.default_rng(0).choice(SEGMENTS * ROWS, SEGMENTS * ROWS // 20, False)
    bucket.add_l0([(int(key), at(1)) for key in deleted], "multi")
    distance = np.concatenate(distances)
    distance[deleted] = np.inf
    key = str(bucket.snapshot().relative_to(bucket.folder))
    nearest = np.argsort(distance)[:10].tolist()
    return Snapshot(key, query.tolist(), nearest, len(distance) - len(deleted), files, size)


class Contest:
    """Each method does its task once and gives the seconds that it took."""

    def __init__(
        self, program: Path, snapshot: Snapshot, proxy: Proxy, bucket: str, scratch: Path
    ) -> None:
        self.program, self.snapshot, self.proxy, self.bucket = program, snapshot, proxy, bucket
        self.cache, self.source = scratch / "cache", f"s3://{bucket}/{snapshot.key}"
        self.env = {
            "AWS_ENDPOINT_URL": proxy.url,
            "AWS_REGION": stores.REGION,
            "AWS_ACCESS_KEY_ID": stores.KEY_ID,
            "AWS_SECRET_ACCESS_KEY": stores.SECRET,
            "MTABLE_CACHE_DIR": str(self.cache),
        }

    def measure(self, task: Callable[[], float], warm: bool = False) -> Run:
        if not warm:
            shutil.rmtree(self.cache, ignore_errors=True)
        os.sync()
        refresh_free_memory(3 * SEGMENTS * ROWS * DIM * 4)
        self.proxy.take_requests()
        seconds, requests = task(), self.proxy.take_requests()
        rows = [r for r in requests if "/_data/" in r.target and r.header("if-match")]
        vectors = sum(r.sent for r in rows if f"/_data/{VECTOR}_" in r.target)
        return Run(
            seconds,
            len(requests),
            sum(r.sent for r in requests),
            vectors,
            sum(r.sent for r in rows),
        )

    def command(self, *arguments: str) -> tuple[float, list[Any]]:
        start = time.perf_counter()
        printed = subprocess.check_output(
            [self.program, *arguments, self.source, "--format", "jsonl"],
            input=json.dumps(self.snapshot.query).encode(),
            env={**os.environ, **self.env},
        )
        return time.perf_counter() - start, [json.loads(line) for line in printed.splitlines()]

    def search(self, *more: str) -> float:
        seconds, hits = self.command("search", "--vectors", "-", "--metric", "L2", *more)
        assert [hit["id"] for hit in hits] == self.snapshot.nearest
        return seconds

    def count(self) -> float:
        seconds, printed = self.command("count")
        assert printed == [self.snapshot.live_rows]
        return seconds

    def serve(self) -> float:
        start = time.perf_counter()
        with Server(self.program, self.source, env=self.env) as server:
            (hits,) = server.client().search(
                "docs", [self.snapshot.query], search_params={"metric_type": "L2"}
            )
            seconds = time.perf_counter() - start
        assert [hit["id"] for hit in hits] == self.snapshot.nearest
        return seconds

    def pyarrow(self, range_size: int, scanner: bool) -> float:
        """It is told the files and columns, so it reads no metadata and applies no deletes."""
        start = time.perf_counter()
        s3 = S3FileSystem(
            access_key=stores.KEY_ID,
            secret_key=stores.SECRET,
            region=stores.REGION,
            endpoint_override=self.proxy.url,
        )
        options = ds.ParquetFragmentScanOptions(
            pre_buffer=True, cache_options=pa.CacheOptions(range_size_limit=range_size, lazy=False)
        )

        def read(key: str) -> None:
            path, columns = f"{self.bucket}/{key}", self.snapshot.files[key]
            if scanner:
                fragment = ds.ParquetFileFormat(
                    default_fragment_scan_options=options
                ).make_fragment(path, s3)
                tables.append(fragment.to_table(columns=columns))
            else:
                tables.append(pq.ParquetFile(path, filesystem=s3, pre_buffer=True).read(columns))

        tables: list[Any] = []
        with ThreadPoolExecutor(len(self.snapshot.files)) as threads:
            list(threads.map(read, self.snapshot.files))
        assert sum(len(t) for t in tables if VECTOR in t.column_names) == SEGMENTS * ROWS
        return time.perf_counter() - start


def report(runs: dict[str, list[Run]], peers: list[str], needed: int) -> bool:
    seconds = {name: statistics.median(r.seconds for r in each) for name, each in runs.items()}
    tasks = Table("Task", "Seconds", "Requests", "Bytes, of those needed")
    for name, (*_, last) in runs.items():
        tasks.add(name, f"{seconds[name]:.2f}", last.requests, result=f"{last.bytes / needed:.4f}")
    tasks.show()
    best = min(seconds[name] for name in peers)
    targets = {
        "mtable search, of pyarrow's best time": (seconds["mtable search"] / best, 0.8),
        "mtable serve, of pyarrow's best time": (seconds["mtable serve"] / best, 0.8),
        "Bytes, of those needed": (
            max(r.bytes for name in ("mtable search", "mtable serve") for r in runs[name]) / needed,
            1.1,
        ),
        "Column bytes with a warm cache": (
            max(r.column_bytes for r in runs["mtable serve, warm cache"]),
            0,
        ),
        "Vector bytes for count": (max(r.vector_bytes for r in runs["mtable count"]), 0),
    }
    table = Table("Measure", "At most", "Result")
    for name, (value, most) in targets.items():
        table.add(name, most, result=f"{value:.3f}", met=value <= most)
    return table.show()


def run(build: Path, data: Path) -> bool:
    if not (program := stores.find_program("minio")):
        print("MinIO is absent; scripts/install-stores installs it.")
        return False
    snapshot = kept(data / "store", write)
    pa.set_io_thread_count(16)
    with (
        tempfile.TemporaryDirectory(dir=data) as scratch,
        stores.Minio(program, Path(scratch)) as minio,
        Proxy(minio.port, DELAY) as proxy,
    ):
        contest = Contest(
            build / "mtable",
            snapshot,
            proxy,
            minio.upload(data / "store" / "bucket"),
            Path(scratch),
        )
        peers = {
            "pyarrow, ParquetFile": partial(contest.pyarrow, 32 << 20, False),
            "pyarrow, scanner with 8 MiB ranges": partial(contest.pyarrow, 8 << 20, True),
            "pyarrow, scanner with 32 MiB ranges": partial(contest.pyarrow, 32 << 20, True),
        }
        tasks: dict[str, Callable[[], float]] = {
            **peers,
            "mtable search": contest.search,
            "mtable search --cache-size 0": partial(contest.search, "--cache-size", "0"),
            "mtable serve": contest.serve,
            "mtable serve, warm cache": contest.serve,
            "mtable count": contest.count,
        }
        runs: dict[str, list[Run]] = {name: [] for name in tasks}
        for _ in range(ROUNDS):
            for name, task in tasks.items():
                runs[name].append(contest.measure(task, warm="warm" in name))
    return report(runs, list(peers), snapshot.needed_bytes)
