"""Every command and the server, at the usual size and at ten times that, in each direction."""

import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from contest import Table
from datasets import kept
from support.encodings import Field
from support.processes import cpu_seconds, resident_bytes
from support.server import Server, index_and_load, refresh, schema_for
from support.snapshots import Bucket, at

DIM, DESCRIPTORS = 8, 256
MOST_GROWTH = 16  # Sorting and larger working sets cost a little more than the tenfold size.
NOISE_SECONDS = 0.1  # A smaller run counts as this long.
KEY, NUMBER = Field(100, "id", "Int64", primary=True), Field(101, "n", "Int32")
VECTOR = Field(102, "vec", "FloatVector", params={"dim": DIM})


@dataclass
class Source:
    fields: list[Field]
    first: Path
    second: Path | None  # The same without the key 1; None for a folder of Parquet.
    live: int


def snapshots(
    folder: Path, segments: int, rows: int, logs: int = 0, deletes: int = 0, fields: Any = None
) -> Source:
    """Each log deletes even keys from all over, so that no segment can be passed over."""
    fields, noise = fields or [KEY, NUMBER, VECTOR], np.random.default_rng(0)
    bucket = Bucket(folder, fields)
    for segment in range(segments):
        keys = np.arange(rows) + segment * rows
        columns: dict[str, Any] = {f.name: (keys % 1000).astype(np.int32) for f in fields}
        columns["id"] = keys
        if VECTOR in fields:
            columns["vec"] = noise.standard_normal((rows, DIM), np.float32)
        # Milvus would cut ten times the fields into ten times the row groups as well.
        options: dict[str, Any] = {"row_group_size": 1000} if len(fields) > 3 else {}
        bucket.add_segment(columns, **options)
    gone = 2 * noise.permutation(segments * rows // 2)[: logs * deletes]
    for log in range(logs):
        bucket.add_l0([(key, at(1)) for key in gone[log::logs].tolist()], "multi")
    first = bucket.snapshot()
    bucket.add_l0([(1, at(2))], "multi")
    return Source(fields, first, bucket.snapshot(), segments * rows - len(gone))


def parquet_files(folder: Path, count: int) -> Source:
    for number in range(count):
        keys = np.arange(100) + 100 * number
        vectors = np.random.default_rng(number).standard_normal((100, DIM), np.float32)
        path = folder / "files" / f"day={number // 100}" / f"{number}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": keys, "n": keys % 1000, "vec": list(vectors)}), path)
    return Source([KEY, NUMBER, VECTOR], folder / "files", None, 100 * count)


def wide(folder: Path, count: int) -> Source:
    more = [Field(103 + i, f"f{i}", "Int32") for i in range(count - 3)]
    return snapshots(folder, 10, 10_000, fields=[KEY, NUMBER, VECTOR, *more])


