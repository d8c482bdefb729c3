"""Filtered counts beside DuckDB, and look-ups by key, on 10,000,000 loaded rows."""

import os
import statistics
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from datasets import kept
from driver import Driver
from support.encodings import Field
from support.snapshots import Bucket

SEGMENTS, SEGMENT_ROWS, WARM_UPS, ROUNDS = 100, 100_000, 3, 7
GET_CALLS, MOST_GET_RATIO = 20_000, 3
FIELDS = [
    Field(100, "id", "Int64", primary=True),
    Field(101, "n", "Int32"),
    Field(102, "price", "Double"),
    Field(103, "brand", "VarChar", params={"max_length": 16}),
    Field(104, "title", "VarChar", params={"max_length": 64}),
    Field(105, "meta", "JSON"),
]
SYLLABLES = [c + v for c in "bcdfghklmnprstvz" for v in "aeiou"]
WORDS = pa.array([a + b + c for a in SYLLABLES for b in SYLLABLES for c in ("", "n", "ck")])
FEW, MANY = list(range(7, 100_000, 10_000)), list(range(3, 1_000_000, 1000))
BRANDS = WORDS[:1000:100].to_pylist()
# Each is a filter and the ways to write it for DuckDB; `variant` is `meta` as its VARIANT type.
FILTERS = {
    "Int32 range": ("n >= 200000 and n < 300000", None),
    "Double range": ("price > 10.5 and price <= 60", None),
    "Two ranges": ("n < 500000 and price > 90", None),
    "`in`, 10 integers": (f"n in {FEW}", None),
    "`in`, 1,000 integers": (
        f"n in {MANY}",
        [f"n in {tuple(MANY)}", f"n in (select unnest({MANY}))"],
    ),
    "`in`, 10 strings": (f"brand in {BRANDS}", None),
    "`like`, prefix": ("title like 'ka%'", None),
    "`like`, suffix": ("title like '%lock'", None),
    "`like`, substring": ("title like '%mano%'", None),
    "`like`, two substrings": ("title like '%ba%zu%'", None),
    "JSON number": (
        "meta['size'] > 900",
        [
            "(meta->>'size')::int > 900",
            *(f"variant.size::{t} > 900" for t in ("bigint", "ubigint")),
        ],
    ),
    "JSON nested string": (
        f"meta['maker']['name'] == '{BRANDS[1]}'",
        [
            f"(meta->>'$.maker.name') = '{BRANDS[1]}'",
            f"variant.maker.name::varchar = '{BRANDS[1]}'",
        ],
    ),
}


def draw(random: Any, keys: Any) -> dict[str, Any]:
    def words(among: int = len(WORDS)) -> Any:
        return WORDS.take(random.integers(0, among, len(keys)))

    def digits(below: int) -> Any:
        return pa.array(random.integers(0, below, len(keys))).cast(pa.string())

    parts = [
        '{"colour":"',
        words(20),
        '","size":',
        digits(1000),
        ',"maker":{"name":"',
        words(1000),
        '","year":',
        digits(2000),
        "}}",
    ]
    return {
        "id": pa.array(keys),
        "n": pa.array(random.integers(0, 1_000_000, len(keys), np.int32)),
        "price": pa.array(random.random(len(keys)) * 100),
        "brand": words(1000),
        "title": pc.binary_join_element_wise(*(words() for _ in range(5)), " "),
        "meta": pc.binary_join_element_wise(*parts, "").cast(pa.binary()),
    }


