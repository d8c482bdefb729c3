"""export and diff on 1,000,000 x 768, beside DuckDB on the same files."""

import json
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import contest
import duckdb_peer
from contest import Table, take_turns
from datasets import Clusters, kept
from support.encodings import Field
from support.snapshots import Bucket, Segment, at

ROWS, DIM, SEGMENTS, ROUNDS = 1_000_000, 768, 10, 3
FIELDS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "tag", "VarChar", params={"max_length": 64}),
    Field(102, "vec", "FloatVector", params={"dim": DIM}),
]


@dataclass
class Snapshot(duckdb_peer.Stored):
    changes: dict[str, int]  # From the first snapshot.


def write(folder: Path) -> list[Snapshot]:
    """A snapshot; all of it compacted, with changes; and one segment of it likewise."""
    bucket, random, clusters = Bucket(folder, FIELDS), np.random.default_rng(1), Clusters(DIM)
    vectors = np.vstack([clusters.draw(50_000) for _ in range(ROWS // 50_000)])

    def add(keys: Any) -> Segment:
        return bucket.add_segment(
            {"id": keys, "tag": [f"tag {key % 1000}" for key in keys], "vec": vectors[keys % ROWS]}
        )

    def snapshot(segments: list[Segment], deleted: Any, **changes: int) -> Snapshot:
        return Snapshot(
            bucket.snapshot(segments), FIELDS, [s.data_files for s in segments], deleted, changes
        )

    deleted, first = np.flatnonzero(random.random(ROWS) < 0.05), []
    for keys in np.split(np.arange(ROWS), SEGMENTS):
        first.append(add(keys))
        bucket.add_deletes(first[-1], [(int(key), at(1)) for key in np.intersect1d(deleted, keys)])
    live = np.setdiff1d(np.arange(ROWS), deleted)
    fate = random.random(len(live))
    vectors[live[fate < 0.01]] += 0.01
    last = ROWS - ROWS // SEGMENTS
    made = [snapshot(first, deleted)]
    for start, unchanged, count in ((0, [], 8), (last, first[:-1], 1)):
        mine = live >= start
        new = np.arange(ROWS, ROWS + mine.sum() // 200)
        keys = np.concatenate([live[mine & (fate < 0.995)], new])
        segments = unchanged + [add(part) for part in np.array_split(keys, count)]
        changes = {
            "changed": int((fate[mine] < 0.01).sum()),
            "removed": int((fate[mine] >= 0.995).sum()),
            "added": len(new),
        }
        made.append(snapshot(segments, deleted[deleted < start], **changes))
    return made


timed = partial(contest.timed, fresh_bytes=5 << 30)


def mtable(build: Path, *arguments: Any) -> bytes:
    done = subprocess.run(
        [build / "mtable", *arguments, "--cache-size", "0"], capture_output=True, check=False
    )
    if done.returncode > 1:
        raise SystemExit(done.stderr.decode())
    return done.stdout


def compare_exports(build: Path, peer: Any, old: Snapshot, out: Path, table: Table) -> None:
    def checked(task: Any, *arguments: Any) -> float:
        seconds = timed(task, *arguments)
        if pq.read_metadata(out).num_rows != ROWS - len(old.deleted):
            raise SystemExit("an export has the wrong number of rows")
        out.unlink()
        return seconds

    def theirs(options: str) -> None:
        peer.execute(f"copy {old.rows(peer, 'old')} to '{out}' (format parquet, {options})")
        with out.open() as file:
            os.fsync(file)

    settings = [
        f"compression {codec}, row_group_size {rows}"
        for codec, rows in (("uncompressed", 4096), ("uncompressed", 32768), ("snappy", 4096))
    ]
    result = take_turns(
        partial(checked, mtable, build, "export", old.source, out),
        [partial(checked, theirs, s) for s in settings],
        ROUNDS,
        warm_up=0,
    )
    table.add(
        "`export`",
        f"{result.ours:.2f}",
        f"{result.theirs:.2f}",
        settings[result.peer],
        result=result.share,
        met=result.share <= 1,
    )


def our_diff(build: Path, old: Snapshot, new: Snapshot) -> None:
    lines = mtable(build, "diff", old.source, new.source, "--format", "jsonl").splitlines()
    if Counter(json.loads(line)["change"] for line in lines) != new.changes:
        raise SystemExit("mtable's diff is wrong")


def their_diff(peer: Any, old: Snapshot, new: Snapshot, vector: str) -> None:
    sides = [
        f"(select id, tag, {vector} as vec from {s.rows(peer, name)}) {name}"
        for s, name in ((old, "a"), (new, "b"))
    ]
    found = peer.execute(
        f"""select case when a.id is null then 'added'
        when b.id is null then 'removed' else 'changed' end,
        coalesce(a.id, b.id) as key, a.tag != b.tag, a.vec != b.vec
        from {sides[0]} full join {sides[1]} on a.id = b.id
        where a.tag is distinct from b.tag or a.vec is distinct from b.vec order by key"""
    ).fetchall()
    if Counter(row[0] for row in found) != new.changes:
        raise SystemExit("DuckDB's diff is wrong")


def run(build: Path, data: Path) -> bool:
    old, compacted, mostly_shared = kept(data / "audits", write)
    peer = duckdb_peer.connect()
    table = Table("Task", "mtable, s", "Against, s", "Which is", "Share")
    compare_exports(build, peer, old, data / "audits" / "out.parquet", table)

    full, forms = partial(timed, our_diff, build, old, compacted), ["vec", "hash(vec)"]
    result = take_turns(
        full,
        [partial(timed, their_diff, peer, old, compacted, form) for form in forms],
        ROUNDS,
        warm_up=0,
    )
    table.add(
        "`diff`, all files new",
        f"{result.ours:.2f}",
        f"{result.theirs:.2f}",
        f"a join on {forms[result.peer]}",
        result=result.share,
        met=result.share <= 1,
    )
    result = take_turns(partial(timed, our_diff, build, old, mostly_shared), [full], ROUNDS)
    table.add(
        "`diff`, 90% shared",
        f"{result.ours:.2f}",
        f"{result.theirs:.2f}",
        "mtable's full diff",
        result=result.share,
        met=result.share <= 0.2,
    )
    return table.show()