DIRECTIONS: dict[str, tuple[int, Callable[[Path, int], Source]]] = {
    "segments": (10_000, lambda folder, n: snapshots(folder, n, 100, 1, n)),
    "deletes": (
        10_000_000,
        lambda folder, n: snapshots(folder, n // 250_000, 500_000, 10, n // 10),
    ),
    "L0 logs": (1000, lambda folder, n: snapshots(folder, 1000, 1000, n, 100)),
    "fields": (500, wide),
    "rows": (10**8, lambda folder, n: snapshots(folder, n // 10**6, 10**6, 1, 1000, [KEY, NUMBER])),
    "Parquet files": (10_000, parquet_files),
}


class Cost(NamedTuple):
    seconds: float  # Of the processors.
    mebibytes: int


def limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


def command(program: Path, scratch: Path, *words: Any, status: int = 0, shows: str = "") -> Cost:
    """GNU time stands between, since a child of this process would start with its peak memory."""
    timed = ["time", "-q", "-f", "%U %S %M", "-o", scratch / "cost", program, *words]
    done = subprocess.run(
        [*map(str, timed), "--cache-size=0"],
        capture_output=True,
        text=True,
        preexec_fn=limit_descriptors,
    )
    assert done.returncode == status and shows in done.stdout + done.stderr, (words, done.stderr)
    user, system, kibibytes = map(float, (scratch / "cost").read_text().split())
    return Cost(user + system, int(kibibytes) >> 10)


def commands(program: Path, source: Source, scratch: Path) -> Iterator[tuple[str, Cost]]:
    run, first = partial(command, program, scratch), source.first
    (queries := scratch / "queries.jsonl").write_text(json.dumps([1.0] * DIM))
    yield "inspect", run("inspect", first, shows=str(source.live))
    yield "count", run("count", first, shows=f"{source.live}\n")
    yield "query", run("query", first, "--filter", "n == 999", "--limit", 100, shows="999")
    if VECTOR in source.fields:
        yield "search", run("search", first, "--vectors", queries, "--filter", "n > 5")
    yield "verify", run("verify", first)
    yield "export", run("export", first, scratch / "out.parquet", shows=f"{source.live} rows")
    if second := source.second:
        yield "list", run("list", first.parent, shows=second.name)
        yield "diff", run("diff", first, second, "--format", "jsonl", status=1, shows='"id":1')
        yield "why", run("why", 1, first, second)
    if source.second and VECTOR in source.fields:
        yield "eval", run("eval", first, source.second, "--vectors", queries)


def serving(program: Path, source: Source, scratch: Path, virtual: bool) -> Cost:
    """Create, refresh, index, load, read, refresh again, read again and drop."""
    options = ["--allow", source.first.parents[4 if source.second else 0], "--cache-size=0"]
    with Server(program, *options, "--data-dir", tempfile.mkdtemp(dir=scratch)) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
        client = server.client()
        spec = '{"format":"milvus-table"}' if source.second else '{"format":"parquet"}'
        schema = schema_for(source.first, source.fields, virtual, spec=spec)
        client.create_collection("docs", schema=schema)
        refresh(client, "docs")
        index_and_load(client, "docs")
        for gone in (0, int(bool(source.second))):
            (counted,) = client.query("docs", "n >= 0", ["count(*)"])
            assert counted["count(*)"] == source.live - gone
            assert len(client.query("docs", "id in [1, 3]", ["*"])) == 2 - gone
            if VECTOR in source.fields:
                assert len(client.search("docs", [[1.0] * DIM], output_fields=["*"])[0]) == 10
            refresh(client, "docs", source.second or "")
        client.drop_collection("docs")
        pid = server.process.pid
        return Cost(cpu_seconds(pid), resident_bytes(pid, peak=True) >> 20)


def measure(program: Path, source: Source, data: Path) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        costs = dict(commands(program, source, Path(scratch)))
        for virtual in (False, True) if source.second else (True,):
            label = f"serve, {'virtual' if virtual else 'real'} keys"
            costs[label] = serving(program, source, Path(scratch), virtual)
        return costs


def written(data: Path, direction: str, size: int) -> Source:
    folder = data / f"scale-{direction.replace(' ', '-')}-{size}"
    return kept(folder, lambda empty: DIRECTIONS[direction][1](empty, size))


def run(build: Path, data: Path) -> bool:
    table = Table("Size", "Job", "CPU seconds", "Peak MiB", f"Growth (at most {MOST_GROWTH})")
    for name, (size, _) in DIRECTIONS.items():
        if os.environ.get("MTABLE_BENCH_SETS", "") not in name:
            continue
        usual, large = (
            measure(build / "mtable", written(data, name, n), data) for n in (size // 10, size)
        )
        for job, cost in large.items():
            growth = cost.seconds / max(usual[job].seconds, NOISE_SECONDS)
            cells = f"{size:,} {name}", job, f"{cost.seconds:.2f}", cost.mebibytes
            table.add(*cells, result=growth, met=growth <= MOST_GROWTH)
    return table.show()