def write(folder: Path) -> tuple[Path, Path]:
    """Values are in no order, so statistics rule nothing out. Every segment spans all keys."""
    random, bucket, tables = np.random.default_rng(5), Bucket(folder, FIELDS), []
    keys = random.permutation(SEGMENTS * SEGMENT_ROWS).reshape(SEGMENTS, -1) * 7919
    for part in keys:
        tables.append(pa.table(draw(random, np.sort(part))))
        bucket.add_segment(
            {name: tables[-1][name].combine_chunks() for name in tables[-1].column_names}
        )
    pq.write_table(pa.concat_tables(tables), folder / "rows.parquet")
    random.choice(keys.ravel(), 10 * GET_CALLS).tofile(folder / "large.keys")
    random.choice(keys[0], 10 * GET_CALLS).tofile(folder / "small.keys")
    return bucket.snapshot(), bucket.snapshot(bucket.segments[:1])


def open_peer(folder: Path) -> Any:
    offline: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    peer = duckdb.connect(config=offline)
    columns = "* replace (decode(meta)::json as meta), decode(meta)::json::variant as variant"
    peer.execute(
        f"create table plain as select {columns} from read_parquet(?)",
        [str(folder / "rows.parquet")],
    )
    # Compression brings dictionaries, and splits a VARIANT into typed columns.
    peer.execute("attach ':memory:' as packed (compress)")
    peer.execute("create table packed.rows as from plain; checkpoint packed")
    return peer


def time_peer(peer: Any, clause: str) -> tuple[float, int]:
    start = time.perf_counter()
    (count,) = peer.execute(f"select count(*) from {clause}").fetchone()
    return time.perf_counter() - start, count


def compare(ours: Driver, peer: Any, text: str, forms: list[str]) -> tuple[float, ...]:
    """Our first seconds, then medians of alternating rounds: ours, DuckDB's best, and the ratio."""
    clauses = [f"{table} where {form}" for table in ("plain", "packed.rows") for form in forms]
    best = min(clauses, key=lambda clause: min(time_peer(peer, clause)[0] for _ in range(2)))
    rounds = []
    for _ in range(WARM_UPS + ROUNDS):
        (mine, (count,)), (theirs, expected) = ours.ask("count", text), time_peer(peer, best)
        if count != expected or not count:
            raise SystemExit(f"mtable counts {count} and DuckDB {expected} for {text}")
        rounds.append((mine, theirs, theirs / mine))
    return rounds[0][0], *map(statistics.median, zip(*rounds[WARM_UPS:], strict=True))


def compare_gets(large: Driver, small: Driver, folder: Path) -> bool:
    sides = {"large": large, "small": small}
    rounds = [
        [
            side.ask("get", GET_CALLS, folder / f"{name}.keys")[0] / GET_CALLS * 1e6
            for name, side in sides.items()
        ]
        for _ in range(ROUNDS)
    ]
    many, few = map(statistics.median, zip(*rounds, strict=True))
    ratio = statistics.median(a / b for a, b in rounds)
    print(
        f"\nget of 10 keys: {many:.1f} us, against {few:.1f} us on 100,000 rows; ratio {ratio:.2f}"
    )
    return bool(ratio <= MOST_GET_RATIO)


def run(build: Path, data: Path) -> bool:
    folder = data / "filters"
    (large, small), met = kept(folder, write), True
    peer = open_peer(folder)
    print(
        "| Threads | Filter | mtable at first, ms | mtable, ms | DuckDB, ms | Ratio |\n"
        "|---|---|---|---|---|---|"
    )
    counts = sorted({1, len(os.sched_getaffinity(0))})
    for threads in counts:
        peer.execute(f"set threads = {threads}")
        with ExitStack() as stack:
            ours = stack.enter_context(Driver.of_mtable(build, large, threads))
            for name, (text, forms) in FILTERS.items():
                *seconds, ratio = compare(
                    ours, peer, text, forms or [text.replace("[", "(").replace("]", ")")]
                )
                met &= ratio >= 1
                print(
                    f"| {threads} | {name} |",
                    *(f"{s * 1e3:.1f} |" for s in seconds),
                    f"{ratio:.2f} |",
                    flush=True,
                )
            if threads == counts[-1]:
                met &= compare_gets(
                    ours, stack.enter_context(Driver.of_mtable(build, small, threads)), folder
                )
    return met
