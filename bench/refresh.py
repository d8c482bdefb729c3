"""What a refresh costs, on 100 segments of 100,000 rows with 128 dimensions."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pymilvus.client.types import LoadState

from contest import Table
from datasets import Clusters, kept, vector_bucket
from support.encodings import Field
from support.file_faults import FileFaults
from support.processes import resident_bytes
from support.server import Server, create_index, refresh, schema_for
from support.snapshots import at

SEGMENTS, ROWS, DIM, DELETES, ROUNDS = 100, 100_000, 128, 100_000, 5
KEY_STEP = ROWS  # Each segment has its own range of keys, as with auto IDs.


@dataclass
class Snapshots:
    fields: list[Field]
    first: Path  # Its deletes are spread over the first half of the segments.
    second: Path  # One more L0 log, of 1,000 deletes anywhere.


def write(folder: Path, rows: int) -> Snapshots:
    """The deleted keys are the same whatever the number of rows."""
    clusters, bucket, random = Clusters(DIM), vector_bucket(folder, DIM), np.random.default_rng(0)
    for segment in range(SEGMENTS):
        keys = segment * KEY_STEP + np.arange(0, KEY_STEP, KEY_STEP // rows)
        bucket.add_segment({"id": keys, "vec": clusters.draw(rows)})
    tenths = SEGMENTS * KEY_STEP // 10
    bucket.add_l0(
        [(10 * int(key), at(1)) for key in random.choice(tenths // 2, DELETES, False)], "multi"
    )
    first = bucket.snapshot()
    bucket.add_l0([(10 * int(key), at(2)) for key in random.choice(tenths, 1000, False)], "multi")
    return Snapshots(bucket.fields, first, bucket.snapshot())


@contextmanager
def declared(
    build: Path, data: Path, snapshots: Snapshots, virtual: bool, watched: bool = False
) -> Iterator[tuple[Server, Any, FileFaults, Path]]:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        own = Path(scratch) / "data"
        watcher = FileFaults(build / "tests/file_faults.so", Path(scratch), own, data)
        env = {"MTABLE_CACHE_DIR": f"{scratch}/cache", **(watcher.env if watched else {})}
        with Server(build / "mtable", "--allow", data, "--data-dir", own, env=env) as server:
            client = server.client()
            client.create_collection(
                "docs", schema=schema_for(snapshots.first, snapshots.fields, virtual)
            )
            create_index(client, "docs", "vec", "FLAT", "L2")
            yield server, client, watcher, own


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def columns_read(
    build: Path, data: Path, snapshots: Snapshots, virtual: bool, table: Table
) -> None:
    with declared(build, data, snapshots, virtual, watched=True) as (_, client, watcher, own):
        refresh(client, "docs")
        chunks = watcher.take_chunks_read()
        refresh(client, "docs", snapshots.second)
        share = size_of(own) / size_of(data / "refresh")
    columns, files = sorted({column for *_, column in chunks}), len({path for path, *_ in chunks})
    mode = "Virtual key" if virtual else "Real key"
    expected = (["1", "100"], SEGMENTS // 2) if virtual else ([], 0)
    figure = f"{', '.join(columns) or 'none'}, in {files} of {SEGMENTS} segments"
    as_expected = (columns, files) == expected
    table.add(f"{mode}: field IDs that a refresh reads", result=figure, met=as_expected)
    table.add(f"{mode}: data directory against the source", result=f"{share:.3%}", met=share < 0.01)


def delete_only_refresh(build: Path, data: Path, snapshots: Snapshots, table: Table) -> None:
    query, rounds = Clusters(DIM).draw(1), []
    for _ in range(1 + ROUNDS):  # The first round fills the page cache.
        with declared(build, data, snapshots, virtual=False) as (_, client, _, _):
            start = time.perf_counter()
            refresh(client, "docs")
            client.load_collection("docs", _async=True)  # pymilvus itself would poll too slowly.
            while client.get_load_state("docs")["state"] == LoadState.Loading:
                pass
            loaded = time.perf_counter()
            refresh(client, "docs", snapshots.second)
            refreshed = time.perf_counter()
            client.search("docs", query, limit=10)
            searched = time.perf_counter()
        ratio = (searched - loaded) / (loaded - start)
        rounds.append((loaded - start, refreshed - loaded, searched - refreshed, ratio))
    first, second, search, ratio = map(statistics.median, zip(*rounds[1:], strict=True))
    figure = f"{ratio:.3f}: {second:.3f} s and a search of {search:.3f} s, against {first:.2f} s"
    measure = "Delete-only refresh to first search, against first refresh and load"
    table.add(measure, result=figure, met=ratio <= 0.1)


def translation_memory(
    build: Path, data: Path, small: Snapshots, large: Snapshots, table: Table
) -> None:
    def peak(snapshots: Snapshots) -> float:
        with declared(build, data, snapshots, virtual=True) as (server, client, _, _):
            refresh(client, "docs")
            return resident_bytes(server.process.pid, peak=True) / 2**20

    before, after = (statistics.median(peak(s) for _ in range(ROUNDS)) for s in (small, large))
    figure = f"{after / before - 1:+.1%}: {before:.1f} MiB to {after:.1f} MiB"
    measure = "Server's peak memory in delete translation, with ten times the rows"
    table.add(measure, result=figure, met=after < 1.2 * before)


def run(build: Path, data: Path) -> bool:
    large = kept(data / "refresh", partial(write, rows=ROWS))
    small = kept(data / "refresh-tenth", partial(write, rows=ROWS // 10))
    table = Table("Measure", "Result")
    for virtual in (False, True):
        columns_read(build, data, large, virtual, table)
    delete_only_refresh(build, data, large, table)
    translation_memory(build, data, small, large, table)
    return table.show()
