"""The Python package: what it adds to a search, and streams into DuckDB beside DuckDB alone."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import audits
import duckdb_peer
import pymtable
from contest import Table, take_turns, timed
from datasets import Clusters, kept, vector_bucket
from driver import Driver
from support.encodings import Field
from support.snapshots import Bucket, at

CALLS, MOST_ADDED_US, ROUNDS = 2000, 30, 5
SCALAR_ROWS, SEGMENTS = 10_000_000, 10
SCALARS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "tag", "VarChar", params={"max_length": 64}),
    Field(102, "price", "Double"),
    Field(103, "year", "Int32"),
]
PEAK = """
import os, sys, pyarrow, pymtable
from support import duck, processes
def peak(): return processes.resident_bytes(os.getpid(), peak=True) / 2**20
peer = duck.connect()
peer.execute("set enable_progress_bar = false").fetchall()
peer.from_arrow(pyarrow.table({"warm": [1]})).fetchall()
before, rows = peak(), pymtable.open(sys.argv[1], cache_size=0).scan(sys.argv[2])
peer.sql("select sum(vec[1]) from rows").fetchall()
print(peak() - before)
"""


def write_tiny(folder: Path) -> Path:
    """So small that the call is most of a search."""
    bucket = vector_bucket(folder, 128)
    bucket.add_segment({"id": range(1000), "vec": Clusters(128).draw(1000)})
    return bucket.snapshot()


def compare_calls(build: Path, data: Path) -> bool:
    source, queries = kept(data / "tiny", write_tiny), Clusters(128).draw(CALLS)
    queries.tofile(file := data / "tiny" / "queries")
    table, vectors = pymtable.open(source, preload=True, threads=1, cache_size=0), list(queries)
    results = Table("Python call", "Its time, µs", "C, µs", "Added, µs")

    def each_query(finish: Callable[[pymtable.Result], object]) -> None:
        for vector in vectors:
            finish(table.search(vector, limit=10, metric="L2"))

    with Driver.of_mtable(build, source, 1) as driver:
        in_c = partial(driver.ask, "search", "L2", 1, CALLS, file)
        if table.search(queries, metric="L2").to_arrow()["id"].to_pylist() != in_c()[1]:
            raise SystemExit("Python and C find different rows")
        for name, finish in (("`search`", len), ("`search`, `to_arrow`", pymtable.Result.to_arrow)):
            outcome = take_turns(
                partial(timed, each_query, finish), [lambda: in_c()[0]], 3 * ROUNDS
            )
            ours, theirs = (1e6 * seconds / CALLS for seconds in outcome[:2])
            added = ours - theirs
            results.add(
                name, f"{ours:.1f}", f"{theirs:.1f}", result=added, met=added < MOST_ADDED_US
            )
    return results.show()


def write_scalars(folder: Path) -> duckdb_peer.Stored:
    bucket, random = Bucket(folder, SCALARS), np.random.default_rng(1)
    deleted = np.flatnonzero(random.random(SCALAR_ROWS) < 0.05)
    tags = pa.array([f"tag {number}" for number in range(1000)])
    for keys in np.split(np.arange(SCALAR_ROWS), SEGMENTS):
        segment = bucket.add_segment(
            {
                "id": keys,
                "tag": tags.take(random.integers(0, 1000, len(keys))),
                "price": random.integers(0, 10**6, len(keys)) / 4,
                "year": random.integers(1990, 2030, len(keys), np.int32),
            }
        )
        bucket.add_deletes(segment, [(int(key), at(1)) for key in np.intersect1d(deleted, keys)])
    files = [segment.data_files for segment in bucket.segments]
    return duckdb_peer.Stored(bucket.snapshot(), SCALARS, files, deleted)


def compare_streams(data: Path) -> bool:
    wide, narrow = kept(data / "audits", audits.write)[0], kept(data / "scalars", write_scalars)
    peer = duckdb_peer.connect()
    results = Table("Snapshot", "Through mtable, s", "DuckDB alone, s", "Share")
    answers: set[Any] = set()

    def answer(sums: str, rows: Callable[[], str]) -> None:
        sql = f"select count(*), sum(id), sum(length(tag)), {sums} from {rows()}"
        answers.add(peer.execute(sql).fetchall()[0])

    time_answer = partial(timed, answer, fresh_bytes=1 << 30)

    def streamed(source: Path) -> str:
        peer.register("streamed", pymtable.open(source, cache_size=0))
        return "streamed"

    scalar_sums = "sum(price), sum(year)"
    for name, snapshot, our_sums, their_sums in (
        ("1,000,000 x 768", wide, "count_if(vec[768] < 2)", "count_if(vec != ''::blob)"),
        ("10,000,000 rows of scalars", narrow, scalar_sums, scalar_sums),
    ):
        answers.clear()
        outcome = take_turns(
            partial(time_answer, our_sums, partial(streamed, snapshot.source)),
            [partial(time_answer, their_sums, partial(snapshot.rows, peer, "stored"))],
            ROUNDS,
        )
        if len(answers) != 1:
            raise SystemExit(f"the answers differ: {answers}")
        times = f"{outcome.ours:.2f}", f"{outcome.theirs:.2f}"
        results.add(name, *times, result=outcome.share, met=outcome.share <= 1)

    met = results.show()
    memory = Table("Peak memory for a tenth, MiB", "For all of 1,000,000 x 768, MiB", "Growth")
    tenth, whole = (
        float(subprocess.check_output([sys.executable, "-c", PEAK, wide.source, rows]))
        for rows in ("id < 100000", "")
    )
    memory.add(f"{tenth:.0f}", f"{whole:.0f}", result=whole / tenth, met=whole < 2 * tenth)
    return met & memory.show()


def run(build: Path, data: Path) -> bool:
    return compare_calls(build, data) & compare_streams(data)
